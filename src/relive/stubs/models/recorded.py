"""`model="recorded"`: answering one replay's model calls, and saying how they drifted."""

import threading
from collections.abc import Hashable
from typing import Any

from relive.capture.leases import Lease
from relive.capture.model_calls import begin_model_call
from relive.capture.scope import ModelAnswer, RunningReplay
from relive.data.errors import StubMissError
from relive.data.findings import Finding, Kind
from relive.data.history import Message
from relive.messages.apis.api import Api, Body, Wire
from relive.stubs.models.matcher import Matcher
from relive.stubs.models.replies import RecordedReplies, Reply, empty_reply
from relive.stubs.models.request_diff import RequestChange
from relive.stubs.models.requests import ModelRequest, comparable
from relive.values.diff import ABSENT
from relive.values.display import count
from relive.values.plain import fresh

RUN_ACCEPT = "run relive accept"
"""How a user makes a meant change the new recording."""
_FIX = f"if the change is meant, {RUN_ACCEPT}, which tests it with the live model and records it"
_MOST_MESSAGE_FINDINGS = 3
_MOST_EMPTY_REPLIES = 25


class RecordedModel:
    def __init__(self, replay: RunningReplay) -> None:
        self._replay = replay
        self._replies = RecordedReplies(replay.recording, replay.bind_secrets, replay.start_turn)
        self._matcher = Matcher([self._replies], is_shared=False)
        self._reported: set[Hashable] = set()
        self._message_findings = 0
        self._empty_replies = 0
        self._lock = threading.RLock()

    def answer(
        self, model: str | None, messages: list[Message], request: dict[str, Any], source: str
    ) -> ModelAnswer:
        """The recorded reply to a request, or an empty final one."""
        asked = ModelRequest.of(model, map(comparable, messages), request, source)
        with self._lock:
            reply = self._find(asked)
            if reply is not None:
                reply.times_served += 1
                return ModelAnswer(fresh(reply.message) or empty_reply(), reply.generation)
            self._empty_replies += 1
            if self._empty_replies > _MOST_EMPTY_REPLIES:
                message = f"the agent kept calling the model after {_MOST_EMPTY_REPLIES} empty replies"
                self.note("drift", "endless_model_calls", message)
                raise StubMissError(message)
            return ModelAnswer(empty_reply())

    def respond(self, api: Api, body: Body) -> Wire:
        """The same for an agent in another process: `ModelServer(stubs.recorded_model.respond)`."""
        try:
            with Lease(lambda: self._replay):
                call = begin_model_call(body.get("model"), *api.read_request(body), source=api.name)
        except StubMissError as error:
            return api.refuse(400, f"Relive: {error}", "relive_refused")
        assert call is not None and call.recorded is not None
        return api.replay(call.recorded_call, call.recorded, body)

    def untested(self) -> Finding | None:
        """The recorded calls that the agent has left out, up to the turn that it has reached."""
        replies = self._replies.all
        reached = self._replay.turn
        if reached is None:
            reached = max(
                (each.turn for each in replies if each.times_served), default=self._replay.start_turn
            )
        owed = [each for each in replies if each.turn <= reached and not each.in_tool and each.message]
        if not self._replay.generations:
            message = "the agent made no model call that Relive could see, so no recorded reply was tested"
            fix = "if it has a model, call it through an openai or anthropic client, or use relive.attach"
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
        if (message, detail) not in self._reported:
            self._reported.add((message, detail))
            turn = None if self._replay.turn is None else self._replay.turn + 1
            self._replay.note(Finding(kind, code, message, turn, detail=detail, fix=fix, cause=message))

    def _find(self, asked: ModelRequest) -> Reply | None:
        if not self._replies.all:
            fix = f"{RUN_ACCEPT} to get them, and record with relive.capture_models() or relive.attach"
            self.note("drift", "no_recorded_model", "the recording has no model replies to give", fix=fix)
            return None
        match = self._matcher.match(asked, self._replay.turn)
        self._report(match.differences)
        if match.kind in ("repeated", "none"):
            last_message = RequestChange(("",), ABSENT, asked.messages[-1] if asked.messages else ABSENT)
            message = "the agent made a model call that the recording lacks"
            self._once(message, "extra_model_call", message, self._detail(last_message))
        return self._checked(match.reply) if match.reply and match.kind != "past_the_end" else None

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
            if identity in self._reported:
                continue
            self._message_findings += difference.in_conversation
            if not difference.in_conversation or self._message_findings <= _MOST_MESSAGE_FINDINGS:
                self._once(identity, "model_request", difference.summary, self._detail(difference))

    def _detail(self, change: RequestChange) -> str:
        return change.detail(self._replies.bind, self._replay.mask)

    def _once(self, identity: Hashable, code: str, message: str, detail: str) -> None:
        if identity not in self._reported:
            self._reported.add(identity)
            self.note("drift", code, message, detail)
