"""Replies about scenario sets and their cases."""

from typing import Any

from relive.server.api.replies.common import Reply, Stamped


class Dataset(Stamped):
    id: str
    name: str
    description: str | None
    metadata: Any
    input_schema: Any
    expected_output_schema: Any
    project_id: str
    version: int


class Item(Stamped):
    id: str
    status: str
    input: Any
    expected_output: Any
    metadata: Any
    source_trace_id: str | None
    source_observation_id: str | None
    dataset_id: str
    dataset_name: str
    media_references: list[Any]
    version: int


class TaskSet(Reply):
    dataset_id: str
    name: str


class TaskSets(Reply):
    task_sets: list[TaskSet]


class Task(Reply):
    id: str
    name: str
    prompt: Any
    expected_output: Any
    metadata: Any
    version: int


class Tasks(Reply):
    name: str
    metadata: Any
    version: int
    tasks: list[Task]
    total_tasks: int


class AddedTask(Reply):
    id: str
    dataset_id: str
    name: str


class ChangedTask(Reply):
    task_id: str
    valid_from: str
