import pytest

from tests.support.server import DATABASES


@pytest.fixture(scope="session", params=DATABASES)
def server(request, shared_server):
    return shared_server("api", request.param)


@pytest.fixture
def project(server):
    """An empty project on the shared server."""
    project = server.project()
    with project.api:
        yield project


@pytest.fixture
def api(project):
    return project.api
