"""Attaching a compiled graph."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, nullcontext
from typing import Any, ClassVar

from langgraph.pregel import Pregel

from relive.adapters.attached_run import AttachedRun, Block, astepped, stepped, watched, with_mixin
from relive.adapters.langgraph.model import capture_chat_models
from relive.adapters.langgraph.tools import intercept_tools
from relive.adapters.langgraph.unreached import report_answered_in


class _Attached:
    """Mixed into the graph's own class. Every way to run a graph ends in `stream` or `astream`."""

    _steering: ClassVar[frozenset[str]]

    def stream(self, *args: Any, **options: Any) -> Iterator[Any]:
        inside = self._inside()
        with closing(stepped(super().stream(*args, **options), inside)) as steps:  # type: ignore[misc]
            for step in steps:
                yield _checked(step, inside)

    async def astream(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        inside = self._inside()
        async with aclosing(astepped(super().astream(*args, **options), inside)) as steps:  # type: ignore[misc]
            async for step in steps:
                yield _checked(step, inside)

    def _inside(self) -> Block:
        return AttachedRun(self._steering).entered if watched() else nullcontext


def _checked(step: Any, inside: Block) -> Any:
    with inside():
        report_answered_in(step)
    return step


def attach(graph: Pregel[Any, Any, Any, Any], steering: frozenset[str]) -> Pregel[Any, Any, Any, Any]:
    return with_mixin(graph.copy(), _Attached, _steering=steering | getattr(graph, "_steering", steering))


intercept_tools()
capture_chat_models()
