"""A report as JSON, which `ReplayReport.load` reads back."""

import json
from typing import Any

import msgspec

from relive.data.findings import ReplayCheck
from relive.data.report import ReplayReport


def render(report: ReplayReport, baseline: dict[str, Any] | None = None) -> str:
    gate = report.gate
    document = {
        "status": report.status,
        "ok": report.ok,
        "passed": report.passed,
        "failed": report.failed,
        "drifted": report.drifted,
        "flaky": report.flaky,
        **{name: value for name, value in msgspec.structs.asdict(report).items() if name != "results"},
        "gate": gate and {"answer": gate.answer, "sentence": gate.sentence(), **msgspec.to_builtins(gate)},
        "pass_hat_k": report.pass_hat_k,
        "scores": report.scores,
        "llm_tokens": report.llm_tokens,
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
