"""`relive.CommandAgent`: a process for each attempt, with JSON lines on its standard input and output."""

import logging
import os
import queue
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from relive.connect.external.attempts import Address
from relive.connect.external.connection import MAX_REPLY_BYTES, TOO_LONG, JsonConnection, read_reply
from relive.connect.external.endpoint import fail
from relive.connect.proxy.environment import for_recorded_model, no_proxy
from relive.connect.stub_calls import Wait
from relive.data.errors import SuiteError
from relive.data.findings import Finding
from relive.run.agents.external import ExternalAgent
from relive.run.attempt import Attempt

_SUPERVISOR = str(Path(__file__).with_name("supervisor.py"))
_EXIT_SECONDS = 1.0
_KEPT_ERROR_BYTES = 2**16
_SHOWN_ERROR = 1000


class CommandAgent(ExternalAgent):
    """An agent in any language that `command` starts. Pass it to `run` in place of a function.

    A string is split as a shell would, but no shell runs. `env` adds to the environment.
    `listen` and `advertise` are as for `UrlAgent`.
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        listen: str | None = None,
        advertise: str | None = None,
    ) -> None:
        if sys.platform == "win32":
            raise SuiteError("an agent's command needs Linux or macOS; on Windows, give the agent a URL")
        try:
            words = (
                shlex.split(command) if isinstance(command, str) else [os.fspath(each) for each in command]
            )
        except ValueError as error:
            raise SuiteError(f"the agent's command cannot be read ({error}); mend its quotes") from None
        self._env = dict(env or {})
        if not words or not shutil.which(words[0], path=self._env.get("PATH")):
            program = words[0].partition("=")[0] if words else ""
            raise SuiteError(
                f"the agent's command starts with {program!r}, which is no program that can be run; "
                "check the name, or for a shell's syntax use sh -c '...'"
            )
        self.command = words
        self._address = Address.read(listen, advertise)

    def connect(self, attempt: Attempt, wait: Wait) -> JsonConnection:
        return _Process(attempt, wait, self._address, list(self.command), self._env)


class _Process(JsonConnection):
    def __init__(
        self, attempt: Attempt, wait: Wait, address: Address, words: list[str], env: dict[str, str]
    ) -> None:
        env = {**os.environ, **env}
        super().__init__(attempt, wait, address, env)
        url, is_recorded = self.model_url, attempt.stubs.model == "recorded"
        env = {
            **env,
            **(for_recorded_model(url, env) if is_recorded else self.providers.base_urls(url)),
            **no_proxy(url, env),
            "RELIVE_TOOLS_URL": self.tools_url,
            "RELIVE_MCP_URL": self.mcp_url,
            "RELIVE_MODEL_URL": url,
        }
        theirs, ours = os.pipe()
        self._lifeline = os.fdopen(ours, "wb")
        try:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", _SUPERVISOR, str(theirs), *words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=env,
                pass_fds=[theirs],
                # Ctrl-C is for Relive, which then ends the agent.
                start_new_session=True,
            )
        finally:
            os.close(theirs)
        self._turns: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._asked = self._answered = 0
        self._has_strayed = False
        self._errors = b""
        _watch(self._write_turns, self._supervisor.stdin)
        self._output_reader = _watch(self._read_replies, self._supervisor.stdout)
        self._error_reader = _watch(self._pass_on_errors, self._supervisor.stderr)

    def send(self, turn: bytes) -> None:
        self._asked += 1
        self._turns.put(turn + b"\n")

    def hang_up(self, *, patiently: bool) -> None:
        self._turns.put(None)
        try:
            if patiently:
                self._error_reader.join(_EXIT_SECONDS)
        finally:
            self._lifeline.close()
            self._supervisor.wait()
        self._output_reader.join(_EXIT_SECONDS)

    def _write_turns(self, stdin: IO[bytes]) -> None:
        """On a thread of its own, since an agent that does not read would block it."""
        for turn in iter(self._turns.get, None):
            stdin.write(turn)
            stdin.flush()

    def _read_replies(self, stdout: IO[bytes]) -> None:
        while line := stdout.readline(MAX_REPLY_BYTES + 1):
            if len(line) > MAX_REPLY_BYTES and not line.endswith(b"\n"):
                return self.endpoint.end_turn(partial(fail, TOO_LONG))
            # What was printed with no line break comes before the reply, on its line.
            stray, brace, rest = line.partition(b'{"output"')
            if reply := read_reply(line):
                stray = b""
            elif not (reply := read_reply(brace + rest)):
                stray = line
            if stray.strip():
                self._note_stray(stray)
            if reply and self._answered < self._asked:
                self._answered += 1
                self.endpoint.end_turn(partial(self.output_of, reply))
            elif reply:
                message = "the agent wrote more replies than it was sent turns, so they cannot be matched up"
                fix = 'write one line with "output" for each turn, and logs to standard error'
                self.endpoint.note_unchecked(Finding("drift", "extra_reply", message, fix=fix, cause=message))
        self.endpoint.end_turn(self._fail_as_ended)

    def _note_stray(self, line: bytes) -> None:
        if not self._has_strayed:
            self._has_strayed = True
            message = "the agent wrote text that is no reply to its standard output, which was skipped"
            fix = 'write only {"output": ...} lines there, and logs to standard error'
            shown = self.excerpt(line.decode(errors="replace"))
            self.endpoint.note(
                Finding("warning", "stray_output", message, detail=shown, fix=fix, cause=message)
            )
            if line.lstrip().startswith(b"{"):
                # If it was meant as the reply, nothing more happens until the time-out.
                logging.getLogger("relive").warning("%s: %s; %s", self.endpoint.case, message, fix)

    def _pass_on_errors(self, stderr: IO[bytes]) -> None:
        while line := stderr.readline(_KEPT_ERROR_BYTES):
            self._errors = (self._errors + line)[-_KEPT_ERROR_BYTES:]
            with suppress(OSError, ValueError):
                sys.stderr.write(line.decode(errors="replace"))

    def _fail_as_ended(self) -> None:
        self._error_reader.join(_EXIT_SECONDS)
        try:
            how = f"exited with status {self._supervisor.wait(_EXIT_SECONDS)}"
        except subprocess.TimeoutExpired:
            how = "closed its standard output"
        errors = self.excerpt(self._errors.decode(errors="replace"), _SHOWN_ERROR, ending=True)
        fail(f"the agent's process {how} before it replied\n{errors}")


def _watch(work: Callable[[IO[bytes]], None], pipe: IO[bytes] | None) -> threading.Thread:
    def run() -> None:
        assert pipe is not None
        with suppress(BrokenPipeError), pipe:
            work(pipe)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
