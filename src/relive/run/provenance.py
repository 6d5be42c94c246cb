"""What a run was made with: its options by name, its commit, and a fingerprint of its code."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from relive.run.launch import Launch
from relive.run.options import RunOptions


def name_of(value: Any) -> str:
    """A function as `MODULE:NAME`. An object, whose class does not say what it does, as `<Class>`."""
    if isinstance(value, str):
        return value
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    return str(getattr(value, "__name__", f"<{type(value).__name__}>"))


def _names(values: Any) -> str:
    is_several = isinstance(values, Mapping | list | tuple | set | frozenset)
    return ", ".join(map(name_of, values if is_several else [values] if values else []))


def named_options(options: RunOptions, launch: Launch | None = None) -> dict[str, str]:
    """The options that can change a verdict and are not at their default. A launch holds them unloaded."""
    given = launch or options
    named = {
        "user": "" if options.user == "recorded" else name_of(options.user),
        "llm": _names(options.llm),
        "sandbox": _names(given.sandbox),
        "scorers": _names(given.scorers),
        "assertions": _names(given.assertions),
        "local": _names(given.local),
        "fallback": _names(given.fallback),
        "miss policy": "" if options.miss_policy == "error" else options.miss_policy,
        "repeat": str(options.repeat) if options.repeat > 1 else "",
    }
    return {name: text for name, text in named.items() if text}


def git_commit() -> str | None:
    return (_git("rev-parse", "HEAD") or b"").decode().strip() or None


def says_what_runs(name: str) -> bool:
    """Objects, closures and lambdas of one name may do anything."""
    return "<" not in name


def fingerprint(commit: str | None, names: Iterable[str]) -> str | None:
    """Equal for runs of one commit, uncommitted changes, agent and options. None if that cannot be told."""
    names = list(names)
    if commit is None or not all(map(says_what_runs, names)):
        return None
    changes, untracked = (
        _git("diff", "--no-ext-diff", "HEAD"),
        _git("ls-files", "-oz", "--exclude-standard", "*.py"),
    )
    if changes is None or untracked is None:
        return None
    digest = hashlib.sha256(ascii([commit, names]).encode() + changes)
    for path in untracked.decode(errors="surrogateescape").split("\0"):
        with suppress(OSError):
            digest.update(Path(path).read_bytes())
    return digest.hexdigest()[:32]


def _git(*arguments: str) -> bytes | None:
    import subprocess

    try:
        done = subprocess.run(["git", *arguments], capture_output=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None
