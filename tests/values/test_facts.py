import random
from decimal import Decimal

import pytest

from relive.values.text.facts import KnownFacts, find_facts
from relive.values.text.rewording.changes import compare_facts


def values(text):
    return [(fact.kind, fact.value) for fact in find_facts(text)]


@pytest.mark.parametrize(
    ("said", "quoted"),
    [
        ({"total": 1250}, "$1,250.00"),
        ('{"total": 12.5}', "12,50 €"),
        (Decimal("1250.50"), "1.250,50"),
        ("2024-05-20T14:00:00Z", "May 20th at 2 PM"),
        ("20 May", "2024-05-20"),
        ("2024-06-05", "5/6/2024"),
        (1042, "#1042"),
        ("order #1042", "1042"),
        ("card_4421486", "ending in 1486"),
        ("Ann@Example.com", "ann@example.com."),
        ("https://www.example.com/a/", "(http://example.com/a)"),
        ("555-123-2002", "(555) 123-2002"),
        ("kim_77@example.com", "user kim_77"),
        ("two bags", "2 bags"),
        ("Forty-five euros", "€45"),
        (1250, "one thousand two hundred and fifty dollars"),
        ({"fee_cents": 4550}, "$45.50"),
        ("2024-05-20T14:30:00", "20/05 at 2.30pm"),
        ("2024-03-04T14:30:00", "3/4 at 2:30"),
        ("08:00-18:30", "from 8 until 6.30"),
        ({"used": 4, "of": 20}, "4/20"),
        (7, '<h2 style="margin:12px">7&#160;</h2>'),
        ("[REDACTED-email-1]", "to [REDACTED-email-1]"),
    ],
)
def test_a_fact_is_known_in_another_spelling(said, quoted):
    facts = find_facts(quoted)
    assert facts
    assert all(fact in KnownFacts(said) for fact in facts)


@pytest.mark.parametrize(
    ("said", "quoted"),
    [
        ("40", "400"),
        ("40", "-40"),
        ("40.5", "40"),
        ("2023-05-20", "May 20, 2024"),
        ("14:00", "2 am"),
        ("2024-05-20", "21/05"),
        ("2024-05-20", "$20"),
        ("14:00", "14 days"),
        ("14 days", "within thirty days"),
        ({"fee": 4550}, "$45.50"),
        ("12ab", "12cd"),
        ("ann@example.com", "ann@example.org"),
        ("https://example.com/a", "https://example.com/b"),
        ("[REDACTED-email-1]", "[REDACTED-email-2]"),
        ("code WINTER", "code SUMMER"),
    ],
)
def test_another_value_is_not_known(said, quoted):
    [fact] = find_facts(quoted)
    assert fact not in KnownFacts(said)


def test_numbering_ordinals_and_capitals_are_no_facts():
    assert values("1. Do NOT reply\n 2) The 3rd step is URGENT\n**3.** You may 'go'") == []


def test_kinds():
    assert values("B7 costs $5-$10 for 2GB, see www.a.io") == [
        ("id", "b7"),
        ("number", "5"),
        ("number", "10"),
        ("number", "2"),
        ("url", "a.io"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "replaced"),
    [
        ("We paid $40.", "It takes 5 business days.", False),
        ("We paid 40 EUR.", "Your 2 items are refunded.", False),
        ("You have 1 bag.", "You fly on 10/3.", False),
        ("See ORD-1042.", "Your reference is RF-77A.", True),
        ("We paid $40.", "It goes to 40210, or 12 Mill Lane.", True),
        ("We paid $40.", "It goes to 12 Mill Lane, Salem 40210.", False),
        ("We paid $40.", "You get 400 back.", True),
        ("We paid $40.", "You get four hundred dollars.", True),
        ("See ORD-1042.", "Your order is ORD-1043.", True),
        ("See ZFA04Y.", "Your booking is 8JX2WO.", True),
        ("Hello mia_li_3668.", "This is for raj_kim_12.", True),
    ],
)
def test_a_fact_is_replaced_only_by_one_of_its_sort(old, new, replaced):
    assert bool(compare_facts(old, new).replaced) == replaced


def test_any_text_knows_its_own_facts():
    chance = random.Random(1)
    pieces = [*"0123456789-.,:/@#$ _\naT", "May ", "pm", "2024", "http://", "é", "٣"]
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=14))
        known = KnownFacts(text)
        assert all(fact in known and fact.text in text for fact in find_facts(text)), text


@pytest.mark.parametrize(
    ("reply", "is_known"),
    [("12 North Main Street", True), ("12 MAIN St.", True), ("12 Mill Lane", False), ("14 Main St", False)],
)
def test_a_house_number_is_known_only_with_its_street(reply, is_known):
    [number] = find_facts(f"It goes to {reply}")
    assert (number in KnownFacts({"address": "12 n main st"})) is is_known
