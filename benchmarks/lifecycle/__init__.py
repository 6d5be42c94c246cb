"""A support agent to record, pin and replay, with a scripted model that varies as a live one does.

The framework (Pydantic AI) and the database (SQLite) are real. The model is a seeded script, and its rates
of rewording, extra reads and extra questions are invented: they were measured on no real model.

    pin_suite(record_sessions(30), folder, live=True)
    agent = support_agent(Behaviour(seed=2, questions=True, regression="wrong_amount"))
    relive.suite(folder).run(agent, user=customer)
"""

from benchmarks.lifecycle.agent import EDITED_PROMPT, PROMPT, support_agent
from benchmarks.lifecycle.customers import customer
from benchmarks.lifecycle.harness import edit_suite, pin_suite, record_sessions, replay
from benchmarks.lifecycle.script import REGRESSIONS, Behaviour
from benchmarks.lifecycle.shop import sandbox

__all__ = [
    "EDITED_PROMPT",
    "PROMPT",
    "REGRESSIONS",
    "Behaviour",
    "customer",
    "edit_suite",
    "pin_suite",
    "record_sessions",
    "replay",
    "sandbox",
    "support_agent",
]
