"""Amazon Bedrock: requests and replies of the Converse API, and model invocation logs."""

import hashlib
from collections.abc import Iterator
from typing import Any

from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.items import Item, model_call, objects, without
from relive.formats.format import joined_lines, whole_documents
from relive.formats.recording import Recording
from relive.messages.apis.bedrock_converse import chat_settings, token_counts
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


def _read_invocations(lines: list[Item]) -> Iterator[Recording]:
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


def _invocation_log(line: Item) -> Item:
    named = {
        "id": line.get("requestId"),
        "modelId": line.get("modelId"),
        "metadata": line.get("requestMetadata"),
    }
    reply = table(table(line.get("output")).get("outputBodyJson"))
    return _plain_log(named | {"request": table(line["input"])["inputBodyJson"], "response": reply})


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
    whole_documents(_is_exchange, lambda document: from_chat(_plain_log(document))),
]
