"""Agents on a plain client, of which Relive sees only the traffic."""

import json

import pytest

import relive
from relive.authoring.pin import pin
from tests.connect.frameworks.shop import chat_log
from tests.decisions.deciding import ask, by_prompt, case_of, client, found, record
from tests.support.scripted_model import calls

TRIAGE = {"action": "respond", "urgent": True}
CHANGED, MISSING = ("FAIL", "changed_decision"), ("FAIL", "missing_decision")


def mail_agent(prompt):
    ask("You triage.", prompt)
    return ask("You write.", prompt)


@pytest.mark.parametrize(
    ("recorded", "same", "other"),
    [
        (TRIAGE, f"Here it is:\n```json\n{json.dumps(TRIAGE)}\n```", TRIAGE | {"action": "ignore"}),
        ("respond", "**Respond**", "ignore"),
    ],
)
def test_an_output_within_a_turn_is_a_decision(model, recorded, same, other):
    model.script = by_prompt(triage=recorded, write="We are on it.")
    case = case_of(record(mail_agent, "The site is down"))

    model.script = by_prompt(triage=same, write="Someone is looking.")
    assert case.run(mail_agent).passed
    assert case.run(mail_agent, model="recorded").passed
    assert found(case.run(lambda prompt: ask("You write.", prompt))) == MISSING
    assert found(case.run(lambda prompt: "No model was seen.")) == ("DRIFT", "unseen_decision")
    model.script = by_prompt(triage=other, write="We are on it.")
    check = case.run(mail_agent)
    assert found(check) == CHANGED
    assert '"respond" -> "ignore"' in check.explain()


def test_a_last_label_counts_unless_it_is_the_reply(model):
    def routing(prompt):
        return f"Filed under {ask('You triage.', prompt)}"

    def chatting(prompt):
        return ask("You triage.", prompt)

    model.script = by_prompt(triage="spam")
    routed, chatted = case_of(record(routing, "Win")), case_of(record(chatting, "Win"))
    model.script = by_prompt(triage="sales")
    assert (routed.run(routing).status, chatted.run(chatting).status) == ("FAIL", "PASS")


@pytest.mark.parametrize(
    "reply", [lambda value: value, lambda value: {"action": value["action"]}, lambda value: value["action"]]
)
def test_a_decision_that_the_reply_repeats_is_reported_once(model, reply):
    def agent(prompt):
        return reply(json.loads(ask("You triage.", prompt)))

    model.script = by_prompt(triage=TRIAGE)
    case = case_of(record(agent, "Help"))
    model.script = by_prompt(triage=TRIAGE | {"action": "ignore"})
    assert found(case.run(agent)) == CHANGED


def test_outputs_pair_by_shape_and_request_whatever_their_order(model):
    def agent(*items):
        return lambda prompt: [ask(f"You {job}.", item) for job, item in items] and "Sorted."

    def grade(spam):
        return by_prompt(grade=lambda sent: {"spam": sent[1]["content"] == spam}, detect={"language": "en"})

    model.script = grade("win")
    case = case_of(record(agent(("grade", "win"), ("grade", "bill")), "Sort"))
    assert case.run(agent(("detect", "win"), ("grade", "bill"), ("grade", "win"))).passed
    model.script = grade("bill")
    assert found(case.run(agent(("grade", "bill"), ("grade", "win")))) == (*CHANGED, "changed_decision")


def test_an_output_that_was_turned_down_is_no_decision(model):
    def agent(prompt):
        if "urgent" not in (first := ask("You triage.", prompt)):
            again = {"role": "user", "content": "Validation error: urgent is missing"}
            ask("You triage.", prompt, {"role": "assistant", "content": first}, again)
        return "Sorted."

    def slow(first, then):
        return by_prompt(triage=lambda sent: first if len(sent) == 2 else then)

    model.script = slow({"action": "?"}, TRIAGE)
    case = case_of(record(agent, "Help"))
    model.script = by_prompt(triage=TRIAGE)
    assert case.run(agent).passed
    model.script = slow({"action": "respond"}, TRIAGE | {"urgent": False})
    assert found(case.run(agent)) == CHANGED


def test_what_a_tool_asks_its_own_model_is_no_decision(model):
    @relive.tool(writes=False)
    def classify(text):
        return ask("You triage.", text)

    model.script = by_prompt(triage=TRIAGE)
    assert case_of(record(lambda prompt: classify(prompt) and "Done.", "Help")).run(
        lambda prompt: classify(prompt) and "Done."
    )


def test_an_imported_reply_may_be_the_models_output_of_which_the_agent_makes_a_text(model, tmp_path):
    def agent(prompt):
        return f"I will {json.loads(ask('You triage.', prompt))['action']}."

    model.script = by_prompt(triage=TRIAGE)
    case = case_of(chat_log(record(agent, "Help"), tmp_path))
    own = case_of(record(lambda prompt: ask("You triage.", prompt), "Help"))
    assert case.run(agent).passed
    assert found(own.run(agent)) == MISSING
    model.script = by_prompt(triage=TRIAGE | {"urgent": False})
    assert found(case.run(agent)) == CHANGED


def router(prompt):
    def offer(*names):
        return [{"type": "function", "function": {"name": name, "parameters": {}}} for name in names]

    messages = [{"role": "system", "content": "You route."}, {"role": "user", "content": prompt}]
    tools = offer("transfer_to_billing", "transfer_to_sales")
    reply = client().chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message
    if not reply.tool_calls:
        return reply.content
    answer = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "ok"}
    return ask("You help.", prompt, reply.model_dump(exclude_none=True), answer)


def test_a_hand_off_that_only_the_traffic_shows(model, tmp_path):
    def routing(to):
        return by_prompt(route=calls((f"transfer_to_{to}", {})) if to else "No.", help="Glad to help.")

    recordings = []
    for to in ("billing", "sales"):
        model.script = routing(to)
        recordings.append(record(router, f"About {to}"))
        recordings[-1].session_id = to
    pin(recordings, tmp_path / "suite")
    case = relive.suite(tmp_path / "suite")["sales"]

    assert case.run(router).passed
    model.script = routing("billing")
    assert [each.cause for each in case.run(router).findings] == [
        "the agent hands off with transfer_to_billing in place of transfer_to_sales"
    ]
    model.script = routing(None)
    assert found(case.run(router)) == MISSING
    assert case_of(case.recording(), ignore_decisions=["sales"]).run(router).passed


def pinned_pair(folder, model, agent, *scripts):
    """Gives the case of the first script."""
    recordings = []
    for number, model.script in enumerate(scripts):
        recordings.append(record(agent, f"Message {number}"))
        recordings[-1].session_id = f"s{number}"
    pin(recordings, folder)
    return relive.suite(folder)["s0"]


@pytest.mark.parametrize(("offer", "status"), [("", "PASS"), (" such as Greeting", "FAIL")])
def test_a_title_that_is_one_word_by_chance_is_no_label(model, tmp_path, offer, status):
    def agent(prompt):
        reply = mail_agent(prompt)
        ask("You name.", f"Write a title{offer} for: {prompt}")
        return reply

    def script(triage, name):
        return by_prompt(triage=triage, write="We are on it.", name=name)

    case = pinned_pair(
        tmp_path, model, agent, script("low", "Greeting"), script("high", "Refund policy question")
    )
    model.script = script("low", "Friendly greeting")
    assert case.run(agent).status == status
    model.script = script("high", "Greeting")
    assert found(case.run(agent)) == CHANGED


SUMMARY = {"summary": "The customer asked for a refund of $40, and got it."}


@pytest.mark.parametrize(
    ("task", "recorded", "replayed", "status"),
    [
        ("Write a short title for", "Refund", "Refund request", "PASS"),
        ("Generate a title for", {"title": "Refund request"}, {"title": "Money back"}, "PASS"),
        ("Generate a title for", {"title": "Refund"}, {"title": "Money back"}, "PASS"),
        ("Summarize", SUMMARY, {"summary": "Help was given with a payment."}, "PASS"),
        ("Summarize", SUMMARY, {"summary": SUMMARY["summary"].replace("40", "400")}, "FAIL"),
        ("Write a title, Refund or Sales, for", "Refund", "Sales", "FAIL"),
        ("Name the queue of", "Refund", "Sales", "FAIL"),
        ("Extract the title from", {"title": "Refund request"}, {"title": "Money back"}, "FAIL"),
        ("Write a title for", {"title": "Help", "queue": "a"}, {"title": "Help", "queue": "b"}, "FAIL"),
    ],
)
def test_one_session_shows_that_a_side_call_makes_up_a_title(
    model, tmp_path, task, recorded, replayed, status
):
    def agent(prompt):
        reply = ask("You write.", prompt)
        ask("You name.", f"{task} this chat: {prompt}\n{reply}")
        return reply

    reply = "Your refund is on its way."
    model.script = by_prompt(write=reply, name=recorded)
    pin([record(agent, "I want a refund of $40")], tmp_path)
    model.script = by_prompt(write=reply, name=replayed)
    [case] = relive.suite(tmp_path)
    assert case.run(agent).status == status


@pytest.mark.parametrize(("field", "status"), [("reason", "PASS"), ("desk", "FAIL")])
def test_a_hand_offs_short_note_may_be_reworded(model, tmp_path, field, status):
    def script(text):
        return by_prompt(route=calls(("transfer_to_billing", {field: text})), help="Glad to help.")

    case = pinned_pair(tmp_path, model, router, script("Double charge"), script("Invoice request"))
    model.script = script("Duplicate charge")
    assert case.run(router).status == status
