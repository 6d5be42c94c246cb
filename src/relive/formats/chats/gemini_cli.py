"""Gemini CLI: sessions, as one document or as a log of changes, and checkpoints."""

import re
from collections.abc import Iterator
from typing import Any

from relive.data.recording import APPROVAL_KEY, REJECTED
from relive.data.text import text_of
from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.items import Item, context, model_call, objects, without
from relive.formats.format import Format, Omitted, joined_lines
from relive.formats.recording import Recording
from relive.messages.left_out import LeftOut
from relive.values.decoding import first_of, items, label, table

_NOTICES = ("info", "warning", "error")
_OPENING = re.compile(r"\s*(<session_context>|This is the Gemini CLI\. We are setting up)")
_NOT_TYPED = re.compile(
    rf"{_OPENING.pattern}|\s*<(hook_context|state_snapshot|scratchpad)>|\[Function Response: |System: "
    r"|Here is (a summary of changes in )?the user's editor context|I ran the following shell command:"
)
_NO_MODEL_WROTE = re.compile(
    r"Got it\. Thanks for the (additional )?context!|\[The previous response was interrupted.*\]"
)
_DENIED = re.compile(r"User (denied|did not allow)|denied by policy")


def _is_session(document: Any) -> bool:
    if type(document) is not dict or "sessionId" not in document:
        return False
    return "projectHash" in document or any(map(_is_reply, objects(document.get("messages"))))


def _is_reply(record: Item) -> bool:
    return _kind(record) == "gemini"


def _kind(record: Item) -> str:
    return str(record.get("type")).strip().lower()


def _is_change(line: Any) -> bool:
    return type(line) is dict and ("$set" in line or "$rewindTo" in line or line.keys() >= {"id", "type"})


def _read_log(lines: list[Item]) -> Iterator[Recording | Omitted]:
    """A message is written again when it changes. The whole history is, when it is compressed or masked."""
    about: Item = {}
    kept: dict[object, Item] = {}
    copies: dict[object, Item] = {}
    rewound: list[Item] = []
    earlier: list[Item] = []
    for line in lines:
        if "$rewindTo" in line:
            rewound += _rewind(kept, label(line["$rewindTo"]), copies)
        elif "type" in line:
            earlier += [kept[_id_of(line)]] if _id_of(line) in kept else []
            kept[_id_of(line)] = line
        else:
            about |= (changed := table(line.get("$set")) or line)
            _take_history(objects(changed.get("messages")), kept, copies)
    yield from _read_session(about | {"messages": [*kept.values()]})
    yield Omitted(earlier)
    yield Omitted(rewound, "turns that the user rewound")
    yield Omitted([*copies.values()], "a history that Gemini CLI rewrote")


def _id_of(record: Item) -> object:
    return label(record.get("id")) or id(record)


def _take_history(history: list[Item], kept: dict[object, Item], copies: dict[object, Item]) -> None:
    """What was logged as it happened stays. A rewritten history has new ids, and names no model."""
    replies = [record for record in history if _is_reply(record)]
    if replies and not any("model" in record or _id_of(record) in copies for record in replies):
        ids = set(map(_id_of, history))
        if any(_is_reply(record) and key not in ids for key, record in kept.items()):
            copies |= {_id_of(record): kept.pop(_id_of(record), record) for record in history}
    kept |= {key: record for record in history if (key := _id_of(record)) not in kept and key not in copies}


def _rewind(kept: dict[object, Item], target: object, copies: dict[object, Item]) -> list[Item]:
    if target in copies:
        said = _parts(copies[target].get("content"))
        target = next((key for key in reversed(kept) if _parts(kept[key].get("content")) == said), None)
    undone = []
    while target in kept:
        undone.append(kept.popitem()[1])
    return undone


def _read_session(session: Item) -> Iterator[Recording | Omitted]:
    records, left_out = objects(session.get("messages")), LeftOut()
    messages: list[Item] = []
    answered: set[str | None] = set()
    spoken = [record for record in records if _kind(record) not in _NOTICES]
    left_out.update(f"{_kind(record)} notices" for record in records if _kind(record) in _NOTICES)
    for record, following in zip(spoken, [*spoken[1:], {}], strict=False):
        if _is_reply(record):
            messages += _reply(record, answered, left_out)
        elif _kind(record) == "user":
            messages += _users_messages(record, answered, is_answered=_is_reply(following))
        else:
            left_out.add(f"messages of the type {_kind(record)}")
    if any(message["role"] != "system" for message in messages):
        log = {"id": session.get("sessionId"), "messages": messages}
        yield from_chat(without(log | {"metadata": without(session, "sessionId", "messages")}), left_out)
    else:
        yield Omitted([record for record in records if _kind(record) == "user"])
    yield Omitted(
        [call.get("resultDisplay") for record in spoken for call in objects(record.get("toolCalls"))]
    )


def _parts(content: Any) -> list[Item]:
    """Content is a text, a part or a list of those."""
    listed = content if type(content) is list else [content]
    return objects([{"text": each} if type(each) is str else each for each in listed if each])


def _users_messages(record: Item, answered: set[str | None], *, is_answered: bool) -> Iterator[Item]:
    """Where `@file` or a command was expanded, `displayContent` is what the user typed."""
    parts, shown = _parts(record.get("content")), _parts(record.get("displayContent"))
    has_answers = any("functionResponse" in part for part in parts)
    typed = []
    for part in parts:
        text = text_of(part) or ""
        if "functionResponse" in part:
            if label(table(part["functionResponse"]).get("id")) not in answered:
                yield {"role": "user", "parts": [part]}
        elif shown or has_answers or _NOT_TYPED.match(text) or (text.startswith("/") and not is_answered):
            yield from [context(text or [part])] if part not in shown else ()
        else:
            typed.append(part)
    if shown or typed:
        yield {"role": "user", "parts": shown or typed}


def _reply(record: Item, answered: set[str | None], left_out: LeftOut) -> Iterator[Item]:
    parts, calls = _parts(record.get("content")), objects(record.get("toolCalls"))
    if _NO_MODEL_WROTE.fullmatch(text := text_of(parts) or ""):
        yield context(text)
        return
    left_out.update(["thoughts"] if record.get("thoughts") else ())
    listed = {label(call.get("id")) for call in calls}
    parts = [
        part
        for part in parts
        if "functionCall" not in part or label(table(part["functionCall"]).get("id")) not in listed
    ]
    parts += [{"functionCall": {key: call.get(key) for key in ("id", "name", "args")}} for call in calls]
    tokens = table(record.get("tokens"))
    notes = model_call(
        record.get("model"), [tokens.get("input")], [tokens.get("output"), tokens.get("thoughts")]
    )
    yield {"role": "model", "parts": parts} | notes
    for call in calls:
        if (answer := _answer(call)) is not None:
            answered.update({label(call.get("id"))} - {None})
            yield {"role": "tool", "tool_call_id": call.get("id"), "name": call.get("name")} | answer


def _answer(call: Item) -> Item | None:
    """A result may list the answers to the reply's other calls too, and a file that the tool read."""
    parts = _parts(call.get("result"))
    given = [table(part["functionResponse"]) for part in parts if "functionResponse" in part]
    own = given if len(given) == 1 else [each for each in given if each.get("id") == call.get("id")]
    beside = [part for part in parts if "functionResponse" not in part]
    beside += items(own[0].get("parts")) if own else []
    if "response" not in table(own and own[0]) and (given or not beside):
        return None
    response = table(own[0].get("response")) if own else {}
    content = response | ({"parts": beside} if beside else {}) if own else text_of(beside) or beside
    failed = str(call.get("status")).strip().lower() in ("error", "cancelled")
    is_denied = failed and _DENIED.search(str(response.get("error")))
    return {"content": content, "is_error": failed} | ({APPROVAL_KEY: REJECTED} if is_denied else {})


def _history(document: Any) -> list[Item]:
    """The `contents` of a checkpoint, or nothing for another document."""
    is_table = type(document) is dict
    listed = first_of(document, "clientHistory", "history") if is_table else document
    if type(listed) is not list or not listed or "parts" not in table(listed[0]):
        return []
    is_marked = is_table and ("clientHistory" in document or "authType" in document)
    return objects(listed) if is_marked or _OPENING.match(text_of(listed[0]) or "") else []


def _read_checkpoint(document: Any, _: object) -> Iterator[Recording | Omitted]:
    kinds = {"model": "gemini"}
    records = [
        {
            "type": kinds.get(role := str(each.get("role", "user")).strip().lower(), role),
            "content": each.get("parts"),
        }
        for each in _history(document)
    ]
    yield from _read_session({"messages": records})
    if "clientHistory" in table(document):
        # What the screen showed, and the call that was about to run.
        yield Omitted([document.get("history"), document.get("toolCall")])


def _is_prompt_log(document: Any) -> bool:
    """`logs.json`, which lists what the user typed in all sessions."""
    first = table(document[0]) if type(document) is list and document else {}
    return first.keys() == {"sessionId", "messageId", "type", "message", "timestamp"}


FORMATS = [
    Format(lambda log: _is_session(log) and bool(log.get("messages")), lambda log, _: _read_session(log)),
    joined_lines(_is_session, _read_log, follows=_is_change),
    Format(lambda document: bool(_history(document)), _read_checkpoint),
    Format(_is_prompt_log, lambda prompts, _: [Omitted(prompts)]),
]
