"""One call of a framework's model, on its way to the recorder or the recorded model."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from relive.capture.model_calls import (
    ModelCall,
    begin_model_call,
    enclosing_call,
    is_watched,
    replay_of_model_call,
)
from relive.capture.model_settings import MODEL_STATE, settings_in
from relive.capture.scope import current
from relive.connect.approvals.ledger import approvals
from relive.connect.attached_run import running_replay
from relive.connect.memory import memory
from relive.data.history import Message
from relive.data.recording import FRAMEWORK_KEY
from relive.messages.apis.api import usage_of
from relive.messages.apis.native import Body, difference, native_of, with_native
from relive.redaction.placeholders import PREFIX
from relive.stubs.models.recorded import RUN_ACCEPT
from relive.values.plain import fresh

T = TypeVar("T")


def begin_chat(
    source: str,
    model: str,
    messages: list[Message],
    settings: Mapping[str, Any],
    tools: list[Any],
    schema: Any,
    **held: Any,
) -> ModelCall:
    """`schema` is that of a structured reply, and `held` names a conversation that the provider holds.

    With a recorded model, a call that failed in the recording raises here.
    """
    shape = {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}} if schema else {}
    request = settings_in(settings) | shape | {name: value for name, value in held.items() if value}
    request |= {"tools": tools, MODEL_STATE: [], FRAMEWORK_KEY: source}
    is_nested = enclosing_call.get() is not None
    call = (
        None if is_left_to_http(source, model) else begin_model_call(model, messages, request, source=source)
    )
    call = call or ModelCall()
    call.framework = source
    approvals().shown(messages)
    if not is_nested and is_watched() and running_replay() is not None:
        memory().note(messages)
    if failure := call.recorded_failure:
        raise failure
    return call


def is_left_to_http(source: str, model: str) -> bool:
    """Whether the recorded model answers this model's HTTP requests, and not its adapter."""
    replay = replay_of_model_call(current.get())
    return (
        replay is not None
        and replay.model == "recorded"
        and replay.recorded_model.is_over_http(source, model)
    )


def finish_chat(
    call: ModelCall,
    reply: Message,
    usage: dict[str, int] | None,
    built: Callable[[], Body],
    real: Callable[[], Body],
) -> None:
    """Note the reply, and how the framework's `real` one differs from one `built` from the message."""
    native = None
    # Recording never raises into the agent, whatever a model has put in its reply.
    with suppress(Exception):
        native = difference(built(), real()) if call.observations else None
    call.finish(reply, usage, native)


def recorded_fields(call: ModelCall, source: str, built: Body, load: Callable[[Body], T]) -> T:
    """The framework's reply, from the one `built` from the recorded message and the fields kept beside it."""
    native = fresh(native_of(call.recorded_call, source))
    # A pattern may have masked the reply's own time, which would no longer load.
    native = {name: each for name, each in native.items() if not (type(each) is str and PREFIX in each)}
    try:
        return load(with_native(built, native))
    except (ValueError, TypeError, LookupError):
        if (replay := running_replay()) is not None:
            message = (
                "the provider's own fields of a recorded reply could not be read, so it came without them"
            )
            replay.recorded_model.note("drift", "model_reply_not_captured", message, fix=RUN_ACCEPT)
        return load(built)


def chat_tool(name: str, description: str | None, parameters: Any) -> dict[str, Any]:
    function = {"name": name, "description": description or "", "parameters": parameters}
    return {"type": "function", "function": function}


def chat_usage(input_tokens: int, output_tokens: int) -> dict[str, int] | None:
    """A model that does not count says 0."""
    return usage_of(input_tokens, output_tokens) if input_tokens or output_tokens else None
