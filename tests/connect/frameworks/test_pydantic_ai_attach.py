import re

import pytest
from pydantic_ai import (
    Agent,
    BinaryContent,
    DeferredToolRequests,
    ExternalToolset,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolDefinition,
    ToolReturn,
)
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.models.test import TestModel
from pydantic_ai.native_tools import WebSearchTool

import relive
from tests.connect.frameworks.kits import PydanticAI, wait
from tests.connect.frameworks.shop import (
    GET,
    REFUND,
    STOCK,
    Order,
    ask,
    chat_log,
    clerk,
    either_model,
    names,
    record,
    replay,
)

kit = PydanticAI()


@either_model
def test_tools_of_one_run_and_dynamic_toolsets_are_stubbed(shop, mode):
    agent = relive.attach(kit.build([]))
    agent.toolset(lambda ctx: FunctionToolset([shop.get_order]))
    added = FunctionToolset([shop.refund]).prefixed("billing")

    def run(prompt):
        return wait(kit.run(agent, prompt, toolsets=[added]))

    recording = record(run, ask(GET, ("billing_refund", REFUND[1])))
    check = replay(recording, run, model=mode)

    assert names(recording) == ["get_order", "billing_refund"]
    assert recording.tools["billing_refund"].writes is True
    assert (check.status, shop.ran) == ("PASS", ["get_order", "refund"]), check.explain()


def test_overrides_and_synchronous_runs_stay_attached(shop):
    original = kit.build([])
    agent = relive.attach(original)

    def run(prompt):
        with original.override(model=TestModel(), tools=[shop.get_stock], capabilities=[]):
            return agent.run_sync(prompt).output

    def stream(prompt):
        with agent.override(model=TestModel(), tools=[shop.get_stock]):
            return agent.run_stream_sync(prompt).get_output()

    recording = record(run, "Count")

    assert [replay(recording, each, model="recorded").status for each in (run, stream)] == ["PASS"] * 2
    assert names(recording) == shop.ran == ["get_stock"]


@either_model
def test_a_handoff_in_an_output_function_runs_no_tool(shop, mode):
    billing = kit.build([shop.refund], "You refund.")

    async def to_billing(task: str) -> str:
        """Hand over."""
        return await kit.run(billing, task)

    run = kit.runner(relive.attach(kit.build([], output_type=to_billing)))
    recording = record(run, ask(("final_result", {"task": ask(REFUND)})))

    check = replay(recording, run, model=mode)

    assert names(recording) == shop.ran == ["refund"]
    assert check.passed, check.explain()


@either_model
def test_retries_and_rich_returns_look_the_same_to_the_model(model, mode, tmp_path):
    ran = []

    def find(ctx: RunContext, name: str):
        ran.append(name)
        if name == "x":
            raise ModelRetry("Spell it out")
        picture = BinaryContent(b"\x89PNG", media_type="image/png")
        return ToolReturn({"found": name}, metadata={"picture": 1}) if name == "xy" else ["see", picture]

    model.script = lambda messages: clerk(
        [each for each in messages if not isinstance(each["content"], list)]
    )
    run = kit.runner(relive.attach(kit.build([find])))
    recording = record(run, ask(*[("find", {"name": name}) for name in ("x", "xy", "xyz")]))
    sent = model.requests[-1]

    check = replay(relive.load_fixture(recording.to_fixture(tmp_path / "a.json")), run, model=mode)

    assert recording.tool_calls()[0].raised.type.endswith("ModelRetry")
    assert (check.status, len(ran)) == ("PASS", 3), check.explain()
    assert len({re.sub(r"call_\w+", "", str(each["messages"])) for each in (sent, model.requests[-1])}) == 1


@either_model
def test_a_run_resumes_after_approval(shop, mode):
    guarded = FunctionToolset([shop.refund]).approval_required()
    agent = relive.attach(kit.build([], toolsets=[guarded], output_type=[str, DeferredToolRequests]))

    async def approving(prompt):
        paused = await agent.run(prompt)
        approved = paused.output.build_results(approve_all=True)
        return await kit.run(
            agent, None, message_history=paused.all_messages(), deferred_tool_results=approved
        )

    def run(prompt):
        return wait(approving(prompt))

    check = replay(record(run, ask(REFUND)), run, model=mode)

    assert (check.status, shop.ran) == ("PASS", ["refund"]), check.explain()


def test_a_chat_log_that_ends_on_an_output_tool_replays(tmp_path):
    run = kit.runner(relive.attach(kit.build([], output_type=Order)))
    imported = chat_log(record(run, ask(("final_result", {"id": "7", "placed": "2025-01-02"}))), tmp_path)

    check = replay(imported, run, keys={"output_exact": False, "exact": True})

    assert check.passed, check.explain()


def test_tool_search_still_reveals_tools(shop):
    run = kit.runner(relive.attach(kit.build([Tool(shop.get_stock, defer_loading=True)])))
    recording = record(run, ask(("search_tools", {"queries": ["stock"]}), STOCK))

    assert replay(recording, run, model="recorded").passed
    assert names(recording) == shop.ran == ["get_stock"]


def test_native_tools_are_reported_and_withheld(shop, model):
    agent = Agent("openai:gpt-4o", tools=[shop.get_order], capabilities=[NativeTool(WebSearchTool())])
    run = kit.runner(relive.attach(agent))
    with pytest.warns(UserWarning, match="cannot intercept the tool web_search"):
        recording = record(run, ask(GET))

    check = replay(recording, run)

    assert check.status == "DRIFT"
    assert "web_search cannot be intercepted" in check.explain()
    assert [len(request["tools"]) for request in model.requests] == [2, 2, 1, 1]


def test_a_replay_stops_before_an_external_tool(shop):
    external = ExternalToolset([ToolDefinition(name="ring_bell")])
    agent = relive.attach(kit.build([], toolsets=[external], output_type=[str, DeferredToolRequests]))

    def run(prompt):
        shop.ran += [call.tool_name for call in kit.runner(agent)(prompt).calls]
        return "Rung."

    with pytest.warns(UserWarning, match="cannot intercept the tool ring_bell"):
        recording = record(run, ask(("ring_bell", {})))

    assert (replay(recording, run).status, shop.ran) == ("DRIFT", ["ring_bell"])
