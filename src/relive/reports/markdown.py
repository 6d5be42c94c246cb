"""A report as Markdown, for a pull request or a CI job's summary."""

import re

from relive.data.findings import printable
from relive.data.report import ReplayReport

# GitHub cuts a comment at 65,536 characters.
_MOST_DETAIL = 50_000


def render(report: ReplayReport, baseline: str | None = None) -> str:
    blocks = [f"## Relive: {report.status}", f"**{report.headline()}**"]
    if report.gate:
        blocks.insert(1, _code(report.gate.sentence()))
        blocks += [_fenced(cases)] if (cases := report.gate.explain()) else []
    blocks += [f"> Not the whole suite: {_code(caveat)}" for caveat in report.caveats()]
    facts = {
        "Suite": report.suite,
        "Run": report.run_name,
        "Commit": report.git_commit,
        **{name.capitalize(): text for name, text in report.settings().items()},
    }
    blocks.append(", ".join(f"{label}: {_code(value)}" for label, value in facts.items() if value))
    if figures := report.figures():
        blocks.append("\n".join(f"- {name}: {_code(text)}" for name, text in figures.items()))
    if causes := report.causes():
        blocks += [
            "### Shared causes",
            "\n".join(f"- {_code(cause)}: {cases} cases" for cause, cases in causes),
        ]
    if baseline:
        blocks += ["### Against the baseline", _fenced(baseline)]
    noted = [check for check in report.results.values() if check.findings or check.is_flaky]
    noted.sort(key=lambda check: ("FAIL", "DRIFT", "PASS").index(check.status))
    room = _MOST_DETAIL
    for shown, check in enumerate(noted):
        block = f"### {check.status} {_code(check.name)}\n\n{_fenced(check.explain())}"
        room -= len(block)
        if room < 0 and shown:
            blocks.append(f"{len(noted) - shown} more cases are in the JSON and HTML reports.")
            break
        blocks.append(block)
    if report.recording_errors:
        blocks += ["### Not filed on the server", _fenced("\n".join(report.upload_errors()))]
    return "\n\n".join(blocks) + "\n"


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot end the code and become markup."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = " ".join(printable(text).split())
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def _fenced(text: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{printable(text)}\n{ticks}"
