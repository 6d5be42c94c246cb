"""Checking one case with no agent and no model: against its own recording, and against breaks of it."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct, structs

from relive.authoring.checking.breaks import Break, breaks
from relive.authoring.checking.remedies import JUDGE, Edit, with_rules, without_excuses
from relive.authoring.playback import passes_idle_agent, play, status_of, without_outsiders
from relive.authoring.validation import case_problems
from relive.data.errors import ReliveError
from relive.data.findings import Status
from relive.redaction.redactor import Redactor
from relive.suites.case import Case

_ON_DRIFT = "a run without --allow-drift"
_IDLE = "an agent that does nothing passes it; add expect_tools or says"


class Survivor(NamedTuple):
    """A break that did not make its case FAIL."""

    kind: str
    what: str
    excuse: str | None
    """The line of the suite without which it does not pass."""
    rule: str | None
    """With it the recording passes and the break fails. Only a judge is proposed untried."""


class CaseCheck(Struct):
    name: str
    broken: list[str] = []
    """Why the case cannot be run, or passed by any agent."""
    faults: list[str] = []
    """Why it does not test what its recording shows."""
    untried: list[str] = []
    """What takes a model, a scorer or an agent to tell."""
    warnings: list[str] = []
    verdicts: Counter[tuple[str, Status]] = Counter()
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
    case = case.with_recordings(recordings)
    if not result.faults and passes_idle_agent(case):
        # A bad case is there to catch its mistake, which it still does.
        (result.warnings if keys.bad else result.faults).append(_IDLE)
    if keys.prompt is not None:
        result.untried.append("it has a prompt of its own, to which no answer is recorded")
        return
    if keys.judge or keys.min_scores:
        result.untried.append("judge and min_scores were not tried")
    case = without_outsiders(case)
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
    wanted = ("FAIL",) if case.keys.bad else ("FAIL", "DRIFT")
    findings = play(case, case.loaded().recording).findings
    return next((finding.message for finding in findings if finding.status in wanted), None)


def _try_breaks(case: Case, result: CaseCheck) -> None:
    redactor, trial = Redactor(case.loaded().keys.redact), BreakTrial(case)
    for broken in breaks(case.loaded()):
        status = trial.status(broken)
        result.verdicts[broken.kind, status] += 1
        if status == "FAIL":
            continue
        excuse = trial.excuse(broken) if status == "PASS" else None
        rule = None if excuse else trial.rule(broken) or (_ON_DRIFT if status == "DRIFT" else None)
        excuse, rule = (line and redactor.text(line) for line in (excuse, rule))
        result.survivors.append(Survivor(broken.kind, redactor.text(broken.what), excuse, rule))


class BreakTrial:
    """Plays the breaks of one case against it, as it is and with edits."""

    def __init__(self, case: Case) -> None:
        self._for_replies = structs.replace(case, keys=case.loaded().contract)
        # A reply that quotes a dropped write's answer would give the break away, as no real agent's would.
        keys = structs.replace(self._for_replies.keys, grounded=False)
        self._for_calls = structs.replace(case, keys=keys)
        self._edited: dict[str, Case | None] = {}
        """By its keys, the case after each edit so far, or None if its recording would then not pass."""

    def status(self, broken: Break) -> Status:
        return status_of(self._case(broken), broken.session)

    def excuse(self, broken: Break) -> str | None:
        edits = without_excuses(self._case(broken).keys, broken)
        return next((edit.line for edit in edits if self._after(edit, broken) in ("FAIL", "DRIFT")), None)

    def rule(self, broken: Break) -> str | None:
        edits = with_rules(self._case(broken).keys, broken)
        lines = (edit.line for edit in edits if self._after(edit, broken) == "FAIL")
        return next(lines, JUDGE if broken.kind == "reply" else None)

    def _case(self, broken: Break) -> Case:
        return self._for_calls if broken.call or broken.decision else self._for_replies

    def _after(self, edit: Edit, broken: Break) -> Status | None:
        if (key := repr(edit.keys)) not in self._edited:
            edited = structs.replace(self._for_calls, keys=edit.keys)
            self._edited[key] = None if _own_failure(edited) else edited
        case = self._edited[key]
        return status_of(case, broken.session) if case else None
