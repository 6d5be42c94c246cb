"""Keeping the record of the last push through other writes, so the next push can tell who changed what.

An older `push` left no record. What stood there before the first other write then becomes one.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from sqlalchemy import Row

from relive.data.errors import SuiteError
from relive.data.settings import Task
from relive.server.store.tasks import task_name
from relive.suites.sync.tasks import pushed_base, pushed_settings, task_parts
from relive.suites.task_keys import PUSHED, set_defaults
from relive.values.tagged import to_json


def item_metadata(new: Any, stored: Row[Any] | None, dataset: Row[Any]) -> Any:
    if stored and _lacks_record(new):
        with suppress(SuiteError):
            task = _task(stored)
            if base := pushed_base(task, task_parts(task, set_defaults(to_json(dataset.metadata), ""), "")):
                return new | {PUSHED: str(base)}
    return new


def set_metadata(new: Any, stored: Row[Any] | None, items: Iterable[Row[Any]]) -> Any:
    if stored and _lacks_record(new):
        with suppress(SuiteError):
            defaults = set_defaults(to_json(stored.metadata), "")
            if base := pushed_settings(stored.metadata, defaults, map(_task, items)):
                return new | {PUSHED: str(base)}
    return new


def _lacks_record(metadata: Any) -> bool:
    return isinstance(metadata, dict) and PUSHED not in metadata


def _task(item: Row[Any]) -> Task:
    metadata = to_json(item.metadata) if isinstance(item.metadata, dict) else {}
    return Task(item.id, task_name(item), to_json(item.input), to_json(item.expected_output), metadata)
