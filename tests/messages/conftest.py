import pytest

from tests.support.scripted_model import ScriptedModel


@pytest.fixture(scope="module")
def model_server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def model(model_server, monkeypatch):
    for name, value in model_server.env.items():
        monkeypatch.setenv(name, value)
    model_server.requests.clear()
    model_server.responses.clear()
    return model_server
