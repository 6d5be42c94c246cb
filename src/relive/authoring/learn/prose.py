"""Telling an argument that a model words freely from a choice, a name, an address or code."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from relive.authoring.learn.proposal import Proposal, Proposals
from relive.formats.recording import Recording
from relive.values.display import count
from relive.values.names import name_words, word_set

_MOST_SAMPLES = 300
_SENTENCE_WORDS = 6
_MANY_WORDINGS = 8
_SOME_WORDINGS = 4
_SHORTEST_TOPIC = 4
_PARAGRAPH = re.compile(r"</p>|<br\b")
_TAG = re.compile(r"</?[a-z][^<>]{0,999}+>")
# A name only sets how much evidence it takes. The values decide.
_MESSAGE_NAMES = word_set(
    "body subject message msg text note notes comment comments summary description explanation details "
    "memo reply response feedback justification rationale remark remarks thought html markdown"
)
_LABEL_NAMES = word_set("reason title headline content issue problem purpose cause why instructions topic")
_EXACT_NAMES = word_set(
    "sql query code script command cmd statement expression regex pattern patch diff source args path file "
    "filename dir directory url uri address street city line name recipient to cc bcc id key password "
    "token status type category kind"
)
_RUNS_CODE = word_set("sql query exec execute run eval shell bash terminal python script command file")
_CODE = re.compile(
    r"[=!<>]=|=>|&&|\|\||\$\(|\s--[a-z]|\s\|\s*[a-z]|\w\([^()\s]{0,80}\)\s*[:;{]|\w\(\)|\w\([\"']|[{};]\s*\n.*[{};]\s*$"
    r"|^\s*[\w.\[\]]+\s*=\s*\S|^\s*[{\[]\s*[\"{\[]|^\s*(?:import [\w.]+\s*$|from [\w.]+ import |def \w+\(|#!)"
    r"|^(?:~|\.{0,2})/\S|^[A-Za-z]:\\|^[a-z][\w.-]* (?:[a-z][\w.-]* ){0,3}(?:-[a-zA-Z]|\.{0,2}/\w)"
    r"|^\s*(?i:select\s.{1,400}?\sfrom\s\w+\s*(?:;|$|where|join|order|group|limit)|insert into|delete from"
    r"|update \S+ set|(?:create|drop|alter|truncate) table)",
    re.MULTILINE,
)
# Chinese, Japanese and Thai put no spaces between words; two characters stand for one.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,2}|\S+")
_IDENTIFIER = re.compile(r"(?a)\w*(?:[_\d]|[a-z][A-Z])\w*|[A-Z]+|\S+[@/.]\w\S*")


class ArgumentValues:
    """A sample of the texts that one argument was given."""

    def __init__(self, tool: str, path: tuple[str, ...]) -> None:
        self._tool_words, self._name = name_words(tool), name_words(path[-1])
        self._values: Counter[int] = Counter()
        self._by_request: dict[int, int] = {}
        self._kinds: Counter[str] = Counter()
        self._topics: set[str] | None = None
        """The words that every value has. Choices differ in their subject, and rewordings keep it."""

    def add(self, text: str, *, seen_before: str, offered: str, request: int) -> None:
        """`seen_before` is what the user and the tools had said, and `offered` the agent's instructions.

        Both are case-folded. `request` is equal for sessions in which the user asked the same.
        """
        if self._values.total() >= _MOST_SAMPLES or not (text := text.strip()):
            return
        self._values[digest := hash(text)] += 1
        text = _TAG.sub(" ", text).strip() if _PARAGRAPH.search(text) else text
        topics = {word for word in name_words(text[:2000]) if len(word) >= _SHORTEST_TOPIC}
        self._topics = topics if self._topics is None else self._topics & topics
        words, folded = _WORD.findall(text[:2000]), text.casefold()
        plain = sum(word[0].isalpha() and not word[0].isupper() for word in words)
        kinds = {
            "code": _CODE.search(text[:2000]),
            "identifier": _IDENTIFIER.fullmatch(text[:200]),
            "phrase": len(words) > 1,
            "sentence": len(words) >= _SENTENCE_WORDS and 2 * plain >= len(words),
            "copied": folded in seen_before,
            "offered": len(words) < _SENTENCE_WORDS and folded in offered,
            "reworded": self._by_request.setdefault(request, digest) != digest,
        }
        self._kinds.update(kind for kind, holds in kinds.items() if holds)

    def why_prose(self) -> str | None:
        """The evidence that its wording is free, or None."""
        calls, wordings, kinds = self._values.total(), len(self._values), self._kinds
        last = next((word for word in reversed(self._name) if not word.isdigit()), "")
        is_message, is_label = last in _MESSAGE_NAMES, last in _LABEL_NAMES
        if not calls or last in _EXACT_NAMES or "address" in self._name:
            return None
        if kinds["code"] > calls // 10 or 2 * kinds["identifier"] > calls or kinds["offered"] == calls:
            return None
        if not is_message and _RUNS_CODE.intersection(self._tool_words):
            return None
        once = sum(times == 1 for times in self._values.values())
        # A fixed choice soon stops bringing new values.
        is_open = 4 * once >= calls or wordings >= _MANY_WORDINGS
        if 2 * kinds["sentence"] >= calls:
            free = is_message or (is_open and kinds["copied"] < calls)
        elif kinds["copied"] == calls and not (is_message and kinds["phrase"]):
            free = False
        elif is_message:
            free = 2 * kinds["phrase"] >= calls
        else:
            reworded = wordings >= _SOME_WORDINGS and kinds["reworded"] > 0
            varied = reworded or (wordings > 2 and (is_open or bool(self._topics)))
            free = is_label and varied and 3 * kinds["phrase"] >= calls
        return f"{count(wordings, 'wording')} in {count(calls, 'call')}" if free else None


class TextArguments:
    """Which arguments of each tool hold free sentences."""

    def __init__(self) -> None:
        self._values: dict[str, dict[tuple[str, ...], ArgumentValues]] = {}
        self._schemas: dict[str, Any] = {}

    def add(self, recording: Recording) -> None:
        self._schemas |= {name: info.parameters for name, info in recording.tools.items() if info.parameters}
        for call in recording.tool_calls():
            by_path = self._values.setdefault(call.name, {})
            for path, value in leaves(call.input if isinstance(call.input, dict) else {}):
                if isinstance(value, str):
                    values = by_path.setdefault(path, ArgumentValues(call.name, path))
                    values.add(value, seen_before="", offered="", request=0)

    def proposals(self, tool_name: str) -> Proposals:
        """`text` and `may_omit`, for a tool that writes."""
        prose = {
            ".".join(path): why
            for path, values in self._values.get(tool_name, {}).items()
            if (why := values.why_prose()) and not has_fixed_values(self._schemas.get(tool_name), path)
        }
        evidence = "; ".join(f"{path} had {why}" for path, why in prose.items())
        return {"text": Proposal(list(prose), evidence)} if prose else {}


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each scalar of some arguments with its path. A list adds no step to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, str(key)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, path)
    elif path:
        yield path, value


def has_fixed_values(schema: Any, path: tuple[str, ...]) -> bool:
    """Whether a tool's JSON Schema limits this argument to some values or to one shape."""
    pending, seen = [(schema, path)], set()
    while pending:
        node, rest = pending.pop()
        if not isinstance(node, dict) or (id(node), rest) in seen:
            continue
        seen.add((id(node), rest))
        if not rest and node.keys() & {"enum", "const", "pattern", "format"}:
            return True
        definitions = _table(schema, "$defs") | _table(schema, "definitions")
        alike = [node.get("items"), definitions.get(str(node.get("$ref")).rpartition("/")[2])]
        for key in ("anyOf", "oneOf", "allOf"):
            alike += node[key] if isinstance(node.get(key), list) else []
        pending += [(each, rest) for each in alike]
        if rest:
            pending.append((_table(node, "properties").get(rest[0]), rest[1:]))
    return False


def _table(node: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := node.get(key), dict) else {}
