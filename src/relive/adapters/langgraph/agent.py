"""Attaching a compiled graph."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, nullcontext
from typing import Any, ClassVar

from langgraph.pregel import Pregel

from relive.adapters.attached_run import AttachedRun, Block, astepped, stepped, watched, with_mixin
from relive.adapters.langgraph.model import capture_chat_models
from relive.adapters.langgraph.tools import intercept_tools


class _Attached:
    """Mixed into the graph's own class. Every way to run a graph ends in `stream` or `astream`."""

    _steering: ClassVar[frozenset[str]]

    def stream(self, *args: Any, **options: Any) -> Iterator[Any]:
        yield from stepped(super().stream(*args, **options), self._inside())  # type: ignore[misc]

    async def astream(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        steps = astepped(super().astream(*args, **options), self._inside())  # type: ignore[misc]
        async with aclosing(steps):
            async for step in steps:
                yield step

    def _inside(self) -> Block:
        return AttachedRun(self._steering).entered if watched() else nullcontext


def attach(graph: Pregel[Any, Any, Any, Any], steering: frozenset[str]) -> Pregel[Any, Any, Any, Any]:
    return with_mixin(graph.copy(), _Attached, _steering=steering | getattr(graph, "_steering", steering))


intercept_tools()
capture_chat_models()
