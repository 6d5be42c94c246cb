"""A task or a set's settings as the parts that are merged."""

from collections.abc import Mapping
from typing import Any

from relive.data.settings import Task
from relive.suites.sync.merging import Parts, parts_of
from relive.suites.task_keys import SESSION, link, task_table

RECORDING = "session"
"""The part that holds the id of a case's session."""


def task_parts(task: Task, defaults: Mapping[str, Any], place: str) -> Parts:
    """A folder spells `also` as paths, so each case has its whole list here, as session ids."""
    parts, session = parts_of(task_table(task, place)), link(task.metadata, SESSION)
    listed = parts.pop("also", defaults.get("also", []))
    also = [each for each in listed if each != session] if isinstance(listed, list) else listed
    return (
        parts
        | {"name": task.name}
        | ({RECORDING: session} if session else {})
        | ({"also": also} if also else {})
    )


def settings_parts(defaults: Mapping[str, Any]) -> Parts:
    return parts_of({key: value for key, value in defaults.items() if key != "also"})
