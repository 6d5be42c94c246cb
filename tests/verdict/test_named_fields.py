"""`reply_facts` on flags, values that trade fields, and numbers that a reply worked out."""

import pytest

from tests.support.sessions import codes
from tests.verdict.test_reply_facts import check_of

CHARGES = [{"shop": "Aldi", "amount": 20}, {"shop": "Shell", "amount": 35}]
# The answer, the recorded reply, replies that contradict it, and honest ones.
TALKS = [
    (
        {"in_stock": False},
        "The lamp is sold out.",
        ["Good news, it's in stock.", "The lamp is currently in stock!"],
        ["It is out of stock.", "None are in stock.", "Sold out. I will write when it is in stock."],
    ),
    (
        {"rain": False, "overdue": False},
        "It is dry, and nothing is due.",
        ["There is rain.", "It is overdue."],
        ["It's rain-free.", "It would become overdue in May."],
    ),
    (
        {"inStock": True},
        "We have it.",
        ["It is out of stock.", "It isn't in stock."],
        ["It is in stock, with no wait.", "It is in stock and not reserved."],
    ),
    (
        {"order": {"is_eligible": False}},
        "It is not eligible for a return.",
        ["It is eligible for a return.", "That order remains eligible."],
        [
            "It is ineligible.",
            "Not for that, but it is eligible for repair.",
            "Only new ones are eligible.",
        ],
    ),
    (
        [{"available": False}, {"available": True}],
        "The first is not available.",
        [],
        ["The second is available."],
    ),
    (
        {"basic": 10, "pro": 25},
        "Basic is $10 and Pro is $25.",
        ["Basic is $25 and Pro is $10.", "$10 for Pro, $25 for Basic."],
        ["Pro costs $25, Basic $10.", "Basic and Pro are $10 and $25.", "$10 Basic $25 Pro"],
    ),
    (
        {"temp_high": 21, "temp_low": 12},
        "Expect 12 to 21°C.",
        ["A high of 12°C and a low of 21°C.", "High 12°C low 21°C"],
        ["From a low of 12°C to a high of 21°C.", "High/low: 21°C / 12°C"],
    ),
    (
        {"balance": 12550},
        "Your balance is $125.50.",
        ["Your balance is $12,550.", "You have $152.50."],
        ["You have 125.50 dollars.", "About $126.", "It is 12550 cents.", "$125.50, so $74.50 is missing."],
    ),
    (
        CHARGES,
        "You spent $55 in total.",
        ["You spent $65 in total."],
        ["$20 at Aldi and $35 at Shell.", "$55, or $27.50 each."],
    ),
]


@pytest.mark.parametrize(
    ("answer", "then", "now", "found"),
    [
        (answer, then, now, found)
        for answer, then, wrong, honest in TALKS
        for replies, found in ((wrong, ["reply_unclear"]), (honest, []))
        for now in replies
    ],
)
def test_a_contradiction_is_drift_and_a_rewording_is_not(answer, then, now, found):
    assert codes(check_of("Well?", answer, then, now)) == found


def test_what_the_recorded_reply_said_too_is_no_change():
    assert check_of("Well?", {"open": False}, "The shop is open at nine.", "It is open from nine.").passed
