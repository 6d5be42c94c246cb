"""The same work on gatewaysdk. It runs in that package's own environment, and talks to no server."""

import json
import sys

from gatewaysdk.replay import ReplayCase, ReplayTask
from gatewaysdk.sessions import SessionObservation, SessionRecording, SessionTrace

from benchmarks import trials
from benchmarks.timing import best_seconds, lookups


def case_of(calls, metadata):
    observations = [
        SessionObservation(str(number), "TOOL", name, "DEFAULT", None, None, arguments, answer)
        for number, (name, arguments, answer) in enumerate(calls)
    ]
    session = SessionRecording(
        "s", None, None, [SessionTrace("t", None, None, "", "", observations=observations)]
    )
    return ReplayCase(
        ReplayTask("t", "t", "", None, {"sourceSessionId": "s", **metadata}), loader=lambda _: session
    )


def cross_replay(data):
    every = trials.read_trials(data)
    writes = {
        name for trial in every for name, _, _ in trials.calls_of(trial) if name.startswith(trials.WRITES)
    }

    def replay(first, _):
        calls = trials.calls_of(first)
        made = {name for name, _, answer in calls if name in writes and not answer.startswith("Error")}
        attempted = {name for name, _, _ in calls}
        case = case_of(calls, {"expectTools": sorted(made), "mustNotCall": sorted(writes - attempted)})
        stubs = case.stubs(local=dict.fromkeys(trials.FREE_TEXT, lambda _: ""))
        return (
            stubs.as_registry(),
            lambda replies: case.check(replies, called_tools=stubs.called_names()).status,
        )

    return trials.cross_replay(every, replay)


def stub_speed(data, size):
    calls = lookups(data, int(size))
    case = case_of(calls, {})

    def work():
        tools = case.stubs().as_registry()
        for name, arguments, _ in reversed(calls):
            tools[name](**arguments)

    return best_seconds(work) / len(calls)


if __name__ == "__main__":
    print(json.dumps({"cross_replay": cross_replay, "stub_speed": stub_speed}[sys.argv[1]](*sys.argv[2:])))
