"""The reads that a replay under `passthrough` fetched from the real tools."""

from collections.abc import Iterable, Iterator
from itertools import count

from msgspec import structs

from relive.authoring.mend.answers import as_observed, as_spare, masked, place
from relive.authoring.mend.changes import Change, FetchedAnswers, ToolSetting
from relive.capture.framework_tools import as_function
from relive.capture.live_tool import DECLARED, LiveTool, named_tools
from relive.data.calls import Call
from relive.data.recording import STREAM_KEY, Observation, Turn
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.run.agents.import_paths import import_tools
from relive.run.attempt import Attempt
from relive.stubs.stubs import Stubs
from relive.stubs.tools.sources import plainly_writes
from relive.values.display import show_call
from relive.values.keys import value_key

# These are a tool's answer ("no such order"). Others, such as a time-out, say nothing of the world.
_LASTING_ERRORS = (LookupError, ValueError)
_ANSWER_FIELDS = ("output", "error", "raised", "level", "captured")


def declare_tools(paths: Iterable[str]) -> None:
    """The real tools that `--tools` names, for those that are not decorated."""
    for name, given in import_tools(paths, "--tools").items():
        function = as_function(given)
        named_tools[name] = getattr(function, DECLARED, None) or LiveTool.of_function(function, name, None)


def why_not_fetched(call: Call, stubs: Stubs) -> str | None:
    """For a miss. None if the real tool gave an answer that may be kept."""
    rules = stubs.world.rules(call.name)
    settings = rules.settings
    if call.writes:
        return "it is a write, and update never runs one; if the change is meant, run relive accept"
    if call.answered_by != "the real tool" and not (call.miss and call.miss.not_live):
        if reason := plainly_writes(call, rules):
            return reason
        if rules.writes(call.arguments, call.defaults) is None:
            return (
                f"it is not a confirmed read; set writes = false under [tools.{call.name}] if it only reads"
            )
        if settings.guessed:
            return f"that it only reads is a guess; delete guessed under [tools.{call.name}] to confirm it"
        return "its real function is unknown; decorate it with @relive.tool, or give update its --tools"
    # Asked again, since the answer may show that a write did touch it.
    if write := stubs.write_before(call):
        return (
            f"it follows the stubbed write {write}, which touches it, so it cannot be fetched truthfully; "
            f"run relive accept with --sandbox, or list that write in unchanged_by under [tools.{call.name}]"
        )
    if call.exception and not isinstance(call.exception, _LASTING_ERRORS):
        return f"the real tool raised {type(call.exception).__name__}: {call.error}"
    return None if call.finished else (call.miss and call.miss.not_live) or "the real tool did not answer"


def left_out(attempt: Attempt, *, reads_only: bool = False) -> list[str]:
    """Each miss that was not fetched, with the reason."""
    redactor = attempt.redactor()
    lines = (
        f"{show_call(call.name, redactor.value(call.arguments), 60)}: {why}"
        for call in attempt.stubs.log
        if call.served == "miss"
        and not (reads_only and call.writes)
        and (why := why_not_fetched(call, attempt.stubs))
    )
    return [redactor.text(line) for line in dict.fromkeys(lines)]


def is_fetched(call: Call, stubs: Stubs) -> bool:
    return call.served == "miss" and not why_not_fetched(call, stubs)


def fetched_answers(attempt: Attempt) -> Iterator[Change]:
    stubs = attempt.stubs
    answers = {call: as_observed(call) for call in stubs.log if is_fetched(call, stubs)}
    if answers and not attempt.loaded.missing:
        yield FetchedAnswers(attempt.case.id, to_bytes(masked(extended(stubs, answers), attempt)))
        yield from declared_reads(attempt, answers)


def declared_reads(attempt: Attempt, fetched: Iterable[Call]) -> Iterator[ToolSetting]:
    stubs = attempt.stubs
    for name in sorted({call.name for call in fetched}):
        if stubs.world.rules(name).writes(None) is None:
            yield ToolSetting(attempt.case.id, name, {"writes": False}, "its function declares it")


def extended(stubs: Stubs, answers: dict[Call, Observation]) -> Recording:
    """The recording with these answers in it, and nothing else changed."""
    old, own = stubs.recording, stubs.world.own
    turns = old.traces or [Turn("turn-0")]
    steps = [list(turn.observations) for turn in turns]
    taken = {each.id for each in old.select()}
    ids = (name for number in count(1) if (name := f"fetched-{number}") not in taken)
    filled = {}
    distinct: dict[object, Call] = {}
    for call, answer in answers.items():
        is_polled = call.miss and call.miss.reason == "used_up"
        distinct.setdefault(call if is_polled else (call.key, value_key(answer.output)), call)
    for call in distinct.values():
        answer, gap = answers[call], call.miss and call.miss.unanswered
        if gap and gap in own.calls:
            fields = {name: getattr(answer, name) for name in _ANSWER_FIELDS}
            if STREAM_KEY in answer.metadata:
                fields["metadata"] = gap.observation.metadata | {STREAM_KEY: answer.metadata[STREAM_KEY]}
            filled[id(gap.observation)] = structs.replace(gap.observation, **fields)
            continue
        equals = [each.turn for each in own.by_tool.get(call.name, ()) if each.key == call.key]
        write, spare = stubs.recorded_write_after(call), structs.replace(as_spare(answer), id=next(ids))
        place([spare], steps[: max([call.turn or 0, *equals]) + 1], write.observation if write else None)
    traces = [
        structs.replace(turn, observations=[filled.get(id(each), each) for each in its_steps])
        for turn, its_steps in zip(turns, steps, strict=True)
    ]
    return structs.replace(old, traces=traces)
