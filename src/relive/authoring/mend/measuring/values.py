"""Settings for the values that varied harmlessly: in a call, its context, a decision or a prompt."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from itertools import starmap
from typing import Any, NamedTuple

from msgspec import structs

from relive.authoring.learn.lists import is_varied_set
from relive.authoring.learn.nonces import are_unmentioned
from relive.authoring.learn.proposal import Proposal
from relive.authoring.learn.prose import TextArguments
from relive.authoring.mend.changes import Loosening
from relive.authoring.mend.measuring.decisions import decision_settings
from relive.authoring.mend.measuring.differences import Field, context_variations, counterpart, variations
from relive.authoring.mend.measuring.judging import Playback
from relive.authoring.mend.measuring.prompts import changing_prompts
from relive.authoring.mend.measuring.trial import Trial
from relive.data import times
from relive.data.calls import Arguments, Call, RecordedCall
from relive.data.recording import FETCHED_KEY, Observation
from relive.formats.recording import Recording
from relive.suites.case import Case
from relive.suites.suite_file import Place
from relive.values.context import CONTEXT, Fields, context_of
from relive.values.decoding import json_text
from relive.values.diff import Difference
from relive.values.display import count
from relive.values.keys import value_key
from relive.values.paths import parse, places, spell
from relive.verdict.nearest import is_fresh, is_time_near, looks_generated


class Allowance(NamedTuple):
    """One entry of a list in `suite.toml`. In a table of lists, it is a pair of the key and that."""

    place: Place
    entry: Any
    evidence: str


class _Argument:
    """What the attempts gave one argument, where a recorded call shows what it should be."""

    def __init__(self) -> None:
        self.settings: set[str | None] = set()
        """Those that its differences call for."""
        self.widest = (0, 0)
        """The most values that it had in the attempts at one call, and how many those were."""
        self.is_always_new = True


def value_settings(trial: Trial) -> list[Loosening]:
    """Those that the learners of `pin` find in the attempts, and that some attempt needs."""
    survey, defaults, deciding = _Survey(), trial.store.defaults, []
    for case, attempts in trial.under(trial.renames, trial.troubled):
        playbacks = [each.playback for each in attempts if each.playback and not case.keys.bad]
        survey.add(case, playbacks)
        if any("decision" in code for each in playbacks for _, code, _ in each.found):
            deciding.append([each.session for each in playbacks])
    # The other cases may show that a text is one of a few choices.
    for recording in _recordings(trial, but=trial.troubled) if survey.has_prose else ():
        survey.texts.add(recording)
    found = list(survey.allowances(defaults.get("tools", {})))
    if deciding:
        exact = defaults.get("decision_fields", {}).get("exact", [])
        found += starmap(Allowance, decision_settings(_recordings(trial), deciding, exact))
    needed = [each for each in found if _is_needed(each, found, trial)]
    return _as_changes([*needed, *starmap(Allowance, changing_prompts(trial))], trial)


def _recordings(trial: Trial, but: Collection[str] = ()) -> Iterator[Recording]:
    for case in trial.store.suite.cases:
        yield from () if case.id in but or case.keys.bad else case.recordings()[:1]


class _Survey:
    def __init__(self) -> None:
        self.texts = TextArguments()
        self._arguments: dict[tuple[str, Field], _Argument] = defaultdict(_Argument)
        self._inputs: dict[str, list[Any]] = defaultdict(list)

    @property
    def has_prose(self) -> bool:
        return any("text" in each.settings for each in self._arguments.values())

    def add(self, case: Case, playbacks: list[Playback]) -> None:
        if not playbacks:
            return
        own, seen = case.loaded().recording, set[tuple[str, str]]()
        for session in (own, *(each.session for each in playbacks)):
            self.texts.add(session, seen)
        # By the recorded call's place, since each playback may have read the recording for itself.
        stand_ins: dict[int, tuple[RecordedCall, list[tuple[Call, Recording]]]] = {}
        for playback in playbacks:
            for call, given in playback.stubs.given.items():
                if call.served in ("local", "live", "fixed"):
                    continue
                if recorded := counterpart(call, playback.stubs):
                    place = playback.stubs.world.own.calls.index(recorded)
                    stand_ins.setdefault(place, (recorded, []))[1].append((call, playback.session))
                    self._inputs[call.name].append(given.input)
        for recorded, calls in stand_ins.values():
            self._compare(recorded, calls, own)

    def _compare(self, recorded: RecordedCall, calls: list[tuple[Call, Recording]], own: Recording) -> None:
        found = [
            dict([*variations(recorded, call), *context_variations(recorded, call)]) for call, _ in calls
        ]
        for field in {field for each in found for field in each}:
            argument = self._arguments[recorded.name, field]
            argument.settings.update(each[field] for each in found if field in each)
            given = [(_values(call.fields, call.context, field), session) for call, session in calls]
            # An attempt may make a call twice, and do so in the same two ways each time.
            by_attempt: dict[int, set[Hashable]] = defaultdict(set)
            for values, session in given:
                by_attempt[id(session)].add(value_key(values))
            distinct, attempts = len({*map(frozenset, by_attempt.values())}), len(by_attempt)
            if argument.settings == {"ignore"}:
                old = _values(recorded.fields, context_of(recorded.observation), field)
                if is_clock := _is_clock(old, recorded.observation):
                    # Quick attempts may read the same second.
                    distinct = attempts
                is_new = is_clock or all(_are_made_up(*each, field) for each in [(old, own), *given])
                argument.is_always_new &= (
                    is_new and distinct == attempts and all(field in each for each in found)
                )
            argument.widest = max(argument.widest, (distinct, attempts))

    def allowances(self, written: dict[str, Any]) -> Iterator[Allowance]:
        for (tool, field), argument in sorted(self._arguments.items()):
            (distinct, attempts), path = argument.widest, spell(field)
            if distinct < 2 or parse(path) != field:
                continue
            where = f"in {attempts} attempts at one case"
            if argument.settings == {"ignore"} and argument.is_always_new:
                evidence = f"{path} had a new generated value {where}, which nothing else mentions"
                yield Allowance(("tools", tool, "ignore"), path, evidence)
            if "unordered" in argument.settings and is_varied_set(field, tool, self._inputs[tool]):
                yield Allowance(("tools", tool, "unordered"), path, f"{path} had {distinct} orders {where}")
            proposed = self.texts.proposals(tool) if "text" in argument.settings else {}
            if "text" in proposed and path in proposed["text"].value:
                if path not in written.get(tool, {}).get("text", ()):
                    evidence = f"{path} had {count(distinct, 'wording')} {where}"
                    yield Allowance(("tools", tool, "text"), path, evidence)
                omitted = proposed.get("may_omit", Proposal({}))
                for kind in omitted.value.get(path, ()):
                    evidence = next(
                        each for each in omitted.evidence.split("; ") if f"{path} had no {kind}" in each
                    )
                    yield Allowance(("tools", tool, "may_omit"), (path, kind), evidence)


def _values(arguments: Arguments | None, context: Fields | None, field: Field) -> list[Any]:
    return [value for _, value in places({CONTEXT: context, **(arguments or {})}, field)]


def _is_time(value: Any) -> bool:
    itself = Difference((), value, value)
    return looks_generated(itself) and not is_fresh(itself, Call("", None))


def _is_clock(values: list[Any], recorded: Observation) -> bool:
    """The recorded call was given its own time. Each attempt's is known to have been."""
    if not (values and recorded.start_time):
        return False
    return all(is_time_near(value, times.to_nanos(recorded.start_time)) for value in values)


def _are_made_up(values: list[Any], session: Recording, field: Field) -> bool:
    """A time is not: one that is no reading of the clock was chosen."""
    if any(map(_is_time, values)):
        return False
    calls = [call for call in session.tool_calls() if FETCHED_KEY not in call.metadata]
    if field[0] != CONTEXT:
        return are_unmentioned(values, session, calls)
    said = json_text([[[turn.input, turn.output] for turn in session.traces], [call.input for call in calls]])
    return not any(str(value) in said for value in values)


def _is_needed(allowance: Allowance, all_of_them: list[Allowance], trial: Trial) -> bool:
    """It rids an attempt of a finding. A fact that every attempt leaves out is a change."""
    *holder, key = allowance.place
    ids = [
        id
        for id in trial.troubled
        if not holder or any(holder[-1] in each.called for each in trial.attempts[id])
    ]
    others = [each for each in all_of_them if each is not allowance]
    loose, strict = ([*trial.renames, *_as_changes(each, trial)] for each in (all_of_them, others))
    for attempts in trial.with_and_without(loose, strict, ids):
        played = ((one.playback, other.playback) for one, other in attempts)
        helps = any(one and other and len(one.found) < len(other.found) for one, other in played)
        if helps and (key != "may_omit" or any(other.passed for _, other in attempts)):
            return True
    return False


def _as_changes(allowances: list[Allowance], trial: Trial) -> list[Loosening]:
    """Each is added to what its line has, and to the evidence for that."""
    lines: dict[Place, Loosening] = {}
    for place, entry, evidence in allowances:
        line = lines.get(place) or trial.store.line(None, place)
        if isinstance(entry, tuple):
            value: Any = dict(line.value or {})
            value[entry[0]] = [*dict.fromkeys([*value.get(entry[0], ()), entry[1]])]
        else:
            value = [*dict.fromkeys([*(line.value or ()), entry])]
        joined = "; ".join(filter(None, [line.evidence, evidence]))
        lines[place] = structs.replace(line, value=value, evidence=joined)
    return list(lines.values())
