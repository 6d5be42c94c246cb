import pytest

from tests.support.server import DATABASES, Server


@pytest.fixture(scope="session", params=DATABASES)
def server(request, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), request.param) as running:
        yield running
    assert "Traceback" not in running.output


@pytest.fixture
def project(server):
    """An empty project on the shared server."""
    project = server.project()
    with project.api:
        yield project


@pytest.fixture
def api(project):
    return project.api
