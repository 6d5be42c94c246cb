"""The stubs of one replay: they answer tool calls, and log every attempt."""

import threading
from collections.abc import Awaitable, Callable, Collection, Container, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from relive.capture.context.live import LiveContext
from relive.capture.hosts import AllowedHosts
from relive.capture.leases import Lease, note_refusals_in_children
from relive.capture.leftovers import Leftovers
from relive.capture.live_tool import LiveTool
from relive.capture.scope import current
from relive.capture.streams import Stream
from relive.capture.tool_calls import let_other_tasks_run, settled
from relive.data.calls import Call, RecordedCall
from relive.data.errors import StubMissError, UntiedCallError
from relive.data.evidence import Evidence, PlayedBy
from relive.data.findings import Finding
from relive.data.marks import stops_input
from relive.data.recording import TOOL, Observation
from relive.redaction.seen_secrets import SeenSecrets
from relive.stubs.real_run import RealRun
from relive.stubs.tools.agent_inputs import AgentInputs
from relive.stubs.tools.answers import answer_copy, recorded_tool, stream_mark, unfinished_stream, yielding
from relive.stubs.tools.contexts import context_lock
from relive.stubs.tools.late import late_findings
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.registry import Registry
from relive.stubs.tools.resolver import Resolver
from relive.stubs.tools.sources import (
    Answer,
    SandboxTools,
    StubOptions,
    ToolRequest,
    acknowledgement,
    choose_answer,
    why_withheld,
)
from relive.values import exceptions
from relive.values.context import Fields
from relive.values.plain import freeze
from relive.verdict.misses import MOST_EXPLAINED, miss_text
from relive.verdict.wording import Wording

if TYPE_CHECKING:
    from relive.stubs.models.recorded import RecordedModel
    from relive.stubs.models.traffic import ModelTraffic

# What depends on how far the agent got before a guardrail stopped it.
_RACES = ("extra_model_call", "no_recorded_model", "model_reply_not_captured", "unseen_call")


class Stubs:
    """A fresh world. Inside `with stubs:`, decorated tools are answered by it too."""

    clock_turn: int | None = None
    """The recorded turn that the running one stands for, if it is another."""
    ran_attached = False
    """An agent of an attached framework has run, whose tools cannot get past the stubs."""
    resume: Callable[[], Awaitable[Any]] | None = None
    """Resumes a run that the agent's function left paused, and gives the reply."""
    becomes_recording = False
    played_by: PlayedBy = "agent"
    allowed_hosts: AllowedHosts | None = None
    """If set, the agent's own connections to any others are refused."""

    def __init__(
        self,
        world: RecordedWorld,
        options: StubOptions,
        start_turn: int = 0,
        redact: Sequence[str] = (),
        in_contract: Collection[str] = (),
    ) -> None:
        self.recording = world.recording
        self.start_turn = start_turn
        self.model = options.model
        self.steered_names: set[str] = set()
        self.takes_tools = False
        """The agent was given a stub for every name."""
        self.agents_own: set[str] = set()
        """The tools that an agent outside this process says it has stubs for."""
        self.in_process = True
        self.turn: int | None = None
        """The recorded turn that is being replayed, where the runner knows it."""
        self.log: list[Call] = []
        self.generations: list[Observation] = []
        self.turn_of_generation: dict[str, int] = {}
        """By id, for the model calls that no tool made."""
        self.observed: list[tuple[int, Observation]] = []
        """Pauses, hand-offs and guardrails, each with its turn."""
        self.derived: dict[object, Any] = {}
        """What adapters work out once for this replay, by the class or function that makes it."""
        self.if_crashed: list[Finding] = []
        """Drift that counts only if the agent crashes, which it may then explain."""
        self.leftovers = Leftovers(self)
        self.ran_live: dict[str, tuple[str, LiveTool | None]] = {}
        """For each tool that ran under `live`, the name that it was called by, and the tool."""
        self.still_true: list[Observation] = []
        self.world = world
        self._inputs = AgentInputs(world.recording, self.log, self.generations, world.known_facts)
        self.resolver = Resolver(world, start_turn, self._inputs, self.note)
        self.seen_secrets = SeenSecrets(redact, world.recording)
        self._redact = redact
        self._in_contract = in_contract
        self._local = options.local or {}
        self._options = options
        self._notes: list[Finding] = []
        self._leases: list[Lease] = []
        self._recorded_model: RecordedModel | None = None
        self._model_traffic: ModelTraffic | None = None
        self._sandbox: SandboxTools | None = None
        self._real_contexts: dict[Call, tuple[LiveContext, Fields, bool]] = {}
        self._streams: dict[Call, Stream] = {}
        self._misses = 0
        self._closed = False
        self._lock = threading.RLock()

    @property
    def recorded_model(self) -> "RecordedModel":
        from relive.stubs.models.recorded import RecordedModel

        with self._lock:
            self._recorded_model = self._recorded_model or RecordedModel(self, self.world.ignore_in_prompt)
            return self._recorded_model

    @property
    def model_traffic(self) -> "ModelTraffic":
        from relive.stubs.models.traffic import ModelTraffic

        with self._lock:
            self._model_traffic = self._model_traffic or ModelTraffic(self)
            return self._model_traffic

    @cached_property
    def _offline(self) -> ExitStack:
        return ExitStack()

    def __enter__(self) -> Self:
        if self.model == "recorded":
            from relive.capture.offline import prepare_recorded

            self._offline.enter_context(prepare_recorded())
        self._leases.append(Lease(lambda: self).__enter__())
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.wait_for_leftovers()
        finally:
            self._leases.pop().__exit__()
        if not self._leases:
            self._offline.close()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def wait_for_leftovers(self, calls_before_reply: int | None = None) -> None:
        """After the last reply. The calls that come meanwhile are answered and judged like any other."""
        if self._closed:
            return
        first = len(self.log) if calls_before_reply is None else calls_before_reply
        in_reach = self.leftovers.wait()
        may_write = [name for name in sorted(in_reach) if self.world.rules(name).writes(None) is not False]
        for finding in late_findings(self.log[first:], may_write, self.recording):
            self.note(finding)

    @property
    def closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        """End the case: whatever the agent left running gets errors from now on."""
        with self._lock:
            self._closed = True
            for lease in tuple(self._leases):
                lease.end()
            # An agent that hangs never leaves its block, and must not keep the model offline for good.
            self._offline.close()

    def use_sandbox(self, sandbox: SandboxTools, world: RecordedWorld) -> None:
        """Before the first call: let a sandbox answer its tools. `world` knows that they run for real."""
        self._sandbox, self.world = sandbox, world
        self.resolver = Resolver(world, self.start_turn, self._inputs, self.note)

    def as_registry(self) -> Registry:
        """A function for every tool name. Each takes keyword arguments or one dict."""
        self.takes_tools = True
        return Registry(
            self.call, (*self.world.names, *self._local, *(self._sandbox.names if self._sandbox else ()))
        )

    def saw(self, message: Any) -> None:
        """Tell the stubs of a user message, or of earlier history, before the agent gets it."""
        with self._lock:
            self._inputs.messages.append(message)
        self.seen_secrets.look_in(freeze(message))

    def wording(self) -> Wording:
        """It masks every secret that the replay has seen so far, also where nothing marks it."""
        with self._lock:
            return Wording(self.resolver.secrets(), self._redact, self.seen_secrets.all())

    def mask(self, text: str) -> str:
        return self.wording().redactor.text(text)

    def called_names(self) -> list[str]:
        """Every attempted call in order, misses too."""
        return [call.name for call in self.log]

    def note(self, finding: Finding) -> None:
        """Add a finding that the call log cannot show."""
        with self._lock:
            if not self._closed and finding not in self._notes:
                self._notes.append(finding)

    def has_note(self, code: str) -> bool:
        return any(each.code == code for each in self._notes)

    def keep(self, observation: Observation) -> None:
        """Take what an adapter has observed. It may still be filled in."""
        if observation.type != TOOL and not self._closed and current.get().running is None:
            self.observed.append((self.turn or 0, observation))

    def recorded_key(self, name: str, arguments: dict[str, Any]) -> object:
        """Equal for two calls exactly when they match under the case's tool settings."""
        rules = self.world.rules(name)
        return rules.key(rules.fields(rules.renamed(arguments), rules.defaults))

    def bind_secrets(self, recorded: Any, given: Any, shown: Container[str] = ()) -> bool:
        """Whether `given` is `recorded` with real secrets in place of placeholders."""
        with self._lock:
            return self.resolver.bindings[0].bind(recorded, given, shown)

    def write_before(self, read: Call) -> str | None:
        """The name of a write that was made before this read, and that may have changed its answer."""
        return next((write.name for write in self.resolver.state.writes_before(read)), None)

    def recorded_write_after(self, read: Call) -> RecordedCall | None:
        """The recorded write before which the real answer to this read must stand."""
        writes = self.world.own.recorded.writes
        touching = self.world.own.writes.touching(self.world.links(read), 0, len(writes))
        return next((writes[at] for at in touching), None)

    def _stopped_turns(self) -> set[int]:
        """Those whose message a guardrail stopped, as one did in the recording."""
        turns = self.recording.traces
        stopped = {turn for turn, step in self.observed if stops_input(step) and turn < len(turns)}
        return {turn for turn in stopped if any(map(stops_input, turns[turn].observations))}

    def evidence(self, *, crashed: bool = False) -> Evidence:
        note_refusals_in_children()
        world, turns, untested = self.world, self.turn_of_generation, None
        stopped = self._stopped_turns()
        if self.model == "recorded" and not crashed:
            untested = self.recorded_model.untested(stopped)
        asked, unseen = self.model_traffic.accounting.unseen() if self.generations else ([], [])
        if crashed and self.generations and self.model == "live":
            unseen += self.model_traffic.provider_failure()
        with self._lock:
            excuses = [*self.if_crashed, *self.resolver.contexts.after_crash()] if crashed else []
            # A call that still waits for approval has not run, and has a finding that says so.
            waiting = [each.tool for each in self._notes if each.code == "approval_missing" and each.status]
            unseen = [each for each in unseen if each.code != "unseen_call" or each.tool not in waiting]
            notes = [*self._notes, *unseen, *excuses, *filter(None, [untested])]
            # A write may come after the last item that was read.
            notes += [
                unfinished_stream(call.name)
                for call, stream in self._streams.items()
                if stream.was_steered or not (stream.is_whole or call.writes is False)
            ]
            return Evidence(
                list(self.log),
                [call for call in world.own.calls if call.turn >= self.start_turn and not call.fetched],
                [source.by_tool for source in world.sources],
                {*world.settings, *world.renames, *self.recording.tools},
                [name for name in self.recording.tools if recorded_tool(self.recording, name)],
                world.renames,
                {
                    *self._local,
                    *(
                        each.name
                        for each in self.log
                        if each.served == "local" and not world.knows(each.name)
                    ),
                },
                [each for each in notes if not (each.code in _RACES and (each.turn or 0) - 1 in stopped)],
                self.resolver.secrets(),
                self.recording,
                list(self.generations),
                {name: world.rules(name).settings for name in {*world.names, *self.called_names()}},
                self._sandbox.names if self._sandbox else None,
                self.model == "recorded",
                marked_secrets=self.seen_secrets.all(),
                only_asked=asked,
                steps=[
                    *((turns[each.id], each) for each in self.generations if each.id in turns),
                    *self.observed,
                ],
                ran_attached=self.ran_attached,
                played_by=self.played_by,
                still_true=list(self.still_true),
            )

    def call(
        self,
        name: str,
        arguments: dict[str, Any],
        tool: LiveTool | None = None,
        run: Callable[[], Any] | None = None,
        *,
        awaited: bool = False,
        context: LiveContext | Fields | None = None,
        takes_stream: bool = True,
    ) -> Any:
        """Answer one call. `run` runs the real tool. A live function's result may be awaitable too.

        A `context` that is only its fields is compared, and not changed.
        """
        if context is None or not self.world.has_context:
            call, answer = self._log(name, arguments, tool, run)
        elif isinstance(context, LiveContext):
            call, answer = self._log_in(context, name, arguments, tool, run)
        else:
            call, answer = self._log(name, arguments, tool, run, context)
        if not takes_stream:
            call.takes_stream = False
        if awaited:
            return self._answer_later(call, name, answer, tool)
        try:
            return self._answer(call, name, answer, tool)
        finally:
            call.calls_before_answer = len(self.log)

    def call_at_model(self, name: str, arguments: dict[str, Any]) -> tuple[Call, Callable[[], Any]]:
        """Log a call that the agent never gets. The function answers it, as `call` would."""
        call, answer = self._log(name, arguments, None, None)
        call.at_model, call.takes_stream = True, False
        return call, lambda: self._answer(call, name, answer, None)

    def _log_in(
        self,
        context: LiveContext,
        name: str,
        arguments: dict[str, Any],
        tool: LiveTool | None,
        run: Callable[[], Any] | None,
    ) -> tuple[Call, Answer | None]:
        """The changes are made at once, so that calls which the agent starts together find them in order."""
        with self._lock, context_lock:
            call, answer = self._log(name, arguments, tool, run, before := context.read())
            if before is None:
                return call, answer
            if callable(answer):
                self._real_contexts[call] = context, before, answer is run
            elif answer and (answer.error is None or call.served == "recording"):
                self.resolver.contexts.change_as_recorded(call, context)
        if call.context_differences:
            self.seen_secrets.look_in(call.context)
        return call, answer

    def _follow_context(self, call: Call) -> None:
        """A function that stands in for the tool may not reach the context. The recording then does."""
        if call not in self._real_contexts:
            return
        with self._lock, context_lock:
            context, before, is_own = self._real_contexts.pop(call)
            if (changes := context.changes_since(before)) or is_own or call.exception:
                self.resolver.contexts.ran(call, changes)
            else:
                self.resolver.contexts.change_as_recorded(call, context)

    def _log(
        self,
        name: str,
        arguments: dict[str, Any],
        tool: LiveTool | None,
        run: Callable[[], Any] | None,
        context: Fields | None = None,
    ) -> tuple[Call, Answer | None]:
        rules = self.world.rules(name)
        with self._lock:
            if self._closed:
                raise UntiedCallError(f"{name} was called after its case had ended")
            given = freeze(arguments)
            if sandbox := self._sandbox:
                given, context = sandbox.as_recorded(given), context and sandbox.as_recorded(context)
            call = self.resolver.resolve(rules, given, tool, self.turn, context)
            call.generations_before = len(self.generations)
            if not call.source or call.source.arguments != given:
                self.seen_secrets.look_in(given)
            self.log.append(call)
            request = ToolRequest(name, arguments, call, rules, tool, run)
            answer = self._choose_answer(request) or acknowledgement(request)
            if call.served == "live":
                self.ran_live[call.name] = name, tool
            if call.writes and not call.runs_for_real:
                self.resolver.apply(call)
        return call, answer

    def _choose_answer(self, request: ToolRequest) -> Answer | None:
        """A recorded answer to deliver, or a function to run. None is a miss."""
        sandboxed = self._sandbox.answer(request) if self._sandbox else None
        return sandboxed or choose_answer(request, self.resolver.state, self._options)

    async def _answer_later(self, call: Call, name: str, answer: Answer | None, tool: LiveTool | None) -> Any:
        """A real tool takes time, in which the calls that the agent started beside it begin."""
        try:
            await let_other_tasks_run()
            return await settled(self._answer(call, name, answer, tool))
        finally:
            call.calls_before_answer = len(self.log)

    def _answer(self, call: Call, name: str, answer: Answer | None, tool: LiveTool | None) -> Any:
        if answer is None:
            raise self._miss(call)
        if not isinstance(answer, Observation):
            return RealRun(self, self.log, call, name, self._ran, self._raised, self._follow).start(answer)
        if call.served != "recording":
            self.seen_secrets.look_in(answer.output, answer.error)
        elif call.opaque:
            message = f"an argument of {name} could only be matched by its description: {call.opaque!r}"
            fix = "ignore it, or pass data"
            self.note(Finding("warning", "opaque_argument", message, tool=name, fix=fix))
        output = answer.output
        if type(output) is str and tool is None:
            call.answer = output
            return output
        tool = tool or recorded_tool(self.recording, call.name)
        call.stream = stream_mark(answer)
        if call.stream is not None and call.takes_stream:
            call.answer, call.error = output, answer.error
            steps = yielding(answer_copy(call.name, answer, tool, self.note), answer, tool)
            return self._follow(call, Stream(steps, partial(self._streamed, call)))
        if answer.error is not None and (output is None or call.stream is not None):
            call.error = answer.error
            raise exceptions.rebuild(answer.error, answer.raised)
        call.answer = output
        return answer_copy(call.name, answer, tool, self.note)

    def steered(self, name: str, arguments: dict[str, Any]) -> None:
        """Log a call that only directs the run, such as a hand-off, if the verdict has a use for it."""
        rules = self.world.rules(name)
        recorded = self.world.knows(rules.name)
        with self._lock:
            self.steered_names.add(name)
            if not self._closed and (recorded or rules.name in self._in_contract):
                call = self.resolver.resolve(rules, freeze(arguments), None, self.turn)
                call.served = "local"
                self.seen_secrets.look_in(call.arguments)
                self.log.append(call)
                call.calls_before_answer = len(self.log)
                if recorded and call.writes:
                    self.resolver.apply(call)

    def _miss(self, call: Call) -> StubMissError:
        self._misses += 1
        call.error = f"the recording has no answer to this call of {call.name}"
        if self._misses <= MOST_EXPLAINED:
            call.error = miss_text(call, self.world.calls_of(call.name), self.wording())
        return StubMissError(call.error)

    def _follow(self, call: Call, stream: Stream) -> Any:
        with self._lock:
            self._streams[call] = stream
        return stream.relayed() if call.takes_stream else stream.read_out()

    def _streamed(self, call: Call, _: Stream) -> None:
        call.calls_before_answer = len(self.log)

    def _raised(self, call: Call, error: Exception) -> None:
        call.error, call.exception, call.finished = exceptions.message_of(error), error, True
        call.failed = call.failed or call.runs_for_real
        self.seen_secrets.look_in(call.error, exceptions.describe(error))
        self._follow_context(call)
        if call.served == "live" and isinstance(error, OSError):
            name, _ = self.ran_live[call.name]
            message = f"the live tool {name} could not be reached: {type(error).__name__}"
            self.note(Finding("drift", "live_failed", message, tool=name, cause=message))

    def _ran(self, call: Call, result: Any) -> Any:
        call.answer, call.finished = freeze(result), True
        self.seen_secrets.look_in(call.answer)
        self._follow_context(call)
        with self._lock:
            if call.runs_for_real:
                call.failed = self.world.rules(call.name).is_error(result)
                if call.writes:
                    self.resolver.apply(call)
            is_real_read = call.served == "live" or call.answered_by == "the real tool"
            # The answer may show that a write did touch it.
            if call.miss and is_real_read and (reason := why_withheld(call, self.resolver.state)):
                call.miss.not_live = reason
                call.served, call.answered_by, call.answer = "miss", None, None
                raise self._miss(call)
        return result
