"""Signs that a reply contradicts the recorded one. Another wording may show them too, so none is proof."""

from collections.abc import Iterator, Sequence
from itertools import combinations, groupby

from relive.rules.reply_facts.answers import LINKING_VERBS, says_something
from relive.rules.reply_facts.mentions import Mention, Mentions, ends_a_clause, mentions_in, telling
from relive.rules.reply_facts.swaps import ReplyComparison
from relive.values.names import name_words
from relive.values.text.rewording.replaced_words import replaced_words
from relive.values.text.rewording.replacements import are_opposites
from relive.values.text.tokens import Token, is_filler, spelled, stem_of, tokens_of

# Some signs compare each of them with all of today's.
_MOST_FACTS = 200

_Doubt = tuple[Mention, Sequence[Token]]


class Contradictions:
    def __init__(self, comparison: ReplyComparison) -> None:
        self._old, self._new, self._taken = comparison.old, comparison.new, comparison.taken
        self._answers, self._has_source = comparison.answers, comparison.has_source

    def between(self, then: int, now: int) -> Iterator[tuple[Mention, str]]:
        """Each fact of a recorded reply that one of today's puts in doubt, with the clause that does."""
        facts = Mentions([each for each in self._old.replies[then].all if each in self._taken][:_MOST_FACTS])
        for sign in (self._reworded, self._denied, self._displaced, self._other_items, self._renamed):
            yield from ((fact, spelled(clause)) for fact, clause in sign(facts, now))
        yield from ((fact, spelled(clause)) for fact, clause in self._other_verb(facts, then, now))
        yield from ((fact, spelled(clause)) for fact, clause in self._traded(facts, then, now))

    def _reworded(self, facts: Mentions, now: int) -> Iterator[_Doubt]:
        """A fact is gone, and a word from nowhere is said of its subject: "Express is free"."""
        answers = (each for each in facts.distinct if each.sort == "word" or each not in self._old.told)
        gone = [each for each in answers if not self._new.gives(each)]
        for _, run in groupby(tokens_of(self._new.texts[now]) if gone else (), ends_a_clause):
            clause: list[Token] = list(run)
            subject: set[str] = set()
            for before, token, after in zip(clause, clause[1:], [*clause[2:], None], strict=False):
                subject = {*telling([before])} or subject
                # A pronoun may stand for any subject, but "Have fun" has none.
                is_linked = before.key == "it" if before is clause[0] else before.key in LINKING_VERBS
                # In "costs $40" the new word only leads up to a fact, and so stands for no number or id.
                replaced = [each for each in gone if each.sort == "word"] if after and after.fact else gone
                for fact in replaced if self._is_from_nowhere(token) else ():
                    if subject & {*telling(fact.tokens[: fact.span.start])} or (is_linked and not subject):
                        yield fact, clause

    def _is_from_nowhere(self, token: Token) -> bool:
        is_new = token.role == "word" and says_something(token) and token.stem not in self._old.stems
        return is_new and not self._has_source(Mention(token.text, frozenset(), []))

    def _denied(self, facts: Mentions, now: int) -> Iterator[_Doubt]:
        """Only one conversation has a negation beside a name or a fact: "Bob has not"."""
        for fact in (each for each in facts.distinct if each.sort != "word"):
            was_negated = any(each.is_negated for each in self._old.said.equal_to(fact))
            is_negated = any(each.is_negated for each in self._new.said.equal_to(fact))
            for each in self._new.replies[now].equal_to(fact) if was_negated != is_negated else ():
                # It may be another turn that differs.
                if each.is_negated == is_negated != fact.is_negated:
                    yield fact, each.tokens

    def _displaced(self, facts: Mentions, now: int) -> Iterator[_Doubt]:
        """A value is still there, but what was said of it is said of another: "Jane is the CEO"."""
        reply = self._new.replies[now]
        companies = {each: words for each in reply.all if (words := _company(each))}
        for fact in (each for each in facts.distinct if each in reply):
            said = _company(fact)
            alike = [each for each, words in companies.items() if said and (words <= said or said <= words)]
            rivals = [each for each in alike if each.fields & fact.fields and each not in self._old.said]
            if rivals and fact not in Mentions(alike):
                own = {each.clause for each in reply.equal_to(fact)}
                yield from ((fact, each.tokens) for each in rivals if each.clause not in own)

    def _other_verb(self, facts: Mentions, then: int, now: int) -> Iterator[_Doubt]:
        """The word beside a fact gave way to its opposite, or to one that the answers use apart from it."""
        for old, new, clause in replaced_words(self._old.texts[then], self._new.texts[now]):
            # Without such evidence it may be a synonym, as when "costs $8" becomes "runs $8".
            if are_opposites(old, new) or {old.stem, new.stem} <= self._answers.stems:
                beside = mentions_in(spelled(clause), self._answers)
                yield from ((each, clause) for each in beside if each in facts)

    def _renamed(self, facts: Mentions, now: int) -> Iterator[_Doubt]:
        """A name is gone, and one from nowhere follows the same word: "with FedEx"."""
        gone = [each for each in facts.distinct if each.is_name and not self._new.gives(each)]
        for rival in self._new.replies[now].distinct if gone else ():
            if rival.is_name and rival.is_sure and not self._has_source(rival):
                yield from (
                    (each, rival.tokens) for each in gone if _words_before(each) & _words_before(rival)
                )

    def _traded(self, facts: Mentions, then: int, now: int) -> Iterator[_Doubt]:
        """Each of two values stands by the name of the other's field: "a high of 12 and a low of 21"."""
        # The recorded reply may have read the fields so too.
        if next(_crossed(self._old.replies[then]), None) is None:
            yield from ((each, each.tokens) for each in _crossed(self._new.replies[now]) if each in facts)

    def _other_items(self, facts: Mentions, now: int) -> Iterator[_Doubt]:
        """A list lost an item or gained one: "Ann, Bob and Cy"."""
        reply = self._new.replies[now]
        listed = Mentions(one for one, other in _neighbours(facts) if one.fields & other.fields)
        if kept := next((each for each in reply.all if each in listed), None):
            yield from ((each, kept.tokens) for each in listed.all if not self._new.gives(each))
        for one, other in _neighbours(reply):
            is_new = one in facts and other.is_sure and other not in self._old.said
            if is_new and (one in listed or not self._has_source(other)):
                yield one, other.tokens


def _neighbours(mentions: Mentions) -> Iterator[tuple[Mention, Mention]]:
    for each in mentions.all:
        yield from [(each, each.follows), (each.follows, each)] if each.follows else ()


def _crossed(reply: Mentions) -> Iterator[Mention]:
    labelled = [*_labelled([each for each in reply.all if each.fields][:_MOST_FACTS])]
    for (one, its_name, its_label), (other, name, label) in combinations(labelled, 2):
        is_crossed = its_label & (name - its_name) and label & (its_name - name)
        if is_crossed and not its_label & (its_name - name) and not label & (name - its_name):
            yield from (one, other)


def _labelled(mentions: list[Mention]) -> Iterator[tuple[Mention, set[str], set[str]]]:
    """Each with the stems of its fields' names, and of the words that go with it in the reply."""
    for _, run in groupby(mentions, lambda each: each.clause):
        start, clause = 0, list(run)
        for each in clause:
            steps = (step for value in each.values for step in value.field[1:-2] if type(step) is str)
            name = {stem_of(word) for step in steps for word in name_words(step) if not is_filler(word)}
            # Of several in a clause, each has the words that lead up to it.
            label = _company(each) if len(clause) == 1 else {*telling(each.tokens[start : each.span.start])}
            start = each.span.stop
            yield each, name, label


def _words_before(mention: Mention) -> set[str]:
    """The nearest, and the nearest that says something."""
    return {*(each.stem for each in mention.tokens[: mention.span.start][-1:]), *mention.lead[-1:]}


def _company(mention: Mention) -> set[str]:
    return {*telling([*mention.tokens[: mention.span.start], *mention.tokens[mention.span.stop :]])}
