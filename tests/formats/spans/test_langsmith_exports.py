"""Runs that the real SDK collects around a LangChain agent, and that its schema accepts."""

import json
import uuid

import langsmith as sdk
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langsmith.schemas import Run

from relive.formats import langsmith
from relive.formats.spans import assemble
from tests.formats.spans.building import calls


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def stock(wood: str) -> str:
    """Count the planks."""
    return "4"


def exported(run):
    fields = {name: getattr(run, name, None) for name in Run.model_fields if name != "child_runs"}
    checked = Run(**{name: value for name, value in fields.items() if value is not None})
    return json.loads(checked.model_dump_json()) | {
        "child_runs": [exported(child) for child in run.child_runs]
    }


def flattened(run):
    return [*(each for child in run["child_runs"] for each in flattened(child)), run | {"child_runs": None}]


@pytest.fixture(scope="module")
def root():
    asking = AIMessage("", tool_calls=[{"id": "c", "name": "stock", "args": {"wood": "oak"}}])
    agent = create_agent(Scripted(messages=iter([asking, AIMessage("4 planks.")])), [stock])
    collector = RunCollectorCallbackHandler(_schema_format="original+chat")  # As the LangSmith tracer has it.
    with sdk.tracing_context(enabled=False):
        agent.invoke(
            {"messages": [("user", "Oak?")]}, {"callbacks": [collector], "metadata": {"thread_id": "s"}}
        )
    return exported(collector.traced_runs[0])


@pytest.mark.parametrize("layout", [lambda run: [run], flattened, lambda run: [{"runs": flattened(run)}]])
def test_a_tree_a_list_or_a_page_of_runs_gives_the_turn(root, layout):
    documents = layout(root)
    assert all(map(langsmith.recognises, documents))
    [recorded] = assemble.recordings(span for each in documents for span in langsmith.read_spans(each))

    assert (recorded.session_id, recorded.warnings) == ("s", [])
    assert (recorded.user_messages(), recorded.final_output()) == (["Oak?"], "4 planks.")
    assert calls(recorded) == [("stock", {"wood": "oak"}, "4")]
    assert [message["role"] for message in recorded.generations()[1].input] == ["user", "assistant", "tool"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"outputs": {"output": "42"}}, ("42", True, None)),
        ({"outputs": {"output": None}}, (None, True, None)),
        ({"outputs": {"planks": 4}}, ({"planks": 4}, True, None)),
        ({"error": "KeyError('oak')"}, (None, True, "KeyError('oak')")),
        ({}, (None, False, None)),
    ],
)
def test_a_traced_function_keeps_its_answer(fields, expected):
    run_id, project = uuid.uuid4(), uuid.uuid4()
    known = {"id": run_id, "trace_id": run_id, "session_id": project, "start_time": "2025-01-31T09:30:00"}
    run = Run(name="stock", run_type="tool", inputs={"wood": "oak"}, **known, **fields)
    [recorded] = assemble.recordings(langsmith.read_spans(json.loads(run.model_dump_json())))

    [call] = recorded.tool_calls()
    assert (call.output, call.captured, call.error) == expected
    assert (recorded.session_id, call.input) == (str(run_id), {"wood": "oak"})


@pytest.mark.parametrize(
    ("text", "metadata", "arguments"),
    [
        ("{'wood': 'oak'}", {}, {"wood": "oak"}),
        ("{}", {}, {}),
        ("oak", {}, {"input": "oak"}),
        ('{"wood": "oak"}', {"ls_method": "traceable"}, {"input": '{"wood": "oak"}'}),
    ],
)
def test_arguments_that_langchain_kept_as_text(text, metadata, arguments):
    run = {"id": "r", "run_type": "tool", "inputs": {"input": text}, "extra": {"metadata": metadata}}
    [recorded] = assemble.recordings(langsmith.read_spans(run))
    assert recorded.tool_calls()[0].input == arguments


def test_a_run_straight_from_the_sdk_has_the_models_token_counts():
    outputs = {"llm_output": {"token_usage": {"prompt_tokens": 5, "completion_tokens": 1}}}
    [span] = langsmith.read_spans({"id": "r", "run_type": "llm", "outputs": outputs})
    assert span.observation.usage == {"input": 5, "output": 1, "total": 6}
