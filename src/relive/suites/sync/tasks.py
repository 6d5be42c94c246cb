"""A task or a set's settings as the parts that are merged, and what the last push left there."""

from collections.abc import Iterable, Mapping
from typing import Any

from relive.data.settings import Task
from relive.suites.sync.merging import Base, Parts, parts_of
from relive.suites.task_keys import FILE_NAME, PUSHED, SESSION, link, task_table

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


def pushed_base(task: Task, parts: Parts) -> Base | None:
    """None if no folder was ever pushed to it. An older push left no record, so the task stands for one."""
    if text := link(task.metadata, PUSHED):
        return Base.read(text)
    return Base.of(parts) if link(task.metadata, FILE_NAME) else None


def pushed_settings(metadata: Any, defaults: Mapping[str, Any], tasks: Iterable[Task]) -> Base | None:
    """`pushed_base` for a set's settings."""
    if isinstance(metadata, Mapping) and (text := link(metadata, PUSHED)):
        return Base.read(text)
    was_pushed = any(link(task.metadata, FILE_NAME) for task in tasks)
    return Base.of(settings_parts(defaults)) if was_pushed else None
