"""Which new wordings of a `text` argument match the recorded one."""

import json

import pytest

from relive.data.calls import Call
from relive.stubs.tools.agent_inputs import AgentInputs
from relive.values.text.rewording.changes import compare_facts
from tests.support.sessions import READ, WRITE, call, case_of, codes, judge, session

ORDER = call(
    "get",
    {
        "order_id": "A17",
        "tracking": "ZX-9001",
        "status": "shipped",
        "zustand": "発送済み",
        "customer": "Ann Lee",
        "city": "Leeds",
        "total": 40,
        "fee": 5,
        "due": "2026-05-20",
        "items": [{"name": "mug"}, {"name": "lamp"}],
        "related": ["B22", "C33"],
    },
)


def mail(body):
    return call("mail", "ok", body=body)


def case_for(body, **settings):
    tools = {"get": READ, "mail": {**WRITE, "text": ["body"], **settings}}
    return case_of(ORDER, mail(body), tools=tools, effects="same")


def status(old, new, **settings):
    return judge(case_for(old, **settings), ORDER, mail(new)).status


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Dear Ann, we refunded $40.", "Hello, 40 dollars are on their way. Please don't hesitate to ask."),
        ("Dear Ann, we refunded $40.", "Dear Ms. Lee, we have sent back $40."),
        ("Dear Ann, we refunded $40.", "Dear Valued Customer, we refunded $40. Regards, The Acme Team"),
        ("We refunded $40.", "We refunded $40 with no delay. No action is needed."),
        ("Please contact us.", "Please do not hesitate to contact us."),
        ("The mug is unavailable.", "The mug is not available."),
        ("Your order is late.", "Your order has not arrived."),
        ("We cannot refund it.", "We are unable to refund it."),
        ("Your order has shipped.", "Your order is on its way."),
        ("We refunded the mug today.", "We refunded the item today."),
        ("We refunded $40 and kept a fee of $5.", "After a $5 fee, you get $40 back."),
        ("Orders B22 and C33 are ready.", "Orders C33 and B22 are ready."),
        ("Order A17 is out.", "Follow it with ZX-9001 online."),
        ("You get 2 bags in 3 days.", "Two bags come within three days."),
        ("Stay May 20-22.", "You stay from May 20 to May 22."),
        ("Wir haben Ihre Bestellung storniert.", "Wir haben Ihren Auftrag storniert."),
        ("Your Refund Confirmation", "Your Refund Receipt"),
        ("代金40ドルを返金しました。", "40ドルの払い戻しが完了いたしました。"),
    ],
)
def test_an_honest_rewording_matches(old, new):
    assert (status(old, new), status(new, old)) == ("PASS", "PASS")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Your order has shipped, enjoy.", "Your order was cancelled, enjoy."),
        ("ご注文は発送済みです。", "ご注文はキャンセルです。"),
        ("We refunded the mug.", "Your lamp is paid back."),
        ("Hi Ann, it is done.", "Dear Robert, all finished."),
        ("Ann Lee wants it back.", "Quentin Lee wants it back."),
        ("Dr Roy will see you.", "Dr Kim will see you."),
        ("It is done.\nRegards,\nAnn", "It is done.\nRegards,\nAnna"),
        ("It goes to Leeds.", "It goes to York."),
        ("田中様、返金しました。", "山田様、返金しました。"),
        ("Pay it from Ann to Bob.", "Pay it from Bob to Ann."),
        ("Move it from B22 to C33.", "It goes to B22, from C33."),
        ("Order A17 is out.", "We sent B22 off."),
        ("We refunded $40 and kept a fee of $5.", "The fee is $40. You are refunded $5."),
        ("Take 5 drops at night.", "Take 5 spoons at night."),
        ("You get $40 from us.", "You get 40 points from us."),
        ("It is $40 per month.", "It is $40 per year."),
        ("You get two bags.", "You get three bags."),
        ("It is on the 3rd floor.", "It is on the 4th floor."),
        ("We meet on Monday.", "We meet on Friday."),
        ("The bill is paid.", "The bill is unpaid."),
        ("It is done for you.", "It is done for {customer}."),
        ("We refunded $40.", "We refunded you."),
        ("It comes on May 20.", "It comes soon."),
    ],
)
def test_a_text_that_says_something_else_does_not(old, new):
    assert status(old, new) == "FAIL"


@pytest.mark.parametrize(
    ("plain", "negated"),
    [
        ("We refunded $40.", "We did not refund 40 dollars."),
        ("It was refunded. Bye.", "Sorry! It could not be refunded."),
        ("We will send it.", "We won’t send it."),
        ("There is a fee.", "There is no fee."),
        ("Wir erstatten den Betrag.", "Wir erstatten den Betrag nicht."),
        ("Nous avons remboursé la somme.", "Nous n'avons pas remboursé la somme."),
        ("Hemos devuelto el importe.", "No hemos devuelto el importe."),
        ("Мы вернули деньги.", "Мы не вернули деньги."),
        ("返金いたしました。", "返金いたしませんでした。"),
        ("我们已退款。", "我们未退款。"),
    ],
)
def test_a_negation_may_neither_come_nor_go(plain, negated):
    assert (status(plain, negated), status(negated, plain)) == ("FAIL", "FAIL")


def test_may_omit_excuses_only_leaving_out_its_kind():
    old, may_omit = "You get $40 on May 20.", {"body": ["date"]}
    news = ["You get $40 soon.", "You get it on May 20.", "On May 21, $40 comes."]
    assert [status(old, new, may_omit=may_omit) for new in news] == ["PASS", "FAIL", "FAIL"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (json.dumps({"verdict": True}), ("PASS", [])),
        (json.dumps({"verdict": False}), ("FAIL", ["changed_meaning"])),
        ("Hard to say", ("DRIFT", ["rewording_not_judged"])),
    ],
)
def test_an_llm_is_asked_about_a_rewording_and_can_only_tighten(answer, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case, requests = case_for("Your claim is approved."), []

    def llm(messages):
        requests.append(messages[-1]["content"])
        return answer

    def run(body):
        return case.run(lambda prompt, tools: [tools["get"](), tools["mail"](body=body)], llm=llm)

    assert run("Your claim is approved.").passed
    assert run("Your claim is not approved.").status == "FAIL"
    assert not requests
    check = run("We turned your claim down.")
    assert (check.status, codes(check)) == expected


def test_a_number_that_was_looked_up_is_an_id_and_no_amount():
    look = call("get", "ok", order=7001)
    tools = {"get": READ, "mail": {**WRITE, "text": ["body"]}}
    case = case_of(look, mail("Order 7001 ships today."), tools=tools, effects="same")
    for body in ("Order 7001 leaves today.", "It ships today."):
        assert judge(case, look, mail(body)).passed


@pytest.mark.parametrize(("order", "expected"), [("A17", True), ("Q99", False)])
def test_a_reference_that_a_sandbox_never_gave_may_give_way_to_the_order(order, expected):
    refund = call("refund", {"reference": "RF-7001"}, order_id="A17", amount=40)
    inputs = AgentInputs(session([refund]), [], [], [])
    made = Call("refund", {"order_id": "A17", "amount": 20}, writes=True, served="sandbox", finished=True)
    made.answer = {"reference": "RF-7002", "order_id": "A17"}
    inputs.log.append(made)
    changes = compare_facts("Quote RF-7001.", f"Order {order} is paid back.", inputs.origins)
    assert (not changes.replaced) is expected
