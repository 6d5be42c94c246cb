"""An attempt, as the recording that takes the place of its case's own."""

from typing import Any

from msgspec import structs

from relive.authoring.mend.answers import masked
from relive.authoring.mend.observations import Entry, Observer
from relive.authoring.mend.stable_ids import Ids, keep_call_ids, pair_with_old, settle
from relive.data.evidence import Exchange
from relive.data.recording import (
    ACCEPTED_KEY,
    GENERATION,
    IMPORTED_KEY,
    PROMPTS_KEY,
    TOOL,
    ToolInfo,
    Turn,
    is_imported,
    own_steps,
)
from relive.formats.recording import Recording
from relive.messages.instructions import recorded_instructions
from relive.run.attempt import Attempt
from relive.stubs.models.request_diff import differences
from relive.stubs.models.requests import request_in
from relive.stubs.watched import WatchedStubs
from relive.suites.start import prompt_of, turns_to_send
from relive.values.keys import same
from relive.values.plain import freeze


def new_recording(attempt: Attempt, stubs: WatchedStubs) -> Recording:
    """Masked as the old one was. The turns before the case's start stay as they are."""
    old, start = stubs.recording, stubs.start_turn
    earlier, unanswered = old.traces[:start], old.traces[turns_to_send(old, start).stop :]
    turn_ids, ids = Ids(turn.id for turn in old.traces), Ids(each.id for each in old.select())
    turns: list[Turn] = []
    entries = Observer(stubs, attempt.exchanges).turns()
    for number, (exchange, its_entries) in enumerate(zip(attempt.exchanges, entries, strict=True), start):
        position = stubs.stands_for.get(number, number)
        counterpart = old.traces[position] if position < len(old.traces) - len(unanswered) else Turn("")
        turns.append(_turn(exchange, counterpart, turn_ids.take("turn", counterpart.id or None)))
        if turns[-1].id == counterpart.id:
            pair_with_old(its_entries, counterpart)
            stubs.bind_secrets(counterpart.output, turns[-1].output)
        settle(its_entries, turns[-1], ids)
    flat = [entry for each in entries for entry in each]
    keep_call_ids(flat)
    _bind_secrets(flat, stubs)
    gone = {turn.id for turn in old.traces[start:]} - {turn.id for turn in (*turns, *unanswered)}
    recording = structs.replace(
        old,
        traces=[*earlier, *turns, *unanswered],
        tools=_tools(old, stubs),
        metadata=_metadata(old, stubs),
        checkpoints=[each for each in old.checkpoints if each.get("turnId") not in gone],
        # These tell of the old run.
        warnings=old.warnings if earlier else [],
        events=[],
        source_summary=None,
    )
    recording = masked(recording, attempt)
    # On a server it stands beside the real session. A file with the same conversation is still that one.
    if attempt.case.task is not None or not same(_conversation(old), _conversation(recording)):
        recording.metadata = recording.metadata | {ACCEPTED_KEY: True}
    return recording


def _conversation(recording: Recording) -> list[Any]:
    return [
        [turn.input, turn.output, [[each.name, each.input] for each in own_steps(turn) if each.type == TOOL]]
        for turn in recording.traces
    ]


def _metadata(old: Recording, stubs: WatchedStubs) -> dict[str, Any]:
    """A system prompt is a source of facts, so it outlives model calls that the replay did not show."""
    if stubs.generations:
        return {key: value for key, value in old.metadata.items() if key != PROMPTS_KEY}
    prompts = [each for each in recorded_instructions(old) if isinstance(each, str)]
    return old.metadata | {PROMPTS_KEY: [*dict.fromkeys(prompts)]} if prompts else old.metadata


def _turn(exchange: Exchange, old: Turn, id: str) -> Turn:
    prompt = freeze(exchange.prompt)
    is_recorded = same(prompt, prompt_of(old))
    metadata = old.metadata | {IMPORTED_KEY: False} if is_imported(old) else old.metadata
    return structs.replace(
        old,
        id=id,
        input=old.input if is_recorded else prompt,
        output=freeze(exchange.reply),
        error=None,
        metadata=metadata if is_recorded else {**metadata, "source": exchange.source},
        extras={},
    )


def _tools(old: Recording, stubs: WatchedStubs) -> dict[str, ToolInfo]:
    """Today's definitions, with what only the old recording knows."""
    tools = dict(old.tools)
    for name, info in stubs.tools.items():
        known = tools.get(name, info)
        tools[name] = structs.replace(
            info,
            writes=known.writes if info.writes is None else info.writes,
            description=info.description or known.description,
            parameters=info.parameters or known.parameters,
            awaited=info.awaited or known.awaited,
            metadata={**known.metadata, **info.metadata},
        )
    return tools


def _bind_secrets(entries: list[Entry], stubs: WatchedStubs) -> None:
    """Comparing the requests shows which placeholder a secret in a prompt had."""
    for entry in entries:
        if entry.old and entry.observation.type == GENERATION:
            list(differences(request_in(entry.old), request_in(entry.observation), stubs.bind_secrets))
