"""Once a framework is attached, it does not matter how the application reaches an agent."""

import agents
import openai
import pytest
from langgraph.func import entrypoint
from pydantic_ai.agent import WrapperAgent

import relive
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI, wait
from tests.connect.frameworks.shop import (
    GET,
    REFUND,
    STOCK,
    ask,
    either_model,
    instead,
    names,
    record,
    replay,
)

sdk, ai, graphs = OpenAIAgents(), PydanticAI(), CreateAgent()
TO_BILLING = ("transfer_to_billing", {})


@pytest.fixture(params=[sdk, ai, graphs], ids=lambda kit: type(kit).__name__)
def kit(request):
    relive.attach(request.param.build([]))
    return request.param


def holds(run, shop, *prompts, mode="live"):
    """The names of the recorded calls, once a replay has passed and run none of them."""
    recording = record(run, *prompts)
    shop.ran.clear()
    check = replay(recording, run, model=mode, keys={"exact": True})
    assert (check.status, shop.ran) == ("PASS", []), check.explain()
    return names(recording)


@either_model
@pytest.mark.parametrize("way", ["runner", "streamer"])
def test_an_agent_that_is_built_for_each_request(kit, shop, mode, way):
    def run(prompt):
        return getattr(kit, way)(kit.build(shop.tools))(prompt)

    assert holds(run, shop, ask(GET, REFUND), mode=mode) == ["get_order", "refund"]


def test_its_own_model_is_captured_too(kit, shop):
    agent = kit.build(shop.tools, model=kit.own_model(*GET, "Found it."))

    assert holds(kit.runner(agent), shop, "Where is it?", mode="recorded") == ["get_order"]


def test_its_other_write_fails_and_does_not_run(kit, shop, model):
    run = kit.runner(kit.build([shop.get_stock]))
    recording = record(run, ask(STOCK))
    model.script = instead(("get_stock", {"item": "cap"}))

    check = replay(recording, run, keys={"tools": {"get_stock": {"writes": True}}})

    assert (check.status, shop.ran) == ("FAIL", ["get_stock"])


def delegating(kit, shop):
    async def delegate(task: str) -> str:
        """Ask the specialist."""
        return await kit.run(kit.build([shop.get_order], "You search."), task)

    return delegate


DELEGATE = ("delegate", {"task": ask(GET)})


def test_the_original_has_the_steering_that_it_was_attached_with(kit, shop):
    original = kit.build([delegating(kit, shop)])
    relive.attach(original, steering=["delegate"])
    other = kit.build([delegating(kit, shop)])

    assert holds(kit.runner(original), shop, ask(DELEGATE)) == ["get_order"]
    assert holds(kit.runner(other), shop, ask(DELEGATE)) == ["delegate", "get_order"]


@either_model
def test_a_hand_off_target_that_the_application_finds_by_name(shop, mode):
    billing = sdk.build([shop.get_stock, delegating(sdk, shop)], name="billing")
    table = {
        "billing": billing,
        "clerk": relive.attach(sdk.build([], handoffs=[billing]), steering="delegate"),
    }
    speaking = []

    def run(prompt):
        agent = table["clerk" if prompt == ask(TO_BILLING) else speaking.pop()]
        result = wait(agents.Runner.run(agent, prompt))
        speaking.append(result.last_agent.name)
        assert result.last_agent is billing
        return result.final_output

    assert holds(run, shop, ask(TO_BILLING), ask(STOCK, DELEGATE), mode=mode) == ["get_stock", "get_order"]


def test_a_clone_of_a_subclass_that_adds_tools(shop):
    relive.attach(sdk.build([]))

    class Equipped(agents.Agent):
        async def get_all_tools(self, run_context):
            return [*await super().get_all_tools(run_context), agents.function_tool(shop.get_stock)]

    agent = Equipped("clerk", tools=[agents.function_tool(shop.get_order)]).clone(name="other")

    assert holds(sdk.runner(agent), shop, ask(GET, STOCK)) == ["get_order", "get_stock"]


def test_a_saved_run_of_a_cycle_that_leads_back_to_the_original(shop):
    clerk = sdk.team(shop)
    clerk.tools.append(agents.function_tool(shop.get_stock, needs_approval=True))
    agent = relive.attach(clerk)

    async def approving(prompt):
        saved = (await agents.Runner.run(agent, prompt)).to_state().to_string()
        state = await agents.RunState.from_string(agent, saved)
        state.approve(state.get_interruptions()[0])
        return await sdk.run(agent, state)

    prompt = ask(TO_BILLING, ("transfer_to_clerk", {}), STOCK)
    assert holds(lambda prompt: wait(approving(prompt)), shop, prompt) == ["get_stock"]


def test_a_pydantic_ai_agent_behind_a_wrapper_and_driven_node_by_node(shop):
    relive.attach(ai.build([]))
    agent = WrapperAgent(ai.build(shop.tools))

    async def stepping(prompt):
        async with agent.iter(prompt) as run:
            async for _ in run:
                pass
        return run.result.output

    assert holds(lambda prompt: wait(stepping(prompt)), shop, ask(GET)) == ["get_order"]


def test_a_subgraph_that_is_also_invoked_directly(shop):
    inner = graphs.build([shop.get_order])

    @entrypoint()
    def outer(prompt):
        return inner.invoke({"messages": [("user", prompt)]})["messages"][-1].text

    agent = relive.attach(outer)

    def run(prompt):
        return agent.invoke(prompt) + inner.batch([{"messages": [("user", prompt)]}])[0]["messages"][-1].text

    assert holds(run, shop, ask(GET)) == ["get_order"] * 2


@either_model
def test_a_scorer_and_a_user_on_the_same_framework_keep_their_tools_and_model(kit, shop, mode):
    run = kit.runner(relive.attach(kit.build([shop.refund])))
    recording = record(run, ask(REFUND))
    shop.ran.clear()

    def scorer(output):
        return "hat" in kit.runner(kit.build([shop.get_stock]))(ask(STOCK))

    def user(case, history):
        kit.runner(kit.build([shop.get_order]))(ask(GET))

    check = replay(recording, run, scorers=[scorer], user=user, model=mode)

    assert (check.status, check.calls) == ("PASS", 1), check.explain()
    assert (shop.ran, check.scores) == (["get_order", "get_stock"], {"scorer": 1})


def test_a_scorer_that_runs_the_tested_agent_gets_no_real_tool(kit, shop):
    original = kit.build([shop.get_stock])
    attached = relive.attach(original)
    recording = record(kit.runner(attached), ask(STOCK))

    def scorer(output):
        return {kit.runner(each)(ask(STOCK)) for each in (original, attached)} == {output}

    keys = {"tools": {"get_stock": {"writes": False}}}
    check = replay(recording, kit.runner(attached), keys=keys, scorers=[scorer])

    assert (check.status, check.scores, shop.ran) == ("PASS", {"scorer": 1}, ["get_stock"]), check.explain()


def test_the_helper_agent_of_a_local_function_is_a_part_of_it(kit, shop):
    @relive.tool(writes=False)
    def research(prompt):
        return kit.runner(kit.build([shop.get_stock]))(prompt)

    recording = record(research, ask(STOCK))

    assert replay(recording, research).passed
    assert (names(recording), shop.ran) == (["research"], ["get_stock"])
    assert replay(recording, research, local={"research": research}).passed
    assert shop.ran == ["get_stock"] * 2


def test_an_agent_that_calls_no_tool_is_not_said_to_have_run_real_ones(kit, shop, model):
    run = kit.runner(relive.attach(kit.build(shop.tools)))
    recording = record(run, ask(REFUND))
    model.script = instead()

    check = replay(recording, run)

    assert check.status == "FAIL"
    assert "ran for real" not in check.explain()


def test_nor_is_one_whose_model_only_hands_off(shop, model):
    run = sdk.runner(relive.attach(sdk.team(shop)))
    recording = record(run, ask(TO_BILLING, REFUND))
    model.script = instead(TO_BILLING)

    assert "ran for real" not in replay(recording, run).explain()


def test_nor_a_plain_client_whose_model_asks_for_none(shop):
    recording = record(lambda prompt: shop.refund(**REFUND[1]), ask())

    def asking(prompt):
        return openai.OpenAI().responses.create(model="m", input=prompt).output_text

    keys = {"max_tokens": 1000}
    assert "ran for real" not in replay(recording, asking, keys=keys).explain()
    assert "ran for real" in replay(recording, lambda prompt: "Done", keys=keys).explain()
