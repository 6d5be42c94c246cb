"""A program that runs an agent's command, and then ends every process that the command started.

    python supervisor.py LIFELINE PROGRAM [ARGUMENT]...

It stops the command when the pipe LIFELINE closes, so nothing outlives even a Relive that was killed.
It starts once for each case, so it imports little, and nothing of Relive.
"""

import os
import select
import signal
import sys
import time

_GRACE_SECONDS = 1.0
_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_START = 127


def main(lifeline: int, command: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        import ctypes

        # A process whose parent ends becomes our child, also one that has left the command's group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    try:
        # Python ignores SIGPIPE, which the command would inherit.
        agent = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=[signal.SIGPIPE])
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return _CANNOT_START
    os.close(0)
    os.close(1)
    status = _wait(agent, signals, [lifeline], None)
    if status is None:
        _signal(-agent, signal.SIGTERM)
        status = _wait(agent, signals, [], time.monotonic() + _GRACE_SECONDS)
    _signal(-agent, signal.SIGKILL)
    _end_children()
    code = -signal.SIGKILL if status is None else os.waitstatus_to_exitcode(status)
    # As a shell reports a signal.
    return code if code >= 0 else 128 - code


def _wait(agent: int, signals: int, lifelines: list[int], deadline: float | None) -> int | None:
    """The agent's status, or None if a lifeline closed or the time ran out first."""
    # Unlike `select`, it takes any descriptor's number.
    poll = select.poll()
    for descriptor in (signals, *lifelines):
        poll.register(descriptor, select.POLLIN)
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == agent:
            return status
        if not ended:
            ready = poll.poll(None if deadline is None else max(0, deadline - time.monotonic()) * 1000)
            if [descriptor for descriptor, _ in ready] != [signals]:
                return None
            os.read(signals, 4096)


def _end_children() -> None:
    """Each that ends leaves its own children to us, so this reaches them all."""
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        if not (killed := [child for child in _children() if _signal(child, signal.SIGKILL)]):
            return
        for child in killed:
            os.waitpid(child, 0)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
                _, parent, *_ = file.read().rpartition(b")")[2].split()
        except (OSError, ValueError):
            continue
        if int(parent) == os.getpid():
            found.append(int(name))
    return found


def _signal(process: int, number: int) -> bool:
    try:
        os.kill(process, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
