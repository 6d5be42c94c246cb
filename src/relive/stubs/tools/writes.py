"""A write that was made or recorded, and a call as something that writes may touch."""

from collections.abc import Container
from functools import cached_property
from typing import Any, Protocol

from relive.data.calls import Arguments, Call, RecordedCall
from relive.stubs.tools.matching import same_answer
from relive.stubs.tools.mentions import Mentions, Records, guessed_records, has_digit, quotes
from relive.stubs.tools.rewording import Rewording, reworded
from relive.stubs.tools.rules import ToolRules
from relive.values.keys import same
from relive.values.text.facts import KnownFacts, find_facts
from relive.values.text.prose import compare_facts


class Recordings(Protocol):
    """What a case's recordings know about records."""

    def rules(self, name: str) -> ToolRules: ...

    def answers_about(self, records: Records) -> list[Any]: ...

    @property
    def asked(self) -> Container[str]: ...


class Write:
    """A successful write. `recorded` is None if no recording knows what it did."""

    def __init__(self, world: Recordings, recorded: RecordedCall | None, attempt: Call | None = None) -> None:
        call = recorded or attempt
        assert call is not None
        self.name = call.name
        self.fields: Arguments = call.fields or {}
        self.recorded = recorded
        self.attempt = attempt
        self._world = world
        self._answer_known = recorded is not None and recorded.observation.captured

    @cached_property
    def records(self) -> Records:
        return self._rules.records(self.fields)

    @cached_property
    def texts(self) -> list[str]:
        """Its prose, as it was recorded."""
        return list(self._rules.prose(self.fields).values())

    @cached_property
    def wording(self) -> Arguments:
        """Its fields with the prose that the agent wrote."""
        call = self.attempt
        if call is None or not call.reworded:
            return self.fields
        return self._rules.fields(call.arguments or {}, call.defaults or {})

    @cached_property
    def subjects(self) -> set[str]:
        """An answer that has one of these tells of something that this write changed."""
        numbered = filter(has_digit, self.records.asked_about(self._world.asked))
        return {*self.records.subjects, *numbered, *quotes(self.texts)}

    @cached_property
    def mentions(self) -> Mentions:
        """What it says of the records that it changed."""
        if self.recorded is None or not self._answer_known:
            return Mentions(*self._world.answers_about(self.records), *self._naming)
        return Mentions(self.recorded.observation.output, *self._naming)

    @cached_property
    def reach(self) -> Mentions:
        """The same, but a bare "ok" says nothing, so what is known of its records stands in for it."""
        if self.recorded is None or not self._answer_known:
            return self.mentions
        answer = self.recorded.observation.output
        said = Mentions(answer)
        if any(subject in said for subject in self.records.subjects):
            return self.mentions
        return Mentions(answer, *self._world.answers_about(self.records), *self._naming)

    @property
    def unbounded(self) -> bool:
        """Nothing at all is known of what it changed."""
        return not self._answer_known and not self._world.answers_about(self.records)

    def same_as(self, other: "Write") -> bool:
        mine, theirs = self.recorded, other.recorded
        if mine is None or theirs is None:
            return False
        if mine is theirs or mine.key == theirs.key:
            return same_answer(mine, theirs)
        return self.name == other.name and self._rules.has_prose and self._says_the_same(mine, theirs)

    def rewordings(self, made: Arguments) -> list[Rewording]:
        """From each of its texts to the one that a write with these fields has in that place."""
        pairs = self._rules.prose_pairs(self.fields, made)
        return [Rewording(old, new, self.records.subjects) for _, old, new in pairs]

    @property
    def _rules(self) -> ToolRules:
        return self._world.rules(self.name)

    @property
    def _naming(self) -> list[Any]:
        return list(self._rules.naming(self.fields).values())

    def _says_the_same(self, mine: RecordedCall, theirs: RecordedCall) -> bool:
        """Two recordings made one write in other words."""
        if not same(*(self._rules.without_prose(each.fields) for each in (mine, theirs))):
            return False
        rewordings = self.rewordings(theirs.fields)
        return (
            not any(compare_facts(each.old, each.new).replaced for each in rewordings)
            and mine.observation.captured == theirs.observation.captured
            and same(reworded(mine.observation.output, rewordings), theirs.observation.output)
        )


class Probe:
    """A recorded call, as something that writes may touch. With no `names`, every write does."""

    def __init__(
        self, call: RecordedCall, world: Recordings | None = None, *, touched_by_all: bool = False
    ) -> None:
        self.call = call
        self.records = world.rules(call.name).records(call.fields) if world else guessed_records(call.fields)
        self.names: set[str] = set()
        if self.records.sure and not touched_by_all:
            self.names = self.records.sure | (
                self._doubts(world) if world and call.writes else self.records.doubtful
            )

    @cached_property
    def answer(self) -> Mentions:
        return Mentions(self.call.observation.output, self.call.observation.error)

    @cached_property
    def is_receipt(self) -> bool:
        """A write that worked, and whose answer has no number, such as a balance, that it was not given."""
        numbers = (fact for fact in find_facts(self.call.observation.output) if fact.kind == "number")
        given = KnownFacts(self.call.fields)
        return bool(self.call.writes) and not self.call.failed and all(fact in given for fact in numbers)

    def is_sibling_of(self, ids: dict[str, set[str]]) -> bool:
        """A write with these ids is about another record of this call's kind, which the answer does not name.

        Two orders that were paid with one card both name it, and neither changes the other.
        """
        own = [phrase for name, phrases in ids.items() if name in self.call.fields for phrase in phrases]
        return bool(own) and not any(phrase in self.answer for phrase in own)

    def _doubts(self, world: Recordings) -> set[str]:
        """Two writes may share an amount or a reason by chance, unless the recordings hint at more."""
        if self.records.doubtful and (self.call.failed or self._answer_counts(world)):
            return self.records.doubtful
        return self.records.asked_about(world.asked)

    def _answer_counts(self, world: Recordings) -> bool:
        """The answer has a number of its own, such as a seat or a balance, which other writes may move."""
        answer = self.call.observation.output
        if not (numbers := [fact for fact in find_facts(answer) if fact.kind == "number"]):
            return False
        others = (each for each in world.answers_about(self.records) if each is not answer)
        known = KnownFacts(self.call.fields, *others)
        return any(fact not in known for fact in numbers)
