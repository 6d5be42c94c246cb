"""An attempt in a sandbox: play the recording twice to learn the sandbox, then give the agent a fresh one."""

import asyncio
import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from relive.data.calls import Arguments, Call, RecordedCall
from relive.data.errors import SuiteError
from relive.data.findings import Finding
from relive.data.recording import APPROVAL_KEY, REJECTED, TOOL, ids_within
from relive.formats.recording import Recording
from relive.redaction.bindings import unmasked
from relive.run.attempt import Attempt
from relive.run.options import RunOptions
from relive.stubs.sandbox.baseline import Baseline, EndState, Play, PlayedCall
from relive.stubs.sandbox.changes import changes_between
from relive.stubs.sandbox.period import Period
from relive.stubs.sandbox.real_values import real_values
from relive.stubs.sandbox.respelling import Respelling
from relive.stubs.sandbox.sandbox import Sandbox
from relive.stubs.sandbox.tools import MadeCall, OpenTools, answer_changes
from relive.stubs.sandbox.words import all_words
from relive.stubs.stubs import Stubs
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.sources import Answer, StubOptions, ToolRequest
from relive.suites.case import LoadedCase
from relive.values.exceptions import message_of
from relive.values.plain import first_opaque, freeze, fresh

Read = Callable[[Any], Awaitable[Any]]

# The repeats of a case share what its plays showed, for as long as the run's options are the same.
_baselines: WeakKeyDictionary[LoadedCase, tuple[RunOptions, Baseline]] = WeakKeyDictionary()


class SandboxError(Exception):
    """The user's own sandbox code failed, which says nothing of the agent."""


class SandboxedAttempt:
    """`read` finishes an awaitable on the agents' event loop, also for an agent that is not async."""

    def __init__(
        self, attempt: Attempt, options: RunOptions, public_case: object, read: Read, agent_is_async: bool
    ) -> None:
        if options.sandbox is None:
            raise SuiteError(
                f'{attempt.case.place}: effects = "state" needs a sandbox; pass sandbox= or --sandbox'
            )
        self._open_sandbox = options.sandbox
        self._attempt = attempt
        self._options = options
        self._public_case = public_case
        self._read = read
        self._agent_is_async = agent_is_async
        self._by_state = attempt.loaded.contract.effects == "state"

    async def run(self, converse: Callable[[], Awaitable[None]]) -> None:
        attempt, stubs = self._attempt, self._attempt.stubs
        try:
            baseline = await self._baseline()
            if baseline.drift:
                attempt.skip(baseline.drift)
                return
            stubs.still_true += baseline.still_true
            start, respelling = time.time(), Respelling(self._told, baseline.respelling.readings)
            async with self._opened() as sandbox:
                tools = OpenTools(sandbox, respelling, None if self._agent_is_async else self._wait)
                await self._make_recorded_calls(tools, attempt.loaded.start, {})
                tools.generated = baseline.respelling.made
                respelling.known_as_recorded = {
                    *respelling.made,
                    *self._told,
                    *baseline.respelling.from_stubs,
                }
                if stubs.model == "recorded":
                    respelling.known_as_recorded.update(tools.generated)
                stubs.use_sandbox(tools, self._world(tools))
                tools.unmatched = [c for c in stubs.world.own.calls if c.turn >= stubs.start_turn]
                await converse()
                state = await self._state(sandbox) if self._by_state else None
            attempt.notes += map(_unsure_argument, respelling.doubts)
            if self._by_state:
                await self._judge_state(baseline, state, tools, Period(start, time.time()))
        except SandboxError as error:
            finding = Finding("drift", "sandbox_failed", str(error), fix="mend the sandbox", cause=str(error))
            if attempt.exchanges:
                attempt.notes.append(finding)
            else:
                attempt.skip([finding])

    async def _judge_state(self, baseline: Baseline, state: Any, tools: OpenTools, period: Period) -> None:
        stubs = self._attempt.stubs
        end, in_doubt = self._compare(baseline, state, tools, period), bool(tools.respelling.doubts)
        # The sandbox may store a masked value in any form, such as a hash, so it is given the real one.
        if (end.changes or end.conflicts) and (real := real_values(stubs)):
            if not (with_real := await self._new_baseline(real)).drift:
                baseline, end = with_real, self._compare(with_real, state, tools, period)
            elif not any(call.logged.failed for call in tools.made):
                in_doubt = True
        # A value that comes from the clock may need the next second to change.
        for pause in (0, 1):
            if end.unproven and not end.changes and not end.conflicts:
                await self._read(asyncio.sleep(pause))
                end.prove(await self._repeat(tools.made))
        if finding := baseline.finding(end, stubs.evidence(), stubs.wording(), in_doubt=in_doubt):
            self._attempt.notes.append(finding)

    def _compare(self, baseline: Baseline, state: Any, tools: OpenTools, period: Period) -> EndState:
        stubs, end = self._attempt.stubs, baseline.compare(state, period)
        if end.changes and (as_worded := tools.in_recorded_words(state, stubs.log, stubs.world)) is not state:
            end = min(end, baseline.compare(as_worded, period), key=lambda each: len(each.changes))
            end.state = state
        return end

    @cached_property
    def _told(self) -> set[str]:
        """The words of the user's recorded messages."""
        return set(all_words([turn.input for turn in self._attempt.stubs.recording.traces]))

    async def _baseline(self) -> Baseline:
        loaded = self._attempt.loaded
        options, baseline = _baselines.get(loaded, (None, None))
        if baseline is None or options is not self._options:
            baseline = await self._new_baseline({})
            _baselines[loaded] = self._options, baseline
        return baseline

    async def _new_baseline(self, real: dict[str, Any]) -> Baseline:
        first, second = await self._play(real), await self._play(real)
        return Baseline(first, second, self._attempt.stubs.wording(), compare_state=self._by_state)

    async def _play(self, real: dict[str, Any]) -> Play:
        start = time.time()
        async with self._opened() as sandbox:
            tools = OpenTools(sandbox, Respelling(self._told))
            calls = await self._make_recorded_calls(tools, None, real)
            state = await self._state(sandbox) if self._by_state else None
        return Play(calls, state, Period(start, time.time()), tools.respelling)

    async def _make_recorded_calls(
        self, tools: OpenTools, until_turn: int | None, real: dict[str, Any]
    ) -> list[PlayedCall]:
        world, respelling, played = self._world(tools), tools.respelling, []
        with self._own_stubs(tools) as stubs:
            for recorded in _outermost_calls(world, tools):
                if until_turn is not None and recorded.turn >= until_turn:
                    break
                # Also for a stubbed call, since this settles which of its numbers are ids.
                arguments = respelling.to_sandbox(recorded.arguments)
                if recorded.name not in tools.names:
                    respelling.note_stubbed(recorded.observation.output, recorded.arguments)
                    continue
                if real and recorded.turn >= self._attempt.loaded.start:
                    arguments = unmasked(arguments, real)
                made = await self._call(stubs, tools, recorded.name, recorded, arguments)
                ignored = world.rules(recorded.name).settings.ignore_answer
                changes = answer_changes(made, recorded, ignored, respelling.pairs)
                respelling.learn(recorded.name, recorded.observation.output, changes)
                played.append(PlayedCall(recorded, made, ignored, changes))
        return played

    async def _repeat(self, calls: list[MadeCall]) -> Any:
        """The state after the agent's calls have been made again, in a fresh sandbox."""
        async with self._opened() as sandbox:
            tools = OpenTools(sandbox, respelling := Respelling())
            with self._own_stubs(tools) as stubs:
                for call in calls:
                    arguments = respelling.to_sandbox(call.arguments)
                    made = await self._call(stubs, tools, call.name, call.logged, arguments)
                    changes = changes_between(made.answer, call.logged.answer, respelling.pairs)
                    respelling.learn(call.name, call.logged.answer, changes)
            return await self._state(sandbox)

    def _own_stubs(self, tools: OpenTools) -> Stubs:
        """They answer any other tool that a sandbox's tool calls."""
        stubs = Stubs(self._world(tools), StubOptions(local=self._options.local))
        stubs.use_sandbox(tools, stubs.world)
        stubs.seen_secrets = self._attempt.stubs.seen_secrets
        return stubs

    async def _call(
        self, stubs: Stubs, tools: OpenTools, name: str, like: Call | RecordedCall, arguments: Arguments
    ) -> Call:
        stubs.turn, tools.next_arguments, position = like.turn, fresh(arguments), len(stubs.log)
        # The log keeps how it failed.
        with suppress(Exception):
            await self._settled(stubs.call(name, fresh(like.arguments), takes_stream=False))
        return stubs.log[position]

    def _world(self, tools: OpenTools) -> RecordedWorld:
        return self._attempt.loaded.world(self._options.local or (), tools.names)

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[Sandbox]:
        manager = await self._own_code("could not be opened", self._open_sandbox, self._public_case)
        is_async = hasattr(manager, "__aenter__")
        if not is_async and not hasattr(manager, "__enter__"):
            raise SuiteError(
                "sandbox= takes a context manager; put @contextlib.contextmanager on the function"
            )
        sandbox = await self._own_code(
            "could not be opened", manager.__aenter__ if is_async else manager.__enter__
        )
        try:
            if not isinstance(sandbox, Sandbox):
                raise SuiteError(
                    f"the sandbox yielded a {type(sandbox).__name__}; yield relive.Sandbox(tools=...)"
                )
            if self._by_state and sandbox.state is None:
                place = self._attempt.case.place
                raise SuiteError(
                    f'{place}: effects = "state" needs the sandbox\'s state; pass state= to Sandbox'
                )
            yield sandbox
        finally:
            close = manager.__aexit__ if is_async else manager.__exit__
            await self._own_code("could not be closed", close, None, None, None)

    async def _state(self, sandbox: Sandbox) -> Any:
        assert sandbox.state is not None
        state = freeze(await self._own_code("could not give its state", sandbox.state))
        if opaque := first_opaque(state):
            raise SuiteError(
                f"the sandbox's state holds {opaque!r}, which cannot be compared; return plain data"
            )
        self._attempt.stubs.seen_secrets.look_in(state)
        return state

    async def _own_code(self, problem: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Decorated tools that the user's set-up calls run for real, and are none of the agent's calls."""
        stubs = Stubs(RecordedWorld(Recording("")), StubOptions())
        stubs.use_sandbox(_EveryTool(), stubs.world)
        stubs.seen_secrets = self._attempt.stubs.seen_secrets
        try:
            with stubs:
                return await self._settled(function(*arguments))
        except SuiteError:
            raise
        except Exception as error:
            raise SandboxError(
                f"the sandbox {problem}: {type(error).__name__}: {message_of(error)}"
            ) from error

    async def _settled(self, result: Any) -> Any:
        return await self._read(result) if inspect.isawaitable(result) else result

    def _wait(self, result: Any) -> Any:
        """For a plain agent `read` blocks and never suspends, so its first step is its last."""
        try:
            self._settled(result).send(None)
        except StopIteration as done:
            return done.value


class _EveryTool:
    names = ()

    def answer(self, request: ToolRequest) -> Answer | None:
        return request.run

    def as_recorded(self, arguments: Arguments) -> Arguments:
        return arguments


def _unsure_argument(field: str) -> Finding:
    message = f"Relive cannot tell whether the recorded {field} is a generated value or only equals one"
    fix = "pin a session in which the two differ"
    return Finding("drift", "unsure_generated", message, fix=fix, cause=message)


def _outermost_calls(world: RecordedWorld, tools: OpenTools) -> list[RecordedCall]:
    """The recorded calls, less those that a sandbox's tool makes itself, and rejected ones."""
    inside = [
        ids_within(turn, lambda step: step.type == TOOL and world.rules(step.name).name in tools.names)
        for turn in world.recording.traces
    ]
    return [
        call
        for call in world.own.calls
        if call.arguments is not None
        and call.observation.parent_id not in inside[call.turn]
        and call.observation.metadata.get(APPROVAL_KEY) != REJECTED
    ]
