"""Putting a finished conversation before the case's judge and the run's scorers."""

from typing import Any

from relive.data.findings import Finding
from relive.run.attempt import Attempt
from relive.run.grading.judging import judgements
from relive.run.grading.replay_view import ReplayView
from relive.run.grading.scorers import Scored, Scorer
from relive.run.llm.asking import Llm
from relive.run.own_code import OwnCode
from relive.run.transcript import Transcript
from relive.values.exceptions import message_of


def ask_judge(attempt: Attempt, llm: Llm, own: OwnCode) -> None:
    loaded, replay, grades = attempt.loaded, ReplayView(attempt), attempt.grades
    earlier = Transcript(loaded.recording.traces[: loaded.start]).messages
    recorded, replayed = earlier + replay.recorded_messages, earlier + replay.messages
    with own.turn_of("the judge"):
        for judgement in judgements(loaded.keys.judge, recorded, replayed, llm, attempt.redactor()):
            grades.judgements.append(judgement)


def run_scorers(attempt: Attempt, scorers: list[Scorer], public_case: Any, own: OwnCode) -> None:
    loaded, exchanges, grades = attempt.loaded, attempt.exchanges, attempt.grades
    expected = loaded.recording.final_output() if loaded.keys.expected is None else loaded.keys.expected
    for scorer in scorers:
        scored = Scored(public_case, ReplayView(attempt), exchanges[0].prompt, exchanges[-1].reply, expected)
        with own.turn_of(f"the scorer {scorer.name}"):
            try:
                for score in scorer.scores(scored, own.call):
                    grades.add_score(score.name, score.value, score.reason)
            except Exception as error:
                cause, detail = f"the scorer {scorer.name} failed", message_of(error)
                message = f"{cause}: {type(error).__name__}: {detail}".removesuffix(": ")
                grades.failures.append(Finding("drift", "scorer_failed", message, cause=cause))
