"""`relive mcp record`: a stdio proxy that changes nothing and records the tools."""

import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, cast

from relive.connect.mcp import wire
from relive.connect.mcp.recorder import McpRecorder
from relive.connect.mcp.saving import Saver
from relive.connect.mcp.signals import StoppableJob
from relive.data.errors import FormatError, ReliveError
from relive.formats.fixture import SUFFIX

# The official clients send SIGKILL two seconds after SIGTERM, which would leave the server behind.
_GRACE_SECONDS = 1.5
_OPENS_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{")


def record(command: Sequence[str], path: Path, redact: Sequence[str], warn: Callable[[str], None]) -> int:
    """Stand between stdio and the server until it ends. Returns its exit code."""
    recorder = McpRecorder(path.name.removesuffix(SUFFIX).removesuffix(".json"), warn)
    saver = Saver(recorder.recording, path, redact, warn)
    try:
        # `which` also finds the likes of npx.cmd on Windows.
        program = shutil.which(command[0]) or command[0]
        server = subprocess.Popen([program, *command[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise ReliveError(
            f"{command[0]}: cannot start the server: {error.strerror}; check the command after --"
        ) from None
    try:
        _Proxy(server, recorder, saver).run()
    finally:
        server.kill()
        code = server.wait()
        with saver.lock:
            if recorder.finish() and saver.saved:
                saver.changed()
            saver.save()
    if not saver.saved:
        # Some clients start the server once more just to ask for its version.
        warn(f"no tool was listed or called, so {path} was not written")
    return code if code >= 0 else 128 - code


class _Proxy:
    def __init__(self, server: "subprocess.Popen[bytes]", recorder: McpRecorder, saver: Saver) -> None:
        self._server = server
        self._recorder = recorder
        self._saver = saver
        self._from_client, self._to_client = wire.standard_streams()

    def run(self) -> None:
        replies = StoppableJob(self._pass_replies)
        threading.Thread(target=self._pass_requests, daemon=True).start()
        if signal := replies.wait():
            self._server.send_signal(signal)
            self._saver.try_to_save()
            replies.thread.join(_GRACE_SECONDS)

    def _pass_requests(self) -> None:
        with suppress(OSError), cast(BinaryIO, self._server.stdin) as to_server:
            for line, rest in wire.lines(self._from_client):
                if line.strip():
                    self._note(line, rest is None, "client", self._recorder.from_client)
                wire.send(to_server, line, rest)
        self._saver.try_to_save()

    def _pass_replies(self) -> None:
        for line, rest in wire.lines(cast(BinaryIO, self._server.stdout)):
            is_message = _OPENS_JSON.match(line) and (rest is not None or b'"jsonrpc"' in line)
            if is_message:
                self._note(line, rest is None, "server", self._recorder.from_server)
            # With the client gone, what the server still answers is worth recording all the same.
            with suppress(OSError):
                wire.send(self._to_client if is_message else sys.stderr.buffer, line, rest)
        self._server.wait()

    def _note(self, line: bytes, whole: bool, sender: str, read: Callable[[wire.Json], bool]) -> None:
        """Record a line before it is passed on, so that no answer is known to the client alone."""
        with self._saver.lock:
            try:
                if not whole:
                    raise FormatError(wire.TOO_LONG)
                parsed = wire.parse(line)
            except FormatError as error:
                self._recorder.warn(f"from the {sender}, {error}; it was passed on, but not recorded")
                return
            changes = [read(wire.table(each)) for each in (parsed if isinstance(parsed, list) else [parsed])]
            if any(changes):
                self._saver.changed()
