"""`record(upload="background")`: a bounded queue, a thread that sends it, and one that spools what waits."""

import atexit
import os
import sys
import threading
import time
from collections import deque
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
from relive.remote.spool import log, spool, spool_and_warn, spool_folder, upload
from relive.remote.termination import saves_on_sigterm
from relive.remote.uploads import digest

MOST_WAITING = 1000
# A killed process loses only what is in memory, so nothing stays there longer.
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
    saved: bool = False
    file: Path | None = None


class Uploader:
    """For one server and one spool. `settings` is the reason instead, if there is no server to send to."""

    def __init__(self, settings: Settings | ReliveError, folder: str) -> None:
        self._settings = settings
        self._folders = {Path(folder)}
        self._folder = Path(folder)
        # Another project's sessions may lie in the same folder, and must not be sent here.
        project = digest(settings.host, settings.public_key) if isinstance(settings, Settings) else ""
        self._suffix = f".for-{project}.json"
        self._queue: deque[_Waiting] = deque()
        self._in_hand: set[_Waiting] = set()
        # A signal's handler may interrupt the thread that holds it.
        self._lock = threading.RLock()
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
        with self._lock:
            has_room = len(self._queue) < MOST_WAITING and not self._closed.is_set()
            if has_room:
                self._queue.append(waiting)
        if not (has_room and is_safe) or self._is_stopping:
            self._save(waiting)

    def save_all(self) -> None:
        """The process may end at any moment from now on."""
        with self._lock:
            self._is_stopping = True
            left = [*self._in_hand, *self._queue]
        for waiting in left:
            self._save(waiting)

    def close(self, seconds: float = _EXIT_SECONDS) -> None:
        """Give a working server a moment, and spool the rest."""
        deadline = time.monotonic() + seconds
        while (self._queue or self._in_hand) and not self._pause and time.monotonic() < deadline:
            time.sleep(0.01)
        with self._lock:
            self._closed.set()
            left = [*self._in_hand, *self._queue]
            self._queue.clear()
        for waiting in left:
            self._save(waiting)

    def _take(self, wanted: Callable[[_Waiting], bool] = lambda _: True) -> _Waiting | None:
        with self._lock:
            if not self._queue or not wanted(self._queue[0]):
                return None
            self._in_hand.add(waiting := self._queue.popleft())
            return waiting

    def _release(self, waiting: _Waiting) -> None:
        with self._lock:
            self._in_hand.discard(waiting)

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
        for _ in range(_BATCH):
            if (waiting := self._take()) is None:
                return False
            try:
                if not waiting.saved or waiting.file:
                    self._deliver(waiting.masked())
                if waiting.file:
                    waiting.file.unlink(missing_ok=True)
            except Exception:
                self._save(waiting)
                raise
            finally:
                self._release(waiting)
        return True

    def _send_spooled(self) -> bool:
        if not self._backlog and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _PATIENCE_SECONDS
            self._backlog = [path for each in tuple(self._folders) for path in each.glob(f"*{self._suffix}")]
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
            with self._lock:
                being_sent = list(filter(self._is_overdue, self._in_hand))
            # If it arrives after all, sending the copy changes nothing.
            for waiting in being_sent:
                self._save(waiting)
            while (overdue := self._take(self._is_overdue)) is not None:
                self._save(overdue)
                self._release(overdue)

    def _is_overdue(self, waiting: _Waiting) -> bool:
        crowded = len(self._queue) > MOST_WAITING // 2
        return crowded or time.monotonic() - waiting.since > _PATIENCE_SECONDS

    def _save(self, waiting: _Waiting) -> None:
        if waiting.saved:
            return
        try:
            if isinstance(self._settings, Settings):
                waiting.file = spool(waiting.masked(), self._folder, self._suffix)
                self._folders.add(waiting.file.parent)
            else:
                self._deliver(waiting.masked())
        except Exception as error:
            log.warning("a session could not be saved in %s: %s", self._folder, error)
        waiting.saved = True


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
