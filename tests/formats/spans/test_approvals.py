"""A call that waits for a person, as real frameworks and their tracers show it."""

import json

import pydantic_ai as ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai.models.function import FunctionModel

from relive import ReplayCase, import_sessions
from relive.data.recording import APPROVAL_KEY
from relive.formats import langsmith
from relive.formats.spans import assemble, otlp
from tests.formats.spans.building import asks, calls, chat, document, recording, says, span, told, tool, user
from tests.formats.spans.test_langsmith_exports import Scripted

PROMPT, ORDER = "Ship order 12", {"order": 12}
REQUEST = asks(("c", "ship", ORDER))
SESSION = {"session.id": "s"}
CALL_ID = {"gen_ai.tool.call.id": "c"}


def status_of(recorded, times):
    def agent(prompt, tools):
        for _ in range(times):
            tools["ship"](ORDER)
        return "Done."

    case = ReplayCase.from_recording(recorded, effects="same", tools={"ship": {"writes": True}})
    return case.run(agent).status


def assert_decided(recorded, approved):
    [call] = recorded.tool_calls()
    assert (recorded.user_messages(), recorded.final_output()) == ([PROMPT], "Done.")
    assert (call.name, call.input, recorded.turn(0).error) == ("ship", ORDER, None)
    assert not [warning for warning in recorded.warnings if "miss" in warning]
    assert call.metadata[APPROVAL_KEY] == ("approved" if approved else "rejected")
    if approved:
        assert (call.output, call.error) == ("shipped", None)
        assert [status_of(recorded, times) for times in (0, 1, 2)] == ["FAIL", "PASS", "FAIL"]
    else:
        assert (call.level, bool(call.error), bool(call.output)) == ("WARNING", True, True)
        assert status_of(recorded, 0) == "PASS"


@pytest.mark.parametrize("decision", [True, False, ai.ToolDenied("Not before Monday")], ids=str)
@pytest.mark.parametrize("declared", [True, False])
def test_pydantic_ai(decision, declared):
    def ship(context: ai.RunContext, order: int) -> str:
        if not context.tool_call_approved:
            raise ai.ApprovalRequired
        return "shipped"

    parts = iter([ai.ToolCallPart("ship", ORDER, "c"), ai.TextPart("Done.")])
    agent = ai.Agent(
        FunctionModel(lambda *_: ai.ModelResponse([next(parts)])),
        tools=[ai.Tool(ship, requires_approval=declared)],
        output_type=[str, ai.DeferredToolRequests],
    )
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(export.SimpleSpanProcessor(exporter))
    agent.instrument = ai.InstrumentationSettings(tracer_provider=provider)
    results = ai.DeferredToolResults(approvals={"c": decision})
    agent.run_sync(message_history=agent.run_sync(PROMPT).all_messages(), deferred_tool_results=results)

    spans = otlp.read_protobuf(encode_spans(exporter.get_finished_spans()).SerializeToString())
    assert_decided(*assemble.recordings(spans), decision is True)


def as_sent(run):
    """A run as LangSmith's client encodes it."""
    from langsmith._internal._serde import dumps_json

    names = ("id", "name", "run_type", "start_time", "end_time", "inputs", "outputs", "error", "extra")
    fields = json.loads(dumps_json({name: getattr(run, name) for name in names}))
    return fields | {"child_runs": [as_sent(child) for child in run.child_runs]}


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("place", ["tool", "middleware"])
def test_langgraph(approved, place):
    def ship(order: int) -> str:
        """Ship it."""
        return "shipped" if place != "tool" or interrupt("May I?") == "yes" else "Left in the store"

    replies = [AIMessage("", tool_calls=[{"id": "c", "name": "ship", "args": ORDER}]), AIMessage("Done.")]
    guards = [HumanInTheLoopMiddleware({"ship": True})] if place == "middleware" else []
    agent = create_agent(
        Scripted(messages=iter(replies)), [ship], middleware=guards, checkpointer=InMemorySaver()
    )
    collector = RunCollectorCallbackHandler(_schema_format="original+chat")
    config = {"callbacks": [collector], "configurable": {"thread_id": "s"}}
    agent.invoke({"messages": [user(PROMPT)]}, config)
    decisions = {"decisions": [{"type": "approve" if approved else "reject"}]}
    agent.invoke(Command(resume=decisions if guards else "yes" if approved else "no"), config)

    spans = [each for run in collector.traced_runs for each in langsmith.read_spans(as_sent(run))]
    [recorded] = assemble.recordings(spans)
    assert_decided(recorded, approved)
    assert ("counts as rejected" in str(recorded.warnings)) == (place == "tool" and not approved)


def two_runs(paused, resumed, answer, extra=SESSION):
    """The tool's span in each of two traces is given by its attributes, and None leaves it out."""
    steps = [
        span(1, extra),
        chat(2, [user(PROMPT)], REQUEST, parent=1),
        span(4, extra, trace=2),
        chat(6, [user(PROMPT), REQUEST, told("c", answer)], says("Done."), trace=2, parent=4),
    ]
    if paused is not None:
        steps.append(tool(3, "ship", json.dumps(ORDER), extra=paused, parent=1))
    if resumed is not None:
        steps.append(tool(5, "ship", json.dumps(ORDER), extra=resumed, trace=2, parent=4))
    return steps


ADK_PAUSE = {"output.value": '{"error": "This tool call requires confirmation, please approve or reject."}'}
ADK_REFUSAL = {"output.value": '{"error": "This tool call is rejected."}', "error.type": "TOOL_ERROR"}
SHIPPED = {"output.value": "shipped"}


@pytest.mark.parametrize(
    ("paused", "resumed", "answer"),
    [
        pytest.param({}, SHIPPED, "shipped", id="openai-agents"),
        pytest.param({}, None, "Tool execution was not approved.", id="openai-agents-rejected"),
        pytest.param(CALL_ID | ADK_PAUSE, CALL_ID | SHIPPED, "shipped", id="adk"),
        pytest.param(CALL_ID | ADK_PAUSE, CALL_ID | ADK_REFUSAL, "no", id="adk-rejected"),
        pytest.param(None, None, {"denied": True}, id="vercel-rejected"),
    ],
)
@pytest.mark.parametrize("extra", [SESSION, {}], ids=["session", "no-session"])
def test_a_file_with_both_runs(paused, resumed, answer, extra, tmp_path):
    (tmp_path / "runs.json").write_text(json.dumps(document(*two_runs(paused, resumed, answer, extra))))
    assert_decided(*import_sessions(tmp_path / "runs.json"), answer == "shipped")


def test_the_arguments_of_a_paused_strands_call_are_not_its_answer():
    asking = [("gen_ai.tool.message", {"role": "tool", "content": json.dumps(ORDER), "id": "c"})]
    recorded = recording(tool(1, "ship", extra={"gen_ai.system": "strands-agents"}, events=asking))
    assert [(call.input, call.captured) for call in recorded.tool_calls()] == [(ORDER, False)]


def test_a_pause_that_is_never_resumed_is_a_miss_and_no_failure():
    failed = {"code": 2, "message": "GraphInterrupt((Interrupt(value='May I?'),))"}
    recorded = recording(
        span(1, {"input.value": PROMPT}, status=failed),
        tool(2, "ship", json.dumps(ORDER), parent=1, status=failed),
    )
    assert recorded.turn(0).error is None
    assert recorded.warnings == ["turn 1: ship paused and was never resumed, so its stub is a miss"]
    assert status_of(recorded, 1) != "PASS"


def test_a_new_message_after_a_pause_starts_a_turn():
    recorded = recording(
        *two_runs(CALL_ID | ADK_PAUSE, None, "")[:2],
        tool(3, "ship", json.dumps(ORDER), extra=CALL_ID | ADK_PAUSE, parent=1),
        chat(4, [user(PROMPT), REQUEST, told("c", "?"), user("Never mind")], says("Fine."), SESSION, trace=2),
    )
    assert recorded.user_messages() == [PROMPT, "Never mind"]


def test_the_answer_to_a_graphs_own_question_is_the_users_message():
    paused = [("exception", {"exception.type": "langgraph.errors.GraphInterrupt"})]
    recorded = recording(
        span(1, SESSION | {"input.value": "Plan a trip"}, events=paused),
        span(2, SESSION | {"input.value": '{"resume": "To Oslo", "goto": []}'}, trace=2),
    )
    assert recorded.user_messages() == ["Plan a trip", "To Oslo"]


@pytest.mark.parametrize("asked_again", [True, False])
def test_two_real_calls_stay_two(asked_again):
    """Neither has an answer, and the model gave both one id."""
    request = REQUEST if asked_again else asks(("c", "ship", ORDER), ("c", "ship", {"order": 13}))
    steps = [
        chat(1, [user(PROMPT)], request),
        tool(2, "ship", json.dumps(ORDER), extra=CALL_ID),
        tool(4, "ship", json.dumps(ORDER if asked_again else {"order": 13}), extra=CALL_ID),
    ]
    again = [chat(3, [user(PROMPT), request, told("c", None)], request)] if asked_again else []
    assert len(calls(recording(*steps, *again))) == 2
