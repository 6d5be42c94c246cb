import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Frameworks must not call home from a test.
os.environ.update(
    PYDANTIC_AI_NO_VERSION_CHECK="1", OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false"
)

DATA = Path(os.environ.get("RELIVE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real traces, which is kept outside the repository."""
    if not DATA.is_dir():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report(f"no real traces in {DATA}; set RELIVE_TEST_DATA to their folder")
    return DATA


@pytest.fixture(autouse=True)
def no_ambient_server(monkeypatch):
    for prefix in ("RELIVE", "GATEWAY"):
        for name in ("HOST", "PUBLIC_KEY", "SECRET_KEY"):
            monkeypatch.delenv(f"{prefix}_{name}", raising=False)
