import gc
import os
import signal
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import certifi
import pytest
from hypothesis import HealthCheck, settings

from tests.support.commands import ROOT, STARTUP
from tests.support.server import Server

# The SDKs make millions of objects that live to the end, and each full collection would go through them.
gc.set_threshold(50_000)
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [STARTUP, ROOT / "src"]))
# The tests start many processes, and each would compile the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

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


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """Gives the server that a group of tests shares in this process, on a kind of database.

    Pytest keeps one value of a fixture with parameters, so it would start a server at each change of kind.
    """
    with ExitStack() as stack:

        @cache
        def started(group, database):
            server = Server(tmp_path_factory.mktemp(group), database)
            stack.callback(logged_no_traceback, server)
            return stack.enter_context(server)

        yield started


def logged_no_traceback(server):
    assert "Traceback" not in server.output


@pytest.fixture(scope="session")
def model_server():
    from tests.support.scripted_model import ScriptedModel

    with ScriptedModel() as server:
        yield server


@pytest.fixture
def model(model_server, monkeypatch):
    """The scripted model, with the SDKs pointed at it. A test or a nearer fixture gives the script."""
    for name, value in model_server.env.items():
        monkeypatch.setenv(name, value)
    model_server.script = None
    model_server.requests.clear()
    model_server.responses.clear()
    return model_server


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real traces, which is kept outside the repository."""
    if not DATA.is_dir():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report(f"no real traces in {DATA}; set RELIVE_TEST_DATA to their folder")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def few_certificates(tmp_path_factory):
    """Loopback needs none, and reading them all is most of what each new HTTP client costs."""
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----")
    file = tmp_path_factory.mktemp("certificates") / "one.pem"
    file.write_text(first + end)
    os.environ.update(SSL_CERT_FILE=str(file), NODE_EXTRA_CA_CERTS=str(file))


@pytest.fixture(autouse=True)
def no_ambient_server(monkeypatch):
    for prefix in ("RELIVE", "GATEWAY"):
        for name in ("HOST", "PUBLIC_KEY", "SECRET_KEY"):
            monkeypatch.delenv(f"{prefix}_{name}", raising=False)
