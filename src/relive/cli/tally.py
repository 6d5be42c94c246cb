"""Masking sessions on their way to files, and saying what was written."""

from collections import Counter
from pathlib import Path

from relive.cli.output import say, warn
from relive.formats.recording import Recording
from relive.redaction.environment import environment_secrets
from relive.redaction.notes import masked_counts
from relive.redaction.redactor import redact_recording
from relive.values.display import count

_MOST_WARNINGS = 20


class MaskingTally:
    """`redact` names what to mask besides credentials."""

    def __init__(self, redact: tuple[str, ...]) -> None:
        self._redact = redact
        self._masked: Counter[str] = Counter()
        self._warnings = 0
        self.sessions = 0

    def redacted(self, recording: Recording) -> Recording:
        recording = redact_recording(recording, self._redact, environment_secrets())
        self.sessions += 1
        self._masked.update(masked_counts(recording))
        for warning in recording.warnings:
            self._warnings += 1
            if self._warnings <= _MOST_WARNINGS:
                warn(f"{recording.session_id}: {warning}")
        return recording

    def report(self, written: int, path: Path) -> None:
        if self._warnings > _MOST_WARNINGS:
            warn(f"and {self._warnings - _MOST_WARNINGS} more")
        masked = ", ".join(f"{reason} ({number})" for reason, number in self._masked.items())
        say(f"Wrote {count(written, 'session')} to {path}. Masked: {masked or 'nothing'}.")
