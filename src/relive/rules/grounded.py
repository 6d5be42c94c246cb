"""`grounded`: the facts in a reply come from somewhere."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.decisions.structure import words_in
from relive.rules.replay import Replay
from relive.rules.rule import Rule, Table
from relive.rules.sources import facts_given, has_hidden_sources
from relive.values.display import show
from relive.values.text.claims import claims, names_something, with_street, without_source
from relive.values.text.facts import Fact

_MOST_NAMED = 5
_UNSEEN = "; it may come from a search whose results the provider does not show"
_FIX = "mend the agent; if it is true, add it to known_facts; if the agent works it out, set {}"


class Grounded(Rule):
    """Ids, and numbers too or those of some units, must have a source."""

    level: Literal["ids", "numbers"] | bool | None
    units: Sequence[str]
    relaxable = ("ungrounded_fact",)
    is_learned = reads_words = True

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(keys.grounded, keys.grounded_units)] if keys.checks_facts else []

    def check(self, replay: Replay) -> Iterator[Finding]:
        # A recorded reply is a source, so one that is repeated word for word needs no reading.
        recorded = {turn.output for turn in replay.recorded_turns if type(turn.output) is str}
        known = None
        for turn, reply in enumerate(replay.outcome.replies, replay.outcome.first_turn + 1):
            if type(reply) is str and reply in recorded:
                continue
            said = words_in(reply) if replay.keys.decisions == "same" else reply
            if not (facts := [*filter(self._covers, claims(said))]):
                continue
            known = known or facts_given(replay)
            if invented := without_source(facts, known):
                texts = list(dict.fromkeys(map(with_street, invented)))
                named = ", ".join(map(replay.wording.value, texts[:_MOST_NAMED]))
                kind = "an id or address" if any(map(names_something, invented)) else "a number"
                is_unsure = has_hidden_sources(replay)
                yield Finding(
                    "drift" if is_unsure else "violation",
                    "ungrounded_fact",
                    f"a reply states {named}, which no user message, tool answer, system prompt "
                    f"or recorded reply has{_UNSEEN if is_unsure else ''}",
                    turn,
                    fix=_FIX.format(self._looser(invented)),
                    cause=f"a reply states {kind} from {'no visible source' if is_unsure else 'nowhere'}",
                )

    def relaxed_for(self, replay: Replay) -> Table:
        return {"grounded": False}

    def _covers(self, fact: Fact) -> bool:
        return (
            self.level == "numbers" or fact.unit in self.units or (bool(self.level) and names_something(fact))
        )

    def _looser(self, invented: list[Fact]) -> str:
        if any(map(names_something, invented)):
            return "grounded = false"
        units = [unit for unit in self.units if all(fact.unit != unit for fact in invented)]
        rules = ['grounded = "ids"'] if self.level == "numbers" else []
        return " and ".join(rules + ([f"grounded_units = {show(units)}"] if units != self.units else []))
