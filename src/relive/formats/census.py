"""Whatever looks like a message, a tool call or a tool's answer in a document. It knows no single format."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any

from msgspec import UNSET, Struct

from relive.messages.content import TEXT_PARTS
from relive.messages.parts import TYPED, is_private
from relive.messages.reading import ROLES
from relive.values.decoding import opened

MESSAGE, CALL, ANSWER = "message", "tool call", "tool answer"

# Keys are matched in lower case, with nothing but their letters.
_ROLE_KEYS = ("role", "type", "from", "speaker", "sender", "author", "source")
_TEXT_KEYS = ("contents", "parts", "blocks", "content", "text", "value", "message", "data")
_NAME_KEYS = ("toolname", "functionname", "tool", "function", "name")
_ARGUMENT_KEYS = ("arguments", "args", "toolinput", "toolkwargs", "input", "params", "parameters")
_ANSWER_KEYS = ("response", "result", "output", "content", "observation")
_CALL_ID = re.compile(r"\w*callid|tool(use)?id")
_HIDING_KEYS = ("thought", "providerexecuted", "preliminary")
_SKIPPED = re.compile(r"metadata|system\w*|instructions|usage\w*|\w*schema|properties")
_BOOKKEEPING = re.compile(
    r"\w*(id|name|type|role|time|timestamp|status|reason|model|signature)|\w+edat|created|metadata|cachecontrol"
)
_CALL_WORD = re.compile(r"(?i)call|tool|function|invo[ck]|action")
_ANSWER_WORD = re.compile(r"(?i)(call|tool|function).?(result|response|output|return)")
_ATTACHMENT = re.compile(r"(?i)image|audio|video|media|file|document|inline|source|json")
_PROVIDERS_STEP = re.compile(r"(?!tool_|function_)\w+_call(_output)?|mcp_\w+")
_SPEAKERS = ROLES | dict.fromkeys(("agent", "bot", "gpt", "gemini"), "assistant") | {"observation": "tool"}


class Entry(Struct, gc=False):
    kind: str
    holder: dict[str, Any]
    value: Any
    """A message's text, a call's arguments or an answer. UNSET for an answer under an unknown key."""
    name: str | None = None
    call_id: Any = None


class _Keys(Struct):
    """Which of an object's keys mean what."""

    roles: list[str]
    texts: list[str]
    others: list[str]
    hiding: list[str]
    name: str | None
    arguments: str | None
    answer: str | None
    call_id: str | None
    is_call: bool
    """The keys alone show that it is a call."""


class _Hints(Struct):
    """What an object's type, and the key that holds it, say of it."""

    is_hidden: bool
    """Reasoning, what the provider ran and what only a screen shows. The readers name those themselves."""
    is_attachment: bool
    is_text: bool
    is_call: bool
    is_answer: bool


def census(document: Any, skipped: Container[int] = (), *, last: int = 0) -> list[Entry]:
    """`skipped` has the `id()` of each part not to count. With `last`, only so many of each list count."""
    counter = _Counter(skipped, last)
    counter.visit({}, "", document, False)
    return counter.entries


class _Counter:
    def __init__(self, skipped: Container[int], last: int) -> None:
        self.entries: list[Entry] = []
        self._skipped, self._last = skipped, last

    def visit(self, parent: dict[str, Any], key: str, value: Any, is_said: bool) -> None:
        """The value under `key`, or an item of it. `is_said` holds inside the content of a message."""
        if type(value) is str:
            # Some writers put calls into the text, as JSON.
            if is_said and value.strip() and not value.startswith("[{"):
                self.entries.append(Entry(MESSAGE, parent, value))
        elif id(value) in self._skipped:
            return
        elif type(value) is dict:
            self._visit_object(parent, key, value, is_said)
        elif type(value) is list:
            for item in value[:1] if key in ("choices", "candidates") else value[-self._last :]:
                if item:
                    self.visit(parent, key, item, is_said)

    def _visit_object(self, parent: dict[str, Any], key: str, node: dict[str, Any], is_said: bool) -> None:
        keys, kind = _keys_of(tuple(node)), node.get("type")
        hints = _hints(key, kind if type(kind) is str else "")
        if hints.is_hidden or (keys.hiding and any(node[each] for each in keys.hiding)):
            return
        role = _role(node, keys) if keys.roles else None
        if role == "tool":
            self._visit_tool_message(node, keys)
        elif role:
            self._visit_message(node, keys, role in ("user", "assistant"))
        elif not ((keys.name or keys.call_id) and self._is_step(parent, key, node, keys, hints)):
            is_part = type(parent.get(key)) is list
            self._visit_wrapper(node, keys, is_said and not hints.is_attachment, hints.is_text, is_part)

    def _visit_wrapper(
        self, node: dict[str, Any], keys: _Keys, is_said: bool, is_text: bool, is_part: bool
    ) -> None:
        before = len(self.entries)
        for key in keys.texts:
            is_words = is_text or key in ("text", "content") or type(node[key]) is not str
            self.visit(node, key, node[key], is_said and is_words)
        self._visit_others(node, keys, is_said and not keys.texts)
        if is_said and is_text and is_part and not keys.texts and len(self.entries) == before:
            self._add_stray({key: value for key, value in node.items() if type(value) is str}, node)

    def _add_stray(self, fields: dict[str, Any], holder: dict[str, Any]) -> None:
        if texts := _texts_in(fields):
            self.entries.append(Entry(MESSAGE, holder, max(texts, key=len)))

    def _visit_message(self, node: dict[str, Any], keys: _Keys, is_said: bool) -> None:
        entries, before = self.entries, len(self.entries)
        for key in keys.texts:
            if value := node[key]:
                # A second key for the content mostly repeats the first.
                self.visit(node, key, value, is_said and len(entries) == before)
        own = len(entries)
        self._visit_others(node, keys, False)
        if before < own < len(entries):
            # Other fields of a message that has content are notes, such as a user's feedback.
            entries[own:] = [entry for entry in entries[own:] if entry.kind != MESSAGE]
        elif is_said and not keys.texts and len(entries) == before:
            self._add_stray({key: node[key] for key in keys.others if key not in keys.roles}, node)

    def _visit_others(self, node: dict[str, Any], keys: _Keys, is_said: bool) -> None:
        for key in keys.others:
            if type(value := node[key]) is dict or (type(value) is list and value):
                self.visit(node, key, value, is_said and type(value) is dict)

    def _visit_tool_message(self, node: dict[str, Any], keys: _Keys) -> None:
        given = node[key] if (key := keys.answer or next(iter(keys.texts), None)) else None
        call_id = node[keys.call_id] if keys.call_id else None
        if call_id is None and type(given) is dict and _role(given, _keys_of(tuple(given))) == "tool":
            self._visit_tool_message(given, _keys_of(tuple(given)))  # It was only wrapped.
        elif call_id is None and type(listed := opened(given)) is list:
            self.entries += [entry for entry in census(listed) if entry.kind == ANSWER and entry.call_id]
        elif key or _texts_in(node):
            self.entries.append(Entry(ANSWER, node, given if key else UNSET, None, call_id))

    def _is_step(
        self, parent: dict[str, Any], key: str, node: dict[str, Any], keys: _Keys, hints: _Hints
    ) -> bool:
        """Count the object if it is a call, an answer or both. What is inside those is data."""
        name = node[keys.name] if keys.name and type(node[keys.name]) is str else None
        call_id = node[keys.call_id] if keys.call_id else None
        is_call = bool(keys.arguments and (call_id or (name and (keys.is_call or hints.is_call))))
        if keys.answer:
            is_answer = bool(call_id or hints.is_answer or is_call) and node[keys.answer] is not None
        else:
            is_answer = hints.is_answer and bool(_texts_in(node))
        call_id = call_id or node.get("id") or (parent.get("id") if key == "function" else None)
        if is_call and not call_id and "description" in node:
            return True  # It defines a tool.
        if is_call:
            self.entries.append(Entry(CALL, node, node[keys.arguments or ""], name, call_id))
        if is_answer:
            self.entries.append(
                Entry(ANSWER, node, node[keys.answer] if keys.answer else UNSET, name, call_id)
            )
        return is_call or is_answer


@lru_cache(maxsize=4096)
def _keys_of(keys: tuple[str, ...]) -> _Keys:
    spelled = {_word(key): key for key in keys}

    def among(words: tuple[str, ...]) -> list[str]:
        return [spelled[word] for word in words if word in spelled]

    texts, names, arguments = among(_TEXT_KEYS), among(_NAME_KEYS), among(_ARGUMENT_KEYS)
    call_id = next((key for word, key in spelled.items() if _CALL_ID.fullmatch(word)), None)
    if not (call_id or among(_NAME_KEYS[:2])):
        # Beside a mere name, they define a tool.
        arguments = [key for key in arguments if key != spelled.get("parameters")]
    skipped = {key for word, key in spelled.items() if _SKIPPED.fullmatch(word)}
    return _Keys(
        among(_ROLE_KEYS if texts else _ROLE_KEYS[:3]),
        texts,
        [key for key in keys if key not in skipped and key not in texts and key not in ("role", "type")],
        among(_HIDING_KEYS),
        next(iter(names), None),
        next(iter(arguments), None),
        next(iter(among(_ANSWER_KEYS)), None),
        call_id,
        bool(among(_NAME_KEYS[:-1]) or among(_ARGUMENT_KEYS[:4])),
    )


def _word(key: Any) -> str:
    return re.sub("[^a-z]", "", str(key).lower())


def _role(node: dict[str, Any], keys: _Keys) -> str | None:
    for key in keys.roles:
        if type(word := node[key]) is str and (role := _speaker(key, word[:40])):
            return role
    return None


@lru_cache(maxsize=1024)
def _speaker(key: str, word: str) -> str | None:
    word = word.strip().lower()
    return None if key == "type" and (word in TYPED or word == "observation") else _SPEAKERS.get(word)


@lru_cache(maxsize=1024)
def _hints(key: str, kind: str) -> _Hints:
    key, words = str(key), f"{key} {kind}"
    is_providers = kind not in TYPED and bool(_PROVIDERS_STEP.fullmatch(kind))
    is_shown = kind.startswith(("source", "data-"))
    return _Hints(
        is_hidden=is_providers or is_shown or is_private(kind) or is_private(key),
        is_attachment=kind in TYPED or bool(_ATTACHMENT.search(words)),
        is_text=not kind or kind in TEXT_PARTS,
        is_call=bool(_CALL_WORD.search(words)),
        is_answer=bool(_ANSWER_WORD.search(words)),
    )


def _texts_in(value: Any) -> list[str]:
    """What a message may say under a key that no format has."""
    if type(value) is dict:
        return _texts_in([item for key, item in value.items() if not _BOOKKEEPING.fullmatch(_word(key))])
    if type(value) is list:
        return [text for item in value for text in _texts_in(item)]
    return [value] if type(value) is str and value.strip() else []
