"""Which recorded reply a request gets, and what counts as drift."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import relive
from relive.capture.model_calls import begin_model_call
from relive.data.history import History
from relive.messages.apis import api_at
from relive.messages.apis.api import ModelReply
from tests.support.scripted_model import calls, says

SYSTEM = {"role": "system", "content": "Be brief."}


def user(text):
    return {"role": "user", "content": text}


def asks(*wanted):
    made = [{"id": id, "function": {"name": "get", "arguments": arguments}} for id, arguments in wanted]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


ASKED = [SYSTEM, user("Hi")]
LOOKUP = asks(("a", '{"n":1,"m":2}'), ("b", '{"n":2}'))
ANSWERED = [*ASKED, LOOKUP, result("a", '{"x":1}'), result("b", "")]


@pytest.fixture
def log(tmp_path):
    def read(*messages, **fields):
        (tmp_path / "log.json").write_text(json.dumps({"messages": messages, **fields}))
        [recording] = relive.import_sessions(tmp_path / "log.json")
        return recording

    return read


def ask(messages, model="m", **request):
    with begin_model_call(model, messages, request) as call:
        return call.recorded["content"]


def run(recording, agent, **keys):
    case = relive.ReplayCase.from_recording(recording, **keys)
    [check] = relive.ReplaySuite([case]).run(agent, model="recorded").results.values()
    # These agents only talk to the model.
    check.findings = [
        finding for finding in check.findings if finding.code not in ("no_calls", "unseen_call")
    ]
    return check


def sending(*requests, **options):
    return lambda prompt: [ask(messages, **options) for messages in requests][-1]


def codes(check):
    return [finding.code for finding in check.findings]


@pytest.mark.parametrize(
    ("place", "spelling"),
    [
        (0, {"role": "developer", "content": [{"type": "text", "text": "Be brief.", "cache_control": {}}]}),
        (1, user([{"type": "text", "text": "H"}, {"type": "text", "text": "i"}])),
        (2, {"role": "assistant", "tool_calls": LOOKUP["tool_calls"], "refusal": None, "annotations": []}),
        (2, asks(("a", '{ "m": 2, "n": 1.0 }'), ("b", {"n": 2})) | {"content": ""}),
        (3, result("a", '{"x": 1}') | {"name": "get"}),
        (4, result("b", None)),
    ],
)
def test_harmless_spellings_are_equal(log, place, spelling):
    respelled = [*ANSWERED[:place], spelling, *ANSWERED[place + 1 :]]
    check = run(log(*ANSWERED, says("Done")), sending(ASKED, respelled))
    assert (check.findings, check.output) == ([], "Done")


def test_call_ids_only_pair_results_with_calls(log):
    recording, lookup = log(*ANSWERED, says("Done")), asks(("y", '{"n":1,"m":2}'), ("z", '{"n":2}'))
    reordered = [*ASKED, lookup, result("z", ""), result("y", '{"x":1}')]
    swapped = [*ASKED, lookup, result("z", '{"x":1}'), result("y", "")]
    assert run(recording, sending(ASKED, reordered)).findings == []
    assert run(recording, sending(ASKED, swapped)).status == "DRIFT"
    [drift] = run(recording, sending(ASKED, [*ASKED, lookup, *ANSWERED[3:]])).drift
    assert "the call id of a tool result differs" in drift


def test_a_structured_reply_is_compared_and_served_as_json(log):
    def agent(prompt, history):
        return json.loads(ask([SYSTEM, *history, user(prompt)]))

    recording = log(*ASKED, says('{"n":1}'), user("More"), says("{}"))
    assert run(recording, agent).findings == []
    recording.generations()[0].output = {"n": 1}
    assert run(recording, agent).findings == []


@pytest.mark.parametrize(
    ("messages", "said"),
    [
        (ASKED[1:], "the system prompt is missing"),
        ([SYSTEM, user("Hello")], "a user message differs"),
        ([*ASKED, user("Also")], "a user message is in the model request"),
        ([SYSTEM, user([{"type": "text", "text": "Hi"}, {"type": "image_url"}])], "a user message differs"),
    ],
)
def test_real_changes_are_drift(log, messages, said):
    [drift] = run(log(*ASKED, says("Yes")), sending(messages)).drift
    assert said in drift


def test_only_what_the_recording_knows_is_compared(log):
    agent = sending(ASKED, model="gpt-4o", tools=[{"type": "function", "function": {"name": "get"}}], seed=1)
    assert run(log(*ASKED, says("Yes")), agent).findings == []
    assert run(log(*ASKED, says("Yes"), model="openai/gpt-4o-2024-08-06"), agent).findings == []
    assert run(log(*ASKED, says("Yes"), model="gpt-4o-mini"), agent).status == "DRIFT"
    other = [{"type": "function", "function": {"name": "put"}}]
    assert len(run(log(*ASKED, says("Yes"), tools=other), agent).drift) == 2


def test_a_change_deep_in_a_long_line_is_shown(log):
    old, new = (
        {"role": "system", "content": f"{'so ' * 500}{word}{' on' * 500}"} for word in ("may", "must")
    )
    removed, added = (
        run(log(old, user("Hi"), says("Yes")), sending([new, user("Hi")])).findings[0].detail.split("\n")
    )
    assert "so may on" in removed
    assert "so must on" in added
    assert len(added) < 300


def test_a_prompt_that_changes_with_each_call_is_reported_once(log):
    requests = [[{"role": "system", "content": f"Time {len(each)}"}, *each[1:]] for each in (ASKED, ANSWERED)]
    assert codes(run(log(*ANSWERED, says("Done")), sending(*requests))) == ["model_request"]


def test_going_on_past_the_end_gets_an_empty_reply(log):
    check = run(log(*ANSWERED), sending(ASKED, ANSWERED))
    assert (check.findings, check.output) == ([], None)


def test_a_masked_pattern_matches_a_value_that_changes():
    def dated(day):
        return [{"role": "system", "content": f"Today is {day}. Be brief."}, user("Hi")]

    with relive.record("dated", redact=[r"\d{4}-\d\d-\d\d"]) as session, session.turn("Hi") as turn:
        begin_model_call("m", dated("2024-05-15"), {}).finish(says("Yes"))
        turn.output = "Yes"
    assert run(session.recording, sending(dated("2025-01-01"))).findings == []


def test_an_unrelated_or_repeated_call_is_drift(log):
    recording = log(*ASKED, says("Yes"))
    assert codes(run(recording, sending(ASKED, ASKED))) == ["extra_model_call"]
    check = run(recording, lambda prompt: ask(ASKED) + ask([user("Sum it up")]))
    assert (codes(check), check.findings[0].detail) == (["extra_model_call"], "+ Sum it up")


def test_an_agent_that_never_accepts_an_empty_reply_is_stopped(log):
    def agent(prompt):
        ask(ASKED)
        while not ask([*ASKED, says("Yes"), user("More")]):
            pass

    assert "endless_model_calls" in codes(run(log(*ASKED, says("Yes")), agent))


def test_a_user_who_speaks_twice_gets_one_reply(log):
    def agent(prompt, history):
        return ask([SYSTEM, *history, user(prompt)])

    check = run(log(*ASKED, user("Anyone?"), says("Yes")), agent)
    assert (check.findings, check.output) == ([], "Yes")


def test_a_skipped_model_call_is_drift_that_excuses_nothing(log):
    recording = log(*ASKED, LOOKUP | {"content": "Wait"}, *ANSWERED[3:], says("Done"))
    assert codes(run(recording, sending(ASKED))) == ["unused_model_calls"]
    assert run(recording, sending(ASKED), expect_tools=["get"]).status == "FAIL"


def test_an_agent_that_never_reaches_its_model_does_not_pass(log):
    recording = log(*ASKED, says("Yes"))
    assert run(recording, lambda prompt: "Sorry").status == "DRIFT"
    assert run(recording, lambda prompt: "Sorry", says=["Yes"]).status == "FAIL"
    recording.turn(0).observations.clear()
    check = run(recording, lambda prompt: "Yes")
    assert (check.status, codes(check)) == ("PASS", ["unused_model_calls"])


def test_a_recording_with_no_model_calls_is_drift():
    with relive.record("plain") as session, session.turn("Hi") as turn:
        turn.output = "Yes"
    check = run(session.recording, sending(ASKED))
    assert (check.status, codes(check)[0]) == ("DRIFT", "no_recorded_model")


def test_the_model_calls_of_a_stubbed_tool_are_not_owed():
    def live(messages, reply):
        with begin_model_call("m", messages, {}) as call:
            assert begin_model_call("m", messages, {}) is None
            call.finish(call.recorded or says(reply))
        return reply

    @relive.tool
    def summarise():
        return live([user("Sum it up")], "Short")

    def agent(prompt):
        return live(ASKED, "Yes") + summarise()

    with relive.record("nested") as session, session.turn("Hi") as turn:
        turn.output = agent("Hi")
    assert len(session.recording.generations()) == 2
    assert run(session.recording, agent).findings == []


def test_calls_share_their_history_and_an_error_is_kept():
    assert begin_model_call("m", ASKED, {}) is None
    messages = []
    with relive.record("long") as session:
        for number in range(20):
            messages += [user(f"Question {number}")]
            begin_model_call("m", messages, {}).finish(says("Yes"))
        with pytest.raises(TimeoutError), begin_model_call("m", messages, {}):
            raise TimeoutError("slow")
    last = session.recording.generations()[-1]
    assert (last.error, last.captured, last.input) == ("TimeoutError: slow", False, messages)
    assert isinstance(last.stored_input, History)
    assert len(last.stored_input.table) == 20


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses", "/v1/messages"])
@given(
    text=st.text(st.characters(), min_size=1),
    arguments=st.lists(st.dictionaries(st.text(), st.integers() | st.text(), max_size=2), max_size=2),
    stream=st.booleans(),
)
def test_a_reply_survives_the_wire(path, text, arguments, stream):
    api, usage = api_at(path), {"input": 1, "output": 2, "total": 3}
    message = calls(*[("get", each) for each in arguments], text=text) if arguments else says(text)
    wire = api.respond(
        ModelReply(message, usage), {"stream": stream, "stream_options": {"include_usage": True}}
    )
    reply = api.read_message(api.read_body(wire.content))
    assert (reply.message, reply.usage) == (message, usage)
