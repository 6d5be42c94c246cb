"""The parts of a framework's model request and reply, in the shape of OpenAI's chat API."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from relive.capture.model_calls import ModelCall, begin_model_call
from relive.connect.approvals.ledger import approvals
from relive.connect.attached_run import running_replay
from relive.connect.memory import memory
from relive.data.history import Message
from relive.messages.apis.native import Body, difference, native_of, with_native
from relive.stubs.models.recorded import RUN_ACCEPT
from relive.values.plain import fresh

T = TypeVar("T")

# The settings that steer the reply, under the frameworks' names for them.
_SETTINGS = (
    *("temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty"),
    *("tool_choice", "parallel_tool_calls", "top_k", "stop", "stop_sequences", "verbosity"),
    *("reasoning", "reasoning_effort", "openai_reasoning_effort", "thinking", "anthropic_thinking"),
)


def begin_chat(model: str, messages: list[Message], request: dict[str, Any], source: str) -> ModelCall:
    """With a recorded model, a call that failed in the recording raises here."""
    call = begin_model_call(model, messages, request, source=source) or ModelCall()
    approvals().shown(messages)
    if call.observations and running_replay() is not None:
        memory().note(messages)
    if failure := call.recorded_failure:
        raise failure
    return call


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
    try:
        return load(with_native(built, fresh(native_of(call.recorded_call, source))))
    except (ValueError, TypeError, LookupError):
        if (replay := running_replay()) is not None:
            message = (
                "the provider's own fields of a recorded reply could not be read, so it came without them"
            )
            replay.recorded_model.note("drift", "model_reply_not_captured", message, fix=RUN_ACCEPT)
        return load(built)


def chat_settings(read: Callable[[str], Any]) -> dict[str, Any]:
    return {name: value for name in _SETTINGS if (value := read(name)) is not None}


def chat_tool(name: str, description: str | None, parameters: Any) -> dict[str, Any]:
    function = {"name": name, "description": description or "", "parameters": parameters}
    return {"type": "function", "function": function}


def chat_format(schema: Any) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"schema": schema}}


def chat_usage(input_tokens: int, output_tokens: int) -> dict[str, int] | None:
    total = input_tokens + output_tokens
    return {"input": input_tokens, "output": output_tokens, "total": total} if total else None
