import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from relive.authoring.mend.changes import ACCEPT
from relive.authoring.mend.engine import Mender
from relive.authoring.mend.folder import SuiteFolder
from relive.authoring.mend.summary import describe
from relive.authoring.pin import pin
from relive.capture.recorder.session import record
from relive.cli.output import say
from relive.data.report import ReplayReport
from relive.demo import shop, support
from relive.formats.recording import Recording
from relive.run.agents import Agent
from relive.run.options import RunOptions
from relive.run.source import suite
from relive.values.display import show


@click.command("demo")
@click.option("--to", "folder", type=click.Path(path_type=Path), help="Keep the shop's suite in this folder.")
def command(folder: Path | None) -> None:
    """Record an agent, pin it, replay changed versions and accept one. Offline, with no keys."""
    folder = folder or Path(tempfile.mkdtemp(prefix="relive-demo-"))
    pin(record_conversations(), folder)
    with tempfile.TemporaryDirectory(prefix="relive-demo-") as scratch:
        _pin_support(Path(scratch))
        _replay_support(Path(scratch))
        _accept_prompt(Path(scratch))
    _heading("5. A shop agent refunds cents as dollars, and swallows the error")
    _show(suite(folder).run(shop.agent_in_cents))
    _heading("6. Its get_order is renamed, so the recordings cannot answer")
    _show(suite(folder).run(shop.agent_renamed))
    place = shlex.quote(str(folder))
    _heading("Try it")
    say(f"relive accept {place} --agent {shop.__name__}:agent_in_cents    # refuses the regression")
    say(f"relive update {place} --agent {shop.__name__}:agent_renamed    # mends the drift")
    say(f"relive run {place} --agent {shop.__name__}:agent_in_cents --html report.html")


def _pin_support(folder: Path) -> None:
    recordings = [_record(name, [text], support.agent) for name, text in support.CONVERSATIONS.items()]
    _heading(f"1. Record {len(recordings)} support conversations with the real tools, and pin them")
    turn = recordings[0].turn(0)
    tools = ", ".join(call.name for call in turn.tool_calls)
    say(f"user:  {turn.input}\ntools: {tools}\nagent: {turn.output}")
    for name, settings in pin(recordings, folder).new_tools.items():
        if rule := settings.get("after"):
            say(f"\nLearned: {name} comes after {show(rule.value)}, which {rule.evidence}.")


def _replay_support(folder: Path) -> None:
    _heading("2. The model uses other words, and reads in another order")
    report = suite(folder).run(support.agent_reworded)
    say(f"agent: {next(iter(report.results.values())).output}")
    _show(report)
    _heading("3. It makes the right refund, but skips the identity check")
    _show(suite(folder).run(support.agent_unverified))


def _accept_prompt(folder: Path) -> None:
    _heading("4. The prompt is edited, and accepted")
    offline = "$ relive run --model recorded"
    say(f"{offline}\n{_verdict(suite(folder).run(support.agent_new_prompt, model='recorded'))}")
    store = SuiteFolder(folder)
    plan = Mender(store, Agent(support.agent_new_prompt), RunOptions(), ACCEPT).plan()
    store.write(plan.edits)
    say(f"\n$ relive accept --yes\n{describe(plan)}")
    say(f"\n{offline}\n{_verdict(suite(folder).run(support.agent_new_prompt, model='recorded'))}")


def _show(report: ReplayReport) -> None:
    """The first case that did not pass stands for the others."""
    for check in [each for each in report.results.values() if not each.passed][:1]:
        say(check.explain())
    say(_verdict(report))


def _verdict(report: ReplayReport) -> str:
    return f"{report.status:<5} {report.headline()}"


def _heading(text: str) -> None:
    click.secho(f"\n{text}\n{'-' * len(text)}", bold=True)


def record_conversations() -> list[Recording]:
    shop.REFUNDED.clear()
    return [_record(name, messages, shop.agent) for name, messages in shop.CONVERSATIONS.items()]


def _record(name: str, messages: list[str], agent: Callable[[str], Any]) -> Recording:
    with record(name) as session:
        for message in messages:
            with session.turn(message) as turn:
                turn.output = agent(message)
    return session.recording
