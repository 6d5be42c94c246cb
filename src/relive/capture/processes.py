"""Keeping a replay's child processes from running tools, and hearing of the calls that they were refused.

A child learns of the replay in one of three ways: `REPLAY_VARIABLE` is added to any environment that it gets;
`multiprocessing` hands the variable to it, with the process or with each task of a pool; or, if it is older
than the replay, it finds its parent's flag file. It appends each refusal to a file that the parent reads
before a verdict.
"""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import Struct, json

from relive.capture.patches import patch, patch_by_name
from relive.capture.scope import LIVE, REPLAY_VARIABLE, current, narrowed
from relive.capture.threads import run_in
from relive.values.plain import freeze
from relive.values.tagged import to_json

_FLAG = ".replaying"
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0)
# The others, such as `map`, go through these.
_POOL_METHODS = ("apply_async", "_map_async", "imap", "imap_unordered")
# Each way to start a program, with the position of its `env`. The others go through these.
_STARTERS = {
    "subprocess:Popen.__init__": 11,
    "os:execve": 2,
    "os:posix_spawn": 2,
    "os:posix_spawnp": 2,
    "os:spawnve": 3,
    "uvloop:Loop.subprocess_exec": None,
    "uvloop:Loop.subprocess_shell": None,
}
_lock = threading.Lock()
_read_up_to: dict[str, int] = {}
_flags: set[str] = set()


class RefusedCall(Struct):
    """`lease` is the number of the replay that started the child or sent its task, or 0 if unknown."""

    lease: int
    tool: str
    arguments: Any = None


@cache
def guard_child_processes() -> None:
    """From now on, a child or a pool's task is part of a replay exactly if the code that started it is."""
    patch(_processes().BaseProcess, "start", _start)
    patch_by_name("concurrent.futures.process:ProcessPoolExecutor.submit", _submit)
    for method in _POOL_METHODS:
        patch_by_name(f"multiprocessing.pool:Pool.{method}", _send_to_pool)
    for name, position in _STARTERS.items():
        patch_by_name(name, partial(_start_program, position))


def ticket(lease: int, pid: int) -> str:
    """The value of `REPLAY_VARIABLE`: which replay a child belongs to, and where it reports."""
    return f"{lease}:{_mailbox(pid)}"


def raise_flag() -> None:
    """Tell the children that are running already."""
    if not _flags and getattr(_processes(), "_children", True):
        with suppress(OSError):
            os.close(os.open(flag := _mailbox(os.getpid()) + _FLAG, _APPEND, 0o600))
            _flags.add(flag)


def lower_flag() -> None:
    while _flags:
        with suppress(OSError):
            Path(_flags.pop()).unlink()


def parents_ticket() -> str | None:
    """Set if this process is a child of a replay that is running, or was started by one."""
    if (given := os.environ.get(REPLAY_VARIABLE)) is not None:
        return given
    processes = sys.modules.get("multiprocessing.process")
    if processes and (parent := processes.parent_process()):
        with suppress(OSError):
            if os.access(_mailbox(parent.pid) + _FLAG, os.F_OK):
                return ticket(0, parent.pid)
    return None


def report_refusal(given: str, tool: str, arguments: dict[str, Any] | None) -> None:
    lease, _, path = given.partition(":")
    with suppress(OSError, ValueError), os.fdopen(os.open(path, _APPEND, 0o600), "ab", buffering=0) as file:
        if not hasattr(os, "geteuid") or os.fstat(file.fileno()).st_uid == os.geteuid():
            try:
                line = json.encode(RefusedCall(int(lease), tool, to_json(freeze(arguments))))
            except (ValueError, RecursionError):
                line = json.encode(RefusedCall(int(lease), tool))
            file.write(line + b"\n")


def new_refusals() -> list[RefusedCall]:
    path = _mailbox(os.getpid())
    if not os.access(path, os.F_OK):
        return []
    with _lock, Path(path).open("rb") as file:
        file.seek(_read_up_to.get(path, 0))
        lines = [line for line in file if line.endswith(b"\n")]
        _read_up_to[path] = _read_up_to.get(path, 0) + sum(map(len, lines))
    return [json.decode(line, type=RefusedCall) for line in lines]


@cache
def _processes() -> Any:
    from multiprocessing import process

    return process


@cache
def _mailbox(pid: int) -> str:
    """Named after the random key that a family of processes shares, so no earlier run left one behind."""
    import hashlib
    import tempfile

    mark = hashlib.sha256(bytes(_processes().current_process().authkey)).hexdigest()[:24]
    path = str(Path(tempfile.gettempdir(), f"relive-{pid}-{mark}"))
    atexit.register(_remove, pid, path)
    return path


def _remove(pid: int, path: str) -> None:
    if pid == os.getpid():
        with suppress(OSError):
            Path(path).unlink()


def _ticket_here() -> str | None:
    lease = current.get().lease
    return ticket(lease.number, lease.pid) if lease else os.environ.get(REPLAY_VARIABLE)


def _start_program(position: int | None, start: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    if (given := _ticket_here()) is None:
        return start(*args, **named)

    def with_ticket(env: Any) -> dict[str, str]:
        return {**(os.environ if env is None else env), REPLAY_VARIABLE: given}

    if position is not None and position < len(args):
        return start(*args[:position], with_ticket(args[position]), *args[position + 1 :], **named)
    return start(*args, **named | {"env": with_ticket(named.get("env"))})


def _start(start: Callable[..., None], process: Any) -> None:
    # A fork server passes on the variables that it was started with, whatever has happened since.
    vars(process)["run"] = partial(_run_with, _ticket_here(), process.run)
    try:
        # A fork server is reached through a socket.
        with narrowed(online=True):
            start(process)
    finally:
        vars(process).pop("run", None)


def _submit(submit: Callable[..., Any], pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
    return submit(pool, partial(_run_with, _ticket_here(), task), *args, **kwargs)


def _send_to_pool(send: Callable[..., Any], pool: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(pool, sys.modules["multiprocessing.pool"].ThreadPool):
        return send(pool, partial(run_in, current.get(), func), *args, **kwargs)
    return send(pool, partial(_run_with, _ticket_here(), func), *args, **kwargs)


def _run_with(given: str | None, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """In the child. The ticket stays until the next task, for the threads that this one leaves behind."""
    if given is None:
        os.environ.pop(REPLAY_VARIABLE, None)
    else:
        os.environ[REPLAY_VARIABLE] = given
        guard_child_processes()
    return run_in(LIVE, task, *args, **kwargs)


def _forget_parent() -> None:
    global _lock
    _lock = threading.Lock()
    _flags.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
