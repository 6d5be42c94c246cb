"""One pass of the agent through one case."""

import inspect
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relive.model.calls import Evidence, Outcome
from relive.model.findings import Finding, ReplayCheck
from relive.model.recording import Recording, total_usage
from relive.suites.agents import Agent
from relive.suites.case import ReplayCase
from relive.suites.options import RunOptions
from relive.suites.replay_trace import Exchange, observed_calls, replay_recording
from relive.suites.start import turn_messages
from relive.values.display import as_text
from relive.values.exceptions import message_of
from relive.values.plain import fresh

if TYPE_CHECKING:
    from concurrent.futures import Future

    from relive.suites.loop import AgentLoop

_OWN_CODE = str(Path(__file__).parents[1])


class Attempt:
    def __init__(self, case: ReplayCase, agent: Agent, options: RunOptions) -> None:
        self.case = case
        self.stubs = case._new_stubs(options.miss_policy, options.local, options.fallback, options.model)
        self._agent = agent
        self._options = options
        self._prompts = case.prompts
        if not self._prompts and not case._loaded().missing:
            message = "the recording has no answered message to send, so the agent was not run"
            fix = "give the case a prompt or an earlier start_at, or remove it"
            self.stubs.note(Finding("drift", "nothing_to_send", message, fix=fix, cause=message))
        self._exchanges: list[Exchange] = []
        self._crash: str | None = None
        self._over = False
        self._pending: Future[Any] | None = None
        self._started = time.perf_counter()

    def run(self, loop: Callable[[], "AgentLoop"]) -> None:
        """Hold the conversation, and return when it is over."""
        with self.stubs:
            if self._agent.is_async:
                self._wait(self._converse(_read), loop)
            else:

                async def read(result: Any) -> Any:
                    return self._wait(_read(result), loop)

                # Nothing in it suspends, so a plain agent stays on this thread and outside any loop.
                with suppress(StopIteration):
                    self._converse(read).send(None)
        self._end(None)

    def expire(self) -> None:
        self._end(f"the agent timed out after {self._options.timeout_seconds:g} s")

    def _end(self, crash: str | None) -> None:
        if not self._over:
            self._over, self._crash = True, crash
            self.stubs.close()
            if self._pending is not None:
                self._pending.cancel()

    def _wait(self, coroutine: Coroutine[Any, Any, Any], loop: Callable[[], "AgentLoop"]) -> Any:
        from concurrent.futures import CancelledError

        self._pending = loop().submit(coroutine)
        try:
            return self._pending.result()
        except CancelledError:
            self._end("the agent was cancelled")

    async def _converse(self, read: Callable[[Any], Awaitable[Any]]) -> None:
        stubs, case, wants = self.stubs, self.case, self._agent.wants
        history = case.history
        offered = {"case": case, "state": case.state, "tools": "tools" in wants and stubs.as_registry()}
        for turn, prompt in enumerate(self._prompts, stubs.start_turn):
            stubs.turn = turn
            exchange = Exchange(prompt, time.time_ns(), len(stubs.generations))
            self._exchanges.append(exchange)
            offered["prompt"] = fresh(prompt)
            if "history" in wants:
                offered["history"] = fresh(history)
            try:
                reply = self._agent(offered)
                if type(reply) is not str and (inspect.isawaitable(reply) or inspect.isasyncgen(reply)):
                    reply = await read(reply)
                if isinstance(reply, Iterator):
                    reply = _joined(list(reply))
            except KeyboardInterrupt:
                if not self._agent.is_async:
                    raise
                self._end("the agent crashed: KeyboardInterrupt")
            except BaseException as error:
                self._pending = None
                self._end(_crash_text(error))
            if self._over:
                return
            exchange.reply, exchange.end_nanos = reply, time.time_ns()
            if "history" in wants:
                history += turn_messages(prompt, reply)

    def verdict(self) -> ReplayCheck:
        stubs = self.stubs
        replies = [each.reply for each in self._exchanges if each.end_nanos]
        recorded = stubs.recording.traces[stubs.start_turn :]
        owed_reply = any(as_text(turn.output).strip() for turn in recorded)
        evidence = stubs.evidence(crashed=self._crash is not None)
        unexplained = not (evidence.notes or self._crash or "tools" in self._agent.wants)
        if evidence.recorded and not evidence.log and unexplained:
            message = "no tool call reached the stubs, so any that the agent made ran for real"
            fix = "if it has tools, mark them with @relive.tool, or use relive.attach"
            evidence.notes.append(Finding("warning", "no_calls", message, fix=fix, cause=message))
        if self._options.assertions and self._crash is None:
            evidence.notes += self._own_findings(evidence, replies[-1] if replies else None)
        check = self.case._judge(evidence, Outcome(replies, self._crash, stubs.turn, owed_reply))
        check.seconds = round(time.perf_counter() - self._started, 4)
        if stubs.generations:
            check.tokens = total_usage(stubs.generations).get("total", 0)
        return check

    def trace(self) -> Recording:
        """What happened in this replay, as a session. It is not redacted."""
        return replay_recording(self.case.name, self._exchanges, self.stubs, self._crash)

    def _own_findings(self, evidence: Evidence, output: Any) -> Iterator[Finding]:
        assertions = self._options.assertions
        for assertion in [assertions] if callable(assertions) else assertions:
            name = getattr(assertion, "__name__", "assertion")
            try:
                said = assertion(self.case, output, observed_calls(evidence.log))
                if inspect.iscoroutine(said):
                    said.close()
                    said = "an assertion must be a plain function, not an async one"
                problems = list(said) if isinstance(said, list | tuple | Iterator) else [said]
            except AssertionError as error:
                problems = [str(error) or False]
            except Exception as error:
                problems = [f"it raised {type(error).__name__}: {message_of(error)}"]
            for problem in problems:
                if problem is not None and problem is not True and problem != "":
                    message = f"{name}: {problem}" if problem else f"{name} does not hold"
                    yield Finding("violation", "assertion", message, cause=f"{name} does not hold")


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
