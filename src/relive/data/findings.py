"""A verdict on one case, and its reasons."""

import math
import zlib
from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from relive.data.codes import CAUSES

Status = Literal["PASS", "FAIL", "DRIFT"]
Kind = Literal["violation", "omission", "drift", "warning"]


class Change(Struct, omit_defaults=True):
    """One field that differs, with both values as short text. None is an absent field."""

    path: str
    recorded: str | None = None
    replayed: str | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.recorded or '(absent)'} -> {self.replayed or '(absent)'}"


class Finding(Struct, omit_defaults=True):
    """`turn` and `call` count from 1. `cause` is the same text wherever one change shows up."""

    kind: Kind
    code: str
    message: str
    turn: int | None = None
    call: int | None = None
    tool: str | None = None
    nearest: str | None = None
    changes: list[Change] = []
    detail: str | None = None
    fix: str | None = None
    cause: str = ""
    """If none is given, it is that of its code."""
    repair: dict[str, Any] = {}
    """Tool settings that would mend it, by tool name."""
    excused: bool = False
    """An omission in a drifted world, which counts as drift."""

    def __post_init__(self) -> None:
        self.cause = self.cause or CAUSES.get(self.code, self.code).replace("TOOL", self.tool or "a tool")

    @property
    def general_cause(self) -> str:
        """The cause of its code, which names no tool, text or line."""
        return (
            self.cause
            if self.code == "reported"
            else CAUSES.get(self.code, self.cause).replace("TOOL", "a tool")
        )

    @property
    def status(self) -> Status | None:
        if self.kind == "warning":
            return None
        return "DRIFT" if self.kind == "drift" or self.excused else "FAIL"

    def __str__(self) -> str:
        lines = [self.message, *(f"  {change}" for change in self.changes)]
        if self.detail:
            lines += [f"  {line}" for line in self.detail.splitlines()]
        if self.nearest:
            lines.append(f"  nearest recorded call: {self.nearest}")
        if self.fix:
            lines.append(f"fix: {self.fix}")
        return "\n".join(lines)


class Step(Struct, omit_defaults=True):
    """A row of the aligned calls. Each side is the call as text, such as `refund(amount=40)`."""

    kind: Literal["same", "changed", "moved", "missing", "extra"]
    recorded: str | None = None
    replayed: str | None = None
    turn: int | None = None
    served: str | None = None
    changes: list[Change] = []
    at_model: bool = False
    """Relive answered the call in the model's traffic, so the agent's own code for it did not run."""
    mark: Literal["kept", "assumed"] | None = None
    """The recorded agent never asked for the answer that the call got, or no real tool gave it."""

    @property
    def tool(self) -> str:
        return (self.replayed or self.recorded or "").partition("(")[0]


class TraceDiff(Struct):
    """The recorded and the replayed calls, aligned."""

    steps: list[Step] = []

    @property
    def identical(self) -> bool:
        return all(step.kind == "same" for step in self.steps)

    @property
    def missing(self) -> list[str]:
        return [step.recorded for step in self.steps if step.recorded and step.kind in ("missing", "changed")]

    @property
    def extra(self) -> list[str]:
        return [step.replayed for step in self.steps if step.replayed and step.kind in ("extra", "changed")]

    @property
    def out_of_order(self) -> list[str]:
        return [step.replayed for step in self.steps if step.replayed and step.kind == "moved"]

    def explain(self) -> str:
        marks = {"same": " ", "changed": "~", "moved": ">", "missing": "-", "extra": "+"}
        lines = []
        for step in self.steps:
            note = "  (in another order)" if step.kind == "moved" else ""
            note += "  (answered at the model)" if step.at_model else ""
            note += f"  ({step.mark} answer)" if step.mark else ""
            lines.append(f"{marks[step.kind]} {step.replayed or step.recorded}{note}")
            lines += [f"    {change}" for change in step.changes]
        return printable("\n".join(lines)) or "no tool calls"

    __str__ = explain


class ShownTurn(Struct, omit_defaults=True):
    """A user's message and the agent's reply, as text that may be cut. `turn` counts from 1."""

    turn: int
    message: str
    reply: str | None = None
    source: Literal["recorded", "function", "simulated"] = "recorded"
    """Who wrote the message."""
    alone: bool = False
    """The other conversation has no turn that answers to it."""


class Conversations(Struct, omit_defaults=True):
    """The recorded and the replayed conversation. Of a long one, only the turns around the parting."""

    recorded: list[ShownTurn] = []
    replayed: list[ShownTurn] = []
    parted_at: int | None = None
    """The first turn whose calls, facts or questions differ, or that only one of the two has."""
    turns_left_out: int = 0


class Judgement(Struct):
    """What `llm` found of one `judge` statement. `holds` is None if it gave no answer that could be read."""

    statement: str
    holds: bool | None
    reason: str

    @property
    def score_name(self) -> str:
        """The name of this judge's scores on a server, which takes none that is very long."""
        if len(text := self.statement) <= 200:
            return text
        return f"{text[:110]} ... {text[-70:]} ({zlib.crc32(ascii(text).encode()):08x})"


class AttemptNote(Struct, omit_defaults=True):
    """What the gate needs of one attempt. `violations` are codes, and `extra_writes` tools."""

    status: Status
    causes: list[str] = []
    violations: list[str] = []
    extra_writes: list[str] = []


class CaseBaseline(Struct, omit_defaults=True):
    """Some attempts at one case, with the number of them that had each cause and each extra write."""

    attempts: Annotated[int, Meta(ge=1, le=10_000)]
    passes: Annotated[int, Meta(ge=0)]
    causes: dict[str, int] = {}
    violations: list[str] = []
    extra_writes: dict[str, int] = {}
    recording: str = ""
    """A digest of what the case's recording asked of the agent then."""

    def __post_init__(self) -> None:
        counts = (self.passes, *self.causes.values(), *self.extra_writes.values())
        if not all(0 <= each <= self.attempts for each in counts):
            raise ValueError("a count is above the number of attempts, or below 0")


class AgainstBaseline(Struct):
    """How a case compares with its baseline."""

    kind: Literal["passed", "flaky", "as before", "never passed", "undecided", "worse", "unmeasured"]
    why: str
    before: CaseBaseline | None = None


class ReplayCheck(Struct, omit_defaults=True):
    """The verdict on one case. All of its text is redacted."""

    name: str
    status: Status
    findings: list[Finding] = []
    trace_diff: TraceDiff = field(default_factory=TraceDiff)
    output: str | None = None
    calls: int = 0
    tokens: int = 0
    seconds: float = 0.0
    attempts: list[Status] = []
    """The verdict of each repeat, if there were several."""
    conversations: Conversations | None = None
    """None if the turns are unknown, or if a case passed in the very words of its recording."""
    judgements: list[Judgement] = []
    scores: dict[str, float] = {}
    """By name. With repeats, each is the mean."""
    recorded_tokens: int = 0
    """What the recorded agent used in the same turns, to set beside `tokens`."""
    llm_calls: int = 0
    """Requests that Relive itself sent to `llm`, over all repeats. Cached answers do not count."""
    llm_retries: int = 0
    """How many of those asked again after an answer that could not be used."""
    llm_tokens: int = 0
    failed_attempt: "ReplayCheck | None" = None
    """If the case passed by its threshold: the first repeat that did not."""
    extra_writes: list[str] = []
    """The tools of the writes that the agent made and did not owe, such as `optional` ones."""
    notes: list[AttemptNote] = []
    """One for each of `attempts`."""
    reruns: int = 0
    """How many of those the gate asked for."""
    against_baseline: AgainstBaseline | None = None

    def __bool__(self) -> bool:
        # `assert case.check(...)` must not pass on a failed case.
        return self.passed

    @property
    def passed(self) -> bool:
        return self.status == "PASS"

    @property
    def failures(self) -> list[str]:
        return [str(finding) for finding in self.findings if finding.status == "FAIL"]

    @property
    def drift(self) -> list[str]:
        return [str(finding) for finding in self.findings if finding.status == "DRIFT"]

    @property
    def warnings(self) -> list[str]:
        return [str(finding) for finding in self.findings if finding.status is None]

    @property
    def planned_attempts(self) -> list[Status]:
        """Without the gate's reruns. They follow only a lapse, so they would bend any rate."""
        return self.attempts[: max(1, len(self.attempts) - self.reruns)] or [self.status]

    @property
    def flakiness(self) -> float:
        """The share of repeats that disagree with the most common verdict."""
        attempts = self.planned_attempts
        return 1 - max(map(attempts.count, attempts)) / len(attempts)

    @property
    def is_flaky(self) -> bool:
        """Whether any two attempts disagree, reruns included."""
        return len(set(self.attempts)) > 1

    @property
    def counts_as(self) -> Status:
        """What the case makes of its run, once its baseline has been taken into account."""
        match self.against_baseline and self.against_baseline.kind:
            case "worse":
                return "FAIL"
            case "undecided":
                return "DRIFT"
            case "flaky":
                return "PASS"
            case "as before" if self.status == "FAIL":
                return "PASS"
        return self.status

    def is_red(self, fail_on_drift: bool) -> bool:
        is_only_drift = self.counts_as == self.status == "DRIFT"
        return fail_on_drift if is_only_drift else self.counts_as != "PASS"

    def is_consequence(self, finding: Finding) -> bool:
        """Whether it is an omission that may only follow from drift or from a crash."""
        if finding.excused or finding.kind != "omission" or finding.code == "crash":
            return finding.excused
        return any(each.code == "crash" for each in self.findings)

    def explain(self) -> str:
        lines = [f"{self.status:<5} {self.name}"] if self.passed or not self.findings else []
        shown = None
        violations = {finding.call for finding in self.findings if finding.kind == "violation"} - {None}
        for finding in self.findings:
            if finding.kind == "drift" and finding.call in violations:
                continue
            if self.is_consequence(finding) and shown is not None:
                lines += [f"  perhaps as a result: {finding.message}", *(f"    {c}" for c in finding.changes)]
                continue
            place = f", turn {finding.turn}" if finding.turn else ""
            heading = f"{finding.status or 'WARN':<5} {self.name}{place}"
            if heading != shown:
                lines.append(shown := heading)
            first, *rest = str(finding).split("\n")
            lines += [f"  {first}" + (f" (call {finding.call})" if finding.call else "")]
            lines += [f"  {line}" for line in rest]
        if not self.passed and self.conversations:
            lines += _other_messages(self.conversations)
        if self.scores:
            lines.append(f"  scores: {show_scores(self.scores)}")
        if self.against_baseline and self.against_baseline.kind not in ("passed", "unmeasured"):
            lines.append(f"  {self.against_baseline.kind}: {self.against_baseline.why}")
        elif self.is_flaky:
            lines.append(f"  flaky: {self.attempts.count('PASS')} of {len(self.attempts)} repeats passed")
        return printable("\n".join(lines))


def _other_messages(conversations: Conversations) -> list[str]:
    """The first messages that are not the recording's, each after the reply that it answers."""
    lines = []
    for before, turn in pairwise(conversations.replayed):
        if turn.source != "recorded":
            lines.append(f"    turn {before.turn}, agent: {_one_line(before.reply or '')}")
            lines.append(f"    turn {turn.turn}, user ({turn.source}): {_one_line(turn.message)}")
    where = f" in turn {conversations.parted_at}" if conversations.parted_at else ""
    return [f"  the conversation left the recording{where}:", *lines[:_CONVERSATION_LINES]] if lines else []


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 100 else f"{text[:40]} ... {text[-55:]}"


def show_score(value: float) -> str:
    return f"{round(value, 3):g}"


def show_scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {show_score(value)}" for name, value in scores.items())


def mean_scores(checks: Iterable[ReplayCheck]) -> dict[str, float]:
    """Each score's mean over the checks that have it."""
    values: dict[str, list[float]] = {}
    for check in checks:
        for name, value in check.scores.items():
            values.setdefault(name, []).append(value)
    return {name: math.fsum(each) / len(each) for name, each in values.items()}


_CONVERSATION_LINES = 8
_CONTROLS = {
    code: f"\\u{code:04x}"
    for code in (*range(0x20), *range(0x7F, 0xA0), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF)
    if code not in (9, 10)
}


def printable(text: str) -> str:
    """Spell out what would steer a terminal, break XML or not encode as UTF-8."""
    return text.translate(_CONTROLS)
