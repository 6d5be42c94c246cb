"""Redaction for the server, where a secret must get one placeholder in every request and process."""

import hmac
import pickle
from typing import Any, TypeVar

from relive.formats.spans.span import Span
from relive.model.history import History, Message
from relive.model.recording import GENERATION, Recording
from relive.server.store.projects import Project
from relive.values.messages import is_chat
from relive.values.placeholders import PLACEHOLDER, PREFIX
from relive.values.redaction import Redactor
from relive.values.redaction_notes import describe
from relive.values.secret_places import Place, Walk

_Value = TypeVar("_Value")


def masked(project: Project, value: _Value) -> _Value:
    def number(secret: str) -> int:
        digest = hmac.digest(project.mask_key, secret.encode(errors="surrogatepass"), "sha256")
        # Nine digits, the most that a placeholder has, and clear of the small numbers that fixtures use.
        return 100_000_000 + int.from_bytes(digest[:8]) % 800_000_000

    copy: _Value = Redactor(number=number).value(value)
    return copy


def masked_spans(project: Project, spans: list[Span]) -> list[Span]:
    _share_messages(spans)
    copies = masked(project, spans)
    for span, copy in zip(spans, copies, strict=True):
        # These are addresses: a session that was filed under a placeholder could not be found.
        copy.trace_id, copy.session_id = span.trace_id, span.session_id
    return copies


def _share_messages(spans: list[Span]) -> None:
    """Each model call repeats its conversation. In one table, a message is masked and hashed once."""
    table: list[Message] = []
    positions: dict[bytes, int] = {}
    for span in spans:
        if span.observation.type == GENERATION and is_chat(messages := span.observation.stored_input):
            runs: list[tuple[int, int]] = []
            for message in messages:
                # The quickest key that tells 1 from True. It is never unpickled.
                position = positions.setdefault(pickle.dumps(message), len(table))
                if position == len(table):
                    table.append(message)
                start = runs.pop()[0] if runs and runs[-1][1] == position else position
                runs.append((start, position + 1))
            span.observation.input = History(table, tuple(runs))


def list_masks(recording: Recording) -> dict[str, Any] | None:
    """Prompty's `RedactionMetadata` for a session whose spans were masked batch by batch."""
    found: list[tuple[Place, str]] = []

    def note(value: Any, role: str, place: Place) -> Any:
        if type(value) is str and PREFIX in value:
            found.extend((place, mask[0]) for mask in PLACEHOLDER.finditer(value))
        return value

    Walk(note).copy(recording)
    return describe(None, found, ["secret"]) if found else None
