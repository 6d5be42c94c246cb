"""Gemini's `generateContent`, on the Gemini API and on Vertex AI."""

import json
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any
from urllib.parse import parse_qs, unquote

from relive.data.history import Message
from relive.messages.apis.api import (
    Api,
    Body,
    ModelReply,
    Wire,
    answer_text,
    calls_at,
    is_error,
    read_events,
    summed_usage,
    without,
)
from relive.messages.apis.gemini_fields import chat_settings, listed, snake_case, token_counts
from relive.messages.apis.gemini_parts import joined_parts, split_parts
from relive.messages.message import ChatMessage, calls_in, joined_reply, new_id, reply_text
from relive.messages.reading import read_messages
from relive.values.decoding import opened
from relive.values.names import snake_key

_AS_ARRAY = "array"
"""A request's `stream` if it lacks `alt=sse`, so that the chunks come as one JSON array."""
_SIGNATURE = "thoughtSignature"
_NOT_CONTENT = frozenset({"thought", _SIGNATURE, "thought_signature"})
# An array, an error after server-sent events, or a last event with no blank line, which the SDK reads too.
_BARE_JSON = re.compile(rb"(?m)^(?=[\[{,])|^data:(?=.*\n?\r?\Z)")
_BETWEEN_CHUNKS = re.compile(r"[\s\[,]*(?={)")
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}


class Gemini(Api):
    """Its calls often have no id. An answer then belongs to its call by `name`, and by order."""

    name = "generateContent"
    path = r"/[^/]+(:|%3[Aa])(streamG|g)enerateContent"
    history = "contents"
    choices = "candidates"

    def addressed(self, body: Body, path: str, query: str) -> Body:
        model, _, action = unquote(path.rstrip("/").rpartition("/")[2]).rpartition(":")
        is_sse = parse_qs(query).get("alt") == ["sse"]
        return body | {"model": model, "stream": action.startswith("stream") and (is_sse or _AS_ARRAY)}

    def sendable(self, request: Body) -> Body:
        return without(request, "model", "stream")

    def read_request(self, body: Body) -> tuple[list[Message], Body]:
        rest: Body = {"tools": []} | chat_settings(without(body, "model", "contents"))
        system = rest.pop("system_instruction", None)
        parts = listed(system.get("parts")) if type(system) is dict else system
        messages = [*read_messages([], parts), *self.read_items(self.items_of(body))]
        return [each.stored() for each in messages], rest

    def items_of(self, request: Body) -> list[Any]:
        return list(listed(request["contents"]))

    def read_items(self, items: list[Any]) -> list[ChatMessage]:
        contents: list[Body] = []
        for role, run in groupby(items, lambda item: item.get("role") or "user"):
            said = [
                [part for part in listed(each.get("parts")) if part.keys() - _NOT_CONTENT] for each in run
            ]
            if role == "model":
                # The SDK's chats keep each chunk of a stream as an item, and a replay has other chunks.
                said = [joined_parts(part for parts in said for part in parts)]
            contents += [{"role": role, "parts": parts} for parts in said]
        return _paired(read_messages(contents))

    def read_message(self, body: Body) -> ModelReply:
        message = joined_reply(self.read_items([{"role": "model", "parts": _parts(body)}]))
        return ModelReply(message, summed_usage(*token_counts(body)))

    def write_reply(self, reply: ModelReply, request: Body) -> Body:
        calls = [
            {"functionCall": _with_id(call.id, name=call.name, args=call.input or {})}
            for call in calls_in(reply.message)
        ]
        text, read, written = reply_text(reply.message), reply.tokens("input"), reply.tokens("output")
        content = {"role": "model", "parts": [{"text": text}, *calls] if text or not calls else calls}
        return {
            "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
            "usageMetadata": {
                "promptTokenCount": read,
                "candidatesTokenCount": written,
                "totalTokenCount": read + written,
            },
            "modelVersion": request.get("model") or "",
            "responseId": new_id("resp"),
        }

    def deliver(self, body: Body, request: Body) -> Wire:
        if request.get("stream") != _AS_ARRAY:
            return super().deliver(body, request)
        chunks = "\n,\r\n".join(map(json.dumps, [body] if is_error(body) else self.split(body, request)))
        return Wire(200, {"content-type": "application/json"}, f"[{chunks}\n]".encode())

    def split(self, body: Body, request: Body) -> Iterator[Body]:
        ends = []
        for candidate in body.get("candidates") or ():
            *earlier, last = split_parts(candidate.get("content", {}).get("parts") or [])
            for parts in earlier:
                begun = {name: candidate[name] for name in ("index", "content") if name in candidate}
                yield without(body, "usageMetadata") | {"candidates": [_with_parts(begun, parts)]}
            ends.append(_with_parts(candidate, last) if last else candidate)
        yield body | {"candidates": ends} if ends else body

    def frame(self, events: Iterator[Body]) -> bytes:
        # The SDK knows an error by its first key.
        return "".join(f"data: {json.dumps(without(each, 'type'))}\r\n\r\n" for each in events).encode()

    def events_in(self, stream: bytes) -> list[Body]:
        bare = _BARE_JSON.search(stream)
        return [*read_events(stream), *(_objects(stream[bare.end() :]) if bare else ())]

    def has_ended(self, stream: bytes) -> bool:
        # A piece of an array may start inside a chunk. The comma before the next one starts a line.
        return super().has_ended(stream) or super().has_ended(stream.partition(b"\n,")[2].lstrip())

    def join(self, events: list[Body]) -> Body:
        body: Body = {}
        candidates: dict[int, Body] = {}
        parts: dict[int, list[Body]] = {}
        for event in events:
            body |= event
            for candidate in event.get("candidates") or ():
                index = candidate.get("index", 0)
                candidates[index] = candidates.get(index, {}) | candidate
                parts.setdefault(index, []).extend(candidate.get("content", {}).get("parts") or ())
        whole = [
            _with_parts(candidate, joined_parts(parts[index])) if parts[index] else candidate
            for index, candidate in sorted(candidates.items())
        ]
        return body | {"candidates": whole} if whole else body

    def is_last(self, event: Body) -> bool:
        is_blocked = bool(event.get("promptFeedback", {}).get("blockReason"))
        candidates = event.get("candidates") or ()
        return is_blocked or any(each.get("finishReason") and not each.get("index") for each in candidates)

    def reply_items(self, body: Body) -> list[Any]:
        # A stream may end on an empty text, which Vertex refuses to take back.
        return [{"role": "model", "parts": [part for part in _parts(body) if part not in ({}, {"text": ""})]}]

    def answer_items(self, body: Body, answers: list[ChatMessage]) -> list[Any]:
        parts = [
            {"functionResponse": _with_id(each.tool_call_id, name=each.name, response=_response(each))}
            for each in answers
        ]
        return [{"role": "user", "parts": parts}]

    def with_user_text(self, items: list[Any], place: int, text: str) -> list[Any]:
        return [*items[:place], {"role": "user", "parts": [{"text": text}]}, *items[place:]]

    def with_calls(self, body: Body, kept: Container[int]) -> Body:
        parts = _parts(body)
        calls = [part for part in parts if part.get("functionCall", {}).get("name")]
        chosen = calls_at(kept, calls)
        # Of parallel calls only the first is signed, and the provider refuses a first call that is not.
        if chosen and (signed := next((part for part in (*calls, *parts) if _SIGNATURE in part), None)):
            chosen[0] = {_SIGNATURE: signed[_SIGNATURE]} | chosen[0]
        return body | {"candidates": [_with_parts(each, chosen) for each in body.get("candidates", [])[:1]]}

    def with_free_choice(self, request: Body) -> Body:
        key = next((key for key in request if snake_key(key) == "tool_config"), "")
        config = snake_case(request.get(key))
        if str(snake_case(config.get("function_calling_config")).get("mode")).upper() != "ANY":
            return request
        rest = {
            name: each for name, each in request[key].items() if snake_key(name) != "function_calling_config"
        }
        return request | {key: rest} if rest else without(request, key)

    def error_body(self, message: str, code: str, status: int) -> Body:
        name = _STATUSES.get(status, "INVALID_ARGUMENT" if status < 500 else _STATUSES[500])
        return {"error": {"code": int(status), "message": message, "status": name}}


def _parts(body: Body) -> list[Body]:
    """Those of the first candidate. A blocked prompt has no candidate, and a malformed call no content."""
    return list((body.get("candidates") or [{}])[0].get("content", {}).get("parts") or ())


def _with_parts(candidate: Body, parts: list[Body]) -> Body:
    return candidate | {"content": {"role": "model"} | candidate.get("content", {}) | {"parts": parts}}


def _with_id(call_id: str | None, **fields: Any) -> Body:
    return {"id": call_id, **fields} if call_id else fields


def _response(answer: ChatMessage) -> Body:
    """It must be an object. Any other answer goes under the key that the SDK puts it under."""
    is_text = isinstance(answer.content, str)
    value = opened(answer.content) if is_text else json.loads(answer_text(answer), parse_constant=str)
    if type(value) is dict:
        return value
    return {"error" if answer.is_error else "result": answer.content if is_text else value}


def _paired(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Answers in the order of their calls, each with its call's id, which either of the two may lack."""
    paired: list[ChatMessage] = []
    for role, group in groupby(messages, lambda message: message.role):
        run = list(group)
        for call in paired[-1].tool_calls if paired and role == "tool" else ():
            by_id = [each for each in run if call.id and each.tool_call_id == call.id]
            by_name = [each for each in run if each.name == call.name and not (call.id and each.tool_call_id)]
            for answer in (by_id or by_name)[:1]:
                run.remove(answer)
                answer.tool_call_id = call.id
                paired.append(answer)
        paired += run
    return paired


def _objects(stream: bytes) -> Iterator[Body]:
    """The objects of a JSON array, as far as they are whole."""
    text, end = stream.decode(errors="replace"), 0
    with suppress(ValueError):
        while between := _BETWEEN_CHUNKS.match(text, end):
            chunk, end = json.JSONDecoder().raw_decode(text, between.end())
            yield chunk
