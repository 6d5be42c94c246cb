"""What a run was made with: its commit, and fingerprints of its code and its suite."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path

from relive.data.hashing import hash_repr
from relive.run.cache import CACHE_FOLDER, write_cached
from relive.run.provenance.file_digests import SOURCES, Digests, read_digests
from relive.suites.case import Case

_MODULE = re.compile(r"(?:^|[\s=])(?:\./)?(\w+)[\w./]*:[\w<]")
_INSTALLED = {"site-packages", "dist-packages", "node_modules"}
_WRITTEN_BY_RUNS = re.compile(r"(?:^|/)(?:\.relive[^/]*/|__pycache__/|\.coverage|relive\.db)|\.log$")
# A virtual environment or a cache has one of these.
_NOT_THE_AGENTS = {"pyvenv.cfg", "CACHEDIR.TAG"}
_MOST_FOLDERS = 1000
_OUTPUTS = CACHE_FOLDER / "outputs.json"


def git_commit(folder: Path = Path()) -> str | None:
    return (_git(folder, "rev-parse", "HEAD") or "").strip() or None


def says_what_runs(name: str) -> bool:
    """Objects, closures and lambdas of one name may do anything."""
    return "<" not in name


def fingerprint(names: Iterable[str], command: Sequence[str] = (), leaving_out: Path | None = None) -> str:
    """Equal for runs of the same code. `names` are the agent and its options, and `command` starts it.

    Git says which files count: all that it does not ignore. Where there is no Git, all do that no run has
    made. If the files cannot be listed, the fingerprint equals no other.
    """
    names, root, digests = list(names), _root(Path()), Digests()
    leaving_out = leaving_out and leaving_out.resolve()
    named = dict.fromkeys(each.resolve() for each in (*_modules(names), *_programs(command)))
    homes = [_home_of(each) for each in named if not (root and each.is_relative_to(root))]
    found = [_changes(root, leaving_out, digests)] if root else []
    for home in dict.fromkeys(filter(None, homes if root else [Path.cwd(), *homes])):
        if other := _root(home):
            # That repository may ignore the agent, as it does one in its virtual environment.
            sources = [
                path
                for files in islice(_walk(home), _MOST_FOLDERS)
                for path in files
                if path.suffix in SOURCES
            ]
            found += [_changes(other, leaving_out, digests), _contents(home, sources, digests)]
        else:
            files = _inputs(home, leaving_out, digests)
            found.append(None if files is None else _contents(home, files, digests))
    contents = [*map(digests.of, named)]
    digests.keep()
    return os.urandom(16).hex() if None in found else hash_repr([names, list(command), found, contents], 32)


def suite_fingerprint(cases: Sequence[Case]) -> str:
    """Equal for the same rules and recordings. It leaves the files that Git tracks to `fingerprint`.

    A task names its sessions, and the server gives a session another name if it changes.
    """
    files = {name: Path(name).resolve() for case in cases for name in case.files}
    root, digests = _root(Path()) if files else None, Digests()
    tracked = (
        {f"{root.as_posix()}/{each}" for each in (_git(root, "ls-files", "-z") or "").split("\0")}
        if root
        else ()
    )
    read = {name: digests.of(path) for name, path in files.items() if path.as_posix() not in tracked}
    digests.keep()
    return hash_repr([(case.id, case.keys, case.task, [*map(read.get, case.files)]) for case in cases], 32)


def watch_outputs() -> Callable[[], None]:
    """Call the result after the run. Outside Git, it notes the files that the run made, as it left them.

    A file that was there before may have been edited meanwhile, so it is never taken for an output.
    """
    home, digests = Path.cwd(), Digests()
    before = None if _root(home) else _inputs(home, None, digests)
    if before is None:
        return lambda: None
    inputs = set(before)

    def note() -> None:
        now = Digests()
        made = (path for files in islice(_walk(home), _MOST_FOLDERS) for path in files if path not in inputs)
        outputs = {str(path): left for path in made if path.suffix not in SOURCES and (left := now.of(path))}
        if outputs:
            write_cached(_OUTPUTS, outputs)

    return note


def _root(folder: Path) -> Path | None:
    top = _git(folder, "rev-parse", "--show-toplevel")
    return Path(top.rstrip("\n")).resolve() if top else None


def _changes(root: Path, leaving_out: Path | None, digests: Digests) -> list[object] | None:
    """A repository's commit, and each file that differs from it."""
    listed = _git(root, "--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames")
    if listed is None:
        return None
    changes: list[object] = [git_commit(root)]
    for name, state in sorted({entry[3:]: entry[:2] for entry in listed.split("\0") if entry}.items()):
        path = root / name
        is_left_out = leaving_out is not None and path.is_relative_to(leaving_out)
        if is_left_out or _WRITTEN_BY_RUNS.search(name) or not _INSTALLED.isdisjoint(name.split("/")):
            continue
        if (path / ".git").exists() and not path.is_symlink():
            changes.append((name, _changes(path, leaving_out, digests)))
        # A new file that is empty is where this run's output is about to go.
        elif (content := digests.of(path)) is not None and (state, content) != ("??", ""):
            changes.append((name, content))
    return changes


def _modules(names: Iterable[str]) -> Iterator[Path]:
    """The top-level module or package of each `MODULE:NAME`. It is not imported, as a worker may do that."""
    for module in dict.fromkeys(found for name in names for found in _MODULE.findall(name)):
        if spec := PathFinder.find_spec(module, [str(Path.cwd()), *sys.path]):
            yield Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))


def _programs(command: Sequence[str]) -> Iterator[Path]:
    """Its scripts, and a program that it names by a relative path. An interpreter is no code of the agent."""
    for place, word in enumerate(command):
        is_code = word.endswith(SOURCES) or not (place or Path(word).is_absolute())
        if is_code and os.path.isfile(word):  # noqa: PTH113
            yield Path(word)


def _home_of(path: Path) -> Path | None:
    """The folder whose source files it may import."""
    if _INSTALLED.isdisjoint(path.parts):
        return path.parent
    return path if path.is_dir() else None


def _walk(home: Path) -> Iterator[list[Path]]:
    """The files of each folder, but for what is installed and what Relive and Python write."""
    for folder, inner, files in os.walk(home):
        if folder != str(home) and not _NOT_THE_AGENTS.isdisjoint(files):
            inner[:], files = [], []
        inner[:] = sorted(
            each
            for each in inner
            if each not in {".git", *_INSTALLED} and not _WRITTEN_BY_RUNS.search(f"{each}/")
        )
        yield [Path(folder, each) for each in sorted(files) if not _WRITTEN_BY_RUNS.search(each)]


def _inputs(home: Path, leaving_out: Path | None, digests: Digests) -> list[Path] | None:
    """Each file that is not empty, a report, or an output as a run left it. None if there are too many."""
    folders, outputs = list(islice(_walk(home), _MOST_FOLDERS + 1)), read_digests(_OUTPUTS)
    if len(folders) > _MOST_FOLDERS:
        return None
    paths = (
        path
        for files in folders
        for path in files
        if path.suffix in SOURCES or not (leaving_out and path.is_relative_to(leaving_out))
    )
    return [path for path in paths if digests.of(path) not in (None, "", outputs.get(str(path)))]


def _contents(home: Path, files: list[Path], digests: Digests) -> list[object]:
    return [(path.relative_to(home).as_posix(), digests.of(path)) for path in files]


def _git(folder: Path, *arguments: str) -> str | None:
    import subprocess

    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout) if done.returncode == 0 else None
