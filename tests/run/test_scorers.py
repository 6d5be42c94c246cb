import sys

import pytest

from relive import ReplaySuite, SuiteError
from tests.run.desk import ASK, DONE, agreeing, careful, desk, length, unchanged
from tests.support.sessions import codes


def scores(agent, *scorers, **options):
    check = desk().run(agent, scorers=scorers, **options)
    assert not check.drift, check.explain()
    return check.scores


def test_own_scorers_get_what_they_name_and_may_return_several_scores():
    async def same(expected, output, input):
        return output == expected and input == "Cancel my room."

    def several(replay, calls):
        return {"turns": len(replay.turns), "calls": {"score": len(calls), "comment": "one"}, "skipped": None}

    assert scores(unchanged, same, several, length, length) == {
        "same": 1,
        "turns": 2,
        "calls": 1,
        "length": len(DONE),
        "length_2": len(DONE),
    }


def test_a_minimum_gates_the_case_and_a_missing_score_never_passes():
    def brevity(output):
        return {"score": 0.5, "comment": "Too long."}

    assert desk(min_scores={"brevity": 0.5}).run(unchanged, scorers=brevity).passed
    low = desk(min_scores={"brevity": 0.8}).run(unchanged, scorers=[brevity])
    assert low.status == "FAIL" and "Too long." in low.failures[0]
    misspelled = desk(min_scores={"brevety": 0.1}).run(unchanged, scorers=[brevity])
    assert misspelled.status == "DRIFT" and "the scores are brevity" in misspelled.explain()


@pytest.mark.parametrize(
    "scorer",
    [
        lambda output: 1 / 0,
        lambda output: sys.exit(0),
        lambda output: "good",
        lambda output: None,
        lambda output: float("nan"),
        lambda output: {"score": 1, "error": "no model"},
    ],
)
def test_a_broken_scorer_is_drift(scorer):
    check = desk().run(unchanged, scorers=[scorer])
    assert (check.status, codes(check)) == ("DRIFT", ["scorer_failed"])


def test_a_scorer_that_cannot_be_called_is_refused_at_once():
    with pytest.raises(SuiteError, match="'answer' of the scorer"):
        desk().run(unchanged, scorers=[lambda answer: 1])


def test_scores_are_averaged_over_repeats_and_cases():
    values = iter([1, 0, 1, 1])

    def noisy():
        return next(values)

    report = ReplaySuite([desk(), desk()]).run(unchanged, scorers=[noisy], repeat=2)
    assert [check.scores["noisy"] for check in report.results.values()] == [0.5, 1]
    assert "mean scores: noisy 0.75" in report.explain()


def test_an_assertion_that_declares_replay_sees_every_turn():
    seen = []
    assertions = [
        lambda replay: seen.append(replay.replies),
        lambda a, b, c, replay: seen.append([turn.metadata["source"] for turn in replay.turns]),
        lambda case, replay: seen.append(([call.name for call in replay.turns[2].tool_calls], replay.tokens)),
        lambda c, replay, made: seen.append(replay),
    ]
    assert desk().run(careful, user=agreeing, assertions=assertions).passed
    assert seen == [
        [ASK, "Shall I go ahead?", "It is cancelled."],
        ["recorded", "function", "function"],
        (["cancel"], 0),
        "It is cancelled.",
    ]
    assert desk().run(unchanged, assertions=lambda *_: sys.exit(0)).status == "FAIL"


def test_autoevals():
    from autoevals import ExactMatch, Levenshtein

    assert scores(unchanged, Levenshtein, ExactMatch()) == {"Levenshtein": 1, "ExactMatch": 1}
    assert 0 < scores(careful, Levenshtein())["Levenshtein"] < 1


def test_autoevals_gets_expected_only_where_it_means_that():
    from autoevals import ExactMatch, ValidJSON

    needs_id = {"type": "object", "required": ["id"]}
    scorers = [ValidJSON(), ValidJSON().eval_async, ValidJSON(needs_id), ValidJSON.partial(schema=needs_id)]
    scorers.append(ExactMatch.partial(expected='{"open": true}'))
    given = desk().run(lambda prompt: '{"open": true}', scorers=scorers).scores
    assert list(given.values()) == [1, 1, 0, 0, 1]


def test_numpy_values_are_scores_and_hold_as_assertions():
    import numpy

    values = {"a": numpy.True_, "b": numpy.float32(0.5), "c": numpy.array(2), "d": {"score": numpy.False_}}
    assert scores(unchanged, lambda: values) == {"a": 1, "b": 0.5, "c": 2, "d": 0}
    for value, status in ((numpy.True_, "PASS"), (numpy.False_, "FAIL")):
        assert desk().run(unchanged, assertions=lambda *_, value=value: value).status == status


def test_openevals_and_agentevals():
    from agentevals.trajectory.match import (
        create_async_trajectory_match_evaluator,
        create_trajectory_match_evaluator,
    )
    from openevals.exact import exact_match, exact_match_async

    strict = create_trajectory_match_evaluator(trajectory_match_mode="strict")
    unordered = create_async_trajectory_match_evaluator(trajectory_match_mode="unordered")
    names = ("exact_match", "exact_match_2", "trajectory_strict_match", "trajectory_unordered_match")
    for agent, user, values in (
        (unchanged, "recorded", (1, 1, 1, 1)),
        (careful, agreeing, (0, 0, 0, 1)),
        (careful, "recorded", (0, 0, 0, 0)),
    ):
        given = scores(agent, exact_match, exact_match_async, strict, unordered, user=user)
        assert given == dict(zip(names, values, strict=True))


def test_pydantic_evals():
    from pydantic_evals import evaluators as e

    scorers = (
        e.EqualsExpected(),
        e.Contains("180"),
        e.ToolCorrectness(["cancel"]),
        e.ArgumentCorrectness("cancel", {"booking": "HB-4471"}),
        e.HasMatchingSpan({"name_contains": "cancel"}),
    )
    names = [type(each).__name__ for each in scorers]
    assert scores(unchanged, *scorers, e.MaxDuration(60)) == dict.fromkeys([*names, "MaxDuration"], 1)
    assert scores(careful, *scorers) == dict.fromkeys(names, 0)
