"""Short ways to write down a recorded session."""

from contextlib import suppress

from relive import Observation, Recording, ReplayCase, StubMissError, Turn

READ, WRITE = {"writes": False}, {"writes": True}


def call(name, answer=None, /, **arguments):
    return Observation("", "TOOL", name, input=arguments, output=answer)


def session(*turns, id="session"):
    """Each turn is a list of calls."""
    built = [Turn(f"turn-{n}", input=f"message {n}", output=f"reply {n}") for n in range(len(turns))]
    for turn, calls in zip(built, turns, strict=True):
        for number, observation in enumerate(calls):
            observation.id = f"call-{number}"
            turn.observations.append(observation)
    return Recording(id, traces=built)


def chat(name, *turns):
    """Each turn is (message, calls, reply)."""
    recording = session(*(list(calls) for _, calls, _ in turns), id=name)
    for turn, (message, _, reply) in zip(recording.traces, turns, strict=True):
        turn.input, turn.output = message, reply
    return recording


def case_of(*calls, **keys):
    return ReplayCase.from_recording(session(list(calls)), **keys)


def judge(case, *calls, output="reply 0", **options):
    """Make calls against fresh stubs, swallowing misses, and give the verdict."""
    tools = case.stubs(**options).as_registry()
    for each in calls:
        with suppress(StubMissError):
            tools[each.name](each.input)
    return case.check(output)


def codes(check):
    return [finding.code for finding in check.findings]
