"""A run's context, `deps` or state, on each framework."""

import sqlite3
from dataclasses import dataclass
from typing import Annotated

import agents
import openai
import pydantic
import pydantic_ai
import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.types import Command

import relive
from relive.authoring.pin import pin
from relive.data.recording import CONTEXT_KEY
from relive.values.context import context_of
from tests.connect.frameworks.kits import wait
from tests.support.accepting import command
from tests.support.contexts import case_of, recorded
from tests.support.scripted_model import calls, says

TOOLS = {"tools": {"find_locker": {"writes": False}, "end_rental": {"writes": True}}}
TALK = ("Find my locker", "End the rental")
connected = []
# The recording and the replay have an event loop each, and cannot share a connection.
UNSHARED = {"Connection": "close"}


class Locker(pydantic.BaseModel):
    code: str


@dataclass
class Visit:
    member: str
    locker: Locker | None = None
    db: sqlite3.Connection | None = None
    api_key: str = "plain-words"

    def __post_init__(self):
        connected.append(self)
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.close()


def find(visit):
    visit.locker = Locker(code="L7")
    return "found"


def end(visit):
    return f"ended {visit.locker.code} of {visit.member}"


def words(visit):
    return f"{visit.member} has {visit.locker and visit.locker.code}"


def with_openai_agents(prompt):
    def find_locker(run: agents.RunContextWrapper[Visit]) -> str:
        return find(run.context)

    def end_rental(run: agents.RunContextWrapper[Visit]) -> str:
        return end(run.context)

    model = agents.OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(default_headers=UNSHARED))
    tools = [*map(agents.function_tool, (find_locker, end_rental))]
    agent = relive.attach(
        agents.Agent("desk", instructions=lambda run, _: prompt(run.context), tools=tools, model=model)
    )

    async def run(message, visit):
        return (await agents.Runner.run(agent, message, context=visit)).final_output

    return agent, run


def with_pydantic_ai(prompt):
    def find_locker(run: pydantic_ai.RunContext[Visit]) -> str:
        return find(run.deps)

    def end_rental(run: pydantic_ai.RunContext[Visit]) -> str:
        return end(run.deps)

    agent = relive.attach(
        pydantic_ai.Agent(
            "openai-chat:m",
            model_settings={"extra_headers": UNSHARED},
            deps_type=Visit,
            tools=[find_locker, end_rental],
        )
    )
    agent.instructions(lambda run: prompt(run.deps))

    async def run(message, visit):
        return (await agent.run(message, deps=visit)).output

    return agent, run


def with_langgraph(prompt):
    def find_locker(runtime: ToolRuntime[Visit]) -> str:
        """Find it."""
        return find(runtime.context)

    def end_rental(runtime: ToolRuntime[Visit]) -> str:
        """End it."""
        return end(runtime.context)

    middleware = [dynamic_prompt(lambda request: prompt(request.runtime.context))]
    model = ChatOpenAI(model="m", api_key="test", default_headers=UNSHARED)
    agent = relive.attach(
        create_agent(model, [find_locker, end_rental], middleware=middleware, context_schema=Visit)
    )

    async def run(message, visit):
        return (await agent.ainvoke({"messages": [("user", message)]}, context=visit))["messages"][-1].text

    return agent, run


def desk(messages):
    if messages[-1]["role"] == "user" and (
        name := {"Find": "find_locker", "End": "end_rental"}.get(str(messages[-1]["content"]).split()[0])
    ):
        return calls((name, {}))
    return says(str(messages[0]["content"]))


@pytest.fixture(params=[with_openai_agents, with_pydantic_ai, with_langgraph])
def build(request, model):
    model.script = desk
    return request.param


def talk(run, *messages, member="ann"):
    visit = Visit(member)
    return recorded(lambda message: wait(run(message, visit)), *(messages or TALK))


def as_function(run, member):
    visit = Visit(member)

    def agent(prompt):
        return wait(run(prompt, visit))

    return agent


def test_stub_fills_the_context_and_a_write_in_another_fails(build):
    _, run = build(words)
    case = case_of(recording := talk(run), **TOOLS)
    assert "plain-words" not in str(recording.to_dict())
    check = case.run(as_function(run, "ann"))
    assert (check.status, check.output) == ("PASS", "ann has L7"), check.explain()
    other = case.run(as_function(run, "bob"))
    assert other.status == "FAIL"
    assert 'context.member: "ann" -> "bob"' in other.explain()


@pytest.mark.parametrize("start_at", [None, 1])
def test_agent_passed_directly_starts_from_the_recorded_context(build, start_at):
    agent, run = build(words)
    case = case_of(talk(run), start_at=start_at, **TOOLS)
    connected.clear()
    check = case.run(agent)
    assert (check.status, check.output, connected) == ("PASS", "ann has L7", []), check.explain()


def test_session_with_no_call_has_its_context_too(build):
    agent, run = build(words)
    check = case_of(talk(run, "Hello")).run(agent, model="recorded")
    assert (check.status, check.output) == ("PASS", "ann has None"), check.explain()


def test_later_turn_does_not_get_what_a_skipped_read_would_have_set(build, model):
    agent, run = build(words)
    case = case_of(talk(run), **TOOLS)
    model.script = lambda messages: says("No.") if "Find" in str(messages[-1]) else desk(messages)
    assert case.run(agent).status == "FAIL"


def test_later_turn_gets_what_the_application_changed(build):
    agent, run = build(words)
    visit = Visit("ann")

    def application(message):
        visit.member += "e"
        return wait(run(message, visit))

    check = case_of(recorded(application, *TALK), **TOOLS).run(agent)
    assert (check.status, check.output) == ("PASS", "annee has L7"), check.explain()


def test_context_that_cannot_be_rebuilt_is_drift(build):
    agent, run = build(lambda visit: f"{visit.db.isolation_level if visit.member == 'ann' else ''}")
    visit = Visit("ann")
    visit.db = sqlite3.connect(":memory:", check_same_thread=False)
    recording = recorded(lambda message: wait(run(message, visit)), *TALK)
    visit.db.close()
    check = case_of(recording, **TOOLS).run(agent)
    assert check.status == "DRIFT"
    assert "the agent used context.db" in check.explain()
    assert "give the run a function" in check.explain()


def test_unknown_class_is_drift(model):
    model.script = desk
    agent, run = with_openai_agents(words)
    recording = talk(run)
    for event in recording.select("EVENT"):
        event.metadata[CONTEXT_KEY]["relive.class"] = "antigravity:Gone"
    check = case_of(recording, **TOOLS).run(agent)
    assert check.status == "DRIFT"
    assert "Gone of antigravity is not loaded" in check.explain()


def test_recording_with_no_context_is_drift_for_an_agent_that_needs_one(model):
    model.script = desk
    agent, run = with_pydantic_ai(words)
    recording = talk(run)
    for each in recording.select():
        each.metadata.pop(CONTEXT_KEY, None)
    assert "the recording has none" in case_of(recording, **TOOLS).run(agent).drift[0]
    assert case_of(recording, **TOOLS).run(as_function(run, "bob")).passed


def test_accept_keeps_the_context_of_an_agent_passed_directly(build, tmp_path):
    pin([talk(build(words)[1])], tmp_path)
    agent, _ = build(lambda visit: f"Now {words(visit)}")
    done = command("accept", tmp_path, "--yes", agent=agent)
    [case] = relive.suite(tmp_path)
    check = case.run(agent, model="recorded")
    assert (check.status, check.output) == ("PASS", "Now ann has L7"), done.output


@pytest.mark.parametrize(
    ("deps", "other"), [("ann", "bob"), ({"member": "ann"}, {"member": "bob"}), (17, None)]
)
def test_deps_that_are_plain_data(deps, other):
    def end_rental(run: pydantic_ai.RunContext) -> str:
        return f"ended {run.deps}"

    agent = relive.attach(pydantic_ai.Agent("test", tools=[end_rental]))
    case = case_of(recorded(lambda prompt: wait(agent.run(prompt, deps=deps)).output), **TOOLS)
    assert case.run(agent).passed
    assert case.run(lambda prompt: wait(agent.run(prompt, deps=other)).output).status == "FAIL"


def test_decorated_tool_of_an_agent_that_is_not_attached():
    @relive.tool(writes=True)
    def end_rental(run: pydantic_ai.RunContext[Visit]) -> str:
        return f"ended {run.deps.member}"

    def ending(member):
        usage, model = pydantic_ai.RunUsage(), pydantic_ai.models.infer_model("test")
        return lambda prompt: end_rental(pydantic_ai.RunContext(deps=Visit(member), model=model, usage=usage))

    case = case_of(recorded(ending("ann")))
    assert (case.run(ending("ann")).status, case.run(ending("bob")).status) == ("PASS", "FAIL")


class Rental(AgentState):
    member: str
    locker: str


@pytest.mark.parametrize("start_at", [None, 1])
def test_graphs_injected_state_is_its_context(model, start_at):
    def find_locker(
        call_id: Annotated[str, InjectedToolCallId], who: Annotated[str, InjectedState("member")]
    ) -> Command:
        """Find it."""
        return Command(update={"locker": "L7", "messages": [ToolMessage("found", tool_call_id=call_id)]})

    def end_rental(state: Annotated[dict, InjectedState]) -> str:
        """End it."""
        return f"ended {state['locker']} of {state['member']}"

    model.script = desk
    chat = ChatOpenAI(model="m", api_key="test", default_headers=UNSHARED)
    graph = relive.attach(
        create_agent(chat, [find_locker, end_rental], state_schema=Rental, checkpointer=InMemorySaver())
    )

    def application(member):
        given, thread = [{"member": member}], {"configurable": {"thread_id": member}}
        return lambda prompt: (
            graph.invoke({"messages": [("user", prompt)], **(given.pop() if given else {})}, thread)[
                "messages"
            ][-1].text
        )

    recording = recorded(application("ann"), *TALK)
    assert [*map(context_of, recording.tool_calls())] == [
        {"member": "ann"},
        {"member": "ann", "locker": "L7"},
    ]
    check = case_of(recording, start_at=start_at, **TOOLS).run(graph)
    assert check.passed, check.explain()
    assert case_of(recording, **TOOLS).run(application("bob")).status == "FAIL"
