"""`ignore_decisions` and `decision_fields`, for the fields of a decision that are no part of the choice."""

from collections.abc import Hashable, Iterator
from itertools import chain
from typing import Any

from relive.authoring.learn.decisions import DecisionSurvey
from relive.authoring.learn.lists import is_varied_set
from relive.authoring.learn.proposal import values_of
from relive.authoring.learn.session import Session
from relive.formats.recording import Recording
from relive.suites.suite_file import Place
from relive.values.keys import value_key
from relive.values.paths import parse, places

_SETTINGS = ("text", "reasoning", "unordered")


def decision_settings(
    recordings: Iterator[Recording], attempts: list[list[Recording]], exact: list[str]
) -> Iterator[tuple[Place, Any, str]]:
    """What `pin` would propose from them all, for each field that varied in the attempts at one case."""
    survey, sessions = DecisionSurvey(), [[Session(each, {}) for each in case] for case in attempts]
    for session in chain((Session(each, {}) for each in recordings), *sessions):
        survey.add(session)
    proposed = values_of(survey.for_suite())
    found: list[tuple[Place, Any, str]] = [
        (("ignore_decisions",), path, path) for path in proposed.get("ignore_decisions", ())
    ]
    for key in _SETTINGS:
        paths = proposed.get("decision_fields", {}).get(key, ())
        found += [(("decision_fields",), (key, path), path) for path in paths]
    decided = [[[each.value for each in session.decisions] for session in case] for case in sessions]
    values = [value for case in decided for its_values in case for value in its_values]
    for place, entry, path in found:
        distinct, times = max((len({_at(path, each) for each in case}), len(case)) for case in decided)
        # A ranking that varies is a decision that varies.
        is_ranking = entry == ("unordered", path) and not is_varied_set(parse(path), "", values)
        if distinct > 1 and path not in exact and not is_ranking:
            yield place, entry, f"{path} had {distinct} values in {times} attempts at one case"


def _at(path: str, values: list[Any]) -> Hashable:
    return value_key([each for _, each in places(values, parse(path))])
