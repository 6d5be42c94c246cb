"""The `relive` command. Each module here has one `command`, and is imported only when it is used."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from relive import __version__
from relive.cli.help import COMMANDS
from relive.cli.output import COULD_NOT_RUN, INTERRUPTED, complain
from relive.data.errors import ReliveError

_NAMES = [name for group in COMMANDS.values() for name in group]


class _LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"relive.cli.{cmd_name}").command if cmd_name in _NAMES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(max(map(len, _NAMES))), job) for name, job in commands.items()]
                )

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
