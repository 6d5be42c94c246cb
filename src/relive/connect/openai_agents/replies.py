"""A model's reply in the shape of the Responses API, which the SDK gives to every provider's."""

from typing import Any

from agents import FunctionTool, Model, ModelResponse, Usage
from agents.testing import ModelStep, ScriptedModel
from openai.types.responses import Response

from relive.capture.model_calls import ModelCall
from relive.connect.framework_model import recorded_fields
from relive.data.history import Message
from relive.messages.apis.api import Body, ModelReply, without
from relive.messages.apis.native import native_of
from relive.messages.apis.openai_responses import BUILT_IN_CALLS, OpenAIResponses

SOURCE = "openai-agents"

_STREAMED_ITEMS = ("message", "function_call", "reasoning")
# The runner would look for their tools, which a replay withholds.
_WITHHELD_ITEMS = (*BUILT_IN_CALLS, "custom_tool_call", "mcp_approval_request")
_USAGE_FIELDS = (
    "input_tokens",
    "output_tokens",
    "total_tokens",
    "input_tokens_details",
    "output_tokens_details",
)


def built_body(reply: Message, usage: dict[str, Any] | None) -> Body:
    body = OpenAIResponses().write_reply(ModelReply(reply, usage), {})
    return {name: body[name] for name in ("id", "output", "usage")}


def real_body(response: Response | ModelResponse) -> Body:
    if isinstance(response, Response):
        # They repeat the request.
        return without(_plain(response), "tools", "instructions")
    usage = {name: _plain(getattr(response.usage, name)) for name in _USAGE_FIELDS}
    return {"id": response.response_id, "output": list(map(_plain, response.output)), "usage": usage}


def recorded_response(call: ModelCall, tools: list[Any]) -> Response:
    assert call.recorded is not None
    built = built_body(call.recorded, call.recorded_call.usage if call.recorded_call else None)
    if not native_of(call.recorded_call, SOURCE):
        _add_namespaces(built["output"], [tool for tool in tools if isinstance(tool, FunctionTool)])
    return recorded_fields(call, SOURCE, built, _response)


def model_response(response: Response) -> ModelResponse:
    counts = {name: getattr(response.usage, name) for name in _USAGE_FIELDS} if response.usage else {}
    return ModelResponse(response.output, Usage(requests=1, **counts), response.id)


def streaming_model(response: Response) -> Model:
    """It streams the items that have deltas. The last event must be given the whole response."""
    items = [item for item in response.output if item.type in _STREAMED_ITEMS]
    return ScriptedModel([ModelStep(items, response_id=response.id)])


def _response(body: Body) -> Response:
    output = [item for item in body["output"] if item["type"] not in _WITHHELD_ITEMS]
    fields: Body = {"object": "response", "status": "completed", "tools": [], **body, "output": output}
    return Response.construct(**fields)


def _add_namespaces(output: list[Body], tools: list[FunctionTool]) -> None:
    """A log may have left them out."""
    namespaces = {tool.name: tool.qualified_name.removesuffix(tool.name)[:-1] for tool in tools}
    for item in output:
        if not item.get("namespace") and (namespace := namespaces.get(item.get("name", ""))):
            item["namespace"] = namespace


def _plain(value: Any) -> Any:
    return (
        value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
        if hasattr(value, "model_dump")
        else value
    )
