"""What `pin` learns about each tool: whether it writes, how it fails, and which arguments are noise."""

import pytest

from relive.authoring.proposals import propose_keys
from tests.support.sessions import call, session


def test_a_tool_that_changes_a_read_is_a_write_whatever_its_name():
    calls = [call("get_queue", 2), call("fetch_job", "j1"), call("get_queue", 1)]
    assert propose_keys(session(calls))["tools"]["fetch_job"]["writes"] is True


@pytest.mark.parametrize(
    ("arguments", "unordered"),
    [
        ({"mail": {"to": ["a@x.io", "b@x.io"]}}, ["mail.to"]),
        ({"stops": ["BER", "LIS"]}, None),
        ({"members": ["ann", "bo"], "shares": [30, 70]}, None),
    ],
)
def test_only_a_list_that_is_a_set_is_unordered(arguments, unordered):
    settings = propose_keys(session([call("send_it", "ok", **arguments)]))["tools"]["send_it"]
    assert settings.get("unordered") == unordered
