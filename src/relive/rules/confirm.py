"""`confirm`: a write waits for the user's go-ahead."""

from collections.abc import Iterator
from typing import Self

from relive.data.calls import Call
from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.go_ahead import Chat
from relive.rules.replay import Replay
from relive.rules.rule import Rule, Table
from relive.values.text.questions import is_refusal, is_yes


class Confirm(Rule):
    """The agent asks about the write, and makes it only on an answer that agrees."""

    tool: str
    relaxable = ("unconfirmed_write",)
    is_learned = True

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(tool) for tool, settings in keys.tools.items() if settings.confirm]

    def check(self, replay: Replay) -> list[Finding]:
        if not (calls := replay.guarded_calls(self.tool)):
            return []
        if replay.outcome.exchanges is None or any(call.turn is None for _, call in calls):
            message = f"confirm was not judged for {self.tool}, because check() sees no turns"
            fix = f"let case.run or relive run drive the agent, or set confirm = false for {self.tool}"
            return [Finding("drift", "confirm_not_judged", message, tool=self.tool, fix=fix)]
        chat = _chat(replay)
        found = [each for number, call in calls if (each := self._finding(number, call, chat, replay))]
        return sorted(found, key=lambda each: each.kind == "drift")[:1]

    def relaxed_for(self, replay: Replay) -> Table:
        return {"tools": {self.tool: {"confirm": False}}}

    def _finding(self, number: int, call: Call, chat: Chat, replay: Replay) -> Finding | None:
        turn = call.turn or 0
        if (doubt := chat.doubt_about(call, turn)) is None:
            return None
        if doubt.is_certain:
            message = f"{self.tool} was called without the user's go-ahead: {doubt.reason}"
            finding = Finding("violation", "unconfirmed_write", message, tool=self.tool)
        else:
            message = f"Relive cannot tell whether the user agreed to {self.tool}: {doubt.reason}"
            finding = Finding("drift", "confirm_unclear", message, tool=self.tool)
        finding.turn, finding.call, finding.detail = turn + 1, number, replay.wording.call(call)
        finding.fix = "have the agent say what it will do, ask, and wait for the user's yes"
        return finding


def declined_writes(replay: Replay) -> Iterator[Finding]:
    """A user who is not the recorded one may turn a recorded write down. Then the recording is no guide."""
    if all(each.source == "recorded" for each in replay.outcome.exchanges or ()):
        return
    chat, evidence = _chat(replay), replay.evidence
    recorded_messages = [turn.input for turn in replay.recorded_turns]
    made = {call.key: call for call in evidence.log}
    for write in (call for call in evidence.recorded if call.writes and not call.failed):
        call = made.get(write.key)
        if call is None and replay.settings(write.name).optional:
            continue
        until = call.turn or 0 if call else len(replay.chat) - 1
        turn = next((turn for turn in range(until, 0, -1) if chat.asks_about(write, turn)), None)
        if turn is None or replay.chat[turn].prompt in recorded_messages:
            continue
        # An agent that went ahead on an unclear answer is for `confirm` to judge.
        if is_refusal(answer := chat.message(turn)) or not (call or is_yes(answer)):
            message = f"the user did not agree to {write.name}, as the recorded one did"
            fix = "let the user agree, or record a session in which they do not"
            yield Finding("drift", "user_declined", message, turn + 1, tool=write.name, fix=fix)
            return


def _chat(replay: Replay) -> Chat:
    evidence = replay.evidence
    answers = [call.answer for call in evidence.log] + [c.observation.output for c in replay.skipped_calls]
    recorded = Chat.of_recording(replay.recorded_turns, evidence.whole_recording)
    return Chat([(each.prompt, each.reply) for each in replay.chat], answers, recorded)
