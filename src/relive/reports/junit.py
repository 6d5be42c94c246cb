"""A report as JUnit XML."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from relive.data.causes import ranked_findings
from relive.data.findings import printable, show_score
from relive.data.report import ReplayReport

# The figure would take the place of the option that has its name.
_FIGURES = {"llm": "llm usage"}


def render(report: ReplayReport, *, fail_on_drift: bool = True) -> str:
    """It is red exactly when the command is. What fell short and is let go is `skipped`, and so not green."""
    name = printable(report.suite or "relive")
    root = Element("testsuites")
    suite = SubElement(root, "testsuite")
    sentence = report.gate.sentence() if report.gate else None
    about = {"gate": sentence, "status": report.status, "filter": report.filter, "commit": report.git_commit}
    _add_properties(
        suite, about | report.settings() | {_FIGURES.get(k, k): v for k, v in report.figures().items()}
    )
    for case, check in report.results.items():
        test = SubElement(
            suite, "testcase", classname=name, name=printable(case), time=f"{check.seconds:.3f}"
        )
        _add_properties(test, {f"score.{key}": show_score(value) for key, value in check.scores.items()})
        if (is_red := check.is_red(fail_on_drift)) or not check.passed:
            tag = "failure" if is_red else "skipped"
            reason = ranked_findings(check).roots[0].message if check.findings else ""
            message = printable(f"{check.status}: {reason}")
            SubElement(test, tag, type=check.status, message=message).text = check.explain()
        elif check.findings or check.is_flaky:
            SubElement(test, "system-out").text = check.explain()
    _add_run(suite, name, report)
    kinds = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    totals = {total: str(len(suite.findall(path))) for total, path in kinds.items()}
    for each in (root, suite):
        each.attrib = {"name": name, **totals, "time": f"{report.seconds:.3f}"}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_run(suite: Element, name: str, report: ReplayReport) -> None:
    """What is wrong with the whole run is a test of its own, since most viewers show nothing but tests."""
    gate = report.gate
    lack = f"INCOMPLETE: {'; '.join(report.caveats()) or report.stopped_by}"
    if report.unfinished or report.stopped_by:
        tag, kind, message = "error", "INCOMPLETE", lack
    elif gate and gate.rises:
        tag, kind, message = "failure", "FAIL", gate.sentence()
    elif report.is_partial_shard:
        tag, kind, message = "skipped", "INCOMPLETE", lack
    else:
        return
    test = SubElement(suite, "testcase", classname=name, name="(the run)")
    details = gate.explain() if gate else ""
    SubElement(test, tag, type=kind, message=printable(message)).text = printable(details)


def _add_properties(parent: Element, values: Mapping[str, str | None]) -> None:
    if given := {name: value for name, value in values.items() if value}:
        properties = SubElement(parent, "properties")
        for name, value in given.items():
            SubElement(properties, "property", name=printable(name), value=printable(value))
