"""Reading runs and their results: each run's status, and the results that count towards it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Row, Select, and_, exists, func, or_, select

from relive.data.findings import Finding, Kind, ReplayCheck
from relive.data.gate.verdict import GateVerdict
from relive.data.report import BASELINE, ReplayReport
from relive.server.store.labels import side_of
from relive.server.store.projects import Project
from relive.server.store.run_plans import RunPlan, plan_of, text_in
from relive.server.store.schema import items, planned_items, run_items, scores
from relive.values.display import as_text

VERDICTS = ("FAIL", "DRIFT", "PASS")
"""The gravest first."""

_KINDS: dict[str, Kind] = {"failures": "violation", "drift": "drift"}
_ITS_RESULT = and_(
    run_items.c.run == planned_items.c.run, run_items.c.item == planned_items.c.item, planned_items.c.done
)
_CASE = items.c.id.label("item_id"), items.c.metadata.label("item_metadata")

_Gate = tuple[GateVerdict | None, str | None]
_MOST_GATES_KEPT = 200
# A list shows many runs, and each one's gate takes all of its results.
_gates: dict[tuple[str, int, int], _Gate] = {}


class RunProgress(NamedTuple):
    """`tally` counts a run's results by verdict, None among them."""

    plan: RunPlan
    tally: Counter[str | None]
    not_run: int
    gate: GateVerdict | None = None
    gated_status: str | None = None

    @property
    def planned(self) -> int:
        return self.tally.total() + self.not_run

    @property
    def status(self) -> str | None:
        """None if the run is complete, nothing failed or drifted, and some result has no verdict."""
        if self.gated_status:
            return self.gated_status
        if not self.tally["FAIL"] and (self.not_run or not self.planned):
            return "INCOMPLETE"
        return next(status for status in ("FAIL", "DRIFT", None, "PASS") if self.tally[status])


def progress_of(connection: Connection, runs: Sequence[Row[Any]]) -> list[RunProgress]:
    tallies: dict[int, Counter[str | None]] = defaultdict(Counter)
    not_run: Counter[int] = Counter()
    grouped = planned_items.c.run, planned_items.c.done, run_items.c.status
    query = planned_query([run.pk for run in runs], *grouped, func.count()).group_by(*grouped)
    for run, done, status, total in connection.execute(query):
        if done:
            tallies[run][status] = total
        else:
            not_run[run] = total
    progress = []
    for run in runs:
        plan, tally, lacking = plan_of(run), tallies[run.pk], not_run[run.pk]
        gate = _gate_of(connection, run, plan, tally.total() + lacking)
        progress.append(RunProgress(plan, tally, lacking + plan.deleted, *gate))
    return progress


def planned_query(run_pks: Collection[int], *columns: Any) -> Select[*tuple[Any, ...]]:
    """A row for each planned case. The columns of `run_items` are null where no result counts."""
    joined = planned_items.outerjoin(run_items, _ITS_RESULT)
    return select(*columns).select_from(joined).where(planned_items.c.run.in_(run_pks))


def planned_cases(connection: Connection, run: Row[Any]) -> dict[str, bool]:
    """Each planned case's id, and whether it has a result that counts."""
    query = select(items.c.id, planned_items.c.done).join_from(planned_items, items)
    return {row.id: row.done for row in connection.execute(query.where(planned_items.c.run == run.pk))}


class Result(NamedTuple):
    """A planned case in a run. `check` is None if it has no result, or one without a verdict."""

    item_id: str
    name: str
    is_done: bool
    check: ReplayCheck | None

    @property
    def status(self) -> str | None:
        return None if self.check is None else self.check.status


def results_of(connection: Connection, run: Row[Any], *, whole: bool = False) -> list[Result]:
    """In the set's order. Unless `whole`, the checks lack their calls and conversations."""
    body = run_items.c.metadata if whole else func.coalesce(run_items.c.summary, run_items.c.metadata)
    query = planned_query([run.pk], planned_items.c.done, run_items.c.status, body.label("body"), *_CASE)
    results = []
    for row in connection.execute(query.join(items, items.c.pk == planned_items.c.item).order_by(items.c.pk)):
        name = case_name(row.item_id, row.item_metadata)
        results.append(Result(row.item_id, name, row.done, read_check(name, row.status, row.body)))
    return results


def labels_of(connection: Connection, project: Project, run: Row[Any]) -> dict[str, bool | None]:
    """By case, for each result that can be labelled: whether it is labelled good, or None if not at all."""
    query = planned_query([run.pk], items.c.id, side_of(project, scores.c.trace_id == run_items.c.trace_id))
    query = query.join(items, items.c.pk == planned_items.c.item).where(run_items.c.trace_id.is_not(None))
    return {row[0]: row[1] for row in connection.execute(query)}


def flaky_in(connection: Connection, run: Row[Any]) -> set[str]:
    """The cases to which this run's code gave different verdicts, in its repeats or in any other run."""
    other = run_items.alias()
    same_code = other.c.item == run_items.c.item, other.c.code == run_items.c.code
    disagrees = exists().where(*same_code, or_(other.c.status != run_items.c.status, other.c.flaky))
    query = planned_query([run.pk], items.c.id).join(items, items.c.pk == planned_items.c.item)
    return set(connection.scalars(query.where(or_(run_items.c.flaky, disagrees))))


def by_name(results: Iterable[Result]) -> dict[str, Result]:
    """Cases of one name are told apart by their ids."""
    named: dict[str, Result] = {}
    for each in results:
        named[f"{each.name} ({each.item_id})" if each.name in named else each.name] = each
    return named


def _gate_of(connection: Connection, run: Row[Any], plan: RunPlan, planned: int) -> _Gate:
    """From the results, so that it holds for shards and pytest's workers, none of which sees them all."""
    if BASELINE not in plan.options:
        return None, None
    if (gate := _gates.get(key := (run.id, run.updated_at, planned))) is None:
        results = by_name(results_of(connection, run))
        checks = {name: each.check for name, each in results.items() if each.check is not None}
        unfinished = len(results) - len(checks) + plan.deleted
        report = ReplayReport(checks, unfinished=unfinished, filter=plan.filter)
        if any(check.against_baseline for check in checks.values()):
            report.apply_gate()
        if len(_gates) >= _MOST_GATES_KEPT:
            _gates.clear()
        _gates[key] = gate = (report.gate, report.status) if report.gate else (None, None)
    return gate


def filed_query() -> Select[Any]:
    """Every stored result, with its `item_id`, `item_metadata`, and `done` if it counts."""
    joined = run_items.join(items, items.c.pk == run_items.c.item).outerjoin(planned_items, _ITS_RESULT)
    return select(run_items, *_CASE, planned_items.c.done).select_from(joined)


def case_name(item_id: str, metadata: Any) -> str:
    return text_in(metadata, "name") or item_id


def read_check(name: str, status: Any, metadata: Any) -> ReplayCheck | None:
    if status is None:
        return None
    about = metadata if isinstance(metadata, dict) else {}
    try:
        check = msgspec.convert(about.get("check"), ReplayCheck)
    except (msgspec.ValidationError, ValueError):
        # Other clients send their findings as plain text.
        findings = [
            _finding(kind, text)
            for key, kind in _KINDS.items()
            if isinstance(texts := about.get(key), list)
            for text in texts
        ]
        check = ReplayCheck(name, status, findings)
    return msgspec.structs.replace(check, name=name, status=status)


def _finding(kind: Kind, text: Any) -> Finding:
    message, _, detail = as_text(text).partition("\n")
    return Finding(kind, "reported", message, detail=detail or None, cause=message)


def summary_of(check: ReplayCheck) -> dict[str, Any]:
    """What lists show of a result, in the shape of its metadata."""
    fields = msgspec.to_builtins(check)
    bulky = ("trace_diff", "conversations", "output", "failed_attempt")
    return {"check": {name: value for name, value in fields.items() if name not in bulky}}
