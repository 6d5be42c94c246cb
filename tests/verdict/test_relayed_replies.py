"""What the agent's code makes of the recorded model's text."""

import json

import pytest

import relive
from relive.capture.model_calls import begin_model_call
from tests.support.sessions import codes

ASKED, SAID = "Cancel my room, please", "Your room is cancelled.\nWe wrote to [REDACTED-email-1]."


def run(make_reply, *, said=SAID, recorded=None, model="recorded", ending="", is_imported=False):
    messages = [{"role": "user", "content": ASKED}]
    answer = {"role": "assistant", "content": said}
    step = relive.Observation("g", "GENERATION", input=messages, output=answer, model="m")
    turn = relive.Turn("t", input=ASKED, output=recorded or said, observations=[step])
    turn.metadata["relive.imported"] = is_imported

    def agent(prompt):
        if model == "live":
            return make_reply(said)
        with begin_model_call("m", [{"role": "user", "content": prompt + ending}], {}) as call:
            return make_reply(call.recorded["content"])

    return relive.ReplayCase.from_recording(relive.Recording("s", traces=[turn])).run(agent, model=model)


def state(text):
    return {"messages": [{"role": "user", "content": ASKED}, {"role": "assistant", "content": text}]}


@pytest.mark.parametrize(
    "broken",
    [
        lambda text: ASKED,
        lambda text: text[:12],
        lambda text: '{"cancelled": true}',
        lambda text: f"{{'messages': [AIMessage(content='{text}')]}}",
        lambda text: f"content='{text}' id=7",
        lambda text: json.dumps(state(text)),
        lambda text: state(text)["messages"],
        state,
    ],
)
def test_broken_reply_code_is_drift(broken):
    check = run(broken)
    assert (check.status, codes(check)) == ("DRIFT", ["changed_reply"])
    assert "relive accept" in check.explain()


@pytest.mark.parametrize(
    ("make_reply", "status"),
    [
        (lambda text: f"<p>{text.replace('cancelled', '<b>cancelled</b>')}</p>", "PASS"),
        (lambda text: {"reply": text, "ok": True}, "PASS"),
        (state, "PASS"),
        (lambda text: ASKED, "DRIFT"),
        (lambda text: text[:12], "DRIFT"),
        (lambda text: '{"cancelled": true}', "DRIFT"),
    ],
)
def test_traffic_does_not_show_what_the_code_made_of_the_text(make_reply, status):
    assert run(make_reply, is_imported=True).status == status


def test_both_replies_are_shown():
    text = run(lambda text: ASKED).explain()
    assert ASKED in text and "Your room is cancelled." in text


@pytest.mark.parametrize(
    "sound",
    [
        lambda text: " ".join(text.split()),
        lambda text: text.replace("[REDACTED-email-1]", "ann@example.com"),
        lambda text: iter(text),
        lambda text: [{"type": "text", "text": each} for each in text],
        lambda text: {"role": "assistant", "content": text},
        lambda text: f"[12:01] {text} [ticket 88]",
    ],
)
def test_a_reply_that_holds_the_text_passes(sound):
    assert run(sound).passed


def test_what_the_code_makes_up_is_free():
    assert run(lambda text: "Ticket 2 is open.", recorded="Ticket 1 is open.").passed
    assert run(lambda text: {"answer": text, "id": 2}, recorded={"answer": SAID, "id": 1}).passed
    assert not run(lambda text: {"answer": "", "id": 2}, recorded={"answer": SAID, "id": 1}).passed


def test_a_trace_may_have_the_state_where_the_agent_returns_its_text():
    assert run(str, recorded=state(SAID)).passed


def test_structured_output_may_be_parsed():
    assert run(json.loads, said='{"room": 4}').passed
    assert codes(run(lambda text: ASKED, said='{"room": 4}')) == ["changed_reply"]


def test_a_replay_that_has_drifted_gets_no_second_finding():
    assert codes(run(lambda text: ASKED, ending="!")) == ["model_request"]


def test_a_template_that_is_applied_twice_is_named():
    assert "template" in run(str, ending=", please").explain()
    assert "template" not in run(str, ending="!").explain()


def test_a_live_model_may_say_anything():
    assert run(lambda text: "It is off.", model="live").passed
