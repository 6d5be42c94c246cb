"""Relive turns what an LLM agent really did into regression tests.

The names in `__all__` are the public surface, with `relive.sessions`, `relive.replay` and `relive.pytest`.
They load on first use, because the pytest plugin imports this package in every test run.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from relive.capture.hooks import capture_models as capture_models
    from relive.capture.recorder.decorator import tool as tool
    from relive.capture.recorder.session import record as record
    from relive.connect.attach import attach as attach
    from relive.connect.external.command import CommandAgent as CommandAgent
    from relive.connect.external.url import UrlAgent as UrlAgent
    from relive.connect.model_agent.agent import ModelAgent as ModelAgent
    from relive.data.errors import FormatError as FormatError
    from relive.data.errors import RecordedToolError as RecordedToolError
    from relive.data.errors import ReliveError as ReliveError
    from relive.data.errors import SessionLoadError as SessionLoadError
    from relive.data.errors import StubMissError as StubMissError
    from relive.data.errors import SuiteError as SuiteError
    from relive.data.findings import ReplayCheck as ReplayCheck
    from relive.data.recording import Observation as Observation
    from relive.data.recording import Turn as Turn
    from relive.data.report import ReplayReport as ReplayReport
    from relive.formats.fixture import load_fixture as load_fixture
    from relive.formats.reading import import_sessions as import_sessions
    from relive.formats.recording import Recording as Recording
    from relive.remote.sessions import load_session as load_session
    from relive.run.replay_case import ReplayCase as ReplayCase
    from relive.run.replay_suite import ReplaySuite as ReplaySuite
    from relive.run.replay_suite import run_suite as run_suite
    from relive.run.source import suite as suite
    from relive.stubs.clock import now as now
    from relive.stubs.sandbox.sandbox import Sandbox as Sandbox

__version__ = "0.2.0"

_HOMES = {
    "CommandAgent": "connect.external.command",
    "FormatError": "data.errors",
    "ModelAgent": "connect.model_agent.agent",
    "Observation": "data.recording",
    "RecordedToolError": "data.errors",
    "Recording": "formats.recording",
    "ReliveError": "data.errors",
    "ReplayCase": "run.replay_case",
    "ReplayCheck": "data.findings",
    "ReplayReport": "data.report",
    "ReplaySuite": "run.replay_suite",
    "Sandbox": "stubs.sandbox.sandbox",
    "SessionLoadError": "data.errors",
    "StubMissError": "data.errors",
    "SuiteError": "data.errors",
    "Turn": "data.recording",
    "UrlAgent": "connect.external.url",
    "attach": "connect.attach",
    "capture_models": "capture.hooks",
    "import_sessions": "formats.reading",
    "load_fixture": "formats.fixture",
    "load_session": "remote.sessions",
    "now": "stubs.clock",
    "record": "capture.recorder.session",
    "run_suite": "run.replay_suite",
    "suite": "run.source",
    "tool": "capture.recorder.decorator",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    if name in ("pytest", "replay", "sessions"):
        return import_module(f"relive.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'relive' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"relive.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
