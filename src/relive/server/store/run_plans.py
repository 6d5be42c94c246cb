"""What a run set out to do, so that it is complete only when every planned case has a result.

Several processes may fill one run, and a run's name may be used again. Each process announces itself with a
`RunStart`, which either joins the run or begins it afresh. Results from before are kept, but do not count.
A filtered start that would displace more than it tests does neither, and must find another run.
"""

from collections.abc import Collection
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from sqlalchemy import Connection, Row, delete, false, insert, literal, select, update

from relive.server.store.database import in_parts, upsert
from relive.server.store.scenario_sets import ACTIVE, Id
from relive.server.store.schema import items, planned_items, runs

_MOST_COMMITS = 20

_Count = Annotated[int, Meta(ge=1, le=1_000_000)]


class Shard(Struct, rename="camel"):
    number: _Count
    total: _Count
    dataset_item_ids: list[Id]


class RunStart(Struct, rename="camel"):
    """`datasetItemIds` are the cases of the whole run, and `shard` says which of them this process takes.

    `id` is new for each start, so that sending it twice changes nothing. `filter` says how the cases were
    chosen, if they are not the whole set. `code` is equal only for runs of the same code and options.
    """

    id: Id
    run_name: Id
    dataset_id: Id
    dataset_item_ids: list[Id]
    run_description: str | None = None
    shard: Shard | None = None
    filter: str | None = None
    git_commit: Id | None = None
    code: Id | None = None
    options: dict[str, str] = {}


class RunPlan(Struct):
    """The `plan` of a run's row. Its cases are in `planned_items`."""

    starts: list[str] = []
    """The ids of the starts whose results count. A client that announces nothing has none."""
    commit: str | None = None
    earlier_commits: list[str] = []
    code: str | None = None
    filters: list[str] = []
    shards: int | None = None
    started_shards: list[int] = []
    options: dict[str, str] = {}
    deleted: int = 0
    """How many deleted cases it still owes a result for."""

    @property
    def filter(self) -> str | None:
        return ", ".join(self.filters) or None


def plan_of(run: Row[Any]) -> RunPlan:
    """Only a new run has none."""
    return msgspec.convert(run.plan or {}, RunPlan)


def start_run(connection: Connection, run: Row[Any], start: RunStart) -> bool:
    """Returns whether this run took it. The caller holds the lock on the run's row."""
    plan = plan_of(run)
    if start.id in plan.starts:
        return True
    cases = select(items.c.id, items.c.pk, items.c.status).where(items.c.dataset == run.dataset)
    known = {row.id: row for row in connection.execute(cases)}
    active = {row.pk for row in known.values() if row.status == ACTIVE}
    wanted = {known[each].pk for each in start.dataset_item_ids if each in known}
    planned = set(connection.scalars(select(planned_items.c.item).where(planned_items.c.run == run.pk)))
    if not _joins(plan, start, is_apart=wanted.isdisjoint(planned)):
        if start.filter and (planned & active) - wanted:
            return False
        plan, planned = _begin_afresh(connection, run, plan, start.git_commit), set()
        plan.code, plan.options = start.code, start.options
    new = wanted - planned
    if new:
        connection.execute(insert(planned_items), [{"run": run.pk, "item": pk, "done": False} for pk in new])
    own = (start.shard or start).dataset_item_ids
    _reopen(connection, run, planned & {known[each].pk for each in own if each in known})
    if start.filter and start.filter not in plan.filters:
        plan.filters.append(start.filter)
    if active <= planned | new:
        plan.filters = []
    if start.shard:
        plan.shards = start.shard.total
        plan.started_shards = sorted({*plan.started_shards, start.shard.number})
    plan.starts.append(start.id)
    _store(connection, run, plan)
    return True


def _begin_afresh(connection: Connection, run: Row[Any], plan: RunPlan, commit: str | None) -> RunPlan:
    """The run owes nothing yet, and is now its set's latest."""
    connection.execute(delete(planned_items).where(planned_items.c.run == run.pk))
    connection.execute(update(runs).where(runs.c.pk == run.pk).values(created_at=run.updated_at))
    earlier = [each for each in (*plan.earlier_commits, plan.commit) if each and each != commit]
    return RunPlan(commit=commit, earlier_commits=earlier[-_MOST_COMMITS:])


def _joins(plan: RunPlan, start: RunStart, *, is_apart: bool) -> bool:
    """With the same code and options, another shard joins a run, and so does a choice of other cases."""
    if not plan.starts or (plan.commit, plan.code) != (start.git_commit, start.code):
        return False
    if start.shard:
        return (plan.shards, plan.filter, plan.options) == (start.shard.total, start.filter, start.options)
    return bool(start.filter and plan.filters) and is_apart and start.options.items() <= plan.options.items()


def _reopen(connection: Connection, run: Row[Any], item_pks: Collection[int]) -> None:
    for part in in_parts(item_pks):
        own = planned_items.c.run == run.pk, planned_items.c.item.in_(part)
        connection.execute(update(planned_items).where(*own).values(done=False))


def plan_unannounced(connection: Connection, run: Row[Any], metadata: Any) -> None:
    """For a client that only sends results: it is taken to run the whole set, afresh at each commit."""
    plan, commit = plan_of(run), text_in(metadata, "gitCommit")
    if run.plan is None or commit not in (None, plan.commit):
        plan = _begin_afresh(connection, run, plan, commit)
        plan.options = {"model": model} if (model := text_in(metadata, "model")) else {}
        active = select(literal(run.pk), items.c.pk, false()).where(
            items.c.dataset == run.dataset, items.c.status == ACTIVE
        )
        connection.execute(insert(planned_items).from_select(["run", "item", "done"], active))
        _store(connection, run, plan)


def note_options(connection: Connection, run: Row[Any], plan: RunPlan, options: dict[str, str]) -> None:
    """A test chooses its own options, so a pytest run learns them from its results."""
    if options.keys() - plan.options.keys():
        plan.options = options | plan.options
        _store(connection, run, plan)


def note_deleted(connection: Connection, run: Row[Any], plan: RunPlan) -> None:
    plan.deleted += 1
    _store(connection, run, plan)


def mark_done(connection: Connection, run: Row[Any], item: Row[Any]) -> None:
    add = upsert(connection, planned_items).values(run=run.pk, item=item.pk, done=True)
    connection.execute(add.on_conflict_do_update(index_elements=["run", "item"], set_={"done": True}))


def _store(connection: Connection, run: Row[Any], plan: RunPlan) -> None:
    connection.execute(update(runs).where(runs.c.pk == run.pk).values(plan=msgspec.to_builtins(plan)))


def text_in(metadata: Any, key: str) -> str | None:
    value = metadata.get(key) if isinstance(metadata, dict) else None
    return value if value and isinstance(value, str) else None
