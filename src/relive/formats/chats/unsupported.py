"""Logs of other programs that look like a format of Relive's. The error says what they are."""

from collections.abc import Callable
from typing import Any, NoReturn

from relive.data.errors import FormatError
from relive.formats.chats.items import Item
from relive.formats.format import Format


def not_supported(what: str) -> FormatError:
    return FormatError(f"this looks like {what}, which is not supported; convert it to a chat log or to ATIF")


def _first(value: Any) -> Item:
    """An object, or the first of a list."""
    value = value[0] if type(value) is list and value else value
    return value if type(value) is dict else {}


def _is_cursors(line: Item) -> bool:
    return "role" in line and "content" not in line and "content" in _first(line.get("message"))


def _is_opencodes(log: Item) -> bool:
    message = _first(log.get("messages")) or log
    is_piece = "sessionID" in log and log.keys().isdisjoint(("messages", "content"))
    return is_piece or ("parts" in message and "role" in _first(message.get("info")))


def _is_openhands(log: Item) -> bool:
    event = _first(log.get("history")) or log
    if "source" not in event or "role" in event:
        return False
    return "action" in event or "observation" in event or str(event.get("kind")).endswith("Event")


def _is_swe_agents(log: Item) -> bool:
    return _first(log.get("trajectory")).keys() >= {"action", "observation"} and "messages" not in log


def _is_inspects(log: Item) -> bool:
    return _first(log.get("eval")).keys() >= {"task", "model"} or log.keys() >= {"epoch", "target", "events"}


def _refused(what: str, recognises: Callable[[Item], bool]) -> Format:
    """A file gets one error, however many lines it has."""

    def refuse(_: object) -> NoReturn:
        raise not_supported(what)

    return Format(
        lambda document: recognises(_first(document)), lambda *_: [], refuse, follows=lambda _: True
    )


FORMATS = [
    _refused("a Cursor transcript", _is_cursors),
    _refused("an OpenCode session", _is_opencodes),
    _refused("an OpenHands trajectory", _is_openhands),
    _refused("a SWE-agent trajectory", _is_swe_agents),
    _refused("an Inspect log", _is_inspects),
]
