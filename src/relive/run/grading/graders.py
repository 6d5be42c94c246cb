"""Putting a finished conversation before the case's judge and the run's scorers."""

from collections.abc import Iterator
from typing import Any

from relive.data.calls import Call
from relive.data.findings import Finding
from relive.run.attempt import Attempt
from relive.run.grading.judging import judgements, says_the_same
from relive.run.grading.replay_view import ReplayView
from relive.run.grading.scorers import Scored, Scorer
from relive.run.llm.asking import Llm
from relive.run.own_code import OwnCode
from relive.run.transcript import Transcript
from relive.values.exceptions import message_of
from relive.values.paths import field_of, spell


def ask_judge(attempt: Attempt, llm: Llm, own: OwnCode) -> None:
    loaded, replay, grades = attempt.loaded, ReplayView(attempt), attempt.grades
    earlier = Transcript(loaded.recording.traces[: loaded.start]).messages
    recorded, replayed = earlier + replay.recorded_messages, earlier + replay.messages
    with own.turn_of("the judge"):
        for judgement in judgements(loaded.keys.judge, recorded, replayed, llm, attempt.redactor()):
            grades.judgements.append(judgement)


def ask_about_rewordings(attempt: Attempt, llm: Llm, own: OwnCode) -> None:
    """Texts with the same facts can still say different things. The model can only add a finding."""
    with own.turn_of("the judge"):
        for call, name, recorded, new in _rewordings(attempt):
            same, reason = says_the_same(recorded, new, llm, attempt.redactor())
            if same:
                continue
            if same is None:
                cause = f"llm gave no verdict on the reworded {name} of {call.name}"
                finding = Finding("drift", "rewording_not_judged", cause, detail=reason, cause=cause)
            else:
                cause = f"llm finds that the {name} of {call.name} says something else than in the recording"
                message = f"{cause}: {reason}" if reason else cause
                finding = Finding("violation", "changed_meaning", message, cause=cause)
            finding.tool, finding.turn = call.name, None if call.turn is None else call.turn + 1
            attempt.grades.failures.append(finding)


def _rewordings(attempt: Attempt) -> Iterator[tuple[Call, str, str, str]]:
    """Each reworded text's call and argument, with the recorded words and the new ones."""
    for call in attempt.stubs.log:
        if call.reworded:
            rules = attempt.stubs.world.rules(call.name)
            given = rules.fields(call.arguments or {}, call.defaults or {})
            for place, recorded, new in rules.prose_pairs(call.fields or {}, given):
                if recorded != new:
                    yield call, spell(field_of(place)), recorded, new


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
