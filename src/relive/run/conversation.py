"""Driving an agent through the turns of one attempt."""

import inspect
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relive.data.evidence import Exchange
from relive.data.findings import Finding, ReplayCheck
from relive.data.marks import tripped
from relive.data.recording import Turn
from relive.messages.message import calls_in
from relive.run.agents.external import AgentFailure, AgentLink
from relive.run.agents.function import Agent
from relive.run.attempt import Attempt
from relive.run.grading.assertions import assertion_findings
from relive.run.grading.replay_view import ReplayView
from relive.run.llm.asking import Llm
from relive.run.options import RunOptions
from relive.run.own_code import OwnCode, off_the_loop
from relive.run.transcripts.chat import Transcript
from relive.run.transcripts.session import observed_calls
from relive.run.users.turn_taking import TurnTaking
from relive.run.users.user import UserMessage
from relive.stubs.clock import recorded_time
from relive.suites.start import turn_messages
from relive.values.exceptions import message_of
from relive.values.plain import fresh

if TYPE_CHECKING:
    from concurrent.futures import Future

    from relive.run.agents.event_loop import AgentLoop
    from relive.run.grading.scorers import Scorer

_OWN_CODE = str(Path(__file__).parents[1])


class AgentConversation:
    """`public_case` is what the agent and the user's assertions get as `case`. `repeat` counts from 0."""

    def __init__(
        self,
        attempt: Attempt,
        agent: Agent,
        options: RunOptions,
        public_case: object,
        loop: Callable[[], "AgentLoop"],
        scorers: "list[Scorer]",
        repeat: int,
    ) -> None:
        self.attempt = attempt
        self.agent = agent
        self._link = AgentLink(agent.external, attempt) if agent.external else None
        if self._link is None:
            attempt.guard_network()
        else:
            attempt.stubs.allowed_hosts = None
        self._options = options
        self._public_case = public_case
        self._loop = loop
        self._scorers = scorers
        self._repeat = repeat
        self._own = OwnCode(attempt, self._wait_for_own)
        self._turns = TurnTaking(attempt, options, public_case, self._own, self._llm)
        if not attempt.recorded_turns and not attempt.loaded.missing:
            message = "the recording has no answered message to send, so the agent was not run"
            fix = "give the case a prompt or an earlier start_at, or remove it"
            attempt.stubs.note(Finding("drift", "nothing_to_send", message, fix=fix))
        self._over = False
        self._pending: Future[Any] | None = None
        self._own_pending: Future[Any] | None = None
        self._started = time.perf_counter()

    def hold(self) -> None:
        """Hold the conversation, and return when it is over and graded."""
        with self.attempt.stubs if self._link is None else self._link.lease:
            if self.agent.is_async:
                self._wait(self._play(_read))
            else:

                async def read(result: Any) -> Any:
                    return self._wait(_read(result))

                # Nothing in it suspends, so a plain agent stays on this thread and outside any loop.
                with suppress(StopIteration):
                    self._play(read).send(None)
        if not self._over:
            self._end(None)
            self._grade()

    def cut_off(self) -> None:
        """From now on the agent gets no answers, and one outside this process is ended."""
        self.attempt.stubs.close()
        if self._link is not None:
            self._link.lease.end()
            self._link.close()

    def expire(self) -> None:
        """The time-out is the agent's fault only if the time was the agent's."""
        limit, own, attempt = self._options.timeout_seconds or 0, self._own, self.attempt
        if not own.running and (self._over or own.seconds < limit / 2):
            self._end(f"the agent timed out after {limit:g} s")
            return
        who = own.running or "the user"
        message = f"the case timed out after {limit:g} s, waiting for {who}"
        finding = Finding("drift", "timed_out", message, fix="raise the time-out", cause=message)
        # A copy, since the code that was cut off may still add to the first.
        attempt.grades = deepcopy(attempt.grades)
        (attempt.grades.failures if self._over else attempt.notes).append(finding)
        self._end(None)
        if self._own_pending is not None:
            self._own_pending.cancel()

    def verdict(self) -> ReplayCheck:
        attempt = self.attempt
        evidence = attempt.evidence()
        unexplained = not (evidence.notes or attempt.crash or "tools" in self.agent.wants)
        if self._link is not None:
            self._link.explain(evidence)
        elif evidence.recorded and not evidence.log and unexplained and not self._made_no_call():
            message = "no tool call reached the stubs, so any that the agent made ran for real"
            fix = "if it has tools, mark them with @relive.tool, or use relive.attach"
            evidence.notes.append(Finding("warning", "no_calls", message, fix=fix))
        if self._options.assertions and attempt.crash is None and not attempt.skipped:
            output = attempt.exchanges[-1].reply if attempt.exchanges else None
            evidence.notes += assertion_findings(
                self._options.assertions, self._public_case, output, evidence, ReplayView(attempt)
            )
        check = attempt.verdict(evidence, owed_reply=attempt.owes_reply)
        if check.status == "FAIL":
            self._turns.weigh_user(check)
        check.seconds = round(time.perf_counter() - self._started, 4)
        return check

    def _made_no_call(self) -> bool:
        """Whether Relive would have seen a call: in an attached agent, or in what the model asked for."""
        stubs = self.attempt.stubs
        replies = [each for each in stubs.generations if each.error is None]
        is_all_text = all(each.captured and not calls_in(each.output) for each in replies)
        return stubs.ran_attached or (bool(replies) and is_all_text)

    def _llm(self) -> Llm:
        options = self._options
        assert options.llm is not None
        return Llm(options.llm, options.llm_url, self._repeat, self.attempt.llm_usage, self._own.call)

    def _grade(self) -> None:
        attempt = self.attempt
        has_judge = attempt.loaded.keys.judge and self._options.llm is not None
        has_rewordings = self._options.llm is not None and (
            attempt.loaded.keys.decisions == "same" or any(call.reworded for call in attempt.stubs.log)
        )
        if (has_judge or has_rewordings or self._scorers) and attempt.exchanges and not attempt.skipped:
            from relive.run.grading.graders import ask_about_rewordings, ask_judge, run_scorers

            if has_judge:
                ask_judge(attempt, self._llm(), self._own)
            if has_rewordings:
                ask_about_rewordings(attempt, self._llm(), self._own)
            run_scorers(attempt, self._scorers, self._public_case, self._own)

    def _wait_for_own(self, pending: Awaitable[Any]) -> Any:
        self._own_pending = self._loop().submit(_read(pending))
        return self._own_pending.result()

    def _end(self, crash: str | None) -> None:
        if not self._over:
            self._over, self.attempt.crash = True, crash
            self.cut_off()
            if self._pending is not None:
                self._pending.cancel()

    def _wait(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        from concurrent.futures import CancelledError

        self._pending = self._loop().submit(coroutine)
        try:
            return self._pending.result()
        except CancelledError:
            self._end("the agent was cancelled")

    async def _play(self, read: Callable[[Any], Awaitable[Any]]) -> None:
        if self._options.sandbox is None and self.attempt.loaded.keys.effects != "state":
            await self._converse(read)
        else:
            from relive.run.sandboxing import SandboxedAttempt

            sandboxed = SandboxedAttempt(
                self.attempt, self._options, self._public_case, read, self.agent.is_async
            )
            await sandboxed.run(lambda: self._converse(read))
        if self.attempt.stubs.ran_live and self.attempt.loaded.keys.reply_facts:
            from relive.run.rechecking import recheck_reads

            await recheck_reads(self.attempt, read)

    async def _next_message(self) -> UserMessage | None:
        if self._turns.is_scripted or not self.agent.is_async:
            return self._turns.next_message()
        # A user that waits for a model must not hold up the other cases on the loop.
        message: UserMessage | None = await off_the_loop(self._turns.next_message)
        return message

    async def _converse(self, read: Callable[[Any], Awaitable[Any]]) -> None:
        if self._link is None:
            await self._take_turns(self.agent, read)
            return await self._wait_for_leftovers()
        with self._link.opened(lambda pending: self._wait(_read(pending))) as ask:
            return await self._take_turns(ask, read)

    async def _wait_for_leftovers(self) -> None:
        """While the sandbox is still open."""
        stubs = self.attempt.stubs
        wait = partial(stubs.wait_for_leftovers, len(stubs.log))
        if not self.agent.is_async:
            wait()
        elif stubs.leftovers.tools_in_reach():
            await off_the_loop(wait)

    async def _take_turns(
        self, ask: Callable[[dict[str, Any]], Any], read: Callable[[Any], Awaitable[Any]]
    ) -> None:
        stubs, loaded, exchanges = self.attempt.stubs, self.attempt.loaded, self.attempt.exchanges
        wants, history = self.agent.wants, loaded.history
        tools = "tools" in wants and stubs.as_registry()
        transcript = Transcript(loaded.recording.traces[: loaded.start] if "messages" in wants else ())
        offered = {"case": self._public_case, "state": fresh(loaded.state), "tools": tools}
        if history:
            stubs.saw(list(transcript.messages or history))
        while (message := await self._next_message()) is not None and not self._over:
            prompt = message.content
            stubs.turn = stubs.start_turn + len(exchanges)
            stubs.saw(prompt)
            exchange = Exchange(prompt, time.time_ns(), len(stubs.generations), source=message.source)
            exchange.position = message.position
            exchanges.append(exchange)
            offered["prompt"] = fresh(prompt)
            if "history" in wants:
                offered["history"] = fresh(history)
            if "messages" in wants:
                offered["messages"] = fresh(transcript.messages)
            if "now" in wants:
                offered["now"] = recorded_time(stubs)
            first_call = len(stubs.log)
            try:
                reply = ask(offered)
                if type(reply) is not str and (inspect.isawaitable(reply) or inspect.isasyncgen(reply)):
                    reply = await read(reply)
                if isinstance(reply, Iterator):
                    reply = _joined(list(reply))
                # An attached agent that returned while it was paused for approval goes on here.
                if resume := stubs.resume:
                    stubs.resume = None
                    reply = await read(resume())
            except KeyboardInterrupt:
                if not self.agent.is_async:
                    raise
                self._end("the agent crashed: KeyboardInterrupt")
            except AgentFailure as failure:
                self._end(str(failure))
            except BaseException as error:
                self._pending = None
                if turn := self._recorded_trip(error):
                    reply = fresh(turn.output)
                else:
                    self._end(_crash_text(error))
            if self._over:
                return
            exchange.reply, exchange.end_nanos = reply, time.time_ns()
            if "history" in wants:
                history += turn_messages(prompt, reply)
            if "messages" in wants:
                calls = observed_calls(stubs.log[first_call:])
                transcript.add(prompt, calls, stubs.generations[exchange.first_generation :], reply)

    def _recorded_trip(self, error: BaseException) -> Turn | None:
        """The recorded turn, if the same guardrail stopped it, and no code of this agent's answered that."""
        stubs = self.attempt.stubs
        number = (stubs.turn if stubs.clock_turn is None else stubs.clock_turn) or 0
        if not type(error).__name__.endswith("TripwireTriggered") or number >= len(stubs.recording.traces):
            return None
        turn, now = stubs.recording.traces[number], (step for at, step in stubs.observed if at == stubs.turn)
        is_same = not tripped(now).isdisjoint(tripped(turn.observations))
        return turn if is_same and (self.agent.is_attached or turn.output is None) else None


async def _read(result: Any) -> Any:
    while inspect.isawaitable(result):
        result = await result
    return _joined([piece async for piece in result]) if inspect.isasyncgen(result) else result


def _joined(pieces: list[Any]) -> Any:
    """A streamed reply."""
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


def _crash_text(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = [
        (frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_OWN_CODE)
    ]
    where = "".join(f"\nat {code.co_filename}:{line} in {code.co_name}" for code, line in frames[-3:])
    return f"the agent crashed: {type(error).__name__}: {message_of(error)}".removesuffix(": ") + where
