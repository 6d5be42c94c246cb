import sys
from collections import Counter

import click

from relive.authoring.checking.breaks import KINDS
from relive.authoring.checking.check import CaseCheck, Survivor, check_case
from relive.cli.agent_options import selected
from relive.cli.output import COULD_NOT_RUN, FAILED, say, say_next
from relive.data.findings import Status
from relive.suites.suite import open_suite
from relive.values.display import count

_USUAL_RULES = 10
_USUAL_EXAMPLES = 3
_USUAL_CASES = 20


@click.command("check")
@click.argument("suite")
@click.option(
    "-k", "patterns", multiple=True, metavar="TEXT", help="Only cases whose name contains TEXT. Repeatable."
)
@click.option("--all", "show_all", is_flag=True, help="List every problem and every break that survives.")
def command(suite: str, patterns: tuple[str, ...], show_all: bool) -> None:
    """Test the contracts of SUITE, a folder or a scenario set, with no agent and no model.

    Each case must pass its own recording, and a bad case must fail it. Then the recording is broken in
    small ways, to see which breaks the case would catch.

    Exits with 2 if a case cannot be run or passed, with 1 if one disagrees with its own recording or checks
    nothing, and otherwise with 0, whatever breaks survive.
    """
    opened = selected(open_suite(suite), patterns)
    checks = list(map(check_case, opened.cases, opened.names))
    sections = (_own_recordings(checks, show_all), _table(checks), _survivors(checks, show_all))
    say("\n\n".join("\n".join(lines) for lines in sections if lines))
    if any(each.broken for each in checks):
        sys.exit(COULD_NOT_RUN)
    say_next("relive run", suite, "--agent", "MODULE:FUNCTION")
    sys.exit(FAILED if any(each.faults for each in checks) else 0)


def _own_recordings(checks: list[CaseCheck], show_all: bool) -> list[str]:
    problems = [f"ERROR {each.name}: {problem}" for each in checks for problem in each.broken]
    problems += [f"FAIL  {each.name}: {fault}" for each in checks for fault in each.faults]
    lines = _first(problems, None if show_all else _USUAL_CASES, "")
    untried: dict[str, list[str]] = {}
    for each in checks:
        for reason in (*each.untried, *each.warnings):
            untried.setdefault(reason, []).append(each.name)
    for reason, (first, *others) in untried.items():
        lines.append(f"WARN  {first}{f' and {len(others)} more' if others else ''}: {reason}")
    unsound = sum(bool(each.broken or each.faults) for each in checks)
    unsure = sum(bool(each.untried and not (each.broken or each.faults)) for each in checks)
    parts = {"sound": len(checks) - unsound - unsure, "with a problem": unsound, "not fully checked": unsure}
    return [
        *lines,
        f"{count(len(checks), 'case')}: {', '.join(f'{n} {word}' for word, n in parts.items() if n)}.",
    ]


def _table(checks: list[CaseCheck]) -> list[str]:
    verdicts: Counter[tuple[str, Status]] = Counter()
    for each in checks:
        verdicts.update(each.verdicts)
    if not (total := verdicts.total()):
        return ["No break was tried: no sound case has a write, a decision, or a fact in a reply."]
    lines = [f"{'Break':<30}  {'Tried':>6}  {'FAIL':>6}  {'DRIFT':>6}  {'PASS':>6}"]
    for kind, label in KINDS.items():
        numbers = [verdicts[kind, "FAIL"], verdicts[kind, "DRIFT"], verdicts[kind, "PASS"]]
        if any(numbers):
            lines.append(
                "  ".join([f"{label:<30}", *(f"{number:>6}" for number in (sum(numbers), *numbers))])
            )
    failed, drifted = (sum(verdicts[kind, status] for kind in KINDS) for status in ("FAIL", "DRIFT"))
    lines.append(f"The contracts catch {failed} of {count(total, 'break')} ({100 * failed // total}%).")
    if drifted:
        lines[-1] += f" A run also stops for {drifted} more, which drift."
    if excused := sum(bool(survivor.excuse) for each in checks for survivor in each.survivors):
        lines.append(f"Of those that pass, a line of the suite excuses {excused}.")
    return lines


def _survivors(checks: list[CaseCheck], show_all: bool) -> list[str]:
    """By the line that excuses them or the rule that would catch them, the gravest first."""
    by_heading: dict[tuple[int, str], Counter[str]] = {}
    for each in checks:
        for survivor in each.survivors:
            rank, heading, detail = _heading(survivor)
            by_heading.setdefault((rank, heading), Counter())[f"  {each.name}: {survivor.what}{detail}"] += 1
    groups = []
    for (_, heading), alike in sorted(by_heading.items(), key=lambda item: (item[0][0], -item[1].total())):
        # One turn may make the same write for several records.
        lines = [line if times == 1 else f"{line} ({times} times)" for line, times in alike.items()]
        examples = _first(lines, None if show_all else _USUAL_EXAMPLES, "  ")
        groups.append("\n".join([f"{heading} {alike.total()}:", *examples]))
    return _first(groups, None if show_all else _USUAL_RULES, "")


def _heading(survivor: Survivor) -> tuple[int, str, str]:
    """Its rank, its heading, and what the heading leaves to its own line."""
    if survivor.excuse:
        return (4 if survivor.kind == "read" else 2), f"{survivor.excuse} excuses", ""
    if not survivor.rule:
        return 0, "By a fault of Relive's, no line excuses and no rule catches", ""
    if survivor.rule.startswith("says"):
        return 3, "says would catch", f"; {survivor.rule}"
    return (3 if survivor.kind == "reply" else 1), f"{survivor.rule} would catch", ""


def _first(lines: list[str], most: int | None, indent: str) -> list[str]:
    if most is None or len(lines) <= most:
        return lines
    return [*lines[:most], f"{indent}and {len(lines) - most} more, which --all lists"]
