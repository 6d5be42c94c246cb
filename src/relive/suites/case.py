"""One regression test: a recorded world, and a contract."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from relive.capture.scope import Lease
from relive.formats.fixture import load_fixture
from relive.model.calls import Call, Evidence, Outcome
from relive.model.errors import SessionLoadError, SuiteError
from relive.model.findings import Finding, ReplayCheck
from relive.model.history import Message
from relive.model.recording import Recording
from relive.model.settings import CallRule, CaseKeys, Task
from relive.suites.keys import read_case_keys
from relive.suites.start import prompt_of, resolve_start, turn_messages, turns_to_send
from relive.values.plain import fresh
from relive.verdict.judge import judge
from relive.world.policy import Fallback, Local, MissPolicy
from relive.world.recorded import RecordedWorld
from relive.world.stubs import Stubs

if TYPE_CHECKING:
    from relive.suites.attempt import Attempt

Loader = Callable[[], Recording | None]
"""Gives None for a session that is missing, and raises if it cannot be read."""


class _Loaded(Struct):
    recording: Recording
    missing: bool
    also: list[Recording]
    start: int
    state: Any
    worlds: dict[frozenset[str], RecordedWorld] = {}


class ReplayCase:
    """Made by `suite(...)` or `ReplayCase.from_recording(...)`."""

    def __init__(
        self,
        name: str,
        keys: CaseKeys,
        load: Loader,
        *,
        also: Sequence[Loader] = (),
        id: str | None = None,
        task: Task | None = None,
        place: str | None = None,
        folder: str | None = None,
    ) -> None:
        self.name = name
        self.id = id or name
        self._keys = keys
        self._load = load
        self._also = also
        self._task = task
        self._place = place or f"case {name!r}"
        self._folder = folder
        self._cache: _Loaded | None = None
        self._latest: Stubs | None = None
        self._judged: tuple[ReplayCheck, Outcome] | None = None

    @classmethod
    def from_recording(cls, recording: Recording, *, name: str | None = None, **keys: Any) -> "ReplayCase":
        """A case in memory. `keys` are those of a case file; `also` holds recordings or fixture paths."""
        name = name or recording.session_id
        given = {key: value for key, value in keys.items() if value is not None}
        read = read_case_keys(given, f"case {name!r}")
        case = cls(name, read, _loader(recording), also=[_loader(each) for each in read.also])
        case._loaded()
        return case

    def __repr__(self) -> str:
        return f"<ReplayCase {self.name!r}>"

    @property
    def prompt(self) -> Any:
        """The case's own prompt, or the first recorded message that it sends."""
        if self._keys.prompt is not None:
            return fresh(self._keys.prompt)
        loaded = self._loaded()
        return next(map(prompt_of, loaded.recording.traces[loaded.start :]), None)

    @property
    def prompts(self) -> list[Any]:
        """Every message that a run sends, in order."""
        if self._keys.prompt is not None:
            return [self.prompt]
        loaded = self._loaded()
        turns = loaded.recording.traces
        return [prompt_of(turns[number]) for number in turns_to_send(loaded.recording, loaded.start)]

    @property
    def expected(self) -> Any:
        if self._keys.expected is None and self._keys.output_exact:
            return self._loaded().recording.final_output()
        return self._keys.expected

    @property
    def task(self) -> Task:
        if self._task is not None:
            return self._task
        source = {"sourceSessionId": self._loaded().recording.session_id}
        return Task(self.id, self.name, self._keys.prompt, self._keys.expected, source)

    @property
    def history(self) -> list[Message]:
        """The recorded conversation before `start_at`."""
        loaded = self._loaded()
        earlier = loaded.recording.traces[: loaded.start]
        return [message for turn in earlier for message in turn_messages(prompt_of(turn), turn.output)]

    @property
    def state(self) -> Any:
        """The checkpoint state at `start_at`, or None."""
        return fresh(self._loaded().state)

    def recording(self) -> Recording:
        loaded = self._loaded()
        if loaded.missing:
            raise SessionLoadError(f"{self._place}: its session is missing; pin it again or remove the case")
        return loaded.recording

    def stubs(
        self,
        *,
        miss_policy: MissPolicy = "error",
        local: Local | None = None,
        fallback: Fallback | None = None,
        model: str = "live",
    ) -> Stubs:
        """A fresh world, which `check` will judge."""
        self._latest = self._new_stubs(miss_policy, local, fallback, model)
        return self._latest

    def check(
        self, output: Any = None, *, called_tools: Iterable[str] | None = None, stubs: Stubs | None = None
    ) -> ReplayCheck:
        """Judge the latest stubs, or the given ones, with any calls that `called_tools` adds to them."""
        stubs = stubs or self._latest
        if stubs is None and called_tools is None:
            raise SuiteError(
                f"{self._place}: nothing to check; run the agent on case.stubs(), or pass called_tools"
            )
        if isinstance(called_tools, str):
            raise SuiteError(f"{self._place}: called_tools takes a list of names, like [{called_tools!r}]")
        evidence = (stubs or self._new_stubs("error", None, None)).evidence()
        if called_tools is not None:
            self._add_reported_calls(evidence, called_tools)
        if inspect.isawaitable(output) or inspect.isgenerator(output) or inspect.isasyncgen(output):
            if inspect.iscoroutine(output):
                output.close()
            message = "the agent's result was never awaited or read, so the agent did not run"
            evidence.notes.append(Finding("violation", "never_ran", message, fix="pass its result to check"))
            output = None
        outcome = Outcome([output])
        self._judged = self._judge(evidence, outcome), outcome
        return self._judged[0]

    def run(self, agent: Callable[..., Any], **options: Any) -> ReplayCheck:
        """Replay an agent through every turn of this case. `options` are those of `suite.run`."""
        from relive.suites.agents import Agent
        from relive.suites.options import RunOptions
        from relive.suites.runner import Runner

        def keep_stubs(attempt: "Attempt") -> None:
            self._latest = attempt.stubs

        runner = Runner(Agent(agent), RunOptions(**options), watch=keep_stubs)
        try:
            (result,) = runner.run([self])
        finally:
            runner.stop()
        self._judged = result.check, Outcome([result.check.output])
        return result.check

    def _add_reported_calls(self, evidence: Evidence, names: Iterable[str]) -> None:
        logged = Counter(call.name for call in evidence.log)
        world = self._world(evidence.local)
        for reported in names:
            name = evidence.renames.get(reported, reported)
            logged[name] -= 1
            if logged[name] < 0:
                writes = world.rules(name).settings.writes
                evidence.log.append(Call(name, None, key=object(), writes=writes, served="unseen"))

    def _judge(self, evidence: Evidence, outcome: Outcome) -> ReplayCheck:
        loaded = self._loaded()
        if loaded.missing:
            message = "the case's session is missing"
            fix = "pin the session again, or remove the case"
            evidence.notes.append(Finding("drift", "missing_session", message, fix=fix, cause=message))
        keys = structs.replace(self._keys, expected=self.expected) if self._keys.output_exact else self._keys
        if loaded.missing and keys.effects == "same":
            # Nothing says which writes were right.
            keys = structs.replace(keys, effects="any")
        return judge(self.name, keys, evidence, outcome, first_turn=loaded.start, folder=self._folder)

    def _new_stubs(
        self, miss_policy: MissPolicy, local: Local | None, fallback: Fallback | None, model: str = "live"
    ) -> Stubs:
        return Stubs(
            self._world(local or ()),
            miss_policy=miss_policy,
            local=local,
            fallback=fallback,
            start_turn=self._loaded().start,
            model=model,
            redact=self._keys.redact,
            in_contract=self._tools_in_contract,
        )

    @cached_property
    def _tools_in_contract(self) -> set[str]:
        entries = (*self._keys.expect_tools, *self._keys.must_not_call)
        rules = [CallRule(each) if isinstance(each, str) else each for each in entries]
        earlier = ([rule.after] if isinstance(rule.after, str) else rule.after or [] for rule in rules)
        return {rule.name for rule in rules}.union(*earlier)

    def _lease(self) -> Lease:
        """Sends decorated tools to whichever stubs the case made last."""
        self.stubs()
        return Lease(lambda: self._latest)

    def _world(self, local: Iterable[str]) -> RecordedWorld:
        loaded, names = self._loaded(), frozenset(local)
        if names not in loaded.worlds:
            strict = self._keys.state == "strict"
            loaded.worlds[names] = RecordedWorld(
                loaded.recording, loaded.also, self._keys.tools, strict=strict, local=names
            )
        return loaded.worlds[names]

    def _loaded(self) -> _Loaded:
        loaded = self._cache
        if loaded is None:
            recording = self._load()
            if recording is None:
                loaded = _Loaded(Recording(self.name), True, [], 0, None)
            else:
                also = [each for load in self._also if (each := load()) is not None]
                start, state = resolve_start(recording, self._keys.start_at, self._place)
                loaded = _Loaded(recording, False, also, start, state)
            self._cache = loaded
        return loaded

    def _release(self) -> None:
        """Forget what can be loaded again, so that a large suite's memory stays flat."""
        self._cache = None


def _loader(source: Any) -> Loader:
    if isinstance(source, Recording):
        return lambda: source
    if isinstance(source, str | PathLike):
        return partial(load_fixture, source)
    raise SuiteError(f"a case needs recordings or fixture paths, and got a {type(source).__name__}")
