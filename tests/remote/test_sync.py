"""Folders and the browser changing one scenario set."""

import json
import os
import random
import re
import shutil
import threading
import tomllib
from pathlib import Path

import pytest
import tomlkit
from click.testing import CliRunner

from relive import ReplaySuite, suite
from relive.cli import main
from relive.data.settings import CaseKeys, ToolSettings
from relive.remote.connection import Connection
from relive.run.replay_case import case_behind
from relive.suites.keys import merge
from relive.suites.sync.record import RECORD_FILE
from relive.suites.task_keys import keys_table
from tests.remote.shop import agent, listed, make_set, session, verdicts
from tests.support.accepting import command
from tests.support.dying import dying_after
from tests.support.pages import Visitor
from tests.support.relay import LOSE_REPLY
from tests.support.server import ON_SQLITE

SETTINGS = """# Our shop.
effects = "same"  # in all 2 sessions

[tools.refund]
writes = true  # declared
[tools.get_order]
writes = false
"""


@pytest.fixture
def web(project):
    with Visitor(project) as signed_in:
        yield signed_in


@pytest.fixture
def folder(project, cli):
    for name in "ab":
        add_case(Path("shop"), name, 'says = ["40"]  # the total\n')
    Path("shop/suite.toml").write_text(SETTINGS)
    cli("push", "shop")
    return Path("shop")


def add_case(folder, name, text=""):
    session(f"session-{name}").to_fixture(folder / f"{name}.recording.json")
    (folder / f"{name}.case.toml").write_text(text)


def edit(path, **keys):
    document = tomlkit.parse(path.read_text())
    document.update(keys)
    path.write_text(document.as_string())


def tables(source):
    return {case.name: keys_table(case_behind(case).keys) | {"name": 0} for case in suite(source)}


def on_server():
    return {case.name: case for case in ReplaySuite.from_task_set("shop")}


def keys(name):
    return case_behind(on_server()[name]).keys


def page(name):
    return f"/case?id={on_server()[name].task.id}"


@ON_SQLITE
def test_a_push_keeps_what_the_browser_changed(folder, web, cli):
    web.edit(page("a"), 'says = ["A1"]')
    web.edit("/set/settings?name=shop", SETTINGS.replace("effects", "max_calls = 9\neffects"))
    web.submit(page("b").replace("/case", "/case/archive"), {})
    for _ in range(2):
        output = cli("push", folder).output
        assert "change to says stays" in output and "b was archived on the server" in output
        assert (list(on_server()), keys("a").says, keys("a").max_calls) == (["a"], ["A1"], 9)
        edit(folder / "a.case.toml", never_says=["sorry"])
    assert keys("a").never_says == ["sorry"]


@ON_SQLITE
def test_a_conflict_shows_both_sides_and_changes_nothing_until_it_is_forced(folder, web, cli):
    web.edit(page("a"), 'says = ["A1"]\nmax_calls = 7')
    edit(folder / "a.case.toml", says=["refund"])
    edit(folder / "b.case.toml", says=["refund"])
    for arguments, code in (
        (("push", folder), 2),
        (("snapshot", "shop", "--to", folder), 0),
        (("push", folder), 2),
    ):
        output = cli(*arguments, exits=code).output
        assert 'says is ["refund"] in the folder, but ["A1"] on the server' in output
        assert (keys("a").says, keys("b").says) == (["A1"], ["40"])
    cli("push", folder, "--force")
    assert (keys("a").says, keys("a").max_calls, keys("b").says) == (["refund"], 7, ["refund"])


@ON_SQLITE
def test_removing_a_case_conflicts_with_an_edit_and_so_do_keys_that_contradict(folder, web, cli):
    web.edit(page("a"), 'says = ["A1"]')
    web.edit(page("b"), 'says = ["40"]\nexpect_tools = ["get_order"]')
    edit(folder / "b.case.toml", must_not_call=["get_order"])
    for path in folder.glob("a.*"):
        path.unlink()
    assert "expect_tools requires get_order" in cli("push", folder, exits=2).output
    edit(folder / "b.case.toml", must_not_call=[])
    assert "deleted in the folder, but changed" in cli("push", folder, exits=2).output


@ON_SQLITE
def test_an_older_copy_of_the_folder_undoes_nothing(folder, cli):
    shutil.copytree(folder, "old/shop")
    edit(folder / "a.case.toml", says=["A1"])
    add_case(folder, "c")
    session("session-b", "refund B2").to_fixture(folder / "b.recording.json")
    cli("push", folder)
    cli("push", "old/shop")
    assert (keys("a").says, on_server()["b"].prompt, "c" in on_server()) == (["A1"], "refund B2", True)
    cli("snapshot", "shop", "--to", "old/shop")
    assert suite("old/shop")["b"].prompt == "refund B2" and tables("old/shop") == tables(folder)


@ON_SQLITE
def test_a_snapshot_brings_changes_and_keeps_comments_and_unsent_work(folder, web, cli):
    web.edit(page("a"), 'says = ["A1"]\nexpect_tools = [{ name = "refund", max = 1 }]')
    web.edit("/set/settings?name=shop", "max_calls = 9\n[tools.refund]\nwrites = true\nconfirm = false")
    edit(folder / "b.case.toml", also=["a"])
    session("session-b", "refund B2").to_fixture(folder / "b.recording.json")
    cli("snapshot", "shop", "--to", folder)
    case_file = (folder / "a.case.toml").read_text()
    assert case_file == 'says = ["A1"]  # the total\nexpect_tools = [{name = "refund", max = 1}]\n'
    settings = (folder / "suite.toml").read_text()
    assert all(each in settings for each in ("# Our shop.", "# in all 2 sessions", "true  # declared"))
    assert tomllib.loads(settings) == {
        "max_calls": 9,
        "tools": {"refund": {"writes": True, "confirm": False}},
    }
    assert suite(folder)["b"].prompt == "refund B2"

    archive = page("a").replace("/case", "/case/archive")
    for restore, names in (("", ["b"]), ("yes", ["a", "b"])):
        web.submit(archive, {"restore": restore})
        cli("snapshot", "shop", "--to", folder)
        assert [case.name for case in suite(folder)] == names
        assert [each.session_id for each in case_behind(suite(folder)["b"]).read().also] == ["session-a"]
    assert (folder / "a.case.toml").read_text() == case_file


@ON_SQLITE
@pytest.mark.parametrize("by", ["command", "method", "command, and the record is lost"])
def test_adding_in_the_browser_then_snapshot_and_push_makes_no_copy(project, web, cli, by):
    make_set(project, "shop", {}, {"neverSays": ["sorry"], "owner": "kim"})
    for number in range(2):
        session(f"s{number}", upload=True)
        web.submit(f"/session/add?id=s{number}", {"set": "shop", "name": f"Bug #{number}", "effects": "same"})
        suite("shop").snapshot("out") if by == "method" else cli("snapshot", "shop", "--to", "out")
        if "lost" in by:
            Path("out", RECORD_FILE).unlink()
        cli("push", "out", "--name", "shop")
    assert list(on_server()) == ["Bug #0", "Bug #1"] and len(listed(project, "/sessions")) == 2
    metadata = project.api.get("/v2/datasets/shop").json()["metadata"]
    assert (metadata["neverSays"], metadata["owner"]) == (["sorry"], "kim")


@ON_SQLITE
def test_a_snapshot_into_another_suite_changes_the_verdicts_of_neither(project, cli):
    session("bug", upload=True)
    case = {"metadata": {"sourceSessionId": "bug", "mustNotCall": ["cancel"]}}
    make_set(project, "bugs", {"bug": case}, {"neverSays": ["40"]})
    add_case(Path("mine"), "a")
    Path("mine/suite.toml").write_text(SETTINGS)
    for _ in range(2):
        cli("snapshot", "bugs", "--to", "mine")
        assert verdicts(suite("mine"), lambda prompt: "no") == {"a": "FAIL", "bug": "PASS"}
        assert verdicts(suite("mine"), agent) == {"a": "PASS", "bug": "FAIL"}
    assert Path("mine/suite.toml").read_text() == SETTINGS


@ON_SQLITE
def test_in_another_suite_a_case_follows_the_settings_of_its_set(project, cli):
    session("bug", upload=True)
    make_set(project, "bugs", {"bug": {"metadata": {"sourceSessionId": "bug"}}}, {"maxCalls": 5})
    add_case(Path("mine"), "a")
    Path("mine/suite.toml").write_text(SETTINGS)
    file = Path("mine/bug.case.toml")

    def snapshot(**settings):
        project.api.post("/v2/datasets", json={"name": "bugs", "metadata": settings})
        said = cli("snapshot", "bugs", "--to", "mine").output
        keys = case_behind(suite("mine")["bug"]).keys
        return (keys.never_says, keys.max_calls, keys.effects), said

    for words, most in (([], 5), (["40"], 5), (["40", "sorry"], 3), ([], None)):
        rules, said = snapshot(**{"neverSays": words} | ({"maxCalls": most} if most else {}))
        assert rules == (words, most, "any") and "your change" not in said
    file.write_text("max_calls = 2\n" + file.read_text())
    rules, said = snapshot(neverSays=["40"])
    assert rules == (["40"], 2, "any") and "your change to max_calls stays" in said
    for _ in range(2):
        rules, said = snapshot(neverSays=["40"], maxCalls=7)
        assert rules[1] == 2 and "max_calls is 2 in the folder, but 7 on the server" in said
    cli("push", "mine", "--name", "bugs", "--force")
    assert verdicts(suite("bugs"), agent) == {"a": "PASS", "bug": "FAIL"}


@ON_SQLITE
def test_every_key_and_tool_setting_survives_a_push_the_editor_and_a_snapshot(project, web, cli):
    text = """
        name = "all"
        prompt = "refund A1"
        expected = "40"
        expect_tools = ["get_order"]
        must_not_call = ["cancel"]
        effects = "state"
        decisions = "same"
        reply_facts = true
        ignore_in_prompt = ["Today is .*"]
        steering = ["route_to"]
        ignore_decisions = ["api_key"]
        decision_fields = { text = ["note"], may_omit = { note = ["date"] } }
        says = ["40"]
        never_says = ["sorry"]
        grounded = "ids"
        grounded_units = ["percent"]
        known_facts = ["4"]
        allow_hosts = ["db.example.com:5432"]
        max_calls = 9
        max_tokens = "1.5x"
        max_turns = false
        max_repeats = 2
        max_extra_calls = 1
        judge = ["It is polite"]
        min_scores = { token_overlap = 0.8 }
        output_exact = true
        exact = true
        start_at = 0
        pass_threshold = 0.5
        state = "related"
        redact = ["email"]
        bad = true
        adds_to_defaults = ["says", "min_scores", "steering"]
        [tools.refund]
        writes = true
        guessed = true
        ignore = ["token"]
        error_when = "^Error"
        renamed_from = "pay"
        renamed_args = { sum = "amount" }
        raises = "closed"
        text = ["note", "password", "mail.bodyText"]
        may_omit = { password = ["amount", "date"], "mail.bodyText" = ["date"] }
        unordered = ["items"]
        ids = ["secret_id"]
        confirm = true
        ignore_answer = ["password"]
        after = [["get_order", "find"]]
        [tools.get_order]
        shared = true
        unchanged_by = ["reset_password", "rotateKey"]
        live = true
        returns = { total = 40 }
        [tools.query]
        sql = "statement"
        [tools.bash]
        shell = "command"
        optional = true
    """
    table = tomllib.loads(text)
    assert {*CaseKeys.__struct_fields__} - {*table} == {"also"}
    assert {*ToolSettings.__struct_fields__} == {key for each in table["tools"].values() for key in each}
    add_case(Path("local"), "a", text)
    add_case(Path("local"), "b")
    own = ("name", "prompt", "expected", "bad", "adds_to_defaults")
    shared = {key: value for key, value in table.items() if key not in own}
    Path("local/suite.toml").write_text(tomlkit.dumps(shared))
    cli("push", "local", "--name", "shop")
    for address in (page("all"), "/set/settings?name=shop"):
        assert web.edit(address, web.open_editor(address)["toml"]).status_code == 303
    cli("snapshot", "shop", "--to", "again")
    assert tables("local") == tables("shop") == tables("again")
    form = {"set": "other", "name": "all", "toml": text.replace('"all"', '"formed"')}
    assert web.submit("/session/add?id=session-a", form).status_code == 303
    formed, pushed = tables("other")["formed"], tables("local")["all"]
    assert formed["tools"]["get_order"].pop("writes") is False and formed == pushed


@ON_SQLITE
def test_a_save_during_a_push_is_kept_and_a_lost_reply_is_harmless(folder, relay, web, cli):
    address, saves = page("a"), ['says = ["A1"]']

    def fault(method, path):
        if method == "POST" and saves:
            web.edit(address, saves.pop())

    relay.fault = fault
    edit(folder / "a.case.toml", max_calls=5)
    cli("push", folder)
    relay.fail("POST", LOSE_REPLY)
    edit(folder / "a.case.toml", max_calls=6)
    cli("push", folder)
    assert (keys("a").says, keys("a").max_calls) == (["A1"], 6)


@ON_SQLITE
def test_a_snapshot_that_spells_out_the_defaults_neither_wipes_nor_copies_them(folder, project, cli):
    ReplaySuite(list(suite("shop"))).snapshot("spelled")
    assert "effects" in Path("spelled/a.case.toml").read_text()
    for _ in range(2):
        assert "effects is not set in the folder" in cli("push", "spelled", "--name", "shop", exits=2).output
    assert keys("a").effects == "same" and "effects" not in on_server()["a"].task.metadata


@ON_SQLITE
def test_a_server_with_only_langfuses_routes_keeps_others_changes_too(folder, relay, web, cli):
    web.edit(page("a"), 'says = ["A1"]')
    web.submit(page("b").replace("/case", "/case/archive"), {})
    edit(folder / "a.case.toml", max_calls=5)
    relay.fault = lambda method, path: 404 if "/task-sets" in path else None
    assert "1 changed" in cli("push", folder).output
    relay.fault = lambda method, path: None
    assert (list(on_server()), keys("a").says, keys("a").max_calls) == (["a"], ["A1"], 5)


def test_a_push_is_saved_whole_or_not_at_all_whenever_the_server_dies(folder, server, cli):
    send, timer = Connection.send, threading.Timer(0.015, server.kill)
    edit(folder / "suite.toml", max_calls=999)
    edit(folder / "a.case.toml", must_not_call=["last"])

    def sending(connection, method, *rest, **named):
        if method == "POST" and timer.ident is None:
            timer.start()
        return send(connection, method, *rest, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Connection, "send", sending)
        patch.setattr("relive.remote.connection._PAUSES", ())
        command("push", folder)
    timer.join()
    server.start()
    assert (keys("a").max_calls == 999) == (keys("a").must_not_call == ["last"])
    cli("push", folder)
    assert (keys("a").max_calls, keys("a").must_not_call) == (999, ["last"])


class Team:
    """Two folders and a browser. Each has keys of its own, so every change must survive."""

    KEYS = {
        "one": ("must_not_call", "max_calls"),
        "two": ("never_says", "max_turns"),
        "web": ("known_facts", "max_repeats"),
    }

    def __init__(self, web, cli, chance):
        self.web, self.cli, self.chance = web, cli, chance
        self.wanted, self.settings, self.archived, self.ids = {"a": {}, "b": {}}, {}, set(), {}
        self.formed, self.bans, self.replies = set(), [], {}

    def step(self, number):
        who = self.chance.choice(list(self.KEYS))
        more = ["archive", "archive", "ban", "ban", "accept"] if who == "web" else ["push", "fetch"] * 2
        action, (text_key, number_key) = (
            self.chance.choice(["edit", "edit", "set", "add", *more]),
            self.KEYS[who],
        )
        self.ids |= {
            item["metadata"]["name"]: item["id"] for item in listed(self.web.project, "/dataset-items")
        }
        # Not by `suite`, which would finish a snapshot that was killed.
        stems = (path.name.removesuffix(".case.toml") for path in Path(who).glob("*.case.toml"))
        name = self.chance.choice(sorted(self.ids if who == "web" else stems))
        if action == "edit":
            self.wanted[name][text_key] = [f"{who}_{number}"]
            self.change(
                who, f"{name}.case.toml", f"/case?id={self.ids.get(name)}", {text_key: [f"{who}_{number}"]}
            )
        elif action == "set":
            self.settings[number_key] = 100 + number
            self.change(who, "suite.toml", "/set/settings?name=shop", {number_key: 100 + number})
        elif action == "ban":
            # Entries that cases have too come into the set's list, and go again.
            own = [text for each in self.wanted.values() for text in each.get("never_says", ())]
            self.bans = [f"set_{number}", *self.chance.sample(own, self.chance.randint(0, len(own)))]
            self.change(who, "", "/set/settings?name=shop", {"never_says": self.bans})
        elif action == "add":
            self.add(who, f"n{number}")
        elif action == "archive" and name != "a":
            self.archived ^= {name}
            self.web.submit(
                f"/case/archive?id={self.ids[name]}", {"restore": "yes" * (name not in self.archived)}
            )
        elif action == "accept":
            with self.perhaps_dying(4):
                self.accept(number)
        elif action == "push":
            with self.perhaps_dying(5):
                self.push(who)
        elif action == "fetch":
            with self.perhaps_dying(16):
                self.cli("snapshot", "shop", "--to", who)

    def perhaps_dying(self, steps):
        return dying_after(self.chance.randrange(2 * steps))

    def change(self, who, file, address, keys):
        if who == "web":
            document = tomlkit.parse(self.web.open_editor(address)["toml"])
            document.update(keys)
            assert self.web.edit(address, document.as_string()).status_code == 303
        else:
            edit(Path(who, file), **keys)

    def add(self, who, name):
        self.wanted[name] = {}
        if who == "web":
            session(name, upload=True)
            form = {"set": "shop", "name": name, "effects": "same", "never_says": f"form_{name}"}
            self.web.submit(f"/session/add?id={name}", form)
            self.wanted[name]["never_says"] = [f"form_{name}"]
            self.formed.add(name)
        else:
            add_case(Path(who), name, "# New.\n")

    def accept(self, number):
        reply = f"refund A1: 40. {'Thanks! ' * number}"
        self.replies = None
        command("accept", "shop", "-y", "-k", "a", agent=lambda prompt: agent(prompt) and reply)
        self.replies = {"a": reply}

    def push(self, who):
        result = CliRunner().invoke(main, ["push", who, "--name", "shop"], catch_exceptions=False)
        if result.exit_code:
            self.settle(who, result.output)

    def settle(self, who, output):
        """A kill can leave the record behind, and so a conflict. The owner of each key has the last word."""
        clashes = re.findall(
            r"error: (\S+): (\w+) (?:is|case was) .* in the folder, but (.*) on the server", output
        )
        assert 0 < len(clashes) == output.count("error:") - 1, output
        edited = set()
        for file, key, theirs in clashes:
            if key == "the":
                assert theirs == "archived", output
                edited.add(Path(file).name.removesuffix(".case.toml"))
            elif key == "session":
                Path(file.replace(".case.toml", ".recording.json")).unlink()
            elif key not in self.KEYS[who] or (key == "never_says" and "suite.toml" in file):
                edit(Path(file), **{key: json.loads(theirs)})
        try:
            self.cli("push", who, "--name", "shop", "--force")
        finally:
            self.archived -= edited & {
                each["metadata"]["name"] for each in listed(self.web.project, "/dataset-items")
            }


@pytest.mark.parametrize("seed", range(int(os.environ.get("RELIVE_TEST_SEEDS", "2"))))
def test_any_order_of_edits_pushes_snapshots_and_kills_converges(folder, server, web, cli, seed):
    folder.rename("one")
    cli("snapshot", "shop", "--to", "two")
    team = Team(web, cli, random.Random(f"{seed} {server.db is None}"))
    for number in range(40):
        team.step(number)
    for who in ("one", "two"):
        team.push(who)
    for who in ("one", "two"):
        assert "warning" not in cli("snapshot", "shop", "--to", who).output
    assert tables("one") == tables("two") == tables("shop")
    assert sorted(case.name for case in suite("shop")) == sorted({*team.wanted} - team.archived)
    for name, table in tables("shop").items():
        own = team.wanted[name].get("never_says", [])
        bans = {*own, *(team.bans if name in team.formed or not own else ())}
        assert set(table.get("never_says", ())) == bans
        others = {key: value for key, value in team.wanted[name].items() if key != "never_says"}
        assert merge(team.settings, others).items() <= table.items()
    (reply,) = {suite(source)["a"].recording().final_output() for source in ("one", "two", "shop")}
    assert team.replies in (None, {}, {"a": reply})
    assert "# in all 2 sessions" in Path("one/suite.toml").read_text()
    for who in ("one", "two"):
        assert re.fullmatch(r"Scenario set .*: \d+ unchanged\n", cli("push", who, "--name", "shop").output)
