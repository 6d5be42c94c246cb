"""Claude Code's transcripts: a line for each block of each message, linked into a tree by `parentUuid`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from relive.data.errors import FormatError
from relive.data.recording import APPROVAL_KEY, REJECTED
from relive.data.text import text_of
from relive.formats.chats import chat_log
from relive.formats.chats.items import (
    UNKNOWN_LINES,
    Item,
    context,
    model_call,
    objects,
    without,
)
from relive.formats.format import joined_lines
from relive.formats.recording import Recording
from relive.messages.left_out import LeftOut
from relive.values.decoding import first_of, label, table

_SPEAKERS = ("user", "assistant")
_LINE_KEYS = ("sessionId", "parentUuid", "leafUuid", "messageId", "parent_tool_use_id")
_ONLY_ITS_KEYS = ("parentUuid", "leafUuid", "messageId", "agentType", "entries")
_NOT_TYPED = re.compile(
    r"\s*(<(system-reminder|task-notification|local-command-\w+|bash-\w+|ide_\w+|[\w-]+-hook)>"
    r"|\[Request interrupted by user)"
)
_COMMAND = re.compile(r"<command-(name|args)>([^<]*(?:<(?!/?command-)[^<]*)*)</command-\1>")
_DENIED = re.compile(
    r"The user doesn't want to (proceed with this tool use|take this action)"
    r"|Permission (to use|for this) .{0,2000}(has been|was) denied"
    r"|Claude requested permissions to .{0,2000}haven't granted it",
    re.DOTALL,
)


def _recognises(line: Any) -> bool:
    if type(line) is not dict or "role" in line or chat_log.recognises(line):
        return False
    if type(line.get("type")) is str:
        return not line.keys().isdisjoint(_LINE_KEYS) or line.keys() >= {"session_id", "uuid"}
    # The index and the notes on subagents that lie beside the transcripts.
    return "agentType" in line or any("fullPath" in entry for entry in objects(line.get("entries")))


def _read(lines: list[Item]) -> Iterator[Recording]:
    said = [line for line in lines if _is_message(line)]
    if not said:
        if all(line.keys().isdisjoint(_ONLY_ITS_KEYS) for line in lines):
            raise FormatError(UNKNOWN_LINES)
        return
    left_out = {
        label(table(line.get("attachment")).get("type")) or f"{line.get('type')} lines"
        for line in lines
        if not _is_message(line)
    }
    # A subagent's own file holds nothing else.
    own = [line for line in said if not _is_subagents(line)] or said
    if len(own) < len(said):
        left_out.add("the steps of subagents")
    kept = _last_branch(lines, own)
    if len(kept) < len({_id_of(line) for line in own}):
        left_out.add("branches that the user rewound")
    last = kept[-1]
    names = first_of(last, "sessionId", "session_id"), last.get("agentId")
    log = {
        "id": "-".join(filter(None, map(label, names))) or None,
        "metadata": without({key: last.get(key) for key in ("cwd", "gitBranch", "version")}),
        "messages": _messages(kept, left_out),
    }
    # A session in which the user only ran commands, such as /login, is no conversation.
    if any(message["role"] in _SPEAKERS for message in objects(log["messages"])):
        yield chat_log.from_chat(without(log), left_out)


def _is_message(line: Item) -> bool:
    return line.get("type") in _SPEAKERS and type(line.get("message")) is dict


def _is_subagents(line: Item) -> bool:
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def _id_of(line: Item) -> str | int:
    return label(line.get("uuid")) or id(line)


def _blocks(line: Item) -> list[Item]:
    content = line["message"].get("content")
    return [{"type": "text", "text": content}] if type(content) is str else objects(content)


def _last_branch(lines: list[Item], own: list[Item]) -> list[Item]:
    """The messages that lead to the last one, from before any compaction, in the file's order."""
    by_id = {_id_of(line): line for line in reversed(lines)}
    own = [line for line in own if by_id[_id_of(line)] is line] or own
    linked = [_id_of(line) for line in lines if _is_subagents(line) == _is_subagents(own[0])]
    before = dict(zip(reversed(linked[1:]), reversed(linked[:-1]), strict=True))
    chain: set[str | int] = set()
    current: str | int | None = _id_of(own[-1])
    while current is not None and current not in chain:
        chain.add(current)
        line = by_id[current]
        parent = label(first_of(line, "parentUuid", "logicalParentUuid"))
        is_root = parent is None and "parentUuid" in line and line.get("subtype") != "compact_boundary"
        # Where a link is missing, the line before it stands in.
        current = None if is_root else parent if parent in by_id else before.get(current)
    # The blocks and answers of parallel calls branch off beside the chain.
    replies = {label(line["message"].get("id")) for line in own if _id_of(line) in chain} - {None}
    chain |= {_id_of(line) for line in own if label(line["message"].get("id")) in replies}
    calls = {label(block.get("id")) for line in own if _id_of(line) in chain for block in _blocks(line)}
    calls.discard(None)
    return [
        line
        for line in own
        if _id_of(line) in chain or any(label(block.get("tool_use_id")) in calls for block in _blocks(line))
    ]


def _messages(lines: list[Item], left_out: LeftOut) -> list[Item]:
    messages: list[Item] = []
    replies: dict[str | int, Item] = defaultdict(lambda: {"role": "assistant", "content": []})
    command: Item | None = None
    for line in lines:
        message = line["message"]
        if line["type"] == "user":
            added = [*_users_messages(line)]
            messages += added
            if not line.get("isMeta"):
                command = next((each for each in added if _command(each["content"])), None)
        elif line.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            left_out.add("notices that no model wrote")
        else:
            # A command that the model answers, unlike /model or /clear, is what the user asked.
            if command:
                command |= {"role": "user", "content": _command(command["content"])}
                command = None
            if (reply_id := label(message.get("id")) or id(line)) not in replies:
                messages.append(replies[reply_id])
            replies[reply_id]["content"] += _blocks(line)
            usage = table(message.get("usage"))
            read = [count for key, count in usage.items() if str(key).endswith("input_tokens")]
            replies[reply_id] |= model_call(message.get("model"), read, [usage.get("output_tokens")])
    return messages


def _users_messages(line: Item) -> Iterator[Item]:
    """A line in the user's name holds tools' answers, what the user typed, or what Claude Code added."""
    typed = []
    for block in _blocks(line):
        text = text_of(block) or ""
        if block.get("type") == "tool_result":
            is_denied = block.get("is_error") and (line.get("toolDenialKind") or _DENIED.match(text))
            yield {"role": "user", "content": [block | {APPROVAL_KEY: REJECTED} if is_denied else block]}
        elif line.get("isMeta") or line.get("isCompactSummary") or _NOT_TYPED.match(text) or _command(text):
            yield context(text or [block])
        else:
            typed.append(block)
    if typed:
        yield {"role": "user", "content": typed}


def _command(text: Any) -> str:
    """A slash command as the user typed it, or nothing for other content."""
    found = dict(_COMMAND.findall(text)) if type(text) is str and text.startswith("<command-") else {}
    return f"{found.get('name', '')} {found.get('args', '')}".strip()


FORMATS = [joined_lines(_recognises, _read)]
