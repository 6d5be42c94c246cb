"""Replies about runs and their results."""

from typing import Any, Literal

from relive.server.api.replies.common import ApiObject, OfSet, Stamped, Time


class Run(OfSet):
    id: str
    name: str
    description: str | None
    metadata: Any


class RunItem(Stamped):
    id: str
    dataset_run_id: str
    dataset_run_name: str
    dataset_item_id: str
    trace_id: str | None
    observation_id: str | None
    metadata: Any


class RunWithStatus(Run):
    status: Literal["PASS", "FAIL", "DRIFT", "INCOMPLETE"] | None
    planned: int
    passed: int
    failed: int
    drifted: int
    not_run: int
    filter: str | None
    shards: int | None
    started_shards: list[int]
    git_commit: str | None
    earlier_commits: list[str]
    options: dict[str, str]


class ItemOfRun(RunItem):
    outdated: bool


class RunWithItems(RunWithStatus):
    not_run_item_ids: list[str]
    dataset_run_items: list[ItemOfRun]


class Experiment(Run):
    start_time: Time
    end_time: Time
    item_count: int


class ExperimentItem(ApiObject):
    id: str
    trace_id: str
    start_time: Time
    level: str
    environment: str
    experiment_id: str
    experiment_name: str
    experiment_item_id: str
    experiment_dataset_id: str
    input: Any
    expected_output: Any
    metadata: Any
