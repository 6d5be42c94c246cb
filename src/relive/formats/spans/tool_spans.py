"""Reading the span of a tool call."""

import json
import re
from typing import Any

from relive.data.recording import Observation, ToolInfo
from relive.formats.spans import dialects
from relive.formats.spans.raw import Attributes, RawSpan
from relive.formats.spans.span import Span
from relive.formats.spans.status import UNEXPLAINED
from relive.formats.spans.tools import CUT_ANSWER, unwrap_call
from relive.messages.content import text_in_parts
from relive.values.decoding import first_of, from_json_text, from_literal, label, named

# Some tracers give each stage of a call a span. Only its outcome is the call.
_STAGE = re.compile(r"(tool\..+)\.(start|retry|finish|success|error)-\d+")
_CUT_TOKEN = re.compile(r"(t|tr|tru|f|fa|fal|fals|n|nu|nul|[-.]|\\?u[0-9a-fA-F]{0,4})?(\.\.\.)?")
_OUTCOMES = ("success", "error")
# Google's ADK adds a span that repeats the answers of parallel calls.
_SUMMARIES = ("(merged)", "(merged tools)")
_ALWAYS_JSON = ("ai.toolCall.result", "ai.toolCall.output")
_EVENT, _MESSAGES = "event", "gen_ai.output.messages"


def read_tool(span: Span, attributes: Attributes, raw: RawSpan) -> None:
    call = span.observation
    stage = _STAGE.fullmatch(raw.name)
    if (stage and stage[2] not in _OUTCOMES) or raw.name.endswith(_SUMMARIES):
        call.type = "EVENT"
        return
    if stage and stage[2] == "error" and call.error is None:
        call.level, call.error = "ERROR", label(attributes.take(("exception.message",))) or UNEXPLAINED
    stated = label(attributes.take(dialects.TOOL_NAME))
    call.name = stated or (stage[1] if stage else raw.name)
    call.call_id = label(attributes.take(dialects.TOOL_CALL_ID))
    bare, loose = attributes.take(dialects.TOOL_ARGUMENTS), attributes.take(dialects.INPUT)
    given = loose if bare is None else bare
    call.input = None if given in ("None", "null") else given
    answers = attributes.take_all(dialects.TOOL_ANSWER)
    _read_events(raw, call, answers)
    _read_answer(call, answers, attributes.left.get("output.mime_type"))
    is_unexplained = call.error in (UNEXPLAINED, attributes.left.get(dialects.ERROR_TYPE, UNEXPLAINED))
    if call.error is not None and call.output == {}:
        call.output = None
    elif is_unexplained and type(call.output) is str and call.output:
        call.error = call.output

    description = label(attributes.take(dialects.TOOL_DESCRIPTION))
    parameters = named(described := attributes.take(dialects.TOOL_SCHEMA))
    schema = parameters if type(parameters.get("properties")) is dict else None
    if stage and call.input is None and not schema:
        call.input = described
    if description or schema:
        span.tool = ToolInfo(description=description, parameters=schema)
    unwrap_call(call, enveloped=bare is None)
    if stated and stated != raw.name:
        call.name = stated


def _read_events(raw: RawSpan, call: Observation, answers: dict[str, Any]) -> None:
    """Alone, `gen_ai.tool.message` is the answer. Before a `gen_ai.choice` it is the arguments.

    Strands always sends the arguments in it, and no choice for a call that paused.
    """
    events = dict(raw.events)
    answer = events.get("gen_ai.tool.message", {}).get("content")
    if dialects.REPLY_EVENT in events or (events and _is_strands(raw)):
        call.input = answer if call.input is None else call.input
        answer = events.get(dialects.REPLY_EVENT, {}).get("message")
    if answer is not None:
        answers[_EVENT] = answer


def _is_strands(raw: RawSpan) -> bool:
    return label(first_of(raw.attributes, "gen_ai.system", "gen_ai.provider.name")) == "strands-agents"


def _read_answer(call: Observation, answers: dict[str, Any], mime_type: Any) -> None:
    key, given = next(iter(answers.items()), (None, None))
    call.captured = key is not None or call.error is not None
    declared = mime_type if key in ("output.value", "output") else None
    call.output = given if declared == "text/plain" else from_json_text(given)
    call.output = _from_message(call.output, in_parts=bool(answers.keys() & {_EVENT, _MESSAGES}))
    if type(given) is not str or call.output is not given or declared == "text/plain":
        return
    if (literal := from_literal(given)) is not given and repr(literal) == given:
        call.output = literal
    elif given.startswith(('{"', "[{", '["')) and (
        declared == "application/json" or key in _ALWAYS_JSON or _stops_short(given)
    ):
        call.output, call.captured = None, call.error is not None
        call.metadata[CUT_ANSWER] = given


def _from_message(answer: Any, *, in_parts: bool) -> Any:
    """A tracer that reports the answer as a message puts it in one part."""
    match answer:
        case [{"role": "tool", "parts": [{"type": "tool_call_response", "response": response}]}]:
            answer, in_parts = response, True
    text = text_in_parts(answer) if in_parts and type(answer) is list and len(answer) == 1 else None
    return answer if text is None else text


def _stops_short(text: str) -> bool:
    """It is JSON up to its very end, as a tracer's length limit leaves it."""
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or (
            error.msg != "Extra data" and bool(_CUT_TOKEN.fullmatch(text, error.pos))
        )
    return False
