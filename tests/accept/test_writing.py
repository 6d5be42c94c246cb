"""An accept changes all of its cases or none, and undoes nobody's edit."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import relive
from relive.formats.files import fingerprint, finish_replacing, write_atomically, write_together
from relive.remote.connection import Connection, ServerError
from tests.support.accepting import PROMPT, command, contents
from tests.support.server import Server

EDITED = PROMPT + " Be brief."
NAMES = ("a.toml", "b b.json", "c.json")
KILLED_AT_A_RENAME = """
import os, sys
from pathlib import Path
from relive.formats.files import write_together

folder, renames = Path(sys.argv[1]), iter(range(int(sys.argv[2]), -1, -1))
sys.addaudithook(lambda event, _: event == "os.rename" and not next(renames) and os._exit(9))
write_together(dict.fromkeys(list(folder.iterdir()), b"new"), folder)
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
    kill(files, 4)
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
        write_together({files / name: b"new" for name in NAMES}, files)
    assert (texts(files), sorted(contents(files))) == ([b"new"] * 3, list(NAMES))


WRITERS = {
    "alone": lambda path, data: write_atomically(path, data),
    "in a set": lambda path, data: write_together({path: data, path.with_name("other"): b""}, path.parent),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o444])
@pytest.mark.parametrize("is_link", [False, True])
def test_a_replaced_file_keeps_its_permissions_and_a_link_its_target(tmp_path, writer, mode, is_link):
    (tmp_path / "suite").mkdir()
    path = tmp_path / "suite" / "100%2F.json"
    real = tmp_path / "real.json" if is_link else path
    real.write_bytes(b"old")
    real.chmod(mode)
    if is_link:
        path.symlink_to(real)
    WRITERS[writer](path, b"new")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, path.is_symlink()) == (b"new", mode, is_link)
    assert not list(tmp_path.rglob(".*"))


def test_a_folder_in_the_way_stops_all_of_the_files(files):
    (files / "d.json").mkdir()
    with pytest.raises(relive.ReliveError, match="is a folder"):
        write_together({files / name: b"new" for name in (*NAMES, "d.json")}, files)
    assert (texts(files), list(files.glob(".*"))) == ([b"old"] * 3, [])


def test_of_writers_who_saw_the_same_files_exactly_one_wins(files):
    seen = {name: fingerprint(files / name) for name in NAMES}
    with ThreadPoolExecutor(8) as pool:
        tries = [
            pool.submit(write_together, {files / name: b"%d" % number for name in NAMES}, files, seen)
            for number in range(8)
        ]
    [winner] = [number for number, each in enumerate(tries) if each.exception() is None]
    assert (texts(files), list(files.glob(".*"))) == ([b"%d" % winner] * 3, [])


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

    done = command("accept", "desk", "-y", "--allow-host", "127.0.0.1", agent=agent)
    assert (done.exit_code, items(api)) == (2, edited[0])
    assert "'ben' was changed meanwhile" in done.output


def test_an_edit_just_before_the_save_stops_all_of_it(desk, api, monkeypatch):
    send, edited = Connection.send, []

    def overtaken(connection, method, path, *rest, **named):
        if path == "/dataset-changes":
            edit(api, "question", neverSays=["sorry"])
            edited.append(items(api))
        return send(connection, method, path, *rest, **named)

    monkeypatch.setattr(Connection, "send", overtaken)
    done = command("accept", "desk", "-y", agent=replace(desk, prompt=EDITED))
    assert (done.exit_code, [items(api)]) == (2, edited) and "changed meanwhile" in done.output


def test_a_case_that_starts_at_a_trace_keeps_its_start(desk, api):
    second_turn = api.get("/sessions/anna").json()["traces"][1]["id"]
    edit(api, "anna", sourceTraceId=second_turn)
    agent = replace(desk, prompt=EDITED)
    assert command("accept", "desk", "-y", "-k", "anna", agent=agent).exit_code == 0
    assert items(api)["anna"]["metadata"]["startAt"] == 1
    assert relive.suite("desk")["anna"].run(agent, model="recorded").passed


@pytest.mark.parametrize("refused", [False, True])
def test_a_rename_is_saved_with_a_sets_cases_or_not_at_all(desk, api, monkeypatch, refused):
    def agent(prompt, tools):
        return f"It costs {tools['fetch_booking'](booking_id='B-31')['price']}."

    def refusing(connection, method, path, *rest, **named):
        if refused and (method, path) == ("POST", "/dataset-changes"):
            raise ServerError("it has another version now", 412)
        return send(connection, method, path, *rest, **named)

    send, before = Connection.send, api.get("/v2/datasets/desk").json()["metadata"]
    monkeypatch.setattr(Connection, "send", refusing)
    assert command("accept", "desk", "-y", "-k", "question", agent=agent).exit_code == 2 * refused
    after = api.get("/v2/datasets/desk").json()["metadata"]
    assert after["tools"].pop("fetch_booking", None) == (None if refused else {"renamedFrom": "get_booking"})
    assert after["tools"] == before["tools"]
    assert relive.suite("desk")["question"].run(agent).passed != refused
