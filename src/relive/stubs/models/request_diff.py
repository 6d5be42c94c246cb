"""How a model request differs from a recorded one."""

import json
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import takewhile, zip_longest
from typing import Any

from relive.redaction.placeholders import PREFIX
from relive.redaction.redactor import Redactor
from relive.stubs.models.requests import ComparedMessage, ModelRequest
from relive.values import diff
from relive.values.diff import ABSENT
from relive.values.keys import same

Bind = Callable[[Any, Any], bool]
"""Whether the second value is the first with real secrets in place of its placeholders."""

_SYSTEM_PROMPT = "the system prompt"
_ROLES = {"system": _SYSTEM_PROMPT, "user": "a user message", "assistant": "an assistant message"}
_SNAPSHOT_DATE = re.compile(r"-(\d{4}-\d\d-\d\d|\d{8}|\d{4})$")
_SHOWN_LINES = 6
_WORDS_BEFORE = 8
_LINE_WIDTH = 240


class RequestChange(diff.Difference):
    """A difference in one part of a request, whose name is its path."""

    @property
    def part(self) -> str:
        return str(self.path[0])

    @property
    def in_system_prompt(self) -> bool:
        return self.part == _SYSTEM_PROMPT

    @property
    def in_conversation(self) -> bool:
        return not self.in_system_prompt and ComparedMessage in (type(self.old), type(self.new))

    @property
    def summary(self) -> str:
        if self.old is ABSENT:
            return f"{self.part} is in the model request, but not in the recorded one"
        if self.new is ABSENT:
            return f"{self.part} is missing from the model request"
        return f"{self.part} differs from the recording"

    @property
    def weight(self) -> float:
        """From 1 for nearly the same words to 2 for none in common."""
        old, new = (set(re.findall(r"\w+", _text(side))) for side in (self.old, self.new))
        return 2 - len(old & new) / (len(old | new) or 1)

    def detail(self, bind: Bind, mask: Callable[[str], str] | None = None) -> str:
        """The lines that changed."""
        # Masked before it is cut, since part of a secret is no longer recognised.
        mask = mask or Redactor().text
        old, new = (mask(_text(side)).splitlines() for side in (self.old, self.new))
        pairs = [
            pair
            for kind, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes()
            if kind != "equal"
            for pair in zip_longest(old[start:stop], new[new_start:new_stop])
        ]
        pairs = [pair for pair in pairs if not _only_secrets_differ(*pair, bind)] or pairs
        lines = [line for pair in pairs[:_SHOWN_LINES] for line in _shown(*pair)]
        if len(pairs) > _SHOWN_LINES:
            lines.append(f"... and {len(pairs) - _SHOWN_LINES} more")
        return "\n".join(lines) or "only line ends or masked values differ"


def differences(recorded: ModelRequest, asked: ModelRequest, bind: Bind) -> Iterator[RequestChange]:
    """What the recording does not know is not compared."""
    alike = recorded.source == asked.source
    if recorded.model and asked.model and not _same_model(recorded.model, asked.model, alike):
        yield RequestChange(("the model name",), recorded.model, asked.model)
    if recorded.messages is not None and asked.messages is not None:
        yield from _conversation(recorded, asked, bind)
    old, new = (_parts(one, other) for one, other in ((recorded, asked), (asked, recorded)))
    if not alike:
        # Only what the recording has of a tool's description and parameters.
        for part in old.keys() & new.keys():
            if isinstance(old[part], dict):
                old[part] = {key: old[part][key] for key in ("description", "parameters") if key in old[part]}
                new[part] = {key: new[part].get(key) for key in old[part]}
    if same(old, new):
        return
    for part in dict.fromkeys(each.path[0] for each in diff.differences(old, new)):
        if not bind(old.get(part), new.get(part)):
            yield RequestChange((part,), old.get(part, ABSENT), new.get(part, ABSENT))


def _parts(request: ModelRequest, other: ModelRequest) -> dict[str, Any]:
    tools = {} if other.tools is None else request.tools or {}
    return {f"the definition of the tool {name}": tool for name, tool in tools.items()} | {
        f"the setting {name}": value for name, value in request.settings_known_to(other).items()
    }


def _same_model(recorded: str, asked: str, alike: bool) -> bool:
    if alike:
        return recorded == asked
    # A trace may add the provider, and may name the dated snapshot that answered.
    recorded, asked = (re.sub(r"^[\w-]+[/:](?=\D)", "", name) for name in (recorded, asked))
    return asked in (recorded, _SNAPSHOT_DATE.sub("", recorded))


def _conversation(recorded: ModelRequest, asked: ModelRequest, bind: Bind) -> Iterator[RequestChange]:
    old, new = recorded.messages or [], asked.messages or []
    if recorded.partial and not asked.partial and not _has(new, "assistant"):
        yield RequestChange(("the earlier conversation",), "(held by the provider)", ABSENT)
    if (strays := _stray_ids(new)) and not (asked.partial or _stray_ids(old)):
        yield RequestChange(("the call id of a tool result",), "(the id of its call)", str(strays[0]))
    if recorded.partial != asked.partial:
        # The provider may hold the system prompt too.
        with_system = _has(old if recorded.partial else new, "system")
        old, new = _new_messages(old, with_system), _new_messages(new, with_system)
    yield from _messages(old, new, bind)


def _has(messages: list[ComparedMessage], role: str) -> bool:
    return any(each.role == role for each in messages)


def _messages(
    recorded: list[ComparedMessage], asked: list[ComparedMessage], bind: Bind
) -> Iterator[RequestChange]:
    recorded = _without_forgotten_traffic(recorded, asked)
    old_keys, new_keys = [each.key for each in recorded], [each.key for each in asked]
    if old_keys == new_keys:
        return
    # An edit in place is the usual change, and needs no search for an alignment.
    in_step = [each.role for each in recorded] == [each.role for each in asked]
    blocks = (
        [("replace", 0, len(recorded), 0, len(asked))]
        if in_step
        else SequenceMatcher(None, old_keys, new_keys).get_opcodes()
    )
    for _, start, stop, new_start, new_stop in blocks:
        for old, new in _paired(recorded[start:stop], asked[new_start:new_stop]):
            if old and new and (old.key == new.key or bind(old.value, new.value)):
                continue
            part = _part(old, recorded) if old else _part(new, asked)
            yield RequestChange((part,), old or ABSENT, new or ABSENT)


def _stray_ids(messages: list[ComparedMessage]) -> list[Any]:
    """The ids of results that answer no call, which a provider refuses."""
    asked_for = {str(call_id) for each in messages if each.role != "tool" for call_id in each.call_ids}
    answered = (each.call_ids[0] for each in messages if each.role == "tool")
    return [call_id for call_id in answered if str(call_id) not in asked_for]


def _paired(recorded: list[ComparedMessage], asked: list[ComparedMessage]) -> Iterator[tuple[Any, Any]]:
    for role in dict.fromkeys(each.role for each in recorded + asked):
        yield from zip_longest(*([each for each in side if each.role == role] for side in (recorded, asked)))


def _new_messages(messages: list[ComparedMessage], with_system: bool) -> list[ComparedMessage]:
    last = max((place for place, each in enumerate(messages) if each.role == "assistant"), default=-1)
    return [
        each
        for place, each in enumerate(messages)
        if (with_system if each.role == "system" else place > last)
    ]


def _without_forgotten_traffic(
    recorded: list[ComparedMessage], asked: list[ComparedMessage]
) -> list[ComparedMessage]:
    """`history` holds only text, so an earlier turn may come without its tool calls and results."""
    old, new = _turns(recorded), _turns(asked)
    for number, turn in enumerate(new[: min(len(old), len(new)) - 1]):
        if not any(each.is_tool_traffic for each in turn):
            old[number] = [each for each in old[number] if not each.is_tool_traffic]
    return [each for turn in old for each in turn]


def _turns(messages: list[ComparedMessage]) -> list[list[ComparedMessage]]:
    turns: list[list[ComparedMessage]] = [[]]
    for message in messages:
        if message.role == "user":
            turns.append([])
        turns[-1].append(message)
    return turns


def _part(message: ComparedMessage, conversation: list[ComparedMessage]) -> str:
    if message.role != "tool":
        return _ROLES.get(message.role, f"a {message.role} message")
    for earlier in reversed(conversation[: conversation.index(message)]):
        if "calls" in earlier.value and message.call_ids[0] in earlier.call_ids:
            return (
                f"the result of {earlier.value['calls'][earlier.call_ids.index(message.call_ids[0])]['name']}"
            )
    return "a tool result"


def _text(side: Any) -> str:
    if isinstance(side, ComparedMessage):
        return "\n".join(map(_text, side.value.values())) or "(empty)"
    if side is ABSENT or isinstance(side, str):
        return "" if side is ABSENT else side
    return json.dumps(_sorted(side), indent=1, ensure_ascii=False, default=str)


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _sorted(value[key]) for key in sorted(value, key=str)}
    return list(map(_sorted, value)) if isinstance(value, list) else value


def _only_secrets_differ(old: str | None, new: str | None, bind: Bind) -> bool:
    if old is None or new is None or PREFIX not in old:
        return False
    return re.sub(r"-\d+]", "]", old) == re.sub(r"-\d+]", "]", new) or bind(old, new)


def _shown(old: str | None, new: str | None) -> Iterator[str]:
    """A pair of lines. Long ones are cut between words, around the first change."""
    sides = {mark: line for mark, line in (("-", old), ("+", new)) if line is not None}
    skipped = 0
    if old and new and max(len(old), len(new)) > _LINE_WIDTH:
        words = zip(old.split(" "), new.split(" "), strict=False)
        skipped = max(0, len(list(takewhile(lambda pair: pair[0] == pair[1], words))) - _WORDS_BEFORE)
    for mark, line in sides.items():
        rest = line.split(" ", skipped)[-1]
        if len(rest) > _LINE_WIDTH:
            rest = (rest[:_LINE_WIDTH].rpartition(" ")[0].rstrip() or rest[:_LINE_WIDTH]) + " ..."
        yield f"{mark} {'... ' if skipped else ''}{rest}"
