"""Why a call missed, and what to do about it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from relive.model.calls import Call, Miss, RecordedCall
from relive.model.findings import Finding
from relive.model.settings import ToolSettings
from relive.values.display import count
from relive.values.paths import ABSENT, Difference, spell
from relive.verdict.cures import ACCEPT, MOVED_DATE, USE_NOW, cure, only_a_date_moved
from relive.verdict.nearest import changes, is_volatile, looks_generated, nearest, renamed_arguments
from relive.verdict.review import Review
from relive.verdict.wording import Wording, setting_fix, turn_number

# A looping agent can miss without end, and each explanation searches the recording.
MOST_EXPLAINED = 50


def miss_text(call: Call, recorded: Sequence[RecordedCall], wording: Wording) -> str:
    """The message of a `StubMissError`."""
    wording.redactor.learn(call.arguments)
    finding = _explain(call, recorded, None, wording, 0, None, ToolSettings())
    return wording.redactor.text("; ".join([finding.message, *map(str, finding.changes)]))


def missed_calls(review: Review) -> list[Finding]:
    evidence, renames, wording, folder = review.evidence, review.renames, review.wording, review.folder
    missed, alike = _distinct_misses(evidence.log)
    # The calls that this replay has not made are the likelier ones to have been meant.
    made = {call.as_recorded or call.source for call in evidence.log}
    findings = []
    for number, call in missed[:MOST_EXPLAINED]:
        old = renames.get(call.name)
        recorded = sorted(evidence.calls_of(old.name if old else call.name), key=made.__contains__)
        times = sum(other.key == call.key for other in evidence.log)
        settings = evidence.settings.get(call.name, ToolSettings())
        finding = _explain(call, recorded, old.name if old else None, wording, times, folder, settings)
        answered = f"; answered by {call.answered_by}" if call.answered_by else ""
        if later := alike.get(call):
            names = ", ".join(dict.fromkeys(each.name for each in later))
            finding.detail = f"the same goes for {count(len(later), 'later call')}: {names}"
        findings.append(structs.replace(finding, call=number, message=finding.message + answered))
    if len(missed) > MOST_EXPLAINED:
        findings.append(Finding("drift", "more_misses", f"{len(missed) - MOST_EXPLAINED} more calls missed"))
    return findings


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


def _explain(
    call: Call,
    recorded: Sequence[RecordedCall],
    old_name: str | None,
    wording: Wording,
    times: int,
    folder: str | None,
    current: ToolSettings,
) -> Finding:
    miss, name = call.miss, call.name
    assert miss is not None
    near = next((each for each in recorded if each.key == call.key), None) or nearest(call, recorded)
    update = f"run: relive update {folder}" if folder else "run relive update on the suite's folder"
    finding = Finding("drift", miss.reason, "", turn_number(call, near), tool=name)
    finding.fix = ACCEPT if call.writes else f"to fetch the real answer, {update}"
    if near is None and miss.reason != "disagree":
        finding.message = f"{name} is not in the recording: {wording.call(call)}"
        finding.cause = f"{name} is not in the recording"
        finding.fix = f"run it through local=, give it returns = ... under [tools.{name}], or {update}"
    elif near and miss.reason in ("unknown_tool", "other_arguments"):
        found = changes(near, call)
        finding.changes = wording.changes(found)
        finding.nearest = f"{wording.call(near)} in turn {near.turn + 1}"
        settings = _explain_rename(finding, old_name, found) if old_name else _explain_fields(finding, found)
        if settings:
            finding.repair = {name: settings}
            mends = ", if that changes no answer or effect" if "ignore" in settings else f", or {update}"
            finding.fix = setting_fix(name, settings) + mends
        if not old_name:
            _suggest(finding, near, call, current)
    else:
        _explain_state(finding, call, miss, wording, times)
    if miss.not_live:
        finding.message += f"; it was not run live, because {miss.not_live}"
    return finding


def _suggest(finding: Finding, near: RecordedCall, call: Call, settings: ToolSettings) -> None:
    if only_a_date_moved(changes(near, call)):
        finding.message = finding.cause = f"{call.name} {MOVED_DATE}"
        finding.fix = f"{USE_NOW}; or set {finding.fix}" if finding.repair else USE_NOW
    elif call.miss and call.miss.wrong_facts:
        finding.message += f": {call.miss.wrong_facts[0]}"
    elif not finding.repair and not settings.live and (fix := cure(near, call, settings)):
        finding.fix = f"{fix}; {finding.fix}"


def _explain_rename(finding: Finding, old_name: str, found: list[Difference]) -> dict[str, Any]:
    finding.code = "renamed_tool"
    how = "similar" if found else "same"
    finding.message = f"{finding.tool} is not in the recording; it looks like {old_name} ({how} arguments)"
    finding.cause = f"{finding.tool} looks like a rename of {old_name}"
    finding.nearest = finding.nearest if found else None
    arguments = renamed_arguments(found)
    return {"renamed_from": old_name, **({"renamed_args": arguments} if arguments else {})}


def _explain_fields(finding: Finding, found: list[Difference]) -> dict[str, Any]:
    name = finding.tool
    renames = renamed_arguments(found)
    rest = [
        each for each in found if not (len(each.path) == 1 and each.path[0] in {*renames, *renames.values()})
    ]
    places = list(dict.fromkeys(spell(tuple(s for s in each.path if type(s) is not int)) for each in rest))
    listed = ", ".join(places)
    settings: dict[str, Any] = {"renamed_args": renames} if renames else {}
    if renames:
        pairs = ", ".join(f"{new} looks like a rename of {old}" for old, new in renames.items())
        finding.code, finding.cause = "renamed_argument", f"in {name}, the argument {pairs}"
    elif rest and all(each.is_name for each in rest):
        added = all(each.old is ABSENT for each in rest)
        finding.code = "added_argument" if added else "removed_argument"
        finding.cause = f"{name} {'has a new argument' if added else 'has other argument names'}: {listed}"
        if added or all(each.new is ABSENT for each in rest):
            settings = {"ignore": places}
    elif rest and all(is_volatile(each) or looks_generated(each) for each in rest):
        finding.code, finding.cause = "volatile_value", f"in {name}, {listed} looks new on every call"
        settings = {"ignore": places}
    finding.message = finding.cause or f"{name} was never recorded with these arguments"
    return settings


def _explain_state(finding: Finding, call: Call, miss: Miss, wording: Wording, times: int) -> None:
    text = wording.brief(call)
    if miss.reason == "used_up":
        called = f"called {times}" if times else "called once more"
        finding.message = (
            f"{text} has used up its answers: recorded {count(miss.times_recorded, 'time')}, {called}"
        )
        finding.fix = ACCEPT
        if call.writes is None:
            finding.fix = "if it only reads, set " + setting_fix(call.name, {"writes": False})
    elif miss.reason == "not_captured":
        finding.message = f"{text} is in the recording, but its answer was not captured"
    elif miss.reason == "disagree":
        shared = miss.in_suite
        finding.message = (
            f"{text} has different answers in the {'suite' if shared else 'recordings under also'}"
        )
        finding.fix = "take the recording that started from another state out of also"
        if shared:
            finding.fix = f"its answers do not hold in every session; delete shared under [tools.{call.name}]"
    else:
        if miss.surplus:
            reason = f"it was recorded without {wording.brief(miss.surplus[0])}, which may have changed it"
        elif miss.lacking:
            reason = f"it was recorded after {wording.brief(miss.lacking[0])}, which has not been made"
        else:
            reason = "the writes that touch it were made in another order or number"
        finding.message = f"the recorded answer to {text} is stale: {reason}"
        finding.fix = f"{ACCEPT}; or use a sandbox, or add a session that took this path to also"
