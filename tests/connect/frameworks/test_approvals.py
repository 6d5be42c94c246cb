"""A call that pauses for a person's decision, in every way that the frameworks have to ask."""

import json
from uuid import uuid4

import agents
import pydantic_ai as ai
import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic_ai.capabilities import HandleDeferredToolCalls

import relive
from relive.connect.attached_run import running_replay
from relive.data.recording import APPROVAL_KEY
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI, wait
from tests.connect.frameworks.shop import GET, REFUND, ask, instead, record

PROMPT = ask(GET, REFUND)
REASON = "Not this week."


class Way:
    """`start` and `resume` give the reply, or None and what it takes to resume."""

    def whole(self, agent, approved):
        async def answer(prompt):
            _, paused = await self.start(agent, prompt)
            return await self.resume(agent, paused, approved)

        return lambda prompt: wait(answer(prompt))


class NeedsApproval(Way):
    def build(self, shop, asks=True):
        agent = OpenAIAgents().build([shop.get_order])
        agent.tools.append(agents.function_tool(shop.refund, needs_approval=asks))
        return relive.attach(agent)

    async def start(self, agent, prompt):
        result = await agents.Runner.run(agent, prompt)
        return result.final_output, result

    async def resume(self, agent, paused, approved):
        state, [item] = paused.to_state(), paused.interruptions
        state.approve(item) if approved else state.reject(item, rejection_message=REASON)
        return (await agents.Runner.run(agent, state)).final_output


class Streamed(NeedsApproval):
    async def start(self, agent, prompt):
        result = agents.Runner.run_streamed(agent, prompt)
        async for _ in result.stream_events():
            pass
        return result.final_output, result


class RequiresApproval(Way):
    def tool(self, shop, asks):
        return ai.Tool(shop.refund, requires_approval=asks)

    def build(self, shop, asks=True):
        tools = [shop.get_order, self.tool(shop, asks)]
        return relive.attach(PydanticAI().build(tools, output_type=[str, ai.DeferredToolRequests]))

    async def start(self, agent, prompt):
        result = await agent.run(prompt)
        return result.output if isinstance(result.output, str) else None, result

    async def resume(self, agent, paused, approved):
        [call] = paused.output.approvals
        results = ai.DeferredToolResults(approvals={call.tool_call_id: approved or ai.ToolDenied(REASON)})
        return (await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)).output


class RaisesApprovalRequired(RequiresApproval):
    def tool(self, shop, asks):
        def refund(ctx: ai.RunContext, order_id: str, amount: float) -> str:
            if not ctx.tool_call_approved:
                raise ai.ApprovalRequired({"why": "money"})
            return shop.refund(order_id, amount)

        return relive.tool(writes=True)(refund)


class Middleware(Way):
    mode = "batched"

    def build(self, shop, asks=True):
        asking = HumanInTheLoopMiddleware({"refund": asks}, interrupt_mode=self.mode)
        return self.graph([shop.get_order, shop.refund], [asking])

    def graph(self, tools, middleware):
        return relive.attach(CreateAgent().build(tools, middleware=middleware, checkpointer=InMemorySaver()))

    async def start(self, agent, prompt):
        config = {"configurable": {"thread_id": uuid4().hex}}
        state = await agent.ainvoke({"messages": [("user", prompt)]}, config)
        return state["messages"][-1].text or None, config

    def answer(self, approved):
        return {"decisions": [PerCall().answer(approved)]}

    async def resume(self, agent, paused, approved):
        return (await agent.ainvoke(Command(resume=self.answer(approved)), paused))["messages"][-1].text


class PerCall(Middleware):
    mode = "per_call"

    def answer(self, approved):
        return {"type": "approve"} if approved else {"type": "reject", "message": REASON}


class InterruptInTool(Middleware):
    def build(self, shop, asks=True):
        @relive.tool(writes=True)
        def refund(order_id: str, amount: float) -> str:
            """Pay money back."""
            return shop.refund(order_id, amount) if interrupt(f"Pay {amount}?") else REASON

        return self.graph([shop.get_order, refund], [])

    def answer(self, approved):
        return approved


def ways(*kinds):
    return pytest.mark.parametrize("way", [kind() for kind in kinds], ids=lambda way: type(way).__name__)


GATES = (NeedsApproval, RequiresApproval, Middleware)
every_way = ways(*GATES, Streamed, RaisesApprovalRequired, PerCall, InterruptInTool)
either_decision = pytest.mark.parametrize("approved", [True, False], ids=["approved", "rejected"])


def alone(agent):
    """As when the agent itself is given to a run, but on the loop that the SDKs' connections belong to."""
    return lambda prompt, history: wait(agent.__relive_agent__(prompt, history))


def verdict(recording, agent, **options):
    tools = {"get_order": {"writes": False}, "refund": {"writes": True}}
    return relive.ReplayCase.from_recording(recording, effects="same", tools=tools).run(agent, **options)


def codes(check):
    return [(finding.kind, finding.code) for finding in check.findings]


@every_way
@either_decision
def test_a_pause_and_its_resumption_are_one_call_and_replay_as_decided(way, shop, approved, tmp_path):
    agent = way.build(shop)
    recording = relive.load_fixture(
        record(way.whole(agent, approved), PROMPT).to_fixture(tmp_path / "a.json")
    )
    ran = list(shop.ran)

    _, call = recording.tool_calls()
    assert ((call.name, call.input), call.metadata[APPROVAL_KEY]) == (
        REFUND,
        "approved" if approved else "rejected",
    )
    if not approved:
        assert (call.level, call.error) == ("WARNING", call.output)
        assert REASON in call.output
    for replayed, mode in [(way.whole(agent, approved), "recorded"), (alone(agent), "live")]:
        check = verdict(recording, replayed, model=mode)
        assert (check.status, codes(check), check.calls) == ("PASS", [], 2), check.explain()
        assert check.output == recording.final_output()
    other = verdict(recording, way.whole(agent, not approved), model="recorded")
    assert (other.status, codes(other)) == ("PASS", [("warning", "approval_differs")])
    assert verdict(recording, lambda prompt: "No.").passed != approved
    assert shop.ran == ran


@ways(*GATES, RaisesApprovalRequired, InterruptInTool)
def test_another_amount_in_an_approved_write_fails(way, shop, model):
    agent = way.build(shop)
    recording = record(way.whole(agent, True), PROMPT)
    model.script = instead(GET, ("refund", {"order_id": "7", "amount": 4000}))

    check = verdict(recording, alone(agent))

    assert check.status == "FAIL"
    assert "40 -> 4000" in check.explain()


@ways(*GATES)
def test_a_pause_with_no_recorded_decision_is_drift_unless_the_agent_decides(way, shop):
    free, asking = way.build(shop, asks=False), way.build(shop)
    recording = record(lambda prompt: wait(way.start(free, prompt))[0], PROMPT)

    for agent in (alone(asking), lambda prompt: wait(way.start(asking, prompt))[0]):
        check = verdict(recording, agent)
        assert (check.status, codes(check)[0], check.calls) == ("DRIFT", ("drift", "approval_missing"), 1)
    deciding = verdict(recording, way.whole(asking, True))
    assert (deciding.status, codes(deciding)) == ("PASS", [("warning", "approval_missing")])


@ways(*GATES)
@either_decision
def test_an_agent_that_no_longer_asks_does_not_pass(way, shop, approved):
    recording = record(way.whole(way.build(shop), approved), PROMPT)

    check = verdict(recording, alone(way.build(shop, asks=False)))

    assert (check.status, check.findings[0].code) == ("DRIFT" if approved else "FAIL", "approval_skipped")


@ways(*GATES)
@either_decision
def test_an_imported_decision_is_offered_to_the_runner(way, shop, approved):
    agent = way.build(shop)
    recording = record(way.whole(agent, approved), PROMPT)
    recording.turn(0).observations = recording.tool_calls()

    def never_resuming(prompt):
        assert wait(way.start(agent, prompt))[0] is None
        return wait(running_replay().resume())

    check = verdict(recording, never_resuming)

    assert (check.status, check.output) == ("PASS", recording.final_output()), check.explain()


@ways(*GATES)
def test_a_decision_from_a_later_message_is_the_agents_to_take(way, shop):
    agent = way.build(shop)

    def application(understands):
        waiting = []

        def answer(prompt):
            if waiting:
                return wait(way.resume(agent, waiting.pop(), prompt == "yes" or not understands))
            waiting.append(wait(way.start(agent, prompt))[1])
            return "Are you sure?"

        return answer

    recording = record(application(True), PROMPT, "no")

    assert codes(verdict(recording, application(True), model="recorded")) == []
    assert codes(verdict(recording, application(False)))[0] == ("violation", "approval_differs")


@either_decision
def test_a_handler_that_decides_in_mid_run_is_recorded(shop, approved):
    def decide(ctx, requests):
        return requests.build_results(approvals={call.tool_call_id: approved for call in requests.approvals})

    tools, handler = [ai.Tool(shop.refund, requires_approval=True)], HandleDeferredToolCalls(decide)
    run = PydanticAI().runner(relive.attach(ai.Agent("openai-chat:m", tools=tools, capabilities=[handler])))
    recording = record(run, ask(REFUND))

    [call] = recording.tool_calls()
    assert call.metadata[APPROVAL_KEY] == ("approved" if approved else "rejected")
    assert codes(verdict(recording, lambda prompt: run(prompt), model="recorded")) == []


def test_a_node_gets_its_recorded_answers_only_for_the_recorded_questions():
    def graph(second):
        def clerk(state):
            return {"messages": [("assistant", json.dumps([interrupt("Which size?"), interrupt(second)]))]}

        built = StateGraph(MessagesState).add_node(clerk).add_edge(START, "clerk")
        return relive.attach(built.compile(checkpointer=InMemorySaver()))

    def run(prompt):
        agent, config = graph("Which colour?"), {"configurable": {"thread_id": "1"}}
        for given in ({"messages": [("user", prompt)]}, Command(resume="M"), Command(resume="red")):
            state = agent.invoke(given, config)
        return state["messages"][-1].text

    recording = record(run, "A hat, please")

    assert verdict(recording, alone(graph("Which colour?"))).output == '["M", "red"]'
    assert verdict(recording, alone(graph("Gift wrap?"))).status == "DRIFT"
