import pytest

from tests.connect.frameworks.shop import Shop, clerk
from tests.support.scripted_model import ScriptedModel

NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


@pytest.fixture(scope="session")
def model_server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture(autouse=True)
def model(model_server, monkeypatch):
    for name, value in {**model_server.env, **NO_TELEMETRY}.items():
        monkeypatch.setenv(name, value)
    model_server.script = clerk
    model_server.requests.clear()
    return model_server


@pytest.fixture
def shop():
    return Shop()
