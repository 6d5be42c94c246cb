"""The `relive` command. Each module here has one `command`, and is imported only when it is used."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from relive import __version__
from relive.cli.output import COULD_NOT_RUN, INTERRUPTED, complain
from relive.data.errors import ReliveError

_COMMANDS = {
    "demo": "Record, pin, replay and accept a small agent, offline.",
    "record": "Run any program, and record its conversations with a model.",
    "pull": "Fetch sessions from Langfuse.",
    "pin": "Turn traces, chat logs or server sessions into cases.",
    "coverage": "Show what sessions do that no case does.",
    "check": "Test a suite's contracts, with no agent or model.",
    "run": "Replay an agent against a suite.",
    "update": "Mend drift: apply renames and fetch missing reads.",
    "accept": "Make today's behaviour the new recordings.",
    "show": "Print a session.",
    "diff": "Judge one recorded session against another.",
    "convert": "Write sessions in another format.",
    "merge": "Join the JSON reports of a run's shards.",
    "model": "Serve a recording's model replies on loopback.",
    "mcp": "Record or replay an MCP server's tools.",
    "serve": "Start the server.",
    "keys": "Create, list and revoke the server's keys.",
    "push": "Send sessions or a suite folder to the server.",
    "snapshot": "Write a scenario set as a suite folder.",
}


class _LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"relive.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ReliveError as error:
            complain(error)
            ctx.exit(COULD_NOT_RUN)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="relive")
def main() -> None:
    """Turn what an LLM agent really did into regression tests."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
