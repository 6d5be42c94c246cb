"""The parts of a framework's model request and reply, in the shape of OpenAI's chat API."""

from collections.abc import Callable
from typing import Any

from relive.adapters.approvals.ledger import approvals
from relive.adapters.attached_run import running_replay
from relive.adapters.memory import memory
from relive.intercept.model_calls import ModelCall, begin_model_call
from relive.model.history import Message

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
