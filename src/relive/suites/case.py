"""One regression test: recordings to answer from, and a contract to meet."""

import operator
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from os import PathLike
from typing import Any

from msgspec import Struct, structs

from relive.data.errors import SessionLoadError, SuiteError
from relive.data.gate.baseline import BaselineLabel
from relive.data.gate.cases import CaseGate
from relive.data.history import Message
from relive.data.resolving import resolved
from relive.data.settings import CaseKeys, Task
from relive.formats.fixture import load_fixture
from relive.formats.recording import Recording
from relive.messages.message import calls_in
from relive.redaction.notes import effective_redact
from relive.rules.contract import call_rules, listed
from relive.rules.table import rules_of
from relive.stubs.tools.recorded import KeptIndex, RecordedWorld
from relive.stubs.tools.shared import SharedAnswers
from relive.suites.keys import read_case_keys
from relive.suites.known_tools import KnownTools, has_definitions
from relive.suites.start import prompt_of, resolve_start, turn_messages, turns_to_send
from relive.values.plain import fresh


class CaseRecordings(Struct):
    """A case's own recording, which is None if its session is missing, and those that `also` names."""

    own: Recording | None
    also: list[Recording] = []
    start_at: int | None = None
    """The turn to start at, where only the recording can tell which one the case means."""
    kept: list[KeptIndex] = []
    """For `own` and each of `also`, room for an index that other cases use too."""


class LoadedCase:
    """A case with its recordings read. Every attempt at the case shares it, and none changes it."""

    def __init__(
        self,
        name: str,
        keys: CaseKeys,
        recordings: CaseRecordings,
        place: str,
        shared: SharedAnswers | None = None,
    ) -> None:
        self._shared = shared
        self.recordings = recordings = _with_declared_writes(recordings, keys)
        self.missing = recordings.own is None
        self.recording = recordings.own or Recording(name)
        if recordings.start_at is not None:
            keys = structs.replace(keys, start_at=recordings.start_at)
        self.keys = keys = structs.replace(keys, redact=effective_redact(keys.redact, self.recording))
        self.start, self.state = resolve_start(self.recording, None if self.missing else keys.start_at, place)
        self.rules = rules_of(self.contract)
        self.tools_in_contract = _tools_in_contract(self.contract)
        self._worlds: dict[object, RecordedWorld] = {}

    @property
    def prompts(self) -> list[Any]:
        """Every message that a run sends, in order."""
        if self.keys.prompt is not None:
            return [fresh(self.keys.prompt)]
        turns = self.recording.traces
        return [prompt_of(turns[number]) for number in turns_to_send(self.recording, self.start)]

    @property
    def history(self) -> list[Message]:
        """The recorded conversation before the first turn that is replayed."""
        earlier = self.recording.traces[: self.start]
        return [message for turn in earlier for message in turn_messages(prompt_of(turn), turn.output)]

    @cached_property
    def contract(self) -> CaseKeys:
        """The keys that a replay is judged by, wholly under today's names."""
        keys = resolved(self.keys, [self.recording, *self.recordings.also])
        if keys.output_exact and keys.expected is None:
            keys = structs.replace(keys, expected=self.recording.final_output())
        if self.missing:
            # Nothing says which writes and decisions were right.
            keys = structs.replace(keys, effects="any", decisions="any")
        return keys

    def world(self, local: Iterable[str] = (), sandboxed: Iterable[str] = ()) -> RecordedWorld:
        """The index of the recorded calls. Which tools run for real decides which calls a replay sees."""
        if (real := (frozenset(local), frozenset(sandboxed))) not in self._worlds:
            self._worlds[real] = RecordedWorld(
                self.recording,
                self.recordings.also,
                self.keys.tools,
                strict=self.keys.state == "strict",
                local=real[0],
                sandboxed=real[1],
                kept=self.recordings.kept,
                shared=self._shared,
                known_facts=self.keys.known_facts,
                steering=self.keys.steering,
                ignore_in_prompt=self.keys.ignore_in_prompt,
            )
        return self._worlds[real]


class Case(Struct, frozen=True, eq=False, dict=True):
    """What a case is. It never changes; `structs.replace` makes an amended one."""

    name: str
    id: str
    keys: CaseKeys
    read: Callable[[], CaseRecordings]
    """Called on first use. It raises if a recording cannot be read."""
    place: str
    """Where the case is written, for error messages."""
    folder: str | None = None
    task: Task | None = None
    shared: SharedAnswers | None = None
    """What the whole suite answered to its `shared` reads, whichever of its cases are run."""
    baseline: BaselineLabel | None = None
    """The suite's, also if it lacks this case."""
    gate: CaseGate | None = None
    """Its part of that baseline."""
    known_tools: KnownTools | None = None
    """The whole suite's tools, for a `ModelAgent`."""
    first_repeat: int = 0
    """How many attempts at it are made elsewhere. Each has its own cached answers of `llm`."""
    files: tuple[str, ...] = ()
    """The paths of its recordings, if it is in a folder."""

    @classmethod
    def of_recording(cls, recording: Recording, name: str | None, table: dict[str, Any]) -> "Case":
        """A case in memory. `table` has the keys of a case file; `also` holds recordings or fixture paths."""
        name = name or recording.session_id
        place = f"case {name!r}"
        keys = read_case_keys({key: value for key, value in table.items() if value is not None}, place)
        recordings = CaseRecordings(_recording(recording), [_recording(each) for each in keys.also])
        return cls(name, name, keys, partial(_given, recordings), place)

    def loaded(self) -> LoadedCase:
        loaded: LoadedCase | None = vars(self).get("_loaded")
        if loaded is None:
            if self.shared and self.task:
                # Sessions are fetched before the agent starts, since a replay may be kept off the network.
                self.shared.gathered()
            loaded = LoadedCase(self.name, self.keys, self.read(), self.place, self.shared)
            vars(self)["_loaded"] = loaded
        return loaded

    def recordings(self) -> list[Recording]:
        """Read anew, and not kept."""
        read = self.read()
        return [read.own, *read.also] if read.own else []

    def gather_tools(self) -> None:
        """Read the suite's tools now if this case needs them, so that it costs no attempt its time."""
        if self.known_tools and not has_definitions(self.loaded().recording):
            self.known_tools.gathered()

    def release(self) -> None:
        """Forget what can be read again, so that a large suite's memory stays flat."""
        vars(self).pop("_loaded", None)

    def recording(self) -> Recording:
        if (loaded := self.loaded()).missing:
            raise SessionLoadError(f"{self.place}: its session is missing; pin it again or remove the case")
        return loaded.recording

    def with_recordings(self, recordings: CaseRecordings) -> "Case":
        """A copy that holds these recordings, so it needs neither the folder nor the server."""
        return structs.replace(self, read=partial(_given, structs.replace(recordings, kept=[])))


def _with_declared_writes(recordings: CaseRecordings, keys: CaseKeys) -> CaseRecordings:
    """That a call is a hand-off or a final answer is a guess, which must not let a known write run."""
    writes = {
        each
        for name, tool in keys.tools.items()
        if tool.writes and not tool.guessed and name not in keys.steering
        for each in (name, tool.renamed_from or name)
    }

    def mended(recording: Recording) -> Recording:
        bare = writes - recording.tools.keys()
        replies = (each.output for each in recording.generations()) if bare else ()
        if not any(call.name in bare for reply in replies for call in calls_in(reply)):
            return recording
        from relive.messages.asked.recording import with_calls_of

        return with_calls_of(recording, bare)

    if recordings.own is None or not writes:
        return recordings
    given = [recordings.own, *recordings.also]
    own, *also = found = list(map(mended, given))
    is_same = all(map(operator.is_, found, given))
    return recordings if is_same else structs.replace(recordings, own=own, also=also, kept=[])


def _given(recordings: CaseRecordings) -> CaseRecordings:
    return recordings


def _recording(source: Any) -> Recording:
    if isinstance(source, Recording):
        return source
    if isinstance(source, str | PathLike):
        return load_fixture(source)
    raise SuiteError(f"a case needs recordings or fixture paths, and got a {type(source).__name__}")


def _tools_in_contract(keys: CaseKeys) -> set[str]:
    entries = call_rules([*keys.expect_tools, *keys.must_not_call])
    return {name for entry in entries for name in (entry.name, *listed(entry.after))}
