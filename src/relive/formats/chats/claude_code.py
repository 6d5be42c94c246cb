"""Claude Code's transcripts: a line for each block of each message, linked into a tree by `parentUuid`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from relive.data.errors import FormatError
from relive.data.recording import APPROVAL_KEY, REJECTED
from relive.data.text import text_of
from relive.formats.chats import chat_log
from relive.formats.chats.claude_code_tree import branches
from relive.formats.chats.items import (
    UNKNOWN_LINES,
    Item,
    context,
    model_call,
    objects,
    without,
)
from relive.formats.format import Format, Omitted, joined_lines
from relive.formats.recording import Recording
from relive.messages.left_out import LeftOut
from relive.values.decoding import first_of, label, table
from relive.values.display import count

_SPEAKERS = ("user", "assistant")
_LINE_KEYS = ("sessionId", "parentUuid", "leafUuid", "messageId", "agentId", "parent_tool_use_id")
_ONLY_ITS_KEYS = ("parentUuid", "leafUuid", "messageId", "agentType", "agentId", "entries", "operation")
_NOTES = ("permission-mode", "mode", "last-prompt", "custom-title", "ai-title", "agent-name", "agent-setting")
_NOT_TYPED = re.compile(
    r"\s*(<(system-reminder|task-notification|local-command-\w+|bash-\w+|ide_\w+|user-memory-input|tick)>"
    r"|<([\w-]+-hook|agent-message|cross-session-message)[ >]|\[Request interrupted by user"
    r"|Caveat: The messages below were generated|This session is being continued from"
    r"|Unknown (skill|slash command): "
    # What a hook said, after the name of its tool or its event.
    r"|Operation stopped by hook(:|$)|\S+ operation (feedback|blocked by hook):"
    r"|(Stop|[A-Z][a-z]+[A-Z]\S*) hook (feedback|(blocking )?error|success|stopped \w+|additional context)\b)"
)
_LEADING = re.compile(r"\s*<(system-reminder|ide_\w+|local-command-\w+|[\w-]+-hook)>.*?</\1>", re.DOTALL)
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"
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
        is_streamed = "session_id" in line and ("uuid" in line or "subtype" in line)
        return is_streamed or _is_message(line) or not line.keys().isdisjoint(_LINE_KEYS)
    # The index and the notes on subagents that lie beside the transcripts.
    return "agentType" in line or any("fullPath" in entry for entry in objects(line.get("entries")))


def _follows(line: Any) -> bool:
    return type(line) is dict and type(line.get("type")) is str and "role" not in line


def _read(lines: list[Item]) -> Iterator[Recording | Omitted]:
    if not any(map(_is_message, lines)) and all(
        line.keys().isdisjoint(_ONLY_ITS_KEYS) and line.get("type") not in _NOTES for line in lines
    ):
        raise FormatError(UNKNOWN_LINES)
    for session in _sessions(lines):
        yield from _read_session(session)
    # These repeat a message or an answer, for the screen.
    yield Omitted([line for line in lines if line.get("type") not in _SPEAKERS])
    yield Omitted([first_of(line, "toolUseResult", "tool_use_result", "mcpMeta") for line in lines])


def _sessions(lines: list[Item]) -> list[list[Item]]:
    """A resumed session goes on under a new id. Only a new root with a new id is another session."""
    sessions: list[list[Item]] = [[]]
    current = None
    for line in lines:
        if "parentUuid" in line and not _is_subagents(line):
            is_root = line["parentUuid"] is None and line.get("subtype") != "compact_boundary"
            sessions += [[]] if is_root and current not in (None, line.get("sessionId")) else []
            current = line.get("sessionId")
        sessions[-1].append(line)
    return sessions


def _read_session(lines: list[Item]) -> Iterator[Recording | Omitted]:
    # A subagent's own file holds nothing else.
    has_parent = any(_is_message(line) and not _is_subagents(line) for line in lines)
    own = [line for line in lines if not (has_parent and _is_subagents(line))]
    tree = branches(own, _is_prompt)
    left_out = LeftOut()
    said = [*_with_queued(tree.kept, left_out)]
    messages = _messages(said, left_out)
    # A session in which the user only ran commands, such as /login, is no conversation.
    if any(message["role"] in _SPEAKERS for message in messages):
        last = next((line for line in reversed(said) if "uuid" in line), said[-1])
        names = first_of(last, "sessionId", "session_id"), last.get("agentId")
        about = without({key: last.get(key) for key in ("cwd", "gitBranch", "version")})
        if messages[-1]["role"] == "system":
            left_out.add("commands and notices after the last reply")
        log = {
            "id": "-".join(filter(None, map(label, names))) or None,
            "metadata": about,
            "messages": messages,
        }
        recording = chat_log.from_chat(without(log), left_out)
        if tree.restarts:
            recording.warnings.append(
                f"{count(tree.restarts, 'turn')} began without the one before, as after a cleared context; "
                "all are kept, in order"
            )
        yield recording
        yield Omitted([line for line in said if _is_notice(line) or _command(text_of(line["message"]))])
        yield Omitted([line for line in said if _blocks(line) != _written_blocks(line)])
    else:
        yield Omitted([line for line in said if _blocks(line)])
    yield Omitted(tree.rewound, "branches that the user rewound")
    yield Omitted([line for line in lines if has_parent and _is_subagents(line)], "the steps of subagents")


def _is_message(line: Item) -> bool:
    return line.get("type") in _SPEAKERS and type(line.get("message")) is dict


def _is_subagents(line: Item) -> bool:
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def _is_notice(line: Item) -> bool:
    return bool(line.get("isApiErrorMessage") or line["message"].get("model") == "<synthetic>")


def _is_prompt(line: Item) -> bool:
    """A command that the model answers opens with its message, and one that runs locally with its name."""
    if (
        line.get("type") != "user"
        or not _is_message(line)
        or line.get("isMeta")
        or line.get("isCompactSummary")
    ):
        return False
    blocks = _blocks(line)
    if any(block.get("type") == "tool_result" for block in blocks):
        return False
    texts = (text_of(block) or "" for block in blocks)
    return any(
        text.startswith("<command-message>") or not (_NOT_TYPED.match(text) or _command(text))
        for text in texts
    )


def _blocks(line: Item) -> list[Item]:
    """What Claude Code put around a prompt, in the same text, becomes blocks of its own."""
    blocks: list[Item] = []
    for block in _written_blocks(line):
        is_prompt = line["type"] == "user" and block.get("type") == "text"
        texts = _taken_apart(text_of(block) or "") if is_prompt else []
        blocks += [block | {"text": text} for text in texts] if texts[1:] else [block]
    return blocks


def _taken_apart(text: str) -> list[str]:
    leading, position = [], 0
    while found := _LEADING.match(text, position):
        leading.append(found[0])
        position = found.end()
    typed, trailing = text[position:].rstrip(), ""
    if typed.endswith(_REMINDER_END) and (start := typed.find(f"\n{_REMINDER}")) >= 0:
        typed, trailing = typed[:start], typed[start:]
    # A reminder may quote its own closing tag.
    if typed.count(_REMINDER_END) > typed.count(_REMINDER):
        return [text]
    return [*filter(None, map(str.strip, [*leading, typed, trailing]))]


def _written_blocks(line: Item) -> list[Item]:
    content = line["message"].get("content")
    return [{"type": "text", "text": content}] if type(content) is str else objects(content)


def _with_queued(lines: list[Item], left_out: LeftOut) -> Iterator[Item]:
    """The messages, and what the user typed while the agent worked, at the place where the model got it.

    That is an attachment, or in older versions just its removal from the queue.
    """
    attached = (table(line.get("attachment")).get("prompt") for line in lines if "attachment" in line)
    sent = Counter(map(text_of, attached))
    queue: list[Any] = []
    for line in lines:
        operation, attachment = line.get("operation"), table(line.get("attachment"))
        if _is_message(line):
            yield line
        elif attachment.get("type") == "queued_command":
            is_meta = attachment.get("isMeta") or attachment.get("commandMode", "prompt") != "prompt"
            yield line | {"type": "user", "isMeta": is_meta, "message": {"content": attachment.get("prompt")}}
        elif operation == "enqueue":
            queue.append(line.get("content"))
        elif operation in ("remove", "dequeue") and line.get("reason") != "pulled_back":
            content = line.get("content") or (queue[0] if queue else None)
            if content in queue:
                queue.remove(content)
            sent[text_of(content)] -= (is_steering := bool(content) and operation == "remove")
            if is_steering and sent[text_of(content)] < 0:
                yield line | {"type": "user", "message": {"content": content}}
        elif operation:
            queue = [each for each in queue if line.get("content") not in (None, each)]
            left_out.add("a queued message that was not sent")
        else:
            left_out.add(label(attachment.get("type")) or f"{line.get('type')} lines")
    left_out.update(["a queued message that was not sent"] if any(queue) else ())


def _messages(lines: list[Item], left_out: LeftOut) -> list[Item]:
    messages: list[Item] = []
    replies: dict[str | int, Item] = {}
    command: Item | None = None
    for line in _answers_after_calls(lines):
        message = line["message"]
        if line["type"] == "user":
            added = [*_users_messages(line)]
            messages += added
            if not line.get("isMeta"):
                command = next((each for each in added if _command(each["content"])), None)
            # Some gateways give every reply the same id.
            replies = {} if "parentUuid" in line and _is_prompt(line) else replies
        elif _is_notice(line):
            left_out.add("notices that no model wrote")
        else:
            # A command that the model answers, unlike /model or /clear, is what the user asked.
            if command:
                command |= {"role": "user", "content": _command(command["content"])}
                command = None
            if (reply_id := label(message.get("id")) or id(line)) not in replies:
                messages.append(replies.setdefault(reply_id, {"role": "assistant", "content": []}))
            reply = replies[reply_id]
            reply["content"] += [block for block in _blocks(line) if block not in reply["content"]]
            usage = table(message.get("usage"))
            read = [tokens for key, tokens in usage.items() if str(key).endswith("input_tokens")]
            reply |= model_call(message.get("model"), read, [usage.get("output_tokens")])
    return messages


def _answers_after_calls(lines: list[Item]) -> Iterator[Item]:
    """A quick tool's answer may be written before the reply that called it."""
    called: set[str | None] = {None}
    early: dict[str | None, list[Item]] = defaultdict(list)
    for line in lines:
        blocks = _blocks(line)
        if (call_id := label(blocks[0].get("tool_use_id")) if blocks else None) in called or line[
            "type"
        ] != "user":
            yield line
        else:
            early[call_id].append(line)
        for block in blocks if line["type"] == "assistant" else ():
            called.add(label(block.get("id")))
            yield from early.pop(label(block.get("id")), ())
    yield from chain.from_iterable(early.values())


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


def _holds_long_answers(folder: Path) -> bool:
    """The transcript beside it has what the model saw of them."""
    return folder.name == "tool-results" and Path(f"{folder.parent}.jsonl").is_file()


FORMATS = [
    joined_lines(_recognises, _read, follows=_follows),
    Format(_holds_long_answers, lambda *_: [], reads_folders=True),
]
