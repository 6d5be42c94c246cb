import sys
from collections import Counter

import click

from relive.authoring.checking.breaks import BreakKind
from relive.authoring.checking.check import CaseCheck, Survivor, check_case
from relive.cli.agent_options import selected
from relive.cli.output import COULD_NOT_RUN, FAILED, say
from relive.data.findings import Status
from relive.suites.suite import open_suite
from relive.values.display import count

_BREAKS: dict[BreakKind, str] = {
    "dropped": "a write dropped",
    "doubled": "a write doubled",
    "changed": "a write changed",
    "moved": "a write moved before its check",
    "reply": "a fact changed in a reply",
}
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
    sys.exit(FAILED if any(each.faults for each in checks) else 0)


def _own_recordings(checks: list[CaseCheck], show_all: bool) -> list[str]:
    problems = [f"ERROR {each.name}: {problem}" for each in checks for problem in each.broken]
    problems += [f"FAIL  {each.name}: {fault}" for each in checks for fault in each.faults]
    lines = _first(problems, None if show_all else _USUAL_CASES, "")
    untried: dict[str, list[str]] = {}
    for each in checks:
        for reason in each.untried:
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
    verdicts: Counter[tuple[BreakKind, Status]] = Counter()
    for each in checks:
        verdicts.update(each.verdicts)
    if not (total := verdicts.total()):
        return ["No break was tried: no sound case has a write, or a fact in a reply."]
    lines = [f"{'Break':<30}  {'Tried':>6}  {'FAIL':>6}  {'DRIFT':>6}  {'PASS':>6}"]
    for kind, label in _BREAKS.items():
        numbers = [verdicts[kind, "FAIL"], verdicts[kind, "DRIFT"], verdicts[kind, "PASS"]]
        if any(numbers):
            lines.append(
                "  ".join([f"{label:<30}", *(f"{number:>6}" for number in (sum(numbers), *numbers))])
            )
    failed, drifted = (sum(verdicts[kind, status] for kind in _BREAKS) for status in ("FAIL", "DRIFT"))
    lines.append(f"The contracts catch {failed} of {count(total, 'break')} ({100 * failed // total}%).")
    if drifted:
        lines[-1] += f" With --fail-on-drift, a run also stops for {drifted} more."
    return lines


def _survivors(checks: list[CaseCheck], show_all: bool) -> list[str]:
    """By the rule that would catch them: first the breaks of writes, and then the rules that catch most."""
    by_rule: dict[str | None, list[tuple[str, Survivor]]] = {}
    for each in checks:
        for survivor in each.survivors:
            # Each of these has a text of its own.
            rule = "says" if (survivor.rule or "").startswith("says") else survivor.rule
            by_rule.setdefault(rule, []).append((each.name, survivor))
    groups = []
    for rule, found in sorted(
        by_rule.items(), key=lambda item: (item[1][0][1].kind == "reply", -len(item[1]))
    ):
        # One turn may make the same write for several records.
        alike = Counter(
            f"  {name}: {each.what}" + (f"; {each.rule}" if rule == "says" else "") for name, each in found
        )
        lines = [line if times == 1 else f"{line} ({times} times)" for line, times in alike.items()]
        heading = f"{rule} would catch {len(found)}:" if rule else f"No rule was found for {len(found)}:"
        groups.append("\n".join([heading, *_first(lines, None if show_all else _USUAL_EXAMPLES, "  ")]))
    return _first(groups, None if show_all else _USUAL_RULES, "")


def _first(lines: list[str], most: int | None, indent: str) -> list[str]:
    if most is None or len(lines) <= most:
        return lines
    return [*lines[:most], f"{indent}and {len(lines) - most} more, which --all lists"]
