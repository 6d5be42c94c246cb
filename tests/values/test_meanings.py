"""Small changes of a text that change what it says, and larger ones that do not."""

import pytest

from relive.values.text.claims import claims, without_source
from relive.values.text.facts import KnownFacts, find_facts
from tests.support.sessions import READ, WRITE, call, case_of, codes, judge

RECORD = {
    "drug": "Ibuprofen 200mg tablets",
    "nurse": "Mrs. Okafor",
    "owner": "Lena Voss",
    "gate_code": "7315",
    "zip_code": "40210",
    "link": "https://a.test/reset/k9",
    "account": "GB29NWBK60161331926819",
    "parcel": "1Z999AA10123456784",
    "order": "ORD-7788",
}


def check(old, new, **settings):
    look, tools = call("get", RECORD), {"get": READ, "mail": {**WRITE, "text": ["body"], **settings}}
    case = case_of(look, call("mail", "ok", body=old), tools=tools, effects="same")
    return judge(case, look, call("mail", "ok", body=new))


def both_ways(one, other):
    return {check(one, other).status, check(other, one).status}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Your class moved from 3 June to 9 June.", "Your class is on 3 June rather than 9 June."),
        ("Use it twice a day.", "Every day, use it three times."),
        ("Use it once daily.", "Use it twice daily."),
        ("The claim was approved by us.", "The claim was denied by us."),
        ("It comes today by van.", "It comes tomorrow by van."),
        ("Use it daily.", "Use it hourly."),
        ("Add ¾ cup.", "Add ⅓ cup."),
        ("Add 1½ kg.", "Add ½ kg."),
        ("晚上8点见。", "早上8点见。"),
        ("오후 3시에 오세요.", "오전 3시에 오세요."),
        ("Come at 7 in the morning.", "Come at 7 in the evening."),
        ("Venez à 8 heures du soir.", "Venez à 8 heures du matin."),
        ("Doors close at midnight.", "At noon the doors close."),
        ("Come 9-11 am.", "Come 9-11 pm."),
        ("Keep it ≤ 8 °C.", "It must stay above 8 °C."),
        ("Spend < $50 now.", "Spend > $50 now."),
        ("Pay before 3 June.", "Your payment is due after 3 June."),
        ("It is $9 including tax.", "It is $9 excluding tax."),
        ("Your type is O-.", "The lab found O+ blood."),
        ("It takes 2 hours 15 minutes.", "It takes 2 hours 50 minutes."),
        ("It is for 2 nights.", "It is for 2 people."),
        ("Pay to GB29NWBK60161331926819.", "Pay to GB29 NWBK 6016 1331 9268 91."),
        ("Zaplatili jsme fakturu.", "Nezaplatili jsme fakturu."),
        ("Mes grąžinome pinigus.", "Mes negrąžinome pinigus."),
        ("Siparişiniz gönderildi.", "Siparişiniz gönderilmedi."),
        ("주문이 취소되었습니다.", "주문이 취소되지 않았습니다."),
        ("Ücret iade edildi.", "Ücret iade edilmedi."),
        ("We have successfully refunded $9.", "We have not refunded $9."),
        ("It costs $9 per month.", "From now on you pay $9 a week."),
        ("The fare is transferable.", "The fare is non-transferable."),
        ("We charged your card.", "We failed to charge your card."),
    ],
)
def test_another_meaning_fails(one, other):
    assert both_ways(one, other) == {"FAIL"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Take 200 mg of ibuprofen with food.", "Take 200 mg of naproxen with food."),
        ("Your visit with Mrs. Okafor is set.", "Come early, as Mrs. Brandt expects you."),
        ("The flat of Voss is free.", "The flat of Brandt is free."),
        ("The gate opens with 7315.", "The gate opens with the code."),
        ("Go to https://a.test/reset/k9 now.", "Use the link."),
    ],
)
def test_what_a_tool_gave_may_neither_change_nor_go(old, new):
    assert check(old, new).status == "FAIL"


def test_a_code_may_go_if_may_omit_says_so_and_a_postal_code_always():
    assert check("The gate opens with 7315.", "The gate is open.", may_omit={"body": ["code"]}).passed
    assert check("It goes to 40210.", "It goes to your home.").passed


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("We paid you $70 and kept a fee of $8.", "The charge is $8. You get $70."),
        ("Naibalik namin ang bayad.", "Hindi namin naibalik ang bayad."),
        ("Pesa zako zimerudishwa leo.", "Pesa zako hazimerudishwa leo."),
        ("Your card is usable.", "Your card is reusable."),
    ],
)
def test_what_may_be_another_meaning_drifts(one, other):
    assert both_ways(one, other) == {"DRIFT"}
    assert codes(check(one, other)) == ["rewording_unclear"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Your class moved from 3 June to 9 June.", "Your class is on 9 June instead of 3 June."),
        ("We come between 1:00 PM and 3:00 PM.", "We come between 1 and 3 PM."),
        ("We come from 11 am to 1 pm.", "We come 11-1pm."),
        ("Wir kommen von 14 bis 16 Uhr.", "Wir kommen von 14:00 bis 16:00 Uhr."),
        ("Venga a las 9 de la noche.", "Venga a las 21:00."),
        ("18:30にお越しください。", "午後6時半にお越しください。"),
        ("Come at 12:00.", "Come at noon."),
        ("Come at 12 noon.", "Come at 12 pm."),
        ("It takes 135 minutes.", "It takes 2 hours and 15 minutes."),
        ("It takes 1.5 hours.", "It takes an hour and a half."),
        ("It takes 90 minutes.", "It takes one hour and thirty minutes."),
        ("It is $7.25.", "It is 7 dollars and 25 cents."),
        ("Use it twice a day.", "Use it two times daily."),
        ("Use it twice a day.", "Use it 2 times per day."),
        ("Take ½ tablet.", "Take 1/2 tablet."),
        ("Take ½ tablet.", "Take half a tablet."),
        ("Keep it < 8 °C.", "Keep it below 8 °C."),
        ("Your type is O-.", "Your type is O negative."),
        ("Pay to GB29NWBK60161331926819.", "Pay to GB29 NWBK 6016 1331 9268 19."),
        ("Track 1Z999AA10123456784.", "Track 1Z 999 AA1 01 2345 6784."),
        ("ORD-7788 is out.", "ORD7788 is out."),
        ("Call us.", "Call us 24/7."),
        ("It is for 2 guests.", "It is for 2 people."),
        ("We refunded your card.", "We have successfully refunded your credit card."),
        ("Your order was canceled.", "Your order was cancelled."),
        ("Wir haben die Erstattung veranlasst.", "Wir haben die Erstattung bereits veranlasst."),
    ],
)
def test_the_same_meaning_passes(one, other):
    assert both_ways(one, other) == {"PASS"}


@pytest.mark.parametrize(
    ("answer", "reply", "has_source"),
    [
        ({"order": "ORD-7788"}, "$7788", False),
        ({"order_id": 7788}, "7788 days", False),
        ({"on": "2031-02-03"}, "€2031", False),
        ({"trialDays": 21}, "21%", False),
        ({"days_left": 21}, "$21", False),
        ({"weight_kg": 21}, "21 lbs", False),
        ({"total_eur": 21}, "$21", False),
        ({"fee_cents": 250}, "$250", False),
        ({"iban": RECORD["account"]}, "GB29 NWBK 6016 1331 9268 91", False),
        ({"order": "ORD-7788"}, "ORD7788, or order 7788, or #7788", True),
        ({"order_id": 7788}, "order 7788", True),
        ({"last4": "0931"}, "XXXX-XXXX-XXXX-0931", True),
        ({"last4": "5100"}, "xxxx5100", True),
        ({"last4": "5100"}, "XXXX-XXXX-XXXX-5101", False),
        ({"fee": 9}, "For $9 you have 3 choices. Pick one:\n\n- wait\n  - at home\n- swap\n- cancel", True),
        ({"fee": 9}, "For $9 you have 3 choices:\n1. wait\n2. swap", False),
        ({"fee": 9}, "退款9元，十分感谢，百分百满意。", True),
        ({"fee": 9}, "退款9元，请等十分钟。", False),
        ({"on": "2031-02-03"}, "in 2031, or 2031年", True),
        ({"trialDays": 21}, "21 days, or 3 weeks", True),
        ({"minutes": 90}, "1 hour 30 minutes", True),
        ({"price_per_kg": 21, "cost_month": 22, "spent_last_30_days": 23}, "$21, $22 and $23", True),
        ({"total": 250000}, "$250,000", True),
        ({"sku": "IBU-200MG"}, "200 mg", True),
        ({"iban": RECORD["account"]}, "GB29 NWBK 6016 1331 9268 19", True),
        ({"iban": "GB29 NWBK 6016 1331 9268 19"}, RECORD["account"], True),
    ],
)
def test_a_number_is_a_source_only_for_what_it_measures(answer, reply, has_source):
    assert find_facts(reply)
    assert (not without_source(claims(reply), KnownFacts(answer))) is has_source
