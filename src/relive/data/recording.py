"""A session: its turns, and what was observed in each."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct, field

from relive.data import times
from relive.data.history import History
from relive.data.text import user_text

TOOL = "TOOL"
GENERATION = "GENERATION"
_OTHER_STEPS = "SPAN EVENT TRACE AGENT CHAIN RETRIEVER RERANKER EMBEDDING EVALUATOR GUARDRAIL"
TYPES = frozenset({TOOL, GENERATION, *_OTHER_STEPS.split()})
LEVELS = ("DEBUG", "DEFAULT", "WARNING", "ERROR")
REPLAY_ENVIRONMENT = "gateway-replay"
"""The environment of the sessions that runs file on the server."""

# Keys of a tool call's metadata: the class that its answer had, and that `relive update` added it.
CLASS_KEY = "relive.class"
FETCHED_KEY = "relive.fetched"
# A key of a tool call's metadata: `relive accept` worked its answer out from other recorded ones.
ASSUMED_KEY = "relive.assumed"
# A key of a tool call's metadata: what a person decided about it, "approved" or "rejected". A rejected call
# has the level WARNING, the rejection as its `error` and what the model was shown as its `output`, so it
# counts as a failed call and as no write.
APPROVAL_KEY = "relive.approval"
APPROVED, REJECTED = "approved", "rejected"
# Keys of a tool call's metadata: its context as the call began, and what the call changed in it.
CONTEXT_KEY = "relive.context"
CHANGES_KEY = "relive.context_changes"
# A key of a tool call's metadata: its `output` lists what a generator yielded, before its `error` if it has
# one. The value is a table of `async`, and of `returned` if the generator returned something.
STREAM_KEY = "relive.stream"
# A key of a tool's metadata: in JavaScript, its results came without a promise.
SYNC_KEY = "relive.sync"
# A key of a context: the paths in it that hold what the tools of another session left there.
CARRIED_KEY = "relive.carried"
# A key of an event's metadata: it is a pause for a person's decision.
PAUSE_KEY = "relive.pause"
# A key of a stored answer that stands for one of a framework's own classes.
KIND_KEY = "relive.kind"
# A key of a tool's metadata: the module of its decorated function.
MODULE_KEY = "relive.module"
# A key of a tool's metadata: only the model's traffic showed its calls.
IN_TRAFFIC_KEY = "relive.seen_in_model_traffic"
# A key of a model call's metadata: what the provider's reply held beyond its message.
NATIVE_KEY = "native"
# A key of a model call's request: the attached framework that made it.
FRAMEWORK_KEY = "relive.framework"
# A key of a tool's metadata: it was called in a way that the signature which it publishes does not allow.
LOOSE_KEY = "relive.loose_signature"
# A key of a session's metadata: the system prompts of model calls that `relive accept` could not renew.
PROMPTS_KEY = "relive.prompts"
# A key of a session's metadata: it is a replay, which `relive accept` made the recording of a case.
ACCEPTED_KEY = "relive.accepted"
# A key of a turn's metadata: whether its output was read from outside, and not returned by the agent.
IMPORTED_KEY = "relive.imported"


class Stored(Struct, omit_defaults=True, rename="camel", forbid_unknown_fields=True, repr_omit_defaults=True):
    """How every part of a session is spelled in a fixture."""


class Raised(Stored):
    """What it takes to raise a tool's exception again."""

    type: str
    args: list[Any] = []
    attributes: dict[str, Any] = {}


class ToolInfo(Stored):
    """What the source knew of a tool. `parameters` is a JSON Schema; its defaults count in matching."""

    writes: bool | None = None
    description: str | None = None
    parameters: dict[str, Any] | None = None
    function: str | None = None
    awaited: bool = False
    """A plain function that gave a coroutine, as an async one does behind many decorators."""
    metadata: dict[str, Any] = {}


class Observation(Stored):
    """A tool call, a model call or any other span.

    A tool call's `input` is its dict of arguments, or None if they were not captured. `captured` is
    false if its answer was not. One with an `error` and no `output` raises in a replay.

    A model call's `input` is a list of OpenAI-style chat messages, its `output` the assistant's message,
    and `request` the rest of what was sent (`tools`, `temperature`, ...).
    `usage` counts tokens under `input`, `output` and `total`.
    """

    id: str
    type: str
    name: str = ""
    parent_id: str | None = None
    call_id: str | None = None
    level: str = "DEFAULT"
    input: Any = None
    output: Any = None
    captured: bool = True
    error: str | None = None
    raised: Raised | None = None
    model: str | None = None
    request: dict[str, Any] | None = None
    usage: dict[str, Any] | None = None
    start_time: str | None = None
    end_time: str | None = None
    metadata: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.type not in TYPES:
            self.type = str(self.type).strip().upper()
        if self.level not in LEVELS:
            self.level = str(self.level or "").strip().upper() or "DEFAULT"

    @property
    def stored_input(self) -> Any:
        """`input` as it is held: a `History` stays one, at no cost."""
        return _input_slot.__get__(self)


def _read_input(observation: Observation) -> Any:
    value = _input_slot.__get__(observation)
    return list(value) if isinstance(value, History) else value


# A list for each model call would make memory quadratic in the conversation, so it is built when read.
_input_slot = vars(Observation)["input"]
setattr(Observation, "input", property(_read_input, _input_slot.__set__))  # noqa: B010


class Turn(Stored):
    """One user message and all that the agent did about it. Observations are in starting order."""

    id: str
    name: str | None = None
    input: Any = None
    output: Any = None
    error: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    tags: list[str] = []
    metadata: dict[str, Any] = {}
    observations: list[Observation] = []
    extras: dict[str, Any] = {}

    @property
    def tool_calls(self) -> list[Observation]:
        return [observation for observation in self.observations if observation.type == TOOL]

    @property
    def generations(self) -> list[Observation]:
        return [observation for observation in self.observations if observation.type == GENERATION]

    @property
    def answered(self) -> bool:
        return self.output is not None or self.error is not None or bool(self.observations)

    def user_message(self) -> str | None:
        return user_text(self.input)


class RecordingData(Stored):
    """A whole session. `formats.recording.Recording` adds the methods that write it out.

    `events`, `checkpoints`, `trajectory`, `files`, `refs`, `summary` and `redaction` are dicts in the
    spelling of Prompty's `SessionTrace`. `extras`, here and on a turn, keeps under a format's name what
    only that format can say. `warnings` lists what the importer could not find.
    """

    session_id: str
    environment: str | None = None
    metadata: dict[str, Any] = {}
    warnings: list[str] = []
    tools: dict[str, ToolInfo] = {}
    traces: list[Turn] = field(default_factory=list, name="turns")
    events: list[dict[str, Any]] = []
    checkpoints: list[dict[str, Any]] = []
    trajectory: list[dict[str, Any]] = []
    files: list[dict[str, Any]] = []
    refs: list[dict[str, Any]] = []
    source_summary: dict[str, Any] | None = field(default=None, name="summary")
    redaction: dict[str, Any] | None = None
    extras: dict[str, Any] = {}

    def __post_init__(self) -> None:
        """Other tracers have types of their own. A call under one must not be left out of every check."""
        for step in (step for turn in self.traces for step in turn.observations if step.type not in TYPES):
            if step.name in self.tools or not step.type or TOOL in step.type or "FUNCTION" in step.type:
                step.type = TOOL

    def __repr__(self) -> str:
        return f"<Recording {self.session_id!r}: {len(self.traces)} turns>"

    def turns(self) -> list[Turn]:
        return list(self.traces)

    def turn(self, index: int) -> Turn:
        if not -len(self.traces) <= index < len(self.traces):
            raise IndexError(f"session {self.session_id!r} has {len(self.traces)} turns, so no turn {index}")
        return self.traces[index]

    def user_messages(self) -> list[str | None]:
        return [turn.user_message() for turn in self.traces]

    def final_output(self) -> Any:
        """The output of the last turn that was answered."""
        return next((turn.output for turn in reversed(self.traces) if turn.answered), None)

    def tool_calls(self) -> list[Observation]:
        return self.select(type=TOOL)

    def generations(self) -> list[Observation]:
        return self.select(type=GENERATION)

    def select(
        self, type: str | None = None, name: str | None = None, level: str | None = None
    ) -> list[Observation]:
        return [
            observation
            for turn in self.traces
            for observation in turn.observations
            if (type is None or observation.type == type.upper())
            and (name is None or observation.name == name)
            and (level is None or observation.level == level.upper())
        ]

    @property
    def summary(self) -> dict[str, Any]:
        """The source's summary, or one computed from the turns."""
        if self.source_summary is not None:
            return self.source_summary
        summary: dict[str, Any] = {
            "sessionId": self.session_id,
            "status": "error" if self.traces and self.traces[-1].error else "success",
            "turns": len(self.traces),
            "checkpoints": len(self.checkpoints),
        }
        if usage := total_usage(self.generations()):
            summary["usage"] = {
                "promptTokens": usage["input"],
                "completionTokens": usage["output"],
                "totalTokens": usage["total"],
            }
        moments = [moment for turn in self.traces for moment in (turn.start_time, turn.end_time) if moment]
        if moments:
            summary["durationMs"] = (times.to_nanos(max(moments)) - times.to_nanos(min(moments))) / 1e6
        return summary


def is_assumed(call: Observation) -> bool:
    return call.metadata.get(ASSUMED_KEY) is True


def is_kept(call: Observation) -> bool:
    """The recording holds its answer, although the agent never asked for it."""
    return call.metadata.get(FETCHED_KEY) is True


def is_imported(turn: Turn) -> bool:
    """Its output may be a model's or a framework's, of which the application made another reply.

    Where a turn does not say, it is imported if it has steps that Relive did not number.
    """
    if IMPORTED_KEY in turn.metadata:
        return turn.metadata[IMPORTED_KEY] is True
    steps = (each for each in turn.observations if each.type != TOOL)
    return any(not each.id.startswith(f"{each.type.lower()}-") for each in steps)


def ids_within(turn: Turn, is_outer: Callable[[Observation], bool]) -> set[str | None]:
    """The ids of the steps that `is_outer` picks, and of all that happened inside them."""
    ids: set[str | None] = set()
    for each in turn.observations:
        if each.parent_id in ids or is_outer(each):
            ids.add(each.id)
    return ids


def inside_tools(turn: Turn) -> set[str | None]:
    """The ids of its tool calls and of all inside them. A call that paused is an event."""
    return ids_within(turn, lambda step: step.type in (TOOL, "EVENT"))


def own_steps(turn: Turn) -> list[Observation]:
    """What the agent did: all but the kept answers, and what happened inside those."""
    kept = ids_within(turn, is_kept)
    return [each for each in turn.observations if each.id not in kept] if kept else turn.observations


def listed_environment(recording: RecordingData) -> str | None:
    """An accepted replay keeps its case's environment, but did not happen there."""
    return REPLAY_ENVIRONMENT if recording.metadata.get(ACCEPTED_KEY) is True else recording.environment


def total_usage(generations: Iterable[Observation]) -> dict[str, int]:
    """Tokens over model calls alone, since wrapper spans repeat their children's counts."""
    totals = {"input": 0, "output": 0, "total": 0}
    for generation in generations:
        counts = {key: count for key, count in (generation.usage or {}).items() if isinstance(count, int)}
        counts.setdefault("total", counts.get("input", 0) + counts.get("output", 0))
        for key in totals:
            totals[key] += counts.get(key, 0)
    return totals if any(totals.values()) else {}
