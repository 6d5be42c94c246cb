import dataclasses
import json
import random

import pytest

import relive
from relive.values.paths import leaves, replaced
from tests.decisions.deciding import case_of, found, record

NOTE = "We will refund $40 for order A1042."
RULING = {"note": NOTE, "freeze": True, "risk": 8, "queue": "card fraud", "tags": ["lost", "urgent"]}
CHANGED, PASS = ("FAIL", "changed_decision"), ("PASS",)


def run(recorded, reply, **keys):
    return case_of(record(lambda _: recorded, "Order A1042 cost $40"), **keys).run(lambda prompt: reply)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, PASS),
        ({"note": "Order A1042 gets a refund of $40."}, PASS),
        ({"note": "We will refund $400 for order A1042."}, CHANGED),
        ({"note": "We will not refund $40 for order A1042."}, CHANGED),
        ({"note": ""}, CHANGED),
        ({"freeze": False}, CHANGED),
        ({"freeze": 1}, CHANGED),
        ({"risk": 7}, CHANGED),
        ({"queue": "card limits"}, CHANGED),
        ({"tags": ["urgent", "lost"]}, CHANGED),
        ({"more": None}, CHANGED),
    ],
)
def test_a_structured_reply_is_compared_field_by_field(change, expected):
    assert found(run(RULING, RULING | change)) == expected
    assert run(RULING, RULING | change, decisions="any").passed


@pytest.mark.parametrize(
    "form",
    [
        json.dumps,
        lambda value: f"```json\n{json.dumps(value, indent=1)}\n```",
        lambda value: dataclasses.make_dataclass("Ruling", value)(**value),
        lambda value: {"role": "assistant", "content": json.dumps(value)},
    ],
)
def test_its_form_is_free(form):
    assert run(form(RULING), RULING).passed
    [finding] = run(form(RULING), form(RULING | {"freeze": False})).findings
    assert finding.cause == "the reply differs from the recording: freeze"
    assert list(map(str, finding.changes)) == ["freeze: true -> false"]


def test_a_reply_that_loses_a_field_or_its_structure_fails():
    assert found(run(RULING, {key: RULING[key] for key in RULING if key != "note"})) == CHANGED
    assert found(run(RULING, "I froze the card.")) == ("FAIL", "missing_decision")
    assert found(run(True, False)) == found(run([], [{"id": 1}])) == found(run(["a"], {"a": 1})) == CHANGED


@pytest.mark.parametrize(
    "form",
    [str, lambda text: {"role": "assistant", "content": text}, lambda text: f"{text}\n```json\n{{}}\n```"],
)
def test_words_are_no_decision(form):
    assert run(form("Hello there."), form("Goodbye.")).passed


@pytest.mark.parametrize(
    ("keys", "change"),
    [
        ({"ignore_decisions": ["risk"]}, {"risk": 1}),
        ({"decision_fields": {"unordered": ["tags"]}}, {"tags": ["urgent", "lost"]}),
        ({"decision_fields": {"text": ["queue"]}}, {"queue": "fraud with a card"}),
        ({"decision_fields": {"may_omit": {"note": ["amount"]}}}, {"note": "Order A1042 gets its refund."}),
        ({"decision_fields": {"reasoning": ["note"]}}, {"note": "It is not over 30 days old."}),
    ],
)
def test_a_setting_loosens_its_own_field_alone(keys, change):
    assert found(run(RULING, RULING | change)) == CHANGED
    assert found(run(RULING, RULING | change, **keys)) == PASS
    assert found(run(RULING, RULING | change | {"freeze": False}, **keys)) == CHANGED


def test_reasoning_may_not_replace_a_true_fact_and_an_exact_sentence_not_be_reworded():
    wrong, reworded = {"note": NOTE.replace("40", "400")}, {"note": "Order A1042 gets a refund of $40."}
    assert found(run(RULING, RULING | wrong, decision_fields={"reasoning": ["note"]})) == CHANGED
    assert found(run(RULING, RULING | reworded, decision_fields={"exact": ["note"]})) == CHANGED


def test_a_field_that_is_named_like_a_kind_hides_no_other():
    recorded = {"reply": "a", "label": "b", "output": "c", "urgent": True}
    keys = {"ignore_decisions": ["reply", "label", "output"]}
    assert found(run(recorded, recorded | {"urgent": False}, **keys)) == CHANGED
    assert run(recorded, "Words.", ignore_decisions=["the reply"]).passed


def test_a_secret_matches_its_mask_and_is_not_shown():
    reply = {"api_key": "sk-proj-" + "aB3d" * 12, "granted": True}
    assert run(reply, reply).passed
    assert "aB3d" not in run(reply, "Words.").explain() + run(reply, reply | {"granted": False}).explain()


def test_any_one_change_of_a_nested_value_fails():
    rng = random.Random(3)

    def value(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice([True, False, 0, 7, 2.5, "red", "two words", "A-17", None])
        parts = [value(depth - 1) for _ in range(rng.randint(1, 3))]
        return parts if rng.random() < 0.4 else {f"k{at}": each for at, each in enumerate(parts)}

    for _ in range(40):
        recorded = {"top": value(3)}
        path, _ = rng.choice(list(leaves(recorded)))
        assert run(recorded, recorded).passed
        assert found(run(recorded, replaced(recorded, {path: "other"}))) == CHANGED


def test_a_change_after_a_miss_is_drift():
    @relive.tool(writes=False)
    def card_status(card):
        return "active"

    def agent(card):
        try:
            return {"freeze": card_status(card) == "active"}
        except relive.StubMissError:
            return {"freeze": False}

    assert case_of(record(agent, "C1")).run(lambda prompt: agent("C2")).status == "DRIFT"


def test_an_llm_is_asked_about_reworded_prose_but_not_about_reasoning():
    case = case_of(record(lambda _: RULING, "Order A1042 cost $40"))
    reworded = RULING | {"note": "Order A1042 gets a voucher of $40."}

    def llm(messages):
        return '{"verdict": false}'

    assert case.run(lambda prompt: RULING, llm=llm).passed
    assert found(case.run(lambda prompt: reworded, llm=llm)) == CHANGED
    lenient = case_of(case.recording(), decision_fields={"reasoning": ["note"]})
    assert lenient.run(lambda prompt: reworded, llm=llm).passed


def test_a_test_that_calls_the_agent_itself_has_its_last_reply_compared():
    case = case_of(record(lambda _: RULING, "Help"))
    checks = [case.check(reply, stubs=case.stubs()) for reply in (RULING, RULING | {"risk": 1}, None)]
    assert [each.status for each in checks] == ["PASS", "FAIL", "DRIFT"]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["ask", "hold", "freeze"], PASS),
        (["hold", "freeze", "thanks"], PASS),
        (["ask", "hold", "close"], CHANGED),
        (["freeze", "hold", "hold"], CHANGED),
        (["close", "hold", "freeze"], ("DRIFT", "unseen_decision")),
    ],
)
def test_where_turns_shift_replies_are_compared_in_order(steps, expected):
    def agent(*actions):
        waiting = iter(actions)
        return lambda prompt: {"do": (do := next(waiting)), "say": "Which card is it?" * (do == "ask")}

    messages = iter(["This one", "Go on"])
    case = case_of(record(agent("hold", "freeze"), "Help", "Yes"))
    assert found(case.run(agent(*steps), user=lambda case, history: next(messages, None))) == expected


def test_a_case_that_starts_later_owes_no_earlier_decision():
    recording = record(lambda prompt: {"queue": prompt}, "a", "b")
    assert case_of(recording, start_at=1).run(lambda prompt: {"queue": prompt}).passed
    assert found(case_of(recording, start_at=1).run(lambda prompt: {"queue": "a"})) == CHANGED


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"decisions": True}, '"any" or "same"'), ({"decision_fields": {"txt": []}}, "did you mean 'text'")],
)
def test_a_wrong_key_is_explained(keys, words):
    with pytest.raises(relive.SuiteError, match=words):
        run(RULING, RULING, **keys)


@pytest.mark.parametrize(
    ("recorded", "reply", "status"),
    [
        ("Mild sprain of the left ankle", "Mild sprain of the right ankle", "DRIFT"),
        ("Mild sprain of the left ankle", "A mild sprain of the left ankle.", "PASS"),
        ("The patient has sprained an ankle.", "The patient has broken a wrist.", "DRIFT"),
        ("The patient has sprained an ankle.", "An ankle sprain was found.", "PASS"),
        ("The patient has a sprained ankle.", "The patient has a broken ankle.", "DRIFT"),
        ("She has a mild ankle sprain, so rest.", "She has a severe ankle sprain, so rest.", "DRIFT"),
        ("The patient has a sprained ankle.", "The visitor has a sprained ankle.", "PASS"),
        ("Rest and ice will do.", "unknown", "DRIFT"),
        ("Rest and ice will do.", "Operate at once.", "DRIFT"),
        ("Rest and ice will do.", "Some ice should help.", "PASS"),
    ],
)
def test_a_text_that_has_lost_its_content_is_no_pass(recorded, reply, status):
    case = case_of(record(lambda _: {"finding": recorded}, "Seen: mild sprain of the left ankle"))
    assert case.run(lambda prompt: {"finding": reply}).status == status
