"""The flags that say how to run an agent. Each that has the name of a field of `RunOptions` fills it."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from relive.capture.hosts import read_hosts
from relive.cli.ending import ending_promptly
from relive.cli.output import warn
from relive.data.errors import SuiteError
from relive.redaction.redactor import Redactor
from relive.run.agents.import_paths import ImportPath
from relive.run.options import NAMED_USERS, RunOptions
from relive.suites.scenario_sets import namesake_of
from relive.suites.suite import Suite

_Command = TypeVar("_Command", bound=Callable[..., Any])
_FILE = click.Path(dir_okay=False, path_type=Path)


def function_flag(
    flag: str, *field: str, metavar: str = "MODULE:FUNCTION", **settings: Any
) -> Callable[[_Command], _Command]:
    """A flag that names the user's code."""
    return click.option(flag, *field, type=lambda path: ImportPath(path, flag), metavar=metavar, **settings)


def _read_user(_context: object, _flag: object, user: str) -> str | ImportPath:
    if user not in NAMED_USERS and ":" not in user:
        raise SuiteError(
            f"--user {user}: choose recorded or simulated, or name a function as MODULE:FUNCTION"
        )
    return user if user in NAMED_USERS else ImportPath(user, "--user")


sandbox_flag: Callable[[Callable[..., Any]], Callable[..., Any]] = function_flag(
    "--sandbox", help="Opens real tools on disposable data for a case."
)

_FLAGS: tuple[Callable[[Any], Any], ...] = (
    function_flag("--agent", help="The Python agent to replay."),
    click.option(
        "--agent-url", metavar="URL", help="Or an agent in any language, which is posted each turn."
    ),
    click.option(
        "--agent-command",
        metavar="COMMAND",
        help="Or a program to start for each case, which reads turns and writes replies as JSON lines.",
    ),
    click.option(
        "--agent-model",
        metavar="NAME",
        help="Or no agent at all: a model that gets the recording's system prompt and tool definitions.",
    ),
    click.option(
        "--agent-model-url",
        metavar="URL",
        help="Its OpenAI-compatible endpoint. Its key is read from RELIVE_AGENT_KEY.",
    ),
    click.option("--system-prompt", type=_FILE, help="For --agent-model, in place of the recorded one."),
    click.option("--tool-definitions", type=_FILE, help="For --agent-model, in place of the recorded ones."),
    click.option(
        "--agent-header", "headers", multiple=True, metavar="NAME:VALUE", help="For --agent-url. Repeatable."
    ),
    click.option(
        "--listen", metavar="HOST[:PORT]", help="Where such an agent's stubs are served, if not on loopback."
    ),
    click.option(
        "--advertise", metavar="HOST[:PORT]", help="That place as the agent sees it, if it differs."
    ),
    click.option(
        "-k",
        "patterns",
        multiple=True,
        metavar="TEXT",
        help="Only cases whose name contains TEXT. Repeatable.",
    ),
    click.option(
        "--local",
        callback=lambda _context, _flag, paths: {path: ImportPath(path, "--local") for path in paths},
        multiple=True,
        metavar="[TOOL=]MODULE:NAME",
        help="A tool, or a dict of tools, to run for real and not stub. Repeatable.",
    ),
    click.option(
        "--allow-host",
        "allow_hosts",
        callback=lambda _context, _flag, hosts: read_hosts(hosts, "--allow-host"),
        multiple=True,
        metavar="HOST[:PORT]|*",
        help="A host that a Python agent's own code may reach. Repeatable.",
    ),
    click.option(
        "--model",
        type=click.Choice(["live", "recorded"]),
        default="live",
        show_default=True,
        help="Call the real model, or replay its recorded replies offline.",
    ),
    click.option("--concurrency", type=click.IntRange(1), default=1, help="Cases at a time in each process."),
    click.option(
        "--timeout",
        "timeout_seconds",
        callback=lambda _context, _flag, seconds: seconds or None,
        type=click.FloatRange(0),
        metavar="SECONDS",
        default=600,
        show_default=True,
        help="The time limit of each case. 0 is no limit, and keeps the agent on the main thread.",
    ),
    click.option(
        "--user",
        callback=_read_user,
        default="recorded",
        show_default=True,
        metavar="recorded|simulated|MODULE:FUNCTION",
        help="Who answers the agent: the recording, a model that plays its user, or user(case, history).",
    ),
    click.option(
        "--llm",
        metavar="NAME|MODULE:FUNCTION",
        help="The model that plays the simulated user and judges: a name at --llm-url, or llm(messages).",
    ),
    click.option(
        "--llm-url", metavar="URL", help="An OpenAI-compatible endpoint. Its key is read from RELIVE_LLM_KEY."
    ),
    function_flag(
        "--scorer",
        "scorers",
        multiple=True,
        metavar="MODULE:NAME",
        help="A scorer, or a list of them, for reports and min_scores. Repeatable.",
    ),
)


def run_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets `patterns`, and `options` in place of every flag that fills a field, its own too."""

    @ending_promptly()
    @wraps(command)
    def run(**given: Any) -> None:
        place = {name: given.pop(name) for name in ("listen", "advertise")}
        agents = (given.pop(name) for name in ("agent", "agent_url", "agent_command", "headers"))
        of_model = ("agent_model", "agent_model_url", "system_prompt", "tool_definitions")
        agent = _one_agent(_model_agent(*map(given.pop, of_model)), *agents, **place)
        fields = {name: given.pop(name) for name in RunOptions.__struct_fields__ if name in given}
        fields["llm"] = read_llm(fields["llm"], fields["llm_url"])
        command(options=RunOptions(agent=agent, **fields), **given)

    for flag in reversed(_FLAGS):
        run = flag(run)
    return run


def same_agent(options: RunOptions) -> list[str]:
    """This command's agent, for naming the next one. Dots stand for its other options."""
    given = click.get_current_context().params
    if given["agent"]:
        words = ["--agent", given["agent"].__name__]
    else:
        words = ["--agent-command", Redactor().text(given["agent_command"])] if given["agent_command"] else []
    return words if words and options.named().keys() <= {"agent", "repeat"} else [*words, "..."]


def _model_agent(name: str | None, url: str | None, prompt: Path | None, tools: Path | None) -> object:
    if (name is None) != (url is None):
        raise click.UsageError("'--agent-model' and '--agent-model-url' go together.")
    if name is None or url is None:
        if prompt or tools:
            raise click.UsageError("'--system-prompt' and '--tool-definitions' go with '--agent-model'.")
        return None
    from relive.connect.model_agent.agent import ModelAgent

    return ModelAgent(name, url, system_prompt=prompt, tool_definitions=tools)


def _one_agent(
    model: object,
    function: ImportPath | None,
    url: str | None,
    program: str | None,
    headers: tuple[str, ...],
    **place: Any,
) -> object:
    if sum(each is not None for each in (model, function, url, program)) != 1:
        raise click.UsageError(
            "Name the agent with one of '--agent', '--agent-url', '--agent-command' and '--agent-model'."
        )
    if headers and url is None:
        raise click.UsageError("'--agent-header' goes with '--agent-url'.")
    if url is not None:
        from relive.connect.external.url import UrlAgent

        named = {name.strip(): value.strip() for name, value in map(_read_header, headers)}
        return UrlAgent(url, headers=named, **place)
    if program is not None:
        from relive.connect.external.command import CommandAgent

        return CommandAgent(program, **place)
    if any(place.values()):
        raise click.UsageError("'--listen' and '--advertise' go with '--agent-url' or '--agent-command'.")
    return model or function


def _read_header(text: str) -> list[str]:
    if ":" not in text:
        raise SuiteError("--agent-header: write it as NAME:VALUE")
    return text.split(":", 1)


def read_llm(llm: str | None, url: str | None) -> str | ImportPath | None:
    """With a URL it is a model's name, even one such as `llama3:8b`."""
    names_function = llm and url is None and llm.partition(":")[2].replace(".", "_").isidentifier()
    return ImportPath(llm, "--llm") if llm and names_function else llm


def say_which(source: str) -> None:
    """A folder is used in place of a scenario set of the same name."""
    if Path(source).is_dir() and (set_id := namesake_of(source)):
        warn(
            f"using the folder {source}, and not the scenario set of that name; "
            f"give ./{source} for the folder, or {set_id} for the set"
        )


def selected(suite: Suite, patterns: tuple[str, ...]) -> Suite:
    """The cases whose name holds any pattern, ignoring case. `*` is a wildcard and ` or ` separates."""
    if not patterns:
        return suite
    texts = [text for pattern in patterns for text in pattern.casefold().split(" or ")]
    chosen = [
        index
        for index, case in enumerate(suite.cases)
        if any(text in case.name.casefold() or fnmatchcase(case.name.casefold(), text) for text in texts)
    ]
    if not chosen:
        raise SuiteError(f"{suite.name}: no case's name holds {' or '.join(patterns)!r}; change or drop -k")
    return suite.subset(chosen)
