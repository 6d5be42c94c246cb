"""Checking one case with no agent and no model: against its own recording, and against breaks of it."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct, structs

from relive.authoring.checking.breaks import Break, BreakKind, breaks
from relive.authoring.checking.remedies import JUDGE, remedies
from relive.authoring.playback import play, without_outsiders
from relive.authoring.validation import case_problems
from relive.data.errors import ReliveError
from relive.data.findings import Status
from relive.data.settings import budget_limit
from relive.redaction.redactor import Redactor
from relive.suites.case import Case

_ON_DRIFT = "relive run --fail-on-drift"


class Survivor(NamedTuple):
    """A break that did not make its case FAIL."""

    kind: BreakKind
    what: str
    rule: str | None
    """It was tried: with it the recording passes and the break fails. Only a judge is proposed untried."""


class CaseCheck(Struct):
    name: str
    broken: list[str] = []
    """Why the case cannot be run, or passed by any agent."""
    faults: list[str] = []
    """Why it does not test what its recording shows."""
    untried: list[str] = []
    """What takes a model, a scorer or an agent to tell."""
    verdicts: Counter[tuple[BreakKind, Status]] = Counter()
    survivors: list[Survivor] = []


def check_case(case: Case, name: str) -> CaseCheck:
    result = CaseCheck(name, verdicts=Counter())
    try:
        _check(case, result)
    except ReliveError as error:
        result.broken.append(str(error))
    return result


def _check(case: Case, result: CaseCheck) -> None:
    keys, recordings = case.keys, case.read()
    if (recording := recordings.own) is None:
        result.broken.append("its session is missing; pin it again, or remove the case")
        return
    if recordings.start_at is not None:
        keys = structs.replace(keys, start_at=recordings.start_at)
    # A folder's `also` is checked as the folder is read. A set's names sessions, which may be gone.
    sessions = {each.session_id for each in (recording, *recordings.also)} if case.task else None
    for problem in case_problems(keys, recording, sessions, run_patterns=True):
        (result.faults if problem.kind == "empty" else result.broken).append(problem.message)
    if result.broken:
        return
    if keys.prompt is not None:
        result.untried.append("it has a prompt of its own, to which no answer is recorded")
        return
    if keys.judge or keys.min_scores:
        result.untried.append("judge and min_scores were not tried")
    case = without_outsiders(case.with_recordings(recordings))
    if failure := _own_failure(case):
        if not keys.bad:
            result.faults.append(f"its own recording does not pass: {failure}")
    elif not keys.bad:
        _try_breaks(case, result)
    elif not result.untried:
        result.faults.append(
            "it is marked bad, yet its recording passes; add a rule that the recording breaks"
        )
    else:
        result.untried = ["only its judge or scorer can tell that the recording is bad, and was not asked"]


def _own_failure(case: Case) -> str | None:
    loaded = case.loaded()
    wanted = ("FAIL",) if case.keys.bad else ("FAIL", "DRIFT")
    for finding in play(case, loaded.recording).findings:
        if finding.status in wanted:
            return finding.message
    turns = len(loaded.prompts)
    limit = budget_limit(case.keys.max_turns, turns)
    return (
        f"it has {turns} turns, more than max_turns allows" if limit is not None and turns > limit else None
    )


def _try_breaks(case: Case, result: CaseCheck) -> None:
    redactor = Redactor(case.keys.redact)
    tried: dict[str, Case | None] = {}
    # A reply that quotes a dropped write's answer would give the break away, as no real agent's would.
    for_writes = structs.replace(case, keys=structs.replace(case.keys, grounded=False))
    for broken in breaks(case.loaded()):
        judged = for_writes if broken.write else case
        status = play(judged, broken.session).status
        result.verdicts[broken.kind, status] += 1
        if status != "FAIL":
            rule = _rule_that_catches(judged, broken, tried) or (_ON_DRIFT if status == "DRIFT" else None)
            result.survivors.append(
                Survivor(broken.kind, redactor.text(broken.what), rule and redactor.text(rule))
            )


def _rule_that_catches(case: Case, broken: Break, tried: dict[str, Case | None]) -> str | None:
    """`tried` holds the case under each rule so far, or None if its recording would then fail."""
    for remedy in remedies(case.keys, broken):
        if remedy.rule not in tried:
            stricter = structs.replace(case, keys=remedy.keys)
            tried[remedy.rule] = None if _own_failure(stricter) else stricter
        if (mended := tried[remedy.rule]) and play(mended, broken.session).status == "FAIL":
            return remedy.rule
    return JUDGE if broken.fact else None
