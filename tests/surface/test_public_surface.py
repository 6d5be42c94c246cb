"""Released names, parameters, flags, keys and report fields keep working."""

import inspect
import json
import re
import subprocess
import sys
from types import SimpleNamespace

import click
import msgspec
import pytest
from msgspec.structs import fields

import relive
from relive.cli import main
from relive.data.settings import CallRule, CaseKeys, ToolSettings
from relive.pytest.plugin import pytest_addoption
from relive.reports import json_report
from relive.run.options import RunOptions
from tests.support.commands import ROOT
from tests.surface.pinned import assert_is_pinned

MODULES = (relive, relive.sessions, relive.replay, relive.pytest)
MANUAL = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
DOCUMENTED = set(re.findall(r"(?:`|\w\.)([a-z]\w*)", MANUAL))


def parameters(path, function):
    """Each with its default, and its position if it can be given by position."""
    listed = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(listed):
        by_position = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        yield f"{path}({each.replace(annotation=each.empty)})" + (f" at {position}" if by_position else "")


def members(path, kind):
    """Those that the manual names. Any other may change."""
    for name in dir(kind):
        if name in DOCUMENTED and not hasattr(Exception, name):
            yield f"{path}.{name}"
            if inspect.isroutine(member := getattr(kind, name)):
                yield from parameters(f"{path}.{name}", member)


def python_names():
    for module in MODULES:
        for name in module.__all__:
            yield (path := f"{module.__name__}.{name}")
            found = getattr(module, name)
            if module in (relive, relive.pytest):
                yield from members(path, found) if isinstance(found, type) else parameters(path, found)
    options = (each for each in fields(RunOptions) if each.name != "agent")
    yield from (f"relive.ReplaySuite.run({each.name}={each.default!r})" for each in options)
    session = relive.record("s")
    for name in ("turn", "checkpoint", "file", "ref", "event"):
        yield from parameters(f"session.{name}", getattr(session, name))


def flags(command, path):
    yield path
    for option in command.params:
        if isinstance(option, click.Option):
            yield from (f"{path} {flag}" for flag in (*option.opts, *option.secondary_opts))
            for choice in getattr(option.type, "choices", ()):
                yield f"{path} {option.opts[0]} {choice}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from flags(command.get_command(context, name), f"{path} {name}")


def pytest_options():
    options = []
    group = SimpleNamespace(addoption=lambda name, **_: options.append(f"$ pytest {name}"))
    pytest_addoption(SimpleNamespace(getgroup=lambda _: group))
    return options


def report_fields():
    """Those that a report always has, and those of the records inside it."""
    check = relive.ReplayCheck("case", "PASS")
    document = json.loads(json_report.render(relive.ReplayReport({"case": check})))
    yield from (f"report.{key}" for key in document)
    yield from (f"result.{key}" for key in document["results"]["case"])
    _, records = msgspec.json.schema_components([relive.ReplayCheck])
    for record, schema in records.items():
        yield from (f"{record}.{key}" for key in schema["properties"])


def test_python_names_and_parameters():
    assert_is_pinned(python_names(), "python.txt")


def test_flags_and_pytest_options():
    assert_is_pinned([*flags(main, "$ relive"), *pytest_options()], "flags.txt")


def test_keys_of_suite_files():
    tables = {"case": CaseKeys, "tool": ToolSettings, "call rule": CallRule}
    keys = (f"{name}: {key}" for name, table in tables.items() for key in table.__struct_fields__)
    assert_is_pinned(keys, "suite_keys.txt")


def test_fields_of_the_json_report():
    assert_is_pinned(report_fields(), "report_fields.txt")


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


@pytest.mark.parametrize(
    ("name", "unneeded"), [("suite", "relive.stubs"), ("ReplaySuite", "relive.remote relive.messages.apis")]
)
def test_a_name_loads_only_what_it_needs(name, unneeded):
    code = f"import sys; from relive import {name}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert set(unneeded.split()).isdisjoint(loaded.split())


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
