"""Which fields of structured replies and outputs are prose, choices, sets or noise."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import structs

from relive.authoring.learn.decision_labels import CAPTIONS, FreeTexts, StatedLabels, asks_for_a_caption
from relive.authoring.learn.learner import LEAST_IF_PLAIN, MOST_FIELDS, MOST_REMEMBERED, Learner, has_room
from relive.authoring.learn.lists import ListArguments
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.prose import MESSAGE_NAMES, TextArguments
from relive.authoring.learn.session import Session
from relive.data.calls import Call
from relive.data.recording import TOOL, Observation, ToolInfo
from relive.formats.recording import Recording
from relive.messages.asked.offers import offered_tools
from relive.messages.asked.roles import unstubbed_calls
from relive.messages.instructions import instructions
from relive.rules.decisions.decision import REPLY, Decision
from relive.rules.decisions.outputs import schema_of
from relive.rules.decisions.reading import recorded_decisions
from relive.rules.decisions.structure import structure_of
from relive.values.decoding import json_text
from relive.values.diff import Difference, differences
from relive.values.display import count
from relive.values.keys import are_reordered, value_key
from relive.values.names import name_words, word_set
from relive.values.paths import field_of, leaves, parse, spell
from relive.values.text.kinds import is_one_word, reads_as_prose
from relive.verdict.nearest import is_fresh, looks_generated

# A name only sets how much evidence it takes.
_REASONING = word_set("reasoning rationale thought thoughts thinking explanation justification analysis why")
_ESTIMATES = word_set("confidence probability certainty likelihood latency elapsed")
_NOTES = _REASONING | MESSAGE_NAMES | {"reason"}
_RATINGS = word_set("score risk")
_LEAST_ESTIMATES = 4
_SHORTEST_NOTE = 3
_AS_TOOL = "decision"
_WHY_STEERING = "another agent took over after each, so these run for real"


class _Field:
    """What the sessions had under one path."""

    def __init__(self) -> None:
        self.times = 0
        self.traits: Counter[str] = Counter()
        self.values: set[int] = set()
        self.varied: Counter[str] = Counter()
        """How it differed between sessions that were given the same, and that decided alike."""

    def always(self, trait: str) -> bool:
        return self.traits[trait] == self.times

    def mostly(self, trait: str) -> bool:
        return 2 * self.traits[trait] >= self.times


class DecisionSurvey(Learner):
    """Decisions are surveyed as the arguments of one tool, since settings name their fields by path alone."""

    def __init__(self) -> None:
        self._texts, self._lists = TextArguments(), ListArguments()
        self._stated, self._free = StatedLabels(), FreeTexts()
        self._fields: dict[str, _Field] = defaultdict(_Field)
        self._by_input: dict[int, list[Any]] = {}
        self._has_words = self._has_more_than_replies = False
        self._shapes: Counter[object] = Counter()
        """Of the structured replies."""
        self._hand_offs: set[str] = set()
        self._tools: set[str] = set()

    def add(self, session: Session) -> None:
        recording = session.recording
        self._has_words = self._has_words or any(
            turn.output and structure_of(turn.output) is None for turn in recording.traces
        )
        self._tools.update(call.name for call in recording.tool_calls())
        self._stated.add(recording)
        self._free.add(recording)
        if not (decisions := session.decisions):
            return
        self._hand_offs.update(_hand_offs_in_traffic(recording))
        valued = [each for each in decisions if isinstance(each.value, dict | list | tuple)]
        for each in valued:
            self._add_value(each, recording)
        for each in decisions:
            if each.kind != "reply":
                self._has_more_than_replies = True
            elif not isinstance(recording.traces[each.turn].output, str):
                self._shapes["an object"] += 1
            elif len(self._shapes) < MOST_REMEMBERED:
                self._shapes[_shape(each.value)] += 1
        calls: list[list[Observation]] = [[] for _ in recording.traces]
        for each in valued:
            for item in [each.value] if isinstance(each.value, dict) else each.value:
                calls[each.turn].append(Observation("", TOOL, _AS_TOOL, input=item))
                self._lists.add(_AS_TOOL, item)
        turns = [
            structs.replace(turn, observations=[*turn.observations, *added])
            for turn, added in zip(recording.traces, calls, strict=True)
        ]
        tools = {_AS_TOOL: ToolInfo(parameters=_schema(valued))}
        self._texts.add(structs.replace(recording, traces=turns, tools=tools))
        self._compare_with_twin(recording, [each.value for each in valued])

    def for_suite(self) -> Proposals:
        ignored = {path: why for path, field in self._fields.items() if (why := _noise(path, field))}
        ignored |= self._free.tasks()
        if self._is_chat():
            if not (self._has_more_than_replies or self._labels()):
                return {}
            ignored[REPLY] = "is chat that the model wrote as JSON, in no steady shape"
        found = {
            "ignore_decisions": Proposal([*ignored], _evidence(ignored)),
            "decision_fields": self._field_settings(ignored),
            "steering": Proposal(sorted(self._hand_offs - self._tools), _WHY_STEERING),
        }
        return {key: each for key, each in found.items() if each.value}

    def for_case(self, session: Session) -> Proposals:
        labels = [*self._labels()]
        decisions = recorded_decisions(session.recording, labels) if labels else session.decisions
        owed = (each for each in decisions if each.kind != "reply" or not self._is_chat())
        return {"decisions": Proposal("same")} if any(owed) else {}

    def _labels(self) -> dict[str, str]:
        """Without the estimates, which are another number in each run."""
        return {
            name: why
            for name, why in self._stated.names().items()
            if not (_last_word(name) in _ESTIMATES and self._stated.values[name][0][0].isdigit())
        }

    def _is_chat(self) -> bool:
        """A model that chats may put its words in tables of its own making, which no program reads."""
        if set(self._shapes) == {None}:
            return self._has_words
        shapes = [times for shape, times in self._shapes.items() if shape is not None]
        return len(shapes) >= LEAST_IF_PLAIN and 2 * len(shapes) > sum(shapes)

    def _add_value(self, decision: Decision, recording: Recording) -> None:
        found = [(spell(field_of(at)), each) for at, each in leaves(decision.value) if each not in (None, "")]
        choices = {path for path, each in found if not isinstance(each, str) or is_one_word(each)}
        texts = {_last_word(path) for path, each in found if isinstance(each, str)}
        is_caption = (
            decision.kind == "output"
            and decision.source is not None
            and texts <= CAPTIONS
            and asks_for_a_caption(decision.source, recording.traces[decision.turn], recording)
        )
        for path, value in found:
            if path and has_room(self._fields, path, MOST_FIELDS):
                field, words = self._fields[path], len(value.split()) if isinstance(value, str) else 0
                traits = {
                    "beside a choice": choices - {path},
                    "beside another": any(other != path for other, _ in found),
                    "words": isinstance(value, str) and not is_one_word(value),
                    "sentence": isinstance(value, str) and reads_as_prose(value),
                    "note": decision.kind == "hand-off"
                    and (words >= _SHORTEST_NOTE or _last_word(path) in _NOTES),
                    "caption": is_caption and isinstance(value, str),
                    "number": type(value) in (int, float),
                    "generated": _is_generated(value, decision, recording),
                }
                field.times += 1
                field.traits.update(trait for trait, holds in traits.items() if holds)
                if len(field.values) < MOST_REMEMBERED:
                    field.values.add(hash(value_key(value)))

    def _compare_with_twin(self, recording: Recording, values: list[Any]) -> None:
        """Where the messages, the prompts and the tools' answers were the same, what differs is chance."""
        given = [
            [turn.input for turn in recording.traces],
            [[call.name, call.output] for call in recording.tool_calls()],
            [*instructions(recording.generations())],
        ]
        if (twin := self._by_input.get(key := hash(value_key(given)))) is None:
            if len(self._by_input) < MOST_REMEMBERED:
                self._by_input[key] = values
            return
        found = [(spell(field_of(each.path)), _variation(each)) for each in differences(twin, values)]
        # Sessions that chose otherwise may differ in anything.
        for path, how in found if all(how for _, how in found) else ():
            if path in self._fields and how:
                self._fields[path].varied[how] += 1

    def _field_settings(self, ignored: dict[str, str]) -> Proposal:
        proposed, sets = self._texts.proposals(_AS_TOOL), self._lists.proposal()
        free, choices = proposed.get("text", Proposal([])).value, self._texts.choices(_AS_TOOL)
        settings: dict[str, Any] = defaultdict(list)
        if evidence := self._labels():
            settings["labels"] = [*evidence]
        for path, field in self._fields.items():
            if path in ignored or spell(parse(path)) != path:
                continue
            if field.varied["order"] or (sets and path in sets.value):
                key, why = (
                    "unordered",
                    "came in two orders" if field.varied["order"] else "is named like a set",
                )
            elif found := _kind_of_text(path, field, path in free, choices.get(path)):
                key, why = found
            else:
                continue
            settings[key].append(path)
            evidence[path] = why
        omitted = proposed.get("may_omit", Proposal({}))
        if may_omit := {
            path: kinds for path, kinds in omitted.value.items() if path in settings.get("text", ())
        }:
            return Proposal({**settings, "may_omit": may_omit}, f"{_evidence(evidence)}; {omitted.evidence}")
        return Proposal(dict(settings), _evidence(evidence))


def _kind_of_text(path: str, field: _Field, is_free: bool, choice: str | None) -> tuple[str, str] | None:
    """The setting that a field of text needs, and the evidence for it."""
    wordings = f"{count(len(field.values), 'wording')} in {count(field.times, 'value')}"
    name = _last_word(path)
    if field.always("caption") and choice not in ("fixed", "recurring"):
        return "reasoning", "was made up by a model beside the one that replied, and is not in the reply"
    if not field.mostly("words"):
        return None
    if choice == "fixed":
        return ("exact", "has fixed values") if field.traits["sentence"] else None
    is_choice = choice == "recurring" and not (field.varied["words"] and field.always("beside a choice"))
    is_prose = is_free or field.mostly("sentence")
    if field.always("beside a choice") and (
        name in _REASONING or (name == "reason" and is_prose and not is_choice)
    ):
        return "reasoning", f"gave the reasons for a choice, with {wordings}"
    # A message that has few wordings goes with a choice, and is none itself.
    if is_choice and not (name in MESSAGE_NAMES and field.always("beside a choice")):
        return (
            ("exact", f"had choices that keep coming back, {wordings}") if field.traits["sentence"] else None
        )
    if field.mostly("note"):
        return "reasoning", f"told the next agent of its task, with {wordings}"
    if choice == "copied" and not is_free:
        return (
            ("exact", "was copied word for word from what the agent was given")
            if field.traits["sentence"]
            else None
        )
    return ("text", f"had {wordings}") if is_prose else None


def _noise(path: str, field: _Field) -> str | None:
    """The evidence that a field means nothing, or nothing that two runs would share."""
    name, twins = _last_word(path), "differed between sessions with the same messages and answers"
    if not field.always("beside another") or spell(parse(path)) != path:
        return None
    if field.always("generated") and len(field.values) == min(field.times, MOST_REMEMBERED):
        return f"had a generated value that nothing else mentions, {count(field.times, 'time')}"
    if not field.always("beside a choice"):
        return None
    if field.varied["number"] and name in _ESTIMATES | _RATINGS:
        return twins
    if field.varied["words"] and name in _REASONING:
        return twins
    if field.always("number") and name in _ESTIMATES and len(field.values) >= _LEAST_ESTIMATES:
        return f"is named like an estimate, and had {len(field.values)} values"
    return None


def _variation(change: Difference) -> str | None:
    """None for a flag, a label or an id."""
    values = change.old, change.new
    if all(type(each) in (int, float) for each in values):
        return "number"
    if looks_generated(change):
        return "generated"
    if all(isinstance(each, str) and not is_one_word(each) for each in values):
        return "words"
    return "order" if are_reordered(*values) else None


def _is_generated(value: Any, decision: Decision, recording: Recording) -> bool:
    """A UUID, a token or the time of its turn, which the agent was not given."""
    text = value.isoformat() if isinstance(value, datetime) else value
    if not looks_generated(itself := Difference((), text, text)):
        return False
    turn = recording.traces[decision.turn]
    moment = datetime.fromisoformat(turn.start_time).timestamp() if turn.start_time else 0
    given = [
        [[each.input, each.metadata] for each in recording.traces],
        [[call.input, call.output, call.metadata] for call in recording.tool_calls()],
        [*instructions(recording.generations()), recording.metadata, recording.checkpoints],
    ]
    return is_fresh(itself, Call("", None, start_nanos=int(moment * 1e9))) and str(text) not in json_text(
        given
    )


def _schema(decisions: list[Decision]) -> dict[str, Any] | None:
    """One that has the limits of all of them."""
    schemas = [
        offered_tools(each.source.request).get(each.name, {}).get("parameters") or schema_of(each.source)
        for each in decisions
        if each.source
    ]
    known = [each for each in schemas if each and isinstance(each, dict)]
    definitions = {name: part for each in known for name, part in (each.get("$defs") or {}).items()}
    return {"anyOf": known, "$defs": definitions} if known else None


def _hand_offs_in_traffic(recording: Recording) -> Iterator[str]:
    """A case knows only those of its own recording, and would take any other for a tool that it lacks."""
    for each in unstubbed_calls(recording):
        if each.role == "hand-off" and not each.asked.is_attached:
            yield each.asked.name


def _shape(value: Any) -> object:
    """None for a mere table around some words."""
    values = [each for _, each in leaves(value)]
    if len(values) == 1 and isinstance(values[0], str) and not is_one_word(values[0]):
        return None
    return frozenset(value) if isinstance(value, dict) else "a list"


def _last_word(path: str) -> str:
    return "".join(name_words(path.rpartition(".")[2])[-1:])


def _evidence(by_path: dict[str, str]) -> str:
    return "; ".join(f"{path} {why}" for path, why in by_path.items())
