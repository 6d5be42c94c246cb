import pytest

from tests.connect.external.stage import Stage


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path) as stage:
        yield stage


@pytest.fixture(params=["url", "command"])
def way(request):
    return request.param
