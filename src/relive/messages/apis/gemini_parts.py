"""The parts of a Gemini reply, to and from the pieces that stream them."""

import re
from collections.abc import Iterable
from typing import Any

from relive.messages.apis.api import Body, without
from relive.messages.apis.deltas import pieces

# One step of a JSON path: `.name`, `['name']`, `["name"]` or `[0]`.
_STEP = re.compile(r"""\.([^.\[]+)|\['(.*?)'\]|\["(.*?)"\]|\[(\d+)\]""")


def split_parts(parts: list[Body]) -> list[list[Body]]:
    """The parts of each chunk. All calls are in the last, since a client may act on the first with one."""
    chunks: list[list[Body]] = []
    for place, part in enumerate(parts):
        if "functionCall" in part:
            return [*chunks, parts[place:]]
        texts = pieces(part["text"]) if _is_bare_text(part) else []
        chunks += [[part | {"text": text}] for text in texts] or [[part]]
    return chunks or [[]]


def joined_parts(parts: Iterable[Body]) -> list[Body]:
    joined: list[Body] = []
    for part in parts:
        last = joined[-1] if joined else {}
        if _is_bare_text(part) and _is_bare_text(last) and part.get("thought") == last.get("thought"):
            joined[-1] = last | {"text": last["text"] + part["text"]}
        elif "functionCall" in part and last.get("functionCall", {}).get("willContinue"):
            joined[-1] = last | part | {"functionCall": _added(last["functionCall"], part["functionCall"])}
        else:
            joined.append(part)
    return [
        part | {"functionCall": _whole(part["functionCall"])} if "functionCall" in part else part
        for part in joined
    ]


def _is_bare_text(part: Body) -> bool:
    """A signed part must go back as it came, so it is neither split nor joined."""
    return "text" in part and part.keys() <= {"text", "thought"}


def _added(call: Body, more: Body) -> Body:
    values = [*call.get("partialArgs", ()), *more.get("partialArgs", ())]
    return without(call, "willContinue") | more | {"partialArgs": values}


def _whole(call: Body) -> Body:
    """Vertex can stream a call's arguments, as values with their JSON paths."""
    if "partialArgs" not in call:
        return call
    arguments = call.get("args") or {}
    for piece in call["partialArgs"]:
        given = [piece[name] for name in ("stringValue", "numberValue", "boolValue") if name in piece]
        if given or "nullValue" in piece:
            found = _STEP.findall(piece["jsonPath"])
            steps = [int(index) if index else "".join(names) for *names, index in found]
            arguments = _with_value(arguments, steps, given[0] if given else None)
    return without(call, "partialArgs") | {"args": arguments}


def _with_value(old: Any, steps: list[Any], value: Any) -> Any:
    if not steps:
        return old + value if type(old) is str and type(value) is str else value
    step, *rest = steps
    if type(step) is str:
        return (old or {}) | {step: _with_value((old or {}).get(step), rest, value)}
    old = old or []
    return [*old[:step], _with_value(old[step] if step < len(old) else None, rest, value), *old[step + 1 :]]
