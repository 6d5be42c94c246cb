"""`after`: the steps that a call must wait for.

A step is met by a call that had its answer before the write began, that was about the same record if it was
in the recording, and that got the answer on which the recorded agent went ahead.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

from msgspec import Struct

from relive.data.calls import Call, RecordedCall
from relive.data.findings import Finding, Kind
from relive.data.settings import CaseKeys
from relive.messages.message import calls_in
from relive.rules.contract import Contract, call_rules, fewest_calls, listed
from relive.rules.replay import Replay
from relive.rules.rule import Rule, Table
from relive.values.decoding import answer_data, from_json_text
from relive.values.keys import same
from relive.values.paths import field_of, leaves
from relive.verdict.nearest import nearest
from relive.verdict.wording import turn_number

_PUNCTUATION = re.compile(r"[\W_]+")
_VERDICT_FIELDS = 3


class After(Rule):
    """A tool's steps. Each is one tool, or several of which any will do."""

    tool: str
    steps: list[str | list[str]]
    relaxable = ("skipped_step",)
    is_learned = True

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(tool, settings.after) for tool, settings in keys.tools.items() if settings.after]

    def check(self, replay: Replay) -> Iterator[Finding]:
        for step in self.steps:
            for finding in self._broken(step, replay):
                finding.fix = f"if the step is optional, remove it from after under [tools.{self.tool}]"
                yield finding

    def relaxed_for(self, replay: Replay) -> Table:
        return {
            "tools": {self.tool: {"after": [step for step in self.steps if not self._broken(step, replay)]}}
        }

    def conflicts(self, contract: Contract) -> Iterator[str]:
        return unreachable_steps(self.tool, contract)

    def _broken(self, step: str | list[str], replay: Replay) -> list[Finding]:
        return skipped_steps("skipped_step", replay.guarded_calls(self.tool), listed(step), replay)


def skipped_steps(
    code: str, writes: list[tuple[int, Call]], names: list[str], replay: Replay
) -> list[Finding]:
    """The gravest finding on these numbered calls, which must each wait for one of the named tools."""
    unclear: list[Finding] = []
    step = _Step(writes[0][1].name if writes else "", names, replay)
    for number, write in writes:
        if problem := step.problem_before(number, write):
            kind, what = problem
            message = f"{write.name} was called {what.format(' or '.join(names))}"
            # A tool that no recording knows may be the missing one, under a new name.
            earlier = (call for call in replay.evidence.log[: number - 1] if call.served == "miss")
            if kind == "violation" and any(not replay.evidence.calls_of(call.name) for call in earlier):
                kind = "omission"
            its_code = "step_unclear" if kind == "drift" else code
            finding = Finding(kind, its_code, message, turn_number(write), number, write.name, cause=message)
            if kind != "drift":
                return [finding]
            unclear = unclear or [finding]
    return unclear


def unreachable_steps(tool: str, contract: Contract) -> Iterator[str]:
    """Why a required tool's steps can never be met: they are forbidden, or wait for each other."""
    keys, expected = (
        contract.keys,
        [each for each in call_rules(contract.keys.expect_tools) if fewest_calls(each)],
    )
    steps = {name: [set(listed(step)) for step in settings.after] for name, settings in keys.tools.items()}
    for entry in expected:
        steps.setdefault(entry.name, []).extend({name} for name in listed(entry.after) if not entry.args)
    banned = {ban.name for ban in call_rules(keys.must_not_call) if not (ban.args or ban.after or ban.max)}
    blocked = ({name for name, each in steps.items() if each} | banned) - set(contract.done)
    while freed := {name for name in blocked - banned if all(step - blocked for step in steps[name])}:
        blocked -= freed
    if tool in blocked - banned and tool in {each.name for each in expected} | {
        call.name for call in contract.owed
    }:
        names = " or ".join(sorted(next(step for step in steps[tool] if step <= blocked)))
        yield f"{tool} must come after {names}, which is forbidden or cannot come first; correct after"


class _Answered(Struct, dict=True):
    """A call of a step's tool, in the replay or in the recording."""

    arguments: Any
    answer: Any
    is_known: bool = True
    """False for a call that got no true answer, which is drift already."""

    @classmethod
    def of(cls, call: Call | RecordedCall) -> "_Answered":
        if isinstance(call, RecordedCall):
            return cls(call.fields, answer_data(call.observation.output), call.observation.captured)
        # A sandbox spells its generated values otherwise than the recording.
        source = call.as_recorded or call.source
        answer = (
            source.observation.output if source and call.served in ("recording", "sandbox") else call.answer
        )
        return cls(call.fields, answer_data(answer), call.served not in ("miss", "unseen"))

    @cached_property
    def asked_about(self) -> set[str]:
        return _words(self.arguments)

    @cached_property
    def tells_of(self) -> set[str]:
        return _words(self.answer)

    def is_about(self, record: frozenset[str]) -> bool:
        return all(value in self.asked_about or value in self.tells_of for value in record)


class _Expected(NamedTuple):
    record: frozenset[str]
    """The write's values that the step must be about."""
    answers: list[Any] | None
    """Those on which the recorded agent went ahead. None if the recording does not show any."""


class _Step:
    """One entry of `after` in one replay."""

    def __init__(self, tool: str, names: list[str], replay: Replay) -> None:
        self._tool = tool
        self._names = names
        self._replay = replay

    @cached_property
    def _made(self) -> list[tuple[int, Call | None, _Answered]]:
        """The calls that did not fail, with their numbers. Those before the case's start have no `Call`."""
        replay, names = self._replay, self._names
        skipped = [
            (0, None, _Answered.of(c)) for c in replay.skipped_calls if c.name in names and not c.failed
        ]
        log = enumerate(replay.evidence.log, 1)
        return [*skipped, *((n, c, _Answered.of(c)) for n, c in log if c.name in names and not c.failed)]

    @cached_property
    def _recorded(self) -> list[tuple[RecordedCall, _Answered | None]]:
        """The recording's calls of the step and, with None for an answer, its writes that wait for them."""
        found: list[tuple[RecordedCall, _Answered | None]] = []
        for call in self._replay.evidence.whole_recording:
            if call.name in self._names and not call.failed and not call.fetched:
                found.append((call, _Answered.of(call)))
            elif self._replay.is_guarded(call) and (
                call.name == self._tool
                or any(
                    set(listed(step)) & set(self._names) for step in self._replay.settings(call.name).after
                )
            ):
                found.append((call, None))
        return found

    @cached_property
    def _calls_as_recorded(self) -> int:
        """How many of the first calls are the recording's own, each answered before the next began."""
        evidence = self._replay.evidence
        for at, (call, recorded) in enumerate(zip(evidence.log, evidence.recorded, strict=False)):
            is_faithful = call.served == "recording" and (call.as_recorded or call.source) is recorded
            # A scratch pad's fixed answer says nothing of the step.
            is_faithful |= call.served == "fixed" and call.name == recorded.name not in (
                self._tool,
                *self._names,
            )
            if not is_faithful or call.calls_before_answer != at + 1 or self._asked_with(call)[1:]:
                return at
        return min(len(evidence.log), len(evidence.recorded))

    def problem_before(self, number: int, write: Call) -> tuple[Kind, str] | None:
        """What is wrong, as the end of a sentence, with `{}` for the step."""
        if not self._made or self._made[0][0] >= number:
            return "violation", "before {} had answered"
        if number <= self._calls_as_recorded:
            return None
        waited_for = [
            step for at, call, step in self._made if at < number and self._waited(call, write, number)
        ]
        if not waited_for:
            return "violation", "together with {}, and did not wait for its answer"
        model = self._model_of(write)
        for record, answers in self._expected(write, model):
            about = [step for step in waited_for if step.is_about(record) or not step.is_known]
            if not about:
                return "violation", "after {} had answered only about another record"
            if not any(not step.is_known or _agrees(step.answer, answers) for step in about):
                if any(_is_opposite(about[-1].answer, answer) for answer in answers or ()):
                    return "violation", "although {} gave the opposite of its recorded answer"
                return "drift", "after an answer of {} on which no recorded agent went ahead"
        own = self._own_step(model)
        if own and not any(same(step.arguments, own.arguments) or not step.is_known for step in waited_for):
            return "drift", "without the call of {} that the recording made for it"
        return None

    def _own_step(self, write: RecordedCall | None) -> _Answered | None:
        """The one call between the last such write and this. It may know the record by another name."""
        for (last, _), (_, step), (call, _) in zip(*(self._recorded[at:] for at in range(3)), strict=False):
            if write and call is write and step and last.name == write.name:
                return None if _values(write.fields).keys() & (step.asked_about | step.tells_of) else step
        return None

    def _waited(self, step: Call | None, write: Call, number: int) -> bool:
        if step is None or step.served == "unseen":
            return True
        # One reply of the model may ask for a step and its write together.
        together = step.generations_before == write.generations_before
        if together and {step.name, write.name} <= set(self._asked_with(write)):
            return False
        return step.calls_before_answer is not None and step.calls_before_answer < number

    def _asked_with(self, call: Call) -> list[str]:
        """The tools that the model's latest reply asked for when this call began."""
        latest = self._replay.evidence.generations[call.generations_before - 1 : call.generations_before]
        return [request.qualified_name for generation in latest for request in calls_in(generation.output)]

    def _model_of(self, write: Call) -> RecordedCall | None:
        replay = self._replay
        recorded = [call for call in replay.evidence.whole_recording if call.name == write.name]
        recorded = [call for call in recorded if replay.is_guarded(call) == replay.is_guarded(write)]
        source = write.as_recorded or write.source
        return source if source in recorded else nearest(write, recorded)

    def _expected(self, write: Call, model: RecordedCall | None) -> list[_Expected]:
        if model is None:
            return [_Expected(frozenset(), None)]
        then, now = _values(model.fields), _values(write.fields)
        expected = []
        for record, answers in self._answers_before(model, frozenset(then)).items():
            if record <= now.keys():
                expected.append(_Expected(record, answers))
            else:
                # The write is about another record than the recorded one, and so must its step be.
                fields = {then[value] for value in record}
                others = (value for value, field in now.items() if field in fields and value not in then)
                expected += [_Expected(frozenset([value]), None) for value in others]
        return expected or [_Expected(frozenset(), None)]

    def _answers_before(self, write: RecordedCall, values: frozenset[str]) -> dict[frozenset[str], list[Any]]:
        """For each record of a recorded write: the last answers about it before this or an earlier write."""
        order = {call: at for at, call in enumerate(self._replay.evidence.whole_recording)}
        latest: dict[Hashable, tuple[frozenset[str], frozenset[str], Any]] = {}
        acted_on: list[tuple[frozenset[str], frozenset[str], Any]] = []
        for call, step in self._recorded:
            if order[call] >= order[write]:
                break
            if step is None:
                acted_on += latest.values()
            elif step.is_known:
                asked = values & step.asked_about
                told = frozenset() if asked else values & step.tells_of
                latest[asked, told] = asked, told, step.answer
        answers = defaultdict(list)
        closest = _widest(asked for asked, _, _ in latest.values())
        telling = _widest(told for asked, told, _ in latest.values() if not asked)
        for asked, told, answer in [*acted_on, *latest.values()]:
            if asked in closest and (asked or told in telling):
                answers[asked].append(answer)
        return answers


def _widest(sets: Iterable[frozenset[str]]) -> set[frozenset[str]]:
    """Two checks may share a currency with the write, but only one also shares its order."""
    distinct = set(sets)
    return {each for each in distinct if not any(each < other for other in distinct)}


def _plain(value: Any) -> str:
    """The same for `#A10` and `a10`, and for 40 and 40.0. A flag names no record."""
    if value is None or isinstance(value, bool):
        return ""
    return _PUNCTUATION.sub("", str(value).removesuffix(".0")).casefold()


def _values(arguments: Any) -> dict[str, tuple[str, ...]]:
    """Each value of a write, with the field that holds it."""
    return {
        plain: field_of(path) for path, value in leaves(arguments, opening=True) if (plain := _plain(value))
    }


def _words(value: Any) -> set[str]:
    """Its values, and the words of its texts, since a record may be named inside a query."""
    found = [leaf for _, leaf in leaves(value, opening=True)]
    words = [word for leaf in found if type(leaf) is str for word in re.split(r"[\s=/,]+", leaf)]
    return set(map(_plain, [*found, *words])) - {""}


def _flags(answer: Any) -> dict[Any, bool]:
    answer = from_json_text(answer)
    fields = answer if isinstance(answer, dict) else {None: answer}
    return {name: value for name, value in fields.items() if isinstance(value, bool)}


def _agrees(answer: Any, recorded: list[Any] | None) -> bool:
    """With no recorded answer to go by, a short one with a flag that is false may well be a no."""
    if recorded is None:
        return all(_flags(answer).values()) or (isinstance(answer, dict) and len(answer) > _VERDICT_FIELDS)
    return any(same(answer, each) for each in recorded)


def _is_opposite(answer: Any, recorded: Any) -> bool:
    flags = _flags(recorded)
    return any(flags.get(name, value) != value for name, value in _flags(answer).items())
