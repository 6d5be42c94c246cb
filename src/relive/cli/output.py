"""What the commands print, and how they exit."""

import re
import shlex

import click

from relive.data.findings import printable

FAILED = 1
COULD_NOT_RUN = 2
DRIFTED = 3
INTERRUPTED = 130

COLOURS = {"PASS": "green", "FAIL": "red", "DRIFT": "yellow", "WARN": "cyan"}


def say(text: str = "") -> None:
    """Print text that may hold users' words. Verdicts get colour on a terminal."""
    click.echo(
        re.sub(
            rf"(?m)^({'|'.join(COLOURS)})\b",
            lambda found: click.style(found[0], fg=COLOURS[found[0]], bold=True),
            printable(text),
        )
    )


def say_next(command: str, *words: object, when: str = "") -> None:
    """A command's last line, which names the usual next one."""
    say(f"\nNext{when and ', '}{when}: {command} {shlex.join(map(str, words))}".rstrip())


def warn(text: str) -> None:
    click.echo(f"warning: {printable(text)}", err=True)


def complain(error: Exception) -> None:
    click.echo(f"error: {printable(' '.join(str(error).splitlines()))}", err=True)
