"""Amazon Bedrock: requests and replies of the Converse API, and model invocation logs."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.items import Item, model_call, objects, without
from relive.formats.format import Omitted, joined_lines, whole_documents
from relive.formats.recording import Recording
from relive.messages.apis.anthropic_messages import AnthropicMessages
from relive.messages.apis.api import MALFORMED, Api
from relive.messages.apis.bedrock_converse import BedrockConverse, chat_settings, token_counts
from relive.messages.apis.openai_chat import OpenAIChat
from relive.messages.reading import read_messages
from relive.values.decoding import table

_OWN_KEYS = ("modelId", "toolConfig", "inferenceConfig", "stopReason")


def _is_exchange(document: Any) -> bool:
    if type(document) is not dict:
        return False
    log = table(document.get("request")) | document
    has_reply = "message" in table((table(log.get("response")) or log).get("output"))
    return "messages" in log and (has_reply or not log.keys().isdisjoint(_OWN_KEYS))


def _plain_log(document: Item) -> Item:
    log = table(document.get("request")) | without(document, "request")
    reply = table(log.get("response")) or log
    if message := table(table(reply.get("output")).get("message")):
        message = message | model_call(None, *token_counts(reply))
        log = without(log, "output") | {"response": message}
    return without({"model": log.get("modelId")} | chat_settings(log), *_OWN_KEYS)


def _is_invocation(line: Any) -> bool:
    return (
        type(line) is dict
        and line.get("schemaType") == "ModelInvocationLog"
        and "messages" in table(table(line.get("input")).get("inputBodyJson"))
    )


def _read_invocations(lines: list[Item]) -> Iterator[Recording | Omitted]:
    """Each call repeats its conversation so far, so a session is a call that no other goes on from."""
    logs = [_invocation_log(line) for line in lines]
    digests = [_digests(log) for log in logs]
    continued = {digest for each in digests for digest in each[:-1]}
    for log, each in zip(logs, digests, strict=True):
        if continued.isdisjoint(each[-1:]):
            recording = from_chat(log)
            if not log.get("response"):
                recording.warnings.append("the log has no whole reply to the last model call")
            yield recording
    bodies = (table(line.get("output")).get("outputBodyJson") for line in lines)
    yield Omitted([body for body in bodies if type(body) is list])


def _invocation_log(line: Item) -> Item:
    named = {
        "id": line.get("requestId"),
        "modelId": line.get("modelId"),
        "metadata": line.get("requestMetadata"),
    }
    body = table(line.get("output")).get("outputBodyJson")
    reply = _streamed(objects(body)) if type(body) is list else table(body)
    if choices := objects(reply.get("choices")):
        reply = table(choices[0].get("message"))
    return _plain_log(named | {"request": table(line["input"])["inputBodyJson"], "response": reply})


def _streamed(events: list[Item]) -> Item:
    """The reply that a stream's events add up to, in the model's own API, or nothing if it broke off."""
    with suppress(*MALFORMED):
        api: Api = AnthropicMessages() if "type" in events[0] else OpenAIChat()
        if "messageStart" in events[0]:
            api = BedrockConverse()
            events = [table(event[name]) | {"type": name} for event in events for name in [*event][:1]]
        return api.join(deepcopy(events)) if any(map(api.is_last, events)) else {}
    return {}


def _digests(log: Item) -> list[bytes]:
    """One for each beginning of the conversation, whatever hints its messages carry."""
    digest, digests = hashlib.sha256(), []
    for message in read_messages([*objects(log.get("messages")), log.get("response")]):
        calls = [(call.id, call.name) for call in message.tool_calls]
        digest.update(ascii((message.role, message.text.strip(), calls, message.tool_call_id)).encode())
        digests.append(digest.digest())
    return digests


FORMATS = [
    joined_lines(_is_invocation, _read_invocations),
    whole_documents(_is_exchange, lambda document: from_chat(_plain_log(document)), is_general=True),
]
