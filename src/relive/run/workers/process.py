"""A worker in a process on this machine."""

import multiprocessing
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from relive.run.workers.pool import Host, WorkerDiedError


class ProcessWorker:
    def __init__(self) -> None:
        # Not forked: the parent has threads.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()

    def ask(self, method: str, *arguments: Any, deadline: float | None = None) -> Any:
        try:
            self._pipe.send((method, arguments))
            if not self._pipe.poll(deadline):
                raise WorkerDiedError("it stopped answering")
            return self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(1)
            raise WorkerDiedError(f"exit status {self._process.exitcode}") from None


def _serve(pipe: Connection) -> None:
    # Ctrl-C is for the parent, which keeps the finished results and ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    host = Host()
    with suppress(EOFError, BrokenPipeError):
        while True:
            method, arguments = pipe.recv()
            answer = getattr(host, method)(*arguments)
            sys.stdout.flush()
            pipe.send(answer)
