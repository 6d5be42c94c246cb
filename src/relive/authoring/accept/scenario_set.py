"""Writing accepted cases into a scenario set: a new session for each, and its item pointed to it."""

import re
from typing import Any

from relive.authoring.accept.plan import Review
from relive.cases.keys import merge
from relive.cases.scenario_sets import ScenarioSet
from relive.cases.task_keys import FILE_NAME, SESSION, foreign_keys, link, task_table, to_item
from relive.formats.fixture import from_bytes
from relive.formats.journal import uninterrupted
from relive.model.errors import ReliveError
from relive.remote.connection import ServerError
from relive.remote.task_sets import find_task_set
from relive.remote.uploads import store_session
from relive.values.display import count

# What `store_session` adds to an id that is taken.
_DIGEST = re.compile(r"@[0-9a-f]{12}$")


class ServerSet:
    def __init__(self, scenario_set: ScenarioSet) -> None:
        self._server, self._held = scenario_set.server, scenario_set.held

    def write(self, reviews: list[Review]) -> None:
        """Sessions go first, and change no case. The old ones stay, since earlier runs point to them."""
        items = [self._item(review, self._store(review)) for review in reviews]
        with uninterrupted():
            self._refuse_if_edited(reviews)
            for done, item in enumerate(items):
                try:
                    self._server.send("POST", "/dataset-items", item)
                except ServerError as error:
                    raise ReliveError(
                        f"{error}. {done} of {count(len(items), 'case')} were accepted, each whole; "
                        "run it again for the rest"
                    ) from None

    def _store(self, review: Review) -> str:
        assert review.recording is not None
        recording = from_bytes(review.recording)
        recording.session_id = _DIGEST.sub("", recording.session_id)
        return store_session(self._server, recording, review.case.keys.redact).session_id

    def _item(self, review: Review, session_id: str) -> dict[str, Any]:
        task, amendment = review.case.task, review.amendment
        assert task is not None
        table = merge(task_table(task, review.case.place), {**amendment.keys, "tools": amendment.tools})
        item = to_item({key: value for key, value in table.items() if value not in (None, {})})
        kept = {key: value for key in ("name", FILE_NAME) if (value := link(task.metadata, key))}
        item["metadata"] |= {**foreign_keys(task.metadata), **kept, SESSION: session_id}
        return {"datasetName": self._held.name, "id": task.id, **item}

    def _refuse_if_edited(self, reviews: list[Review]) -> None:
        now = find_task_set(self._server, self._held.id)
        tasks = {task.id: task for task in now.tasks} if now else {}
        edited = [f"the case {each.name!r}" for each in reviews if tasks.get(each.case.id) != each.case.task]
        if now is None or now.metadata != self._held.metadata:
            edited.append("a setting of the set")
        if edited:
            raise ReliveError(f"{edited[0]} was changed meanwhile, so no case was; run it again")
