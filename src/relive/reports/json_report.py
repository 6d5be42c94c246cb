"""A report as JSON, and back: `--baseline` and `relive merge` read what `--json` wrote."""

import json
from pathlib import Path
from typing import Any

import msgspec

from relive.model.errors import FormatError
from relive.model.findings import ReplayCheck
from relive.model.report import ReplayReport


def render(report: ReplayReport, baseline: dict[str, Any] | None = None) -> str:
    document = {
        "ok": report.ok,
        "passed": report.passed,
        "failed": report.failed,
        "drifted": report.drifted,
        "flaky": report.flaky,
        **{name: value for name, value in msgspec.structs.asdict(report).items() if name != "results"},
        "causes": [{"cause": cause, "cases": cases} for cause, cases in report.causes()],
        **({"baseline": baseline} if baseline else {}),
        "results": {name: _result(check) for name, check in report.results.items()},
    }
    return json.dumps(document, indent=1) + "\n"


def _result(check: ReplayCheck) -> dict[str, Any]:
    return {
        "status": check.status,
        "failures": check.failures,
        "drift": check.drift,
        "warnings": check.warnings,
        "flakiness": round(check.flakiness, 4),
        **msgspec.to_builtins(check),
    }


def read(path: Path) -> ReplayReport:
    try:
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict) or "results" not in document:
            raise ValueError("it has no results")
        return msgspec.convert(document, ReplayReport)
    except OSError as error:
        raise FormatError(f"{path}: cannot read: {error.strerror}; check the path") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise FormatError(f"{path}: not a report ({error}); write one with relive run --json") from None
