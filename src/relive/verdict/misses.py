"""Why a call missed, and what to do about it."""

from collections.abc import Sequence
from typing import Any

from relive.data.calls import Call, Miss, RecordedCall
from relive.data.findings import Finding
from relive.data.settings import ToolSettings
from relive.values.diff import ABSENT, Difference
from relive.values.display import count
from relive.values.paths import field_of, spell
from relive.verdict.fixes import (
    ACCEPT,
    MOVED_DATE,
    USE_NOW,
    context_fix,
    harmless_change_fix,
    only_a_date_moved,
)
from relive.verdict.nearest import changes, looks_generated, nearest, renamed_arguments
from relive.verdict.wording import Wording, setting_fix, turn_number

# A looping agent can miss without end, and each explanation searches the recording.
MOST_EXPLAINED = 50


def miss_text(call: Call, recorded: Sequence[RecordedCall], wording: Wording) -> str:
    """The message of a `StubMissError`."""
    finding = explain_miss(call, recorded, None, wording, 0, None, ToolSettings())
    return wording.redactor.text("; ".join([finding.message, *map(str, finding.changes)]))


def explain_miss(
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
        finding.fix = f"let it run with --local, give it returns = ... under [tools.{name}], or {update}"
        if call.writes is False and not current.shared:
            share = setting_fix(name, {"shared": True})
            finding.fix += f"; if another session made this call, and it answers all alike, set {share}"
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
        _explain_state(finding, call, miss, wording, times, current)
    if current.optional and miss.reason != "used_up" and not miss.wrong_facts:
        finding.fix = (
            f"it is optional, but the suite's recordings show no one answer to every call of it; "
            f"give it returns = ... under [tools.{name}]"
        )
    if miss.not_live:
        outcome = (
            "its live answer may be untrue" if call.answered_by == "the real tool" else "it was not run live"
        )
        finding.message += f"; {outcome}, because {miss.not_live}"
    return finding


def _suggest(finding: Finding, near: RecordedCall, call: Call, settings: ToolSettings) -> None:
    if only_a_date_moved(changes(near, call)):
        finding.message = finding.cause = f"{call.name} {MOVED_DATE}"
        finding.fix = f"{USE_NOW}; or set {finding.fix}" if finding.repair else USE_NOW
    elif call.miss and call.miss.wrong_facts:
        finding.message += f": {call.miss.wrong_facts[0]}"
    elif not finding.repair and not settings.live and (fix := harmless_change_fix(near, call, settings)):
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
    places = list(dict.fromkeys(spell(field_of(each.path)) for each in rest))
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
    elif rest and all(map(looks_generated, rest)):
        finding.code, finding.cause = "volatile_value", f"in {name}, {listed} looks new on every call"
        settings = {"ignore": places}
    finding.message = finding.cause
    return settings


def _explain_state(
    finding: Finding, call: Call, miss: Miss, wording: Wording, times: int, current: ToolSettings
) -> None:
    text = wording.brief(call)
    if miss.reason == "used_up":
        called = f"called {times}" if times else "called once more"
        finding.message = (
            f"{text} has used up its answers: recorded {count(miss.times_recorded, 'time')}, {called}"
        )
        finding.fix = ACCEPT
        if call.writes is None:
            finding.fix = "if it only reads, set " + setting_fix(call.name, {"writes": False})
    elif miss.reason == "other_context":
        finding.message = f"the recorded answer to {text} repeats a value that the context no longer has"
        finding.changes = wording.changes(call.context_differences)
        finding.fix = f"{context_fix(call.name, call.context_differences, current)}; or {finding.fix}"
    elif miss.reason == "not_captured":
        finding.message = f"{text} is in the recording, but its answer was not captured"
        if call.writes:
            finding.fix = f"give it an answer with returns under [tools.{call.name}], or record it again"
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
        writes: list[Call | RecordedCall] = [*miss.surplus, *miss.lacking]
        if writes and not call.writes and (write := writes[0].name) not in current.unchanged_by:
            exception = setting_fix(call.name, {"unchanged_by": [*current.unchanged_by, write]})
            finding.fix += f"; if {write} cannot change it, set {exception}"
