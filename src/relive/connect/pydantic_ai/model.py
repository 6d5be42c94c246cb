"""The capability that captures the calls of any model, and answers them from a recording."""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import RunContext, UserError
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import (
    CompletedStreamedResponse,
    Model,
    ModelRequestContext,
    ModelRequestParameters,
    StreamedResponse,
    infer_model,
)
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings

from relive.capture.live_tool import decorated_tools
from relive.capture.model_calls import ModelCall, replay_of_model_call
from relive.capture.scope import current
from relive.connect.attached_run import log_steering, stop_before, withheld
from relive.connect.framework_model import begin_chat, chat_tool, chat_usage, finish_chat, recorded_fields
from relive.connect.pydantic_ai.approvals import note_denials
from relive.connect.pydantic_ai.messages import as_data, from_data, from_reply, to_chat, to_reply
from relive.data.history import Message

_SOURCE = "pydantic-ai"


@dataclass
class CaptureModel(AbstractCapability[Any]):
    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def resolve_model_id(self, ctx: Any, *, model_id: str) -> Model | None:
        """A recorded model needs no key, but its profile still shapes the request."""
        replay = replay_of_model_call(current.get())
        if replay is not None and replay.model == "recorded":
            with suppress(TypeError, ValueError, UserError):
                return infer_model(model_id, _keyless_provider)
        return None

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        # The provider runs native tools. Its tool search only leads to other tools.
        kept = [
            each for each in parameters.native_tools if each.kind == "tool_search" or not withheld(each.kind)
        ]
        if len(kept) == len(parameters.native_tools):
            return request_context
        return replace(request_context, model_request_parameters=replace(parameters, native_tools=kept))

    def get_wrapper_model(self, model: Model) -> Model:
        return _CapturedModel(model)


def _keyless_provider(name: str) -> Provider[Any]:
    return infer_provider_class(name)(api_key="unused")  # type: ignore[call-arg]


class _CapturedModel(WrapperModel):
    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with self._begin(messages, model_settings, model_request_parameters) as call:
            if call.recorded is None:
                response = await self.wrapped.request(messages, model_settings, model_request_parameters)
            else:
                response = self._recorded(call.recorded, call)
        _finish(call, response, model_request_parameters)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        parameters = model_request_parameters
        async with AsyncExitStack() as stack:
            with self._begin(messages, model_settings, parameters) as call:
                if call.recorded is None:
                    opening = self.wrapped.request_stream(messages, model_settings, parameters, run_context)
                    stream = await stack.enter_async_context(opening)
                else:
                    stream = CompletedStreamedResponse(
                        self._recorded(call.recorded, call),
                        model_request_parameters=self.prepare_request(model_settings, parameters)[1],
                        replay_events=True,
                    )
            yield stream
            _finish(call, stream.get(), parameters)

    def _recorded(self, reply: Message, call: ModelCall) -> ModelResponse:
        return recorded_fields(call, _SOURCE, as_data(from_reply(reply, self.model_name)), from_data)

    def _begin(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> ModelCall:
        note_denials(messages)
        settings, parameters = self.prepare_request(settings, parameters)
        tools = [
            chat_tool(tool.name, tool.description, tool.parameters_json_schema)
            for tool in (*parameters.function_tools, *parameters.output_tools)
        ]
        schema = parameters.output_object.json_schema if parameters.output_object else None
        # Preparing the request moves `thinking` out of the settings.
        given = {**(settings or {}), "thinking_level": parameters.thinking}
        instructions = "\n\n".join(part.content for part in parameters.instruction_parts or ())
        return begin_chat(_SOURCE, self.model_name, to_chat(messages, instructions), given, tools, schema)


def _finish(call: ModelCall, response: ModelResponse, parameters: ModelRequestParameters) -> None:
    reply, usage = to_reply(response), chat_usage(response.usage.input_tokens, response.usage.output_tokens)
    finish_chat(call, reply, usage, lambda: as_data(from_reply(reply)), lambda: as_data(response))
    kinds = {tool.name: tool.kind for tool in (*parameters.function_tools, *parameters.output_tools)}
    for asked in response.tool_calls:
        if kinds.get(asked.tool_name) == "output":
            log_steering(asked.tool_name, asked.args_as_dict(), "output")
        elif kinds.get(asked.tool_name) == "external" and asked.tool_name not in decorated_tools:
            stop_before(asked.tool_name)
