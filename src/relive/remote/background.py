"""`record(upload="background")`: a bounded queue, a thread that sends it, and one that spools what waits."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from relive.capture.scope import LIVE
from relive.capture.threads import run_in
from relive.data.errors import ReliveError
from relive.formats.fixture import load_fixture
from relive.formats.recording import Recording
from relive.remote.connection import ServerError
from relive.remote.settings import Settings, read_settings
from relive.remote.spool import log, spool, spool_and_warn, spool_folder, spooled, upload
from relive.remote.termination import saves_on_sigterm
from relive.remote.uploads import digest

MOST_WAITING = 1000
# A killed process loses only what is in memory, so nothing that can be saved stays there longer.
_PATIENCE_SECONDS = 1.0
_TICK_SECONDS = 0.1
_BATCH = 50
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 30.0
_EXIT_SECONDS = 2.0
# The server will never take this session, however often it is sent.
_HOPELESS = (400, 409, 413, 422)


class _Waiting(Struct, eq=False):
    masked: Callable[[], Recording]
    since: float
    is_saved: bool = False
    cannot_be_saved: bool = False
    file: Path | None = None


class Uploader:
    """For one server and one spool. `settings` is the reason instead, if there is no server to send to."""

    def __init__(self, settings: Settings | ReliveError, folder: str) -> None:
        self._settings = settings
        self._folder = Path(folder)
        # Another project's sessions may lie in the same folder, and must not be sent here.
        project = digest(settings.host, settings.public_key) if isinstance(settings, Settings) else ""
        self._suffix = f".for-{project}.json"
        # Oldest first. It has no lock, since a signal's handler may interrupt any thread. So a session may be
        # both sent and saved, and sending its copy later changes nothing.
        self._queue: dict[_Waiting, None] = {}
        self._is_stopping = False
        self._closed = threading.Event()
        self._pause = self._resume_at = self._next_look = 0.0
        self._backlog: list[Path] = []
        try:
            for work in (self._send, self._spool_overdue):
                threading.Thread(target=run_in, args=(LIVE, work), name="relive-upload", daemon=True).start()
        except RuntimeError:
            self._closed.set()

    def submit(self, masked: Callable[[], Recording]) -> None:
        """`masked` does the masking. It is called on another thread, unless the session must be saved now."""
        waiting = _Waiting(masked, time.monotonic())
        is_safe = saves_on_sigterm(_save_all)
        self._queue[waiting] = None
        if self._closed.is_set() or len(self._queue) > MOST_WAITING:
            self._put_away(waiting)
        elif self._is_stopping or not is_safe:
            self._save(waiting)

    def save_all(self) -> None:
        """The process may end at any moment from now on."""
        self._is_stopping = True
        for waiting in self._queue.copy():
            self._save(waiting)

    def close(self, seconds: float = _EXIT_SECONDS) -> None:
        """Give a working server a moment, and spool the rest."""
        deadline = time.monotonic() + seconds
        while self._queue and not self._pause and time.monotonic() < deadline:
            time.sleep(0.01)
        self._closed.set()
        for waiting in self._queue.copy():
            self._put_away(waiting)

    def _send(self) -> None:
        busy = False
        while not self._closed.wait(0 if busy else _TICK_SECONDS):
            busy = False
            if time.monotonic() >= self._resume_at:
                try:
                    busy = self._send_queued() | self._send_spooled()
                except Exception as error:
                    self._back_off(error)

    def _send_queued(self) -> bool:
        batch = list(self._queue.copy())[:_BATCH]
        for waiting in batch:
            if waiting in self._queue and (waiting.file or not waiting.is_saved):
                try:
                    self._deliver(waiting.masked())
                except Exception as error:
                    # A fault of this session's own must not hold up the others.
                    if not (isinstance(error, ServerError) and error.outage):
                        self._put_away(waiting)
                    raise
                if waiting.file:
                    waiting.file.unlink(missing_ok=True)
            self._queue.pop(waiting, None)
        return bool(batch)

    def _send_spooled(self) -> bool:
        if not self._backlog and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _PATIENCE_SECONDS
            self._backlog = spooled(self._folder, self._suffix)
        for _ in range(_BATCH):
            if not self._backlog or self._closed.is_set():
                return False
            # Taken off first, so that one file that fails does not hold up the others.
            path = self._backlog.pop()
            try:
                masked = load_fixture(path)
            except (ReliveError, OSError):
                # Another process has sent it, or it is damaged and is set aside.
                with suppress(OSError):
                    path.rename(path.with_suffix(".damaged"))
                continue
            self._deliver(masked)
            path.unlink(missing_ok=True)
        return True

    def _deliver(self, masked: Recording) -> None:
        """Raises if it is worth trying again."""
        if not isinstance(self._settings, Settings):
            return spool_and_warn(masked, self._folder, self._settings)
        try:
            upload(self._settings, masked)
        except ServerError as error:
            if error.status not in _HOPELESS:
                raise
            spool_and_warn(masked, self._folder, error)
        self._pause = 0.0

    def _back_off(self, error: Exception) -> None:
        if not self._pause:
            log.warning(
                "sessions cannot be uploaded: %s. They wait in %s, and are sent later", error, self._folder
            )
        self._pause = min(2 * self._pause or _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
        self._resume_at = time.monotonic() + self._pause

    def _spool_overdue(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            for waiting in self._queue.copy():
                is_crowded = len(self._queue) > MOST_WAITING // 2
                is_overdue = is_crowded or time.monotonic() - waiting.since > _PATIENCE_SECONDS
                # One that no folder takes stays in memory, for when the server is back.
                if (
                    is_overdue
                    and not waiting.cannot_be_saved
                    and waiting in self._queue
                    and self._save(waiting)
                ):
                    self._queue.pop(waiting, None)

    def _put_away(self, waiting: _Waiting) -> None:
        if not self._save(waiting):
            log.warning("a session is lost, since it could be neither uploaded nor saved")
        self._queue.pop(waiting, None)

    def _save(self, waiting: _Waiting) -> bool:
        if not waiting.is_saved:
            try:
                if isinstance(self._settings, Settings):
                    waiting.file = spool(waiting.masked(), self._folder, self._suffix)
                else:
                    self._deliver(waiting.masked())
                waiting.is_saved = True
            except Exception as error:
                waiting.cannot_be_saved = True
                log.warning("a session could not be saved in %s: %s", self._folder, error)
        return waiting.is_saved


_uploaders: dict[tuple[Settings | str, str], Uploader] = {}
_lock = threading.Lock()


def uploader() -> Uploader:
    """This process's uploader for the server and spool that the variables name now."""
    settings: Settings | ReliveError
    try:
        settings = read_settings(None, None, None)
    except ReliveError as error:
        settings = error.with_traceback(None)
    key = (
        settings if isinstance(settings, Settings) else str(settings),
        str(Path(spool_folder()).absolute()),
    )
    with _lock:
        if key not in _uploaders:
            if not _uploaders and (helpers := sys.modules.get("multiprocessing.util")):
                # A child of `multiprocessing` ends without running `atexit`.
                helpers.Finalize(None, close_uploaders, exitpriority=0)
            _uploaders[key] = Uploader(settings, key[1])
        return _uploaders[key]


def _save_all() -> None:
    for each in list(_uploaders.values()):
        each.save_all()


@atexit.register
def close_uploaders() -> None:
    while _uploaders:
        _uploaders.popitem()[1].close()


def _forget_parent() -> None:
    """A forked child has none of the threads, and what was queued is its parent's to send."""
    global _lock
    _lock = threading.Lock()
    _uploaders.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
