"""An agent with no Relive code is recorded from its model's traffic, and answered there."""

import asyncio
import json
import queue
import threading

import anthropic
import httpx
import openai
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import relive
from relive.capture.live_tool import decorated_tools
from relive.messages.apis.api import Wire
from relive.messages.message import new_id
from tests.support.bare_agents import BareAgent, desk_model
from tests.support.scripted_model import calls, says

CLIENTS = [
    "chat",
    "responses",
    "anthropic",
    "gemini",
    "gemini_async",
    "bedrock",
    "requests",
    "urllib",
    "aiohttp",
]
WRITES = {"refund": {"writes": True}, "find_locker": {"writes": False}}


@pytest.fixture
def model(model):
    # Other tests have decorated tools of these names.
    others = dict(decorated_tools)
    decorated_tools.clear()
    model.script = desk_model()
    yield model
    decorated_tools.clear()
    decorated_tools.update(others)


def recorded(agent, *prompts):
    with relive.record("lockers") as session:
        for number, prompt in enumerate(prompts or ["Locker L7, please", "Yes"]):
            with session.turn(prompt) as turn:
                turn.output = agent(prompt, number)
    return session.recording


def case_of(recording, **keys):
    return relive.ReplayCase.from_recording(recording, **{"effects": "same", "tools": WRITES} | keys)


def codes(check):
    return [finding.code for finding in check.findings]


def in_order(*replies):
    """A model that gives these replies, and then starts again."""
    given = []

    def script(messages):
        given.append(replies[len(given) % len(replies)])
        return given[-1]

    return script


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_record_and_replay(model, tmp_path, client, stream):
    agent = BareAgent(client, stream)
    recorded(agent).to_fixture(tmp_path / "a.recording.json")
    recording = relive.load_fixture(tmp_path / "a.recording.json")
    assert [(call.name, call.input) for call in recording.tool_calls()] == [
        ("find_locker", {"locker": "L7"}),
        ("refund", {"locker": "L7", "amount": 40}),
    ]
    assert "R9" in str(recording.tool_calls()[1].output)
    case, agent.ran = case_of(recording), []

    live = case.run(agent)
    assert (live.status, live.findings) == ("PASS", []), live.explain()
    assert [step.at_model for step in live.trace_diff.steps] == [True, True]
    model.script = desk_model(amount=4000)
    assert codes(case.run(agent))[0] == "changed_write"
    model.requests.clear()
    offline = case.run(agent, model="recorded")
    assert (offline.status, offline.findings, model.requests) == ("PASS", [], []), offline.explain()
    assert agent.ran == []


@pytest.mark.parametrize("client", ["chat", "responses", "anthropic", "gemini", "bedrock"])
def test_one_reply_asks_for_a_decorated_tool_and_a_bare_one(model, client):
    both = calls(("refund", {"locker": "L7", "amount": 40}), ("find_locker", {"locker": "L7"}), text="So.")
    shown = []

    def script(messages):
        shown[:] = sorted(str(each["content"]).count("R9") for each in messages if each["role"] == "tool")
        return says("Done.") if shown else both

    model.script, agent = script, BareAgent(client)
    # The stub of a method would add to `ran` as the method did.
    agent.tools["find_locker"] = relive.tool(name="find_locker")(lambda locker: agent.find_locker(locker))
    case, agent.ran = case_of(recorded(agent, "Close L7", "Thanks"), state="related"), []

    for kind in ("live", "recorded"):
        check = case.run(agent, model=kind)
        assert (check.status, shown, agent.ran) == ("PASS", [0, 1], []), check.explain()
        assert [step.at_model for step in check.trace_diff.steps] == [True, False]


def test_a_changed_prompt_drifts_under_the_recorded_model(model, monkeypatch):
    case = case_of(recorded(agent := BareAgent("chat")))
    monkeypatch.setattr("tests.support.bare_agents.SYSTEM", "You are rude.")
    assert codes(case.run(agent, model="recorded")) == ["model_request"]


def test_a_miss_goes_to_the_model_as_an_error(model):
    case = case_of(recorded(agent := BareAgent("anthropic"), "Locker L7, please"))
    model.script = in_order(calls(("find_locker", {"locker": "L8"})), says("Sorry."))
    assert case.run(agent).status == "DRIFT"
    [answer] = model.requests[-1]["messages"][-1]["content"]
    assert answer["is_error"] and "L8" in answer["content"]


def test_a_retry_after_the_providers_error_makes_no_call_twice(model):
    case, good, failed = case_of(recorded(agent := BareAgent("chat"))), desk_model(), []

    def script(messages):
        if "R9" in str(messages[-1]) and not failed:
            failed.append(True)
            return Wire(500, {"retry-after-ms": "1"}, b"{}")
        return good(messages)

    model.script = script
    check = case.run(agent)
    assert (check.status, len(check.trace_diff.steps), failed) == ("PASS", 2, [True]), check.explain()


def test_a_model_that_never_stops_is_cut_off(model):
    case = case_of(recorded(agent := BareAgent("chat"), "Locker L7, please"))
    model.script = lambda _: calls(("find_locker", {"locker": "L7"}))
    assert "endless_model_calls" in codes(case.run(agent))


def test_a_local_function_answers_at_the_model(model):
    case = case_of(recorded(agent := BareAgent("chat"), "Locker L7, please"))

    async def find_locker(locker):
        return "no deposit at all"

    assert case.run(agent, local={"find_locker": find_locker}).passed
    assert model.requests[-1]["messages"][-1]["content"] == "no deposit at all"
    assert codes(case.run(agent, local={"find_locker": find_locker}, model="recorded")) == ["model_request"]


def test_an_imported_log_needs_no_stub_either(model, tmp_path):
    talk = recorded(agent := BareAgent("chat")).generations()[-1]
    (tmp_path / "log.json").write_text(json.dumps([*talk.input, talk.output]))
    [recording], agent.ran = relive.import_sessions(tmp_path / "log.json"), []
    assert [case_of(recording).run(agent, model=kind).status for kind in ("live", "recorded")] == ["PASS"] * 2
    assert agent.ran == []


def test_a_stub_of_another_name_stands_in(model):
    agent, cents = BareAgent("chat"), 100

    @relive.tool(writes=True)
    def pay_out(amount):
        return {"id": "R9"}

    agent.tools["refund"] = lambda locker, amount: f"Refund {pay_out(amount * cents)['id']} is made"
    recording = recorded(agent)
    assert [call.name for call in recording.tool_calls()] == ["find_locker", "pay_out"]
    assert case_of(recording).run(agent).passed
    cents = 1000
    assert codes(case_of(recording).run(agent))[0] == "changed_write"
    agent.tools["refund"] = agent.refund
    assert "unseen_call" in codes(case_of(recording).run(agent))


def test_a_look_up_inside_a_bare_tool_does_not_stand_in_for_it(model):
    agent, owner = BareAgent("chat"), relive.tool(writes=False, name="owner_of")(lambda locker: "Ann")
    agent.tools["refund"] = lambda locker, amount: {"to": owner(locker), **agent.refund(locker, amount)}
    case, agent.ran = case_of(recorded(agent)), []
    assert (case.run(agent).status, agent.ran) == ("PASS", [])


def test_a_call_that_gets_past_the_stubs_cannot_pass(model):
    bare = BareAgent("chat")
    recording = recorded(bare)

    def agent(prompt, tools, history):
        bare.tools["find_locker"] = lambda **given: tools["find_locker"](**given)
        return bare(prompt, history)

    assert case_of(recording, effects="any").run(agent).findings[0].code == "unseen_call"
    banned = case_of(recording, effects="any", must_not_call=[{"name": "refund", "args": {"amount": 40}}])
    assert (banned.run(agent).status, codes(banned.run(agent))[0]) == ("FAIL", "forbidden_call")


def ask(system, messages, *tools, **settings):
    offered = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in tools]
    sent = [{"role": "system", "content": system}, *messages]
    with openai.OpenAI() as client:
        reply = client.chat.completions.create(model="m-1", messages=sent, tools=offered, **settings)
    return reply.choices[0].message.model_dump(exclude_none=True)


def answered(message, text):
    return [message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": text}]


def test_a_hand_off_reaches_the_agent(model):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        messages += answered(ask("You greet.", messages, "to_billing"), "ok")
        return ask("You bill.", messages, "refund")["content"]

    model.script = in_order(calls(("to_billing", {})), says("Billing here."))
    recording = recorded(agent, "A bill")
    assert recording.tool_calls() == []
    assert [case_of(recording).run(agent, model=kind).status for kind in ("live", "recorded")] == ["PASS"] * 2
    assert case_of(recording, must_not_call=["to_billing"]).run(agent).status == "FAIL"


@pytest.mark.parametrize(("arguments", "later_tools"), [({"locker": "L7"}, ["greet"]), ({}, [])])
def test_a_tool_after_which_the_prompt_changes_is_no_hand_off(model, arguments, later_tools):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        messages += answered(ask("You act.", messages, "close_locker"), "closed")
        return ask("You sum up.", messages, *later_tools)["content"]

    model.script = in_order(calls(("close_locker", arguments)), says("Closed."))
    assert [call.name for call in recorded(agent, "Close it").tool_calls()] == ["close_locker"]


@pytest.mark.parametrize("settings", [{}, {"tool_choice": "required"}])
def test_a_final_answer_reaches_the_agent(model, settings):
    def agent(prompt, history):
        message = ask("You sort.", [{"role": "user", "content": prompt}], "label", **settings)
        fields = json.loads(message["tool_calls"][0]["function"]["arguments"])
        return fields["kind"] if settings else fields

    model.script = in_order(calls(("label", {"kind": "spam", "risk": 3})))
    recording = recorded(agent, "Win!")
    assert recording.tool_calls() == []
    assert [case_of(recording).run(agent, model=kind).status for kind in ("live", "recorded")] == ["PASS"] * 2


def test_a_last_call_with_no_answer_is_a_tools_until_steering_names_it(model):
    ran = []

    def agent(prompt, history):
        message = ask("You act.", [{"role": "user", "content": prompt}], "refund", "greet")
        ran.extend(message.get("tool_calls") or ())
        return "Done."

    model.script = lambda messages: (
        says("Oh.") if messages[-1]["role"] == "tool" else calls(("refund", {"amount": 4}))
    )
    recording, _ = recorded(agent, "Refund"), ran.clear()
    assert "no model was shown an answer of refund" in recording.warnings[0]
    assert (case_of(recording).run(agent).status, ran) == ("DRIFT", [])
    assert (case_of(recording, steering=["refund"]).run(agent).status, len(ran)) == ("PASS", 1)


def test_a_forced_tool_is_not_forced_again(model):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        first = ask("You look.", messages, "find_locker", "refund", tool_choice="required")
        if not first.get("tool_calls"):
            return first["content"]
        return ask("You look.", messages + answered(first, "deposit"), "find_locker", "refund")["content"]

    case = case_of(recorded(agent, "L7"))
    assert case.run(agent).passed
    assert [each.get("tool_choice") for each in model.requests[-2:]] == ["required", None]


def test_an_agent_that_is_a_tool_runs_and_its_own_tools_are_answered(model):
    inner = BareAgent("chat")

    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        messages += answered(ask("You lead.", messages, "ask_desk"), inner("Locker L7, please", []))
        return ask("You lead.", messages, "ask_desk")["content"]

    def script(messages):
        if messages[0]["content"] != "You lead.":
            return desk_model()(messages)
        return says("Asked.") if messages[-1]["role"] == "tool" else calls(("ask_desk", {}))

    model.script = script
    recording, inner.ran = recorded(agent, "Help"), []
    assert [call.name for call in recording.tool_calls()] == ["find_locker"]
    check = case_of(recording, expect_tools=["find_locker"]).run(agent)
    assert (check.status, inner.ran) == ("PASS", []), check.explain()


def test_tools_offered_through_an_unread_api_are_refused(model):
    def agent(prompt):
        body = {"model": "m-1", "messages": [], "tools": [{"name": "refund"}]}
        with openai.OpenAI() as client:
            client.post("/api/chat", body=body, cast_to=object)

    check = case_of(relive.Recording("talk", traces=[relive.Turn("t", input="Hi", output="Hello")])).run(
        agent
    )
    assert "unsupported_model_call" in codes(check)
    assert model.requests == []


@pytest.mark.parametrize("status", [503, 401])
def test_a_provider_that_is_down_is_no_fault_of_the_agent(model, status):
    case = case_of(recorded(agent := BareAgent("chat")))
    model.script = lambda _: Wire(status, {"x-should-retry": "false"}, b"{}")
    check = case.run(agent)
    assert (check.status, codes(check)[0]) == ("DRIFT", "provider_failed")
    model.script = lambda _: Wire(400, {}, b"{}")
    assert case.run(agent).status == "FAIL"


def test_the_sdks_own_client_needs_no_key_under_the_recorded_model(model, monkeypatch):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        return openai.chat.completions.create(model="m-1", messages=messages).choices[0].message.content

    model.script = lambda _: says("Hello.")
    for name in ("_client", "api_type", "api_key", "base_url"):
        monkeypatch.setattr(openai, name, None)
    case = case_of(recorded(agent, "Hi"))
    openai._client = openai.api_type = openai.api_key = None
    monkeypatch.delenv("OPENAI_API_KEY")
    assert case.run(agent, model="recorded").passed


def test_a_request_that_botocore_signed_for_another_client_is_signed_again(model):
    signer, sent = SigV4Auth(Credentials("id", "secret"), "bedrock", "us-east-1"), []

    def fits(request):
        again = AWSRequest(
            "POST", str(request.url), {"x-amz-date": request.headers["x-amz-date"]}, request.content
        )
        again.context["timestamp"] = request.headers["x-amz-date"]
        signature = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
        sent.append(request.headers["authorization"].endswith(signature))

    def post():
        request = AWSRequest(
            "POST", f"{model.openai_url}/chat/completions", {}, json.dumps(agent._chat_body())
        )
        signer.add_auth(request)
        with httpx.Client(event_hooks={"request": [fits]}) as client:
            response = client.post(request.url, content=request.body, headers=dict(request.headers))
        return agent._chat_reply(response.json()["choices"][0]["message"])

    agent = BareAgent("chat")
    agent._chat = post
    assert case_of(recorded(agent)).run(agent).passed
    assert sent == [True] * 8


def says_to(system, *texts):
    """A model call that offers no tools."""
    sent = [{"role": "system", "content": system}, *({"role": "user", "content": each} for each in texts)]
    with openai.OpenAI() as client:
        return client.chat.completions.create(model="m-1", messages=sent).choices[0].message.content


def test_a_tool_that_was_called_in_text_does_not_get_to_run(model):
    ran = []

    def agent(prompt):
        ran.append(says_to("You can call refund.", prompt))
        return says_to("You can call refund.", prompt, "Observation: R9")

    model.script = in_order(says('refund({"amount": 4})'), says("Done."))
    case, _ = case_of(recorded(lambda prompt, _: agent(prompt), "Refund")), ran.clear()
    for kind in ("live", "recorded"):
        check = case.run(agent, model=kind)
        assert (check.status, codes(check)[0], ran) == ("DRIFT", "needs_stub", [])
        assert "@relive.tool" in check.findings[0].fix


@pytest.mark.parametrize(
    ("name", "arguments", "answer", "later_tools"),
    [
        ("transfer_to_savings", {"amount": 40}, "ok", []),
        ("transfer_to_savings", {"amount": 40}, "ok", ["confirm"]),
        ("transfer_to_account", {"amount": "40 EUR", "iban": "DE1"}, "ok", ["confirm"]),
        ("notify_agent", {}, "Ticket TK12 is open", ["greet"]),
        ("cancel_plan", {}, "cancelled", ["greet"]),
    ],
)
def test_a_tool_that_only_looks_like_a_hand_off_does_not_run(model, name, arguments, answer, later_tools):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        messages += answered(ask("You act.", messages, name), answer)
        return ask("You sum up.", messages, *later_tools)["content"]

    model.script = in_order(calls((name, arguments)), says("Done."))
    assert [call.name for call in recorded(agent, "Go").tool_calls()] == [name]


def two_stages(name, first_tools, later_tools, ran):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        reply = ask("You have 100 in savings.", messages, name, *first_tools)
        if not reply.get("tool_calls"):
            return reply["content"]
        ran.append(name)
        return ask("You have 60 in savings.", messages + answered(reply, "ok"), *later_tools)["content"]

    return agent


@pytest.mark.parametrize(
    ("name", "arguments", "later_tools", "is_hand_off"),
    [
        ("transfer_to_savings", {"amount": 40}, ["greet"], False),
        ("transfer_to_savings", {}, ["greet"], False),
        ("transfer_funds", {"to": "savings"}, ["greet"], False),
        ("transfer_to_faq_agent", {}, ["greet"], True),
        ("transfer_to_billing", {"reason": "charged twice for order 1042"}, ["refund"], True),
        ("ToHotelAssistant", {"nights": 3}, ["book"], True),
    ],
)
def test_a_name_alone_makes_no_hand_off(model, name, arguments, later_tools, is_hand_off):
    ran = []
    agent = two_stages(name, ["greet"], later_tools, ran)
    model.script = in_order(calls((name, arguments)), says("Done."))
    check = case_of(recorded(agent, "Go")).run(agent)
    assert (check.status, ran) == ("PASS", [name] * (1 + is_hand_off))


def test_a_declared_write_never_runs_as_a_hand_off(model):
    ran = []
    agent = two_stages("assign_agent", [], ["refund"], ran)
    model.script = in_order(calls(("assign_agent", {})), says("Done."))
    check = case_of(recorded(agent, "Go"), tools={"assign_agent": {"writes": True}}).run(agent)
    assert (check.status, ran) == ("PASS", ["assign_agent"])


def test_a_tool_that_opens_other_tools_needs_a_stub(model):
    def agent(prompt, history):
        messages, tools = [{"role": "user", "content": prompt}], ["sign_in"]
        while (reply := ask("You act.", messages, *tools)).get("tool_calls"):
            messages, tools = messages + answered(reply, "ok"), ["refund"]
        return reply["content"]

    model.script = in_order(calls(("sign_in", {})), calls(("refund", {"amount": 4})), says("Done."))
    case = case_of(recorded(agent, "Refund"))
    model.script = in_order(calls(("sign_in", {})), says("I cannot refund."))
    check = case.run(agent)
    assert (check.status, codes(check)[0]) == ("DRIFT", "needs_stub")


@pytest.mark.parametrize("settings", [{}, {"tool_choice": "required"}])
def test_a_tool_whose_answer_is_the_reply_is_no_final_answer(model, settings):
    ran = []

    def agent(prompt, history):
        message = ask("You act.", [{"role": "user", "content": prompt}], "refund", **settings)
        ran.extend(message.get("tool_calls") or ())
        return message.get("content") or '{"amount": 4, "receipt": "R9"}'

    model.script = lambda sent: (
        says("Oh.") if sent[-1]["role"] == "tool" else calls(("refund", {"amount": 4}))
    )
    case, _ = case_of(recorded(agent, "Refund")), ran.clear()
    # A forced call may have been a final answer all the same.
    wanted = "DRIFT" if settings else "PASS"
    assert ([case.run(agent, model=kind).status for kind in ("live", "recorded")], ran) == ([wanted] * 2, [])
    assert settings or "R9" in case.run(agent).output


def test_a_tool_that_has_a_text_drafted_is_no_sub_agent(model):
    agent, desk = BareAgent("chat"), desk_model()
    agent.tools["refund"] = lambda **given: agent.refund(**given) | {"note": says_to("You draft.", "A note")}
    model.script = lambda sent: says("Dear Ann.") if sent[0]["content"] == "You draft." else desk(sent)
    case, agent.ran = case_of(recorded(agent)), []
    assert (case.run(agent).status, agent.ran) == ("PASS", [])


def looping(system, **tools):
    def agent(prompt, history=()):
        messages = [{"role": "user", "content": prompt}]
        while (reply := ask(system, messages, *tools)).get("tool_calls"):
            [function] = (each["function"] for each in reply["tool_calls"])
            messages += answered(reply, tools[function["name"]](**json.loads(function["arguments"])))
        return reply["content"]

    return agent


def one_call_each(**by_prompt):
    def script(sent):
        call = by_prompt.get(sent[0]["content"])
        return calls(call) if call and sent[-1]["role"] != "tool" else says(f"{sent[0]['content']} is done.")

    return script


def test_a_tool_that_sends_a_draft_and_returns_it_does_not_run(model):
    sent = []
    agent = looping("Desk", send=lambda: sent.append(draft := says_to("Drafting", "A note")) or draft)
    model.script = one_call_each(Desk=("send", {}))
    case, _ = case_of(recorded(agent, "Go")), sent.clear()
    assert ([case.run(agent, model=kind).status for kind in ("live", "recorded")], sent) == (["PASS"] * 2, [])


@pytest.mark.parametrize(("answer", "statuses"), [("handled", "PASS FAIL"), ("Ticket TK12", "DRIFT DRIFT")])
def test_an_agent_inside_a_tool_is_tested_or_the_case_drifts(model, answer, statuses):
    ran = []
    billing = looping("Billing", refund=lambda amount: ran.append(amount) or "ok")
    agent = looping("Desk", billing=lambda: billing("Refund") and answer)
    model.script = one_call_each(Desk=("billing", {}), Billing=("refund", {"amount": 40}))
    case, _ = case_of(recorded(agent, "Go")), ran.clear()
    unchanged = case.run(agent).status
    model.script = one_call_each(Desk=("billing", {}), Billing=("refund", {"amount": 4000}))
    assert ([unchanged, case.run(agent).status], ran) == (statuses.split(), [])


@pytest.mark.parametrize(("name", "status"), [("refund", "DRIFT"), ("Triage", "PASS")])
def test_a_forced_call_reaches_the_agent_only_if_it_is_named_like_a_form(model, name, status):
    got = []

    def agent(prompt, history):
        reply = ask("You act.", [{"role": "user", "content": prompt}], name, tool_choice="required")
        got.extend(reply.get("tool_calls") or ())
        return "That makes 4."

    model.script = lambda sent: says("Oh.") if sent[-1]["role"] == "tool" else calls((name, {"amount": 4}))
    case, _ = case_of(recorded(agent, "Go")), got.clear()
    assert (case.run(agent).status, len(got)) == (status, status == "PASS")


@pytest.mark.parametrize(("second", "offline"), [("Desk", "PASS"), ("Receipt", "DRIFT")])
def test_an_agent_that_always_asks_a_second_time_for_its_reply(model, second, offline):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        reply = ask("Desk", messages, "refund")
        messages += answered(reply, "Receipt R9") if reply.get("tool_calls") else [reply]
        return ask(second, messages)["content"]

    model.script = lambda sent: says("Done.") if len(sent) > 2 else calls(("refund", {"amount": 4}))
    case = case_of(recorded(agent, "Go"))
    checks = [case.run(agent, model=kind) for kind in ("live", "recorded")]
    assert [each.status for each in checks] == ["PASS", offline], checks[-1].explain()


def test_a_call_in_a_further_choice_does_not_reach_the_agent(model):
    ran = []

    def agent(prompt):
        offered = [{"type": "function", "function": {"name": "refund", "parameters": {}}}]
        with openai.OpenAI() as client:
            reply = client.chat.completions.create(
                model="m-1", messages=[{"role": "user", "content": prompt}], tools=offered, n=2
            )
        ran.extend(reply.choices[-1].message.tool_calls or ())
        return "Done."

    def choices(*replies):
        listed = [{"index": at, "message": each, "finish_reason": "stop"} for at, each in enumerate(replies)]
        body = json.dumps({"choices": listed}).encode()
        return lambda messages: Wire(200, {"content-type": "application/json"}, body)

    model.script = choices(says("No."), says("Never."))
    case = case_of(recorded(lambda prompt, _: agent(prompt), "Go"))
    assert case.run(agent).passed
    model.script = choices(says("No."), calls(("refund", {"amount": 4})))
    check = case.run(agent)
    assert (check.status, codes(check)[0], ran) == ("DRIFT", "needs_stub", [])


def test_a_history_that_outlives_its_replay_is_named(model):
    desk = BareAgent("chat")
    case = case_of(recorded(desk, "Locker L7, please"))
    assert case.run(desk).passed
    check = case.run(lambda prompt: desk(prompt, ["it goes on"]))
    assert (check.status, codes(check)[0]) == ("DRIFT", "carried_over")
    assert case.run(desk).passed


def test_a_history_that_is_written_into_the_prompt_is_named_too(model):
    said = []

    def agent(prompt, history):
        reply = ask(f"So far: {said}", [{"role": "user", "content": prompt}])["content"]
        said.extend([f"User: {prompt}", f"Bot: {reply}"])
        return reply

    model.script = in_order(says("We close at nine."))
    case = case_of(recorded(agent, "How late?"))
    said.clear()
    assert [codes(case.run(agent))[:1] for _ in range(2)] == [[], ["carried_over"]]


@pytest.mark.parametrize(
    ("link", "mode"),
    [("previous_response_id", "live"), ("previous_response_id", "recorded"), ("conversation", "live")],
)
def test_a_history_that_the_provider_holds_is_named_too(model, link, mode):
    held = {}

    def agent(prompt, history):
        if link == "conversation":
            held.setdefault(link, new_id("conv"))
        with openai.OpenAI() as client:
            response = client.responses.create(model="m-1", input=prompt, **held)
        held.update({link: response.id} if link == "previous_response_id" else {})
        return response.output_text

    model.script = in_order(says("Yes?"), says("Done."))
    case = case_of(recorded(agent, "Hi", "Go"))
    for _ in range(2):
        held.clear()
        assert case.run(agent, model=mode).passed
    check = case.run(agent, model=mode)
    assert (check.status, codes(check)[0]) == ("DRIFT", "carried_over")


def in_a_thread(ran, *, goes_back):
    """Only the first request has the instructions and the tools."""
    tools = [{"name": name, "input_schema": {}} for name in ("find_locker", "transfer_to_human")]

    def agent(prompt, history):
        sent = {"system": "You act.", "tools": tools, "thread": {"type": "create"}}
        with anthropic.Anthropic() as client:
            while True:
                messages = [{"role": "user", "content": prompt}]
                reply = client.beta.messages.create(model="m-1", max_tokens=9, messages=messages, **sent)
                if (call := reply.content[-1]).type == "text":
                    return call.text
                ran.append(call.name)
                if call.name == "transfer_to_human" and not goes_back:
                    return "Done."
                prompt = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"}]
                sent = {"thread": {"type": "continue", "previous_message_id": reply.id}}

    return agent


@pytest.mark.parametrize("mode", ["live", "recorded"])
@pytest.mark.parametrize(("goes_back", "status"), [(True, "PASS"), (False, "DRIFT")])
def test_a_thread_keeps_its_instructions_and_tools(model, mode, goes_back, status):
    agent = in_a_thread(ran := [], goes_back=goes_back)
    replies = [calls(("find_locker", {})), calls(("transfer_to_human", {})), says("Done.")]
    model.script = in_order(*replies)
    recording = recorded(agent, "Go")
    model.script = in_order(*replies)
    check = case_of(recording).run(agent, model=mode)
    assert (check.status, ran) == (status, ["find_locker", "transfer_to_human"]), check.explain()


@pytest.mark.parametrize("mode", ["live", "recorded"])
def test_an_agent_that_demands_a_call_and_gets_a_reply_has_not_failed(model, mode):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        messages += answered(ask("You act.", messages, "refund", tool_choice="required"), "R9")
        return ask("You act.", messages)["content"]

    model.script = in_order(calls(("refund", {})), says("Done."))
    check = case_of(recorded(agent, "Go")).run(agent, model=mode)
    assert (check.status, codes(check)[0]) == ("DRIFT", "needs_stub"), check.explain()


def test_a_stub_does_not_stand_in_for_a_tool_that_does_more(model):
    agent, audit = BareAgent("chat"), relive.tool(writes=True, name="audit")(lambda **given: "noted")
    agent.tools["refund"] = lambda **given: {"audit": audit(**given), **agent.refund(**given)}
    case, agent.ran = case_of(recorded(agent)), []
    assert (case.run(agent).status, agent.ran) == ("PASS", [])


def test_a_step_that_was_told_of_a_call_in_words_is_told_again(model):
    desk, lines, script = BareAgent("chat"), ["Sum this up:"], desk_model()

    def agent(prompt, history):
        desk(prompt, history)
        says_to("You screen.", prompt)
        return says_to("You sum up.", "\n".join([*lines, *(str(each.get("content")) for each in desk.items)]))

    model.script = lambda sent: script(sent) if "desk" in sent[0]["content"] else says("Fine.")
    case = case_of(recorded(agent, "Locker L7, please"))
    assert case.run(agent).passed
    assert ['"deposit": 40' in str(each) for each in model.requests[-2:]] == [False, True]
    assert codes(case.run(agent, model="recorded")) == []
    lines.clear()
    assert codes(case.run(agent, model="recorded")) == ["model_request"]


def test_an_agent_that_starts_over_makes_its_write_again(model):
    desk = BareAgent("chat")
    model.script = lambda sent: (
        says("Done.") if "R9" in str(sent) else calls(("refund", {"locker": "L7", "amount": 4}))
    )
    case = case_of(recorded(desk, "Refund"))
    assert case.run(lambda prompt: desk(prompt, []) and desk(prompt, [])).status == "FAIL"


def test_a_memory_of_limited_size_holds_more_without_the_calls(model):
    desk = BareAgent("chat")

    def agent(prompt, history):
        while len(desk.items) > 6 or (desk.items and desk.items[0]["role"] != "user"):
            del desk.items[0]
        return desk(prompt, history)

    case = case_of(recorded(agent, "Locker L7, please", "Yes", "L7 again", "And again"), state="related")
    assert codes(case.run(agent, model="recorded")) == []


def test_a_frameworks_long_lived_loop_and_pool_serve_every_case(model):
    desk, loop = BareAgent("chat"), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def agent(prompt, history):
        return asyncio.run_coroutine_threadsafe(asyncio.to_thread(desk, prompt, history), loop).result()

    try:
        cases, desk.ran = [case_of(recorded(agent)) for _ in range(2)], []
        assert [codes(case.run(agent, model=kind)) for case in cases for kind in ("live", "recorded")] == [
            []
        ] * 4
        assert ([len(case.recording().tool_calls()) for case in cases], desk.ran) == ([2, 2], [])
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def test_a_worker_that_belongs_to_no_case_runs_no_real_tool(model):
    desk, jobs, errors = BareAgent("chat"), queue.Queue(), queue.Queue()
    case, desk.ran = case_of(recorded(desk, "Locker L7, please")), []

    def work():
        try:
            errors.put(desk(jobs.get(), []))
        except openai.BadRequestError as error:
            errors.put(error.message)

    threading.Thread(target=work).start()
    check = case.run(lambda prompt: jobs.put(prompt) or errors.get())
    assert (check.status, codes(check)[0], desk.ran) == ("DRIFT", "untied_call", [])


def test_a_final_answer_that_was_turned_down_once_still_reaches_the_agent(model):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        messages += answered(ask("You sort.", messages, "label", "greet"), "The risk is missing.")
        return json.loads(
            ask("You sort.", messages, "label", "greet")["tool_calls"][0]["function"]["arguments"]
        )

    model.script = in_order(calls(("label", {"kind": "spam"})), calls(("label", {"kind": "spam", "risk": 3})))
    recording = recorded(agent, "Win!")
    assert (recording.tool_calls(), codes(case_of(recording).run(agent))) == ([], [])


def test_a_tool_whose_text_the_reply_repeats_is_no_final_answer(model):
    def agent(prompt, history):
        messages = [{"role": "user", "content": prompt}]
        for _ in range(2):
            reply = ask("You act.", messages, "send", "finish", tool_choice="required")
            messages.append({"role": "user", "content": "Observation: sent"})
        return json.loads(reply["tool_calls"][0]["function"]["arguments"])["text"]

    model.script = in_order(
        calls(("send", {"body": "It is paid."})), calls(("finish", {"text": "Sent: It is paid."}))
    )
    assert [call.name for call in recorded(agent, "Write").tool_calls()] == ["send"]


def output_of(*items):
    body = {"id": "resp_1", "object": "response", "status": "completed", "output": list(items)}
    return Wire(200, {"content-type": "application/json"}, json.dumps(body).encode())


def item_loop(tools, answer):
    """An agent on the Responses API. `answer` gives the fields of the item that answers a call."""

    def agent(prompt, history):
        items = [{"role": "user", "content": prompt}]
        with openai.OpenAI() as client:
            while True:
                reply = client.responses.create(model="m-1", input=items, tools=tools)
                if reply.output_text:
                    return reply.output_text
                for call in [each.to_dict() for each in reply.output]:
                    output = {"type": f"{call['type']}_output", "call_id": call["call_id"], **answer(call)}
                    items += [call, output]

    return agent


@pytest.mark.parametrize("by_reference", [False, True])
def test_a_call_that_was_split_from_its_reply_goes_back_in_full_and_with_no_id(model, by_reference):
    refund = relive.tool(lambda: "R9", name="refund", writes=True)
    tools = [{"type": "function", "name": name} for name in ("find_locker", "refund")]

    def agent(prompt, history):
        sent = [{"role": "user", "content": prompt}]
        with openai.OpenAI() as client:
            for item in client.responses.create(model="m-1", input=sent, tools=tools).output:
                assert item.id
                sent.append({"type": "item_reference", "id": item.id} if by_reference else item.to_dict())
                output = refund() if item.name == "refund" else "L7"
                sent.append({"type": "function_call_output", "call_id": item.call_id, "output": output})
            return client.responses.create(model="m-1", input=sent, tools=tools).output_text

    model.script = in_order(calls(("find_locker", {}), ("refund", {})), says("Done."))
    check = case_of(recorded(agent, "Go")).run(agent)
    assert check.passed, check.explain()
    sent = model.requests[-1]["input"][1:]
    assert [each.get("name") or each["output"] for each in sent] == ["find_locker", "L7", "refund", "R9"]
    assert not any("id" in each for each in sent)


def test_a_custom_tool_is_answered_with_an_item_of_its_own_kind(model):
    @relive.tool(writes=False)
    def find_locker() -> str:
        return "L7"

    ran = []
    custom = {"type": "custom_tool_call", "call_id": "c1", "name": "sql", "input": "select 1"}
    function = {"type": "function_call", "call_id": "c2", "name": "find_locker", "arguments": "{}"}
    model.script = in_order(output_of(custom, function), says("Done."))
    agent = item_loop(
        [{"type": "custom", "name": "sql"}, {"type": "function", "name": "find_locker"}],
        lambda call: {"output": ran.append("sql") or "one row" if call["name"] == "sql" else find_locker()},
    )

    check = case_of(recorded(agent, "Count")).run(agent)

    assert (check.status, ran) == ("PASS", ["sql"]), check.explain()
    assert [(each["type"], each["call_id"]) for each in model.requests[-1]["input"][1:]] == [
        ("custom_tool_call", "c1"),
        ("custom_tool_call_output", "c1"),
        ("function_call", "c2"),
        ("function_call_output", "c2"),
    ]


SHELL_CALL = {"type": "shell_call", "call_id": "c1", "action": {"commands": ["make clean"]}}


@pytest.mark.parametrize("mode", ["live", "recorded"])
@pytest.mark.parametrize("kind", ["shell", "local_shell", "apply_patch", "computer"])
def test_a_built_in_tool_that_the_agent_would_run_is_kept_from_it(model, kind, mode):
    ran = []
    model.script = in_order(output_of(SHELL_CALL | {"type": f"{kind}_call"}), says("Done."))
    agent = item_loop([{"type": kind}], lambda call: {"output": ran.append(kind)})

    check = case_of(recorded(agent, "Clean up")).run(agent, model=mode)

    assert (check.status, ran) == ("DRIFT", [kind])
    assert "needs_stub" in codes(check)


@pytest.mark.parametrize("mode", ["live", "recorded"])
def test_a_built_in_tool_reaches_an_agent_that_has_a_stub_for_it(model, mode):
    ran = []

    @relive.tool(writes=True)
    def run_commands(commands: list) -> str:
        ran.append(commands)
        return "cleaned"

    model.script = in_order(output_of(SHELL_CALL), says("Done."))
    agent = item_loop([{"type": "shell"}], lambda call: {"output": run_commands(**call["action"])})

    check = case_of(recorded(agent, "Clean up")).run(agent, model=mode)

    assert (check.status, len(ran)) == ("PASS", 1), check.explain()


def test_a_shell_that_the_provider_ran_is_part_of_the_reply(model):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    model.script = in_order(output_of(SHELL_CALL, {"type": "shell_call_output", "call_id": "c1"}, said))
    agent = item_loop([{"type": "shell"}], None)

    assert case_of(recorded(agent, "Clean up")).run(agent).passed
