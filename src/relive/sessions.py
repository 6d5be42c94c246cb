"""Sessions, under the import path that Gateway's SDK uses."""

from relive.data.errors import SessionLoadError
from relive.data.recording import Observation, Turn
from relive.formats.fixture import load_fixture
from relive.formats.reading import import_sessions
from relive.formats.recording import Recording
from relive.remote.sessions import load_session

SessionTrace = Turn

__all__ = [
    "Observation",
    "Recording",
    "SessionLoadError",
    "SessionTrace",
    "Turn",
    "import_sessions",
    "load_fixture",
    "load_session",
]
