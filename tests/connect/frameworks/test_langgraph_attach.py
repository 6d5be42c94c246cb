from typing import Annotated

import openai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelFallbackMiddleware, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolRuntime, tools_condition
from langgraph.types import Command, interrupt

import relive
from relive.messages.apis import api_at
from tests.connect.frameworks.kits import CreateAgent
from tests.connect.frameworks.shop import (
    GET,
    REFUND,
    Order,
    ask,
    chat_log,
    clerk,
    either_model,
    names,
    record,
    replay,
)
from tests.support.scripted_model import says

kit = CreateAgent()
TO_BILLING = ("to_billing", {})


def invoking(graph):
    return lambda prompt: graph.invoke({"messages": [("user", prompt)]})["messages"][-1].text


def with_own_tool_node(function, answer, then="think"):
    model = ChatOpenAI(model="gpt-4o-mini").bind_tools([function])

    def tools(state):
        asked = state["messages"][-1].tool_calls
        return {
            "messages": [ToolMessage(str(answer(call["args"])), tool_call_id=call["id"]) for call in asked]
        }

    graph = StateGraph(MessagesState).add_node(tools)
    graph.add_node("think", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition)
    return graph.add_edge("tools", then).compile()


@pytest.fixture
def team(shop):
    @tool
    def to_billing(
        state: Annotated[dict, InjectedState], call_id: Annotated[str, InjectedToolCallId]
    ) -> Command:
        """Hand over."""
        shop.ran.append("to_billing")
        messages = [*state["messages"], ToolMessage("Handed over", tool_call_id=call_id)]
        return Command(graph=Command.PARENT, goto="billing", update={"messages": messages})

    graph = StateGraph(MessagesState).add_node("clerk", kit.build([to_billing]), destinations=("billing",))
    return (
        graph.add_node("billing", kit.build([shop.refund], "You refund.")).add_edge(START, "clerk").compile()
    )


@either_model
def test_a_recorded_command_steers_without_running(team, shop, mode, model, tmp_path):
    run = invoking(relive.attach(team))
    recording = record(run, ask(TO_BILLING, REFUND))

    check = replay(relive.load_fixture(recording.to_fixture(tmp_path / "a.json")), run, model=mode)

    assert recording.tool_calls()[0].input == {}
    assert (check.status, shop.ran) == ("PASS", ["to_billing", "refund"]), check.explain()
    _, _, asking, answer, *_ = model.requests[-1]["messages"]
    assert asking["tool_calls"][0]["id"] == answer["tool_call_id"]


def test_a_chat_log_has_no_command_so_the_tool_must_be_named_as_steering(team, shop, tmp_path):
    imported = chat_log(record(invoking(relive.attach(team)), ask(TO_BILLING, REFUND)), tmp_path)
    shop.ran.clear()

    unsteered = replay(imported, invoking(relive.attach(team)))
    steered = replay(imported, invoking(relive.attach(team, steering=["to_billing"])), keys={"exact": True})

    assert unsteered.status == "DRIFT"
    assert 'steering=["to_billing"]' in unsteered.explain()
    assert (steered.status, shop.ran) == ("PASS", ["to_billing"]), steered.explain()


@either_model
def test_tool_classes_artifacts_runtimes_and_handled_errors(mode):
    ran = []

    class Search(BaseTool):
        name: str = "search"
        description: str = "Search."
        handle_tool_error: bool = True

        def _run(self, query: str, run_manager=None):
            ran.append(run_manager)
            raise ToolException(f"nothing on {query}")

    @tool(response_format="content_and_artifact")
    def fetch(page: int, runtime: ToolRuntime):
        """Fetch."""
        ran.append(runtime)
        return "a page", {"number": page}

    agent = relive.attach(kit.build([Search(), fetch]))

    def run(prompt):
        messages = agent.invoke({"messages": [("user", prompt)]})["messages"]
        return [(each.text, each.status, each.artifact) for each in messages if each.type == "tool"]

    recording = record(run, ask(("search", {"query": "hats"}), ("fetch", {"page": 2})))
    check = replay(recording, run, model=mode)

    assert recording.final_output() == [
        ("nothing on hats", "error", None),
        ("a page", "success", {"number": 2}),
    ]
    assert [call.input for call in recording.tool_calls()] == [{"query": "hats"}, {"page": 2}]
    assert (check.status, len(ran), all(ran)) == ("PASS", 2, True), check.explain()


def test_a_marked_handoff_tool_runs_and_is_not_recorded(shop):
    to_billing = tool(shop.get_order)
    to_billing.metadata = {"__handoff_destination": "billing"}
    run = invoking(relive.attach(kit.build([to_billing])))
    recording = record(run, ask(GET))

    assert replay(recording, run).passed
    assert (names(recording), shop.ran) == ([], ["get_order"] * 2)


def test_a_tool_that_middleware_adds_is_stubbed(shop):
    added = tool(shop.get_order)

    class Adding(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=[added]))

        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool=added))

    run = invoking(relive.attach(kit.build([], middleware=[Adding()])).with_config(tags=["kept"]))

    assert replay(record(run, ask(GET)), run).passed
    assert shop.ran == ["get_order"]


@either_model
def test_an_interrupt_in_a_tool_pauses_the_replay_too(shop, mode):
    def refund(order_id: str, amount: float) -> str:
        """Pay money back."""
        return shop.refund(order_id, amount) if interrupt(f"Pay {amount}?") else "refused"

    def run(prompt):
        agent = relive.attach(kit.build([refund], middleware=[], checkpointer=InMemorySaver()))
        config = {"configurable": {"thread_id": "1"}}
        (question,) = agent.invoke({"messages": [("user", prompt)]}, config)["__interrupt__"]
        return question.value + agent.invoke(Command(resume=True), config)["messages"][-1].text

    check = replay(record(run, ask(REFUND)), run, model=mode)

    assert (check.status, shop.ran) == ("PASS", ["refund"]), check.explain()
    assert check.output.startswith("Pay 40.0?")


def test_a_node_that_invokes_tools_itself_is_stubbed(shop):
    get_order = tool(shop.get_order)
    run = invoking(relive.attach(with_own_tool_node(get_order, get_order.invoke)))

    assert replay(record(run, ask(GET)), run, model="recorded").passed
    assert shop.ran == ["get_order"]


@pytest.mark.parametrize("then", ["think", END])
def test_a_node_that_calls_plain_functions_is_reported_and_kept_from_running(shop, then):
    relive.tool(name="get_order")(lambda order_id: "another function of the same name")
    run = invoking(
        relive.attach(with_own_tool_node(shop.get_order, lambda given: shop.get_order(**given), then))
    )
    with pytest.warns(UserWarning, match="cannot intercept the tool get_order"):
        recording = record(run, ask(GET))

    check = replay(recording, run)

    assert (check.status, shop.ran) == ("DRIFT", ["get_order"])
    assert "get_order cannot be intercepted" in check.explain()


def test_a_node_that_calls_decorated_functions_needs_no_report(shop):
    run = invoking(relive.attach(with_own_tool_node(shop.refund, lambda given: shop.refund(**given))))

    assert replay(record(run, ask(REFUND)), run).passed
    assert shop.ran == ["refund"]


def test_a_call_that_middleware_or_an_output_strategy_answers_needs_no_report(shop):
    @wrap_tool_call
    def refuse(request, handler):
        return ToolMessage("Not allowed", tool_call_id=request.tool_call["id"])

    output = ToolStrategy(Order, tool_message_content="Noted")
    run = invoking(relive.attach(kit.build([shop.get_order], middleware=[refuse], response_format=output)))

    check = replay(record(run, ask(GET, ("Order", {"id": "7", "placed": "2025-01-02"}))), run)

    assert (check.status, check.output, shop.ran) == ("PASS", "Noted", []), check.explain()


def test_a_fallback_model_takes_over_in_the_replay_too(shop, model):
    down = api_at("/responses").refuse(503, "overloaded", "overloaded")
    model.script = lambda messages: clerk(messages) if model.requests[-1]["model"] == "spare" else down
    fallback = ModelFallbackMiddleware(ChatOpenAI(model="spare"))
    run = invoking(relive.attach(kit.build([shop.refund], middleware=[fallback])))

    check = replay(record(run, ask(REFUND)), run, model="recorded")

    assert check.passed, check.explain()


def test_a_plain_client_in_a_node_is_captured_with_no_set_up():
    def think(state):
        return {"messages": [("ai", openai.OpenAI().responses.create(model="m", input=ask()).output_text)]}

    run = invoking(
        relive.attach(StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile())
    )

    check = replay(record(run, "Go"), run, model="recorded")

    assert check.passed, check.explain()


def test_a_providers_tool_is_reported_and_withheld(shop, model):
    run = invoking(relive.attach(create_agent("openai:gpt-4o", [shop.get_order, {"type": "web_search"}])))
    with pytest.warns(UserWarning, match="cannot intercept the tool web_search"):
        recording = record(run, ask(GET))

    assert replay(recording, run).status == "DRIFT"
    assert [len(request["tools"]) for request in model.requests] == [2, 2, 1, 1]


def test_structured_and_streamed_calls_inside_a_node_are_replayed(model):
    model.script = lambda messages: says('{"id": "7", "placed": "2025-01-02"}')
    chat = ChatOpenAI(model="gpt-4o-mini")

    def think(state):
        order = chat.with_structured_output(Order).invoke("Which?")
        streamed = "".join(chunk.text for chunk in chat.stream("Again?"))
        return {"messages": [("ai", f"{order!r} {streamed}")]}

    run = invoking(
        relive.attach(StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile())
    )

    check = replay(record(run, "Go"), run, model="recorded")

    assert (check.status, len(model.requests)) == ("PASS", 2), check.explain()


def test_code_between_streamed_steps_is_not_part_of_the_graph(shop):
    agent, own = relive.attach(kit.build([shop.refund])), tool(shop.get_order)

    def run(prompt):
        for _ in agent.stream({"messages": [("user", prompt)]}):
            own.invoke(GET[1])

    assert names(record(run, ask(REFUND))) == ["refund"]


def test_a_graph_that_is_not_compiled_is_refused():
    with pytest.raises(relive.ReliveError, match=r"pass graph\.compile\(\)"):
        relive.attach(StateGraph(MessagesState))
