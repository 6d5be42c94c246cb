import pytest

from tests.support.browser import chromium, quiet_page
from tests.support.pages import Visitor
from tests.support.server import DATABASES


@pytest.fixture(scope="session", params=DATABASES)
def site(request, shared_server):
    return shared_server("pages", request.param)


@pytest.fixture
def visitor(site):
    """Signed in to an empty project."""
    with Visitor(site.project()) as signed_in:
        yield signed_in


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with quiet_page(browser) as opened:
        yield opened
