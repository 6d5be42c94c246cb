"""From a replay and its rules to a result."""

from relive.data.findings import Finding, ReplayCheck, Status, TraceDiff
from relive.rules.conduct import conduct
from relive.rules.drift import world_findings
from relive.rules.relayed_replies import changed_replies
from relive.rules.replay import Replay
from relive.rules.rule import Rule
from relive.rules.wrapped_replies import readings
from relive.values.display import as_text
from relive.values.plain import freeze
from relive.verdict.status import decide

_OUTPUT_WIDTH = 2000


def weigh(rules: list[Rule], replay: Replay) -> tuple[Status, list[Finding]]:
    of_world, has_drifted = world_findings(rules, replay)
    in_words = list(readings(replay)) if any(rule.reads_words for rule in rules) else []
    broken = [
        finding
        for rule in rules
        for finding in _first_findings(rule, in_words if rule.reads_words else [replay])
    ]
    return decide([*of_world, *conduct(replay), *broken, *changed_replies(replay)], has_drifted=has_drifted)


def _first_findings(rule: Rule, replays: list[Replay]) -> list[Finding]:
    return next(filter(None, (list(rule.check(each)) for each in replays)), [])


def result_of(name: str, rules: list[Rule], replay: Replay) -> ReplayCheck:
    status, findings = weigh(rules, replay)
    redactor, replies, grades = replay.wording.redactor, replay.outcome.replies, replay.grades
    return ReplayCheck(
        name,
        status,
        redactor.value(findings) if findings else [],
        TraceDiff([row.step for row in replay.rows]),
        redactor.text(as_text(freeze(replies[-1])) if replies else "")[:_OUTPUT_WIDTH] or None,
        len(replay.evidence.log),
        extra_writes=_extra_writes(replay),
        judgements=redactor.value(grades.judgements) if grades.judgements else [],
        scores={redactor.text(score): value for score, value in grades.scores.items()},
    )


def _extra_writes(replay: Replay) -> list[str]:
    writes = (call for call in replay.evidence.log if call.writes)
    return sorted(
        {call.name for call in writes if call.source is None or replay.settings(call.name).optional}
    )
