"""ShareGPT conversations, with tool calls as LLaMA-Factory's roles or in Hermes's `<tool_call>` tags."""

import re
from collections.abc import Iterator
from typing import Any

from relive.data.errors import FormatError
from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.items import Item, objects, without
from relive.formats.format import Format, Omitted
from relive.formats.recording import Recording
from relive.messages.reading import read_messages
from relive.values.decoding import first_of, items, json_text, structured, table

_KEYS = ("conversations", "conversation", "messages")
_CALLING = ("function_call", "function-call", "tool_call")
_ANSWERING = ("observation", "function_response", "function-response", "tool_response", "function", "tool")
_ROLES = {"human": "user"} | dict.fromkeys(("gpt", "chatgpt", "bard", "bing"), "assistant")


def _key_of(document: Item) -> str | None:
    return next((key for key in _KEYS if type(document.get(key)) is list), None)


def _recognises(document: Any) -> bool:
    key = _key_of(document) if type(document) is dict else None
    turns = document[key] if key else document if type(document) is list else ()
    return any(_is_own(turn) or (key == "conversations" and "role" in turn) for turn in objects(turns))


def _is_own(turn: Item) -> bool:
    """The same roles and tags also come in OpenAI's spelling of a message."""
    content = turn.get("content")
    return (
        ("from" in turn and "value" in turn)
        or turn.get("role") in ("function_call", "observation")
        or (turn.get("role") == "tool" and bool(_block_texts(content)))
        or (
            type(content) is str
            and "role" in turn
            and "tool_call_id" not in turn
            and content.startswith("<tool_response>")
        )
    )


def _block_texts(content: Any) -> list[Any]:
    """The values of LLaMA-Factory's blocks, if all are text."""
    blocks = content if type(content) is list else []
    texts = [each["value"] for each in objects(blocks) if each.get("type") == "text" and "value" in each]
    return texts if len(texts) == len(blocks) else []


def _read(document: Any) -> list[Recording | Omitted]:
    log = dict(document) if type(document) is dict else {"messages": document}
    messages: list[Any] = []
    rewritten = []
    for number, turn in enumerate(log.pop(_key_of(log) or ""), 1):
        made = _messages(turn, number, messages[-1:]) if type(turn) is dict else [turn]
        if type(turn) is dict and made[0]["content"] is not first_of(turn, "value", "content"):
            rewritten.append(turn)
        messages += made
    tools = items(log.get("tools")) or _tools_in_prompt(messages)
    return [from_chat(without(log | {"messages": messages, "tools": tools or None})), Omitted(rewritten)]


def _messages(turn: Item, number: int, before: list[Any]) -> list[Item]:
    role, value = str(first_of(turn, "from", "role")).strip().lower(), first_of(turn, "value", "content")
    rest = without(turn, "from", "value") | {"role": _ROLES.get(role, role), "content": value}
    text = value if type(value) is str else ""
    if role in _ANSWERING or text.lstrip().startswith("<tool_response>"):
        asked = sum(len(message.tool_calls) for message in read_messages(before))
        texts = _block_texts(value) or [value]
        if len(texts) not in (1, asked):
            texts = ["".join(map(json_text, texts))]
        answers = (answer for each in texts for answer in _answers(each, asked // len(texts)))
        return [rest | {"role": "tool"} | answer for answer in answers]
    if role in _CALLING or rest["role"] == "assistant":
        said, tagged = _split(text, "tool_call")
        if role in _CALLING and not tagged:
            thought, closed, after = text.rpartition("</think>")
            said, given = thought + closed, after or value
            tagged = items(given) or [given]
        if tagged:
            calls = [_call(each, number) for each in tagged]
            return [rest | {"role": "assistant", "content": said or None, "tool_calls": calls}]
    return [rest]


def _split(text: str, tag: str) -> tuple[str, list[Any]]:
    """The text outside the tags, and that inside each. A model may stop before the last one closes."""
    first, *opened = text.split(f"<{tag}>")
    pieces = [piece.partition(f"</{tag}>") for piece in opened]
    outside = first + "".join(after for _, _, after in pieces)
    return outside.strip(), [inside.strip() for inside, _, _ in pieces]


def _call(given: Any, number: int) -> Item:
    # Some public sets have the line breaks around the JSON escaped.
    call = table(re.sub(r"^\\n|\\n$", "", given) if type(given) is str else given)
    if not call:
        raise FormatError(f"the tool call in message {number} is not a JSON object; mend the log")
    arguments = first_of(call, "arguments", "parameters")
    return without(call, "parameters") | {"arguments": {} if arguments is None else arguments}


def _answers(value: Any, asked: int) -> Iterator[Item]:
    """One message may answer several calls, in tags or as a list."""
    if tagged := _split(value, "tool_response")[1] if type(value) is str else None:
        yield from map(_one_of_several, tagged)
    elif asked > 1 and len(listed := items(value)) == asked:
        yield from map(_one_of_several, listed)
    else:
        yield {"content": value}


def _one_of_several(answer: Any) -> Item:
    named = table(answer)
    is_wrapped = "content" in named and named.keys() <= {"name", "content", "tool_call_id"}
    # The calls have no ids for an answer's id to name.
    return (
        {"content": None} | without(named, "tool_call_id") if is_wrapped else {"content": json_text(answer)}
    )


def _tools_in_prompt(messages: list[Any]) -> list[Any]:
    first = table(messages[0]) if messages else {}
    prompt = first.get("content") if first.get("role") == "system" else None
    tagged = _split(prompt, "tools")[1] if type(prompt) is str else []
    return [
        tool for text in tagged for tool in objects(text) or objects([*map(structured, text.split("\n"))])
    ]


FORMATS = [Format(_recognises, lambda document, _: _read(document), is_general=True)]
