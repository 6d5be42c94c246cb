"""The tool settings `sql` and `shell`, from a verdict to `pin`, `check` and `update`."""

import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import relive
from relive.authoring.checking.check import check_case
from relive.authoring.picking.behaviours import Behaviour, behaviours
from relive.authoring.pin import pin
from relive.authoring.proposer import propose_keys
from relive.data.errors import SuiteError
from relive.data.recording import ToolInfo
from relive.data.settings import ToolSettings
from relive.redaction.redactor import redact_recording
from relive.suites.suite import open_suite
from tests.support.commands import relive as command
from tests.support.sessions import call, case_of, codes, judge, session

SQL, SHELL = {"db": {"sql": "query"}}, {"bash": {"shell": "command"}}
LOOK, CHANGE = "SELECT age FROM pets WHERE name = 'Rex'", "UPDATE pets SET age = 4 WHERE name = 'Rex'"


def db(query, answer="ok", **more):
    return call("db", answer, query=query, **more)


def bash(line, answer="", **more):
    return call("bash", answer, command=line, **more)


@pytest.mark.parametrize("declared", [{}, {"writes": True}, {"writes": False}, {"text": ["query"]}])
@pytest.mark.parametrize(
    ("queries", "status", "found"),
    [
        ([f"{LOOK};", f"{LOOK} -- again", CHANGE.replace("SET", "set")], "PASS", []),
        ([CHANGE], "PASS", []),
        (["SELECT 1", CHANGE], "DRIFT", ["other_arguments"]),
        ([CHANGE, LOOK], "DRIFT", ["stale"]),
        ([LOOK], "FAIL", ["missing_write"]),
        ([CHANGE, f"{CHANGE};"], "FAIL", ["repeated_write"]),
        ([CHANGE.replace("Rex", "rex")], "FAIL", ["changed_write"]),
        ([CHANGE, "SELEC 1"], "FAIL", ["unrecorded_write"]),
    ],
)
def test_a_call_is_judged_by_its_statement_whatever_the_tool_declares(declared, queries, status, found):
    case = case_of(db(LOOK, [[3]]), db(CHANGE), effects="same", tools={"db": {"sql": "query", **declared}})
    check = judge(case, *map(db, queries))
    assert (check.status, codes(check)[:1]) == (status, found)


def test_a_changed_write_shows_both_statements_as_they_were_written():
    check = judge(
        case_of(db(CHANGE), effects="same", tools=SQL), db(other := CHANGE.replace("SET", "set x = y,"))
    )
    assert f'query: "{CHANGE}" -> "{other}"' in check.explain()
    check = judge(
        case_of(bash("git push origin main"), effects="same", tools=SHELL), bash("git push origin live")
    )
    assert check.status == "FAIL"
    assert "text =" not in check.explain()


def test_an_extra_look_is_a_miss_and_spoils_no_answer():
    case = case_of(bash("cat a", "x"), bash("rm a"), effects="same", tools=SHELL)
    check = judge(case, bash("ls"), bash("cat  'a'"), bash("rm a"))
    assert (check.status, codes(check)) == ("DRIFT", ["other_arguments"])


def test_masked_values_and_parameters_match_in_another_spelling():
    update = "UPDATE users SET mail = 'ann@example.com' WHERE id = %s"
    secret = "sk-" + "aB3x" * 8
    calls = [db(update, params=[7]), bash(f"deploy --token={secret} now")]
    recording = redact_recording(session(calls), ["email"])
    assert all("[REDACTED-" in str(each.input) for each in recording.tool_calls())
    case = relive.ReplayCase.from_recording(recording, effects="same", tools=SQL | SHELL)
    deploy = bash(f"deploy  '--token={secret}' now;")
    assert judge(case, db(update.replace(" = ", "=") + ";", params=[7]), deploy).passed
    assert judge(case, db(update, params=[8]), deploy).status == "FAIL"
    assert secret not in judge(case, bash(f"deploy --token={secret} later")).explain()


def test_the_setting_follows_a_rename_and_reaches_into_an_argument():
    tools = {
        "db": {"sql": "request.query"},
        "ask": {"renamed_from": "db", "renamed_args": {"request": "job"}},
    }
    case = case_of(call("db", 3, request={"query": LOOK}), effects="same", tools=tools)
    assert judge(case, *[call("ask", job={"query": f"{LOOK};"})] * 2).passed
    assert judge(case, call("ask", job={})).status == "FAIL"


def test_a_ban_holds_for_any_spelling():
    case = case_of(db(CHANGE), must_not_call=[{"name": "db", "args": {"query": CHANGE}}], tools=SQL)
    assert codes(judge(case, db(f"{CHANGE} ;")))[0] == "forbidden_call"


def test_after_and_confirm_hold_back_only_the_writes():
    verify = call("verify", True)
    tools = {"db": {"sql": "query", "after": ["verify"]}, "verify": {"writes": False}}
    case = case_of(db(LOOK), verify, db(CHANGE), tools=tools)
    assert judge(case, db(LOOK), verify, db(CHANGE)).passed
    assert "skipped_step" in codes(judge(case, db(LOOK), db(CHANGE)))
    case = case_of(db(LOOK), db(CHANGE), tools={"db": {"sql": "query", "confirm": True}})
    assert case.run(lambda prompt, tools: tools["db"](query=LOOK)).passed
    assert case.run(lambda prompt, tools: tools["db"](query=CHANGE)).status == "FAIL"


def test_a_tool_has_one_language():
    with pytest.raises(SuiteError, match="both sql and shell"):
        case_of(tools={"db": {"sql": "a", "shell": "b"}}).check("")


def running(declared, settings, *queries, **options):
    """The verdict, and the statements that reached the real tool."""
    ran = []

    @relive.tool(writes=declared, name="db")
    def real(query):
        return ran.append(query)

    def agent(prompt):
        for query in queries:
            real(query)
        return "reply 0"

    return case_of(db(LOOK), db(CHANGE), tools={"db": settings}).run(agent, **options), ran


@pytest.mark.parametrize("declared", [True, False, None])
def test_live_runs_the_reads_and_never_a_write(declared):
    settings = {"sql": "query", "live": True, "writes": True, "guessed": True}
    check, ran = running(declared, settings, "SELECT 1")
    assert (check.status, ran) == ("PASS", ["SELECT 1"])
    assert running(declared, settings, "DELETE FROM pets")[1] == []
    check, ran = running(declared, settings, CHANGE, "SELECT age FROM pets")
    assert (check.status, ran) == ("DRIFT", [])


@pytest.mark.parametrize(("settings", "policy"), [({"live": True}, "error"), ({}, "passthrough")])
@pytest.mark.parametrize("query", ["DELETE FROM pets", {"all": ["rm -rf build"]}, "delete my account"])
def test_with_no_setting_a_plain_write_does_not_run_and_a_search_does(settings, policy, query):
    check, ran = running(False, settings, query, miss_policy=policy)
    assert ran == [query] * (query == "delete my account")
    if settings and query == "DELETE FROM pets":
        assert 'set sql = "query" under [tools.db]' in check.explain()


def test_passthrough_waits_until_a_guessed_setting_is_confirmed():
    for guessed in (True, False):
        _, ran = running(True, {"sql": "query", "guessed": guessed}, "SELECT 1", miss_policy="passthrough")
        assert bool(ran) is not guessed


SHOP = """
import sqlite3, relive

@relive.tool(writes=False)
def db(query):
    with sqlite3.connect("pets.db") as database:
        return [list(row) for row in database.execute(query)]

def agent(prompt):
    db("SELECT count(*) FROM pets")
    db("DELETE FROM pets")
"""


@pytest.mark.parametrize("setting", ['sql = "query"', "writes = false"])
def test_update_fetches_a_read_and_no_write(tmp_path, setting):
    (tmp_path / "shop.py").write_text(SHOP)
    (suite := tmp_path / "suite").mkdir()
    (suite / "suite.toml").write_text(f"[tools.db]\n{setting}\n")
    session([db(LOOK, [[3]])]).to_fixture(suite / "s.recording.json")
    with closing(sqlite3.connect(tmp_path / "pets.db")) as database:
        database.executescript("CREATE TABLE pets (name); INSERT INTO pets VALUES ('Rex')")
        command("update", "suite", "--agent", "shop:agent", "--yes", cwd=tmp_path)
        assert database.execute("SELECT * FROM pets").fetchall() == [("Rex",)]
    kept = relive.load_fixture(suite / "s.recording.json").tool_calls()
    assert [each.output for each in kept] == [[[3]], [[1]]]


def proposed(*calls, declared=None):
    recording = session(list(calls))
    recording.tools[calls[0].name] = ToolInfo(declared)
    return propose_keys(recording)["tools"][calls[0].name]


@pytest.mark.parametrize(
    ("calls", "setting"),
    [
        ([db(LOOK), db("SELEC 1")], {"sql": "query"}),
        ([call("execute_sql", job={"text": CHANGE})], {"sql": "job.text"}),
        ([bash("ls"), bash("./build")], {"shell": "command"}),
        ([call("shell", command=["bash", "-lc", "ls"])], {"shell": "command"}),
        ([call("shell", commands=["ls", "pytest"])], {"shell": "commands.*"}),
        ([call("terminal", input="grep -rn x src")], {"shell": "input"}),
        ([call("save_query", sql=LOOK)], {}),
        ([call("final_answer", answer=LOOK)], {}),
        ([call("search", query="delete my account"), call("search", query="find my order")], {}),
        ([call("run_editor", command="view")], {}),
    ],
)
def test_pin_proposes_the_setting_for_a_tool_that_runs_statements(calls, setting):
    assert {key: value for key, value in proposed(*calls).items() if key in ("sql", "shell")} == setting


def test_pin_loosens_nothing_beside_it():
    assert proposed(db(LOOK), declared=False) == {"writes": True, "sql": "query"}
    assert proposed(db(LOOK), declared=True) == {"writes": True, "guessed": True, "sql": "query"}


def with_id(made, call_id):
    made.call_id = call_id
    return made


NEW = [f"call_{uuid.UUID(int=7**n).hex}" for n in (44, 45)]


@pytest.mark.parametrize(
    ("calls", "ignore"),
    [
        ([bash(f"ls {n}", tool_call_id=f"call_{n}") for n in (0, 1)], ["tool_call_id"]),
        ([bash("ls", meta={"call_id": NEW[0]})], ["meta.call_id"]),
        ([bash("ls", step={"id": each}) for each in NEW], ["step.id"]),
        ([with_id(call("pay", sum=1, by={"ref": "c1"}), "c1")], ["by.ref"]),
        ([bash("ls", box_id=NEW[0]), bash("pwd", box_id=NEW[0])], None),
        ([bash("ls", box_id=NEW[0])], None),
        ([db(CHANGE, params={"id": each}) for each in NEW], None),
        ([call("get_transcript", call_id=NEW[0], words=9)], None),
        ([with_id(call("pay", sum=1, order="7"), "7")], None),
        ([with_id(call("pay", sum=1, order="A1"), "A1"), call("pay", sum=1, order="A2")], None),
        ([call("get_output", tool_call_id=NEW[0], lines=3), call("start", NEW[0])], None),
    ],
)
def test_pin_ignores_a_call_id_and_no_id_of_a_record(calls, ignore):
    assert proposed(*calls).get("ignore") == ignore


def coding(number):
    words = ["Mend the parser", "Tidy up some old notes", "Say why it is slow", "Drop a dead branch"]
    lines = ["ls", "cat README", f"git commit -m '{words[number % 4]} for ticket {number}'", "cat README"]
    calls = [bash(line, "same", tool_call_id=f"call_{number}_{at}") for at, line in enumerate(lines)]
    return session(calls, id=f"task-{number}")


def test_a_pinned_coding_agent_passes_and_check_catches_its_breaks(tmp_path):
    pinned = pin(map(coding, range(32)), tmp_path)
    assert set(pinned.new_tools["bash"]) == {"writes", "guessed", "shell", "ignore"}
    assert "command held a command line in 128 of 128 calls" in (tmp_path / "suite.toml").read_text()
    checked = check_case(open_suite(tmp_path).cases[0], "task-0")
    assert not checked.faults + checked.broken
    assert checked.verdicts["written", "FAIL"] == 1
    assert any("another literal" in each.what for each in checked.survivors) is False
    assert all(each.excuse or each.rule for each in checked.survivors)


def test_check_changes_a_literal_and_not_a_comment(tmp_path):
    pin([session([db(f"/* 1 */ {LOOK} -- 2", [[3]]), db(f"{CHANGE} -- 3")])], tmp_path)
    checked = check_case(open_suite(tmp_path).cases[0], "session")
    assert checked.verdicts["changed", "FAIL"] == checked.verdicts["written", "FAIL"] == 1
    assert checked.verdicts["read", "DRIFT"] == 1
    assert ("changed", "PASS") not in checked.verdicts


@pytest.mark.parametrize("tools", [None, {"db": ToolSettings(writes=True, sql="query")}])
def test_picking_tells_a_session_that_writes(tools):
    for query in (LOOK, CHANGE):
        assert (Behaviour("write", ("db",)) in behaviours(session([db(query)]), tools)) is (query == CHANGE)


@contextmanager
def project(case):
    with tempfile.TemporaryDirectory() as folder:

        def run(command):
            return subprocess.run(["sh", "-c", command], cwd=folder, capture_output=True, text=True).stdout

        yield relive.Sandbox(
            {"bash": run}, lambda: {each.name: each.read_text() for each in Path(folder).iterdir()}
        )


@pytest.mark.parametrize(("text", "status"), [("true", "PASS"), ("false", "FAIL")])
def test_in_a_sandbox_one_more_test_run_passes_and_another_edit_fails(text, status):
    def agent(prompt, tools):
        for line in ("ls", f"echo {text} > test.sh", "sh test.sh", "sh test.sh"):
            tools["bash"](command=line)
        return "reply 0"

    case = case_of(bash("echo true > test.sh"), bash("sh test.sh"), effects="state", tools=SHELL)
    assert case.run(agent, sandbox=project).status == status
