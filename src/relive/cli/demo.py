import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from relive.authoring.pin import pin
from relive.capture.recorder.session import record
from relive.cli.output import say
from relive.data.report import ReplayReport
from relive.demo import shop, support
from relive.demo.tour import heading, take_tour
from relive.formats.recording import Recording
from relive.run.source import suite
from relive.values.display import show


@click.command("demo")
@click.option("--to", "folder", type=click.Path(path_type=Path), help="Keep the shop's suite in this folder.")
def command(folder: Path | None) -> None:
    """Take an agent from its first recording to a gate, and show each verdict. Offline, with no keys."""
    with tempfile.TemporaryDirectory(prefix="relive-demo-") as name:
        scratch = Path(name)
        pin(record_conversations(), shop_suite := folder or scratch / "shop")
        take_tour(scratch)
        _show_learned_rule(scratch / "support")
        heading("7. A shop agent's get_order is renamed, so the recordings cannot answer")
        _show(suite(shop_suite).run(shop.agent_renamed))
    heading("Try it")
    if folder is None:
        say("relive demo --to shop    # keeps the shop's suite")
    place = shlex.quote(str(folder or "shop"))
    say(f"relive accept {place} --agent {shop.__name__}:agent_in_cents    # refuses the regression")
    say(f"relive update {place} --agent {shop.__name__}:agent_renamed    # mends the drift")
    say(f"relive run {place} --agent {shop.__name__}:agent_in_cents --html report.html")


def _show_learned_rule(folder: Path) -> None:
    recordings = [_record(name, [text], support.agent) for name, text in support.CONVERSATIONS.items()]
    heading(f"5. Another agent, pinned from {len(recordings)} sessions, changes its words and its order")
    for name, settings in pin(recordings, folder).new_tools.items():
        if rule := settings.get("after"):
            say(f"Learned: {name} comes after {show(rule.value)}, which {rule.evidence}.")
    _show(suite(folder).run(support.agent_reworded))
    heading("6. It makes the right refund, but skips the identity check")
    _show(suite(folder).run(support.agent_unverified))


def _show(report: ReplayReport) -> None:
    """The first case that did not pass stands for the others."""
    for check in [each for each in report.results.values() if not each.passed][:1]:
        say(check.explain())
    say(f"{report.status:<5} {report.headline()}")


def record_conversations() -> list[Recording]:
    shop.REFUNDED.clear()
    return [_record(name, messages, shop.agent) for name, messages in shop.CONVERSATIONS.items()]


def _record(name: str, messages: list[str], agent: Callable[[str], Any]) -> Recording:
    with record(name) as session:
        for message in messages:
            with session.turn(message) as turn:
                turn.output = agent(message)
    return session.recording
