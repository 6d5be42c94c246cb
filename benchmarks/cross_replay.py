"""Each trial's calls, made against a case built from another trial of the same task."""

from collections import Counter

import relive
from benchmarks import trials
from benchmarks.peers import on_gateway

HEADER = [
    "| | Right answers | Wrong answers | Bad runs: PASS / FAIL / DRIFT | Good runs: PASS / FAIL / DRIFT |",
    "|---|---|---|---|---|",
]


def relive_counts(data, *, pooled, state="strict"):
    recordings = {each.session_id: each for each in relive.import_sessions(trials.conversations_file(data))}
    names = {call.name for recording in recordings.values() for call in recording.tool_calls()}
    tools = {name: {"writes": False} for name in names if name.startswith(trials.READS)}
    tools |= {
        name: {"writes": True, "error_when": "^Error"} for name in names if name.startswith(trials.WRITES)
    }

    def replay(first, others):
        case = relive.ReplayCase.from_recording(
            recordings[first["id"]],
            effects="same",
            says=first["metadata"]["mustSay"],
            also=[recordings[each["id"]] for each in others] if pooled else [],
            tools=tools,
            state=state,
        )
        stubs = case.stubs(local=dict.fromkeys(trials.FREE_TEXT, lambda **_: ""))
        return stubs.as_registry(), lambda replies: case.check(replies).status

    return trials.cross_replay(trials.read_trials(data), replay)


def measure(data, quick):
    contenders = {
        "gatewaysdk 0.3.6": on_gateway("cross_replay", data),
        "Relive": relive_counts(data, pooled=False),
        "Relive, pooled": relive_counts(data, pooled=True),
        'Relive, pooled, `"related"`': relive_counts(data, pooled=True, state="related"),
    }
    return [_row(name, Counter(counts)) for name, counts in contenders.items()]


def _row(name, counts):
    verdicts = (
        " / ".join(str(counts[f"{quality} {status}"]) for status in ("PASS", "FAIL", "DRIFT"))
        for quality in ("bad", "good")
    )
    return f"| {name} | {counts['right']:,} | {counts['wrong']} | {' | '.join(verdicts)} |"
