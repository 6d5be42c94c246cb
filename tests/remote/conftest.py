import pytest
from click.testing import CliRunner

from relive.cli import main
from tests.support.relay import Relay
from tests.support.server import DATABASES


@pytest.fixture(scope="session", params=DATABASES)
def server(request, shared_server):
    return shared_server("remote", request.param)


@pytest.fixture
def project(server, monkeypatch, tmp_path):
    """An empty project that the variables point to, and an empty working folder."""
    project = server.project()
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    with project.api:
        yield project


@pytest.fixture
def relay(project, monkeypatch):
    """The same project behind a relay, with short pauses between tries."""
    monkeypatch.setattr("relive.remote.connection._PAUSES", (0.01,) * 3)
    monkeypatch.setattr("relive.run.result_upload._INDEXING_PAUSES", (0.01,) * 3)
    with Relay(project) as relay:
        monkeypatch.setenv("RELIVE_HOST", relay.url)
        yield relay


@pytest.fixture
def cli():
    """Run a command in this process, and hold it to an exit code."""

    def run(*arguments, exits=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    return run
