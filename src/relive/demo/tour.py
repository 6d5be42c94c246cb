"""The path from an agent with no Relive code to a gate, as the commands that a user would type."""

import inspect
import os
import shlex
import subprocess
import sys
from pathlib import Path

import click

from relive.data.errors import ReliveError
from relive.demo import my_app
from relive.demo.provider import scripted_provider

_SUITE = "tests/replay --agent my_app:answer"
_CAUSE = "refund was called with other values than in the recording: amount"


def heading(text: str) -> None:
    click.secho(f"\n{text}\n{'-' * len(text)}", bold=True)


def take_tour(folder: Path) -> None:
    with scripted_provider() as variables:
        terminal = _Terminal(folder, {**os.environ, **variables})
        heading("1. Record my_app.py, which has no Relive code, and pin what it did")
        click.echo(f"It is a copy of {my_app.__file__}")
        terminal.add_to_prompt("")
        terminal.relive("record --to sessions -- python my_app.py 'Order 1042 arrived broken.'")
        terminal.relive("pin sessions --to tests/replay")
        heading("2. Measure the unchanged agent, and gate on that. The real refund runs no more")
        terminal.relive(f"update {_SUITE} --repeat 3 --yes")
        terminal.relive(f"run {_SUITE}")
        heading('3. The prompt gains "Amounts are in cents.", which is a regression')
        terminal.add_to_prompt(" Amounts are in cents.")
        terminal.relive(f"run {_SUITE}", exits_with=1)
        heading('4. It gains "Refund 80%." instead, which is meant')
        terminal.add_to_prompt(" Refund 80%.")
        terminal.relive(f"accept {_SUITE} --yes --cause '{_CAUSE}'")
        terminal.relive(f"run {_SUITE}")


class _Terminal:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self._folder, self._environment = folder, environment

    def add_to_prompt(self, text: str) -> None:
        source = inspect.getsource(my_app).replace(my_app.PROMPT, my_app.PROMPT + text)
        (self._folder / "my_app.py").write_text(source, encoding="utf-8")

    def relive(self, line: str, exits_with: int = 0) -> None:
        click.secho(f"\n$ relive {line}", bold=True)
        words = [sys.executable if word == "python" else word for word in shlex.split(line)]
        done = subprocess.run(
            [sys.executable, "-m", "relive", *words],
            cwd=self._folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        # The tour chooses the next command itself.
        click.echo(done.stdout.partition("\nNext")[0].rstrip())
        if done.returncode != exits_with:
            raise ReliveError(f"the demo's command exited with {done.returncode}")
