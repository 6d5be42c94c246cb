"""What code a run was made with: its commit, and a fingerprint."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path

_MODULE = re.compile(r"(?:^|[\s=])(?:\./)?(\w+)[\w./]*:[\w<]")
_SOURCES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh")
_INSTALLED = {"site-packages", "dist-packages", "node_modules"}
_WRITTEN_BY_RUNS = re.compile(r"(?:^|/)(?:\.relive[^/]*/|__pycache__/|\.coverage|relive\.db)|\.log$")
# Each kind of report, and what `relive run` prints. A shard must know another shard's by its content.
_REPORT = re.compile(
    rb'(?m)^ "recording_errors": \[|^(?:<\?xml[^>]*>\s*)?<testsuites\b'
    rb"|^(?:[A-Z]+ +|\*\*|<title>)\d+ passed, \d+ failed, \d+ drifted"
)
_MOST_BYTES = 2**24
_MOST_FOLDERS = 1000


def git_commit(folder: Path = Path()) -> str | None:
    return (_git(folder, "rev-parse", "HEAD") or "").strip() or None


def says_what_runs(name: str) -> bool:
    """Objects, closures and lambdas of one name may do anything."""
    return "<" not in name


def fingerprint(
    names: Iterable[str], command: Sequence[str] = (), leaving_out: Path | None = None
) -> str | None:
    """Equal for runs of the same code. `names` are the agent and its options, and `command` starts it.

    Git says which files count: all that it does not ignore. Of code outside the repository, only source
    files do. None if Git cannot list a repository's files.
    """
    names, top = list(names), _git(Path(), "rev-parse", "--show-toplevel")
    root = Path(top.rstrip("\n")).resolve() if top else None
    changes = _changes(root, leaving_out and leaving_out.resolve()) if root else []
    if changes is None:
        return None
    named = dict.fromkeys(each.resolve() for each in (*_modules(names), *_programs(command)))
    outside = [each for each in named if not (root and each.is_relative_to(root))]
    folders = dict.fromkeys(filter(None, map(_home_of, outside)))
    contents = [*map(_content, named)], [sorted(_sources_in(each)) for each in folders]
    return hashlib.sha256(ascii([names, list(command), changes, contents]).encode()).hexdigest()[:32]


def _changes(root: Path, leaving_out: Path | None) -> list[object] | None:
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
            changes.append((name, _changes(path, leaving_out)))
        # A new file that is empty is where this run's output is about to go.
        elif (content := _content(path)) is not None and (state, content) != ("??", ""):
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
        is_code = word.endswith(_SOURCES) or not (place or Path(word).is_absolute())
        if is_code and os.path.isfile(word):  # noqa: PTH113
            yield Path(word)


def _home_of(path: Path) -> Path | None:
    """The folder whose source files it may import."""
    if _INSTALLED.isdisjoint(path.parts):
        return path.parent
    return path if path.is_dir() else None


def _sources_in(home: Path) -> Iterator[tuple[str, str | None]]:
    for folder, inner, files in islice(os.walk(home), _MOST_FOLDERS):
        inner[:] = sorted(each for each in inner if each[0] != "." and each not in _INSTALLED)
        for path in (Path(folder, each) for each in files if each.endswith(_SOURCES)):
            yield path.relative_to(home).as_posix(), _content(path)


def _content(path: Path) -> str | None:
    """A digest. It is empty for an empty file, and None for a report."""
    try:
        if not path.is_file():
            return "absent"
        with path.open("rb") as file:
            size, data = path.stat().st_size, file.read(_MOST_BYTES)
    except OSError:
        return "unreadable"
    if path.suffix not in _SOURCES and _REPORT.search(data):
        return None
    return f"{size} {hashlib.sha256(data).hexdigest()}" if data else ""


def _git(folder: Path, *arguments: str) -> str | None:
    import subprocess

    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout) if done.returncode == 0 else None
