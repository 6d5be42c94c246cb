"""The answers of `shared` reads, gathered from every recording of a suite."""

import pickle
import threading
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from relive.data.calls import Arguments, RecordedCall
from relive.stubs.tools.rules import ToolRules


class SharedAnswer(Struct):
    """A recorded read, with just enough of its recording to tell in which state it holds."""

    call: RecordedCall
    after: list[RecordedCall]
    """The earlier writes that touch it."""
    left_out: list[str]
    """The tools whose earlier writes may be missing from `after`, as unrelated."""
    changed_unexplained: bool


class SharedAnswers:
    """Gathered when a call first needs them. Only distinct answers are kept, and no recording."""

    def __init__(self, gather: Callable[[], Iterable[SharedAnswer]]) -> None:
        self._gather = gather
        self._lock = threading.RLock()
        self._answers: list[SharedAnswer] | None = None
        self._indexes: dict[str, dict[Hashable, list[SharedAnswer]]] = {}
        self._packed: bytes | None = None

    def gathered(self) -> list[SharedAnswer]:
        with self._lock:
            if self._answers is None:
                self._answers = list(self._gather())
            return self._answers

    def find(
        self, rules: ToolRules, names: list[str], defaults: Arguments, key: Hashable
    ) -> list[SharedAnswer]:
        """The answers to a call of the tool that has had these names."""
        reading = repr((rules.signature, names, defaults))
        with self._lock:
            if reading not in self._indexes:
                index: dict[Hashable, list[SharedAnswer]] = {}
                for each in self.gathered():
                    if each.call.name in names:
                        fields = rules.fields(rules.renamed(each.call.fields), defaults)
                        index.setdefault(rules.key(fields), []).append(each)
                self._indexes[reading] = index
            return self._indexes[reading].get(key, [])

    def __reduce__(self) -> tuple[Any, ...]:
        """Every case takes them to its worker, so they are packed once, and unpacked once in each process."""
        with self._lock:
            self._packed = self._packed or pickle.dumps(self.gathered())
            return _unpacked, (self._packed,)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> SharedAnswers:
    return SharedAnswers(lambda: pickle.loads(packed))
