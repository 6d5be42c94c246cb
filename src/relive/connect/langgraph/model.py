"""Capturing the calls of any chat model inside an attached graph, and answering them from a recording."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial
from inspect import signature
from json import dumps, loads
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, BaseMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from relive.capture.model_settings import COMMON_SETTINGS, MODEL_STATE, settings_in
from relive.capture.patches import patch, patch_by_name
from relive.connect.attached_run import AttachedRun, astepped, attached_run, stepped, withheld
from relive.connect.framework_model import begin_chat, chat_usage, finish_chat, recorded_fields
from relive.connect.langgraph.messages import as_chunk, as_data, built_data, to_chat
from relive.connect.langgraph.unreached import note_asked, parse_output, provider_tool, report_answered
from relive.messages.apis.api import without
from relive.values.diff import differences

Messages = list[BaseMessage]
M = TypeVar("M", bound=BaseMessage)

_SOURCE = "langchain"
_NAME_FIELDS = ("model_name", "model", "model_id")
_ENTRY_POINTS = ("generate", "agenerate", "stream", "astream", "stream_events", "astream_events")


class _ChatCall:
    """One call of a model."""

    def __init__(
        self,
        model: BaseChatModel,
        run: AttachedRun,
        is_output: bool,
        messages: Messages,
        options: dict[str, Any],
    ) -> None:
        self._is_output = is_output
        self._messages = messages
        self._run = run
        self._streamed: BaseMessageChunk | None = None
        report_answered(run, messages)
        bound = options.get("tools") or []
        kept = [tool for tool in bound if not ((name := provider_tool(tool)) and withheld(name))]
        self._options = options
        if len(kept) < len(bound):
            self._options = {**options, "tools": kept} if kept else without(options, "tools", "tool_choice")
        self._model, self._fields = model, _own_fields(model)
        given = self._fields | {name: value for name, value in options.items() if value is not None}
        shape = options.get("response_format")
        is_class = isinstance(shape, type) and issubclass(shape, BaseModel)
        schema = given.pop("response_format").model_json_schema() if is_class else None
        tools = [_definition(tool) for tool in bound if not provider_tool(tool)]
        names = (options.get("model"), *(getattr(model, key, None) for key in _NAME_FIELDS))
        name = next((each for each in names if isinstance(each, str)), type(model).__name__)
        self.call = begin_chat(_SOURCE, name, list(map(to_chat, messages)), given, tools, schema)
        self._built = partial(built_data, structured=shape is not None)
        self._recorded: AIMessage | None = None
        if recorded := self.call.recorded:
            self._recorded = recorded_fields(
                self.call, _SOURCE, self._built(recorded), AIMessage.model_validate
            )

    def send(self, method: Callable[..., Any], run_manager: Any) -> Any:
        managed = {"run_manager": run_manager} if "run_manager" in signature(method).parameters else {}
        return method(self._messages, **managed, **self._options)

    def recorded_result(self) -> ChatResult | None:
        if self._recorded is None:
            return None
        return ChatResult(generations=[ChatGeneration(message=self._recorded)])

    def recorded_chunks(self) -> Iterator[ChatGenerationChunk] | None:
        return (
            None if self._recorded is None else iter([ChatGenerationChunk(message=as_chunk(self._recorded))])
        )

    def add(self, chunk: ChatGenerationChunk) -> ChatGenerationChunk:
        message = _with_metadata(chunk.message, chunk.generation_info)
        self._streamed = message if self._streamed is None else self._streamed + message
        return chunk

    def finish_stream(self) -> None:
        if self._streamed is not None:
            self.finish(self._streamed)

    def finish(self, message: BaseMessage) -> None:
        reply, usage = to_chat(message), getattr(message, "usage_metadata", None)
        counts = usage and chat_usage(usage["input_tokens"], usage["output_tokens"])
        finish_chat(self.call, reply, counts, lambda: self._built(reply), lambda: as_data(message))
        note_asked(self._run, reply, self._is_output)
        after = _own_fields(self._model)
        changed = sorted({each.path[0] for each in differences(self._fields, after)})
        for observation, _ in self.call.observations if changed else ():
            observation.request = {**(observation.request or {}), MODEL_STATE: changed}


def _own_fields(model: BaseChatModel) -> dict[str, Any]:
    """The data that a model was set up with. Its clients and other objects are no settings."""
    fields = {name: getattr(model, name, None) for name in sorted(COMMON_SETTINGS)}
    for name, field in type(model).model_fields.items():
        if name not in BaseChatModel.model_fields and name not in fields:
            with suppress(TypeError, ValueError):
                value = loads(dumps(getattr(model, name)))
                fields |= {} if value in (field.default, [], {}) else {name: value}
    return settings_in(fields)


def _whole(result: ChatResult) -> BaseMessage:
    first = result.generations[0]
    return _with_metadata(first.message, {**(result.llm_output or {}), **(first.generation_info or {})})


def _with_metadata(message: M, beside: dict[str, Any] | None) -> M:
    """LangChain moves what a model gives beside its message into the message, once the model has returned."""
    return message.model_copy(update={"response_metadata": {**(beside or {}), **message.response_metadata}})


def _definition(tool: Any) -> Any:
    with suppress(ValueError):
        return convert_to_openai_tool(tool)
    return tool


class _ChatMethods:
    """The four methods that a chat model implements, around those of the real one."""

    def __init__(self, model: BaseChatModel, run: AttachedRun, is_output: bool) -> None:
        """`is_output` says that its tools only give its reply a form, as in `with_structured_output`."""
        self._model = model
        self._begin = partial(_ChatCall, model, run, is_output)

    def generate(self, messages: Messages, run_manager: Any = None, **options: Any) -> ChatResult:
        request = self._begin(messages, options)
        with request.call:
            result = request.recorded_result() or request.send(self._model._generate, run_manager)
        request.finish(_whole(result))
        return result

    async def agenerate(self, messages: Messages, run_manager: Any = None, **options: Any) -> ChatResult:
        request = self._begin(messages, options)
        with request.call:
            result = request.recorded_result() or await request.send(self._model._agenerate, run_manager)
        request.finish(_whole(result))
        return result

    def stream(
        self, messages: Messages, run_manager: Any = None, **options: Any
    ) -> Iterator[ChatGenerationChunk]:
        request = self._begin(messages, options)
        chunks = request.recorded_chunks() or request.send(self._model._stream, run_manager)
        yield from map(request.add, stepped(chunks, lambda: request.call))
        request.finish_stream()

    async def astream(
        self, messages: Messages, run_manager: Any = None, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        request = self._begin(messages, options)
        if recorded := request.recorded_chunks():
            yield request.add(next(recorded))
        else:
            chunks = request.send(self._model._astream, run_manager)
            async for chunk in astepped(chunks, lambda: request.call):
                yield request.add(chunk)
        request.finish_stream()


def _enter(start: Callable[..., Any], model: BaseChatModel, *args: Any, **options: Any) -> Any:
    """Go on with a copy whose replies pass through Relive. Callbacks and streaming stay LangChain's."""
    if (run := attached_run()) is not None and "_generate" not in vars(model):
        form = options.get("ls_structured_output_format") or {}
        calls = _ChatMethods(model, run, form.get("kwargs", {}).get("method") == "function_calling")
        # A cached reply would never reach the recording.
        model = model.model_copy(update={"cache": False})
        vars(model).update(
            _generate=calls.generate,
            _agenerate=calls.agenerate,
            _stream=calls.stream,
            _astream=calls.astream,
            _stream_chat_model_events=None,
            _astream_chat_model_events=None,
        )
    return start(model, *args, **options)


def capture_chat_models() -> None:
    """A compiled graph keeps its model inside a node's function, where no hook can answer for it."""
    for method in _ENTRY_POINTS:
        patch(BaseChatModel, method, _enter)
    patch_by_name("langchain.agents.structured_output:OutputToolBinding.parse", parse_output)
