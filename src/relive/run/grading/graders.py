"""Putting a finished conversation before the case's judge and the run's scorers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from relive.data.findings import Finding
from relive.rules.decisions.rule import comparison
from relive.run.attempt import Attempt
from relive.run.grading.judging import judgements, says_the_same
from relive.run.grading.replay_view import ReplayView
from relive.run.grading.scorers import Scored, Scorer
from relive.run.llm.asking import Llm
from relive.run.own_code import OwnCode
from relive.run.transcripts.chat import Transcript
from relive.values.exceptions import message_of
from relive.values.paths import field_of, spell


class _Reworded(NamedTuple):
    name: str
    recorded: str
    new: str
    turn: int | None
    tool: str | None = None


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
        for text in (*_rewordings(attempt), *_reworded_decisions(attempt)):
            same, reason = says_the_same(text.recorded, text.new, llm, attempt.redactor())
            if same:
                continue
            if same is None:
                cause = f"llm gave no verdict on the reworded {text.name}"
                finding = Finding("drift", "rewording_not_judged", cause, detail=reason, cause=cause)
            else:
                cause = f"llm finds that the {text.name} says something else than in the recording"
                message = f"{cause}: {reason}" if reason else cause
                code = "changed_meaning" if text.tool else "changed_decision"
                finding = Finding("violation", code, message, cause=cause)
            finding.tool, finding.turn = text.tool, None if text.turn is None else text.turn + 1
            attempt.grades.failures.append(finding)


def _rewordings(attempt: Attempt) -> Iterator[_Reworded]:
    for call in attempt.stubs.log:
        if call.reworded:
            rules = attempt.stubs.world.rules(call.name)
            given = rules.fields(call.arguments or {}, call.defaults or {})
            for place, recorded, new in rules.prose_pairs(call.fields or {}, given):
                if recorded != new:
                    name = f"{spell(field_of(place))} of {call.name}"
                    yield _Reworded(name, recorded, new, call.turn, call.name)


def _reworded_decisions(attempt: Attempt) -> Iterator[_Reworded]:
    compared = comparison(attempt.replay())
    for old, new, found in compared.changes if compared else ():
        for text, changes in found.prose:
            if not changes.wrong and text.path not in found.reasoning:
                name = f"{spell(field_of(text.path)) or 'text'} of {old.title}"
                yield _Reworded(name, text.old, text.new, new.turn)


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
