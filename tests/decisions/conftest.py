import pytest

from relive.connect.listener import HttpRequest
from tests.connect.frameworks.conftest import model, shop  # noqa: F401


@pytest.fixture(autouse=True)
def _no_kept_connections(monkeypatch):
    """The SDKs share connections, and an agent that is passed to a run has an event loop of its own."""
    end_headers = HttpRequest.end_headers

    def closing(request):
        request.send_header("Connection", "close")
        end_headers(request)

    monkeypatch.setattr(HttpRequest, "end_headers", closing)
