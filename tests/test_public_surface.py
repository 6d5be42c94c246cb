"""Released names keep working. Lines may be added to public_surface.txt, and never removed or changed."""

import inspect
import subprocess
import sys
from pathlib import Path

import click

import relive
from relive.cli import main

PINNED = Path(__file__).with_name("public_surface.txt")
FUNCTIONS = [
    *("attach", "capture_models", "import_sessions", "load_fixture", "load_session", "record", "run_suite"),
    *("suite", "tool", "pytest.replay_cases", "Recording.select", "Recording.to_fixture", "Recording.turn"),
    *(
        "ReplayCase.check",
        "ReplayCase.from_recording",
        "ReplayCase.stubs",
        "ReplaySuite.run",
        "ReplaySuite.snapshot",
    ),
]


def resolve(path):
    found = relive
    for name in path.split("."):
        found = getattr(found, name)
    return found


def flags(command, path):
    yield path
    yield from (
        f"{path} {flag}"
        for option in command.params
        if isinstance(option, click.Option)
        for flag in option.opts
    )
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from flags(command.get_command(context, name), f"{path} {name}")


def surface():
    for module in (relive, relive.sessions, relive.replay, relive.pytest):
        yield from (f"{module.__name__}.{name}" for name in module.__all__ if getattr(module, name))
    for path in FUNCTIONS:
        for parameter in inspect.signature(resolve(path)).parameters.values():
            if parameter.name != "self":
                yield f"relive.{path}({parameter.replace(annotation=parameter.empty)})"
    yield from flags(main, "$ relive")


def test_the_names_arguments_and_flags_are_the_pinned_ones():
    assert sorted(surface()) == PINNED.read_text().splitlines()


def test_the_documented_members_exist():
    case = relive.ReplayCase.from_recording(relive.Recording("s"))
    members = {
        relive.Recording: "session_id environment metadata warnings turns turn user_messages final_output "
        "tool_calls generations select to_dict to_fixture to_prompty events checkpoints trajectory files "
        "refs summary redaction",
        relive.Turn: "id input output error observations tool_calls generations user_message",
        relive.Observation: "id parent_id type name level input output captured error model request usage "
        "start_time end_time metadata",
        relive.ReplaySuite: "from_task_set run arun snapshot",
        case: "id name prompt prompts expected task history state recording stubs check run",
        case.stubs(): "as_registry called_names",
        relive.ReplayCheck: "status passed failures drift warnings findings trace_diff flakiness explain",
        relive.ReplayReport: "results passed failed drifted flaky ok run_name git_commit "
        "model recording_errors explain",
        relive.record("s"): "turn checkpoint file ref event recording",
    }
    assert [
        name for owner, names in members.items() for name in names.split() if not hasattr(owner, name)
    ] == []


def test_the_public_names_load_no_server_framework_or_opentelemetry():
    code = "import sys; from relive import *; import relive.sessions, relive.replay; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    heavy = {
        "opentelemetry",
        "starlette",
        "sqlalchemy",
        "agents",
        "pydantic_ai",
        "langgraph",
        "mcp",
        "ray",
        "openai",
    }
    assert heavy.isdisjoint(loaded)
