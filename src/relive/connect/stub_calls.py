"""Putting a tool call that came as JSON to the stubs."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from relive.data.calls import Call
from relive.data.errors import FormatError
from relive.data.findings import Finding
from relive.stubs.stubs import Stubs
from relive.values.plain import check_depth

Wait = Callable[[Awaitable[Any]], Any]
"""Finishes an async tool that runs for real."""


class AnsweredCall(NamedTuple):
    """The call's entry in the log, which holds its answer as plain data, and what it raised."""

    call: Call
    error: Exception | None


def call_stub(stubs: Stubs, name: Any, arguments: Any, wait: Wait | None = None) -> AnsweredCall:
    """One call at a time. Raises FormatError for one that is malformed."""
    if not isinstance(name, str) or not isinstance(arguments, dict | None):
        raise FormatError("a tool call takes a name, and an object as its arguments")
    check_depth(arguments)
    position = len(stubs.log)
    try:
        result = stubs.call(name, arguments or {}, takes_stream=False)
        if wait and inspect.isawaitable(result):
            wait(result)
    except Exception as error:
        if len(stubs.log) == position:
            raise
        return AnsweredCall(stubs.log[position], error)
    return AnsweredCall(stubs.log[position], None)


def unreadable_call(problem: str) -> Finding:
    """It may have been a forbidden call, so the attempt cannot pass."""
    message = f"a tool call could not be read: {problem}"
    return Finding("drift", "unreadable_call", message, fix="mend the client's request")
