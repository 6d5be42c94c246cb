"""Running a program as if it had been started in Relive's place."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from relive.data.errors import ReliveError

_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_TYPED = ("SIGINT", "SIGQUIT", "SIGBREAK")


class Exit(Struct):
    code: int
    was_signalled: bool


def run_program(command: Sequence[str], env: Mapping[str, str], on_signal: Callable[[], None]) -> Exit:
    """From here on, no signal that is passed on ends this process."""
    signals: list[int] = []
    running: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, _: object) -> None:
        signals.append(number)
        on_signal()
        if running and not (signal.Signals(number).name in _TYPED and _has_the_keyboard()):
            running[0].send_signal(number)

    for number in (getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)):
        # One that is ignored, as under nohup, stays so for the program.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)
    try:
        # `which` also finds the likes of npx.cmd on Windows.
        words = [shutil.which(command[0]) or command[0], *command[1:]]
        running.append(subprocess.Popen(words, env=env, close_fds=False))
    except OSError as error:
        raise ReliveError(
            f"{command[0]}: cannot start it: {error.strerror}; check the command after --"
        ) from None
    for number in signals[:1]:
        running[0].send_signal(number)
    code = running[0].wait()
    return Exit(code if code >= 0 else 128 - code, bool(signals))


def _has_the_keyboard() -> bool:
    """Then the terminal has sent Ctrl-C to the program too, and a second one may mean "quit at once"."""
    if os.name == "nt":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
