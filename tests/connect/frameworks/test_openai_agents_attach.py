import asyncio
import sys
from pathlib import Path

import agents
import pytest
from agents import Agent, RunConfig, Runner, RunState, function_tool, handoff
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI

import relive
from tests.connect.frameworks.kits import OpenAIAgents, wait
from tests.connect.frameworks.shop import (
    GET,
    REFUND,
    STOCK,
    Order,
    ask,
    chat_log,
    either_model,
    names,
    record,
    replay,
)
from tests.support.scripted_model import says

kit = OpenAIAgents()
TO_BILLING, TO_CLERK = ("transfer_to_billing", {}), ("transfer_to_clerk", {})


@pytest.fixture
def team(shop):
    return kit.team(shop)


@either_model
def test_a_cycle_of_handoffs_steers_and_runs_no_tool(team, shop, mode, tmp_path):
    run = kit.runner(relive.attach(team))
    recording = record(run, ask(TO_BILLING, REFUND, TO_CLERK, GET))

    check = replay(recording, run, model=mode)

    assert names(recording) == shop.ran == ["refund", "get_order"]
    assert check.passed, check.explain()


def test_a_handoff_that_a_chat_log_lists_as_a_call_counts_as_made(team, tmp_path):
    run = kit.runner(relive.attach(team))
    imported = chat_log(record(run, ask(TO_BILLING, REFUND)), tmp_path)

    check = replay(imported, run, keys={"exact": True})

    assert (check.status, check.calls) == ("PASS", 2), check.explain()


def test_a_contract_can_name_a_handoff(team):
    run = kit.runner(relive.attach(team))
    recording = record(run, ask(TO_BILLING, REFUND))
    after = {"name": "refund", "after": "transfer_to_billing"}

    checks = [
        replay(recording, run, keys={**keys, "exact": True})
        for keys in ({"expect_tools": [after]}, {"must_not_call": ["transfer_to_billing"]})
    ]

    assert [check.status for check in checks] == ["PASS", "FAIL"]


def test_what_is_added_or_cloned_later_stays_attached(shop):
    agent = relive.attach(kit.build([])).clone(name="other", model="gpt-4o")
    agent.tools.append(function_tool(shop.get_order))
    agent.handoffs.append(kit.build([shop.refund], name="billing"))
    # The default client is tied to the loop of the other tests.
    config = RunConfig(model_provider=agents.OpenAIProvider(openai_client=AsyncOpenAI()))
    recording = record(
        lambda prompt: Runner.run_sync(agent, prompt, run_config=config).final_output,
        ask(GET, TO_BILLING, REFUND),
    )

    assert names(recording) == ["get_order", "refund"]
    assert [call.model for call in recording.generations()] == ["gpt-4o"] * 2 + ["gpt-4o-mini"] * 2


@either_model
def test_an_agent_as_a_tool_is_stubbed(shop, mode):
    clerk = kit.build([])
    clerk.tools = [kit.build([shop.refund], name="billing").as_tool("billing", "Refunds")]
    run = kit.runner(relive.attach(clerk))
    recording = record(run, ask(("billing", {"input": ask(REFUND)})))

    check = replay(recording, run, model=mode)

    assert names(recording) == ["billing", "refund"]
    assert (check.status, shop.ran) == ("PASS", ["refund"]), check.explain()


def test_an_agent_that_a_guardrail_runs_is_attached_too(shop):
    @agents.input_guardrail(run_in_parallel=False)
    async def screen(context, agent, prompt):
        await Runner.run(kit.build([shop.get_stock], "You screen."), ask(STOCK))
        return agents.GuardrailFunctionOutput(None, False)

    run = kit.runner(relive.attach(kit.build([shop.get_order], input_guardrails=[screen])))
    recording = record(run, ask(GET))

    assert replay(recording, run, model="recorded").passed
    assert names(recording) == shop.ran == ["get_stock", "get_order"]


@pytest.mark.parametrize("given", ["model", "model_provider"])
def test_the_model_of_a_run_config_is_captured(shop, model, given):
    provider = agents.OpenAIProvider(openai_client=AsyncOpenAI(), use_responses=False)
    config = RunConfig(**{given: provider.get_model("gpt-4o-mini") if given == "model" else provider})
    agent = relive.attach(kit.build(shop.tools))

    def run(prompt):
        return wait(kit.run(agent, prompt, run_config=config))

    assert replay(record(run, ask(GET)), run, model="recorded").passed
    assert ["messages" in request for request in model.requests] == [True, True]


def test_a_renamed_decorated_tool_is_captured_once(shop):
    agent = Agent("clerk", tools=[function_tool(shop.refund, name_override="pay_back")])
    recording = record(kit.runner(relive.attach(agent)), ask(("pay_back", REFUND[1])))

    assert (names(recording), recording.tools["pay_back"].writes) == (["pay_back"], True)


@pytest.mark.parametrize("arguments", [{"order_id": "0"}, {"order": 1}, "{not json"])
def test_the_sdks_own_error_text_is_replayed(shop, model, arguments):
    run = kit.runner(relive.attach(Agent("clerk", tools=[function_tool(shop.get_order)])))
    recording = record(run, ask(("get_order", arguments)))

    assert recording.tool_calls()[0].level == "ERROR"
    assert "An error occurred" in recording.final_output()
    assert replay(recording, run).passed


def test_a_tool_with_no_error_function_still_ends_the_run(shop):
    agent = Agent("clerk", tools=[function_tool(shop.get_order, failure_error_function=None)])

    with pytest.raises(agents.UserError, match="no order 0"):
        record(kit.runner(relive.attach(agent)), ask(("get_order", {"order_id": "0"})))


@pytest.mark.parametrize("behavior", ["error_as_result", "raise_exception"])
def test_a_tool_that_timed_out_does_so_again(behavior):
    async def hang() -> str:
        await asyncio.Event().wait()

    agent = relive.attach(
        Agent("clerk", tools=[function_tool(hang, timeout=0.01, timeout_behavior=behavior)])
    )

    def run(prompt):
        try:
            return kit.runner(agent)(prompt)
        except agents.ToolTimeoutError:
            return "It timed out and raised"

    check = replay(record(run, ask(("hang", {}))), run, model="recorded")

    assert (check.status, "timed out" in check.output) == ("PASS", True), check.explain()
    assert ("raised" in check.output) == (behavior == "raise_exception")


def test_a_changed_reasoning_effort_is_drift():
    high, low = (
        kit.runner(
            relive.attach(kit.build([], model_settings=agents.ModelSettings(reasoning={"effort": effort})))
        )
        for effort in ("high", "low")
    )
    recording = record(high, ask())

    assert replay(recording, high, model="recorded").passed
    assert "the setting reasoning differs" in replay(recording, low, model="recorded").explain()


def test_a_structured_final_output_is_replayed(model):
    model.script = lambda messages: says('{"id": "7", "placed": "2025-01-02"}')
    run = kit.runner(relive.attach(kit.build([], output_type=Order)))

    assert replay(record(run, "Which?"), run, model="recorded").passed


@either_model
def test_a_saved_run_resumes_after_approval(shop, mode):
    billing = Agent("billing", tools=[function_tool(shop.refund, needs_approval=True)])
    agent = relive.attach(Agent("clerk", handoffs=[handoff(billing)]))

    async def approving(prompt):
        saved = (await Runner.run(agent, prompt)).to_state().to_string()
        state = await RunState.from_string(agent, saved)
        state.approve(state.get_interruptions()[0])
        return await kit.run(agent, state)

    def run(prompt):
        return wait(approving(prompt))

    check = replay(record(run, ask(TO_BILLING, REFUND)), run, model=mode)

    assert (check.status, check.calls, shop.ran) == ("PASS", 1, ["refund"]), check.explain()


def test_the_tools_of_an_mcp_server_are_stubbed(tmp_path):
    log = tmp_path / "calls"
    command = {
        "command": sys.executable,
        "args": [str(Path(__file__).with_name("stock_server.py")), str(log)],
    }

    async def connected(prompt):
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
            return await kit.run(relive.attach(kit.build([], mcp_servers=[server])), prompt)

    recording = record(lambda prompt: wait(connected(prompt)), ask(STOCK))
    check = replay(recording, connected, model="recorded")

    assert recording.tools["get_stock"].writes is False
    assert (check.status, log.read_text()) == ("PASS", "call\n"), check.explain()


def test_hosted_and_shell_tools_are_reported_and_withheld(shop, model):
    original = kit.build([shop.get_order])
    original.tools += [agents.WebSearchTool(), agents.LocalShellTool(shop.ran.append)]
    with pytest.warns(UserWarning, match="cannot intercept the tool (web_search|local_shell)") as at_attach:
        run = kit.runner(relive.attach(original))
    with pytest.warns(UserWarning, match="cannot intercept") as at_record:
        recording = record(run, ask(GET))

    check = replay(recording, run)

    assert len(at_attach) == len(at_record) == 2
    assert check.status == "DRIFT"
    assert [finding.tool for finding in check.findings if finding.status] == ["web_search", "local_shell"]
    assert [len(request["tools"]) for request in model.requests] == [3, 3, 1, 1]
