"""Redaction for the server, where a secret must get one placeholder in every request and process."""

import hmac
import marshal
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from relive.data.history import History, Message
from relive.data.recording import GENERATION
from relive.formats.recording import Recording
from relive.formats.spans.span import Span
from relive.messages.table import is_chat
from relive.redaction.notes import describe
from relive.redaction.placeholders import PLACEHOLDER, PREFIX, placeholder
from relive.redaction.redactor import Redactor
from relive.redaction.secret_places import Place, Walk
from relive.server.store.bodies import TraceBody
from relive.server.store.projects import Project

_Value = TypeVar("_Value")


def masked(project: Project, value: _Value, masks: Mapping[str, str] | None = None) -> _Value:
    copy: _Value = _redactor(project, masks).value(value)
    return copy


def masked_body(project: Project, body: TraceBody, masks: Mapping[str, str]) -> TraceBody:
    """Mask more secrets in a trace, each with the placeholder that it has elsewhere."""
    uploaded = body.uploaded and _redactor(project, masks).value(body.uploaded)
    return TraceBody(SpanMasker(project, body.spans, masks).masked(), uploaded)


def mask_of(project: Project, secret: str) -> str:
    return placeholder("secret", _number(project, secret))


def _number(project: Project, secret: str) -> int:
    digest = hmac.digest(project.mask_key, secret.encode(errors="surrogatepass"), "sha256")
    # Nine digits, the most that a placeholder has, and clear of the small numbers that fixtures use.
    return 100_000_000 + int.from_bytes(digest[:8]) % 800_000_000


def _redactor(project: Project, masks: Mapping[str, str] | None = None) -> Redactor:
    redactor = Redactor(number=partial(_number, project))
    for secret, mask in (masks or {}).items():
        redactor.know(secret, mask)
    return redactor


class SpanMasker:
    """Finds the `secrets` of some spans at once, and masks them later, when others may be known too."""

    def __init__(self, project: Project, spans: list[Span], masks: Mapping[str, str] | None = None) -> None:
        chats = _Chats()
        self._spans = spans
        self._contents = [_content(span, chats) for span in spans]
        self._redactor = _redactor(project, masks)
        self._redactor.learn(self._contents)
        self.secrets = self._redactor.secrets

    def masked(self, more_secrets: Iterable[str] = ()) -> list[Span]:
        """Ids and times are left as they are: what was filed under a placeholder could not be found."""
        self._redactor.add_secrets(more_secrets)
        copies = self._redactor.mask_learned(self._contents) if self._redactor.secrets else self._contents
        for span, copy in zip(self._spans, copies, strict=True):
            step, own = span.observation, copy.observation
            copy.trace_id, copy.session_id = span.trace_id, span.session_id
            own.id, own.parent_id = step.id, step.parent_id
            own.start_time, own.end_time = step.start_time, step.end_time
            if isinstance(own.output, History):
                (own.output,) = own.output
        return copies


def _content(span: Span, chats: "_Chats") -> Span:
    step = replace(span.observation, id=None, parent_id=None, start_time=None, end_time=None)
    if step.type == GENERATION:
        # A message that holds an object, such as a Decimal, has no key and is not shared.
        with suppress(ValueError):
            if is_chat(step.stored_input):
                step.input = chats.share(step.stored_input)
            if type(step.output) is dict:
                step.output = chats.share([step.output])
    return replace(span, trace_id=None, session_id=None, observation=step)


class _Chats:
    """Each model call repeats its conversation. In one table, a message is masked and hashed once."""

    def __init__(self) -> None:
        self._table: list[Message] = []
        self._positions: dict[bytes, int] = {}
        # The spans keep their messages alive, and most calls hold the same objects as the one before.
        self._by_identity: dict[int, int] = {}

    def share(self, messages: list[Message]) -> History:
        table = self._table
        positions = [*map(self._by_identity.get, map(id, messages))]
        runs: list[tuple[int, int]] = []
        start = stop = -1
        for message, position in zip(messages, positions, strict=True):
            if position is None:
                # The quickest key that tells 1 from True. Later versions also spell which objects are shared.
                position = self._positions.setdefault(marshal.dumps(message, 2), len(table))
                self._by_identity[id(message)] = position
                if position == len(table):
                    table.append(message)
            if position != stop:
                runs.append((start, stop))
                start = position
            stop = position + 1
        return History(table, (*runs[1:], (start, stop)))


def list_masks(recording: Recording) -> dict[str, Any] | None:
    """Prompty's `RedactionMetadata` for a session whose spans were masked batch by batch."""
    found: list[tuple[Place, str]] = []

    def note(value: Any, role: str, place: Place) -> Any:
        if type(value) is str and PREFIX in value:
            found.extend((place, mask[0]) for mask in PLACEHOLDER.finditer(value))
        return value

    Walk(note).copy(recording)
    return describe(None, found, ["secret"]) if found else None
