"""A replay's requests to the model. Relive answers there the calls that the agent has no stub for."""

import inspect
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from relive.capture.http.handling import Send, Wait, sending
from relive.capture.http.watch import note_response
from relive.capture.model_calls import begin_http_call, enclosing_call
from relive.capture.scope import current
from relive.data.errors import StubMissError
from relive.data.findings import Finding
from relive.data.recording import Observation
from relive.messages.apis import api_named
from relive.messages.apis.api import Body, ModelReply, Wire, answer_text
from relive.messages.apis.background import HeldResponses
from relive.messages.apis.traffic import ChatRequest, is_providers_fault, outcome_of
from relive.messages.asked.offers import forced_tools, may_have_tools, offered_tools
from relive.messages.message import ChatMessage, ToolCall, assistant_reply, calls_in
from relive.stubs.models import earlier_replays
from relive.stubs.models.accounting import Accounting
from relive.stubs.models.hidden_history import HiddenHistory
from relive.stubs.models.recorded_use import RecordedUse
from relive.stubs.models.tool_stubs import ToolStubs
from relive.values.keys import same

_SPARE_ROUNDS = 25


class _Progress(Struct):
    """How far Relive has got with one request of the agent's."""

    asked: ChatRequest
    hidden: list[Any] = []
    """The calls and answers so far, as items of the conversation."""
    rounds: int = 0
    recorded: Observation | None = None
    """Under the recorded model, the call whose tool calls were answered last."""


class ModelTraffic:
    def __init__(self, stubs: ToolStubs) -> None:
        self.held = HeldResponses()
        self._stubs = stubs
        self.accounting = Accounting(stubs)
        self.recorded_use = RecordedUse(stubs.world.recordings)
        self._history = HiddenHistory(self.recorded_use)
        self._held_conversations = earlier_replays.HeldConversations()
        self._interrupted: dict[bytes, _Progress] = {}

    def takes_over(self) -> bool:
        """Whether a request needs `exchange`, which holds a stream back until it is whole."""
        return self._stubs.model == "recorded" or self._may_answer() or bool(self._history)

    def provider_failure(self) -> list[Finding]:
        """For an agent that crashed. If its last request met a fault of the provider, that is why."""
        last = self._stubs.generations[-1]
        status = last.metadata.get("status")
        is_busy = isinstance(status, int) and is_providers_fault(status)
        is_lost = last.raised is not None and api_named(last.name)
        if not (is_busy or is_lost):
            return []
        message = f"the agent's model gave no whole reply: {(last.error or '').partition(':')[0]}"
        return [Finding("drift", "provider_failed", message, (self._stubs.turn or 0) + 1)]

    def _may_answer(self) -> bool:
        """An adapter's framework has a stub for every tool, and code that the user named runs for real."""
        return not (self._stubs.takes_tools or enclosing_call.get() or current.get().running)

    async def exchange(self, given: ChatRequest, is_signed: bool, send: Send, wait: Wait) -> Wire:
        """`is_signed` says that the provider would refuse another body."""
        # A client that retries after the provider's error must not have the calls made twice.
        key = given.content()
        progress = self._interrupted.pop(key, None) or _Progress(
            self._history.restored(given, self._stubs.turn)
        )
        try:
            self._stop_at(self._obstacle(given))
            while True:
                if is_signed and progress.asked is not given and self._stubs.model != "recorded":
                    self._refuse("unsupported_model_call", "Relive cannot sign a request of this client")
                wire, body = await self._ask(progress, given, send)
                if body is None:
                    self._interrupted[key] = progress
                    return wire
                if (last := await self._go_on(progress, given, wire, body, wait)) is not None:
                    return self.held.hold(given.api, given.body, last)
        except StubMissError as error:
            return given.api.refuse(400, f"Relive: {error}", "relive_refused")
        except Exception:
            self._interrupted[key] = progress
            raise

    def _stop_at(self, obstacle: Finding | None) -> None:
        if obstacle:
            self._stubs.note(obstacle)
            raise StubMissError(f"{obstacle.message}; {obstacle.fix}")

    def _obstacle(self, given: ChatRequest) -> Finding | None:
        stubs = self._stubs
        is_first = not (stubs.generations or stubs.turn or stubs.takes_tools)
        if is_first and (carried := earlier_replays.carried_over(given.messages, stubs.recording)):
            return carried
        if carried := self._held_conversations.carried_over(given.body, stubs.model):
            return carried
        has_no_tools = self._may_answer() and not offered_tools(given.rest)
        return self.accounting.bare_text_call() if has_no_tools else None

    async def _ask(self, progress: _Progress, given: ChatRequest, send: Send) -> tuple[Wire, Body | None]:
        asked = progress.asked
        call = begin_http_call(asked, after=progress.recorded)
        assert call is not None
        if call.recorded is None:
            with sending(call):
                wire = await send(None if asked is given else asked.content())
            outcome = note_response(asked, call, wire.status, wire.content, self._stubs)
            if not outcome.is_whole and calls_in(outcome.message) and self._may_answer():
                self._refuse("unsupported_model_call", "the model's stream broke off in a tool call")
            return wire, outcome.body
        recorded, failure = call.recorded_call, call.recorded_failure
        # A time-out or a lost connection. What a framework raised is not the HTTP client's to raise.
        if failure and recorded and recorded.raised and recorded.name == asked.api.name:
            raise failure
        wire = asked.api.replay(recorded, call.recorded, asked.body)
        body = outcome_of(asked, wire.status, wire.content).body
        progress.recorded = progress.recorded if body is None else recorded
        return wire, body

    async def _go_on(
        self, progress: _Progress, given: ChatRequest, wire: Wire, body: Body, wait: Wait
    ) -> Wire | None:
        """The response for the agent, or None if the model is to be asked again."""
        api, asked = given.api, progress.asked
        calls = calls_in(reply := api.read_message(body).message)
        earlier_replays.remember(given.messages, reply)
        self._held_conversations.remember(body)
        has_tools = may_have_tools(asked.rest)
        if self._may_answer() and has_tools:
            self._stop_at(self.accounting.bare_built_in(api.built_in_calls(body)))
        is_ours = [self._may_answer() and not self.accounting.reaches_agent(call) for call in calls]
        ours, theirs = ([at for at, each in enumerate(is_ours) if each is side] for side in (True, False))
        if self._may_answer() and has_tools and not ours:
            self._stop_at(self.accounting.bare_other_choice(api.other_replies(body)))
        answers = [await self._answer(calls[place], wait) for place in ours]
        for place in theirs if self._may_answer() else ():
            self.accounting.pass_on(calls[place])
        if ours:
            own = body
            if theirs:
                self._history.rewritten.add(own := api.with_calls(body, ours))
            progress.hidden += api.items_of(
                api.continued({"model": asked.model, api.history: []}, own, answers)
            )
        names = [calls[place].qualified_name for place in ours]
        if theirs or not ours:
            shown = api.with_calls(body, theirs) if ours else body
        elif self._stubs.model != "recorded" and all(map(self.recorded_use.ends_turn, names)):
            self._stubs.if_crashed.append(
                _needs_stub(names[0], "the agent got its answer in place of the call")
            )
            shown = api.write_reply(
                ModelReply(assistant_reply("\n".join(map(answer_text, answers)), [])), given.body
            )
        else:
            for name in filter(self.recorded_use.opens_tools, names):
                self._stubs.note(_needs_stub(name, "the recorded agent went on from it with other tools"))
            for name in filter(self.recorded_use.starts_a_stage, names):
                if self._stubs.model == "recorded":
                    self._stubs.note(_needs_stub(name, "the recorded agent went on with another prompt"))
            self._ask_again(progress, body, answers)
            return None
        if progress.hidden and self._stubs.model != "recorded":
            self._history.add(
                given, self._stubs.turn, progress.hidden, shown, api.answer_items(body, answers)
            )
        if not ours:
            return wire
        self._history.rewritten.add(shown)
        return api.deliver(shown, given.body)

    def _ask_again(self, progress: _Progress, body: Body, answers: list[ChatMessage]) -> None:
        api, asked = progress.asked.api, progress.asked
        progress.rounds += 1
        if progress.rounds > _SPARE_ROUNDS + len(self._stubs.world.own.calls):
            self._refuse("endless_model_calls", "the model never stopped asking for tools")
        request = api.continued(asked.body, body, answers)
        forced = [ToolCall(None, name, None) for name in forced_tools(asked.rest)]
        if forced and not any(map(self.accounting.reaches_agent, forced)):
            request = api.with_free_choice(request)
            why = "the agent had demanded a call, and got a reply in its place"
            self._stubs.if_crashed.append(_needs_stub(answers[0].name or forced[0].name, why))
        progress.asked = ChatRequest.of(api, request)

    async def _answer(self, asked: ToolCall, wait: Wait) -> ChatMessage:
        call, answer = self._stubs.call_at_model(asked.qualified_name, asked.logged_input)
        # The log has how it failed.
        with suppress(Exception):
            if inspect.isawaitable(result := answer()):
                await wait(_quietly(result))
        call.calls_before_answer = len(self._stubs.log)
        recorded = call.source.observation if call.source else None
        if self.recorded_use.hides_an_agent(call.name):
            self._stubs.note(_needs_stub(call.name, "it ran another agent, whose calls are then not tested"))
        if self._stubs.model == "recorded":
            self._stubs.recorded_model.leave_out(asked.name)
            if call.served not in ("recording", "miss") and not (
                recorded and same(recorded.output, call.answer)
            ):
                message = f"the result of {call.name} differs from the recording"
                self._stubs.recorded_model.note("drift", "model_request", message)
        content = call.error if call.answer is None and call.error else call.answer
        has_failed = call.error is not None or (recorded is not None and recorded.level == "ERROR")
        return ChatMessage("tool", content, [], asked.id, asked.name, has_failed)

    def _refuse(self, code: str, why: str) -> None:
        message = f"{why}, so it was not asked again"
        self._stubs.note(Finding("drift", code, message, cause=message))
        raise StubMissError(message)


def _needs_stub(name: str, why: str) -> Finding:
    fix = "mark it with @relive.tool; if it is a hand-off or a final answer, let it run under steering"
    return Finding("drift", "needs_stub", f"{name} was answered at the model, but {why}", tool=name, fix=fix)


async def _quietly(pending: Awaitable[Any]) -> None:
    with suppress(Exception):
        await pending
