"""What makes a case unfit to save. `relive check` and the server's forms ask the same question here."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from msgspec import structs

from relive.data.errors import SuiteError
from relive.data.settings import BUDGET_KEYS, CaseKeys, ToolSettings, budget_limit
from relive.formats.recording import Recording
from relive.redaction.redactor import Redactor
from relive.rules.contracts import contradictions, forbids, impossible_orders
from relive.stubs.tools.recorded import RecordedWorld
from relive.suites.start import resolve_start, turns_to_send
from relive.values.failures import ERROR_PATTERNS

_USUAL_ERRORS = "(?i)" + "|".join(pattern.removeprefix("(?i)") for pattern in ERROR_PATTERNS)
_CASE = "the case"


class Problem(NamedTuple):
    kind: Literal["start_at", "redact", "also", "empty", "unpassable"]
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
    A regular expression can take any time, so the user's `error_when` runs only with `run_patterns`.
    """
    problems = redact_problems(keys.redact)
    if known_also is not None:
        problems += [
            Problem("also", f"also names {entry!r}, which is no session; correct or remove it")
            for entry in keys.also
            if str(entry) not in known_also
        ]
    if not _checks_something(keys, has_recording=bool(recording and recording.traces)):
        cure = "must_not_call or judge" if keys.bad else 'effects = "same", expect_tools or says'
        problems.append(Problem("empty", f"the contract is empty, so any agent passes it; add {cure}"))
    if recording is None or not recording.traces:
        reasons = [*contradictions(keys), *impossible_orders(keys, ())]
        return problems + [Problem("unpassable", reason) for reason in reasons]
    try:
        start, _ = resolve_start(recording, keys.start_at, _CASE)
    except SuiteError as error:
        return [*problems, Problem("start_at", str(error).removeprefix(f"{_CASE}: "))]
    if keys.prompt is None and not turns_to_send(recording, start):
        message = f"no message from turn {start + 1} on was answered, so there is nothing to replay"
        return [*problems, Problem("start_at", f"{message}; start earlier, or give a prompt")]
    tools = keys.tools if run_patterns else {name: _tamed(each) for name, each in keys.tools.items()}
    world = RecordedWorld(recording, tools=tools)
    return problems + [Problem("unpassable", reason) for reason in _unpassable(keys, world, start)]


def redact_problems(entries: list[str]) -> list[Problem]:
    """The part of `case_problems` that also applies to the defaults of a suite."""
    try:
        Redactor(entries)
    except SuiteError as error:
        return [Problem("redact", str(error))]
    return []


def _checks_something(keys: CaseKeys, *, has_recording: bool) -> bool:
    budgets = [getattr(keys, key) for key in BUDGET_KEYS]
    rules = (keys.expect_tools, keys.must_not_call, keys.says, keys.never_says, keys.judge, keys.min_scores)
    return bool(
        any(rules)
        or keys.checks_facts
        or keys.output_exact
        or (has_recording and (keys.exact or keys.effects != "any"))
        or any(budget is not None and budget is not False for budget in budgets)
        or any(settings.confirm or settings.after for settings in keys.tools.values())
    )


def _tamed(settings: ToolSettings) -> ToolSettings:
    return structs.replace(settings, error_when=_USUAL_ERRORS) if settings.error_when else settings


def _unpassable(keys: CaseKeys, world: RecordedWorld, start: int) -> Iterator[str]:
    made = [call for call in world.sources[0].calls if not call.fetched]
    replayed = [call for call in made if call.turn >= start]
    yield from contradictions(keys, replayed, world.renames)
    owed = [
        call.name
        for call in replayed
        if (keys.exact or (keys.effects == "same" and call.writes and not call.failed))
        and not forbids(keys, call, world.renames)
    ]
    yield from impossible_orders(keys, owed, {c.name for c in made if c.turn < start and not c.failed})
    turns = 1 if keys.prompt is not None else len(turns_to_send(world.recording, start))
    if (limit := budget_limit(keys.max_turns, turns)) is not None and limit < 1:
        yield "max_turns allows no turn; raise it"
