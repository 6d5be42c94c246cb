"""Noting where a graph goes at a conditional edge, or by the `Command` that a node returns."""

from collections.abc import Callable, Mapping
from typing import Any

from langgraph.types import Command, Send

from relive.capture.patches import patch_by_name
from relive.connect.attached_run import attached_run, observed
from relive.data.marks import Mark

_FRAMEWORKS = ("langchain", "langgraph")


def _note(config: Any, update: Any, targets: Any) -> None:
    """The model's calls are kept with it, since a branch that dispatches those must follow them."""
    messages = update.get("messages") if isinstance(update, Mapping) else None
    last = messages[-1] if isinstance(messages, list) and messages else messages
    calls = sorted({call["name"] for call in getattr(last, "tool_calls", None) or ()})
    nodes = sorted(
        {
            str(each.node if isinstance(each, Send) else getattr(each, "value", each))
            for each in _listed(targets)
        }
    )
    name = f"the route from {config.get('metadata', {}).get('langgraph_node')}"
    observed("EVENT", name, input={"to": nodes, "calls": calls}, metadata=Mark("route", name).stored())


def _listed(value: Any) -> list[Any]:
    return [*value] if isinstance(value, list | tuple) else [value]


def _branched(
    finish: Callable[..., Any], branch: Any, writer: Any, input: Any, result: Any, config: Any
) -> Any:
    written = finish(branch, writer, input, result, config)
    module = getattr(getattr(branch.path, "func", None), "__module__", None) or ""
    # A framework's own branch only runs its tool loop.
    if attached_run() and module.partition(".")[0] not in _FRAMEWORKS:
        ends = branch.ends
        _note(
            config,
            input,
            [ends[each] if ends and not isinstance(each, Send) else each for each in _listed(result)],
        )
    return written


def _written(write: Callable[..., Any], writer: Any, input: Any, config: Any = None, **options: Any) -> Any:
    """`input` is what a node returned. The commands of tools come as a list, and are hand-offs."""
    if isinstance(input, Command) and input.goto and config and attached_run():
        _note(config, input.update, input.goto)
    return write(writer, input, config, **options)


def watch_routes() -> None:
    patch_by_name("langgraph.graph._branch:BranchSpec._finish", _branched)
    for method in ("invoke", "ainvoke"):
        patch_by_name(f"langgraph.pregel._write:ChannelWrite.{method}", _written)
