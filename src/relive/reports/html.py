"""A report as one HTML file that opens offline."""

import base64
import hashlib
from importlib.resources import files

from markupsafe import Markup

from relive.data.causes import shared_causes
from relive.data.report import ReplayReport
from relive.reports.templating import environment

# Past this many cases, calls that match are counted and not listed, which keeps the file small.
MOST_IN_FULL = 500
_MOST_OPEN = 3


def render(report: ReplayReport, baseline: str | None = None) -> str:
    cases = sorted(
        report.results.items(),
        key=lambda case: (
            ("FAIL", "DRIFT", "PASS").index(case[1].status),
            not case[1].is_flaky,
            not case[1].findings,
        ),
    )
    troubled = report.failed + report.drifted
    style, script = shared_file("base.css"), shared_file("base.js") + shared_file("report.js")
    template = environment().get_template("report.html")
    return template.render(
        report=report,
        verdict=report.status if cases or report.status == "INCOMPLETE" else None,
        causes=shared_causes(report.results),
        cases=cases,
        baseline=baseline,
        brief=len(cases) > MOST_IN_FULL,
        opened=troubled if 0 < troubled <= _MOST_OPEN else int(troubled > 0 or len(cases) == 1),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src {_pin(style)}; script-src {_pin(script)}",
    )


def shared_file(name: str) -> str:
    return (files("relive.reports") / "templates" / name).read_text(encoding="utf-8")


def _pin(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
