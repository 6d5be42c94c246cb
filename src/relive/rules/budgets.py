"""Budgets: how many calls, repeats, tokens and turns a replay may take."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, ClassVar, Self

from relive.data import times
from relive.data.calls import Call, RecordedCall
from relive.data.findings import Finding
from relive.data.recording import Observation, total_usage
from relive.data.settings import CaseKeys, budget_limit
from relive.data.text import text_of
from relive.messages.message import calls_in
from relive.rules.contract import Contract, call_rules, fewest_calls
from relive.rules.replay import Replay
from relive.rules.rule import Rule, Table
from relive.values.display import count
from relive.values.keys import value_key
from relive.verdict.wording import turn_number

# A good agent may try again after an error, and a miss is an error of the recording's making.
_RETRIES = 2
# No two live runs cost quite the same.
_TOKEN_MARGIN = 1.25
_Numbered = list[tuple[int, Call]]


class Budget(Rule):
    """`most` is a number or, where the key allows it, a multiple of what the recording took."""

    most: Any
    key: ClassVar[str]

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        most = getattr(keys, cls.key)
        return [] if most is None or most is False else [cls(most)]

    def taken(self, replay: Replay) -> int:
        """How much of it a replay needs."""
        raise NotImplementedError

    def _allows(self, limit: float, recorded: int) -> str:
        basis = f" ({self.most} the recording's {recorded:,})" if isinstance(self.most, str) else ""
        return f"{self.key} allows {int(limit):,}{basis}"


class MaxCalls(Budget):
    """Tool calls, failed and missed ones too."""

    key = "max_calls"
    relaxable = ("over_max_calls",)

    def check(self, replay: Replay) -> Iterator[Finding]:
        log, recorded = replay.evidence.log, len(replay.evidence.recorded)
        if (limit := budget_limit(self.most, recorded)) is not None and len(log) > limit:
            message = f"the agent made {count(len(log), 'tool call')}; {self._allows(limit, recorded)}"
            yield Finding(
                "violation", "over_max_calls", message, turn_number(log[int(limit)]), int(limit) + 1
            )

    def taken(self, replay: Replay) -> int:
        return len(replay.evidence.log)

    def relaxed_for(self, replay: Replay) -> Table:
        return {self.key: self.taken(replay)}

    def conflicts(self, contract: Contract) -> Iterator[str]:
        owed = contract.owed
        fewest: dict[str, int] = {}
        for entry in call_rules(contract.keys.expect_tools):
            fewest[entry.name] = max(fewest.get(entry.name, 0), fewest_calls(entry))
        needed = len(owed) + sum(max(n - sum(c.name == name for c in owed), 0) for name, n in fewest.items())
        if (limit := budget_limit(self.most, len(contract.recorded) or None)) is not None and needed > limit:
            yield f"max_calls allows {int(limit)}, and the contract requires {needed}; raise max_calls"


class MaxTokens(Budget):
    """Tokens of the model calls that Relive saw."""

    key = "max_tokens"
    relaxable = ("over_max_tokens",)

    def check(self, replay: Replay) -> Iterator[Finding]:
        made, turns = replay.evidence.generations, replay.recorded_turns[replay.outcome.first_turn :]
        recorded = [generation for turn in turns for generation in turn.generations]
        spent, recorded_tokens = tokens_of(made), tokens_of(recorded)
        limit = budget_limit(self.most, recorded_tokens or None)
        # A reply that the recorded model gave costs nothing, and so has no count.
        uncounted = [each for each in made if each.error is None and not tokens_of([each])]
        if limit is None:
            yield _not_counted("the recording has no token count to multiply", "write max_tokens as a number")
        elif spent > limit:
            message = f"the agent used {spent:,} tokens; {self._allows(limit, recorded_tokens)}"
            yield Finding("violation", "over_max_tokens", message)
        elif uncounted and not (replay.evidence.recorded_model and recorded_tokens):
            # A recording with no counts must still pass when it is played against its own case.
            as_recorded = not recorded_tokens and {*map(_reply, uncounted)} <= {*map(_reply, recorded)}
            fix = "have the model report usage; OpenAI streams need stream_options={'include_usage': True}"
            yield _not_counted("a model call reported no token count", fix, drift=not as_recorded)
        elif not made:
            # Where the recording has counts, the model can be seen, and today it may have had no use.
            fix = "if the agent calls a model, use relive.attach so that Relive sees it"
            yield _not_counted("no model call was seen", fix, drift=not recorded_tokens)

    def taken(self, replay: Replay) -> int:
        return tokens_of(replay.evidence.generations)

    def relaxed_for(self, replay: Replay) -> Table:
        return {self.key: round(self.taken(replay) * _TOKEN_MARGIN)}


class MaxTurns(Budget):
    """Messages from the user. A run stops the conversation there."""

    key = "max_turns"

    def check(self, replay: Replay) -> Iterator[Finding]:
        outcome = replay.outcome
        wanted, limit = (
            len(outcome.exchanges or ()) + outcome.was_cut_short,
            budget_limit(self.most, outcome.recorded_messages),
        )
        if limit is not None and wanted > limit:
            turns = f"{count(max(int(limit), 1), 'turn')}; the recording has {outcome.recorded_messages}"
            message = f"the conversation was stopped at max_turns, after {turns}"
            yield Finding("violation", "max_turns", message)

    def conflicts(self, contract: Contract) -> Iterator[str]:
        if (limit := budget_limit(self.most, contract.turns)) is not None and limit < 1:
            yield "max_turns allows no turn; raise it"


class MaxRepeats(Budget):
    """How often an equal read may get an equal answer."""

    key = "max_repeats"
    relaxable = ("over_max_repeats",)
    is_learned = True

    def check(self, replay: Replay) -> Iterator[Finding]:
        reported = set()
        for calls, spare, got in _repeats(replay):
            if len(calls) > self.most + spare and (name := calls[0][1].name) not in reported:
                reported.add(name)
                number, call = calls[self.most + spare]
                message = (
                    f"{replay.wording.call(call)} {got} {len(calls)} times; max_repeats allows {self.most}"
                )
                yield Finding("violation", "over_max_repeats", message, turn_number(call), number, name)

    def taken(self, replay: Replay) -> int:
        return max((len(calls) for calls, _, _ in _repeats(replay)), default=0)

    def relaxed_for(self, replay: Replay) -> Table:
        return {self.key: self.taken(replay)}


class MaxExtraCalls(Budget):
    """How many more calls one read may get in a turn than it has in the whole recording.

    Turns are counted apart, as an agent that reads again in each is no worse for one more question.
    """

    key = "max_extra_calls"
    relaxable = ("over_max_extra_calls",)

    def check(self, replay: Replay) -> Iterator[Finding]:
        reported = set()
        for name, calls, recorded in _reads_by_turn(replay):
            if len(calls) > recorded + self.most and name not in reported:
                reported.add(name)
                number, call = calls[recorded + self.most]
                message = (
                    f"{name} was called {count(len(calls), 'time')} in one turn; the recording has "
                    f"{count(recorded, 'call')} of it, and max_extra_calls allows {self.most} more"
                )
                yield Finding("violation", "over_max_extra_calls", message, turn_number(call), number, name)

    def taken(self, replay: Replay) -> int:
        return max([0, *(len(calls) - recorded for _, calls, recorded in _reads_by_turn(replay))])


def _reads_by_turn(replay: Replay) -> Iterator[tuple[str, _Numbered, int]]:
    """One read's calls in one turn, with the number that a whole recording has of it."""
    evidence = replay.evidence
    by_turn: dict[tuple[str, int | None], _Numbered] = defaultdict(list)
    for number, call in enumerate(evidence.log if evidence.recording else (), 1):
        if not call.writes and not _is_unanswered(call):
            by_turn[call.name, call.turn].append((number, call))
    for (name, _), calls in by_turn.items():
        yield name, calls, max((len(each.get(name, ())) for each in evidence.by_tool), default=0)


def tokens_of(generations: list[Observation]) -> int:
    return total_usage(generations).get("total", 0)


def repeat_key(call: Call | RecordedCall, answer: Any, error: str | None) -> Hashable:
    """Equal for a read that is a repeat. Where every argument is ignored, as a thought is, they count."""
    return (call.name, value_key(call.fields or call.arguments), value_key(answer), error)


def _repeats(replay: Replay) -> Iterator[tuple[_Numbered, int, str]]:
    """Each group of equal reads, with the tries that it gets beyond the limit, and what it got."""
    groups: dict[Hashable, _Numbered] = defaultdict(list)
    for number, call in enumerate(replay.evidence.log, 1):
        if not call.writes and call.arguments is not None:
            error = None if call.served == "miss" else call.error
            groups[_is_unanswered(call), repeat_key(call, call.answer, error)].append((number, call))
    for calls in groups.values():
        if not _is_unanswered(calls[0][1]):
            yield calls, 0, "got the same answer"
        else:
            # One for each model call. Retries that the agent's code makes by itself are no loop.
            starts = sorted(
                times.to_nanos(each.start_time) for each in replay.evidence.generations if each.start_time
            )
            asked = {bisect(starts, call.start_nanos): (number, call) for number, call in calls}
            yield list(asked.values()), _RETRIES, "was asked in vain"


def _is_unanswered(call: Call) -> bool:
    return call.served == "miss" and not call.finished


def _reply(generation: Observation) -> tuple[str, ...]:
    return (text_of(generation.output) or "", *(call.name for call in calls_in(generation.output)))


def _not_counted(reason: str, fix: str, *, drift: bool = True) -> Finding:
    message = f"max_tokens was not judged: {reason}"
    return Finding("drift" if drift else "warning", "tokens_not_counted", message, fix=fix, cause=message)
