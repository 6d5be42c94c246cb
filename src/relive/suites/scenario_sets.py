"""A scenario set on the server, as cases."""

import os
from functools import partial
from typing import Any

from msgspec import Struct

from relive.data.errors import NoSuiteError, SessionLoadError, SuiteError
from relive.data.settings import CaseKeys, Task
from relive.formats.recording import Recording
from relive.remote.connection import Connection, segment
from relive.remote.scenario_sets import StoredSet, find_set, find_set_id
from relive.remote.sessions import find_session, session_path
from relive.remote.settings import read_settings
from relive.stubs.tools.recorded import KeptIndex
from relive.suites.case import Case, CaseRecordings
from relive.suites.pool import PooledRecording, RecordingPool
from relive.suites.task_keys import SESSION, TRACE, link, set_defaults, task_keys

_USUAL_BYTES = 100_000


class ScenarioSet(Struct, eq=False):
    """A set as the server holds it, and the connection to file its runs on."""

    server: Connection
    held: StoredSet


def load_scenario_set(name_or_id: str, **connection: Any) -> tuple[ScenarioSet, list[Case]]:
    """The set and its cases. Sessions are fetched on first use."""
    if not name_or_id:
        raise SuiteError("the suite's name is empty; give a folder, or the name of a scenario set")
    server = Connection(**connection)
    found = find_set(server, name_or_id)
    if found is None:
        raise NoSuiteError(
            f"a scenario set with the name or id {name_or_id!r} was not found on {server.host}; "
            "check the name, or make the set with: relive push FOLDER --name NAME"
        )
    defaults = set_defaults(found.metadata, f"scenario set {found.name!r}")
    cases, pool = [], RecordingPool(partial(find_session, server), lambda _: _USUAL_BYTES)
    for task in found.tasks:
        place = f"scenario set {found.name!r}, task {task.name!r}"
        keys = task_keys(task, defaults, place)
        pool.expect({*map(str, keys.also), *filter(None, [link(task.metadata, SESSION)])})
        read = partial(_fetch, server, pool, task, keys)
        cases.append(Case(task.name, task.id, keys, read, place, task=task))
    return ScenarioSet(server, found), cases


def namesake_of(folder: str) -> str | None:
    """The id of a scenario set with this folder's name. A folder needs no server, so this gives up soon."""
    if os.path.isabs(folder) or folder.startswith("."):  # noqa: PTH117
        return None
    try:
        settings = read_settings(None, None, None)
        from relive.remote.retries import Retries

        return find_set_id(Connection(settings=settings, timeout_seconds=2, retries=Retries(())), folder)
    except SessionLoadError:
        return None


def _fetch(server: Connection, pool: RecordingPool, task: Task, keys: CaseKeys) -> CaseRecordings:
    """The task's sessions. Only now can its `sourceTraceId` be told as a turn to start at."""
    session_id, trace_id = link(task.metadata, SESSION), link(task.metadata, TRACE)
    pooled = [str(each) for each in keys.also if each != session_id]
    if session_id is None and trace_id is not None:
        session_id = (server.find(f"/traces/{segment(trace_id)}") or {}).get("sessionId") or trace_id
    if session_id is None:
        own = PooledRecording(None if keys.prompt is None else Recording(task.name), KeptIndex(), 0)
    else:
        own = pool.take(session_id)
    if (recording := own.recording) is None:
        return CaseRecordings(None)
    others = [each for each in map(pool.take, pooled) if each.recording is not None]
    also = [each.recording for each in others if each.recording is not None]
    kept = [each.index for each in (own, *others)]
    if session_id is None or trace_id is None or keys.start_at is not None:
        return CaseRecordings(recording, also, kept=kept)
    trace_ids = [turn.id for turn in recording.traces]
    if trace_id not in trace_ids:
        # The turns of an uploaded recording keep their own ids, and the server gives them others.
        trace_ids = [
            each.get("id") for each in (server.find(session_path(session_id)) or {}).get("traces", [])
        ]
    if trace_id not in trace_ids:
        return CaseRecordings(None)
    return CaseRecordings(recording, also, trace_ids.index(trace_id) or None, kept)
