import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import click

from relive.cases.snapshot import Stems
from relive.cli.output import COULD_NOT_RUN, say, warn
from relive.cli.sources import Sources
from relive.formats.recording import Recording
from relive.formats.writing import write_file, writer_named
from relive.model.errors import FormatError
from relive.redaction.redactor import masked_counts, redact_recording
from relive.values.display import count

_MOST_WARNINGS = 20


class _Tally:
    def __init__(self) -> None:
        self.sessions = 0
        self.masked: Counter[str] = Counter()
        self._warnings = 0

    def redacted(self, recordings: Iterable[Recording], redact: tuple[str, ...]) -> Iterator[Recording]:
        for recording in recordings:
            recording = redact_recording(recording, redact)
            self.sessions += 1
            self.masked.update(masked_counts(recording))
            for warning in recording.warnings:
                self._warnings += 1
                if self._warnings <= _MOST_WARNINGS:
                    warn(f"{recording.session_id}: {warning}")
            yield recording
        if self._warnings > _MOST_WARNINGS:
            warn(f"and {self._warnings - _MOST_WARNINGS} more")


@click.command("convert")
@click.argument("sources", nargs=-1, required=True, metavar="FILE...")
@click.option("--to", required=True, metavar="FORMAT", help="relive, prompty, prompty-yaml, otlp or openai.")
@click.option("-o", "--output", required=True, metavar="OUT", help="A file, or a folder for one file each.")
@click.option("--format", help="The files' format, if it is not recognised.")
@click.option("--redact", multiple=True, metavar="KIND", help="Also mask email, phone, card, or a regex.")
def command(
    sources: tuple[str, ...], to: str, output: str, format: str | None, redact: tuple[str, ...]
) -> None:
    """Write sessions in another format, with credentials masked.

    OUT's suffix picks the layout: .json, .jsonl or .yaml. With no suffix, it is a folder.
    """
    writer, path = writer_named(to), Path(output)
    if output == "-":
        raise FormatError("-o takes a file or a folder, and not -; name one")
    if path.is_file() and any(path.resolve() == Path(source).resolve() for source in sources):
        raise FormatError(f"{path}: the output would replace its own source; name another file")
    given, tally = Sources(sources, format), _Tally()
    recordings = tally.redacted(given, redact)
    if first := next(recordings, None):
        if path.is_dir() or output.endswith(("/", "\\")) or not (path.suffix or path.exists()):
            stems = Stems()
            for recording in chain([first], recordings):
                write_file([recording], writer, path / (stems.take(recording.session_id) + writer.suffix))
        else:
            write_file(chain([first], recordings), writer, path)
        masked = ", ".join(f"{reason} ({number})" for reason, number in tally.masked.items())
        say(f"Wrote {count(tally.sessions, 'session')} to {path}. Masked: {masked or 'nothing'}.")
    sys.exit(COULD_NOT_RUN if given.problems else 0)
