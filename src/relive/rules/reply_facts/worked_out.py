"""Numbers that a recorded reply worked out from an answer: a total, or an amount that was given in cents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from relive.rules.reply_facts.answers import Value
from relive.rules.reply_facts.mentions import Mention
from relive.rules.reply_facts.swaps import ReplyComparison, Swap
from relive.values.text.fact import Fact
from relive.values.text.facts import roundings


def other_results(comparison: ReplyComparison, values: list[Value], then: int, now: int) -> Iterator[Swap]:
    """Such a number is gone, and one of its unit came that has no source, or is the cents as they stand."""
    old, new = comparison.old, comparison.new
    gone = [each for each in old.replies[then].distinct if not each.values and each not in new.said]
    came = [each for each in new.replies[now].distinct if each not in old.said]
    if not (gone and came):
        return
    totals, given = _totals(values), {_amount(each.fact) for each in values}
    for was in gone:
        if was.fact is None or (amount := _amount(was.fact)) is None or was in old.told:
            continue
        cents = amount * 100 if was.fact.unit == "money" else None
        if amount in totals or (cents and (cents in given or cents in totals)):
            for rival in (each for each in came if _may_replace(each, was.fact)):
                if _amount(rival.fact) == cents or not comparison.has_source(rival):
                    yield Swap(was, rival)


def _may_replace(rival: Mention, was: Fact) -> bool:
    if (fact := rival.fact) is None or _amount(fact) is None:
        return False
    return (fact.unit, fact.symbols) == (was.unit, was.symbols) and fact.value not in roundings(was)


def _totals(values: Iterable[Value]) -> set[Decimal]:
    """Of each field that has several numbers."""
    columns = defaultdict(list)
    for value in values:
        if (amount := _amount(value.fact)) is not None:
            columns[value.field].append(amount)
    return {sum(each, Decimal(0)) for each in columns.values() if len(each) > 1}


def _amount(fact: Fact | None) -> Decimal | None:
    with suppress(InvalidOperation):
        return Decimal(fact.value) if fact and fact.kind == "number" else None
    return None
