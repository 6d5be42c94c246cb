"""Comparing today's replies with the recorded ones, by what those took from tools' answers.

Two good conversations differ in much of what they mention. So that one fact is gone and another came is
no evidence by itself: the other must stand in its place, be said of its record, or be most of the change.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, product
from typing import Any, NamedTuple

from relive.rules.reply_facts.answers import Answers, Value
from relive.rules.reply_facts.mentions import Mention, Mentions, mentions_in, text_of_reply
from relive.values.text.facts import KnownFacts
from relive.values.text.tokens import stems_in


class Swap(NamedTuple):
    old: Mention
    new: Mention


class Conversation:
    """The mentions in each message and its reply."""

    def __init__(self, turns: Sequence[tuple[Any, Any]], answers: Answers) -> None:
        self.texts = [text_of_reply(reply) for _, reply in turns]
        self.messages = [Mentions(mentions_in(text_of_reply(message), answers)) for message, _ in turns]
        self.replies = [Mentions(mentions_in(text, answers)) for text in self.texts]
        self.told = Mentions(each for message in self.messages for each in message.all)
        self.said = Mentions(each for reply in self.replies for each in reply.all)

    @cached_property
    def stems(self) -> set[str]:
        return stems_in(self.texts)

    def gives(self, fact: Mention) -> bool:
        """A status may have another ending."""
        return fact in self.said or (fact.sort == "word" and stems_in([fact.text]) <= self.stems)


class ReplyComparison:
    """`taken` are the recorded mentions that came from a tool, and `known` is every source of today's."""

    def __init__(
        self, old: Conversation, new: Conversation, taken: Mentions, answers: Answers, known: KnownFacts
    ) -> None:
        self.old, self.new, self.taken, self.answers, self._known = old, new, taken, answers, known
        self._gone = {each for each in taken.all if not new.gives(each)}

    def swaps(self, pairs: Iterable[tuple[int, int]]) -> Iterator[Swap]:
        """Each pair has the numbers of a recorded reply and one of today's that answer the same."""
        yield from self._denied()
        yield from self._of_other_records()
        for then, now in pairs:
            old, new = self.old.replies[then], self.new.replies[now]
            yield from self._in_place(old, new)
            yield from self._instead(old, new)
            yield from self._one_for_all(self.old.messages[then], old, new)
        yield from self._instead(self.old.said, self.new.said)

    def has_source(self, mention: Mention) -> bool:
        if mention.values or mention in self.old.said:
            return True
        if mention.fact:
            return mention.fact in self._known
        return all(map(self._known.has_any, mention.text.lower().split()))

    def misquotes(self, passages: Iterable[str]) -> Iterator[Swap]:
        """The words that lead up to a name in a passage lead up to one from nowhere in today's reply."""
        if not self._gone:
            return
        led = (each for text in passages for each in mentions_in(text, Answers()) if each.lead)
        by_lead = _grouped(led, lambda each: [(each.lead, each.sort)])
        for rival in self.new.said.all:
            stated = Mentions(by_lead.get((rival.lead, rival.sort), ()))
            if rival.sort == "name" and rival.is_sure and len(stated.distinct) == 1 and not rival.values:
                gone = (each for each in self.taken.equal_to(stated.all[0]) if each in self._gone)
                yield from (Swap(each, rival) for each in gone if not self.has_source(rival))

    def _denied(self) -> Iterator[Swap]:
        """A status that one side always affirms, and the other always denies."""
        for status in (each for each in self.taken.distinct if not each.fact):
            then, now = [*self.taken.equal_to(status)], [*self.new.said.equal_to(status)]
            if now and {each.is_denied for each in then}.isdisjoint(each.is_denied for each in now):
                yield Swap(status, now[0])

    def _of_other_records(self) -> Iterator[Swap]:
        """A record gets the value of another, while its own is gone or has gone to that one."""
        then, now = (
            [*chain.from_iterable(map(self._mixed_up, side.messages, side.replies))]
            for side in (self.old, self.new)
        )
        # A recorded reply may name two records in one clause as well.
        recorded = {(old.keys, new.keys) for old, new in then}
        swaps = [swap for swap in now if (swap.old.keys, swap.new.keys) not in recorded]
        pairs = {pair for old, new in swaps for pair in product(old.keys, new.keys)}
        for swap in swaps:
            if swap.old in self._gone or not pairs.isdisjoint(product(swap.new.keys, swap.old.keys)):
                yield swap

    def _mixed_up(self, message: Mentions, reply: Mentions) -> Iterator[Swap]:
        asked = [] if any(map(_names_a_record, reply.all)) else [*filter(_names_a_record, message.all)]
        earlier: list[Mention] = []
        for clause in _grouped(reply.all, lambda each: [each.clause]).values():
            named = [*filter(_names_a_record, clause)]
            for mention in (each for each in clause if each.fields):
                subjects = [each for each in named if each is not mention] or asked
                # A clause that names no record may be about the last one, or about none.
                for right in self._right_values(subjects or earlier, mention):
                    yield from [Swap(right, mention)] if subjects or right in self._gone else ()
            earlier = named or earlier

    def _right_values(self, subjects: list[Mention], said: Mention) -> Iterator[Mention]:
        """What the recorded replies said of these records in that field, unless `said` is true of one."""
        for subject in () if self._is_of(said, subjects) else subjects:
            own = {value.key for value in self._record_of(subject) if value.field in said.fields}
            yield from self.taken.with_key(own.pop())[:1] if len(own) == 1 else ()

    def _record_of(self, name: Mention) -> list[Value]:
        return [value for row in {each.row for each in name.values} for value in self.answers.in_row(row)]

    def _in_place(self, old: Mentions, new: Mentions) -> Iterator[Swap]:
        """The same words lead up to one thing in each reply."""
        then, now = (_grouped(side.all, lambda each: [(each.place, each.sort)]) for side in (old, new))
        by_field = _grouped(old.distinct, lambda each: each.fields)
        for (place, sort), stated in then.items():
            rivals = now.get((place, sort), [])
            if place is None or len(stated) > 1 or len(rivals) != 1 or stated[0] not in self.taken:
                continue
            was, rival = stated[0], rivals[0]
            fields = was.fields & rival.fields
            if was in Mentions(rivals):
                continue
            if was in self._gone:
                is_swap = bool(fields or was.fact or not rival.values)
            else:
                # It is still said, but no longer as the answer. That cannot be told of an item of a list.
                others = (each for field in fields for each in by_field[field])
                is_swap = bool(fields and was.lead) and all(each in Mentions([was, rival]) for each in others)
            yield from [Swap(was, rival)] * is_swap

    def _instead(self, old: Mentions, new: Mentions) -> Iterator[Swap]:
        """Other rows of a field, or facts from nowhere, that are at least half of all that changed."""
        gone = [each for each in old.distinct if each in self._gone]
        came = [each for each in new.distinct if each not in old and each.is_sure]
        if any(each in self.taken and each in new and each not in self.old.told for each in old.distinct):
            # The answer is still there, so a name that the user said is only what it is about.
            gone, came = ([each for each in side if not self._is_topic(each)] for side in (gone, came))
        then, lost = _grouped(old.distinct, _kinds_of), _grouped(gone, _kinds_of)
        swaps: dict[Mention, Mention] = {}
        for kind, newcomers in _grouped(came, _kinds_of).items():
            rivals = [
                each
                for each in newcomers
                if kind in each.fields or not self.has_source(each) or _lacks_unit(each, lost.get(kind, []))
            ]
            if kind in lost and len(lost[kind]) in (len(then[kind]), len(rivals)):
                swaps = dict(zip(lost[kind], rivals, strict=False)) | swaps
        if swaps and 4 * len(swaps) >= len(gone) + sum(bool(each.fields or each.fact) for each in came):
            # It is no swap if both records are named, and only the other one with its value.
            named = [*filter(_names_a_record, new.distinct)]
            yield from (
                Swap(was, rival)
                for was, rival in swaps.items()
                if not (
                    self._is_of(was, named)
                    and self._is_of(rival, (each for each in named if each not in old and each is not rival))
                )
            )

    def _is_topic(self, mention: Mention) -> bool:
        return mention.is_name and mention in self.old.told

    def _is_of(self, fact: Mention, names: Iterable[Mention]) -> bool:
        return any(value.key in fact.keys for name in names for value in self._record_of(name))

    def _one_for_all(self, message: Mentions, old: Mentions, new: Mentions) -> Iterator[Swap]:
        """As in "Both have shipped": one value, and no word on which of the asked records it is about."""
        asked = [each for each in message.distinct if _names_a_record(each) and each in old]
        if len(asked) < 2 or any(each in new for each in asked):
            return
        keys = {value.key for each in asked for value in self._record_of(each)}
        then, now = (
            _grouped((each for each in side.distinct if each.keys & keys), lambda each: each.fields)
            for side in (old, new)
        )
        for field, stated in then.items():
            gone = [each for each in stated if each in self._gone and each not in asked]
            if gone and len(now.get(field, ())) == 1 and now[field][0] in old:
                yield Swap(gone[0], now[field][0])


def _names_a_record(mention: Mention) -> bool:
    """A bare number does if something was looked up by it."""
    if (fact := mention.fact) is None:
        return mention.is_name and bool(mention.values)
    is_key = not fact.unit and any(not each.field for each in mention.values)
    return bool(mention.values) and (fact.kind in ("id", "email") or is_key)


def _lacks_unit(mention: Mention, others: list[Mention]) -> bool:
    """A text that says "2 months" writes its units out, so its "section 1" is no source for "1 month"."""
    with_units = {
        each.field[:-1] for other in others for each in other.values if each.fact and each.fact.symbols
    }
    is_bare = all(
        each.fact and not each.fact.symbols and each.field[:-1] in with_units for each in mention.values
    )
    return bool(mention.values and mention.fact and mention.fact.symbols and is_bare)


def _kinds_of(mention: Mention) -> list[Hashable]:
    """Any word may be new, and any capital, so only a fact is known by its sort alone."""
    return [*mention.fields, *([mention.sort] if mention.fact else [])]


def _grouped(mentions: Iterable[Mention], by: Callable[[Mention], Iterable[Any]]) -> dict[Any, list[Mention]]:
    groups = defaultdict(list)
    for mention in mentions:
        for key in by(mention):
            groups[key].append(mention)
    return groups
