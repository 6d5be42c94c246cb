"""Reading a recording once, though several cases name it under `also`."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable

from msgspec import Struct

from relive.formats.recording import Recording
from relive.stubs.tools.recorded import KeptIndex

_MOST_BYTES = 32 * 2**20


class PooledRecording(Struct):
    recording: Recording | None
    index: KeptIndex
    size: int
    """About as many bytes as its file has."""


class RecordingPool:
    """Holds a recording from its first use until its last, as far as there is room."""

    def __init__(self, read: Callable[[str], Recording | None], size: Callable[[str], int]) -> None:
        self._read = read
        self._size = size
        self._lock = threading.Lock()
        self._users: Counter[str] = Counter()
        self._uses_left: dict[str, int] = {}
        self._held: dict[str, PooledRecording] = {}
        self._bytes = 0

    def expect(self, names: Iterable[str]) -> None:
        """One more case will read these."""
        self._users.update(names)

    def take(self, name: str) -> PooledRecording:
        with self._lock:
            if held := self._held.get(name):
                self._uses_left[name] -= 1
                if not self._uses_left[name]:
                    del self._held[name], self._uses_left[name]
                    self._bytes -= held.size
                return held
        held = PooledRecording(self._read(name), KeptIndex(), 0)
        if self._users[name] > 1:
            held.size = self._size(name)
            with self._lock:
                if name not in self._held and self._bytes + held.size <= _MOST_BYTES:
                    self._held[name], self._uses_left[name] = held, self._users[name] - 1
                    self._bytes += held.size
        return held
