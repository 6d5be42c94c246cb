"""The frameworks' own tool objects, wherever the user names tools that run for real."""

import sys
from contextlib import contextmanager
from datetime import date
from types import ModuleType, SimpleNamespace
from typing import Any

import agents
import pydantic_ai
import pytest
from click.testing import CliRunner
from langchain_core.tools import tool
from langgraph.prebuilt import ToolRuntime

import relive
from relive.authoring.pin import pin
from relive.cli import update
from relive.run.agents.import_paths import import_tools
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI, wait
from tests.connect.frameworks.shop import ask, record, replay


class Sdk:
    def tool(self, function, name):
        return agents.function_tool(function, name_override=name)

    def noting(self, name, label):
        def note(context: agents.RunContextWrapper, day: date) -> int:
            context.context.append((label, day))
            return day.year

        return self.tool(note, name)

    def runner(self, given, notes):
        agent = relive.attach(agents.Agent("clerk", tools=[given]))
        return lambda prompt: wait(OpenAIAgents().run(agent, prompt, context=notes))


class Ai:
    def tool(self, function, name):
        return pydantic_ai.Tool(function, name=name)

    def noting(self, name, label):
        def note(context: pydantic_ai.RunContext, day: date) -> int:
            context.deps.append((label, day))
            return day.year

        return self.tool(note, name)

    def runner(self, given, notes):
        agent = relive.attach(PydanticAI().build([given]))
        return lambda prompt: wait(PydanticAI().run(agent, prompt, deps=notes))


class Graph:
    def tool(self, function, name):
        return tool(name, description="A tool.")(function)

    def noting(self, name, label):
        def note(day: date, runtime: ToolRuntime[Any]) -> int:
            runtime.context.notes.append((label, day))
            return day.year

        return self.tool(note, name)

    def runner(self, given, notes):
        agent = relive.attach(CreateAgent().build([given]))

        def run(prompt):
            running = agent.ainvoke({"messages": [("user", prompt)]}, context=SimpleNamespace(notes=notes))
            return wait(running)["messages"][-1].text

        return run


@pytest.fixture(params=[Sdk(), Ai(), Graph()], ids=lambda way: type(way).__name__)
def way(request):
    return request.param


DAY, YEAR = date(2025, 1, 2), ("year", {"day": "2025-01-02"})


@pytest.mark.parametrize("which", ["own", "namesake", "other"])
def test_a_local_tool_gets_typed_arguments_and_the_context_of_the_run(way, which):
    tools = {label: way.noting("other" if label == "other" else "year", label) for label in ("own", which)}
    notes = []
    run = way.runner(tools["own"], notes)

    check = replay(record(run, ask(YEAR)), run, local={"year": tools[which]})

    assert (check.status, notes) == ("PASS", [("own", DAY), (which, DAY)]), check.explain()


def plain(ran, is_async=False):
    def year_of(day: date) -> int:
        ran.append(day)
        if day.year < 2000:
            raise ValueError("too early")
        return day.year

    async def awaited(day: date) -> int:
        return year_of(day)

    return relive.tool(writes=False)(awaited if is_async else year_of)


@pytest.mark.parametrize("is_async", [False, True])
def test_it_answers_an_agent_with_no_framework_and_raises_as_its_code_does(way, is_async):
    ran = []

    def agent(prompt, tools):
        with pytest.raises(ValueError, match="too early"):
            tools["year"](day="1999-01-01")
        return tools["year"](day="2025-01-02")

    case = relive.ReplayCase.from_recording(record(lambda prompt: 2025, "When?"), output_exact=True)
    check = case.run(agent, local={"year": way.tool(plain(ran, is_async), "year")})

    assert (check.status, ran) == ("PASS", [date(1999, 1, 1), DAY]), check.explain()


def test_a_sandbox_takes_them(way):
    real, sandboxed = [], []
    run = way.runner(way.tool(plain(real), "year"), [])

    @contextmanager
    def sandbox(case):
        yield relive.Sandbox({"year": way.tool(plain(sandboxed), "year")})

    check = replay(record(run, ask(YEAR)), run, sandbox=sandbox)

    assert (check.status, real, sandboxed) == ("PASS", [DAY], [DAY] * 3), check.explain()


def test_the_command_line_knows_them_by_their_own_names(way, monkeypatch, tmp_path):
    ran, app = [], ModuleType("calendar_app")
    app.some_tool = way.tool(plain(ran), "year")
    app.agent = lambda prompt, tools: tools["year"](day="2025-01-02")
    monkeypatch.setitem(sys.modules, "calendar_app", app)
    monkeypatch.setattr(sys, "path", list(sys.path))
    recording = record(way.runner(app.some_tool, []), ask(("year", {"day": "2025-03-04"})))
    pin([recording], tmp_path / "suite")

    flags = ["--agent", "calendar_app:agent", "--tools", "calendar_app:some_tool", "--yes"]
    done = CliRunner().invoke(update.command, [str(tmp_path / "suite"), *flags])

    assert import_tools(["calendar_app:some_tool"], "--local") == {"year": app.some_tool}
    assert DAY in ran, done.output
    assert "Updated" in done.output
