"""Where the replay left the recorded world, whatever the case's rules."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import structs

from relive.data.calls import Call, RecordedCall
from relive.data.codes import NO_EXCUSE
from relive.data.findings import Finding
from relive.data.marks import is_node_pause
from relive.data.recording import PAUSE_KEY, is_assumed
from relive.rules.confirm import declined_writes
from relive.rules.context import changed_contexts
from relive.rules.contract import Contract
from relive.rules.replay import Replay
from relive.rules.rule import Rule
from relive.rules.table import conflicts
from relive.values.display import count
from relive.verdict.misses import MOST_EXPLAINED, explain_miss


def world_findings(rules: list[Rule], replay: Replay) -> tuple[list[Finding], bool]:
    """The findings, and whether any of them may have kept the agent from doing what it owed."""
    evidence = replay.evidence
    stopping = [*_impossible_contract(rules, replay), *_notes(replay), *declined_writes(replay)]
    stopping = [_as_decision(each, replay) for each in (*stopping, *_skipped_reviews(replay))]
    has_drifted = any(each.kind == "drift" and each.code not in NO_EXCUSE for each in stopping) or any(
        call.served == "miss" and call.answered_by != "its acknowledgement" for call in evidence.log
    )
    others = [*changed_contexts(replay), *evidence.unchecked, *_assumed_answers(replay)]
    return [*_misses(replay), *stopping, *others], has_drifted


def _impossible_contract(rules: list[Rule], replay: Replay) -> Iterator[Finding]:
    done = (
        {call.name for call in replay.skipped_calls if not call.failed} if replay.outcome.first_turn else ()
    )
    for problem in conflicts(rules, Contract(replay.keys, replay.evidence.recorded, done)):
        reason, _, fix = problem.rpartition("; ")
        message = f"no agent can pass this case: {reason}"
        yield Finding("drift", "impossible_contract", message, fix=fix, cause=message)


def _notes(replay: Replay) -> Iterator[Finding]:
    """A left-over thread is the ended case's own business, unless it may have been working for this one."""
    evidence = replay.evidence
    for note in evidence.notes:
        if note.code == "left_over_call":
            made, due = (
                sum(c.name == note.tool for c in calls) for calls in (evidence.log, evidence.recorded)
            )
            yield structs.replace(note, kind="drift") if made < due else note
        else:
            yield note


def _as_decision(finding: Finding, replay: Replay) -> Finding:
    """Under `decisions`, a pause that is gone is more than drift."""
    keys, is_skipped = replay.keys, (finding.code, finding.kind) == ("approval_skipped", "drift")
    if is_skipped and keys.decisions == "same" and finding.tool not in keys.ignore_decisions:
        return structs.replace(finding, kind="violation", code="missing_decision")
    return finding


def _skipped_reviews(replay: Replay) -> Iterator[Finding]:
    """A graph's node that paused. No call shows that it no longer does, as a tool's would."""
    if not replay.evidence.ran_attached or replay.outcome.crash:
        return
    first = replay.outcome.first_turn
    made = Counter(step.name for _, step in replay.evidence.steps if PAUSE_KEY in step.metadata)
    for number, turn in enumerate(replay.recorded_turns[first:], first + 1):
        for step in turn.observations:
            if is_node_pause(step):
                made[step.name] -= 1
                if made[step.name] == -1:
                    message = f"the node {step.name} did not pause for approval; the recording has a pause"
                    fix = "if it needs none any more, run relive accept with --case"
                    yield Finding(
                        "drift", "approval_skipped", message, number, None, step.name, fix=fix, cause=message
                    )


def _misses(replay: Replay) -> Iterator[Finding]:
    evidence = replay.evidence
    missed, alike = _distinct_misses(evidence.log)
    if not missed:
        return
    # The calls that this replay has not made are the likelier ones to have been meant.
    made = {call.as_recorded or call.source for call in evidence.log}
    times = Counter(call.key for call in evidence.log)
    for number, call in missed[:MOST_EXPLAINED]:
        old_name = old.name if (old := replay.renames.get(call.name)) else None
        recorded = sorted(evidence.calls_of(old_name or call.name), key=made.__contains__)
        settings = replay.settings(call.name)
        finding = explain_miss(
            call, recorded, old_name, replay.wording, times[call.key], replay.folder, settings
        )
        finding.call = number
        finding.message += f"; answered by {call.answered_by}" if call.answered_by else ""
        if later := alike.get(call):
            names = ", ".join(dict.fromkeys(each.name for each in later))
            finding.detail = f"the same goes for {count(len(later), 'later call')}: {names}"
        yield finding
    if len(missed) > MOST_EXPLAINED:
        yield Finding("drift", "more_misses", f"{len(missed) - MOST_EXPLAINED} more calls missed")


def _distinct_misses(log: list[Call]) -> tuple[list[tuple[int, Call]], dict[Call, list[Call]]]:
    """The numbered misses. Of those that one write made stale, the first stands for the later ones."""
    missed, alike = [], defaultdict(list)
    first_by_write: dict[Call | RecordedCall, Call] = {}
    for number, call in enumerate(log, 1):
        if call.served != "miss" or call.miss is None:
            continue
        causes: list[Call | RecordedCall] = [*call.miss.surplus[:1], *call.miss.lacking[:1]]
        write = causes[0] if causes else None
        if write in first_by_write:
            alike[first_by_write[write]].append(call)
        else:
            missed.append((number, call))
        if write is not None:
            # A write that is stale spoils later answers in its turn.
            first_by_write[call] = first_by_write.setdefault(write, call)
    return missed, alike


def _assumed_answers(replay: Replay) -> Iterator[Finding]:
    evidence = replay.evidence
    used = (call.source for call in evidence.log if call.source)
    calls = (*evidence.whole_recording, *used)
    if names := sorted({call.name for call in calls if is_assumed(call.observation)}):
        message = f"the recording has assumed answers, which no real tool gave: {', '.join(names)}"
        fix = "to get real ones, run relive accept with --sandbox, or pin a new session"
        yield Finding("warning", "assumed_answers", message, fix=fix)
