"""An accept changes all of its cases or none, and undoes nobody's edit."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import relive
from relive.formats.journal import fingerprint, finish_replacing, replace_all
from relive.remote.connection import Connection, ServerError
from tests.support.accepting import PROMPT, command, contents
from tests.support.server import Server

EDITED = PROMPT + " Be brief."
NAMES = ("a.toml", "b b.json", "c.json")
KILLED_AT_A_RENAME = """
import os, sys
from pathlib import Path
from relive.formats.journal import fingerprint, replace_all

folder, renames = Path(sys.argv[1]), iter(range(int(sys.argv[2]), -1, -1))
sys.addaudithook(lambda event, _: event == "os.rename" and not next(renames) and os._exit(9))
names = os.listdir(folder)
replace_all(folder, dict.fromkeys(sorted(names), b"new"), {n: fingerprint(folder / n) for n in names})
"""


@pytest.fixture
def files(tmp_path):
    for name in NAMES:
        (tmp_path / name).write_bytes(b"old")
    return tmp_path


def texts(folder):
    return [(folder / name).read_bytes() for name in NAMES]


def kill(folder, renames):
    assert subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, folder, str(renames)]).returncode == 9


@pytest.mark.parametrize(("renames", "outcome"), [(1, b"old"), (3, b"old"), (4, b"new"), (6, b"new")])
def test_a_kill_leaves_all_files_old_or_all_new(files, renames, outcome):
    kill(files, renames)
    finish_replacing(files)
    assert texts(files) == [outcome] * 3


def test_an_edit_after_a_kill_is_kept(files):
    kill(files, 5)
    (files / "c.json").write_bytes(b"edited")
    finish_replacing(files)
    assert (texts(files), (files / ".accepted").exists()) == ([b"new", b"new", b"edited"], False)


def test_ctrl_c_waits_for_the_last_file(files, monkeypatch):
    rename = Path.rename

    def interrupted(path, target):
        rename(path, target)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        replace_all(files, dict.fromkeys(NAMES, b"new"), {name: fingerprint(files / name) for name in NAMES})
    assert (texts(files), sorted(contents(files))) == ([b"new"] * 3, list(NAMES))


def test_ctrl_c_during_the_replay_changes_nothing(desk, folder):
    def agent(prompt, history):
        if "B-31" in prompt:
            raise KeyboardInterrupt
        return replace(desk, prompt=EDITED)(prompt, history)

    before = contents(folder)
    done = command("accept", folder, "-y", "--timeout", "0", agent=agent)
    assert (done.exit_code, contents(folder)) == (130, before)


@pytest.mark.parametrize("name", ["suite.toml", "anna.case.toml", "anna.recording.json"])
def test_an_edit_during_the_replay_stops_the_write(desk, folder, name):
    expected = contents(folder)
    expected[name] += b"\n"

    def agent(prompt, history):
        (folder / name).write_bytes(expected[name])
        return replace(desk, prompt=EDITED)(prompt, history)

    done = command("accept", folder, "-y", agent=agent)
    assert (done.exit_code, contents(folder)) == (2, expected)
    assert f"{name} was changed meanwhile" in done.output


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), "sqlite") as running:
        yield running


@pytest.fixture
def api(server, folder, monkeypatch):
    """A project whose scenario set `desk` is the folder."""
    project = server.project()
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    assert command("push", folder, "--name", "desk").exit_code == 0
    return project.api


def items(api):
    listed = api.get("/dataset-items", params={"datasetName": "desk"}).json()["data"]
    return {item["metadata"]["name"]: item for item in listed}


def edit(api, name, **keys):
    item = items(api)[name]
    saved = {"datasetName": "desk", "id": item["id"], "metadata": item["metadata"] | keys}
    api.post("/dataset-items", json=saved).raise_for_status()


def test_a_scenario_set_gets_new_sessions_and_keeps_the_old(desk, api):
    edit(api, "anna", team="billing", says=["Done", "confirmed"])
    before = items(api)
    for closing in ("All set.", "Sorted."):
        agent = replace(desk, prompt=EDITED, closing=closing)
        assert command("accept", "desk", "-y", "--case", "anna", agent=agent).exit_code == 0
    assert relive.suite("desk").run(agent, model="recorded", record=False).passed == 3
    anna = items(api)["anna"]["metadata"]
    assert anna["sourceSessionId"].count("@") == 1
    assert anna == before["anna"]["metadata"] | {
        "says": ["confirmed"],
        "sourceSessionId": anna["sourceSessionId"],
    }
    assert relive.load_session("anna").final_output() == "Done."
    assert "3 unchanged" in command("accept", "desk", "-y", agent=agent).output


def test_a_colleagues_edit_of_a_set_is_not_undone(desk, api):
    edited = []

    def agent(prompt, history):
        if not edited:
            edit(api, "ben", neverSays=["sorry"])
            edited.append(items(api))
        return replace(desk, prompt=EDITED)(prompt, history)

    done = command("accept", "desk", "-y", agent=agent)
    assert (done.exit_code, items(api)) == (2, edited[0])
    assert "'ben' was changed meanwhile" in done.output


def test_a_refused_save_puts_the_earlier_ones_back(desk, api, monkeypatch):
    send, saves = Connection.send, iter([True, False, True])

    def refusing(connection, method, path, *rest, **named):
        if (method, path) == ("POST", "/dataset-items") and not next(saves):
            raise ServerError("it has another version now", 412)
        return send(connection, method, path, *rest, **named)

    before = {name: item["metadata"] for name, item in items(api).items()}
    monkeypatch.setattr(Connection, "send", refusing)
    done = command("accept", "desk", "-y", agent=replace(desk, prompt=EDITED))
    assert (done.exit_code, next(saves, "all used")) == (2, "all used")
    assert {name: item["metadata"] for name, item in items(api).items()} == before


def test_a_case_that_starts_at_a_trace_keeps_its_start(desk, api):
    second_turn = api.get("/sessions/anna").json()["traces"][1]["id"]
    edit(api, "anna", sourceTraceId=second_turn)
    agent = replace(desk, prompt=EDITED)
    assert command("accept", "desk", "-y", "-k", "anna", agent=agent).exit_code == 0
    assert items(api)["anna"]["metadata"]["startAt"] == 1
    assert relive.suite("desk")["anna"].run(agent, model="recorded").passed
