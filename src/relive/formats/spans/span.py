"""One span, free of its dialect. It is read on its own, so it can be stored before its trace is whole."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from relive.data.errors import FormatError
from relive.data.limits import TOO_DEEP, LimitError
from relive.data.recording import Observation, Stored, ToolInfo

TRACE = "TRACE"
"""The type of a span that stands for its trace as a whole. It fills the turn, and is no observation in it."""


OnError = Callable[[FormatError], object] | None

_Item = TypeVar("_Item")


class Span(Stored):
    """`observation` is the span itself. The fields from `session_id` on are what it says of its trace.

    `position` is set on spans that Relive wrote: they keep that order, and nothing is inferred from them.
    `experiment` holds the `langfuse.experiment.*` attributes without that prefix (`id`, `item.id`, ...).
    `left_out` names the parts and fields that a model call's messages have no place for.
    `needs_parent` is set where the source promises that a whole trace has the span's parent.
    """

    trace_id: str
    observation: Observation
    tool: ToolInfo | None = None
    warnings: list[str] = []
    position: int | None = None
    session_id: str | None = None
    user_id: str | None = None
    environment: str | None = None
    trace_name: str | None = None
    trace_input: Any = None
    trace_output: Any = None
    trace_tags: list[str] = []
    trace_metadata: dict[str, Any] = {}
    experiment: dict[str, Any] = {}
    left_out: list[str] = []
    needs_parent: bool = False


def read_each(
    items: Iterable[_Item], read: Callable[[_Item], Span | None], noun: str, on_error: OnError
) -> list[Span]:
    """A malformed item goes to `on_error` and its neighbours are kept. With no `on_error` it is raised."""
    spans = []
    for number, item in enumerate(items, 1):
        try:
            if span := read(item):
                spans.append(span)
        except (ValueError, RecursionError) as cause:
            kind = LimitError if isinstance(cause, LimitError | RecursionError) else FormatError
            report(kind(f"{noun} {number}: {cause if isinstance(cause, ValueError) else TOO_DEEP}"), on_error)
    return spans


def report(error: FormatError, on_error: OnError) -> None:
    if on_error is None:
        raise error from None
    on_error(error)
