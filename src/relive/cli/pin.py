import shlex
import sys
from pathlib import Path

import click

from relive.authoring.learning.proposal import Proposals, values_of
from relive.authoring.pin import Pinned, pin
from relive.cases.folder import SUITE_FILE
from relive.cli.output import COULD_NOT_RUN, say, warn
from relive.cli.sources import Sources
from relive.model.errors import SuiteError
from relive.values.display import count, show

_MOST_WARNINGS = 20
_LEARNED = ("text", "shared", "after", "confirm")
_IN_CASES = ("expect_tools", "grounded", "max_tokens")


@click.command("pin")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--to", "folder", required=True, type=click.Path(path_type=Path), help="The suite's folder.")
@click.option("--format", help="The files' format, if it is not recognised.")
@click.option(
    "--also-by",
    metavar="KEY",
    help="Let sessions with the same value of this metadata key fill each other's gaps.",
)
@click.option("--redact", multiple=True, metavar="KIND", help="Also mask email, phone, card, or a regex.")
def command(
    sources: tuple[str, ...], folder: Path, format: str | None, also_by: str | None, redact: tuple[str, ...]
) -> None:
    """Turn files, folders or session ids on the server into cases.

    Pinning a session again replaces its recording, and leaves its case file as it is.
    """
    recordings = Sources(sources, format)
    pinned = pin(recordings, folder, also_by=also_by, redact=redact)
    for warning in pinned.warnings[:_MOST_WARNINGS]:
        warn(warning)
    if len(pinned.warnings) > _MOST_WARNINGS:
        warn(f"and {len(pinned.warnings) - _MOST_WARNINGS} more; relive show prints a recording's own")
    if pinned.cases:
        say(describe(pinned, folder))
        say(f"\nNext: relive run {shlex.quote(str(folder))} --agent MODULE:FUNCTION")
    elif not recordings.problems:
        raise SuiteError(f"{', '.join(sources)}: no session to pin; look at it with relive show")
    sys.exit(COULD_NOT_RUN if recordings.problems else 0)


def describe(pinned: Pinned, folder: Path) -> str:
    kept = f" ({count(pinned.kept_case_files, 'case file')} kept as before)" if pinned.kept_case_files else ""
    masked = ", ".join(f"{reason} ({number})" for reason, number in pinned.masked.items())
    lines = [f"Pinned {count(pinned.cases, 'case')} in {folder}{kept}.", f"Masked: {masked or 'nothing'}."]
    if pinned.new_tools:
        width = max(map(len, pinned.new_tools))
        lines.append(f"\nTool settings added to {folder / SUITE_FILE}:")
        lines += [f"  {name:<{width}}  {_describe_tool(each)}" for name, each in pinned.new_tools.items()]
    if any("guessed" in settings for settings in pinned.new_tools.values()):
        lines.append("Review each guess, then delete its guessed line. Until then that tool never runs live.")
    learned = {
        name: {key: each[key] for key in _LEARNED if key in each} for name, each in pinned.new_tools.items()
    }
    in_cases = [
        f"  {count(pinned.case_rules[key], 'case')}: {key}" for key in _IN_CASES if pinned.case_rules[key]
    ]
    if rules := _describe_rules({"": pinned.rules, **learned}) + in_cases:
        lines += ["\nRules learned from these sessions:", *rules]
    if pinned.suggested:
        lines.append(f"\nThese sessions also obey the following, which you may add to {folder / SUITE_FILE}:")
        lines += _describe_rules(pinned.suggested)
    return "\n".join(lines)


def _describe_rules(rules: dict[str, Proposals]) -> list[str]:
    return [
        f"  {name or 'every case'}: {key} = {show(rule.value, 400)}\n      {rule.evidence}"
        for name, proposals in rules.items()
        for key, rule in proposals.items()
    ]


def _describe_tool(proposals: Proposals) -> str:
    settings = values_of(proposals)
    parts = [
        f"{'writes' if settings['writes'] else 'reads ':<6}",
        "(guess)" if "guessed" in settings else "(declared)",
    ]
    if "error_when" in settings:
        parts.append(f" fails when {settings['error_when']}")
    if "ignore" in settings:
        parts.append(f" ignores {', '.join(settings['ignore'])}")
    return " ".join(parts)
