"""`max_calls` and `max_tokens`."""

from collections.abc import Iterator
from typing import Any

from relive.data.findings import Finding
from relive.data.recording import Observation, total_usage
from relive.data.settings import budget_limit
from relive.data.text import text_of
from relive.messages.message import calls_in
from relive.rules.review import Review
from relive.values.display import count
from relive.verdict.wording import turn_number


def call_budget(review: Review) -> Iterator[Finding]:
    budget, log, recorded = review.keys.max_calls, review.evidence.log, len(review.evidence.recorded)
    if (limit := budget_limit(budget, recorded)) is not None and len(log) > limit:
        first_over = int(limit)
        yield Finding(
            "violation",
            "over_max_calls",
            f"the agent made {count(len(log), 'tool call')}; "
            f"{_allowed('max_calls', budget, limit, recorded)}",
            turn_number(log[first_over]),
            first_over + 1,
            cause="the agent made more tool calls than max_calls allows",
        )


def token_budget(review: Review) -> Iterator[Finding]:
    budget, evidence = review.keys.max_tokens, review.evidence
    if budget is None or budget is False:
        return
    turns = evidence.recording.traces[review.outcome.first_turn :] if evidence.recording else []
    recorded = [generation for turn in turns for generation in turn.generations]
    spent, recorded_tokens = _tokens(evidence.generations), _tokens(recorded)
    limit = budget_limit(budget, recorded_tokens or None)
    # A reply that the recorded model gave costs nothing, and so has no count.
    uncounted = [each for each in evidence.generations if each.error is None and not _tokens([each])]
    if limit is None:
        yield _not_judged("the recording has no token count to multiply", "write max_tokens as a number")
    elif spent > limit:
        message = f"the agent used {spent:,} tokens; {_allowed('max_tokens', budget, limit, recorded_tokens)}"
        cause = "the agent used more tokens than max_tokens allows"
        yield Finding("violation", "over_max_tokens", message, cause=cause)
    elif uncounted:
        if not (evidence.recorded_model and recorded_tokens):
            # A recording with no counts must still pass when it is played against its own case.
            as_recorded = not recorded_tokens and {*map(_reply, uncounted)} <= {*map(_reply, recorded)}
            fix = "have the model report usage; OpenAI streams need stream_options={'include_usage': True}"
            yield _not_judged("a model call reported no token count", fix, drift=not as_recorded)
    elif not evidence.generations:
        # Where the recording has counts, Relive can see this agent's model, and today it may have had no use.
        fix = "if the agent calls a model, use relive.attach so that Relive sees it"
        yield _not_judged("no model call was seen", fix, drift=not recorded_tokens)


def _tokens(generations: list[Observation]) -> int:
    return total_usage(generations).get("total", 0)


def _reply(generation: Observation) -> tuple[str, ...]:
    return (text_of(generation.output) or "", *(call.name for call in calls_in(generation.output)))


def _allowed(key: str, budget: Any, limit: float, recorded: int) -> str:
    basis = f" ({budget} the recording's {recorded:,})" if isinstance(budget, str) else ""
    return f"{key} allows {int(limit):,}{basis}"


def _not_judged(reason: str, fix: str, *, drift: bool = True) -> Finding:
    message = f"max_tokens was not judged: {reason}"
    return Finding("drift" if drift else "warning", "tokens_not_counted", message, fix=fix, cause=message)
