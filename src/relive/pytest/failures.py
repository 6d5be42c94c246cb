"""Telling a test's own failure from one that only repeats the verdict.

`assert result.passed` fails on DRIFT, and that test is shown as drifted. Any other failed assert says
something of its own, so the drift beside it must not excuse it.
"""

import ast
import traceback
from typing import Any

import pytest

from relive.data.errors import StubMissError, SuiteError
from relive.data.findings import ReplayCheck
from relive.run.replay_case import ReplayCase

_VERDICT_FIELDS = ("passed", "status", "drift", "findings")


def is_own_failure(error: BaseException, verdict: ReplayCheck | None) -> bool:
    """`verdict` is the last one that the test was given before `error`."""
    modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)]
    # A run catches what the agent raises, so what comes out of it is Relive's refusal to run.
    if ReplayCase.__module__ in modules or isinstance(error, SuiteError):
        return True
    if verdict is None:
        # The test drives the agent itself, and an agent may crash over a miss.
        # Below the wrappers in `cases`, the first frame is the test's and any others are the agent's.
        in_test = modules[-2:-1] == [f"{__package__}.cases"] and not isinstance(error, StubMissError)
        return in_test or isinstance(error, AssertionError | pytest.fail.Exception)
    entry = pytest.ExceptionInfo.from_exception(error).traceback[-1]
    statement = _statement(entry)
    if isinstance(statement, ast.Assert):
        return not _asks_for_verdict(statement.test, entry.locals)
    return verdict.explain() not in str(error)


def _statement(entry: Any) -> ast.stmt | None:
    try:
        return ast.parse(str(entry.statement.deindent())).body[0]
    except (SyntaxError, IndexError, AssertionError):  # The source is gone, or is part of a longer statement.
        return None


def _asks_for_verdict(test: ast.expr, names: dict[str, Any]) -> bool:
    match test:
        case ast.BoolOp(op=ast.And(), values=[first, *rest]):
            # After a plain `result.passed` that was false, nothing else was looked at.
            stops = not isinstance(first, ast.Compare | ast.UnaryOp) and _asks_for_verdict(first, names)
            return stops or all(_asks_for_verdict(each, names) for each in (first, *rest))
        case ast.UnaryOp(op=ast.Not(), operand=ast.Attribute(value=owner, attr="drift" | "findings")):
            return _is_verdict(owner, names)
        case ast.Compare(left=left, comparators=[ast.Constant(value="PASS" | True) | ast.List(elts=[])]):
            return isinstance(left, ast.Attribute) and _asks_for_verdict(left, names)
        case ast.Attribute(value=owner, attr=field):
            return field in _VERDICT_FIELDS and _is_verdict(owner, names)
    return _is_verdict(test, names)


def _is_verdict(value: ast.expr, names: dict[str, Any]) -> bool:
    match value:
        case ast.Name(id=name) | ast.NamedExpr(target=ast.Name(id=name)):
            # Not a failed verdict from earlier in the test, which the later drift does not excuse.
            return isinstance(check := names.get(name), ReplayCheck) and check.status != "FAIL"
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="run" | "check")):
            return isinstance(names.get(name), ReplayCase)
    return False
