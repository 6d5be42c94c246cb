"""A slip in a path is reported as that, and not as a fault of the server's settings."""

import socket
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

import relive

AGENT = "--agent os:getcwd"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "tests" / "replay").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "source, rest",
    [
        ("tests/replya", " (did you mean tests/replay?)"),
        ("test/replay", " (did you mean tests/replay?)"),
        ("test", " (did you mean tests?)"),
        ("./cases", ""),
        ("cases/", ""),
        (Path("cases"), ""),
    ],
)
def test_in_python(source, rest):
    with pytest.raises(relive.SuiteError) as caught:
        relive.suite(source)

    assert str(caught.value) == f"{source}: no such folder{rest}"


@pytest.mark.parametrize(
    "line", [f"run {AGENT}", f"accept {AGENT}", f"update {AGENT}", "check", "coverage a.json", "show"]
)
def test_in_commands(line):
    name, *rest = line.split()

    done = CliRunner().invoke(import_module(f"relive.cli.{name}").command, ["tests/replya", *rest])

    said = f"{done.output}{done.exception}"
    assert "did you mean tests/replay?" in said
    assert "RELIVE_" not in said


def test_with_a_server_that_is_down_the_folder_comes_first(monkeypatch):
    monkeypatch.setattr("relive.remote.connection._PAUSES", ())
    with socket.socket() as closed, pytest.raises(relive.SessionLoadError) as caught:
        closed.bind(("127.0.0.1", 0))
        host = f"http://127.0.0.1:{closed.getsockname()[1]}"
        relive.suite("tests/replya", host=host, public_key="public", secret_key="secret")

    assert str(caught.value).startswith(
        "tests/replya: no such folder (did you mean tests/replay?), and cannot reach"
    )
