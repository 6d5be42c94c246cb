"""Replies about scenario sets and their cases."""

from typing import Any

from relive.server.api.replies.common import ApiObject, OfSet, Stamped


class Dataset(Stamped):
    id: str
    name: str
    description: str | None
    metadata: Any
    input_schema: Any
    expected_output_schema: Any
    project_id: str
    version: int


class Item(OfSet):
    id: str
    status: str
    input: Any
    expected_output: Any
    metadata: Any
    source_trace_id: str | None
    source_observation_id: str | None
    media_references: list[Any]
    version: int


class TaskSet(ApiObject):
    dataset_id: str
    name: str


class TaskSets(ApiObject):
    task_sets: list[TaskSet]


class Task(ApiObject):
    id: str
    name: str
    prompt: Any
    expected_output: Any
    metadata: Any
    version: int


class Tasks(ApiObject):
    name: str
    metadata: Any
    version: int
    tasks: list[Task]
    total_tasks: int


class ChangedSet(ApiObject):
    id: str


class AddedTask(ApiObject):
    id: str
    dataset_id: str
    name: str


class ChangedTask(ApiObject):
    task_id: str
    valid_from: str
