"""A report as JUnit XML."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from relive.data.causes import ranked_findings
from relive.data.findings import printable, show_score
from relive.data.report import ReplayReport

# The figure would take the place of the option that has its name.
_FIGURES = {"llm": "llm usage"}


def render(report: ReplayReport, *, fail_on_drift: bool = True) -> str:
    """JUnit has no word for drift. It is `skipped`, which never shows as green, unless it fails the run."""
    name = printable(report.suite or "relive")
    # What the run as a whole lacks is a test of its own, since most viewers show nothing but tests.
    lack = "error" if report.unfinished else "skipped" if report.is_partial_shard else None
    totals = {
        "name": name,
        "tests": str(len(report.results) + bool(lack)),
        "failures": str(report.failed + report.drifted * fail_on_drift),
        "errors": str(int(lack == "error")),
        "skipped": str((0 if fail_on_drift else report.drifted) + (lack == "skipped")),
        "time": f"{report.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    about = {"status": report.status, "filter": report.filter, "commit": report.git_commit}
    _add_properties(
        suite, about | report.settings() | {_FIGURES.get(k, k): v for k, v in report.figures().items()}
    )
    for case, check in report.results.items():
        test = SubElement(
            suite, "testcase", classname=name, name=printable(case), time=f"{check.seconds:.3f}"
        )
        _add_properties(test, {f"score.{key}": show_score(value) for key, value in check.scores.items()})
        if not check.passed:
            tag = "failure" if check.status == "FAIL" or fail_on_drift else "skipped"
            reason = ranked_findings(check).roots[0].message if check.findings else ""
            message = printable(f"{check.status}: {reason}")
            SubElement(test, tag, type=check.status, message=message).text = check.explain()
        elif check.findings or check.flakiness:
            SubElement(test, "system-out").text = check.explain()
    if lack:
        test = SubElement(suite, "testcase", classname=name, name="(the run)")
        SubElement(
            test, lack, type="INCOMPLETE", message=printable(f"INCOMPLETE: {'; '.join(report.caveats())}")
        )
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_properties(parent: Element, values: Mapping[str, str | None]) -> None:
    if given := {name: value for name, value in values.items() if value}:
        properties = SubElement(parent, "properties")
        for name, value in given.items():
            SubElement(properties, "property", name=printable(name), value=printable(value))
