"""The journal of Prompty's turn runner: one event or summary on each line, for any number of sessions."""

from collections import defaultdict
from typing import Any

from relive.formats.prompty.session import from_prompty
from relive.formats.prompty_events.fields import table
from relive.formats.recording import Recording
from relive.values.decoding import label

_BODIES = {"session": "event", "turn": "event", "summary": "summary"}


def recognises(line: Any) -> bool:
    body = _BODIES.get(label(table(line).get("kind")) or "")
    return body is not None and isinstance(line.get(body), dict)


class _Session:
    def __init__(self) -> None:
        self.events: list[dict[str, Any]] = []
        self.summaries: list[dict[str, Any]] = []
        self._turns: list[list[dict[str, Any]]] = []
        self._by_id: dict[str | None, list[dict[str, Any]]] = {}

    def add_turn_event(self, event: dict[str, Any]) -> None:
        turn_id = label(event.get("turnId"))
        if turn_id is None and self._turns and event.get("type") != "turn_start":
            self._turns[-1].append(event)
        elif turn_id in self._by_id and event.get("type") != "turn_start":
            self._by_id[turn_id].append(event)
        else:
            self._by_id[turn_id] = [event]
            self._turns.append(self._by_id[turn_id])

    def document(self, session_id: str | None) -> dict[str, Any]:
        checkpoints = [
            _checkpoint(event) for event in self.events if event.get("type") == "checkpoint_created"
        ]
        payloads = [
            table(each.get("payload")) for each in self.events if each.get("type") == "trajectory_event"
        ]
        parts = {
            "sessionId": session_id,
            "events": self.events,
            "turns": [{"version": "1", "events": events} for events in self._turns],
            "checkpoints": checkpoints,
            "trajectory": [payload for payload in payloads if "eventType" in payload],
            "summary": self.summaries[-1] if self.summaries else None,
        }
        if len(self.summaries) > 1:
            # The runner writes a summary after each turn, about that turn alone.
            counts = {"turns": len(self._turns), "checkpoints": len(checkpoints)}
            lasting = {
                key: value for key, value in self.summaries[-1].items() if key in ("sessionId", "status")
            }
            parts |= {"summary": lasting | counts, "journalSummaries": self.summaries}
        return {"version": "1", **{key: value for key, value in parts.items() if value}}


def recordings(lines: list[dict[str, Any]]) -> list[Recording]:
    sessions: dict[str | None, _Session] = defaultdict(_Session)
    # A turn's events do not name their session; the session event before them does.
    owners: dict[str | None, str | None] = {}
    bodies = [line[_BODIES[line["kind"]]] for line in lines]
    current = next(filter(None, map(_named_session, bodies)), None)
    for line, body in zip(lines, bodies, strict=True):
        turn_id = label(body.get("turnId"))
        if line["kind"] == "turn":
            sessions[owners.get(turn_id, current)].add_turn_event(body)
            continue
        current = _named_session(body) or current
        if turn_id:
            owners[turn_id] = current
        session = sessions[current]
        (session.events if line["kind"] == "session" else session.summaries).append(body)
    return [from_prompty(session.document(session_id)) for session_id, session in sessions.items()]


def _named_session(body: dict[str, Any]) -> str | None:
    return label(body.get("sessionId")) or label(table(body.get("payload")).get("sessionId"))


def _checkpoint(event: dict[str, Any]) -> dict[str, Any]:
    """The journal names a checkpoint, but its state is in the runner's store."""
    payload = table(event.get("payload"))
    known = {
        "id": payload.get("checkpointId"),
        "sessionId": event.get("sessionId"),
        "turnId": event.get("turnId"),
        "checkpointNumber": payload.get("checkpointNumber"),
        "title": label(payload.get("title")) or label(payload.get("checkpointId")) or "",
        "createdAt": event.get("timestamp"),
    }
    return {key: value for key, value in known.items() if value is not None}
