"""Recording, pinning and replaying one of the agents."""

import asyncio
import inspect
import random
from contextlib import contextmanager, nullcontext

import tomlkit

import relive
from benchmarks.agents.chat import Chat
from relive.authoring.pin import pin
from tests.support.scripted_model import ScriptedModel


@contextmanager
def running(kind, seed, regression=None):
    """The agent, on a model of its own. A choice depends on the seed and the request, not on timing."""

    def script(messages):
        chat = Chat(messages)
        rng = random.Random(f"{seed} {chat.system} {chat.message} {len(chat.called)}")
        return kind.model(chat, rng, regression)

    with ScriptedModel(script) as server:
        yield kind.build(server, regression)


def pin_suite(kind, folder, messages, seed=0):
    """Record and pin. The one edit is `live = true`, with the `guessed` line deleted as it asks."""

    async def record(agent, number, message):
        world = getattr(kind, "recording", nullcontext)
        with world(), relive.record(f"case-{number}") as session, session.turn(message) as turn:
            reply = agent(message)
            turn.output = await reply if inspect.isawaitable(reply) else reply
        return session.recording

    async def record_all(agent):
        return [await record(agent, *each) for each in enumerate(messages)]

    with running(kind, seed) as agent:
        pin(asyncio.run(record_all(agent)), folder)
    settings = tomlkit.parse((folder / "suite.toml").read_text())
    for name in getattr(kind, "LIVE", ()):
        settings["tools"][name]["live"] = True
        settings["tools"][name].pop("guessed", None)
    (folder / "suite.toml").write_text(tomlkit.dumps(settings))
    return relive.suite(folder)


def replay(kind, suite, seed, regression=None):
    """The results of all cases, or of those that the regression touches."""
    touches = kind.REGRESSIONS.get(regression, bool)
    cases = relive.ReplaySuite(case for case in suite if touches(case.recording().traces[0].input))
    with running(kind, seed, regression) as agent:
        return list(cases.run(agent, sandbox=getattr(kind, "sandbox", None)).results.values())
