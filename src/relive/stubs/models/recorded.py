"""`model="recorded"`: answering one replay's model calls, and saying how they drifted."""

import threading
from collections.abc import Container, Hashable, Sequence
from functools import partial
from typing import Any

from relive.capture.scope import ModelAnswer, RunningReplay
from relive.data.errors import StubMissError
from relive.data.findings import Finding, Kind
from relive.data.history import Message
from relive.data.recording import FRAMEWORK_KEY, Observation
from relive.stubs.models.left_out import only_retells
from relive.stubs.models.matcher import Matcher
from relive.stubs.models.replies import RecordedReplies, Reply, empty_reply
from relive.stubs.models.request_diff import RequestChange
from relive.stubs.models.requests import ModelRequest, comparable
from relive.values.diff import ABSENT
from relive.values.display import as_text, count
from relive.values.plain import fresh

RUN_ACCEPT = "run relive accept"
"""How a user makes a meant change the new recording."""
_FIX = f"if the change is meant, {RUN_ACCEPT}, which tests it with the live model and records it"
_FIX_PROMPT = (
    "if a date or an id there changes by itself, set ignore_in_prompt, which relive update --repeat 3 "
    f"proposes; {_FIX}"
)
_FIX_TEMPLATE = (
    "the turn's input already has the agent's template around it; "
    "set the case's prompt to what the user said, or mark the turns with relive.record"
)
_MOST_MESSAGE_FINDINGS = 3
_MOST_EMPTY_REPLIES = 25


class RecordedModel:
    def __init__(self, replay: RunningReplay, ignored: Sequence[str]) -> None:
        self._replay = replay
        self._replies = RecordedReplies(replay.recording, replay.bind_secrets, replay.start_turn, ignored)
        self._matcher = Matcher([self._replies], is_shared=False)
        self._reported: set[Hashable] = set()
        self._message_findings = 0
        self._empty_replies = 0
        self._lock = threading.RLock()

    def answer(
        self,
        model: str | None,
        messages: list[Message],
        request: dict[str, Any],
        source: str,
        after: Observation | None = None,
    ) -> ModelAnswer:
        """The recorded reply to a request, or an empty final one.

        `after` is the recorded call whose tools Relive has answered. The request is then its own work.
        """
        asked = ModelRequest.of(
            model, (comparable(each, self._replies.ignored) for each in messages), request, source
        )
        with self._lock:
            if after is None:
                reply = self._find(self._replies.as_compared(asked))
            elif reply := self._replies.following(after):
                reply.matched = True
            else:
                return self._last_words(after)
            if reply is not None:
                reply.times_served += 1
                return ModelAnswer(fresh(reply.message) or empty_reply(), reply.generation)
            self._empty_replies += 1
            if self._empty_replies > _MOST_EMPTY_REPLIES:
                message = f"the agent kept calling the model after {_MOST_EMPTY_REPLIES} empty replies"
                self.note("drift", "endless_model_calls", message)
                raise StubMissError(message)
            # Pydantic AI takes a blank as a final reply, but retries an empty one.
            blank = {"content": " "} if request.get(FRAMEWORK_KEY) == "pydantic-ai" else {}
            return ModelAnswer(empty_reply() | blank)

    def _last_words(self, after: Observation) -> ModelAnswer:
        """The recorded agent did not go back to its model, and made its reply of the tool's answer."""
        turn = next(each.turn for each in self._replies.all if each.generation is after)
        return ModelAnswer(
            {"role": "assistant", "content": as_text(self._replay.recording.traces[turn].output)}
        )

    def leave_out(self, tool: str) -> None:
        with self._lock:
            self._replies.leave_out(tool)

    def is_over_http(self, framework: str, model: str) -> bool:
        """Whether the recording has its requests as they were sent, and not as the adapter saw them."""
        calls = [each.generation for each in self._replies.all]
        is_sent = any((each.request or {}).get(FRAMEWORK_KEY) == framework != each.name for each in calls)
        return is_sent and not any((each.name, each.model) == (framework, model) for each in calls)

    def untested(self, stopped: Container[int] = ()) -> Finding | None:
        """The recorded calls that the agent has left out, up to the turn that it has reached."""
        replies = [each for each in self._replies.all if each.turn not in stopped]
        reached = self._replay.turn
        if reached is None:
            reached = max(
                (each.turn for each in replies if each.times_served), default=self._replay.start_turn
            )
        owed = [each for each in replies if each.turn <= reached and not each.in_tool and each.message]
        if not self._replay.generations:
            message = "the agent made no model call that Relive could see, so no recorded reply was tested"
            fix = "if it has a model, call it through an API that Relive reads, or use relive.attach"
            return Finding(
                "drift" if owed else "warning", "unused_model_calls", message, fix=fix, cause=message
            )
        if unused := [reply for reply in owed if not reply.times_served]:
            message = f"the agent left out {count(len(unused), 'model call')} of the {len(owed)} recorded"
            cause = "the agent makes fewer model calls than the recording"
            return Finding("drift", "unused_model_calls", message, unused[0].turn + 1, fix=_FIX, cause=cause)
        return None

    def note(self, kind: Kind, code: str, message: str, detail: str | None = None, fix: str = _FIX) -> None:
        """Report it once, however many later calls repeat it."""
        if self._is_new((message, detail)):
            turn = None if self._replay.turn is None else self._replay.turn + 1
            self._replay.note(Finding(kind, code, message, turn, detail=detail, fix=fix, cause=message))

    def _find(self, asked: ModelRequest) -> Reply | None:
        if not self._replies.all:
            fix = f"{RUN_ACCEPT} to get them"
            self.note("drift", "no_recorded_model", "the recording has no model replies to give", fix=fix)
            return None
        match = self._matcher.match(asked, self._replay.turn)
        self._report([each for each in match.differences if not self._is_relives_doing(each, match.reply)])
        if match.kind in ("repeated", "none"):
            last_message = RequestChange(("",), ABSENT, asked.messages[-1] if asked.messages else ABSENT)
            message = "the agent made a model call that the recording lacks"
            if self._is_new(message):
                self.note("drift", "extra_model_call", message, self._detail(last_message))
        if match.kind == "past_the_end" and not self._asks_for_its_reply(asked):
            return None
        return match.reply and self._checked(match.reply)

    def _asks_for_its_reply(self, asked: ModelRequest) -> bool:
        """An agent may always ask a second time after its tools, as Relive has just done for it."""
        return bool(self._replies.left_out and asked.messages and asked.messages[-1].role == "assistant")

    def _is_relives_doing(self, change: RequestChange, reply: Reply | None) -> bool:
        """Whether it comes of the calls that the agent never got."""
        if not (left_out := self._replies.left_out) or not change.in_conversation:
            return False
        if reply and change.old is ABSENT and self._replies.has_dropped(reply, change.new):
            return True
        return only_retells(
            change, partial(self._replay.model_traffic.recorded_use.is_retold, names=left_out)
        )

    def _checked(self, reply: Reply) -> Reply:
        fix = f"{RUN_ACCEPT}, which records the model's input and output"
        if reply.message is None and reply.generation.error is None:
            self.note("drift", "model_reply_not_captured", "a model reply is not in the recording", fix=fix)
        elif self._replies.request_of(reply).messages is None:
            message = "the recording lacks a model call's messages, so they were not compared"
            self.note("warning", "model_request_not_captured", message, fix=fix)
        return reply

    def _report(self, found: list[RequestChange]) -> None:
        for difference in found:
            # Every later request repeats a changed message, and a prompt may change anew for each call.
            side = difference.new if difference.old is ABSENT else difference.old
            identity = side.key if difference.in_conversation else difference.part
            if not self._is_new(identity):
                continue
            self._message_findings += difference.in_conversation
            if not difference.in_conversation or self._message_findings <= _MOST_MESSAGE_FINDINGS:
                detail = self._detail(difference)
                may_vary = difference.in_system_prompt and any(map(str.isdigit, detail))
                fix = _FIX_TEMPLATE if _is_wrapped_twice(difference) else _FIX_PROMPT if may_vary else _FIX
                self.note("drift", "model_request", difference.summary, detail, fix)

    def _detail(self, change: RequestChange) -> str:
        return change.detail(self._replies.bind, self._replay.mask)

    def _is_new(self, identity: Hashable) -> bool:
        is_new = identity not in self._reported
        self._reported.add(identity)
        return is_new


def _is_wrapped_twice(change: RequestChange) -> bool:
    """A recording of the model's traffic has each message as the agent's template left it."""
    if not change.in_conversation or ABSENT in (change.old, change.new) or change.new.role != "user":
        return False
    old, new = (side.value.get("text", "") for side in (change.old, change.new))
    before, found, after = new.partition(old) if old else ("", "", "")
    return bool(found and before + after) and old.startswith(before) and old.endswith(after)
