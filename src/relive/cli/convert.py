import sys
from itertools import chain
from pathlib import Path

import click

from relive.cli.output import COULD_NOT_RUN
from relive.cli.session_options import format_option, redact_option
from relive.cli.sources import Sources
from relive.cli.tally import MaskingTally
from relive.data.errors import FormatError
from relive.formats.file_names import FileNames
from relive.formats.writing import write_file, writer_named


@click.command("convert")
@click.argument("sources", nargs=-1, required=True, metavar="FILE...")
@click.option("--to", required=True, metavar="FORMAT", help="relive, prompty, prompty-yaml, otlp or openai.")
@click.option("-o", "--output", required=True, metavar="OUT", help="A file, or a folder for one file each.")
@format_option
@redact_option
def command(
    sources: tuple[str, ...], to: str, output: str, format: str | None, redact: tuple[str, ...]
) -> None:
    """Write sessions in another format, with credentials masked.

    OUT's suffix picks the layout: .json, .jsonl or .yaml. With no suffix, it is a folder.
    """
    writer, path = writer_named(to), Path(output)
    if output == "-":
        raise FormatError("-o takes a file or a folder, and not -; name one")
    given, tally = Sources(sources, format), MaskingTally(redact)
    recordings = map(tally.redacted, given)
    if first := next(recordings, None):
        if path.is_dir() or output.endswith(("/", "\\")) or not (path.suffix or path.exists()):
            stems = FileNames()
            for recording in chain([first], recordings):
                file = path / (stems.take(recording.session_id) + writer.suffix)
                write_file([recording], writer, _unless_source(file, sources))
        else:
            write_file(chain([first], recordings), writer, _unless_source(path, sources))
        tally.report(tally.sessions, path)
    sys.exit(COULD_NOT_RUN if given.problems else 0)


def _unless_source(file: Path, sources: tuple[str, ...]) -> Path:
    if file.is_file() and any(file.resolve().is_relative_to(Path(each).resolve()) for each in sources):
        raise FormatError(f"{file}: the output would replace its own source; name another place")
    return file
