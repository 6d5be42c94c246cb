import atexit
import gc
import inspect
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from relive.authoring.bad_cases import BadRules, pin_bad
from relive.authoring.baseline_upkeep import measure_again
from relive.authoring.learn.learner import LEAST_SESSIONS
from relive.authoring.learn.proposal import Proposals, values_of
from relive.authoring.picking.choosing import without_repeats
from relive.authoring.picking.coverage import covered_by
from relive.authoring.picking.picker import Picker, picking
from relive.authoring.pin import pin
from relive.authoring.pinning import Pinned
from relive.cli.agent_options import read_llm
from relive.cli.output import COULD_NOT_RUN, say, say_next, warn
from relive.cli.sources import Sources, source_options
from relive.data.errors import SuiteError
from relive.data.gate.baseline import ADVISED_ATTEMPTS
from relive.formats.fixture import SUFFIX
from relive.run.agents.import_paths import imported
from relive.run.llm.asking import Llm, LlmUsage
from relive.run.options import RunOptions
from relive.suites.folder import SUITE_FILE, read_cases, read_defaults
from relive.suites.keys import read_case_keys
from relive.values.display import count, show

_MOST_WARNINGS = 20
_MOST_REASONS = 3
_LEARNED = ("text", "unordered", "shared", "after", "confirm")
_IN_CASES = {
    "expect_tools": "the reads that a session with no write must still make",
    "decisions": "structured replies and outputs, hand-offs, guardrails and pauses must be the recorded ones",
    "reply_facts": "the replies must still give what the recorded ones took from a tool",
    "output_exact": "the reply is one of a few labels that keep coming back, so it must be the recorded one",
    "grounded": "sessions of that kind state no number without a source",
    "max_calls": "a budget of tool calls, from sessions of the same kind",
    "max_tokens": "a budget of tokens, from sessions of the same kind",
}


@click.command("pin")
@click.option("--to", "folder", required=True, type=click.Path(path_type=Path), help="The suite's folder.")
@source_options
@click.option("--pick", type=click.IntRange(1), metavar="N", help="Pin only the N sessions that add most.")
@click.option(
    "--also-by",
    metavar="KEY",
    help="Let sessions with the same value of this metadata key fill each other's gaps.",
)
@click.option("--redact", multiple=True, metavar="KIND", help="Also mask email, phone, card, or a regex.")
@click.option("--bad", is_flag=True, help="These sessions went wrong, as --must-not-call or --judge says.")
@click.option(
    "--must-not-call",
    multiple=True,
    metavar="TOOL",
    help="With --bad: a tool that it should not have called.",
)
@click.option("--judge", multiple=True, metavar="TEXT", help="With --bad: what should have been true of it.")
@click.option(
    "--llm", metavar="NAME|MODULE:FUNCTION", help="The model that confirms that the session fails --judge."
)
@click.option(
    "--llm-url", metavar="URL", help="An OpenAI-compatible endpoint. Its key is read from RELIVE_LLM_KEY."
)
def command(
    sources: tuple[str, ...],
    folder: Path,
    format: str | None,
    server: bool,
    since: datetime | None,
    pick: int | None,
    also_by: str | None,
    redact: tuple[str, ...],
    bad: bool,
    must_not_call: tuple[str, ...],
    judge: tuple[str, ...],
    llm: str | None,
    llm_url: str | None,
) -> None:
    """Turn files, folders or session ids on the server into cases.

    Pinning a session again replaces its recording, and leaves its case file as it is.
    """
    recordings = Sources.given(sources, format, server, since)
    if (llm or llm_url) and not judge:
        raise click.UsageError("--llm and --llm-url go with --bad --judge TEXT.")
    if bad != bool(must_not_call or judge):
        raise click.UsageError(
            "--bad goes with --must-not-call TOOL or --judge TEXT, which say what went wrong."
        )
    if bad and (pick or also_by or server):
        raise click.UsageError("--bad takes sessions that you name, and no --pick, --also-by or --server.")
    # Sessions are many objects and few cycles, so frequent collections only cost time, as does one at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    preface = ""
    if bad:
        rules = BadRules(list(must_not_call), list(judge))
        pinned = pin_bad(recordings, folder, rules, _judging_model(llm, llm_url), redact)
    elif pick:
        covered = covered_by(read_cases(folder) if any(folder.glob(f"*{SUFFIX}")) else [])
        defaults = read_case_keys(read_defaults(folder), str(folder))
        covered.tools = defaults.tools | covered.tools
        covered.redact.update(redact, defaults.redact)
        with picking(recordings, covered, pick) as picker:
            pinned = pin(picker.picked(), folder, also_by=also_by, redact=redact, witnesses=picker.sample)
        preface = "\n".join(describe_picks(picker, pick))
    else:
        pinned = pin(recordings, folder, also_by=also_by, redact=redact)
    for remedy, names in pinned.unchecked.items():
        files = "its case file" if len(names) == 1 else "the file of each"
        warn(f"{', '.join(names)} would check nothing but that no write is made. To {files}, add {remedy}")
    for warning in pinned.warnings[:_MOST_WARNINGS]:
        warn(warning)
    if len(pinned.warnings) > _MOST_WARNINGS:
        warn(f"and {len(pinned.warnings) - _MOST_WARNINGS} more; relive show prints a recording's own")
    if preface:
        say(preface + "\n" * bool(pinned.cases))
    if pinned.cases:
        say(describe(pinned, folder))
        say_next("relive update", folder, "--agent", "MODULE:FUNCTION", "--repeat", ADVISED_ATTEMPTS)
    elif not (recordings.problems or preface):
        raise SuiteError(f"{recordings}: no session to pin; look at it with relive show")
    sys.exit(COULD_NOT_RUN if recordings.problems else 0)


def _judging_model(llm: str | None, url: str | None) -> Llm | None:
    options = RunOptions(llm=read_llm(llm, url), llm_url=url)
    model = imported(options.llm)
    return None if model is None else Llm(model, url, 0, LlmUsage(), _call)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    import asyncio

    result = function(*arguments)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def describe_picks(picker: Picker, wanted: int) -> list[str]:
    if not (sessions := picker.frequencies.sessions):
        return []
    if not picker.picks:
        return [f"Nothing was pinned: none of {count(sessions, 'session')} adds anything to the suite."]
    lines = [f"Picked {len(picker.picks)} of {count(sessions, 'session')}. Each is the first to do this:"]
    for each in picker.picks:
        reasons = without_repeats(each.adds)
        lines.append(f"  {each.session_id}")
        lines += [
            f"    {reason} ({count(picker.frequencies.of[reason], 'session')})"
            for reason in reasons[:_MOST_REASONS]
        ]
        if len(reasons) > _MOST_REASONS:
            lines[-1] += f", and {len(reasons) - _MOST_REASONS} more"
    if left := [each for each in picker.gaps() if each.kind != "request"]:
        lines.append(
            f"The suite still lacks {count(len(left), 'thing')} that they do, which relive coverage lists."
        )
    elif len(picker.picks) < wanted:
        lines.append("No other session adds anything.")
    return lines


def describe(pinned: Pinned, folder: Path) -> str:
    kept = f" ({count(pinned.kept_case_files, 'case file')} kept as before)" if pinned.kept_case_files else ""
    masked = ", ".join(f"{reason} ({number})" for reason, number in pinned.masked.items())
    lines = [f"Pinned {count(pinned.cases, 'case')} in {folder}{kept}.", f"Masked: {masked or 'nothing'}."]
    lines += pinned.notes
    lines += [measure_again(folder, pinned.unmeasured)] if pinned.unmeasured else []
    if added := {name: each for name, each in pinned.new_tools.items() if "writes" in each}:
        width = max(map(len, added))
        lines.append(f"\nTool settings added to {folder / SUITE_FILE}:")
        lines += [f"  {name:<{width}}  {_describe_tool(each)}" for name, each in added.items()]
    if any("guessed" in settings for settings in pinned.new_tools.values()):
        lines.append("Review each guess, then delete its guessed line. Until then that tool never runs live.")
        if any("sql" in each or "shell" in each for each in pinned.new_tools.values()):
            lines.append("Beside sql or shell, live = true also confirms it, and runs only the reads.")
    learned = {
        name: {key: each[key] for key in _LEARNED if key in each} for name, each in pinned.new_tools.items()
    }
    in_cases = [
        f"  in the files of {count(cases, 'case')}: {key}\n      {meaning}"
        for key, meaning in _IN_CASES.items()
        if (cases := pinned.case_rules[key])
    ]
    if rules := _describe_rules({"": pinned.rules, **learned}) + in_cases:
        lines += ["\nRules learned from these sessions:", *rules]
    if pinned.cases < LEAST_SESSIONS and (unguarded := _unguarded(added)):
        lines.append(
            f"\nSo few sessions do not show what must come before {', '.join(unguarded)}. "
            "To check that, pin more of them together, or set after and confirm yourself."
        )
    if pinned.suggested:
        lines.append(f"\nThese sessions also obey the following, which you may add to {folder / SUITE_FILE}:")
        lines += _describe_rules(pinned.suggested)
    return "\n".join(lines)


def _unguarded(tools: dict[str, Proposals]) -> list[str]:
    return [name for name, each in tools.items() if each["writes"].value and "after" not in each]


def _describe_rules(rules: dict[str, Proposals]) -> list[str]:
    return [
        f"  {name or 'every case'}: {key} = {show(rule.value, 400)}\n      {rule.evidence}"
        for name, proposals in rules.items()
        for key, rule in proposals.items()
    ]


def _describe_tool(proposals: Proposals) -> str:
    settings = values_of(proposals)
    if language := next((key for key in ("sql", "shell") if key in settings), None):
        kind = f"reads or writes by the {'SQL' if language == 'sql' else 'command'} in {settings[language]}"
    else:
        kind = f"{'writes' if settings['writes'] else 'reads ':<6}"
    parts = [
        kind,
        "(guess)" if "guessed" in settings else "(declared)",
    ]
    if "guessed" in settings and (evidence := proposals[language or "writes"].evidence):
        parts.append(f" {evidence};")
    if "error_when" in settings:
        parts.append(f" fails when {settings['error_when']}")
    if "ignore" in settings:
        parts.append(f" ignores {', '.join(settings['ignore'])}")
    return " ".join(parts).removesuffix(";")
