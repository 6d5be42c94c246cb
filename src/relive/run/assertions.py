"""The user's own checks of a replay: `assertion(case, output, calls)`."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from relive.intercept.scope import narrowed
from relive.model.calls import Evidence
from relive.model.findings import Finding
from relive.run.replay_trace import observed_calls
from relive.values.exceptions import message_of

Assertion = Callable[[Any, Any, list[Any]], Any]


def assertion_findings(
    assertions: Assertion | Sequence[Assertion], case: object, output: Any, evidence: Evidence
) -> list[Finding]:
    findings = []
    for assertion in [assertions] if callable(assertions) else assertions:
        name = getattr(assertion, "__name__", "assertion")
        with narrowed(checking=True):
            problems = _problems(assertion, case, output, evidence)
        for problem in problems:
            if problem is not None and problem is not True and problem != "":
                message = f"{name}: {problem}" if problem else f"{name} does not hold"
                findings.append(Finding("violation", "assertion", message, cause=f"{name} does not hold"))
    return findings


def _problems(assertion: Assertion, case: object, output: Any, evidence: Evidence) -> list[Any]:
    try:
        result = assertion(case, output, observed_calls(evidence.log))
        if inspect.iscoroutine(result):
            result.close()
            return ["an assertion must be a plain function, not an async one"]
        return list(result) if isinstance(result, list | tuple | Iterator) else [result]
    except AssertionError as error:
        return [str(error) or False]
    except Exception as error:
        return [f"it raised {type(error).__name__}: {message_of(error)}"]
