"""Keeping `baseline.json` true while a suite's cases change."""

import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import structs

from relive.authoring.case_file import own_case
from relive.authoring.playback import status_of, without_outsiders
from relive.data.errors import FormatError, SuiteError
from relive.data.findings import CaseBaseline
from relive.data.gate.baseline import Baseline
from relive.formats.files import fingerprint, publish, put
from relive.formats.fixture import SUFFIX, load_fixture
from relive.suites.baseline import baseline_text, digest, read_baseline
from relive.suites.case import Case
from relive.suites.folder import BASELINE_FILE, CASE_SUFFIX, parse_toml, read_defaults, read_text
from relive.values.display import count

_MOST_NAMED = 10


def renewed_entry(entry: CaseBaseline, old: Case, new: Case) -> CaseBaseline | None:
    """For a case that keeps its keys and gets another recording. None if it now asks for something else."""
    was, now = old.loaded().recording, new.loaded().recording
    if entry.recording not in ("", digest(was)) or was.user_messages() != now.user_messages():
        return None
    before, after = (status_of(without_outsiders(case), was) for case in (old, new))
    return structs.replace(entry, recording=digest(now)) if before == after else None


def updated(baseline: Baseline, entries: Mapping[str, CaseBaseline | None], ids: Collection[str]) -> Baseline:
    """With these entries, and with none for a case that is not among the suite's `ids`."""
    cases = {id: entry for id, entry in {**baseline.cases, **entries}.items() if entry and id in ids}
    return structs.replace(baseline, cases=cases)


def publish_with_baseline(stage: Path, seen: Mapping[str, str]) -> set[str]:
    """As `publish`. Gives the staged cases that the suite's baseline then lacks."""
    folder = stage.parent
    seen = {**seen, BASELINE_FILE: fingerprint(folder / BASELINE_FILE)}
    if (old := read_baseline(folder)) is None:
        publish(stage, seen)
        return set()
    staged = _ids_in(stage)
    entries = {id: _pinned_again(old.cases[id], id, stage) for id in staged & old.cases.keys()}
    if (new := updated(old, entries, staged | _ids_in(folder))) != old:
        put(stage, BASELINE_FILE, baseline_text(new))
    publish(stage, seen)
    return staged - new.cases.keys()


def measure_command(folder: Path, names: Collection[str]) -> str:
    chosen = "".join(f" -k {shlex.quote(name)}" for name in names) if len(names) <= _MOST_NAMED else ""
    return f"relive update {shlex.quote(str(folder))} --agent ... --repeat N{chosen}"


def measure_again(folder: Path, names: Collection[str]) -> str:
    """What to tell the user of the cases that have no entry."""
    command = measure_command(folder, names)
    return f"The baseline excuses nothing in {count(len(names), 'case')} until you measure again: {command}"


def _ids_in(folder: Path) -> set[str]:
    return {path.name.removesuffix(end) for end in (SUFFIX, CASE_SUFFIX) for path in folder.glob(f"*{end}")}


def _pinned_again(entry: CaseBaseline, id: str, stage: Path) -> CaseBaseline | None:
    folder, name = stage.parent, id + CASE_SUFFIX
    try:
        text = read_text(folder / name) if (folder / name).exists() else ""
        if (stage / name).exists() and read_text(stage / name) != text:
            return None
        defaults, table = read_defaults(folder), parse_toml(text, folder / name)
        old, new = (own_case(load_fixture(each / (id + SUFFIX)), defaults, table) for each in (folder, stage))
        return renewed_entry(entry, old, new)
    except (FormatError, SuiteError):
        return None
