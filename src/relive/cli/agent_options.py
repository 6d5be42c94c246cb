"""The options that say how to run an agent, shared by `run`, `update` and `accept`."""

import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import wraps
from typing import Any

import click
from msgspec import Struct

from relive.cli.output import COULD_NOT_RUN, INTERRUPTED
from relive.data.errors import SuiteError
from relive.run.exits import end_soon_after_shutdown
from relive.run.external import ExternalAgent
from relive.run.launch import FunctionAt, Launch
from relive.run.options import NAMED_USERS, RunOptions
from relive.stubs.tools.sources import MissPolicy
from relive.suites.suite import Suite

_OPTIONS = (
    click.option("--agent", metavar="MODULE:FUNCTION", help="The Python agent to replay."),
    click.option(
        "--agent-url", metavar="URL", help="Or an agent in any language, which is posted each turn."
    ),
    click.option(
        "--agent-command",
        metavar="COMMAND",
        help="Or a program to start for each case, which reads turns and writes replies as JSON lines.",
    ),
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
        multiple=True,
        metavar="[TOOL=]MODULE:NAME",
        help="A tool, or a dict of tools, to run for real and not stub. Repeatable.",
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
        type=click.FloatRange(0),
        metavar="SECONDS",
        default=600,
        show_default=True,
        help="The time limit of each case. 0 is no limit, and keeps the agent on the main thread.",
    ),
    click.option(
        "--user",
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
    click.option(
        "--scorer",
        "scorers",
        multiple=True,
        metavar="MODULE:NAME",
        help="A scorer, or a list of them, for reports and min_scores. Repeatable.",
    ),
)


class AgentOptions(Struct):
    """What was given for these options."""

    agent: str | ExternalAgent
    patterns: tuple[str, ...]
    local: tuple[str, ...]
    concurrency: int
    timeout: float
    user: str
    llm: str | None
    llm_url: str | None
    scorers: tuple[str, ...]
    model: str = "live"

    def launch(
        self,
        miss_policy: MissPolicy = "error",
        *,
        repeat: int = 1,
        fallback: str | None = None,
        assertions: tuple[str, ...] = (),
        sandbox: str | None = None,
    ) -> Launch:
        options = RunOptions(
            miss_policy,
            model=self.model,
            concurrency=self.concurrency,
            timeout_seconds=self.timeout or None,
            repeat=repeat,
            user=_read_user(self.user),
            llm=read_llm(self.llm, self.llm_url),
            llm_url=self.llm_url,
        )
        return Launch(self.agent, options, self.local, fallback, assertions, sandbox, self.scorers)


def agent_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets all of these options as one parameter, `given`."""
    command = _ending_promptly(_with_one_agent(_gathered(command)))
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def _gathered(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def run(**options: Any) -> None:
        own = {name: options.pop(name) for name in AgentOptions.__struct_fields__ if name in options}
        command(given=AgentOptions(**own), **options)

    return run


def _with_one_agent(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def run(
        agent: str | None,
        agent_url: str | None,
        agent_command: str | None,
        headers: tuple[str, ...],
        listen: str | None,
        advertise: str | None,
        **options: Any,
    ) -> None:
        if sum(each is not None for each in (agent, agent_url, agent_command)) != 1:
            raise click.UsageError(
                "Name the agent with one of '--agent', '--agent-url' and '--agent-command'."
            )
        if headers and agent_url is None:
            raise click.UsageError("'--agent-header' goes with '--agent-url'.")
        if agent_url is not None:
            from relive.connect.external.url import UrlAgent

            named = {name.strip(): value.strip() for name, value in map(_read_header, headers)}
            command(agent=UrlAgent(agent_url, headers=named, listen=listen, advertise=advertise), **options)
        elif agent_command is not None:
            from relive.connect.external.command import CommandAgent

            command(agent=CommandAgent(agent_command, listen=listen, advertise=advertise), **options)
        elif listen or advertise:
            raise click.UsageError("'--listen' and '--advertise' go with '--agent-url' or '--agent-command'.")
        else:
            command(agent=agent, **options)

    return run


def _read_header(text: str) -> list[str]:
    if ":" not in text:
        raise SuiteError("--agent-header: write it as NAME:VALUE")
    return text.split(":", 1)


def _ending_promptly(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def run(**options: Any) -> None:
        status = COULD_NOT_RUN
        try:
            command(**options)
            status = 0
        except SystemExit as stop:
            status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
            raise
        except KeyboardInterrupt:
            status = INTERRUPTED
            raise
        finally:
            # With another's streams, the command is a guest in a process whose exit is not its to decide.
            if sys.stdout is sys.__stdout__:
                end_soon_after_shutdown(status)

    return run


def _read_user(user: str) -> str | FunctionAt:
    if user not in NAMED_USERS and ":" not in user:
        raise SuiteError(
            f"--user {user}: choose recorded or simulated, or name a function as MODULE:FUNCTION"
        )
    return user if user in NAMED_USERS else FunctionAt(user, "--user")


def read_llm(llm: str | None, url: str | None) -> str | FunctionAt | None:
    """With a URL it is a model's name, even one such as `llama3:8b`."""
    names_function = llm and url is None and llm.partition(":")[2].replace(".", "_").isidentifier()
    return FunctionAt(llm, "--llm") if llm and names_function else llm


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
