"""The user's side of a conversation: who speaks next, for how long, and at what recorded time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import structs

from relive.data.findings import Finding, ReplayCheck
from relive.data.settings import budget_limit
from relive.run.attempt import Attempt
from relive.run.llm.asking import Llm
from relive.run.options import RunOptions
from relive.run.own_code import OwnCode
from relive.run.transcripts.turns import asks_question, words_of
from relive.run.users.user import User, UserError, UserMessage
from relive.suites.start import turn_messages
from relive.values.display import count
from relive.values.plain import fresh
from relive.verdict.status import decide

if TYPE_CHECKING:
    from relive.run.users.mistakes import UserMistakes


class TurnTaking:
    def __init__(
        self, attempt: Attempt, options: RunOptions, public_case: object, own: OwnCode, llm: Callable[[], Llm]
    ) -> None:
        self._attempt = attempt
        self._own = own
        self._recorded = attempt.recorded_turns
        self.is_scripted = options.user == "recorded"
        self._mistakes: UserMistakes | None = None
        """Only for the simulated user."""
        self._position = 0
        self._sent: set[int | None] = {0}
        self._user: User | None = None
        """Without one, the recorded messages are sent whatever the agent replies."""
        if callable(function := options.user):
            from relive.run.users.function import FunctionUser

            self._user = FunctionUser(
                self._recorded, lambda: own.call(function, public_case, self._history())
            )
        elif not self.is_scripted:
            from relive.run.users import mistakes
            from relive.run.users.simulated import SimulatedUser

            last = max((call.turn for call in attempt.stubs.world.own.calls if not call.fetched), default=-1)
            self._mistakes = mistakes.UserMistakes(self._recorded, attempt.loaded.start, last)
            history = attempt.loaded.history
            self._user = SimulatedUser(self._recorded, history, llm(), attempt.redactor)

    def next_message(self) -> UserMessage | None:
        """None ends the conversation. A limit or a failure that ends it is noted on the attempt."""
        attempt = self._attempt
        if not attempt.exchanges:
            return self._recorded_message(0)
        message = self._ask(self._user) if self._user else self._recorded_message(len(attempt.exchanges))
        stubs = attempt.stubs
        if message is not None and self._mistakes:
            has_written = any(call.writes is not False for call in stubs.log)
            self._mistakes.sent(message, attempt.exchanges, after_write=has_written)
        if message is None or self._is_out_of_turns():
            return None
        if stubs.model == "recorded" and stubs.generations and len(attempt.exchanges) >= len(self._recorded):
            problem = "the conversation went on past the recording, where the recorded model has no reply"
            stubs.note(Finding("drift", "extra_model_call", problem, fix="use the live model", cause=problem))
        self._sent.add(message.position)
        self._set_clock(message)
        return message

    def weigh_user(self, check: ReplayCheck) -> None:
        """Say what part the user may have had in a failure."""
        if self._mistakes:
            check.status, check.findings = decide(self._mistakes.excuse(check.findings), has_drifted=False)
        else:
            check.findings = self._explain_omissions(check.findings)

    def _explain_omissions(self, findings: list[Finding]) -> list[Finding]:
        """Where the recorded user left a question unanswered, the agent may have been about to do its job."""
        if not (self.is_scripted and self._asked_instead_of_acting()):
            return findings
        said = "the recorded messages ran out while the agent was asking a question"
        fix = "let a user answer it, with --user simulated"
        return [
            structs.replace(
                each,
                detail=f"{each.detail}\n{said}" if each.detail else said,
                fix=f"{fix}; or {each.fix}" if each.fix else fix,
            )
            if each.kind == "omission" and not each.excused
            else each
            for each in findings
        ]

    def _asked_instead_of_acting(self) -> bool:
        """Whether the last reply is a question where the recorded agent did its work and reported it."""
        attempt = self._attempt
        if not attempt.exchanges or len(attempt.exchanges) < len(self._recorded):
            return False
        reply, recorded = attempt.exchanges[-1].reply, self._recorded[-1].reply
        says_the_same = bool(words_of(recorded)) and words_of(recorded) in words_of(reply)
        if says_the_same or asks_question(recorded) or not asks_question(reply):
            return False
        evidence, turn = attempt.evidence(), attempt.loaded.start + len(self._recorded) - 1
        work = {call.name for call in evidence.recorded if call.turn == turn}
        return bool(work) and not any(call.turn == turn and call.name in work for call in evidence.log)

    def _recorded_message(self, position: int) -> UserMessage | None:
        if position >= len(self._recorded):
            return None
        return UserMessage(self._recorded[position].message, position=position)

    def _ask(self, user: User) -> UserMessage | None:
        try:
            with self._own.turn_of("the user"):
                message = user.next_message(self._attempt.exchanges)
        except UserError as error:
            turn = self._attempt.loaded.start + len(self._attempt.exchanges) + 1
            self._attempt.stubs.note(Finding("drift", "user_failed", str(error), turn))
            if self._mistakes:
                self._mistakes.failed(self._attempt.exchanges)
            return None
        if message is None and self._mistakes:
            self._mistakes.ended(self._attempt.exchanges)
            self._note_early_end()
        return message

    def _note_early_end(self) -> None:
        """A model that leaves too soon must not pass what it never put to the test."""
        attempt = self._attempt
        if len(attempt.exchanges) >= len(self._recorded):
            return
        evidence, start = attempt.evidence(), attempt.loaded.start
        called = {call.name for call in evidence.log}
        owed = {call.turn - start for call in evidence.recorded}
        reached = {call.turn - start for call in evidence.recorded if call.name in called}
        if untested := sorted((owed - reached - self._sent) & set(range(len(self._recorded)))):
            unsent = (
                f"recorded message {start + untested[0] + 1} was not sent, and none of its calls were made"
            )
            attempt.unchecked.append(
                Finding("drift", "user_ended_early", f"the simulated user ended early: {unsent}")
            )

    def _history(self) -> list[Any]:
        history = self._attempt.loaded.history
        for each in self._attempt.exchanges:
            history += turn_messages(fresh(each.prompt), each.reply)
        return history

    def _is_out_of_turns(self) -> bool:
        attempt, recorded = self._attempt, len(self._recorded)
        budget = budget_limit(attempt.loaded.keys.max_turns, recorded)
        if len(attempt.exchanges) + 1 <= (2 * recorded + 4 if budget is None else budget):
            return False
        attempt.was_cut_short = True
        if budget is None:
            turns = count(len(attempt.exchanges), "turn")
            message = (
                f"the conversation was stopped at max_turns, after {turns}; the recording has {recorded}"
            )
            # Nobody set this limit, and it may be the user that never ends.
            fix = "see whether the agent or the user goes in circles, or raise max_turns"
            # A simulator that went in circles may never have asked for what the agent left out.
            is_simulated = any(each.source == "simulated" for each in attempt.exchanges)
            findings = attempt.notes if is_simulated else attempt.unchecked
            findings.append(Finding("drift", "max_turns", message, fix=fix))
        return True

    def _set_clock(self, message: UserMessage) -> None:
        """A new message stands for the next recorded one, unless it answers an added question."""
        if message.position is not None:
            self._position = message.position
        elif not asks_question(self._attempt.exchanges[-1].reply) or asks_question(
            self._recorded[self._position].reply
        ):
            self._position = min(self._position + 1, len(self._recorded) - 1)
        self._attempt.stubs.clock_turn = self._attempt.loaded.start + self._position
