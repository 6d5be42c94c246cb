"""A scenario set's baseline. Each task holds its own entry, which is a measurement and no rule of the case.

So it never conflicts. A folder's entry wins if it has changed since the two last agreed, and else the set's.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from relive.data.errors import SuiteError
from relive.data.findings import CaseBaseline
from relive.data.gate.baseline import Baseline
from relive.data.settings import Task
from relive.formats.fixture import load_fixture
from relive.remote.uploads import digest
from relive.suites.baseline import baseline_text, read_baseline
from relive.suites.baseline import digest as recording_digest
from relive.suites.folder import BASELINE_FILE

_KEY = "replayBaseline"


class _Entry(Struct):
    model: str
    counts: CaseBaseline


def baseline_of_set(tasks: list[Task]) -> Baseline | None:
    return _joined({task.id: entry for task in tasks if (entry := _entry_of(task))})


def remeasured(task: Task, change: Callable[[CaseBaseline], CaseBaseline | None]) -> Task:
    """The task with its entry changed, if it has one."""
    if (entry := _entry_of(task)) is None:
        return task
    counts = change(entry.counts)
    return _with_entry(task, None if counts is None else _Entry(entry.model, counts))


class BaselineSync:
    """`agreed` has a digest of each entry that the folder and the set last agreed on, by the case's stem."""

    def __init__(self, folder: Path, agreed: Mapping[str, str]) -> None:
        self._path, self._before = folder / BASELINE_FILE, read_baseline(folder)
        held = self._before or Baseline()
        self._entries = {stem: _Entry(held.model, counts) for stem, counts in held.cases.items()}
        self.agreed = dict(agreed)

    def pushed(self, stem: str, task: Task, *, has_no_past: bool, recording: Path | None) -> Task:
        """The task, with the entry that it has after a push. If the two never agreed, the folder wins.

        `recording` is the folder's, if the task then has it. An entry for another recording stays behind.
        """
        mine = self._entries.get(stem)
        is_news = (has_no_past or self._has_changed(stem)) and recording is not None
        if is_news and mine and recording and recording.exists() and _entry_of(task):
            is_news = mine.counts.recording in ("", recording_digest(load_fixture(recording)))
        self._agree(stem, mine)
        return _with_entry(task, mine) if is_news else task

    def fetch(self, stem: str, task: Task | None) -> None:
        """Take the task's entry. With no task, the case has left the folder."""
        theirs = _entry_of(task) if task else None
        if task is None or not self._has_changed(stem):
            self._entries.pop(stem, None)
            self._entries |= {stem: theirs} if theirs else {}
        self._agree(stem, theirs)

    def files(self) -> dict[Path, bytes | None]:
        """What the fetches make of the folder."""
        if now := _joined(self._entries):
            return {self._path: baseline_text(now)} if now != self._before else {}
        return {self._path: None} if self._before and self._before.cases else {}

    def _has_changed(self, stem: str) -> bool:
        return _mark(self._entries.get(stem)) != self.agreed.get(stem)

    def _agree(self, stem: str, entry: _Entry | None) -> None:
        self.agreed.pop(stem, None)
        self.agreed |= {stem: mark} if (mark := _mark(entry)) else {}


def _mark(entry: _Entry | None) -> str | None:
    return digest(msgspec.to_builtins(entry, order="deterministic")) if entry else None


def _with_entry(task: Task, entry: _Entry | None) -> Task:
    metadata = {key: value for key, value in task.metadata.items() if key != _KEY}
    metadata |= {_KEY: msgspec.to_builtins(entry)} if entry else {}
    return msgspec.structs.replace(task, metadata=metadata)


def _entry_of(task: Task) -> _Entry | None:
    try:
        entry: _Entry | None = msgspec.convert(task.metadata.get(_KEY), _Entry | None)
    except msgspec.ValidationError as error:
        raise SuiteError(f"task {task.name!r}: {_KEY} is no baseline ({error}); remove it") from None
    return entry


def _joined(entries: Mapping[str, _Entry]) -> Baseline | None:
    """A baseline is of one kind of model, so entries of a rarer kind are left out."""
    if not entries:
        return None
    models = Counter(each.model for each in entries.values())
    model = max(sorted(models), key=models.__getitem__)
    cases = {key: each.counts for key, each in entries.items() if each.model == model}
    return Baseline(model=model, cases=cases)
