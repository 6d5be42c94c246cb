"""Traces in which no span says what the turn was, or which tool a span ran."""

import json

import pytest

from tests.formats.spans.building import asks, calls, chat, recording, says, span, told, tool, user

BED = {"bed": 2}
SOWING = [user("Sow peas"), asks(("c1", "sow", BED)), told("c1", "3 rows")]
SOWN = [*SOWING, says("Sown.")]


def loop(parent=1):
    return [chat(10, SOWING[:1], SOWING[1], parent=parent), chat(20, SOWING, SOWN[-1], parent=parent)]


def exchanges(recorded):
    return [(turn.user_message(), turn.output) for turn in recorded.traces]


def test_each_user_message_of_a_trace_is_a_turn():
    watering = [*SOWN, user("Water them"), asks(("c2", "water", BED)), told("c2", "wet")]
    recorded = recording(
        span(1),
        *loop(),
        chat(25, [user("Write a title")], says("Peas"), parent=1),
        span(29, parent=1),
        chat(30, watering[:-2], watering[-2], parent=29),
        chat(40, watering, says("Watered."), parent=29),
    )
    assert exchanges(recorded) == [("Sow peas", "Sown."), ("Water them", "Watered.")]
    assert [[call.name for call in turn.tool_calls] for turn in recorded.traces] == [["sow"], ["water"]]
    assert len({turn.id for turn in recorded.traces}) == 2
    assert "2 user messages" in recorded.warnings[0]


def test_a_retry_inside_an_agents_run_is_no_turn():
    retry = chat(30, [*SOWN, user("Answer in French.")], says("Semé."), parent=1)
    recorded = recording(span(1, {"openinference.span.kind": "AGENT"}), *loop(), retry)
    assert (exchanges(recorded), recorded.warnings) == ([("Sow peas", "Semé.")], [])


def test_the_answer_to_a_call_in_text_is_no_turn():
    sent = [
        {"role": "system", "content": "Tools: sow"},
        user("Sow peas"),
        says('Action: sow\nInput: {"bed": 2}'),
    ]
    recorded = recording(
        span(1),
        chat(2, sent[:2], sent[2], parent=1),
        chat(3, [*sent, user('Observation: {"rows": 3}')], says("Sown."), parent=1),
    )
    assert exchanges(recorded) == [("Sow peas", "Sown.")]


def test_plain_calls_around_a_loop_are_neither_the_message_nor_the_reply():
    screen = chat(2, [user("Is this safe? Sow peas")], says("safe"), parent=1)
    recorded = recording(span(1), screen, *loop(), chat(30, [user("Write a title")], says("Peas"), parent=1))
    assert exchanges(recorded) == [("Sow peas", "Sown.")]
    assert f"taken from span {20:016x}" in recorded.warnings[0]


def test_a_choice_between_plain_calls_is_named():
    first, second = chat(2, [user("Peas?")], says("March.")), chat(3, [user("Shorten it")], says("Mar."))
    assert f"taken from span {3:016x}" in recording(first, second).warnings[0]


def test_mlflows_guardrail_is_known_in_the_genai_conventions():
    guardrail = span(30, {"gen_ai.operation.name": "GUARDRAIL"}, parent=1)
    recorded = recording(span(1), *loop(), guardrail, chat(31, [user("Safe?")], says("yes"), parent=30))
    assert (exchanges(recorded), recorded.warnings) == ([("Sow peas", "Sown.")], [])


def test_the_message_of_mlflows_responses_agent_is_found():
    given = {"request": {"input": [user("Sow peas")]}}
    agent = span(1, {"mlflow.spanType": '"AGENT"', "mlflow.spanInputs": json.dumps(given)})
    assert recording(agent).user_messages() == ["Sow peas"]


@pytest.mark.parametrize("is_traced_inside", [True, False])
@pytest.mark.parametrize(
    "given",
    [
        {"tool_name": "sow", "args": BED},
        {"name": "sow", "arguments": json.dumps(BED)},
        {"name": "sow", **BED},
        {"args": ["sow", BED], "kwargs": {}},
        {"call": SOWING[1]["tool_calls"][0]},
    ],
)
def test_a_dispatchers_span_is_the_call_that_it_ran(given, is_traced_inside):
    spans = [tool(11, "run_any", json.dumps(given), "3 rows", parent=1)]
    spans += [tool(12, "sow", json.dumps(BED), "3 rows", parent=11)] * is_traced_inside
    assert calls(recording(span(1), *loop(), *spans)) == [("sow", BED, "3 rows")]


def test_a_tool_that_only_logs_a_call_keeps_its_name():
    logged = tool(11, "audit", json.dumps({"tool": "sow", "args": BED}), "ok", parent=1)
    recorded = recording(span(1), *loop(), logged, tool(12, "sow", json.dumps(BED), "3 rows", parent=1))
    assert [call.name for call in recorded.tool_calls()] == ["audit", "sow"]
