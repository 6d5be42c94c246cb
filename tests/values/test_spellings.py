"""One value matches in every locale's spelling, and no change of it does."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_compact_decimal, format_currency
from babel.units import format_unit

from relive.values.text.facts import KnownFacts, find_facts, same_fact
from relive.values.text.negations import has_negation
from relive.values.text.questions import is_question

LOCALES = ["en_US", "en_IN", "de_DE", "fr_FR", "es_ES", "it_IT", "pt_BR", "nl_NL", "pl_PL", "ru_RU"]
LOCALES += ["sv_SE", "tr_TR", "hi_IN", "ja_JP", "zh_CN", "ko_KR"]
ZEROS = ["0", "０", "٠", "۰", "०"]


def only(text):
    facts = find_facts(f"So: {text}, yes.")
    assert len(facts) == 1, (text, facts)
    return facts[0]


def in_script(text, chance):
    zero = ord(chance.choice(ZEROS))
    return text.translate({ord("0") + digit: zero + digit for digit in range(10)})


def test_a_sum_of_money_equals_only_itself():
    chance = random.Random(1)

    def spelled(amount, currency):
        return in_script(format_currency(amount, currency, locale=chance.choice(LOCALES)), chance)

    for _ in range(600):
        amount = Decimal(chance.randrange(1, 10 ** chance.randrange(2, 10))) / 100
        currency, other = chance.sample(["EUR", "CHF", "INR"], 2)
        text = spelled(amount, currency)
        assert same_fact(only(text), only(again := spelled(amount, currency))), (text, again)
        assert only(text) in KnownFacts({"total": float(amount)}), text
        changes = [(amount + 1, currency), (amount * 1000, currency), (-amount, currency), (amount, other)]
        for changed in (spelled(*change) for change in changes):
            assert not same_fact(only(text), only(changed)), (text, changed)
            assert only(changed) not in KnownFacts(text), (text, changed)


@pytest.mark.parametrize("locale", LOCALES)
def test_days_measures_and_scales_are_read(locale):
    chance = random.Random(locale)
    for _ in range(30):
        day = date(2020, 1, 1) + timedelta(chance.randrange(4000))
        assert only(in_script(format_date(day, "long", locale), chance)).value == day.isoformat()
        number = chance.randrange(2, 999)
        units = chance.sample(
            ["duration-day", "duration-week", "duration-month", "mass-gram", "mass-kilogram"], 2
        )
        one, other = (only(format_unit(number, unit, "long", locale=locale)) for unit in units)
        assert same_fact(one, only(format_unit(number, units[0], "long", locale="en")))
        assert not same_fact(one, other)
        # Turkish for a thousand is `bin`, which is not read.
        large = chance.randrange(2, 10) * 10 ** chance.randrange(6 if locale == "tr_TR" else 3, 11)
        text = format_compact_decimal(large, format_type="long", locale=locale)
        assert only(text).value == str(large), text


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("4万5000円", "JPY 45,000"),
        ("四万円", "¥40,000"),
        ("2,5 Mio. €", "€2.5m"),
        ("Rs. 5 lakh", "₹5,00,000"),
        ("two weeks", "14 days"),
        ("vierzig Euro", "40 €"),
        ("1 g", "1000 mg"),
        ("CHF-1'250.50", "-1250,5 Franken"),
        ("**-$40**", "$-40"),
        ("2pm CEST", "14:00+02:00"),
        ("14 Uhr", "2 p.m."),
        ("the 3rd", "May 3"),
        ("https://shop.example/pay", "shop.example/pay"),
    ],
)
def test_other_spellings_of_one_value(one, other):
    assert same_fact(only(one), only(other))


@pytest.mark.parametrize(
    ("one", "other", "source"),
    [
        ("4.000", "4000", 4000),
        ("4.000", "4", 4),
        ("05/06/2026", "5 June 2026", "2026-06-05"),
        ("2:30", "2:30 pm", "14:30"),
        ("$40", "40 CAD", {"currency": "CAD"}),
    ],
)
def test_only_the_session_settles_two_readings(one, other, source):
    assert not same_fact(only(one), only(other))
    assert same_fact(only(one), only(other), KnownFacts(source))


def test_a_day_and_month_that_trade_places_are_never_settled():
    assert not same_fact(only("05/06/2026"), only("06/05/2026"), KnownFacts("2026-05-06"))


@pytest.mark.parametrize(
    ("source", "claim", "is_known"),
    [
        ({"total": 40}, "€40", True),
        ({"total": 40, "currency": "usd"}, "€40", False),
        ({"total": 40, "currency": "EUR", "total_usd": 43}, "$43", True),
        ("40 CAD", "$40", True),
        ("$40", "40%", False),
        ({"price": 3.499}, "$3.499", True),
        ({"price": 3.499}, "$3,499.00", False),
        ({"price": 1.25}, "$1,250", False),
        ({"return_days": 14}, "two weeks", True),
        ("14:00 UTC", "14:00 PST", False),
    ],
)
def test_what_is_a_source(source, claim, is_known):
    assert (only(claim) in KnownFacts(source)) is is_known


@pytest.mark.parametrize("unit", ["seconds", "nights", "weeks", "years", "percent", "per cent", "kilograms"])
def test_a_number_in_words_is_a_fact_with_any_unit(unit):
    assert only(f"fifteen {unit}").value == "15"


@pytest.mark.parametrize(
    "text", ["See step 2", "Way 1: pay. Way 2: wait.", "(1) pay, (2) wait", "One day, maybe"]
)
def test_steps_and_loose_talk_are_no_facts(text):
    assert find_facts(text) == []


def test_questions_and_negations_in_any_script():
    assert all(map(is_question, ["Sure? Tell me.", "いいですか？", "هل توافق؟", "See https://a.test/b?"]))
    assert not any(map(is_question, ["See https://a.test/b?c=1", "See a.test/b?c=1"]))
    assert all(map(has_negation, ["I can’t", "Je n'ai rien", "Нет", "できません", "不要"]))
    assert not any(map(has_negation, ["Order no. 5", "A note", "Nonetheless"]))
