"""The options that say how to run an agent, shared by `run` and `update`."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

import click

from relive.cases.suite import Suite
from relive.model.errors import SuiteError

_OPTIONS = (
    click.option("--agent", required=True, metavar="MODULE:FUNCTION", help="The agent to replay."),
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
)


def agent_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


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
