import subprocess
import sys

import pytest

import relive
from relive.remote.settings import read_settings

GATEWAY = {
    "GATEWAY_HOST": "http://127.0.0.1:1/",
    "GATEWAY_PUBLIC_KEY": "g-pub",
    "GATEWAY_SECRET_KEY": "g-sec",
}


@pytest.fixture
def gateway_variables(monkeypatch):
    for name, value in GATEWAY.items():
        monkeypatch.setenv(name, value)


def test_gateway_variables_are_read_when_no_own_one_has_a_value(gateway_variables, monkeypatch):
    monkeypatch.setenv("RELIVE_HOST", "")
    settings = read_settings(None, "mine\n", None)
    assert (settings.host, settings.public_key, settings.secret_key) == (
        "http://127.0.0.1:1",
        "mine",
        "g-sec",
    )
    assert "g-sec" not in repr(settings)


def test_the_two_sets_are_never_mixed(gateway_variables, monkeypatch):
    monkeypatch.setenv("RELIVE_HOST", "http://127.0.0.1:2")
    with pytest.raises(
        relive.SessionLoadError, match=r"set RELIVE_PUBLIC_KEY, RELIVE_SECRET_KEY \(the GATEWAY_"
    ):
        relive.load_session("s")


def test_there_is_no_default_host():
    with pytest.raises(relive.SessionLoadError, match=r"credentials are missing; set RELIVE_HOST$"):
        relive.load_session("s", public_key="a", secret_key="b")


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1:1", "ftp://127.0.0.1", "http://me:hunter2@127.0.0.1:1", "http://127.0.0.1:x", "http://["],
)
def test_a_bad_host_is_refused_and_not_shown(host):
    with pytest.raises(relive.SessionLoadError, match="not a plain address") as caught:
        read_settings(host, "a", "b")
    assert host not in str(caught.value)


def test_a_host_may_end_in_the_api_path():
    assert (
        read_settings("http://127.0.0.1:1/relive/api/public/", "a", "b").host == "http://127.0.0.1:1/relive"
    )


def test_a_bare_name_that_is_no_folder_names_both_causes_in_one_line():
    with pytest.raises(relive.SessionLoadError) as caught:
        relive.suite("refunds")
    assert str(caught.value) == (
        "refunds: no such folder; if it is a scenario set on a server, "
        "set RELIVE_HOST, RELIVE_PUBLIC_KEY, RELIVE_SECRET_KEY"
    )


def test_importing_needs_neither_urllib3_nor_opentelemetry():
    code = "import sys, relive.sessions, relive.replay; print({'urllib3', 'opentelemetry'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
