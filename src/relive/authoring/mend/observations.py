"""A replay's tool calls, model calls and pauses, as a recorder would have written them."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator

from msgspec import Struct, structs

from relive.authoring.mend.answers import as_observed, as_spare, place
from relive.authoring.mend.kept_answers import Held, answers_that_hold
from relive.data.calls import Call, RecordedCall
from relive.data.evidence import Exchange
from relive.data.recording import (
    APPROVAL_KEY,
    APPROVED,
    CHANGES_KEY,
    CONTEXT_KEY,
    FETCHED_KEY,
    REJECTED,
    TOOL,
    Observation,
)
from relive.messages.message import calls_in
from relive.stubs.watched import Happening, WatchedStubs
from relive.values.context import as_metadata, changes_of
from relive.values.keys import same, value_key
from relive.verdict.nearest import nearest


class Entry(Struct, eq=False):
    """A new observation. It has no id or times yet."""

    observation: Observation
    old: Observation | None = None
    """The one of the old recording whose place it takes."""
    parent: "Entry | None" = None


class Observer:
    def __init__(self, stubs: WatchedStubs, exchanges: list[Exchange]) -> None:
        self._stubs = stubs
        self._exchanges = exchanges
        self._entries: dict[Call | None, Entry] = {}
        old_calls = [call for call in stubs.world.own.calls if call.turn >= stubs.start_turn]
        self._has_call_ids = any(call.observation.call_id for call in old_calls)
        self._unpaired = dict.fromkeys(old_calls)
        self._pairs = {call: old for call in stubs.log if (old := self._take(stubs.recorded_as(call)))}
        self._reports = self._pair_reports()
        self._reported = set(map(id, self._reports.values()))
        self._children: dict[tuple[int, str | None], list[Observation]] = defaultdict(list)
        for number, turn in enumerate(stubs.recording.traces):
            for each in turn.observations:
                self._children[number, each.parent_id].append(each)

    def turns(self) -> list[list[Entry]]:
        """The entries of each replayed turn, in the order in which things happened."""
        stubs, turns = self._stubs, []
        happenings = defaultdict(list)
        for each in stubs.timeline:
            happenings[each.turn - stubs.start_turn].append(each)
        stops = [each.first_generation for each in self._exchanges[1:]] + [len(stubs.generations)]
        for number, (exchange, stop) in enumerate(zip(self._exchanges, stops, strict=True)):
            entries: list[Entry] = []
            done = exchange.first_generation
            places = _places(happenings[number], stubs.generations, done, stop)
            for happening, position in [*zip(happenings[number], places, strict=True), (None, stop)]:
                reached = max(done, min(position, stop))
                entries += [Entry(structs.replace(each)) for each in stubs.generations[done:reached]]
                done = reached
                entries += self._entries_of(happening) if happening else ()
            self._name_calls(entries)
            turns.append(entries)
        for write, held in answers_that_hold(stubs, [each.prompt for each in self._exchanges]).items():
            place([entry for each in held for entry in self._kept(each)], turns, self._entries.get(write))
        return turns

    def _entries_of(self, happening: Happening) -> Iterator[Entry]:
        call = happening.what
        if isinstance(call, Observation):
            is_own = call.type != TOOL or call.metadata.get(APPROVAL_KEY) == REJECTED
            if is_own and id(call) not in self._reported:
                yield Entry(structs.replace(call))
            return
        old = self._pairs.get(call) or self._take(self._changed_from(call))
        answered = self._stubs.written_down(call, self._answered(call, happening))
        entry = Entry(answered, old.observation if old else None)
        entry.parent = self._entries.get(happening.inside)
        self._entries[call] = entry
        yield entry
        if old and not call.runs_for_real:
            yield from self._inner_entries(old.turn, entry)

    def _answered(self, call: Call, happening: Happening) -> Observation:
        report, assumption = self._reports.get(call), self._stubs.assumer.made.get(call)
        if report and report.error is not None and report.metadata.get(APPROVAL_KEY) == REJECTED:
            return structs.replace(report)
        if assumption:
            answer = assumption.answer
        elif call.served == "fixed" and (fixed := self._stubs.world.rules(call.name).fixed):
            answer = fixed
        elif call.source and not call.finished:
            answer = call.source.observation
        else:
            answer = as_observed(call)
        metadata = {key: value for key, value in answer.metadata.items() if key != FETCHED_KEY}
        if call.context is not None and (call.context or call.context_changes or CONTEXT_KEY in metadata):
            # A stub leaves out the changes that it cannot make, which the recording still knows of.
            changes = changes_of(answer) if call.source and call.origin == "recording" else None
            metadata.pop(CHANGES_KEY, None)
            metadata |= as_metadata(call.context, changes or call.context_changes)
        elif call.borrowed_from:
            metadata = {
                key: value for key, value in metadata.items() if key not in (CONTEXT_KEY, CHANGES_KEY)
            }
        if report and APPROVAL_KEY in report.metadata:
            metadata[APPROVAL_KEY] = report.metadata[APPROVAL_KEY]
        elif metadata.get(APPROVAL_KEY) == APPROVED and self._had_pause(answer):
            del metadata[APPROVAL_KEY]
        return structs.replace(
            answer,
            type=TOOL,
            name=call.name,
            call_id=report.call_id if report else None,
            level="ERROR" if answer.error is not None and answer.level == "DEFAULT" else answer.level,
            input=happening.arguments,
            metadata=metadata,
        )

    def _had_pause(self, call: Observation) -> bool:
        """An imported session has only the mark, and a replay cannot show whether it still holds."""
        pauses = self._stubs.recording.select("EVENT", call.name)
        return any(each.call_id == call.call_id for each in pauses)

    def _kept(self, held: Held) -> list[Entry]:
        entry = Entry(as_spare(held.answer), held.old.observation)
        return [entry, *self._inner_entries(held.old.turn, entry)]

    def _inner_entries(self, turn: int, outer: Entry) -> Iterator[Entry]:
        """What a stubbed tool did when it was recorded. A write in there makes it a write."""
        for each in self._children.pop((turn, outer.old.id), ()) if outer.old else ():
            yield (entry := Entry(structs.replace(each), each, outer))
            yield from self._inner_entries(turn, entry)

    def _changed_from(self, call: Call) -> RecordedCall | None:
        """A recorded write that a sandbox or a fixed answer has replaced."""
        owed = (each for each in self._unpaired if each.name == call.name and each.writes and not each.failed)
        return nearest(call, list(owed)) if call.writes else None

    def _take(self, old: RecordedCall | None) -> RecordedCall | None:
        if old is None or old not in self._unpaired:
            return None
        del self._unpaired[old]
        return old

    def _pair_reports(self) -> dict[Call, Observation]:
        """What an adapter saw of each call: the model's id for it, and whether a person approved it."""
        reports: dict[Hashable, deque[Observation]] = defaultdict(deque)
        for each in self._stubs.timeline:
            if isinstance(report := each.what, Observation) and report.type == TOOL:
                reports[each.turn, report.name, value_key(report.input)].append(report)
        return {
            call: alike.popleft()
            for each in self._stubs.timeline
            if isinstance(call := each.what, Call)
            and (alike := reports[each.turn, call.name, value_key(each.arguments)])
        }

    def _name_calls(self, entries: list[Entry]) -> None:
        """With no adapter, a call's id is that of the model's request, if the old recording has such ids."""
        if self._reports or not self._has_call_ids:
            return
        asked = []
        for entry in entries:
            each = entry.observation
            if each.type != TOOL and entry.parent is None:
                asked = calls_in(each.output)
            elif entry.parent is None:
                named = [request for request in asked if request.qualified_name == each.name]
                equal = [request for request in named if same(request.input, each.input)]
                if named:
                    asked.remove(request := (equal or named)[0])
                    each.call_id = request.id


def _places(happenings: list[Happening], generations: list[Observation], start: int, stop: int) -> list[int]:
    """How many model calls came before each. An agent in another process reports them only with its reply."""
    if any(each.generations_before > start for each in happenings):
        return [each.generations_before for each in happenings]
    asking: dict[str, deque[int]] = defaultdict(deque)
    for number in range(start, stop):
        for request in calls_in(generations[number].output):
            asking[request.qualified_name].append(number + 1)
    return [waiting.popleft() if (waiting := asking[each.what.name]) else start for each in happenings]
