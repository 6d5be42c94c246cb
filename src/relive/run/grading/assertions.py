"""The user's own checks of a replay: `assertion(case, output, calls)`, which may also declare `replay`."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from relive.capture.scope import narrowed
from relive.data.evidence import Evidence
from relive.data.findings import Finding
from relive.run.transcripts.session import observed_calls
from relive.values.exceptions import message_of
from relive.values.signatures import signature_of

Assertion = Callable[..., Any]


def assertion_findings(
    assertions: Assertion | Sequence[Assertion], case: object, output: Any, evidence: Evidence, replay: object
) -> list[Finding]:
    findings = []
    for assertion in [assertions] if callable(assertions) else assertions:
        name = getattr(assertion, "__name__", "assertion")
        offered = {"case": case, "output": output, "calls": observed_calls(evidence.log)}
        with narrowed(checking=True):
            problems = _problems(assertion, offered, replay)
        for problem in map(without_numpy, problems):
            if problem is not None and problem is not True and problem != "":
                message = f"{name}: {problem}" if problem else f"{name} does not hold"
                findings.append(Finding("violation", "assertion", message, cause=f"{name} does not hold"))
    return findings


def without_numpy(result: Any) -> Any:
    """NumPy's booleans, like the tensors of other libraries, are none of Python's."""
    return result.tolist() if hasattr(type(result), "tolist") else result


def _call(assertion: Assertion, offered: dict[str, Any], replay: object) -> Any:
    """By position, unless it declares `replay` and Relive knows all of its names."""
    try:
        parameters = signature_of(assertion).parameters
    except ValueError:
        return assertion(*offered.values())
    if "replay" in parameters:
        others = [
            name for name, each in parameters.items() if each.default is each.empty and name != "replay"
        ]
        if offered.keys() >= set(others):
            return assertion(**{name: offered[name] for name in offered if name in parameters}, replay=replay)
        if list(parameters).index("replay") >= len(offered):
            return assertion(*offered.values(), replay=replay)
    return assertion(*offered.values())


def _problems(assertion: Assertion, offered: dict[str, Any], replay: object) -> list[Any]:
    try:
        result = without_numpy(_call(assertion, offered, replay))
        if inspect.iscoroutine(result):
            result.close()
            return ["an assertion must be a plain function, not an async one"]
        return list(result) if isinstance(result, list | tuple | Iterator) else [result]
    except AssertionError as error:
        return [str(error) or False]
    except (Exception, SystemExit) as error:
        return [f"it raised {type(error).__name__}: {message_of(error)}"]
