"""Writing accepted cases into a scenario set: a new session for each, and its item pointed to it."""

import re
from typing import Any

from msgspec import Struct

from relive.authoring.mend.plan import Review
from relive.data.errors import ReliveError
from relive.formats.files import uninterrupted
from relive.formats.fixture import from_bytes
from relive.remote.connection import ServerError, segment
from relive.remote.task_sets import find_task_set
from relive.remote.uploads import store_session
from relive.suites.keys import merge
from relive.suites.scenario_sets import ScenarioSet
from relive.suites.task_keys import SESSION, TRACE, task_table, to_metadata
from relive.values.display import count

# What `store_session` adds to an id that is taken.
_DIGEST = re.compile(r"@[0-9a-f]{12}$")
_COMPARED = ("input", "expectedOutput", "metadata")
_CONTENT = (*_COMPARED, "sourceTraceId", "sourceObservationId")
Item = dict[str, Any]


class _Change(Struct):
    id: str
    before: Item
    after: Item


class ServerSet:
    def __init__(self, scenario_set: ScenarioSet) -> None:
        self._server, self._held = scenario_set.server, scenario_set.held

    def write(self, reviews: list[Review]) -> None:
        """Sessions go first, and change no case. The old ones stay, since earlier runs point to them."""
        sessions = [self._store(review) for review in reviews]
        # Read before the check, so that an edit after it shows in the item's version.
        items = [self._read(review.case.id) for review in reviews]
        self._refuse_if_edited(reviews)
        changes = [
            _Change(review.case.id, item, _accepted(review, item, session))
            for review, item, session in zip(reviews, items, sessions, strict=True)
        ]
        with uninterrupted():
            for done, change in enumerate(changes):
                try:
                    self._save(change.id, change.after, change.before)
                except ServerError as error:
                    raise ReliveError(f"{error}; {self._undo(changes[: done + 1])}") from None

    def _store(self, review: Review) -> str:
        assert review.recording is not None
        recording = from_bytes(review.recording)
        recording.session_id = _DIGEST.sub("", recording.session_id)
        return store_session(self._server, recording, review.case.keys.redact).session_id

    def _read(self, id: str) -> Item:
        return self._server.find(f"/dataset-items/{segment(id)}") or {}

    def _save(self, id: str, item: Item, replaced: Item) -> None:
        """Only over the version that was read, where the server has versions."""
        body = {"datasetName": self._held.name, "id": id, **{key: item.get(key) for key in _CONTENT}}
        headers = {"If-Match": f'"{replaced["version"]}"'} if "version" in replaced else None
        self._server.send("POST", "/dataset-items", body, headers=headers)

    def _undo(self, changes: list[_Change]) -> str:
        """Put back the items that are still as this run saved them, and say how that went."""
        for undone, change in enumerate(changes):
            try:
                now = self._read(change.id)
                if all(now.get(key) == change.after.get(key) for key in _COMPARED):
                    self._save(change.id, change.before, now)
            except ServerError:
                left = count(len(changes) - undone, "case")
                return f"up to {left} stayed accepted, each whole, so run it again for the rest"
        return "no case was accepted, so run it again"

    def _refuse_if_edited(self, reviews: list[Review]) -> None:
        now = find_task_set(self._server, self._held.id)
        tasks = {task.id: task for task in now.tasks} if now else {}
        edited = [f"the case {each.name!r}" for each in reviews if tasks.get(each.case.id) != each.case.task]
        if now is None or now.metadata != self._held.metadata:
            edited.append("a setting of the set")
        if edited:
            raise ReliveError(f"{edited[0]} was changed meanwhile, so no case was; run it again")


def _accepted(review: Review, item: Item, session_id: str) -> Item:
    """The item with its new session and amended keys. All else in it stays, whoever put it there."""
    task, amendment = review.case.task, review.amendment
    assert task is not None
    keys = dict(amendment.keys)
    if amendment.tools:
        keys["tools"] = merge(task_table(task, review.case.place), {"tools": amendment.tools})["tools"]
    # A trace's id belongs to the old session. The amendment has the turn that it stood for.
    replaced = {_bare(key) for key in (*keys, SESSION, TRACE)}
    kept = {key: value for key, value in task.metadata.items() if _bare(key) not in replaced}
    given = to_metadata({key: value for key, value in keys.items() if value is not None})
    return {
        "input": item.get("input"),
        "expectedOutput": None if "expected" in keys else item.get("expectedOutput"),
        "metadata": {**kept, **given, SESSION: session_id},
    }


def _bare(key: str) -> str:
    """The same for `maxCalls` and `max_calls`."""
    return key.replace("_", "").lower()
