"""The options that say how to run an agent, shared by `run` and `update`."""

import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import wraps
from typing import Any

import click

from relive.cases.suite import Suite
from relive.cli.output import COULD_NOT_RUN, INTERRUPTED
from relive.model.errors import SuiteError
from relive.run.exits import end_soon_after_shutdown
from relive.run.launch import FunctionAt
from relive.run.options import NAMED_USERS

_OPTIONS = (
    click.option("--agent", required=True, metavar="MODULE:FUNCTION", help="The agent to replay."),
    click.option(
        "-k",
        "patterns",
        multiple=True,
        metavar="TEXT",
        help="Only cases whose name contains TEXT. Repeatable.",
    ),
    click.option(
        "--local",
        multiple=True,
        metavar="[TOOL=]MODULE:NAME",
        help="A tool, or a dict of tools, to run for real and not stub. Repeatable.",
    ),
    click.option(
        "--model",
        type=click.Choice(["live", "recorded"]),
        default="live",
        show_default=True,
        help="Call the real model, or replay its recorded replies offline.",
    ),
    click.option("--concurrency", type=click.IntRange(1), default=1, help="Cases at a time in each process."),
    click.option(
        "--timeout",
        type=click.FloatRange(0),
        metavar="SECONDS",
        default=600,
        show_default=True,
        help="The time limit of each case. 0 is no limit, and keeps the agent on the main thread.",
    ),
)
_CONVERSATION_OPTIONS = (
    click.option(
        "--user",
        default="recorded",
        show_default=True,
        metavar="recorded|simulated|MODULE:FUNCTION",
        help="Who answers the agent: the recording, a model that plays its user, or user(case, history).",
    ),
    click.option(
        "--llm",
        metavar="NAME|MODULE:FUNCTION",
        help="The model that plays the simulated user and judges: a name at --llm-url, or llm(messages).",
    ),
    click.option(
        "--llm-url", metavar="URL", help="An OpenAI-compatible endpoint. Its key is read from RELIVE_LLM_KEY."
    ),
    click.option(
        "--scorer",
        "scorers",
        multiple=True,
        metavar="MODULE:NAME",
        help="A scorer, or a list of them, for reports and min_scores. Repeatable.",
    ),
)


def agent_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = _ending_promptly(command)
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def _ending_promptly(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def run(**options: Any) -> None:
        status = COULD_NOT_RUN
        try:
            command(**options)
            status = 0
        except SystemExit as stop:
            status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
            raise
        except KeyboardInterrupt:
            status = INTERRUPTED
            raise
        finally:
            # With another's streams, the command is a guest in a process whose exit is not its to decide.
            if sys.stdout is sys.__stdout__:
                end_soon_after_shutdown(status)

    return run


def conversation_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_CONVERSATION_OPTIONS):
        command = option(command)
    return command


def read_user(user: str) -> str | FunctionAt:
    if user not in NAMED_USERS and ":" not in user:
        raise SuiteError(
            f"--user {user}: choose recorded or simulated, or name a function as MODULE:FUNCTION"
        )
    return user if user in NAMED_USERS else FunctionAt(user, "--user")


def read_llm(llm: str | None, url: str | None) -> str | FunctionAt | None:
    """With a URL it is a model's name, even one such as `llama3:8b`."""
    names_function = llm and url is None and llm.partition(":")[2].replace(".", "_").isidentifier()
    return FunctionAt(llm, "--llm") if llm and names_function else llm


def selected(suite: Suite, patterns: tuple[str, ...]) -> Suite:
    """The cases whose name holds any pattern, ignoring case. `*` is a wildcard and ` or ` separates."""
    if not patterns:
        return suite
    texts = [text for pattern in patterns for text in pattern.casefold().split(" or ")]
    chosen = [
        index
        for index, case in enumerate(suite.cases)
        if any(text in case.name.casefold() or fnmatchcase(case.name.casefold(), text) for text in texts)
    ]
    if not chosen:
        raise SuiteError(f"{suite.name}: no case's name holds {' or '.join(patterns)!r}; change or drop -k")
    return suite.subset(chosen)
