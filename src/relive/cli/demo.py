import shlex
import tempfile
from pathlib import Path

import click

from relive.authoring.pin import pin
from relive.cli.output import say
from relive.cli.pin import describe
from relive.demo import shop
from relive.formats.recording import Recording
from relive.recorder.session import record
from relive.run.source import suite

_VERSIONS = (
    ("the same agent", shop.agent),
    ("an agent that refunds cents as dollars, and swallows the error", shop.agent_in_cents),
    ("an agent whose get_order is now called fetch_order", shop.agent_renamed),
)


@click.command("demo")
@click.option("--to", "folder", type=click.Path(path_type=Path), help="Keep the suite in this folder.")
def command(folder: Path | None) -> None:
    """Record a small shop agent, pin it, and replay three versions of it. Offline, with no keys."""
    folder = folder or Path(tempfile.mkdtemp(prefix="relive-demo-"))
    _heading("1. Record two conversations with the real tools")
    recordings = record_conversations()
    for turn in (turn for recording in recordings for turn in recording.turns()):
        say(f"user:  {turn.input}\nagent: {turn.output}")
    _heading("2. Pin them as cases")
    say(describe(pin(recordings, folder), folder))
    for number, (title, agent) in enumerate(_VERSIONS, 3):
        _heading(f"{number}. Replay {title}")
        report = suite(folder).run(agent)
        for check in report.results.values():
            say(check.explain())
        say(report.headline())
    place = shlex.quote(str(folder))
    _heading("Try it")
    say(f"relive update {place} --agent {shop.__name__}:agent_renamed    # mends the drift")
    say(f"relive run {place} --agent {shop.__name__}:agent_in_cents --html report.html")


def _heading(text: str) -> None:
    click.secho(f"\n{text}\n{'-' * len(text)}", bold=True)


def record_conversations() -> list[Recording]:
    shop.REFUNDED.clear()
    return [_record(name, messages) for name, messages in shop.CONVERSATIONS.items()]


def _record(name: str, messages: list[str]) -> Recording:
    with record(name) as session:
        for message in messages:
            with session.turn(message) as turn:
                turn.output = shop.agent(message)
    return session.recording
