"""A model request that goes out as it is, and whose response is noted while the client reads it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from weakref import WeakKeyDictionary

from relive.capture.http.handling import sending
from relive.capture.model_calls import ModelCall
from relive.messages.apis.api import Api
from relive.messages.apis.background import is_unfinished
from relive.messages.apis.traffic import ChatOutcome, ChatRequest, outcome_of

_LONGEST_BINARY_END = 512

unfinished: WeakKeyDictionary[object, dict[str, tuple[ChatRequest, ModelCall]]] = WeakKeyDictionary()
"""Background responses by id, for each recorder or replay. The fetch that finds one done has its reply."""


class Watch:
    """With no `call` it only lets the request out. With no `owner` it fetches a background response."""

    def __init__(self, asked: ChatRequest | None, call: ModelCall | None, owner: object) -> None:
        self._asked, self._call, self._owner = asked, call, owner
        self._status = 0
        self._decode: Callable[[bytes], bytes] = bytes
        self._read = bytearray()
        self._searched = 0
        self._noted: int | None = None

    def sending(self) -> AbstractContextManager[None]:
        # A fetch's own failure is not the model call's.
        return sending(self._call if self._owner else None)

    def begin(self, status: int, decode: Callable[[bytes], bytes] = bytes) -> None:
        self._status, self._decode = status, decode

    def add(self, chunk: bytes) -> bytes:
        """An agent that leaves its loop at the last event may never close the stream."""
        if self._asked and self._call:
            self._read += chunk
            api, is_at_event_end = self._asked.api, self._read.endswith((b"\n\n", b"\n\r\n"))
            if is_at_event_end or api.stream_type != Api.stream_type:
                start = self._searched if is_at_event_end else -len(chunk) - _LONGEST_BINARY_END
                self._searched = len(self._read)
                if api.has_ended(bytes(self._read[start:])):
                    self.end()
        return chunk

    def end(self) -> None:
        asked, call = self._asked, self._call
        if (
            not asked
            or not call
            or self._noted == len(self._read)
            or (self._status >= 300 and not self._owner)
        ):
            return
        self._noted = len(self._read)
        try:
            content = self._decode(bytes(self._read))
        except Exception:
            # Recording never raises into the agent.
            content = b""
        note_response(asked, call, self._status, content, self._owner)


def note_response(
    asked: ChatRequest, call: ModelCall, status: int, content: bytes, owner: object
) -> ChatOutcome:
    """Finish a live call's observation."""
    outcome = outcome_of(asked, status, content)
    call.end(**outcome.fields)
    if outcome.body and is_unfinished(outcome.body) and "id" in outcome.body and owner is not None:
        unfinished.setdefault(owner, {})[outcome.body["id"]] = asked, call
    return outcome
