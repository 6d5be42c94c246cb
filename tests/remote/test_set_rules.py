"""No way into a scenario set loses a rule, or leaves a case that no agent can pass."""

import shutil
from itertools import count
from pathlib import Path

import pytest

from relive import SuiteError, suite
from relive.suites.sync.record import RECORD_FILE
from tests.remote.shop import agent, listed, make_set, session, verdicts
from tests.remote.test_sync import SETTINGS, add_case, edit, folder, keys, on_server, page, tables, web  # noqa: F401
from tests.support.accepting import command, contents
from tests.support.dying import dying_after
from tests.support.relay import LOSE_REPLY
from tests.support.server import ON_SQLITE

# ruff: noqa: F811
SETTINGS_PAGE = "/set/settings?name=shop"


def items(project):
    return {item["metadata"]["name"]: item for item in listed(project, "/dataset-items")}


def state(project):
    return listed(project, "/v2/datasets"), items(project), listed(project, "/sessions")


def ban(web, *texts):
    assert web.edit(SETTINGS_PAGE, f"never_says = {list(texts)}\n{SETTINGS}").status_code == 303


def write_back(project, item, **changes):
    body = {"datasetName": "shop", "id": item["id"], "metadata": item["metadata"] | changes}
    return project.api.post("/dataset-items", json=body)


@pytest.fixture
def added(folder, web):
    """The set bans `sorry`, and the form made a case `c` that adds `Oops`."""
    ban(web, "sorry")
    session("c", upload=True)
    web.submit("/session/add?id=c", {"set": "shop", "name": "c", "effects": "same", "never_says": "Oops"})


def test_two_pushes_of_the_settings_rewrite_no_case(added, folder, project, cli):
    cli("snapshot", "shop", "--to", folder)
    cli("push", folder)
    before = items(project)["c"]["version"]
    for bans, expected in ((["Oops"], ["Oops"]), ([], ["Oops"]), (["alas"], ["alas", "Oops"])):
        edit(folder / "suite.toml", never_says=bans)
        assert "warning" not in cli("push", folder).output
        assert keys("c").never_says == expected and tables(folder) == tables("shop")
    assert items(project)["c"]["version"] == before


@pytest.mark.parametrize("keeps_the_note", [True, False])
def test_another_client_reads_whole_lists_and_freezes_nothing(added, project, web, keeps_the_note):
    ban(web, "sorry", "Oops")
    read = items(project)["c"]
    assert read["metadata"]["neverSays"] == on_server()["c"].task.metadata["neverSays"] == ["sorry", "Oops"]
    if keeps_the_note:
        ban(web, "meanwhile")
    else:
        del read["metadata"]["fromSet"]
    write_back(project, read, neverSays=["sorry", "Oops", "mine"]).raise_for_status()
    ban(web, "alas")
    assert keys("c").never_says == ["alas", "Oops", "mine"]
    write_back(project, items(project)["c"], neverSays=["Oops"]).raise_for_status()
    assert keys("c").never_says == ["Oops"]


@ON_SQLITE
def test_a_copy_in_another_set_or_suite_keeps_the_whole_list(added, project, cli):
    make_set(project, "other", {"copy": {"metadata": items(project)["c"]["metadata"]}})
    add_case(Path("mine"), "own")
    Path("mine/suite.toml").write_text('never_says = ["40"]')
    cli("snapshot", "shop", "--to", "mine")
    assert tables("other")["c"]["never_says"] == tables("mine")["c"]["never_says"] == ["sorry", "Oops"]


@ON_SQLITE
def test_an_accept_that_drops_an_own_entry_goes_on_adding(folder, web, cli):
    edit(folder / "suite.toml", says=["refund"])
    edit(folder / "a.case.toml", says=["40", "A1"], adds_to_defaults=["says"])
    cli("push", folder)
    for source in ("./shop", web.project.api.get("/v2/datasets/shop").json()["id"]):
        done = command("accept", source, "-y", "-k", "a", "--case", "a", agent=lambda p: agent(p)[:9])
        assert done.exit_code == 0, done.output
    edit(folder / "suite.toml", says=["fund"])
    cli("push", folder, "--force")
    assert keys("a").says == tables(folder)["a"]["says"] == ["fund", "A1"]


def test_lists_and_scores_add_in_a_folder_and_a_slip_is_refused(tmp_path):
    text = 'adds_to_defaults = ["judge", "min_scores"]\njudge = "b"\nmin_scores = { y = 0.5, z = 0.1 }'
    add_case(tmp_path, "a", text)
    (tmp_path / "suite.toml").write_text('judge = "a"\nmin_scores = { x = 1, y = 1 }')
    assert tables(tmp_path)["a"] == {
        "name": 0,
        "judge": ["a", "b"],
        "min_scores": {"x": 1, "y": 0.5, "z": 0.1},
    }
    edit(tmp_path / "a.case.toml", adds_to_defaults=["never_say"])
    with pytest.raises(SuiteError, match="did you mean 'never_says'"):
        suite(tmp_path)


def test_a_list_in_the_settings_and_in_a_case_go_in_one_push(added, folder, relay, cli):
    cli("snapshot", "shop", "--to", folder)
    edit(folder / "suite.toml", never_says=["alas"])
    edit(folder / "c.case.toml", never_says=["Oops", "ouch"])
    relay.fail("POST", LOSE_REPLY)
    assert "1 changed" in cli("push", folder).output
    assert keys("c").never_says == ["alas", "Oops", "ouch"] and relay.count("POST") == 2


def test_a_push_that_one_case_refuses_changes_nothing(folder, project, cli):
    edit(folder / "suite.toml", max_calls=9)
    edit(folder / "a.case.toml", says=["A1"])
    edit(folder / "b.case.toml", start_at=7)
    before = state(project), contents(folder)
    assert "the case 'b'" in cli("push", folder, "--force", exits=2).output
    assert (state(project), contents(folder)) == before


@ON_SQLITE
def test_a_conflict_stores_no_session(folder, project, web, cli):
    web.edit(page("a"), 'says = ["A1"]')
    edit(folder / "a.case.toml", says=["refund"])
    add_case(folder, "c")
    before = state(project)
    cli("push", folder, exits=2)
    assert state(project) == before


@ON_SQLITE
def test_a_server_without_the_route_gets_one_save_at_a_time(folder, relay, cli):
    relay.fault = lambda method, path: 404 if "/dataset-changes" in path else None
    edit(folder / "suite.toml", max_calls=9)
    add_case(folder, "c")
    cli("push", folder)
    assert keys("c").max_calls == 9


@ON_SQLITE
@pytest.mark.parametrize("name", ["suite.toml", "a.case.toml"])
@pytest.mark.parametrize("content", [None, b"", b"\0" * 9], ids=["missing", "empty", "zeros"])
def test_a_lost_file_is_no_edit(folder, project, cli, name, content):
    before = state(project), tables(folder)
    (folder / name).unlink() if content is None else (folder / name).write_bytes(content)
    assert name in cli("push", folder, "--force", exits=2).output
    if content:
        (folder / name).unlink()
    cli("snapshot", "shop", "--to", folder)
    cli("push", folder)
    assert (state(project), tables(folder)) == before


@ON_SQLITE
def test_a_lost_recording_stays_on_the_server(folder, cli):
    (folder / "a.recording.json").unlink()
    assert "the server's recording stays" in cli("push", folder).output
    cli("snapshot", "shop", "--to", folder)
    assert verdicts(suite(folder), agent) == {"a": "PASS", "b": "PASS"}
    assert on_server()["a"].run(agent).passed


def test_with_no_record_differences_are_conflicts(folder, project, web, cli):
    shutil.copytree(folder, "copy", ignore=lambda *_: [RECORD_FILE])
    assert "2 unchanged" in cli("push", "copy", "--name", "shop").output
    Path("copy", RECORD_FILE).unlink()
    edit(folder / "a.case.toml", never_says=["sorry"])
    cli("push", folder)
    web.edit(SETTINGS_PAGE, SETTINGS.replace('effects = "same"', ""))
    before = state(project)
    for arguments, code in ((("push", "copy", "--name"), 2), (("snapshot", "--to", "copy"), 0)) * 2:
        output = cli(*arguments, "shop", exits=code).output
        assert 'never_says is not set in the folder, but ["sorry"] on the server' in output
        assert 'effects is "same" in the folder, but not set' in output and "your change" not in output
        assert state(project) == before
    for name in ("suite.toml", "a.case.toml"):
        Path("copy", name).unlink()
    assert "warning" not in cli("snapshot", "shop", "--to", "copy").output
    assert tables("copy")["a"]["never_says"] == ["sorry"] and "effects" not in tables("copy")["a"]


@ON_SQLITE
def test_a_snapshot_that_is_killed_at_any_step_loses_nothing(folder, project, web, cli):
    web.edit(page("a"), 'says = ["40"]\nnever_says = ["sorry"]')
    ban(web, "alas")
    web.submit(page("b").replace("/case", "/case/archive"), {})
    before, steps = state(project), 0
    while True:
        copy = Path(shutil.copytree(folder, f"copy{steps}"))
        with dying_after(steps, network=False) as death:
            cli("snapshot", "shop", "--to", copy)
        if not death.came:
            break
        if steps % 2:
            (copy / "a.case.toml").write_text((copy / "a.case.toml").read_text() + "# seen\n")
        pushed = command("push", copy, "--name", "shop")
        assert state(project) == before
        if pushed.exit_code:
            assert steps % 2 and "never_says is not set in the folder" in pushed.output
            (copy / "a.case.toml").unlink()
        cli("snapshot", "shop", "--to", copy)
        assert tables(copy)["a"]["never_says"] == ["sorry"] and list(tables(copy)) == ["a"]
        steps += 1
    assert steps > 10


@ON_SQLITE
def test_an_edit_after_a_killed_snapshot_makes_no_moved_case_a_deleted_one(folder, web, cli):
    archive = page("b").replace("/case", "/case/archive")
    web.submit(archive, {})
    ban(web, "alas")
    for steps in count():
        with dying_after(steps, network=False):
            cli("snapshot", "shop", "--to", folder)
        if (folder / ".accepted").exists():
            break
    edit(folder / "suite.toml", never_says=["alas"])
    web.submit(archive, {"restore": "yes"})
    cli("push", folder)
    assert list(on_server()) == ["a", "b"]


def test_no_push_joins_two_rules_that_contradict(folder, web, cli):
    web.edit(page("a"), 'says = ["40", "refund"]')
    edit(folder / "a.case.toml", never_says=["refund"])
    for arguments, code in ((("push",), 2), (("snapshot", "shop", "--to"), 0), (("push", "--force"), 2)):
        cli(*arguments, folder, exits=code)
        assert keys("a").never_says == []


@ON_SQLITE
def test_settings_are_held_to_a_case_that_only_the_server_has(added, folder, web, cli):
    web.edit(page("c"), 'says = ["A1"]')
    edit(folder / "suite.toml", max_calls=0)
    assert "max_calls allows 0" in cli("push", folder, exits=2).output
    assert keys("c").max_calls is None


def test_the_api_refuses_what_no_agent_could_pass(folder, project):
    a, before = items(project)["a"], state(project)
    tasks = f"/task-sets/{a['datasetId']}/tasks"
    replies = [
        write_back(project, a, neverSays=["40"]),
        write_back(project, a, startAt=9),
        project.api.post("/v2/datasets", json={"name": "shop", "metadata": {"never_says": ["40"]}}),
        project.api.post(tasks, json={"name": "n", "metadata": {"says": ["x"], "neverSays": ["x"]}}),
    ]
    assert [each.status_code for each in replies] == [400] * 4 and state(project) == before
    write_back(project, a, outputExact=True, neverSays=["sorry"]).raise_for_status()
    assert project.api.post(f"{tasks}/{a['id']}", json={"expectedOutput": "sorry"}).status_code == 400
    assert project.api.post(tasks, json={"name": "n", "metadata": {"state": "Ohio"}}).status_code == 200


@ON_SQLITE
def test_run_and_accept_say_which_of_a_folder_and_a_set_they_use(folder, project, relay):
    set_id = items(project)["a"]["datasetId"]
    for arguments in (("run",), ("accept", "-y")):
        output = command(*arguments, "shop", agent=agent).output
        assert "using the folder shop, and not the scenario set" in output and set_id in output
    relay.requests.clear()
    assert "warning" not in command("run", "./shop", agent=agent).output and not relay.requests
    relay.fault = lambda *_: 503
    assert command("run", "shop", agent=agent).exit_code == 0
