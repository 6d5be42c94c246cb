"""Capturing the calls of any `Model`, and answering them from a recording."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from copy import copy
from dataclasses import fields
from inspect import signature
from typing import Any

from agents import FunctionTool, Model, ModelProvider, ModelResponse
from agents.models import get_default_model
from agents.testing import ScriptedModel

from relive.capture.model_calls import ModelCall, replay_of_model_call
from relive.capture.scope import current
from relive.connect.attached_run import astepped, log_steering
from relive.connect.framework_model import begin_chat, chat_tool, chat_usage, finish_chat, is_left_to_http
from relive.connect.openai_agents.messages import plain_items
from relive.connect.openai_agents.replies import (
    SOURCE,
    built_body,
    model_response,
    real_body,
    recorded_response,
    streaming_model,
)
from relive.messages.message import calls_in, joined_reply
from relive.messages.reading import read_messages

_PARAMETERS = signature(Model.get_response)


class CapturingProvider(ModelProvider):
    def __init__(self, provider: ModelProvider) -> None:
        self._provider = provider

    def get_model(self, model_name: str | None) -> Model:
        replay = replay_of_model_call(current.get())
        # The real provider would ask for a key.
        name = model_name or get_default_model()
        offline = replay is not None and replay.model == "recorded" and not is_left_to_http(SOURCE, name)
        return capturing(ScriptedModel() if offline else self._provider.get_model(model_name), name)

    async def aclose(self) -> None:
        await self._provider.aclose()


def capturing(model: Model, name: str | None = None) -> Model:
    """A copy of the same class, since the runner asks a model much else than for replies."""
    if isinstance(getattr(model.get_response, "__self__", None), _ModelMethods):
        return model
    name = name or getattr(model, "model", None)
    calls = _ModelMethods(model, name if isinstance(name, str) else type(model).__name__)
    twin = copy(model)
    vars(twin).update(get_response=calls.get_response, stream_response=calls.stream_response)
    return twin


class _ModelMethods:
    def __init__(self, model: Model, name: str) -> None:
        self._model = model
        self._name = name

    async def get_response(self, *args: Any, **kwargs: Any) -> ModelResponse:
        asked = _PARAMETERS.bind_partial(self, *args, **kwargs).arguments
        with self._begin(asked) as call:
            if call.recorded is None:
                response = await self._model.get_response(*args, **kwargs)
            else:
                response = model_response(recorded_response(call, asked["tools"]))
        _finish(call, response, asked)
        return response

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        asked = _PARAMETERS.bind_partial(self, *args, **kwargs).arguments
        call = self._begin(asked)
        recorded = None if call.recorded is None else recorded_response(call, asked["tools"])
        model = self._model if recorded is None else streaming_model(recorded)
        async with aclosing(astepped(model.stream_response(*args, **kwargs), lambda: call)) as events:
            async for event in events:
                if event.type == "response.completed":
                    if recorded is not None:
                        event.response = recorded
                    _finish(call, event.response, asked)
                yield event

    def _begin(self, asked: dict[str, Any]) -> ModelCall:
        tools = [
            chat_tool(tool.name, tool.description, tool.params_json_schema)
            for tool in asked["tools"]
            if isinstance(tool, FunctionTool)
        ] + [chat_tool(to.tool_name, to.tool_description, to.input_json_schema) for to in asked["handoffs"]]
        output, given = asked["output_schema"], asked["model_settings"]
        settings = {field.name: getattr(given, field.name) for field in fields(given)}
        items = asked["input"] if isinstance(asked["input"], str) else plain_items(asked["input"])
        return begin_chat(
            SOURCE,
            self._name,
            [each.stored() for each in read_messages(items, asked["system_instructions"])],
            settings | {"prompt": asked.get("prompt") or None},
            tools,
            output.json_schema() if output and not output.is_plain_text() else None,
            previous_response_id=asked.get("previous_response_id"),
            conversation=asked.get("conversation_id"),
        )


def _finish(call: ModelCall, response: Any, asked: dict[str, Any]) -> None:
    reply, usage = joined_reply(read_messages(plain_items(response.output))), response.usage
    counts = usage and chat_usage(usage.input_tokens, usage.output_tokens)
    finish_chat(call, reply, counts, lambda: built_body(reply, counts), lambda: real_body(response))
    for each in calls_in(reply):
        if any(to.tool_name == each.name for to in asked["handoffs"]):
            log_steering(each.name, each.logged_input)
