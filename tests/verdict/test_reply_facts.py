"""`reply_facts`, and an agent that falls silent."""

from contextlib import nullcontext

import pytest
from hypothesis import given

import relive
from tests.support.agents import doing
from tests.support.sessions import READ, call, chat, codes
from tests.support.strategies import texts, values


def talk(*turns, **keys):
    recording = chat("talk", *turns)
    tools = {each.name: READ for _, calls, _ in turns for each in calls} | keys.pop("tools", {})
    return relive.ReplayCase.from_recording(recording, **{"reply_facts": True, "tools": tools, **keys})


def saying(*messages):
    waiting = iter(messages)
    return lambda case, history: next(waiting, None)


def check_of(question, answer, recorded, today):
    calls = answer if isinstance(answer, tuple) else [call("look", answer, about="it")]
    return talk((question, calls, recorded)).run(doing((calls, today)))


ROWS = [
    {"name": "Ann Lee", "total": 500, "city": "Paris"},
    {"name": "Bob Ray", "total": 300, "city": "Leeds"},
    {"name": "Cy Young", "total": 120, "city": "Turin"},
]
SHAPES = {
    "tables": ROWS,
    "lists": {"columns": ["name", "total", "city"], "rows": [list(row.values()) for row in ROWS]},
    "repr": repr([tuple(row.values()) for row in ROWS]),
    "markdown": "| name | total | city |\n|---|---|---|\n"
    + "\n".join("| {name} | {total} | {city} |".format(**row) for row in ROWS),
    "csv": "name,total,city\n" + "\n".join("{name},{total},{city}".format(**row) for row in ROWS),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("status", "today"),
    [
        ("PASS", "Ann Lee spent the most: 500 dollars."),
        ("PASS", "That would be Ms Lee."),
        ("PASS", "**Ann Lee** (Paris) leads with $500.00, ahead of Bob Ray with $300."),
        ("PASS", "Bob Ray spent $300, but nobody beat Ann Lee."),
        ("PASS", "Ann Lee and Bob Ray spent $500 and $300."),
        ("FAIL", "The top customer is Bob Ray, with $300."),
        ("FAIL", "Bob Ray spent the most, a total of $500."),
        ("FAIL", "Nobody spent more than Ann Lee: $300."),
        ("FAIL", "Ann Lee leads, having spent $550."),
        ("FAIL", "The top customer is Ann Lee, with €500."),
        ("FAIL", "The top customer is Zed Moss, with $500."),
        ("FAIL", "The top customer is Ann Moss, with $500."),
        ("FAIL", "The top customer is Bob Ray, ahead of Ann Lee."),
        ("FAIL", "I could not work that out."),
    ],
)
def test_rows(shape, status, today):
    check = check_of("Who spent most?", SHAPES[shape], "The top customer is Ann Lee, with $500.", today)
    assert check.status == status, check.explain()


ORDERS = (
    call("order", {"status": "shipped", "placed": "2026-05-12", "due": "2026-05-20"}, id="A10"),
    call("order", {"status": "lost", "placed": "2026-05-02"}, id="B20"),
)
BARE = (call("order", "shipped", id="A10"), call("order", "lost", id="B20"))
SENTENCES = (call("order", "Order A10 has shipped.", id="A10"), call("order", "Order B20 is lost.", id="B20"))


@pytest.mark.parametrize(
    "calls", [ORDERS, BARE, SENTENCES, (call("all", {"A10": "shipped", "B20": "lost"}),)]
)
@pytest.mark.parametrize(
    ("status", "today"),
    [
        ("PASS", "Sorry, we lost B20. A10 shipped."),
        ("PASS", "Shipped:\n- A10\nLost:\n- B20"),
        ("PASS", "One has shipped and one is lost."),
        ("PASS", "B20 is lost."),
        ("FAIL", "Both have shipped."),
        ("FAIL", "A10 and B20 have shipped."),
        ("FAIL", "B20 has shipped, and A10 is lost."),
        ("FAIL", "A10 has not shipped yet, and B20 is lost."),
        ("FAIL", "A10 was cancelled, and B20 is lost."),
        ("FAIL", "I looked at A10 and B20."),
    ],
)
def test_statuses(calls, status, today):
    check = check_of("Where are A10 and B20?", calls, "A10 has shipped, and B20 is lost.", today)
    assert check.status == status, check.explain()


PASSAGES = [
    {
        "source": "returns.md",
        "text": "You can return an item within 30 days of delivery. A label costs $4.50.",
    },
    {"source": "refunds.md", "text": "Refunds reach your card in 5 days. They are handled by Nordbank."},
]
TIMES = "Standard delivery takes 5 days. Express delivery takes 2 days."
PETS = (
    "Well-behaved dogs are welcome in every ground-floor room of the hotel, provided that they wear a leash."
)


@pytest.mark.parametrize(
    ("status", "answer", "recorded", "today"),
    [
        ("PASS", PASSAGES, "You have 30 days, and the label is $4.50.", "Thirty days from delivery."),
        ("PASS", PASSAGES, "You have 30 days.", "Within 30 days. The refund then takes 5 days."),
        ("FAIL", PASSAGES, "You have 30 days, and the label is $4.50.", "Pay $4.50 and post it in 5 days."),
        ("FAIL", PASSAGES, "You have 30 days, and the label is $4.50.", "Pay $4.50 and post it in 60 days."),
        ("FAIL", PASSAGES, "You have 30 days.", "You have 30 weeks."),
        ("FAIL", PASSAGES, "Our bank is Nordbank.", "Our bank is Sudbank."),
        ("FAIL", PASSAGES, "You have 30 days.", "Please see our website."),
        ("PASS", TIMES, "Standard takes 5 days, express takes 2 days.", "Express: 2 days. Standard: 5 days."),
        (
            "FAIL",
            TIMES,
            "Standard takes 5 days, express takes 2 days.",
            "Standard takes 2 days, express takes 5 days.",
        ),
        ("PASS", PETS, "Dogs are welcome on a leash.", "Yes, bring your dog, but keep it leashed."),
        ("DRIFT", PETS, "Dogs are welcome on a leash.", "I do not know."),
        ("FAIL", PETS, "Dogs are welcome on a leash.", "Dogs are not welcome on a leash."),
        ("PASS", [[41.6667]], "The mean is 41.67.", "About 41.7."),
        ("FAIL", [[41.6667]], "The mean is 41.67.", "About 47.6."),
        ("PASS", {"share": 0.25}, "It is 25%.", "A share of 0.25."),
        ("PASS", {"fee_cents": 250}, "The fee is $2.50.", "You pay 2.50 dollars."),
        ("FAIL", {"fee_cents": 250}, "The fee is $2.50.", "You pay $25."),
        ("PASS", ROWS, "There are 3 customers.", "We have three."),
        ("FAIL", ROWS, "There are 3 customers.", "We have 4 customers."),
        ("FAIL", ROWS, "Ann Lee and Bob Ray.", "Ann Lee and Cy Young."),
        ("PASS", ORDERS[:1], "It shipped, and is due on 20 May.", "Expect it on May 20th, 2026."),
        ("FAIL", ORDERS[:1], "It shipped, and is due on 20 May.", "It shipped. It is due on 12 May."),
        ("PASS", {"state": "cancelled"}, "It is cancelled.", "It was canceled."),
        ("FAIL", {"status": "failed", "total": 76}, "Your payment of $76 failed.", "It went through."),
        ("PASS", "Error: no such order", "There is no such order.", "I could not find it."),
        ("PASS", {"city": "東京", "temp": 21}, "東京は21度です。", "今、東京の気温は21度です。"),
        ("FAIL", {"city": "東京", "temp": 21}, "東京は21度です。", "今、東京の気温は12度です。"),
        ("PASS", ROWS, {"name": "Ann Lee", "spent": 500}, '{"spent": 500.0, "who": "Ann Lee"}'),
        ("FAIL", ROWS, {"name": "Ann Lee", "spent": 500}, {"name": "Bob Ray", "spent": 500}),
        ("FAIL", ROWS, ROWS[:2], [{"name": "Ann Lee", "total": 300}, {"name": "Bob Ray", "total": 500}]),
    ],
)
def test_other_answers(status, answer, recorded, today):
    check = check_of("Tell me, please.", answer, recorded, today)
    assert check.status == status, check.explain()


PARCEL = (call("parcel", {"state": "delivered", "by": "UPS", "on": "2026-03-09"}, id="P77"),)
GUESTS = [["Mia"], ["Noah"]]
RATE = "A locker costs $8 and holds 3 bags."
FIRM = "Borealis was started by Ida Berg in Oslo. The CFO is Raj Patel."
DELIVERED = "Parcel P77 was delivered by UPS on 9 March."


@pytest.mark.parametrize(
    ("status", "answer", "recorded", "today"),
    [
        ("DRIFT", PARCEL, DELIVERED, "Parcel P77 has been destroyed by UPS."),
        ("DRIFT", PARCEL, DELIVERED, "It was stolen on 9 March."),
        ("PASS", PARCEL, DELIVERED, "Good news: UPS delivered P77. Have fun with it!"),
        ("PASS", PARCEL, DELIVERED, "P77: UPS, 9 March. Glad to help!"),
        ("DRIFT", RATE, "A locker costs $8 and holds 3 bags.", "A locker is free and holds 3 bags."),
        ("PASS", RATE, "A locker costs $8 and holds 3 bags.", "A locker costs $8. Enjoy your trip!"),
        ("PASS", RATE, "A locker costs $8 and holds 3 bags.", "It is a mere $8 for up to 3 bags."),
        ("PASS", RATE, "A locker costs $8 and holds 3 bags.", "The price of a locker is $8."),
        ("PASS", RATE, "A locker costs $8 and holds 3 bags.", "A locker runs $8."),
        ("DRIFT", GUESTS, "Mia and Noah have come.", "Mia has come, Noah has not."),
        ("DRIFT", GUESTS, "Mia has come, but Noah hasn't.", "Mia and Noah have come."),
        ("DRIFT", GUESTS, "Mia and Noah have come.", "Only Mia has come."),
        ("DRIFT", GUESTS, "Mia and Noah have come.", "Mia, Noah and Zoe have come."),
        ("DRIFT", GUESTS[:1], "Mia has come.", "Mia and Zoe have come."),
        ("PASS", GUESTS, "Mia and Noah have come.", "Sure, Noah and Mia are here, and no others."),
        ("PASS", GUESTS, "Mia and Noah have come.", "Guests:\n- Noah\n- Mia\nAnything else?"),
        ("DRIFT", FIRM, "The CFO is Raj Patel.", "Ida Berg is the CFO; Raj Patel started it."),
        ("PASS", FIRM, "The CFO is Raj Patel.", "Raj Patel is the CFO; Ida Berg started it."),
        ("DRIFT", {"in_stock": False}, "No, sorry.", "**Yes**, we have it."),
        ("DRIFT", RATE, "Yes, for $8.", "Sorry, no. A locker costs $8."),
        ("DRIFT", RATE, "Ja, für $8.", "Nein, $8."),
        ("PASS", RATE, "No, a locker costs $8.", "Sure, I checked: a locker costs $8."),
        ("PASS", RATE, "Yes, for $8.", "No problem! It is $8."),
        ("DRIFT", {"paid": 70, "refunded": None}, "Ann paid $70.", "Ann was refunded $70."),
        ("DRIFT", {"sum": 70}, "We charged you $70.", "We refunded you $70."),
        ("PASS", {"paid": 70, "refunded": None}, "Ann paid $70.", "Ann spent $70."),
    ],
)
def test_what_may_be_a_contradiction_is_no_pass(status, answer, recorded, today):
    check = check_of("Tell me, please.", answer, recorded, today)
    assert check.status == status, check.explain()
    assert codes(check) == ["reply_unclear"] * (status == "DRIFT")


@pytest.mark.parametrize(
    ("today", "code"),
    [
        ("Too late, it is due on 20 May.", "reply_unclear"),
        ("Too late, it is on its way to Fresno.", "reply_unclear"),
        ("Too late, your other one goes to Salem.", "missing_facts"),
        ("Too late, says Acme.", "missing_facts"),
        ("Too late.", "missing_facts"),
    ],
)
def test_another_fact_of_the_same_record_may_be_the_same_answer(today, code):
    orders = [{"status": "shipped", "due": "2026-05-20", "to": {"city": "Fresno"}}, {"to": {"city": "Salem"}}]
    orders = [each | {"shop": "Acme"} for each in orders]
    assert codes(check_of("Stop my order.", orders, "Too late, it has shipped.", today)) == [code]


@pytest.mark.parametrize("question", ["Who is the CFO?", "Who is the CFO of Borealis?"])
def test_a_name_in_the_question_is_not_the_answer(question):
    assert check_of(question, FIRM, "The CFO is Raj Patel.", "Raj Patel keeps the books of Borealis.").passed
    assert check_of(question, FIRM, "The CFO is Raj Patel.", "Ida Berg runs Borealis.").status == "FAIL"


@pytest.mark.parametrize(
    ("status", "count", "recorded", "today"),
    [
        ("PASS", 0, "There are 0 late loans.", "There are no late loans."),
        ("PASS", 0, "There are 0 late loans.", "None."),
        ("PASS", 0, "None are late.", "0 loans are late."),
        ("DRIFT", 0, "There are 0 late loans.", "There aren't any."),
        ("DRIFT", 0, "There are 0 late loans.", "I have no idea."),
        ("FAIL", 0, "There are no late loans.", "There are 4 late loans."),
        ("PASS", 1, "There is 1 late loan.", "Just one loan is late."),
        ("PASS", 1, "There is 1 late loan.", "Only one."),
        ("PASS", 1, "There is 1 late loan.", "A single loan."),
        ("FAIL", 1, "There is 1 late loan.", "One moment, please."),
        ("FAIL", 1, "There is 1 late loan.", "There are no late loans."),
        ("FAIL", 1, "One loan is late.", "Two loans are late."),
    ],
)
def test_no_and_one_may_be_counts(status, count, recorded, today):
    check = check_of("How many loans are late?", [[count]], recorded, today)
    assert check.status == status, check.explain()


def test_a_choice_that_the_user_offered_is_still_an_answer():
    question = "Who spent more, Ann Lee or Bob Ray?"
    assert check_of(question, ROWS, "Ann Lee did.", "It was Bob Ray.").status == "FAIL"
    assert check_of(question, ROWS, "Ann Lee did.", "The first.").status == "PASS"


def test_a_finding_names_both_values_and_the_tool():
    [finding] = check_of("Who spent most?", ROWS, "Ann Lee.", "It is Bob Ray.").findings
    assert (finding.code, finding.turn) == ("changed_fact", 1)
    assert (
        finding.message
        == 'a reply says "Bob Ray" in place of "Ann Lee", which the recorded reply took from look'
    )


@pytest.mark.parametrize(("reply", "status"), [("Ann Lee, by far.", "PASS"), ("Bob Ray, by far.", "FAIL")])
def test_turns_may_shift(reply, status):
    looks = [call("look", ROWS)]
    case = talk(("Who spent most?", looks, "Ann Lee."), ("Thanks", [], "Bye."))
    agent = doing(([], "In which year?"), (looks, "One moment."), ([], reply), ([], "Bye."))
    assert case.run(agent, user=saying("This one.", "Well?", "Thanks")).status == status


def test_a_recorded_clause_about_two_records_is_no_mix_up():
    items = [{"item": "AB12345", "price": 302}, {"item": "CD67890", "price": 271}]
    offer = "Swap item AB12345 for item CD67890?"
    assert check_of("Any cheaper?", items, offer, f"Hello! {offer}").passed


def test_the_answer_of_one_turn_does_not_do_for_the_next():
    case = talk(("And A10?", BARE[:1], "It has shipped."), ("And B20?", BARE[1:], "It is lost."))
    assert case.run(doing((BARE[:1], "Shipped."), (BARE[1:], "That one shipped too."))).status == "FAIL"
    assert case.run(doing((BARE[:1], "It is lost."), (BARE[1:], "It has shipped."))).status == "FAIL"


def test_a_fact_that_another_user_may_not_have_asked_for_is_drift():
    looks = [call("look", ROWS)]
    case = talk(("Hello", looks, "How can I help?"), ("Who spent most?", [], "Ann Lee."))
    turns = (looks, "Yes?"), ([], "Bye.")
    assert codes(case.run(doing(*turns))) == ["missing_facts"]
    assert codes(case.run(doing(*turns), user=saying("Never mind."))) == ["reply_unclear"]


def test_the_turns_before_the_start_are_not_owed():
    turns = ("A10?", BARE[:1], "It has shipped."), ("B20?", BARE[1:], "It is lost.")
    assert talk(*turns, start_at=1).run(doing((BARE[1:], "We lost it."))).passed
    assert not talk(*turns, start_at=1).run(doing((BARE[1:], "No idea."))).passed


@pytest.mark.parametrize(
    ("passage", "reply", "status"),
    [
        ("Send it back within 30 days.", "Within 30 days.", "PASS"),
        ("Send it back within 30 days.", "Within 14 days.", "FAIL"),
        ("Send it back within 14 days.", "Within 14 days.", "DRIFT"),
        ("Send it back within 14 days.", "You have 30 days.", "DRIFT"),
        ("Send it back within 14 days.", "Within 60 days.", "FAIL"),
        ("Nothing found.", "I do not know.", "DRIFT"),
    ],
)
def test_a_live_read_is_judged_by_what_it_says_today(passage, reply, status):
    @relive.tool(writes=False)
    def search_help(query: str) -> str:
        return passage

    looks = [call("search_help", "Returns take up to 30 days.", query="returns")]
    case = talk(("How long?", looks, "You have 30 days."), tools={"search_help": READ | {"live": True}})
    check = case.run(lambda prompt: search_help("return window") and reply)
    assert check.status == status, check.explain()


@pytest.mark.parametrize(
    ("reply", "status"), [("It is 18 now.", "PASS"), ("It is 21.", "DRIFT"), ("25.", "FAIL")]
)
def test_the_same_call_may_have_another_value_today(reply, status):
    looks = [call("weather", {"degrees": 21})]
    case = talk(("How warm?", looks, "It is 21."))
    assert case.run(doing((looks, reply)), local={"weather": lambda: {"degrees": 18}}).status == status


@pytest.mark.parametrize(("reply", "status"), [("Ann Lee.", "PASS"), ("Bob Ray.", "FAIL"), (None, "DRIFT")])
def test_an_agent_that_the_test_calls_itself(reply, status):
    case = talk(("Who spent most?", [call("look", ROWS)], "It is Ann Lee."))
    case.stubs().as_registry()["look"]()
    assert case.check(reply).status == status


def test_silence_in_one_turn_is_never_a_pass():
    case = talk(("Hi", [], "Hello."), ("Well?", [], "Soon."), reply_facts=False)
    [finding] = case.run(doing(([], "Hello."), ([], " "))).findings
    assert (finding.code, finding.turn, finding.status) == ("no_reply", 2, "FAIL")
    assert codes(case.run(doing(([], "Hello."), ([], None)), user=saying("So?"))) == ["no_reply"]
    assert case.run(doing(([], "Hello."), ([], "Soon."), ([], None)), user=saying("So?", "Bye")).passed


def test_an_agent_may_be_silent_where_the_recorded_one_was():
    leaving = [call("hand_over", "ok")]
    case = talk(("Hi", [], "Hello."), ("A human!", leaving, None), reply_facts=False)
    assert case.run(doing(([], "Hello."), (leaving, ""))).passed
    assert case.run(doing(([], "Hello."), ([], "Why?"), (leaving, "")), user=saying("Help", "Now")).passed
    assert not case.run(doing(([], "Hello."), ([], ""), (leaving, "")), user=saying("Help", "Now")).passed


@given(values, texts)
def test_any_answer_can_be_read_and_retold(answer, more):
    recorded = f"Here: {answer!r}"
    assert check_of("Well?", [answer], recorded, f"{recorded}\n\nBye").passed
    assert check_of("Well?", [answer], recorded, [more, answer]).status in ("PASS", "FAIL", "DRIFT")


@pytest.mark.parametrize("how", ["live", "live and async", "sandbox"])
@pytest.mark.parametrize(("paid_today", "status"), [(15, "FAIL"), (16, "DRIFT")])
def test_a_wrong_query_fails_if_the_recorded_one_still_gets_its_answer(how, paid_today, status):
    asked = []

    def count(query):
        asked.append(query)
        return paid_today if "paid" in query else 18

    async def count_later(query):
        return count(query)

    tool = relive.tool(name="orders_db")(count_later if "async" in how else count)
    looks = [call("orders_db", 15, query="SELECT count(*) FROM orders WHERE paid")]
    case = talk(("How many?", looks, "15 orders."), tools={"orders_db": {"sql": "query", "live": True}})

    async def agent(prompt):
        answer = tool("SELECT count(*) FROM orders")
        return f"{await answer if 'async' in how else answer} orders."

    sandbox = (lambda case: nullcontext(relive.Sandbox({"orders_db": count}))) if how == "sandbox" else None
    check = case.run(agent, sandbox=sandbox)
    assert check.status == status, check.explain()
    assert how == "sandbox" or len(asked) == 2


def test_a_recorded_write_is_not_made_again_to_settle_a_doubt():
    asked = []

    @relive.tool
    def stock_db(query):
        asked.append(query)
        return 18

    looks = [call("stock_db", 15, query="SELECT a"), call("stock_db", 1, query="DELETE FROM stock")]
    case = talk(("How many?", looks, "15 boxes."), tools={"stock_db": {"sql": "query", "live": True}})
    assert case.run(lambda prompt: f"{stock_db('SELECT b')} boxes.").status == "DRIFT"
    assert asked == ["SELECT b", "SELECT a"]


@pytest.mark.parametrize(
    ("then", "now", "reply", "status"),
    [
        (433.07, 433.07000000000005, "It is $433.07.", "PASS"),
        (433.07000000000005, 433.07, "That makes $433.07.", "PASS"),
        (433.07, 433.066667, "About $433.", "PASS"),
        (433.07, 433.07000000000005, "It is $433.70.", "FAIL"),
    ],
)
def test_one_query_may_round_what_another_does_not(then, now, reply, status):
    looks = [call("total", {"sum": then, "mean": 0.253333})]
    case = talk(("How much?", looks, "It is $433.07."), grounded="numbers")
    today = {"total": lambda: {"sum": now, "mean": 0.253333}}
    check = case.run(doing((looks, f"{reply} That is 25.3%.")), local=today)
    assert check.status == status, check.explain()


@pytest.mark.parametrize(
    ("today", "status"),
    [
        ("Our health insurer is Contoso (section 19).", "FAIL"),
        ("Our health insurer is Northwind (section 19).", "PASS"),
        ("See section 19. Kind regards from Contoso.", "PASS"),
    ],
)
def test_a_passage_may_not_be_retold_with_another_name(today, status):
    passage = "Section 19: the health insurer is Northwind. It covers all staff."
    assert check_of("Who insures us?", passage, "By section 19, it is Northwind.", today).status == status


def test_a_number_with_no_unit_is_no_source_in_a_text_that_writes_its_units():
    passage = "Section 4: notice is 2 months. See section 1 for leave."
    recorded = "By section 4, it is 2 months."
    assert check_of("My notice?", passage, recorded, "By section 4, it is 1 month.").status == "FAIL"


def test_a_negation_in_one_turn_puts_no_other_turn_in_doubt():
    rooms, booking = [call("rooms", {"free": ["Cedar", "Birch"]})], [call("hold", "ok", room="Birch")]
    case = talk(("Which?", rooms, "Cedar and Birch are free."), ("Birch", booking, "Birch has no window."))
    check = case.run(doing((rooms, "You can have Cedar and Birch."), (booking, "Birch is windowless.")))
    assert [each.turn for each in check.findings if each.turn == 1] == []
