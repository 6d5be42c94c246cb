"""The content blocks of a Converse reply, to and from the deltas that stream them."""

import json
from collections.abc import Iterator

from relive.messages.apis.api import Body, without
from relive.messages.apis.deltas import add_delta, call_input, pieces


def block_events(block: Body) -> Iterator[Body]:
    start, deltas = _start_and_deltas(block)
    if start:
        yield {"type": "contentBlockStart", "start": start}
    yield from ({"type": "contentBlockDelta", "delta": delta} for delta in deltas)
    yield {"type": "contentBlockStop"}


def joined_block(events: list[Body]) -> Body:
    """The block that its events add up to."""
    block: Body = {}
    for event in events:
        delta = event.get("start") or event["delta"]
        if type(content := delta.get("toolResult")) is list:
            delta = {"toolResult": {"content": content}}
        add_delta(block, delta)
    match block:
        case {"toolUse": call}:
            return {"toolUse": call | {"input": call_input(call.get("input", ""))}}
        case {"reasoningContent": reasoning} if "redactedContent" not in reasoning:
            return {"reasoningContent": {"reasoningText": {"text": "", **reasoning}}}
        case {"citations": citations}:
            content = [{"text": block.get("text", "")}]
            return {"citationsContent": {"content": content, "citations": citations}}
    return block


def _start_and_deltas(block: Body) -> tuple[Body | None, list[Body]]:
    match block:
        case {"text": text}:
            return None, _texts(text)
        case {"toolUse": call}:
            parts = pieces(json.dumps(call.get("input", {})))
            return {"toolUse": without(call, "input")}, [{"toolUse": {"input": part}} for part in parts]
        case {"reasoningContent": {"reasoningText": reasoning}}:
            signed = [{"signature": reasoning["signature"]}] if "signature" in reasoning else []
            return None, [{"reasoningContent": delta} for delta in (*_texts(reasoning["text"]), *signed)]
        case {"citationsContent": cited}:
            text = "".join(each["text"] for each in cited.get("content", ()))
            return None, [*({"citation": each} for each in cited.get("citations", ())), *_texts(text)]
        case {"toolResult": result}:
            return {"toolResult": without(result, "content")}, [{"toolResult": result.get("content", [])}]
        case {"image": image}:
            return {"image": {"format": image.get("format")}}, [{"image": without(image, "format")}]
    return None, [block]


def _texts(text: str) -> list[Body]:
    return [{"text": piece} for piece in pieces(text) or [""]]
