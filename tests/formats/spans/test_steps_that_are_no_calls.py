"""Hand-offs, relayed messages, namespaces, and the loop that no span surrounds."""

import json
from importlib.metadata import EntryPoint

import pytest

from relive import FormatError
from relive.formats.spans import added_dialects
from tests.formats.spans.building import asks, calls, chat, recording, says, span, told, tool, user

SESSION = {"session.id": "s"}


@pytest.mark.parametrize(
    ("name", "arguments", "answer", "is_call"),
    [
        ("transfer_to_agent", {"agent_name": "sales"}, "{}", False),
        ("handoff_to_agent", {"agent_name": "sales", "message": "Yours"}, "ok", False),
        ("exit_loop", {}, "{}", False),
        ("transfer_to_sales", {}, '{"assistant": "Sales"}', False),
        ("transfer_back_to_lead", {}, "Successfully transferred back to lead", False),
        ("transfer_to_sales", {}, '{"graph": "__parent__", "goto": "sales"}', False),
        ("transfer_to_agent", {"queue": "complaints"}, "queued", True),
        ("transfer_to_savings", {"amount": 5}, "Successfully transferred to savings", True),
        ("transfer_to_human_agents", {"summary": "Angry"}, "Transfer successful", True),
    ],
)
@pytest.mark.parametrize("has_span", [True, False])
def test_a_handoff_is_told_from_a_tool_of_a_like_name(name, arguments, answer, is_call, has_span):
    request = asks(("c", name, arguments))
    traced = [tool(2, name, json.dumps(arguments), answer)] if has_span else []
    recorded = recording(
        chat(1, [user("hi")], request), *traced, chat(3, [user("hi"), request, told("c", answer)], says("Hi"))
    )
    assert [call.name for call in recorded.tool_calls()] == ([name] if is_call else [])


def test_a_transfer_to_an_agent_of_the_trace_is_a_handoff():
    agent = span(2, {"gen_ai.operation.name": "invoke_agent"}, name="invoke_agent Sales Desk")
    assert calls(recording(tool(1, "transfer_to_sales_desk", "{}", "ok"), agent)) == []


def response(number, sent, output, **fields):
    values = {"input.value": json.dumps({"input": sent}), "output.value": json.dumps({"output": output})}
    return span(number, {"openinference.span.kind": "LLM"} | values | fields)


@pytest.mark.parametrize("span_name", [None, "purge", "mail.purge"])
def test_a_call_keeps_its_namespace(span_name):
    call = {
        "type": "function_call",
        "call_id": "c",
        "namespace": "mail",
        "name": "purge",
        "arguments": '{"days":9}',
    }
    answer = {"type": "function_call_output", "call_id": "c", "output": "gone"}
    flat = "llm.output_messages.0.message.tool_calls.0.tool_call."
    flattened = {f"{flat}id": "c", f"{flat}function.name": "purge", f"{flat}function.arguments": '{"days":9}'}
    traced = [tool(2, span_name, '{"days": 9}', "gone")] if span_name else []
    recorded = recording(
        response(1, [user("Tidy")], [call], **flattened),
        *traced,
        response(3, [user("Tidy"), call, answer], [says("Done.")]),
    )
    assert calls(recorded) == [("mail.purge", {"days": 9}, "gone")]


def test_a_custom_tools_call_is_read():
    call = {"type": "custom_tool_call", "call_id": "c", "name": "shell", "input": "ls -a"}
    answer = {"type": "custom_tool_call_output", "call_id": "c", "output": ". .."}
    steps = response(1, [user("Look")], [call]), response(2, [user("Look"), call, answer], [says("Empty.")])
    assert calls(recording(*steps)) == [("shell", {"input": "ls -a"}, ". ..")]


PICTURE = [{"type": "text", "text": "From the tool:"}, {"type": "image_url", "image_url": {"url": "data:,x"}}]


@pytest.mark.parametrize("relayed", [PICTURE, "For context:[front] said: Hello"], ids=["image", "adk"])
def test_what_only_travels_in_the_users_role_is_not_the_users(relayed):
    request = asks(("c", "screenshot", {}))
    history = [user("What is on screen?"), request, told("c", "See below"), user(relayed)]
    recorded = recording(
        chat(1, history[:1], request, SESSION), chat(2, history, says("A map."), SESSION, trace=2)
    )
    assert (recorded.user_messages(), len(recorded.tool_calls())) == (["What is on screen?"], 1)
    assert recording(chat(1, history, says("A map."))).user_messages() == ["What is on screen?"]


def test_the_users_own_picture_starts_a_turn():
    history = [user("Hello"), says("Hi"), user(PICTURE)]
    assert recording(chat(1, history, says("A map."))).user_messages() == ["From the tool:"]


@pytest.mark.parametrize("traces", [(1, 1, 1), (1, 2, 3), (1, 1, 2), (1, 2, 2)], ids=str)
@pytest.mark.parametrize("parent", [None, 99])
def test_a_loop_with_no_span_around_it_has_each_call_once(traces, parent):
    request = asks(("c", "refund", {"order": 4}))
    first, second, third = ({"trace": trace, "parent": parent, "extra": SESSION} for trace in traces)
    recorded = recording(
        chat(1, [user("Refund 4")], request, **first),
        tool(2, "refund", '{"order": 4}', "paid", **second),
        chat(3, [user("Refund 4"), request, told("c", "paid")], says("Done."), **third),
    )
    assert (recorded.user_messages(), recorded.final_output()) == (["Refund 4"], "Done.")
    assert calls(recorded) == [("refund", {"order": 4}, "paid")]


@pytest.mark.parametrize(("answer", "error"), [(None, "TimeoutError"), ("Too slow", "Too slow")])
def test_an_error_type_marks_a_failed_call(answer, error):
    [call] = recording(tool(1, "ping", "{}", answer, {"error.type": "TimeoutError"})).tool_calls()
    assert (call.level, call.error, call.captured) == ("ERROR", error, True)


def test_what_is_not_read_is_kept_or_named():
    reply = {"choices": [{"message": says("Yes")}, {"message": says("No")}]}
    recorded = recording(chat(1, [user("Well?")], reply, events=[("cache.miss", {"region": "eu"})]))
    assert recorded.generations()[0].metadata["relive.events"] == [{"name": "cache.miss", "region": "eu"}]
    assert "the choices after the first" in recorded.warnings[0]


def acme(name, attributes):
    return {"gen_ai.tool.name": name, "input.value": attributes["acme.in"], "output.value": "ok"}


def test_another_package_adds_a_dialect(monkeypatch):
    entry = EntryPoint("acme", f"{__name__}:acme", "relive.span_dialects")
    monkeypatch.setattr(added_dialects, "_entries", lambda: [entry])
    assert calls(recording(span(1, {"acme.in": '{"a": 1}'}, name="add"))) == [("add", {"a": 1}, "ok")]
    with pytest.raises(FormatError, match=r"dialect 'acme' failed \(KeyError"):
        recording(span(1))
