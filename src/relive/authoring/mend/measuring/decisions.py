"""`ignore_decisions` and `decision_fields`, for the fields of a decision that are no part of the choice."""

from collections.abc import Hashable, Iterator
from typing import Any

from relive.authoring.learn.decisions import DecisionSurvey
from relive.authoring.learn.lists import ListArguments
from relive.authoring.learn.proposal import values_of
from relive.data.recording import TOOL, Observation
from relive.formats.recording import Recording
from relive.rules.decisions.reading import recorded_decisions
from relive.suites.suite_file import Place
from relive.values.keys import value_key
from relive.values.paths import parse, places

_SETTINGS = ("text", "reasoning", "unordered")


def decision_settings(
    recordings: Iterator[Recording], attempts: list[list[Recording]], exact: list[str]
) -> Iterator[tuple[Place, Any, str]]:
    """What `pin` would propose from them all, for each field that varied in the attempts at one case."""
    survey = DecisionSurvey()
    for session in (*recordings, *(each for sessions in attempts for each in sessions)):
        survey.add(session)
    proposed = values_of(survey.for_suite())
    found: list[tuple[Place, Any, str]] = [
        (("ignore_decisions",), path, path) for path in proposed.get("ignore_decisions", ())
    ]
    for key in _SETTINGS:
        paths = proposed.get("decision_fields", {}).get(key, ())
        found += [(("decision_fields",), (key, path), path) for path in paths]
    decided = [
        [[each.value for each in recorded_decisions(one)] for one in sessions] for sessions in attempts
    ]
    for place, entry, path in found:
        distinct, times = max((len({_at(path, each) for each in case}), len(case)) for case in decided)
        if distinct > 1 and path not in exact and (entry != ("unordered", path) or _is_set(path, decided)):
            yield place, entry, f"{path} had {distinct} values in {times} attempts at one case"


def _at(path: str, values: list[Any]) -> Hashable:
    return value_key([each for _, each in places(values, parse(path))])


def _is_set(path: str, decided: list[list[list[Any]]]) -> bool:
    """A ranking that varies is a decision that varies."""
    lists = ListArguments([parse(path)])
    for value in (value for case in decided for values in case for value in values):
        lists.add(Observation("", TOOL, "", input=value))
    return (proposal := lists.proposal()) is not None and path in proposal.value
