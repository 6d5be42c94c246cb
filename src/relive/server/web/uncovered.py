"""The sessions that do something which no case of a scenario set does."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from relive.authoring.picking.behaviours import Behaviour, behaviours
from relive.authoring.picking.choosing import Frequencies, choose, without_repeats
from relive.authoring.picking.coverage import Covered
from relive.data.errors import SuiteError
from relive.data.settings import CaseKeys
from relive.redaction.redactor import redact_recording
from relive.server.errors import Refusal
from relive.server.store import scenario_sets as store
from relive.server.store.contracts import CONTRACT, SETTINGS, defaults_of, strict_task
from relive.server.store.projects import Project
from relive.server.store.sessions import find_session, load_recording
from relive.server.web.unfit import has_uncaptured_calls, why_unfit
from relive.suites.keys import read_case_keys
from relive.suites.start import resolve_start
from relive.suites.task_keys import task_keys

# Each session is opened, so a page compares only so many, and the next page the next ones.
WINDOW = 200
BEST_FEW = 5
_MOST_CASES = 2000
_MOST_STEPS = 20_000


class _Summary(NamedTuple):
    behaviours: frozenset[Behaviour]
    is_uncaptured: bool


@lru_cache(maxsize=5000)
def _remembered(identity: Hashable) -> list[_Summary]:
    """Room for one summary."""
    return []


class Uncovered(NamedTuple):
    row: Row[Any]
    adds: list[Behaviour]
    """What it does that no case does. For one of the best, only what no better one does either."""
    unfit: str | None = None
    """Why it is none of the best."""


class SetCoverage(NamedTuple):
    compared: int
    too_long: int
    best: list[Uncovered]
    others: list[Uncovered]


def compare(connection: Connection, project: Project, set_name: str, rows: Sequence[Row[Any]]) -> SetCoverage:
    scenario_set = store.get_set(connection, project, set_name)
    covered = _covered_by(connection, project, scenario_set)
    keys, frequencies = CaseKeys(tools=covered.tools, redact=sorted(covered.redact)), Frequencies()
    fitting = [row for row in rows if row.observations <= _MOST_STEPS]
    summaries = [_summary(connection, row, keys) for row in fitting]
    for summary in summaries:
        frequencies.add(summary.behaviours)
    # On a page that lists sessions by what they do, a new word alone is no reason to be there.
    gaps = [each for each in frequencies.gaps(covered.behaviours) if each.kind != "request"]
    rank = {each: place for place, each in enumerate(gaps)}
    candidates = [
        Uncovered(
            row,
            without_repeats(sorted(rank.keys() & each.behaviours, key=rank.__getitem__)),
            why_unfit(connection, project, row, each.is_uncaptured),
        )
        for row, each in zip(fitting, summaries, strict=True)
        if row.id not in covered.sessions and not each.behaviours.isdisjoint(rank)
    ]
    fit = [each.row for each in candidates if not each.unfit]
    found = {row.pk: each.behaviours for row, each in zip(fitting, summaries, strict=True)}
    chosen = choose([found[row.pk] for row in fit], frequencies, covered.behaviours, BEST_FEW)
    best = {
        fit[each.position].pk: Uncovered(fit[each.position], without_repeats(each.adds))
        for each in chosen
        if not rank.keys().isdisjoint(each.adds)
    }
    others = [each for each in candidates if each.row.pk not in best]
    return SetCoverage(len(fitting), len(rows) - len(fitting), list(best.values()), others)


def _covered_by(connection: Connection, project: Project, scenario_set: Row[Any]) -> Covered:
    """An archived or bad case covers nothing, but its session is not offered again."""
    items = connection.execute(store.items_query(project, scenario_set, None).limit(_MOST_CASES + 1)).all()
    if len(items) > _MOST_CASES:
        raise Refusal(
            f"the set has over {_MOST_CASES:,} cases; compare it with: relive coverage SET --server"
        )
    defaults = defaults_of(scenario_set)
    settings = read_case_keys(defaults, SETTINGS)
    covered = Covered(tools=settings.tools, redact=set(settings.redact))
    for item in items:
        task = strict_task(connection, project, item)
        if (session := find_session(connection, project, task.source_session_id)) is None:
            continue
        covered.sessions.add(session.id)
        # A case that cannot be run tests nothing.
        with suppress(SuiteError):
            keys = task_keys(task, defaults, CONTRACT)
            if item.status == store.ACTIVE and not keys.bad:
                covered.behaviours |= _summary(connection, session, keys).behaviours
    return covered


def _summary(connection: Connection, session: Row[Any], keys: CaseKeys) -> _Summary:
    tools = hash(
        tuple(
            (name, each.writes, each.sql, each.shell, each.renamed_from) for name, each in keys.tools.items()
        )
    )
    identity = (session.pk, session.id, session.updated_at, keys.start_at, tools, *keys.redact)
    if not (found := _remembered(identity)):
        recording = redact_recording(load_recording(connection, session)[0], keys.redact)
        start = resolve_start(recording, keys.start_at, CONTRACT)[0]
        found.append(_Summary(behaviours(recording, keys.tools, start), has_uncaptured_calls(recording)))
    return found[0]
