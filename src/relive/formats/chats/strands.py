"""Sessions of Strands Agents: snapshots, and the folders that its session managers write."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from relive.data.errors import FormatError
from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.items import Item, without
from relive.formats.format import Format, Omitted, joined_lines, whole_documents
from relive.formats.json_text import load_json
from relive.formats.recording import Recording
from relive.values.decoding import first_of, table

_SNAPSHOTS = "scopes/agent/*/snapshots/snapshot_latest.json"
_MESSAGE_FILE = re.compile(r"message_\d+\.json")


def _is_snapshot(document: Any) -> bool:
    return (
        type(document) is dict
        and first_of(document, "schema_version", "schemaVersion") is not None
        and "messages" in table(document.get("data"))
    )


def _read_snapshot(snapshot: Any, session_id: str | None = None) -> Recording:
    data = table(table(snapshot).get("data"))
    system = first_of(data, "system_prompt", "systemPrompt")
    log = without(data | {"id": session_id, "system": system}, "system_prompt", "systemPrompt")
    recording = from_chat(log)
    if removed := table(data.get("conversation_manager_state")).get("removed_message_count"):
        recording.warnings.append(f"Strands had dropped the first {removed} messages from this snapshot")
    return recording


def _is_stored_message(document: Any) -> bool:
    return (
        type(document) is dict
        and type(document.get("message_id")) is int
        and "role" in table(document.get("message"))
    )


def _read_stored(stored: list[Item], session_id: str | None = None) -> Iterator[Recording | Omitted]:
    """Where a guardrail replaced a message, the replacement is what the model saw from then on."""
    stored = sorted(stored, key=lambda each: each["message_id"])
    messages = [each.get("redact_message") or each["message"] for each in stored]
    recording = from_chat(without({"id": session_id, "messages": messages}))
    if [each["message_id"] for each in stored] != list(range(len(stored))):
        recording.warnings.append("the messages' numbers have a gap or a repeat; copy one whole session")
    yield recording
    replaced = [each["message"] for each in stored if each.get("redact_message")]
    yield Omitted(replaced, "what a guardrail replaced")


def _is_session_folder(folder: Path) -> bool:
    if (folder / "session.json").is_file() and (folder / "agents").is_dir():
        return True
    has_messages = any((place / "message_0.json").is_file() for place in (folder, folder / "messages"))
    return has_messages or any(folder.glob(_SNAPSHOTS))


def _load_folder(folder: Path, report: Callable[[FormatError], None]) -> Iterator[list[Any]]:
    """Each agent of a session has a conversation of its own: its id, and a snapshot or a list of messages."""
    name = folder.resolve().name.removeprefix("session_")
    sources = {path.parent.parent.name: path for path in folder.glob(_SNAPSHOTS)} or {
        path.parent.parent.name.removeprefix("agent_"): path.parent for path in folder.rglob("message_*.json")
    }
    for agent, path in sorted(sources.items()):
        session_id = name if len(sources) == 1 else f"{name}-{agent}"
        try:
            yield [session_id, table(load_json(path)) if path.is_file() else [*_stored_messages(path)]]
        except FormatError as error:
            report(error)


def _read_agent(loaded: list[Any]) -> Iterable[Recording | Omitted]:
    session_id, stored = loaded
    return _read_stored(stored, session_id) if type(stored) is list else [_read_snapshot(stored, session_id)]


def _stored_messages(folder: Path) -> Iterator[Item]:
    for path in folder.iterdir():
        if _MESSAGE_FILE.fullmatch(path.name):
            if not _is_stored_message(stored := load_json(path)):
                raise FormatError(f"{path.name} is not a Strands message; copy the session again")
            yield stored


FORMATS = [
    whole_documents(_is_snapshot, _read_snapshot),
    joined_lines(_is_stored_message, _read_stored),
    Format(_is_session_folder, _load_folder, _read_agent, reads_folders=True),
]
