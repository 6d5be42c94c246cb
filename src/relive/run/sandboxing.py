"""An attempt in a sandbox: play the recording twice to learn the sandbox, then give the agent a fresh one."""

import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

from relive.data.calls import Arguments, RecordedCall
from relive.data.errors import SuiteError
from relive.data.findings import Finding
from relive.data.recording import APPROVAL_KEY, TOOL
from relive.formats.recording import Recording
from relive.run.attempt import Attempt
from relive.run.options import RunOptions
from relive.stubs.sandbox.baseline import Baseline, Play, PlayedCall
from relive.stubs.sandbox.generated import Period
from relive.stubs.sandbox.sandbox import Sandbox
from relive.stubs.sandbox.tools import OpenTools, answer_changes
from relive.stubs.stubs import Stubs
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.sources import Answer, StubOptions, ToolRequest
from relive.suites.case import LoadedCase
from relive.values.exceptions import message_of
from relive.values.plain import first_opaque, freeze, fresh
from relive.verdict.wording import Wording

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
            async with self._opened() as sandbox:
                tools = OpenTools(sandbox, baseline.generated, None if self._agent_is_async else self._wait)
                await self._make_recorded_calls(tools, until_turn=attempt.loaded.start)
                stubs.use_sandbox(tools, self._world(tools))
                await converse()
                if self._by_state:
                    state = await self._state(sandbox)
                    as_worded = tools.in_recorded_words(state, stubs.log, stubs.world)
                    attempt.notes += baseline.end_state_findings(state, as_worded, stubs.evidence())
        except SandboxError as error:
            finding = Finding("drift", "sandbox_failed", str(error), fix="mend the sandbox", cause=str(error))
            if attempt.exchanges:
                attempt.notes.append(finding)
            else:
                attempt.skip([finding])

    async def _baseline(self) -> Baseline:
        loaded = self._attempt.loaded
        options, baseline = _baselines.get(loaded, (None, None))
        if baseline is None or options is not self._options:
            wording = Wording(redact=loaded.keys.redact)
            baseline = Baseline(await self._play(), await self._play(), wording, compare_state=self._by_state)
            _baselines[loaded] = self._options, baseline
        return baseline

    async def _play(self) -> Play:
        start = time.time()
        async with self._opened() as sandbox:
            calls = await self._make_recorded_calls(OpenTools(sandbox), until_turn=None)
            state = await self._state(sandbox) if self._by_state else None
        return Play(calls, state, Period(start, time.time()))

    async def _make_recorded_calls(self, tools: OpenTools, until_turn: int | None) -> list[PlayedCall]:
        """Through stubs of their own, which answer any other tool that a sandbox's tool calls."""
        world = self._world(tools)
        stubs, played = Stubs(world, StubOptions(local=self._options.local)), []
        stubs.use_sandbox(tools, world)
        with stubs:
            for recorded in _outermost_calls(world, tools):
                if until_turn is not None and recorded.turn >= until_turn:
                    break
                stubs.turn, position = recorded.turn, len(stubs.log)
                # The log keeps how it failed.
                with suppress(Exception):
                    await self._settled(stubs.call(recorded.name, fresh(recorded.arguments)))
                made, ignored = stubs.log[position], world.rules(recorded.name).settings.ignore_answer
                played.append(PlayedCall(recorded, made, ignored, answer_changes(made, recorded, ignored)))
                for change in played[-1].changes:
                    tools.to_sandbox.add(change, backwards=True)
        return played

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
        return state

    async def _own_code(self, problem: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Decorated tools that the user's set-up calls run for real, and are none of the agent's calls."""
        stubs = Stubs(RecordedWorld(Recording("")), StubOptions())
        stubs.use_sandbox(_EveryTool(), stubs.world)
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


def _outermost_calls(world: RecordedWorld, tools: OpenTools) -> list[RecordedCall]:
    """The recorded calls to make: not those that a sandbox's tool makes itself, nor rejected ones."""
    inside: set[tuple[int, str | None]] = set()
    for number, turn in enumerate(world.recording.traces):
        for each in turn.observations:
            runs = each.type == TOOL and world.rules(each.name).name in tools.names
            if runs or (number, each.parent_id) in inside:
                inside.add((number, each.id))
    return [
        call
        for call in world.sources[0].calls
        if call.name in tools.names
        and call.arguments is not None
        and (call.turn, call.observation.parent_id) not in inside
        and call.observation.metadata.get(APPROVAL_KEY) != "rejected"
    ]
