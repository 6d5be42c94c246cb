"""A report as JUnit XML."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from relive.model.findings import printable
from relive.model.report import ReplayReport


def render(report: ReplayReport, *, fail_on_drift: bool = False) -> str:
    """JUnit has no word for drift. It is `skipped`, which never shows as green, unless it fails the run."""
    name = printable(report.suite or "relive")
    totals = {
        "name": name,
        "tests": str(len(report.results) + bool(report.unfinished)),
        "failures": str(report.failed + report.drifted * fail_on_drift),
        "errors": str(int(bool(report.unfinished))),
        "skipped": str(0 if fail_on_drift else report.drifted),
        "time": f"{report.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    for case, check in report.results.items():
        test = SubElement(
            suite, "testcase", classname=name, name=printable(case), time=f"{check.seconds:.3f}"
        )
        if not check.passed:
            tag = "failure" if check.status == "FAIL" or fail_on_drift else "skipped"
            reason = check.findings[0].message if check.findings else ""
            message = printable(f"{check.status}: {reason}")
            SubElement(test, tag, type=check.status, message=message).text = check.explain()
        elif check.findings:
            SubElement(test, "system-out").text = check.explain()
    if report.unfinished:
        test = SubElement(suite, "testcase", classname=name, name="(the run)")
        SubElement(test, "error", message=f"interrupted, with {report.unfinished} cases not run")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
