"""Recording, pinning and replaying the support agent."""

import asyncio

import tomlkit

import relive
from benchmarks.lifecycle.agent import support_agent
from benchmarks.lifecycle.customers import next_message, session_name
from benchmarks.lifecycle.shop import fresh_database
from relive.authoring.pin import pin

SEARCHES = ("search_help", "search_products")
# To save time, a regression is tried only where it can show.
_NEEDS = {
    "no_identity_check": "verify_identity",
    "no_confirmation": "refund",
    "wrong_amount": "refund",
    "wrong_amount_in_email": "refund",
    "wrong_recipient": "send_email",
}


def record_sessions(count, behaviour=None):
    """One session for each of the first `count` customers."""
    agent = support_agent(behaviour)

    async def converse(number):
        history, messages = [], []
        with fresh_database(), relive.record(session_name(number)) as session:
            while prompt := next_message(number, history):
                with session.turn(prompt) as turn:
                    result = await agent.run(prompt, message_history=messages)
                    turn.output, messages = result.output, result.all_messages()
                history += [
                    {"role": "user", "content": prompt},
                    {"role": "assistant", "content": turn.output},
                ]
        return session.recording

    async def converse_with_all():
        return [await converse(number) for number in range(count)]

    return asyncio.run(converse_with_all())


def pin_suite(recordings, folder, *, live=False, redact=()):
    """`relive pin`. With `live`, the one edit by hand: `live = true` on the two searches."""
    pinned = pin(recordings, folder, redact=redact)
    if live:
        edit_suite(folder, live=True)
    return pinned


def edit_suite(folder, *, live=None, effects=None):
    if live is not None:
        suite = tomlkit.parse((folder / "suite.toml").read_text())
        for name in SEARCHES:
            suite["tools"][name]["live"] = live
        (folder / "suite.toml").write_text(tomlkit.dumps(suite))
    for path in folder.glob("*.case.toml") if effects else ():
        case = tomlkit.parse(path.read_text())
        case["effects"] = effects
        path.write_text(tomlkit.dumps(case))


def calling(suite, tool):
    """The cases whose recordings call this tool."""
    return relive.ReplaySuite(
        case for case in suite if any(call.name == tool for call in case.recording().tool_calls())
    )


def replay(suite, behaviour, **options):
    """The results of a suite's cases; with a regression, only of those in which it showed."""
    if tool := _NEEDS.get(behaviour.regression):
        suite = calling(suite, tool)
    results = suite.run(support_agent(behaviour), **options).results
    return [
        results[case.name]
        for case in suite
        if not behaviour.regression or case.recording().traces[0].input in behaviour.touched
    ]
