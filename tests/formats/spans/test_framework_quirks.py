"""What single frameworks do to a trace, each beside the ordinary data that must not be taken for it."""

from json import dumps

import pytest

from relive import ReplayCase, import_sessions
from relive.data.errors import RecordedToolError
from tests.formats.spans.building import (
    CHAT,
    TOOL,
    asks,
    calls,
    chat,
    document,
    recording,
    says,
    span,
    told,
    tool,
    user,
)
from tests.support.chat_logs import write_lines

CITY = {"city": "Oslo"}
ASKING = asks(("c", "sky", CITY))
AGENT = {"openinference.span.kind": "AGENT"}
TRACEBACK = "Traceback (most recent call last):\n  File ..."


def imported(tmp_path, *spans):
    return list(import_sessions(write_lines(tmp_path / "spans.jsonl", map(document, spans))))


def loop(trace, question, answer):
    """A tool call and the reply to it, each model call a trace of its own."""
    history = [user(question), ASKING, told("c", answer)]
    return [chat(1, history[:1], ASKING, trace=trace), chat(1, history, says("done"), trace=trace + 1)]


def test_model_calls_with_no_session_are_linked_by_their_tool_calls(tmp_path):
    sessions = imported(tmp_path, *reversed(loop(1, "a", "rain")), *loop(3, "b", "sun"))
    assert [(each.user_messages(), calls(each)) for each in sessions] == [
        (["a"], [("sky", CITY, "rain")]),
        (["b"], [("sky", CITY, "sun")]),
    ]


def test_loops_that_look_alike_are_not_linked(tmp_path):
    assert len(imported(tmp_path, *loop(1, "a", "rain"), *loop(3, "a", "sun"))) == 4


def test_building_an_agent_is_no_session(tmp_path):
    spans = [span(1, name="create_agent shop"), tool(1, "create_agent", trace=2)]
    [only] = imported(tmp_path, *spans)
    assert only.tool_calls()[0].name == "create_agent"


def test_with_no_model_call_the_agents_own_messages_show_its_calls():
    messages = {"output.value": dumps({"messages": [user("a"), ASKING, told("c", "rain"), says("b")]})}
    assert calls(recording(span(1, AGENT | messages))) == [("sky", CITY, "rain")]

    loading_history = [span(1, AGENT), span(2, messages, parent=1), span(3, parent=1)]
    assert calls(recording(*loading_history)) == []


def test_a_transcript_gives_the_reply():
    recorded = recording(span(1, {"pydantic_ai.all_messages": dumps([user("a"), says("b")])}))
    assert (recorded.user_messages(), recorded.final_output()) == (["a"], "b")


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("system: Be brief.\nuser: Rain?", "Rain?"),
        ("developer: Be brief.\nHuman: Rain?", "Rain?"),
        ("System: Linux\nIt will not boot.", "System: Linux\nIt will not boot."),
        ("Sum this up.\nuser: hi", "Sum this up.\nuser: hi"),
    ],
)
def test_a_conversation_written_as_one_text(prompt, said):
    assert recording(span(1, CHAT | {"gen_ai.prompt": prompt})).user_messages() == [said]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("StartEvent(text='hi')", "Be kind: hi"),
        ("<shop.Request object at 0x7f>", "Be kind: hi"),
        (dumps({"inputs": {"messages": [user("hi")]}, "kwargs": {"name": "shop"}}), "hi"),
        (dumps({"messages": ["id='7' source='user' content=\"it's hi\" type='Text'"]}), "it's hi"),
        (dumps({"messages": ["Message(role=<Role.USER: 'user'>, blocks=[Text(text='hi')])"]}), "hi"),
        (dumps({"messages": ["role='system' content='hi'"]}), "Be kind: hi"),
        ("Point(x=1) raises. Why?", "Point(x=1) raises. Why?"),
    ],
)
def test_a_printed_object_is_not_what_the_user_said(given, said):
    spans = [span(1, {"input.value": given}), chat(2, [user("Be kind: hi")], says("a"), parent=1)]
    assert recording(*spans).user_messages() == [said]


def test_a_frameworks_own_steps_are_no_calls():
    names = ("FinalAnswerTool", "OpenAI._prepare_chat_with_tools", "CheckFinalAnswerTool")
    recorded = recording(*(tool(number, name) for number, name in enumerate(names, 1)))
    assert [call.name for call in recorded.tool_calls()] == ["CheckFinalAnswerTool"]


@pytest.mark.parametrize(("reason", "reply"), [("stop", "a"), (None, "ab")])
def test_of_several_choices_the_first_is_the_reply_but_pieces_are_joined(reason, reply):
    choices = [says(text) | {"finish_reason": reason} for text in "ab"]
    assert recording(chat(1, [user("hi")], choices)).final_output() == reply


def test_empty_arguments_that_flattening_dropped_come_from_the_whole_reply():
    flat = {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "hours"}
    [call] = recording(span(1, flat | {"output.value": dumps(asks(("c", "hours", {})))})).tool_calls()
    assert (call.name, call.input) == ("hours", {})


@pytest.mark.parametrize(("open_ended", "arguments"), [(False, {}), (True, None)])
def test_a_tool_with_no_parameters_was_called_with_none(open_ended, arguments):
    schema = {"tool.parameters": dumps({"properties": {}, "additionalProperties": open_ended})}
    assert calls(recording(tool(1, "hours", "None", "9-5", schema))) == [("hours", arguments, "9-5")]


@pytest.mark.parametrize(
    ("content", "answer"),
    [([{"text": "rain"}], "rain"), ([{"text": "a"}, {"text": "b"}],) * 2],
)
def test_a_call_reported_as_messages(content, answer):
    request = {"role": "tool", "parts": [{"type": "tool_call", "name": "sky", "arguments": CITY}]}
    response = {"role": "tool", "parts": [{"type": "tool_call_response", "response": content}]}
    messages = {"gen_ai.input.messages": dumps([request]), "gen_ai.output.messages": dumps([response])}
    events = [
        ("gen_ai.tool.message", {"content": dumps(CITY)}),
        ("gen_ai.choice", {"message": dumps(content)}),
    ]

    assert calls(recording(span(1, TOOL | messages, name="sky"))) == [("sky", CITY, answer)]
    assert calls(recording(span(1, TOOL, name="sky", events=events))) == [("sky", CITY, answer)]
    assert calls(recording(tool(1, "sky", dumps(CITY), dumps(content)))) == [("sky", CITY, content)]


def test_a_bedrock_answer_is_its_text():
    result = {"toolResult": {"toolUseId": "c", "content": [{"text": "rain"}]}}
    history = [user("hi"), ASKING, {"role": "user", "content": [result]}]
    assert calls(recording(chat(1, history, says("a")))) == [("sky", CITY, "rain")]


@pytest.mark.parametrize(
    "answer", ['{"a": "lo', '{"a": [1, ', '{"a": tr', '{"a": 1.', '["\\u00', '[{"a": 1}...']
)
def test_json_that_stops_short_was_not_captured(answer):
    assert not recording(tool(1, "sky", "{}", answer)).tool_calls()[0].captured


@pytest.mark.parametrize("answer", ['{"a": 1}\n{"a": 2}', '{"a": 1,}', '["ok" ish]'])
def test_other_text_that_starts_like_json_is_an_answer(answer):
    assert calls(recording(tool(1, "sky", "{}", answer))) == [("sky", {}, answer)]


def failure(message, stacktrace=None):
    thrown = {
        "exception.type": "TimeoutError",
        "exception.message": "slow",
        "exception.stacktrace": stacktrace,
    }
    return {
        "status": {"code": 2, "message": message},
        "events": [("exception", thrown)] if stacktrace else [],
    }


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        (failure("TimeoutError: slow", TRACEBACK), TimeoutError),
        (failure(f"TimeoutError('slow'){TRACEBACK}"), TimeoutError),
        (failure("slow", "TimeoutError: slow\n    at sky (shop.js:1)"), RecordedToolError),
    ],
)
def test_only_a_python_exception_is_raised_as_its_class(fields, kind):
    case = ReplayCase.from_recording(recording(tool(1, "sky", "{}", "{}", **fields)))
    with pytest.raises(kind, match=r"^slow$"):
        case.stubs().as_registry()["sky"]()


def test_a_failure_with_no_message_is_explained_by_its_answer():
    [call] = recording(tool(1, "sky", "{}", "no such city", {"gen_ai.tool.status": "error"})).tool_calls()
    assert (call.level, call.error) == ("ERROR", "no such city")


def test_arguments_beside_a_frameworks_options_are_unwrapped_only_on_evidence():
    given = {"input": CITY, "options": None}
    schema = {"tool.json_schema": dumps({"properties": {"city": {}}})}
    failed = span(2, TOOL | {"metadata.path": "tool.custom.sky.error"}, name="error", parent=1)
    replying = tool(3, "final_answer", extra={"metadata.class_name": "FinalAnswerTool"})

    assert calls(recording(tool(1, "sky", dumps(given), "a", schema), failed, replying)) == [
        ("sky", CITY, "a")
    ]
    assert calls(recording(tool(1, "sky", dumps(given), "a"))) == [("sky", given, "a")]


def test_the_error_stage_of_a_call_is_its_failure():
    stage = tool(1, "tool.custom.sky.error-1", extra={"tool.parameters": "{}", "exception.message": "slow"})
    [call] = recording(stage).tool_calls()
    assert (call.input, call.error, call.captured) == ({}, "slow", True)


def test_calls_that_googles_client_ran_itself():
    def step(role, kind, **fields):
        return {"role": role, "parts": [{kind: {"name": "sky", **fields}}]}

    history = [{"parts": [{"text": "hi"}]}]
    for city, response in (("Oslo", {"result": 4}), ("Atlantis", {"error": "no such city"})):
        history += [step("model", "function_call", args={"city": city})]
        history += [step("user", "function_response", response=response)]
    reply = {"candidates": [{"content": says("a")}], "automatic_function_calling_history": history}
    recorded = recording(chat(1, [user("hi")], reply))

    assert calls(recorded) == [("sky", CITY, 4), ("sky", {"city": "Atlantis"}, "no such city")]
    assert [call.level for call in recorded.tool_calls()] == ["DEFAULT", "ERROR"]


@pytest.mark.parametrize(
    ("attributes", "reply"),
    [
        ({"mastra.agent_run.output": dumps({"text": "a", "files": []})}, "a"),
        ({"output.value": dumps({"text": "a", "score": 0})}, {"text": "a", "score": 0}),
        (CHAT | {"output.value": "assistant: a"}, "a"),
        (CHAT | {"output.value": dumps({"finish_reason": "stop", "content": "a", "usage": {}})}, "a"),
    ],
)
def test_a_reply_inside_a_frameworks_result(attributes, reply):
    assert recording(span(1, attributes)).final_output() == reply
