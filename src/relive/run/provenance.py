"""What code a run was made with: its commit, and a fingerprint."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def git_commit() -> str | None:
    return (_git("rev-parse", "HEAD") or b"").decode().strip() or None


def says_what_runs(name: str) -> bool:
    """Objects, closures and lambdas of one name may do anything."""
    return "<" not in name


def fingerprint(commit: str | None, names: Iterable[str], leaving_out: Path | None = None) -> str | None:
    """Equal for runs of one commit, uncommitted changes, agent and options. None if that cannot be told."""
    names = list(names)
    if commit is None or not all(map(says_what_runs, names)):
        return None
    is_inside = leaving_out is not None and leaving_out.resolve().is_relative_to(Path.cwd())
    paths = ["--", ":/", f":(exclude,literal){leaving_out}"] if is_inside else []
    changes, untracked = (
        _git("diff", "--no-ext-diff", "HEAD", *paths),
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
