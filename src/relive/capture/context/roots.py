"""Where each framework keeps the user's context."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec import Struct

from relive.capture.context.storage import stored
from relive.values.context import VALUE
from relive.values.diff import ABSENT
from relive.values.names import class_names

_OF_LANGGRAPH = ("messages", "llm_input_messages", "remaining_steps", "is_last_step", "jump_to")
_OF_STRANDS = (
    "agent model messages system_prompt tool_config request_state "
    "event_loop_cycle_id event_loop_cycle_span event_loop_cycle_trace event_loop_parent_cycle_id"
)


class Root(Struct):
    """An object whose fields are part of a call's context."""

    name: str
    value: Any
    hidden: Collection[str] = ()
    """Its fields that are the framework's own."""
    commit: Callable[[str, Any], None] | None = None
    """Tells the framework of a field's new value, so that it stores it."""


def graph_state(state: Any) -> Root:
    return Root("state", state, _OF_LANGGRAPH)


def roots_of(given: Any) -> Iterator[Root]:
    """Those of what a framework hands a tool. Anything else is a method's `self`."""
    kinds = class_names(type(given))
    if type(given) is Root:
        yield given
    elif "agents.RunContextWrapper" in kinds:
        yield Root(VALUE, given.context)
    elif "pydantic_ai.RunContext" in kinds:
        yield Root(VALUE, given.deps)
    elif "langgraph.ToolRuntime" in kinds:
        yield from (Root(VALUE, given.context), graph_state(given.state))
    elif not kinds.isdisjoint(("google.Context", "google.ToolContext")):
        yield Root("state", stored(given.state)["_value"], commit=given.state.__setitem__)
    elif "strands.ToolContext" in kinds:
        state = given.agent.state

        def commit(key: str, value: Any) -> None:
            state.delete(key) if value is ABSENT else state.set(key, value)

        yield Root("state", stored(state)["_data"], commit=commit)
        yield Root("invocation", given.invocation_state, _OF_STRANDS.split())
    else:
        yield Root("self", given)
