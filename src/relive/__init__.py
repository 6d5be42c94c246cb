"""Relive turns what an LLM agent really did into regression tests.

The names in `__all__` are the public surface, with `relive.sessions`, `relive.replay` and `relive.pytest`.
They load on first use, because the pytest plugin imports this package in every test run.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from relive.adapters.attach import attach as attach
    from relive.adapters.external.command import CommandAgent as CommandAgent
    from relive.adapters.external.url import UrlAgent as UrlAgent
    from relive.formats.fixture import load_fixture as load_fixture
    from relive.formats.reading import import_sessions as import_sessions
    from relive.formats.recording import Recording as Recording
    from relive.intercept.clients import capture_models as capture_models
    from relive.model.errors import FormatError as FormatError
    from relive.model.errors import RecordedToolError as RecordedToolError
    from relive.model.errors import ReliveError as ReliveError
    from relive.model.errors import SessionLoadError as SessionLoadError
    from relive.model.errors import StubMissError as StubMissError
    from relive.model.errors import SuiteError as SuiteError
    from relive.model.findings import ReplayCheck as ReplayCheck
    from relive.model.recording import Observation as Observation
    from relive.model.recording import Turn as Turn
    from relive.model.report import ReplayReport as ReplayReport
    from relive.recorder.decorator import tool as tool
    from relive.recorder.session import record as record
    from relive.remote.sessions import load_session as load_session
    from relive.run.replay_case import ReplayCase as ReplayCase
    from relive.run.replay_suite import ReplaySuite as ReplaySuite
    from relive.run.replay_suite import run_suite as run_suite
    from relive.run.source import suite as suite
    from relive.world.clock import now as now
    from relive.world.sandbox.sandbox import Sandbox as Sandbox

__version__ = "0.1.0"

_HOMES = {
    "CommandAgent": "adapters.external.command",
    "FormatError": "model.errors",
    "Observation": "model.recording",
    "RecordedToolError": "model.errors",
    "Recording": "formats.recording",
    "ReliveError": "model.errors",
    "ReplayCase": "run.replay_case",
    "ReplayCheck": "model.findings",
    "ReplayReport": "model.report",
    "ReplaySuite": "run.replay_suite",
    "Sandbox": "world.sandbox.sandbox",
    "SessionLoadError": "model.errors",
    "StubMissError": "model.errors",
    "SuiteError": "model.errors",
    "Turn": "model.recording",
    "UrlAgent": "adapters.external.url",
    "attach": "adapters.attach",
    "capture_models": "intercept.clients",
    "import_sessions": "formats.reading",
    "load_fixture": "formats.fixture",
    "load_session": "remote.sessions",
    "now": "world.clock",
    "record": "recorder.session",
    "run_suite": "run.replay_suite",
    "suite": "run.source",
    "tool": "recorder.decorator",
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
