"""Finding what is wrong with a set's cases. That reads their recordings, so no write waits for it."""

from collections.abc import Hashable, Mapping
from typing import Any

from msgspec import structs
from sqlalchemy import Connection

from relive.authoring.validation import Problem, case_problems
from relive.data.errors import SuiteError
from relive.data.settings import Task
from relive.remote.uploads import digest
from relive.server.store.contracts import CONTRACT, linked_turn
from relive.server.store.projects import Project
from relive.server.store.sessions import find_session, load_recording
from relive.suites.task_keys import sources, task_keys
from relive.values.tagged import to_json

Table = Mapping[str, Any]


class CaseChecks:
    """A write asks, and is rolled back if anything is left `open`. After `catch_up` it can ask again."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._known: dict[Hashable, list[Problem]] = {}
        self.open: dict[Hashable, tuple[Table, Task]] = {}
        self.may_postpone = True

    def problems(self, connection: Connection, defaults: Table, task: Task) -> list[Problem]:
        """Empty while the question is open. An answer holds until the case or one of its sessions changes."""
        named = sorted(sources(task.metadata) | sources(defaults))
        sessions = (find_session(connection, self._project, name) for name in named)
        content = digest(to_json(defaults), task.prompt, task.expected_output, task.metadata)
        question = (content, *(each and each.updated_at for each in sessions))
        if question not in self._known:
            self.open[question] = defaults, task
            if not self.may_postpone:
                self.catch_up(connection)
        return self._known.get(question, [])

    def catch_up(self, connection: Connection) -> None:
        while self.open:
            question, (defaults, task) = self.open.popitem()
            try:
                self._known[question] = _problems_of(connection, self._project, defaults, task)
            except SuiteError as error:
                self._known[question] = [Problem("unreadable", str(error))]


def _problems_of(connection: Connection, project: Project, defaults: Table, task: Task) -> list[Problem]:
    keys, recording = task_keys(task, defaults, CONTRACT), None
    if session := find_session(connection, project, task.source_session_id):
        recording, firsts = load_recording(connection, session)
        if keys.start_at is None:
            keys = structs.replace(keys, start_at=linked_turn(task, [each.id for each in firsts]))
    known = [name for name in map(str, keys.also) if find_session(connection, project, name)]
    problems = case_problems(keys, recording, known)
    # With no recording at hand, a contract that follows one only looks empty.
    follows = recording is None and (
        keys.exact or keys.effects != "any" or keys.decisions != "any" or keys.reply_facts
    )
    return [problem for problem in problems if not (follows and problem.kind == "empty")]
