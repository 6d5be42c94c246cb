from json import dumps

import pytest

from relive import ReplayCase, StubMissError
from relive.data.recording import Observation
from relive.formats.spans.tools import unwrap_call
from tests.formats.spans.building import asks, calls, chat, recording, says, span, told, tool, user

CITY = {"city": "Oslo"}
MESSAGE = {"content": "rain", "tool_call_id": "c"}


def only_call(*spans):
    [call] = recording(*spans).tool_calls()
    return call


@pytest.mark.parametrize(
    "name", ["execute_tool sky", "running tool: sky", "tool.sky", "Tool: sky", "sky.tool", "tools/call sky"]
)
def test_a_prefix_is_taken_off_the_name(name):
    assert only_call(tool(1, name)).name == "sky"


@pytest.mark.parametrize("name", ["tool_search", "toolbox.open", "mcp__sky__get", "Web-Search"])
def test_a_real_name_is_kept(name):
    assert only_call(tool(1, name)).name == name


@pytest.mark.parametrize(
    "arguments",
    [
        CITY,
        dumps(dumps(CITY)),
        repr(CITY),
        dumps({"args": [], "kwargs": CITY}),
        dumps({"args": [], "sanitize_inputs_outputs": False, "kwargs": CITY}),
        dumps({"input": CITY}),
        dumps({"kwargs": CITY}),
        dumps({"input_str": repr(CITY), "tags": [], "inputs": CITY, "kwargs": {}}),
        dumps({"name": "sky", "args": CITY, "id": "c", "type": "tool_call"}),
    ],
)
def test_arguments_are_unwrapped(arguments):
    assert only_call(tool(1, "sky", arguments)).input == CITY


@pytest.mark.parametrize(
    "arguments", [{"note": "[4]", "bin": "12"}, {"input": dumps(CITY)}, {"args": ["-l"]}]
)
def test_only_the_outer_layer_of_arguments_is_decoded(arguments):
    assert only_call(tool(1, "sky", dumps(arguments))).input == arguments


def test_a_literal_is_never_evaluated(tmp_path):
    call = only_call(tool(1, "sky", f"{{'city': open({str(tmp_path / 'ran')!r}, 'w')}}"))
    assert call.input is None
    assert not (tmp_path / "ran").exists()


def test_a_real_parameter_called_input_is_kept():
    nested = {"input": CITY}
    schema = {"tool.parameters": dumps({"properties": {"input": {}}})}
    requested = chat(1, [user("hi")], asks(("c", "sky", nested)))

    assert only_call(requested, tool(2, "sky", dumps(nested))).input == nested
    assert only_call(tool(1, "sky", dumps(nested), extra=schema)).input == nested
    assert only_call(tool(1, "sky", extra={"gen_ai.tool.call.arguments": dumps(nested)})).input == nested


def test_positional_arguments_are_named_by_the_schema_or_warned_of():
    given = dumps({"args": ["Oslo"], "kwargs": {"days": 2}})
    schema = {"tool.parameters": dumps({"properties": {"city": {}, "days": {}}})}
    assert only_call(tool(1, "sky", given, extra=schema)).input == {"city": "Oslo", "days": 2}

    unnamed = recording(tool(1, "sky", given, "rain"))
    assert calls(unnamed) == [("sky", {"args": ["Oslo"], "days": 2}, "rain")]
    assert "unnamed arguments" in unnamed.warnings[-1]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("rain", "rain"),
        ('"rain"', "rain"),
        (dumps(dumps(CITY)), dumps(CITY)),
        ("", ""),
        ("null", None),
        ("42", 42),
        ("007", "007"),
        ("1.10", "1.10"),
        ("left\x00right", "left\x00right"),
        (repr({"wet": True}), {"wet": True}),
        (dumps({"type": "tool", **MESSAGE}), "rain"),
        (dumps({"lc": 1, "id": ["ToolMessage"], "kwargs": MESSAGE}), "rain"),
        (dumps({"output": {"type": "tool", **MESSAGE}, "kwargs": {}}), "rain"),
        (dumps({"id": "c", "name": "sky", "response": CITY}), CITY),
        (dumps({"type": "function_result", "call_id": "c", "result": "rain"}), "rain"),
        (dumps({"output": "rain"}), {"output": "rain"}),
    ],
)
def test_answers_are_unwrapped(given, expected):
    call = only_call(tool(1, "sky", "{}", given))
    assert (call.output, call.captured) == (expected, True)


def test_an_answer_declared_as_text_stays_text():
    assert only_call(tool(1, "sky", "{}", "[1]", {"output.mime_type": "text/plain"})).output == "[1]"


@pytest.mark.parametrize("answer", [None, "__REDACTED__", '{"rows": [1, 2'])
def test_a_cut_answer_warns_and_is_a_miss(answer):
    cut = tool(
        1, "sky", dumps(CITY), answer, {"output.mime_type": "application/json"}, droppedAttributesCount=2
    )
    recorded = recording(cut)

    assert any("answer of sky was not captured" in warning for warning in recorded.warnings)
    with pytest.raises(StubMissError):
        ReplayCase.from_recording(recorded).stubs().as_registry()["sky"](**CITY)


def test_a_failed_call_keeps_its_error():
    thrown = [("exception", {"exception.type": "TimeoutError", "exception.message": "slow"})]
    call = only_call(tool(1, "sky", "{}", status={"code": 2}, events=thrown))
    assert (call.level, call.error, call.captured) == ("ERROR", "TimeoutError: slow", True)


def test_a_plain_observation_can_be_unwrapped():
    call = Observation("1", "TOOL", "tool.sky", input=repr(CITY), output={"type": "tool", **MESSAGE})
    unwrap_call(call)
    assert (call.name, call.input, call.output, call.call_id) == ("sky", CITY, "rain", "c")


def test_a_span_around_the_same_call_counts_once():
    layers = [tool(1, "sky", dumps(CITY)), span(2, parent=1), tool(3, "sky", dumps(CITY), "rain", parent=2)]
    assert calls(recording(*layers, tool(4, "execute_tool (merged)", "{}", "{}"))) == [("sky", CITY, "rain")]


def test_another_call_inside_a_tool_is_kept():
    recorded = recording(tool(1, "sky", dumps(CITY), "a"), tool(2, "sky", '{"city": "Rome"}', "b", parent=1))
    assert [call.output for call in recorded.tool_calls()] == ["a", "b"]


def test_a_plain_span_is_a_call_if_the_model_asked_for_it():
    plain = span(2, {"input.value": repr(CITY), "output.value": "rain"}, name="sky")
    recorded = recording(chat(1, [user("hi")], asks(("c", "sky", CITY))), plain)
    assert calls(recorded) == [("sky", CITY, "rain")]


def test_a_call_with_a_span_for_each_stage_counts_once():
    chose = span(1, {"openinference.span.kind": "AGENT", "tool.name": "Sky", "tool.parameters": dumps(CITY)})
    stages = [
        tool(number, f"tool.weather.sky.{stage}-{number}", None, answer, parent=1)
        for number, stage, answer in ((2, "start", None), (3, "success", "rain"), (4, "finish", None))
    ]
    assert calls(recording(chose, *stages)) == [("Sky", CITY, "rain")]


def test_calls_that_only_messages_show_pair_with_the_answer_that_follows():
    history, spans = [user("hi")], []
    for number, city in enumerate(("Oslo", "Rome"), 1):
        request = asks(("same-id", "sky", {"city": city}))
        spans.append(chat(number, history, request))
        history = [*history, request, told("same-id", dumps([city]))]
    expected = [("sky", {"city": city}, dumps([city])) for city in ("Oslo", "Rome")]

    assert calls(recording(*spans, chat(3, history, says("done")))) == expected
    assert calls(recording(chat(3, history, says("done")))) == expected


def test_parallel_calls_never_swap_answers():
    request = asks(("a", "sky", CITY), ("b", "sky", {"city": "Rome"}))
    recorded = recording(
        chat(1, [user("hi")], request),
        tool(2, "sky", dumps({"args": ["Rome"], "kwargs": {}}), "sun"),
        tool(3, "sky", dumps({"args": ["Oslo"], "kwargs": {}}), "rain"),
    )
    assert calls(recorded) == [("sky", {"city": "Rome"}, "sun"), ("sky", CITY, "rain")]

    unknown = recording(
        chat(1, [user("hi")], request), tool(2, "sky", None, "sun"), tool(3, "sky", None, "rain")
    )
    assert [call.input for call in unknown.tool_calls()] == [None, None]


@pytest.mark.parametrize("name", ["final_result", "final_result_City", "StructuredOutput"])
def test_structured_output_is_the_reply_and_no_call(name):
    wrong, right = asks(("b", name, {})), asks(("c", name, CITY))
    recorded = recording(
        chat(1, [user("hi")], wrong), chat(2, [user("hi"), wrong, told("b", "Fix it")], right)
    )
    assert (calls(recorded), recorded.final_output()) == ([], CITY)


@pytest.mark.parametrize("name", ["final_answer", "final_output"])
def test_a_tool_of_such_a_name_is_a_call_if_the_model_went_on_from_its_answer(name):
    history = [user("hi"), asks(("c", name, CITY)), told("c", "filed")]
    traced = recording(chat(1, history[:1], history[1]), chat(2, history, says("Done")))
    transcript = recording(span(1, {"output.value": dumps([*history, says("Done")])}))
    assert calls(traced) == calls(transcript) == [(name, CITY, "filed")]


def test_a_transcript_may_end_on_the_word_that_the_reply_was_taken():
    history = [user("hi"), asks(("c", "final_result", CITY)), told("c", "Final result processed.")]
    assert calls(recording(span(1, {"output.value": dumps(history)}))) == []


def test_a_handoff_is_no_call():
    request = asks(("c", "transfer_to_billing", {}))
    spans = [
        chat(1, [user("hi")], request),
        tool(2, "handoff to Billing"),
        chat(3, [user("hi"), request, told("c", "{}")], says("Billing here")),
    ]
    assert calls(recording(*spans)) == []
