"""A scenario set on the server, as cases."""

from functools import partial
from typing import Any

from relive.model.errors import SuiteError
from relive.model.recording import Recording
from relive.model.settings import CaseKeys, Task
from relive.remote.connection import Connection, segment
from relive.remote.sessions import find_session, session_path
from relive.remote.settings import NotConfiguredError
from relive.remote.task_sets import find_task_set
from relive.suites.case import ReplayCase
from relive.suites.filing import ServerFiler
from relive.suites.run_record import OpenFiler
from relive.suites.task_keys import SESSION, TRACE, link, set_defaults, task_keys


def load_scenario_set(name_or_id: str, **connection: Any) -> tuple[str, list[ReplayCase], OpenFiler]:
    """The set's name, its cases, and a way to file a run of them. Sessions are fetched on first use."""
    if not name_or_id:
        raise SuiteError("the suite's name is empty; give a folder, or the name of a scenario set")
    try:
        server = Connection(**connection)
    except NotConfiguredError as error:
        raise NotConfiguredError(
            f"{name_or_id}: no such folder, and it cannot be looked up as a scenario set because {error}"
        ) from None
    found = find_task_set(server, name_or_id)
    if found is None:
        raise SuiteError(
            f"{name_or_id}: no such folder, and a scenario set of that name or id was not found on "
            f"{server.host}; check the name, or make the set with: relive push FOLDER --name NAME"
        )
    defaults = set_defaults(found.metadata, f"scenario set {found.name!r}")
    cases = []
    for task in found.tasks:
        place = f"scenario set {found.name!r}, task {task.name!r}"
        keys = task_keys(task, defaults, place)
        others = [str(each) for each in keys.also if each != link(task.metadata, SESSION)]
        also = [partial(find_session, server, session_id) for session_id in others]
        load = partial(_load, server, task, keys)
        cases.append(ReplayCase(task.name, keys, load, also=also, id=task.id, task=task, place=place))
    return found.name, cases, partial(ServerFiler, server, found)


def _load(server: Connection, task: Task, keys: CaseKeys) -> Recording | None:
    """The task's session. Only now can `sourceTraceId` become the `start_at` of its keys."""
    session_id, trace_id = link(task.metadata, SESSION), link(task.metadata, TRACE)
    if session_id is None:
        if trace_id is None:
            return None if keys.prompt is None else Recording(task.name)
        session_id = (server.find(f"/traces/{segment(trace_id)}") or {}).get("sessionId") or trace_id
    recording = find_session(server, session_id)
    if recording is None or trace_id is None or keys.start_at is not None:
        return recording
    trace_ids = [turn.id for turn in recording.traces]
    if trace_id not in trace_ids:
        # The turns of an uploaded recording keep their own ids, and the server gives them others.
        trace_ids = [
            each.get("id") for each in (server.find(session_path(session_id)) or {}).get("traces", [])
        ]
    if trace_id not in trace_ids:
        return None
    keys.start_at = trace_ids.index(trace_id) or None
    return recording
