"""A write that was made in another context than the recorded one, whatever the case's rules."""

from collections.abc import Iterator
from itertools import islice

from relive.data.calls import Call
from relive.data.findings import Finding
from relive.rules.replay import Replay
from relive.values.context import is_repeated
from relive.values.diff import Difference
from relive.verdict.fixes import ACCEPT, MEND, context_fix
from relive.verdict.misses import MOST_EXPLAINED
from relive.verdict.nearest import looks_generated
from relive.verdict.wording import turn_number


def changed_contexts(replay: Replay) -> Iterator[Finding]:
    # As with arguments: only `effects` makes a changed write a fault, and asks about undeclared tools.
    is_held = replay.keys.effects != "any"
    is_own = all(each.code != "context_not_restored" for each in replay.evidence.notes)
    writes = (
        (number, call)
        for number, call in enumerate(replay.evidence.log, 1)
        if call.context_differences and call.source and (call.writes or (call.writes is None and is_held))
    )
    for number, call in islice(writes, MOST_EXPLAINED):
        found = call.context_differences
        mattering = [
            each for each in found if is_held and is_own and call.writes and _mattered(each, call, replay)
        ]
        message = f"{call.name} was called in another context than in the recording"
        finding = Finding("drift", "changed_context", message, turn_number(call), number, call.name)
        finding.changes = replay.wording.changes(
            [*mattering, *(each for each in found if each not in mattering)]
        )
        finding.fix = f"{context_fix(call.name, found, replay.settings(call.name))}; {ACCEPT}"
        if mattering:
            finding.kind, finding.fix = "violation", MEND
        yield finding


def _mattered(difference: Difference, call: Call, replay: Replay) -> bool:
    """A user said the recorded value, or the answer repeats it. An answer may repeat a request's id too."""
    assert call.source is not None
    answer = None if looks_generated(difference) else call.source.observation.output
    said = [turn.user_message() for turn in replay.recorded_turns]
    return is_repeated(difference, [answer, said], call.fields)
