"""What makes a case unfit to save. `relive check` and the server's forms ask the same question here."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from msgspec import structs

from relive.data.errors import SuiteError
from relive.data.resolving import resolved
from relive.data.settings import CaseKeys
from relive.formats.recording import Recording
from relive.redaction.redactor import Redactor
from relive.rules.contract import Contract
from relive.rules.decisions.rule import Decisions
from relive.rules.effects import Effects
from relive.rules.exact import Exact
from relive.rules.reply_facts.rule import ReplyFacts
from relive.rules.reported_writes import ReportedWrites
from relive.rules.table import conflicts, contradictions, rules_of
from relive.stubs.tools.recorded import RecordedWorld
from relive.suites.start import resolve_start, turns_to_send
from relive.values.failures import ERROR_PATTERNS

_USUAL_ERRORS = "(?i)" + "|".join(pattern.removeprefix("(?i)") for pattern in ERROR_PATTERNS)
_CASE = "the case"
_REPEATS = frozenset("*+{")
UNFINISHED = ("unreadable", "also", "empty", "unanswered")
"""The problems of a case that may be waiting for its session, or may be another tool's item."""


class Problem(NamedTuple):
    kind: Literal["unreadable", "start_at", "redact", "also", "empty", "unanswered", "unpassable"]
    message: str
    """What is wrong and, after a semicolon, what to do."""


def case_problems(
    keys: CaseKeys,
    recording: Recording | None,
    known_also: Collection[str] | None = None,
    *,
    run_patterns: bool = False,
) -> list[Problem]:
    """Why a case cannot be run, checks nothing, or can be passed by no agent. It is sound if there is none.

    `keys` are the case's with its suite's defaults merged in, and `recording` is None if it has none.
    `known_also` holds the entries of `also` that exist; None leaves them unchecked.
    A regular expression can take any time, so the user's `error_when` is `tamed` without `run_patterns`.
    """
    problems = redact_problems(keys.redact)
    if known_also is not None:
        problems += [
            Problem("also", f"also names {entry!r}, which is no session; correct or remove it")
            for entry in keys.also
            if str(entry) not in known_also
        ]
    if not _checks_something(keys, has_recording=bool(recording and recording.traces)):
        fix = "must_not_call or judge" if keys.bad else 'effects = "same", expect_tools or says'
        problems.append(Problem("empty", f"the contract is empty, so any agent passes it; add {fix}"))
    if recording is None or not recording.traces:
        return problems + [Problem("unpassable", reason) for reason in contradictions(keys)]
    try:
        start, _ = resolve_start(recording, keys.start_at, _CASE)
    except SuiteError as error:
        return [*problems, Problem("start_at", str(error).removeprefix(f"{_CASE}: "))]
    if keys.prompt is None and not turns_to_send(recording, start):
        message = f"no message from turn {start + 1} on was answered, so there is nothing to replay"
        return [*problems, Problem("unanswered", f"{message}; start earlier, or give a prompt")]
    tools = {
        name: structs.replace(each, error_when=tamed(each.error_when)) for name, each in keys.tools.items()
    }
    world = RecordedWorld(recording, tools=keys.tools if run_patterns else tools)
    return problems + [Problem("unpassable", reason) for reason in _unpassable(keys, world, start)]


def redact_problems(entries: list[str]) -> list[Problem]:
    """The part of `case_problems` that also applies to the defaults of a suite."""
    try:
        Redactor(entries)
    except SuiteError as error:
        return [Problem("redact", str(error))]
    return []


def tamed(error_when: str | None) -> str | None:
    """The usual ways of reporting an error stand in for a pattern that could stall the server."""
    return error_when if _REPEATS.isdisjoint(error_when or "") else _USUAL_ERRORS


def _checks_something(keys: CaseKeys, *, has_recording: bool) -> bool:
    of_a_recording = Effects | ReportedWrites | Exact | Decisions | ReplyFacts
    return any(has_recording or not isinstance(rule, of_a_recording) for rule in rules_of(keys))


def _unpassable(keys: CaseKeys, world: RecordedWorld, start: int) -> list[str]:
    made = [call for call in world.own.calls if not call.fetched]
    contract = Contract(
        keys := resolved(keys, [world.recording]),
        [call for call in made if call.turn >= start],
        {call.name for call in made if call.turn < start and not call.failed},
        1 if keys.prompt is not None else len(turns_to_send(world.recording, start)),
    )
    return conflicts(rules_of(keys), contract)
