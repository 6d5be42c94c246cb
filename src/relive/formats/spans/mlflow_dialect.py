"""MLflow's dialect, in which every attribute is JSON. It is turned into the plain ones that others write."""

from typing import Any

from relive.formats.spans.raw import RawSpan
from relive.values.decoding import first_of, from_json_text, items, label, table

SESSION_TAGS = ("mlflow.trace.session", "session_id", "sessionId")
"""MLflow 3 has a key for the session. Before it, people used a tag."""

_TYPE, _INPUTS, _OUTPUTS = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"
_TRACE_ID, _TAG = "mlflow.traceRequestId", "mlflow.traceTag."
_BOOKKEEPING = (_TRACE_ID, "mlflow.spanLogLevel", "mlflow.message.format", "mlflow.experimentId")
_PIECES = ("mlflow.chunk.item.", "new_token")
# These are typed as tools, but are a client at work.
_CLIENTS = ("MCPToolset.", "MCPServer.")
_NOT_GIVEN = ("<openai.", "<anthropic.", "NOT_GIVEN")


def from_mlflow(raw: RawSpan) -> None:
    """Rewrite a span, if it is MLflow's."""
    given = raw.attributes
    if _TYPE not in given and _TRACE_ID not in given:
        return
    fields = {key: from_json_text(value) for key, value in given.items() if key not in _BOOKKEEPING}
    raw.attributes, raw.events = fields, [event for event in raw.events if not event[0].startswith(_PIECES)]
    # A trace's metadata is not sent over OTLP. MLflow itself takes a graph's thread for the session.
    tagged = first_of(fields, *(_TAG + key for key in SESSION_TAGS))
    if session := label(tagged or table(fields.get("metadata")).get("thread_id")):
        fields.setdefault("session.id", session)
    if raw.name.startswith(_CLIENTS):
        fields[_TYPE] = "UNKNOWN"
    kind = str(fields.get(_TYPE)).upper()
    if kind == "TOOL":
        _read_tool(fields, given.get(_OUTPUTS))
        return
    if kind in ("LLM", "CHAT_MODEL"):
        _read_model_call(fields)
    if _OUTPUTS in fields:
        fields[_OUTPUTS] = _result(fields[_OUTPUTS])


def _read_tool(fields: dict[str, Any], written_answer: Any) -> None:
    arguments, answer = fields.pop(_INPUTS, None), fields.pop(_OUTPUTS, None)
    name = fields.get("tool_name")
    match arguments:
        case {"tool_name": name, "tool_args": inner, **others} if not others:  # CrewAI
            arguments = inner
        case {"kwargs": dict(inner), **others} if others.keys() <= {"sanitize_inputs_outputs"}:
            arguments = inner
    if "tool_id" in fields and type(answer) is dict and answer.keys() == {"result"}:  # Claude Code
        written_answer = answer["result"]
    fields["gen_ai.tool.name"], fields["gen_ai.tool.call.arguments"] = name, arguments
    # Left as JSON, the answers 1 and "1" stay apart, and so do None and no answer.
    fields["gen_ai.tool.call.result"] = written_answer
    fields["gen_ai.tool.call.id"] = first_of(fields, "tool_call_id", "tool_id")


def _read_model_call(fields: dict[str, Any]) -> None:
    request = fields.get(_INPUTS)
    if type(request) is dict and "model" in request:
        fields[_INPUTS] = {key: value for key, value in request.items() if not _is_not_given(value)}
        # The clients' integrations repeat each of the request's settings as an attribute.
        settings = {key: fields.pop(key) for key in request if key in fields}
        settings.pop("extra_headers", None)
        fields.setdefault(
            "invocation_params", {key: it for key, it in settings.items() if key in fields[_INPUTS]}
        )
    fields["llm.invocation_parameters"] = fields.pop("invocation_params", None)
    fields.setdefault("mlflow.llm.model", table(fields["llm.invocation_parameters"]).get("model"))
    # MLflow 2 gives the messages and the reply in one list, in OpenAI's shape whatever the provider.
    if messages := items(fields.pop("mlflow.chat.messages", None)):
        asked = len(messages) - (table(messages[-1]).get("role") == "assistant")
        fields["gen_ai.input.messages"] = messages[:asked]
        fields["gen_ai.output.messages"] = messages[asked:] or None


def _is_not_given(value: Any) -> bool:
    return type(value) is str and value.startswith(_NOT_GIVEN)


def _result(value: Any) -> Any:
    """MLflow writes out the fields of a framework's result object."""
    match value:
        case {"_output_tool_name": _, "output": inner}:  # Pydantic AI
            return inner
        case {"_value": inner, **others} if not others:  # smolagents
            return inner
        case {"output_type": _, **others} if not others:  # An agent of the OpenAI Agents SDK has no result.
            return None
    return value
