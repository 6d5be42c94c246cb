import asyncio
import json
from typing import Annotated

import agents
import pydantic
import pydantic_ai
import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt

import relive
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI, wait
from tests.connect.frameworks.shop import GET, REFUND, ask, clerk, either_model, instead
from tests.decisions.deciding import by_prompt, case_of, found, record
from tests.support.accepting import command
from tests.support.scripted_model import calls, says

CHANGED, MISSING = ("FAIL", "changed_decision"), ("FAIL", "missing_decision")
sdk = OpenAIAgents()


class Triage(pydantic.BaseModel):
    action: str
    urgent: bool


def answering(model, *values):
    """A model that gives each value in turn, in whichever form it is asked for."""

    def script(messages):
        value = values[sum(each["role"] == "assistant" for each in messages)]
        tools = [each.get("function", each)["name"] for each in model.requests[-1].get("tools") or ()]
        return calls((tools[-1], value)) if tools else says(json.dumps(value))

    model.script = script


def openai_agent():
    return sdk.runner(relive.attach(sdk.build([], output_type=Triage)))


def pydantic_agent():
    return PydanticAI().runner(relive.attach(PydanticAI().build([], output_type=Triage)))


def tool_strategy():
    graph = relive.attach(CreateAgent().build([], response_format=ToolStrategy(Triage)))
    return lambda prompt: graph.invoke({"messages": [("user", prompt)]})["structured_response"]


def structured_output(method):
    router = ChatOpenAI(model="m").with_structured_output(Triage, method=method)

    def triage(state):
        return {"messages": [AIMessage(router.invoke(state["messages"]).model_dump_json())]}

    graph = relive.attach(StateGraph(MessagesState).add_node(triage).add_edge(START, "triage").compile())
    return lambda prompt: Triage.model_validate_json(
        graph.invoke({"messages": [("user", prompt)]})["messages"][-1].text
    )


@pytest.mark.parametrize(
    "build",
    [
        openai_agent,
        pydantic_agent,
        tool_strategy,
        lambda: structured_output("function_calling"),
        lambda: structured_output("json_schema"),
    ],
)
def test_an_output_of_which_the_application_makes_a_text(model, build):
    decide = build()

    def agent(prompt):
        return f"We {decide(prompt).action}."

    answering(model, {"action": "respond", "urgent": True})
    case = case_of(record(agent, "The site is down"))
    assert found(case.run(agent)) == found(case.run(agent, model="recorded")) == ("PASS",)
    answering(model, {"action": "respond", "urgent": False})
    check = case.run(agent)
    assert (found(check), str(check.findings[0].changes[0])) == (CHANGED, "urgent: true -> false")


@pytest.mark.parametrize("build", [pydantic_agent, tool_strategy])
def test_a_validation_retry_changes_nothing(model, build):
    decide, good = build(), {"action": "respond", "urgent": True}
    answering(model, {"action": "respond"}, good)
    case = case_of(record(lambda prompt: f"We {decide(prompt).action}.", "Help"))
    for values in ([good], [{"urgent": False}, good]):
        answering(model, *values)
        assert found(case.run(lambda prompt: f"We {decide(prompt).action}.")) == ("PASS",)


def test_hand_offs_must_be_the_recorded_ones(model, shop):
    team = sdk.team(shop)
    team.handoffs.append(sdk.build([shop.get_order], name="sales"))
    agent, to_billing = relive.attach(team), ("transfer_to_billing", {})
    handed, kept = (case_of(record(sdk.runner(agent), ask(*steps))) for steps in ([to_billing], []))

    assert handed.run(agent).passed
    model.script = instead(("transfer_to_sales", {}), ("get_order", {"order_id": "9"}))
    assert found(handed.run(agent))[:2] == CHANGED
    model.script = instead()
    assert found(handed.run(agent)) == MISSING
    model.script = instead(to_billing)
    assert found(kept.run(agent)) == ("FAIL", "unrecorded_decision")


@pytest.mark.parametrize("steering", [[], ["escalate"]])
def test_a_tool_that_sends_a_graph_on_is_a_hand_off(model, steering):
    @tool
    def escalate(call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Get a person."""
        return Command(goto="model", update={"messages": [ToolMessage("ok", tool_call_id=call_id)]})

    agent = relive.attach(CreateAgent().build([escalate]), steering=steering)
    case = case_of(record(CreateAgent().runner(agent), ask(("escalate", {}))))
    assert case.run(agent).passed
    model.script = instead()
    assert found(case.run(agent)) == MISSING


def screened(shop, stage, trips):
    """An agent with one guardrail, or with none if `trips` is None."""

    def screen(*_):
        if stage in ("input", "output"):
            return agents.GuardrailFunctionOutput(None, trips)
        output = agents.ToolGuardrailFunctionOutput
        return output.reject_content("No.") if trips else output.allow()

    agent = sdk.build([shop.get_order])
    holder = agent if stage in ("input", "output") else agent.tools[0]
    if trips is not None:
        setattr(holder, f"{stage}_guardrails", [getattr(agents, f"{stage}_guardrail")(screen)])
    return relive.attach(agent)


def catching(agent):
    def answer(prompt):
        try:
            return wait(sdk.run(agent, prompt))
        except (agents.InputGuardrailTripwireTriggered, agents.OutputGuardrailTripwireTriggered):
            return "I cannot help with that."

    return answer


@pytest.mark.parametrize("stage", ["input", "output", "tool_input", "tool_output"])
@pytest.mark.parametrize("trips", [True, False])
def test_a_guardrail_must_do_as_it_did(shop, stage, trips):
    case = case_of(record(catching(screened(shop, stage, trips)), ask(GET)))

    assert found(case.run(catching(screened(shop, stage, trips)))) == ("PASS",)
    assert found(case.run(screened(shop, stage, trips))) == ("PASS",)
    assert found(case.run(catching(screened(shop, stage, not trips))))[:2] == CHANGED
    removed = case.run(catching(screened(shop, stage, None)))
    assert (removed.status, removed.findings[0].cause) == ("FAIL", "the guardrail screen is missing")


def test_a_trip_is_a_crash_only_where_the_application_used_to_answer_it(shop):
    run = sdk.runner(screened(shop, "input", True))
    with relive.record("s") as session, pytest.raises(agents.AgentsException), session.turn(ask()):
        run(ask())
    answered = record(catching(screened(shop, "input", True)), ask())

    assert case_of(session.recording).run(lambda prompt: run(prompt)).passed
    assert found(case_of(answered).run(lambda prompt: run(prompt))) == ("FAIL", "crash")
    assert case_of(record(catching(screened(shop, "input", False)), ask())).run(run).status == "FAIL"


def test_a_tools_guardrail_is_owed_only_with_its_call(shop, model):
    agent = screened(shop, "tool_input", False)
    case = case_of(record(sdk.runner(agent), ask(GET)))
    model.script = instead()
    assert case.run(agent).passed


@either_model
@pytest.mark.parametrize("was_quick", [True, False])
def test_what_the_agent_did_beside_a_guardrail_that_tripped_is_chance(shop, model, mode, was_quick):
    is_quick, arrived = was_quick, asyncio.Event()

    class Slow(agents.AgentHooks):
        async def on_llm_end(self, *_):
            arrived.set()

    @agents.input_guardrail
    async def screen(*_):
        arrived.clear()
        await (asyncio.sleep(0) if is_quick else arrived.wait())
        return agents.GuardrailFunctionOutput(None, True)

    team = sdk.team(shop)
    team.input_guardrails, team.hooks = [screen], Slow()
    agent = catching(relive.attach(team))
    case = case_of(record(agent, ask(("transfer_to_billing", {}))))
    is_quick = not was_quick
    check = case.run(agent, model=mode)
    assert check.passed, check.explain()


def test_a_pause_that_is_gone_fails(shop):
    def agent(asks):
        refund = pydantic_ai.Tool(shop.refund, requires_approval=asks)
        return relive.attach(
            PydanticAI().build([refund], output_type=[str, pydantic_ai.DeferredToolRequests])
        )

    async def approving(prompt):
        careful = agent(True)
        paused = await careful.run(prompt)
        results = paused.output.build_results(approve_all=True)
        return (
            await careful.run(message_history=paused.all_messages(), deferred_tool_results=results)
        ).output

    case = case_of(record(lambda prompt: wait(approving(prompt)), ask(REFUND)))
    assert case.run(agent(True)).passed
    assert found(case.run(agent(False))) == MISSING
    unasked = case_of(record(PydanticAI().runner(agent(False)), ask(REFUND)))
    check = unasked.run(agent(True))
    assert found(check)[:2] == ("FAIL", "unrecorded_decision"), check.explain()


def test_a_node_that_no_longer_asks_is_no_pass_under_any_keys(tmp_path):
    def build(asks):
        def review(state):
            return {"messages": [AIMessage(f"Posted: {not asks or interrupt('Post it?')}")]}

        builder = StateGraph(MessagesState).add_node(review).add_edge(START, "review")
        return relive.attach(builder.compile(checkpointer=InMemorySaver()))

    def approving(prompt):
        graph, thread = build(True), {"configurable": {"thread_id": "t"}}
        graph.invoke({"messages": [("user", prompt)]}, thread)
        return graph.invoke(Command(resume=True), thread)["messages"][-1].text

    recording = record(approving, "Post it")
    assert case_of(recording).run(build(True)).passed
    assert found(case_of(recording).run(build(False))) == MISSING
    assert found(case_of(recording, decisions="any").run(build(False))) == ("DRIFT", "approval_skipped")
    recording.to_fixture(tmp_path / "s.recording.json")
    command("pin", tmp_path / "s.recording.json", "--to", tmp_path / "suite")
    assert "catch 1 of 1 break" in command("check", tmp_path / "suite").output


def test_check_tries_and_accept_keeps_hand_offs_and_guardrails(shop, model, tmp_path):
    def team(*guardrails):
        team = sdk.team(shop)
        team.input_guardrails = [agents.InputGuardrail(each, run_in_parallel=False) for each in guardrails]
        return relive.attach(team)

    def screen(*_):
        return agents.GuardrailFunctionOutput(None, False)

    suite, to_billing = tmp_path / "suite", calls(("transfer_to_billing", {}))
    model.script = by_prompt(clerk=to_billing, refund="Paid.")
    record(sdk.runner(team(screen)), "Refund me").to_fixture(tmp_path / "s.recording.json")
    command("pin", tmp_path / "s.recording.json", "--to", suite)
    checked = command("check", suite)
    assert (checked.exit_code, "catch 3 of 3 breaks" in checked.output) == (0, True), checked.output

    model.script = by_prompt(clerk=to_billing, refund="It is paid.")
    command("accept", suite, "--yes", agent=team(screen))
    [case] = relive.suite(suite)
    assert case.recording().final_output() == "It is paid."
    assert case.run(team(screen)).passed
    command("accept", suite, "--yes", agent=team())
    assert relive.suite(suite).run(team()).failed == 1
    command("accept", suite, "--yes", "--cause", "the guardrail screen is missing", agent=team())
    assert relive.suite(suite).run(team()).passed == 1
    model.script = lambda messages: clerk(messages, ask())
    assert relive.suite(suite).run(team()).failed == 1


def test_a_call_that_waits_for_approval_is_not_said_to_have_run():
    from pydantic_ai import Agent, DeferredToolRequests, Tool

    def repay(order_id: str) -> str:
        return "ok"

    with relive.record("repay") as session, session.turn("Repay me") as turn:
        turn.output = relive.attach(Agent("test", tools=[repay])).run_sync("Repay me").output
    careful = Agent(
        "test", tools=[Tool(repay, requires_approval=True)], output_type=[str, DeferredToolRequests]
    )
    check = relive.ReplayCase.from_recording(session.recording).run(relive.attach(careful))
    found = [each.code for each in check.findings]
    assert check.status == "DRIFT" and "approval_missing" in found and "unseen_call" not in found


def desks(choose, by="edge"):
    """A graph that goes to the desk that `choose` names, and comes back to choose again after "retry"."""
    builder = StateGraph(MessagesState).add_edge(START, "classify").add_edge("retry", "classify")
    for name in ("billing", "tech", "retry"):
        builder.add_node(name, lambda state: {"messages": [AIMessage("I will look.")]})
    builder.add_node("classify", lambda state: Command(goto=choose()) if by == "command" else {})
    if by == "edge":
        builder.add_conditional_edges("classify", lambda state: choose())
    elif by == "map":
        builder.add_conditional_edges("classify", lambda state: True, {True: choose()})
    elif by == "send":
        builder.add_conditional_edges("classify", lambda state: [Send(choose(), state)])
    elif by == "fixed":
        builder.add_edge("classify", choose())
    return relive.attach(builder.compile())


def invoking(graph):
    return lambda prompt: graph.invoke({"messages": [("user", prompt)]})["messages"][-1].text


@pytest.mark.parametrize("by", ["edge", "map", "send", "command"])
def test_a_graph_must_branch_as_it_did(by):
    case = case_of(record(invoking(desks(lambda: "billing", by)), "Charged twice"))
    for run in (invoking, lambda graph: graph):
        assert case.run(run(desks(lambda: "billing", by))).passed
        check = case.run(run(desks(lambda: "tech", by)))
        assert found(check) == CHANGED
        assert check.findings[0].cause == "the route from classify leads to tech in place of billing"
    assert found(case.run(desks(lambda: "tech", "fixed"))) == ("DRIFT", "unseen_decision")
    assert (
        case_of(case.recording(), ignore_decisions=["the route from classify"])
        .run(desks(lambda: "tech"))
        .passed
    )


def test_a_graph_may_loop_more_often(tmp_path):
    def going(*nodes):
        return desks(iter(nodes).__next__)

    record(invoking(going("retry", "billing")), "Help").to_fixture(tmp_path / "s.recording.json")
    command("pin", tmp_path / "s.recording.json", "--to", suite := tmp_path / "suite")
    assert "catch 2 of 2 breaks" in command("check", suite).output
    [case] = relive.suite(suite)
    ways = [("retry", "retry", "billing"), ("billing",), ("retry", "tech")]
    assert [case.run(going(*each)).status for each in ways] == ["PASS", "DRIFT", "FAIL"]
    command("accept", suite, "--yes", "--case", case.name, agent=lambda p: invoking(going("tech"))(p))
    assert [relive.suite(suite).run(going(each)).passed for each in ("tech", "billing")] == [1, 0]


def test_a_branch_that_dispatches_the_models_calls_leaves_reads_free(shop, model):
    read, llm = tool(shop.get_order), ChatOpenAI(model="m")
    builder = StateGraph(MessagesState).add_node("tools", ToolNode([read])).add_edge("tools", "model")
    builder.add_node("model", lambda state: {"messages": [llm.bind_tools([read]).invoke(state["messages"])]})
    builder.add_conditional_edges("model", lambda state: "tools" if state["messages"][-1].tool_calls else END)
    graph = relive.attach(builder.add_edge(START, "model").compile())
    case = case_of(record(invoking(graph), ask(GET)))
    model.script = instead()
    assert case.run(graph).passed
