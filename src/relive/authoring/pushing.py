"""Making a scenario set on the server equal to a suite folder."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.cases.case import Case
from relive.cases.folder import SUITE_FILE, also_path, parse_toml, read_cases, read_defaults, read_text
from relive.cases.task_keys import (
    FILE_NAME,
    SESSION,
    foreign_keys,
    link,
    masked,
    refuse_secrets,
    to_item,
    to_metadata,
)
from relive.formats.fixture import SUFFIX, load_fixture
from relive.model.settings import Task
from relive.remote.connection import Connection
from relive.remote.task_sets import find_named_set
from relive.remote.uploads import digest, store_session
from relive.values.tagged import to_json


class Pushed(Struct):
    """Names of cases, by what happened to them."""

    added: list[str] = []
    changed: list[str] = []
    unchanged: list[str] = []
    removed: list[str] = []
    foreign: list[str] = []
    """Tasks that came from no folder, and stay."""
    settings_changed: bool = False
    warnings: list[str] = []


def push_suite(connection: Connection, folder: Path, name: str) -> Pushed:
    """Sessions go first and removals last, so a push that is cut short leaves a set that runs."""
    pushed, cases, defaults = Pushed(), read_cases(folder), read_defaults(folder)
    # Each task lists the sessions of its `also` itself.
    defaults.pop("also", None)
    defaults = _fit_to_send(defaults, defaults.get("redact", []), str(folder / SUITE_FILE), pushed)
    tables = [_fit_to_send(_own_table(case), case.keys.redact, case.place, pushed) for case in cases]
    held = find_named_set(connection, name)
    tasks = {task.id: task for task in held.tasks} if held else {}
    sessions = _store_sessions(connection, folder, cases)

    metadata = {**foreign_keys(held and held.metadata), **to_metadata(defaults)}
    if held is None or digest(held.metadata or {}) != digest(metadata):
        connection.send("POST", "/v2/datasets", {"name": name, "metadata": metadata})
        pushed.settings_changed = True

    for case, table in zip(cases, tables, strict=True):
        item_id = f"{case.id[:60]}-{digest(name, case.id)}"
        own = folder / (case.id + SUFFIX)
        if own not in sessions:
            pushed.warnings.append(f"{own} is missing, so the case is DRIFT on the server too")
        if also := [sessions[path] for path in _pool(folder, case) if path != own]:
            table["also"] = also
        item = to_item({**table, "name": case.name})
        item["metadata"] |= {SESSION: sessions.get(own, f"missing-{item_id}"), FILE_NAME: case.id}
        task = tasks.pop(item_id, None)
        if task is not None:
            item["metadata"] |= foreign_keys(task.metadata)
        if task is not None and _holds(task, item):
            pushed.unchanged.append(case.name)
        else:
            connection.send("POST", "/dataset-items", {"datasetName": name, "id": item_id, **item})
            (pushed.added if task is None else pushed.changed).append(case.name)

    for task in tasks.values():
        if link(task.metadata, FILE_NAME) is None:
            pushed.foreign.append(task.name)
        else:
            # Deleting it would erase its results in every earlier run.
            connection.send(
                "POST", "/dataset-items", {"datasetName": name, "id": task.id, "status": "ARCHIVED"}
            )
            pushed.removed.append(task.name)
    return pushed


def _own_table(case: Case) -> dict[str, Any]:
    """The case file's keys alone, so that the set's metadata works as `suite.toml` does."""
    table = parse_toml(read_text(case.place), case.place) if Path(case.place).exists() else {}
    table.pop("also", None)
    return table


def _fit_to_send(table: dict[str, Any], redact: list[str], place: str, pushed: Pushed) -> dict[str, Any]:
    safe = masked(table, redact)
    refuse_secrets(safe, place)
    if to_json(safe) != to_json(table):
        pushed.warnings.append(f"{place}: a secret in it was masked, which may change a verdict")
    return safe


def _pool(folder: Path, case: Case) -> list[Path]:
    return [also_path(folder, entry, case.place) for entry in case.keys.also]


def _store_sessions(connection: Connection, folder: Path, cases: list[Case]) -> dict[Path, str]:
    """The id on the server of each recording that a case uses."""
    own = {path: case.keys.redact for case in cases if (path := folder / (case.id + SUFFIX)).exists()}
    pooled: dict[Path, list[str]] = {}
    for case in cases:
        for path in _pool(folder, case):
            if path not in own:
                pooled[path] = list(dict.fromkeys([*pooled.get(path, []), *case.keys.redact]))
    return {
        path: store_session(connection, load_fixture(path), redact).session_id
        for path, redact in (own | pooled).items()
    }


def _holds(task: Task, item: dict[str, Any]) -> bool:
    # A server may list the lack of a prompt as an empty one.
    prompt = None if task.prompt == "" else task.prompt
    return digest(prompt, task.expected_output, task.metadata) == digest(*item.values())
