"""Putting answers in a recording: as an observation, in the right place, and masked."""

from typing import TypeVar

from msgspec import structs

from relive.data.calls import Call
from relive.data.errors import SuiteError
from relive.data.recording import FETCHED_KEY, STREAM_KEY, TOOL, Observation
from relive.formats.recording import Recording
from relive.redaction.environment import environment_secrets
from relive.redaction.notes import lacks_pattern
from relive.redaction.redactor import Redactor, redact_recording
from relive.run.attempt import Attempt
from relive.values.context import as_metadata
from relive.values.exceptions import describe

_Step = TypeVar("_Step")


def as_observed(call: Call) -> Observation:
    """What a call's real function answered."""
    raised = describe(call.exception) if call.exception else None
    level = "DEFAULT" if call.error is None else "ERROR"
    stream = {} if call.stream is None else {STREAM_KEY: call.stream}
    return Observation(
        "",
        TOOL,
        call.name,
        level=level,
        input=call.arguments,
        output=call.answer,
        error=call.error,
        raised=raised,
        metadata=as_metadata(call.context, call.context_changes) | stream,
    )


def as_spare(answer: Observation) -> Observation:
    """An answer that the recording holds, although its agent never asked for it."""
    return structs.replace(answer, call_id=None, metadata={**answer.metadata, FETCHED_KEY: True})


def place(spares: list[_Step], turns: list[list[_Step]], write: _Step | None) -> None:
    """Right before the write that would change them. If these turns have none, at their end."""
    for steps in turns:
        for position, step in enumerate(steps):
            if step is write:
                steps[position:position] = spares
                return
    turns[-1] += spares


def masked(recording: Recording, attempt: Attempt) -> Recording:
    """As the attempt's own recording was masked, and with its placeholders for the same secrets."""
    old, redact = attempt.loaded.recording, attempt.loaded.keys.redact
    if lacks_pattern(redact, old):
        raise SuiteError("its recording was masked with a pattern that the case lacks; add it to redact")
    redactor = Redactor(redact)
    redactor.add_secrets([*environment_secrets(), *attempt.stubs.seen_secrets.all()])
    redactor.learn(old)
    for secret, mask in attempt.stubs.resolver.secrets().items():
        redactor.know(secret, mask)
    copy: Recording = redactor.value(recording)
    return redact_recording(copy, redact)


def without_secrets(text: str) -> str:
    """For all that is printed. A verdict has masked the rest."""
    redactor = Redactor()
    redactor.add_secrets(environment_secrets())
    return redactor.text(text)
