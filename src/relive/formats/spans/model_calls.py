"""Reading a model call: its messages, its reply, the tools that it was offered and its tokens."""

import re
from itertools import takewhile
from typing import Any

from relive.data.history import Message
from relive.data.recording import Observation
from relive.formats.spans import dialects
from relive.formats.spans.events import event_messages, listed_events
from relive.formats.spans.flattened import numbered_entries, unflatten
from relive.formats.spans.raw import Attributes, RawSpan
from relive.formats.tool_definitions import tool_schemas
from relive.messages.asked.roles import OUTPUT_TOOLS_KEY
from relive.messages.envelopes import system_message, to_messages, to_reply
from relive.messages.left_out import LeftOut
from relive.messages.message import calls_in
from relive.messages.table import is_chat
from relive.values.decoding import (
    first_of,
    from_json_text,
    from_payload,
    items,
    json_text,
    label,
    named,
    structured,
    table,
)

_NOT_SETTINGS = frozenset(
    {"model", "messages", "input", "contents", "instructions", "system_instruction", "id", "created_at"}
)
_PROMPT_KEYS = ("prompt", "prompts", "input", "contents", "args")
_SPEAKER = re.compile(r"(?:^|\n)(system|developer|user|assistant|System|Human|AI): ")
_NAMESPACE = re.compile(r'"namespace": ?"')
_AUTOMATIC = "automatic_function_calling_history"
_PYDANTIC_AI_REQUEST = "model_request_parameters"
_USAGE_KEYS = frozenset(dialects.USAGE_TABLE).union(*dialects.USAGE.values())
_REQUEST_KEYS = frozenset(
    {*dialects.MODEL_PARAMETERS, *dialects.REQUEST_SETTINGS, *dialects.TOOL_DEFINITIONS, _PYDANTIC_AI_REQUEST}
)


def read_model_call(call: Observation, attributes: Attributes, raw: RawSpan) -> LeftOut:
    """Fill in the call, and name what its messages have no place for."""
    left_out: LeftOut = set()
    sent, received = attributes.take_all(dialects.INPUT), attributes.take_all(dialects.OUTPUT)
    listed = attributes.take(("events",))
    asked, replied = event_messages([*raw.events, *listed_events(listed)] if listed else raw.events, left_out)
    flattened = _flattened(attributes.group("messages"), "user", left_out)
    # A tracer drops attributes past its limit, so flattened messages may have holes that the request has not.
    texts = [] if flattened and not raw.dropped else [*sent.values()]
    chat = raw.histories.read(texts[0], left_out) if raw.histories and texts else None
    whole = [structured(text) for text in texts[bool(chat) :]]
    messages = (
        chat
        or next(filter(None, (to_messages(each, left_out) for each in whole)), None)
        or flattened
        or asked
    )
    instructions = attributes.take(("gen_ai.system_instructions",))
    if instructions and not any(message["role"] == "system" for message in messages[:1]):
        messages = [*system_message(structured(instructions), left_out), *messages]
    call.input = messages or _unshaped(sent, dialects.OWN_INPUT, "user")
    if (steps := _automatic_calls(received)) and is_chat(call.input):
        call.input = [*call.input, *steps]

    flat_reply = _flattened(attributes.group("reply"), "assistant", left_out)
    reply = _reply(attributes, received, flat_reply, replied, left_out)
    call.output = reply or _unshaped(received, dialects.OWN_OUTPUT, "assistant")
    call.request = _request(attributes, whole) or None
    call.model = call.model or next((label(each.get("model")) for each in whole if type(each) is dict), None)
    return left_out


def read_usage(attributes: Attributes) -> dict[str, Any] | None:
    if _USAGE_KEYS.isdisjoint(attributes.left):
        return None
    given = named(attributes.take(dialects.USAGE_TABLE))
    # A table's export writes the counts as text.
    usage = {
        dialects.USAGE_NAMES.get(name, name): from_json_text(count)
        for name, count in given.items()
        if count is not None
    }
    for name, keys in dialects.USAGE.items():
        count = from_json_text(attributes.take(keys))
        if type(count) is int or (type(count) is float and count.is_integer()):
            usage.setdefault(name, int(count))
    if type(usage.get("input")) is int and type(usage.get("output")) is int:
        usage.setdefault("total", usage["input"] + usage["output"])
    return usage or None


def _automatic_calls(received: dict[str, Any]) -> list[Message]:
    """Google's client may run the tools itself. Its one reply then lists their calls and answers."""
    replies = [table(each) for each in received.values() if type(each) is dict or _AUTOMATIC in str(each)]
    if not replies:
        return []
    history = items(next(filter(None, (reply.get(_AUTOMATIC) for reply in replies)), None))
    messages = to_messages([{"role": "user"} | table(content) for content in history])
    steps = [*takewhile(lambda message: message["role"] != "user", reversed(messages))][::-1]
    for message in steps:
        match message:
            case {"role": "tool", "content": {"result": answer, **others}} if not others:
                message["content"] = answer
            case {"role": "tool", "content": {"error": error, **others}} if not others:
                message |= {"content": error, "is_error": True}
    return steps


def _flattened(group: dict[str, Any], role: str, left_out: LeftOut) -> list[Message]:
    """`role` is for the writers that leave it out."""
    if not group:
        return []
    return to_messages(
        [{"role": role, "content": None, **entry} for entry in numbered_entries(group)], left_out
    )


def _reply(
    attributes: Attributes,
    received: dict[str, Any],
    flattened: list[Message],
    replied: list[Message],
    left_out: LeftOut,
) -> Message | None:
    if calls := items(attributes.take(dialects.REPLY_CALLS)):
        text = first_of(received, "ai.response.text", "ai.result.text")
        return to_reply({"role": "assistant", "content": text or None, "tool_calls": calls}, left_out)
    reply = to_reply(flattened, left_out) if flattened else None
    calls = calls_in(reply)
    # Flattening leaves out namespaces, and arguments that are empty, so only the whole reply shows them.
    is_whole = all(call.arguments for call in calls) and not (calls and _has_namespace(received))
    if reply and (reply.get("content") or calls) and is_whole:
        return reply
    for value in map(structured, received.values()):
        keys = value.keys() if type(value) is dict and "role" not in value else set()
        if keys & {"tool_calls", "toolCalls"} or keys >= {"content", "finish_reason", "usage"}:
            value = {"role": "assistant", "content": first_of(value, "text", "completion"), **value}
        if (found := to_reply(value, left_out)) and (not calls or len(calls_in(found)) >= len(calls)):
            return found
    return reply or to_reply(replied[:1])


def _has_namespace(received: dict[str, Any]) -> bool:
    return any(_NAMESPACE.search(json_text(value)) for value in received.values())


def _unshaped(values: dict[str, Any], own_keys: tuple[str, ...], role: str) -> Any:
    """A payload that holds no messages. What users set by hand through an SDK stays as they set it."""
    key, value = next(((key, value) for key, value in values.items() if value not in (None, "")), ("", None))
    if value is None or key in own_keys:
        return from_payload(value)
    if role == "assistant":
        is_text = type(value) is str or key.endswith(".object")
        # LlamaIndex prints the role before a reply.
        return {"role": role, "content": json_text(value).removeprefix("assistant: ")} if is_text else value
    decoded = from_payload(value)
    prompt = first_of(decoded, *_PROMPT_KEYS) if type(decoded) is dict else decoded
    if type(prompt) is list and len(prompt) == 1:
        prompt = prompt[0]
    return _spelled_out(prompt) if type(prompt) is str else decoded


def _spelled_out(prompt: str) -> list[Message]:
    """Some tracers write a conversation as one text, each message after its role."""
    before, *parts = _SPEAKER.split(prompt)
    roles, texts = parts[::2], parts[1::2]
    if before or not {"user", "Human"} & set(roles):
        return [{"role": "user", "content": prompt}]
    return to_messages([{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)])


def _request(attributes: Attributes, whole: list[Any]) -> dict[str, Any]:
    if not whole and not attributes.has_group("tools") and _REQUEST_KEYS.isdisjoint(attributes.left):
        return {}
    given = named(attributes.take(dialects.MODEL_PARAMETERS))
    request = {key: value for key, value in given.items() if value is not None and key not in _NOT_SETTINGS}
    for key, value in attributes.take_all(dialects.REQUEST_SETTINGS).items():
        request[dialects.REQUEST_SETTINGS[key]] = from_json_text(value)
    pydantic_ai = table(attributes.take((_PYDANTIC_AI_REQUEST,)))
    if output_tools := tool_schemas(pydantic_ai.get("output_tools")):
        request[OUTPUT_TOOLS_KEY] = [schema["function"]["name"] for schema in output_tools]
    flattened = attributes.group("tools")
    offers = [
        unflatten(flattened) if flattened else None,
        attributes.take(dialects.TOOL_DEFINITIONS),
        [*items(pydantic_ai.get("function_tools")), *output_tools],
        request.pop("tools", None),
        *map(_tools_beside_messages, whole),
    ]
    if tools := next(filter(None, map(tool_schemas, offers)), None):
        request["tools"] = tools
    return request


def _tools_beside_messages(sent: Any) -> Any:
    if type(sent) is dict:
        return sent.get("tools") or table(sent.get("config")).get("tools")
    contents = (item.get("content") for item in items(sent) if type(item) is dict)
    return [content for content in contents if type(content) is dict and content.get("type") == "function"]
