import difflib

import pytest

from tests.support.sessions import call, session

BOT = """
import relive
from relive.demo.shop import get_order

def ran(name):
    with open("ran.txt", "a") as file:
        print(name, file=file)

@relive.tool(writes=True)
def refund(order_id, amount):
    ran("refund")

@relive.tool(writes=False)
def look_up_order(number):
    ran("look_up_order")

@relive.tool(writes=False)
def get_policy(topic, api_key="none"):
    ran("get_policy")
    return f"Rules on {topic}; ask at db://app:fakepw9@db.invalid"

@relive.tool(writes=False)
def get_receipt(order_id):
    ran("get_receipt")
    return "not refunded"

def get_stock(item):
    ran("get_stock")
    return 3

def shop(prompt, look_up=get_order, before=lambda: None, after=lambda: None, units=1):
    order = look_up("1077" if "1077" in prompt else "1042")
    if "refund" in prompt:
        before()
        refund(order["id"], order["total"] * units)
        after()
    return f"It is {order['status']}."

def renamed(prompt): return shop(prompt, look_up_order)
def curious(prompt): return shop(prompt, before=lambda: [get_policy("damage"), get_receipt("1042")])
def too_late(prompt): return shop(prompt, after=lambda: get_receipt("1042"))
def broken(prompt): return shop(prompt, before=lambda: try_policy(), units=100)
def undecorated(prompt, tools): return shop(prompt, before=lambda: tools["get_stock"](item="pot"))

def misled(prompt):
    return shop(prompt, units=len(get_policy("damage")))

def try_policy():
    try:
        get_policy("damage")
    except Exception:
        pass
"""


@pytest.fixture
def update(shop, tmp_path):
    (tmp_path / "bot.py").write_text(BOT)
    (tmp_path / "ran.txt").touch()
    suite = tmp_path / "suite"

    def update(agent, *flags, input=None):
        before = {path: path.read_text() for path in suite.glob("*.*")}
        done = shop("update", "suite", "--agent", f"bot:{agent}", *flags, input=input)
        done.changes = {
            path.name: [
                line
                for line in difflib.ndiff(old.splitlines(), path.read_text().splitlines())
                if line[0] in "+-"
            ]
            for path, old in before.items()
            if old != path.read_text()
        }
        done.ran = (tmp_path / "ran.txt").read_text().split()
        done.passes = shop("run", "suite", "--agent", f"bot:{agent}", "--fail-on-drift").returncode == 0
        return done

    return update


def test_a_rename_changes_only_the_suite_file_and_runs_nothing(update):
    done = update("renamed", "--yes")
    assert (done.returncode, done.ran, done.passes, list(done.changes)) == (0, [], True, ["suite.toml"])
    assert '+renamed_from = "get_order"\n+renamed_args = {order_id = "number"}' in done.stdout


def test_missing_reads_are_fetched_masked_and_only_added(update):
    done = update("curious", input="y\n")
    assert (done.returncode, done.ran, done.passes) == (0, ["get_policy", "get_receipt"], True)
    assert set(done.changes) == {"refund-flow.recording.json", "suite.toml"}
    assert all(
        line.startswith("+") or line.strip("- ") == "]" for line in done.changes["refund-flow.recording.json"]
    )
    assert "Rules on damage" in done.stdout
    assert "fakepw9" not in done.stdout + str(done.changes)
    assert "Nothing to change" in update("curious", "--yes").stdout


@pytest.mark.parametrize(("answer", "code"), [("n\n", 0), ("", 2)])
def test_nothing_is_written_without_a_yes(update, answer, code):
    done = update("renamed", input=answer)
    assert (done.returncode, done.changes) == (code, {})


def test_a_read_after_a_stubbed_write_that_touches_it_is_left(update):
    done = update("too_late", "--yes")
    assert (done.ran, done.changes) == ([], {})
    assert (
        "follows the stubbed write refund, which touches it, so it cannot be fetched truthfully"
        in done.stdout
    )


def test_a_failing_case_is_left_unless_accepted_and_a_write_never_runs(update):
    done = update("broken", "--yes")
    assert (done.returncode, done.ran, done.changes) == (1, [], {})
    done = update("broken", "--yes", "--accept", "refund-flow")
    assert (done.returncode, done.ran) == (1, ["get_policy"])


def test_answers_that_would_turn_drift_into_a_failure_are_not_written(update):
    done = update("misled", "--yes")
    assert "would turn refund-flow to FAIL" in done.stdout
    assert done.returncode == 0
    assert "refund-flow.recording.json" not in done.changes


def test_a_guess_permits_no_live_call_until_it_is_confirmed(update, tmp_path):
    settings = tmp_path / "suite" / "suite.toml"
    confirmed = settings.read_text() + "\n[tools.get_stock]\nwrites = false\n"
    settings.write_text(confirmed + "guessed = true\n")
    done = update("undecorated", "--yes", "--tools", "bot:get_stock")
    assert (done.ran, "delete guessed under [tools.get_stock]" in done.stdout) == ([], True)
    settings.write_text(confirmed)
    done = update("undecorated", "--yes", "--tools", "bot:get_stock")
    assert (done.ran, done.passes) == (["get_stock"], True)


def test_an_answer_that_was_not_captured_is_filled_in_and_unused_fixtures_are_listed(update, tmp_path):
    lost = call("get_order", order_id="1042")
    lost.captured = False
    session([lost]).to_fixture(tmp_path / "suite" / "lost.recording.json")
    session([]).to_fixture(tmp_path / "suite" / "also" / "old.recording.json")
    done = update("shop", "--yes")
    assert (done.passes, list(done.changes)) == (True, ["lost.recording.json"])
    assert "unused fixture, which no case names: suite/also/old.recording.json" in done.stdout
