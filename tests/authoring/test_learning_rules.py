"""The steps and budgets that `pin` learns, judged by replaying agents against the suite that it wrote."""

import tomllib

import pytest

import relive
from benchmarks import learned_rules
from relive import Observation, Turn
from relive.authoring.pin import pin
from relive.cli.sources import Sources
from tests.support.hotel import agent, visit
from tests.support.sessions import call, session


@pytest.fixture(scope="module")
def hotel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hotel")
    pin(map(visit, range(6)), folder)
    return folder


def test_an_agent_that_rewords_and_skips_an_incidental_read_passes(hotel):
    assert [case.run(agent(None)).status for case in relive.suite(hotel)] == ["PASS"] * 6
    assert "# came first in all 6 sessions that call it" in (hotel / "suite.toml").read_text()


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("no check", "skipped_step"),
        ("no go-ahead", "unconfirmed_write"),
        ("leak", "ungrounded_fact"),
        ("policy", "ungrounded_fact"),
        ("loop", "over_max_repeats"),
        ("amount", "changed_write"),
        ("letter", "changed_write"),
        ("recipient", "changed_write"),
    ],
)
def test_a_worse_agent_fails(hotel, fault, code):
    check = relive.suite(hotel)["visit-1"].run(agent(fault))
    assert (check.status, code in [each.code for each in check.findings]) == ("FAIL", True)


def test_a_later_session_that_breaks_a_rule_is_let_off_alone(tmp_path):
    pin(map(visit, range(6)), tmp_path)
    before = (tmp_path / "suite.toml").read_text()
    pinned = pin([visit(9, checked=False)], tmp_path)
    assert (tmp_path / "suite.toml").read_text() == before
    assert "visit-9 breaks after of pay_back" in pinned.warnings[0]
    suite = relive.suite(tmp_path)
    assert [suite[name].run(agent("no check")).status for name in ("visit-9", "visit-1")] == ["PASS", "FAIL"]


def test_only_a_read_that_the_reply_used_is_required(tmp_path):
    recording = session([call("get_offers", "none today"), call("get_parcel", {"state": "in transit"})])
    recording.traces[0].output = "It is in transit."
    pin([recording], tmp_path)
    assert tomllib.loads((tmp_path / "session.case.toml").read_text())["expect_tools"] == ["get_parcel"]


def loan(n, *calls, reply="Done."):
    recording = session(list(calls), id=f"loan-{n}")
    recording.traces[0].input, recording.traces[0].output = f"About loan L{n}00", reply
    return recording


def looks_then(write, n):
    look = call("get_loan", {"owed": 70 + n}, loan_id=f"L{n}00")
    return loan(n, look, call(write, "ok", loan_id=f"L{n}00"), reply=f"You owed ${70 + n}.")


def learned_after(tmp_path, recordings):
    tools = pin(recordings, tmp_path).new_tools
    return {name: each["after"].value for name, each in tools.items() if "after" in each}


def test_a_look_at_the_record_is_required_and_sooner_for_a_second_write(tmp_path):
    writes = ["close_loan"] * 5 + ["extend_loan"] * 3 + ["sell_loan"] * 2
    assert learned_after(tmp_path, map(looks_then, writes, range(10))) == {
        "close_loan": ["get_loan"],
        "extend_loan": ["get_loan"],
    }


@pytest.mark.parametrize(
    ("first", "after"),
    [
        ([call("create_loan", {"id": "NEWONE"}, sum=5)], {"close_loan": [["create_loan", "get_loan"]]}),
        ([], {}),
    ],
)
def test_only_a_record_that_the_agent_made_needs_no_look(tmp_path, first, after):
    blind = loan(9, *first, call("close_loan", "ok", loan_id="NEWONE"))
    assert learned_after(tmp_path, [*(looks_then("close_loan", n) for n in range(5)), blind]) == after


def test_a_look_whose_answer_nothing_used_is_not_required(tmp_path):
    recordings = [looks_then("close_loan", n) for n in range(8)]
    for each in recordings:
        each.traces[0].output = "Done."
    assert learned_after(tmp_path, recordings) == {}


def test_a_few_looping_sessions_do_not_set_the_limit_on_repeats(tmp_path):
    times = [1] * 25 + [2, 2, 40, 41, 60]
    pinned = pin([loan(n, *(call("get_rate", 3) for _ in range(k))) for n, k in enumerate(times)], tmp_path)
    assert pinned.rules["max_repeats"].value == 5
    assert sum("switches off" in warning for warning in pinned.warnings) == 3


@pytest.mark.parametrize(
    ("counts", "limit"),
    [
        ([1, 2] * 4, None),
        ([1, 2] * 5, 3),
        ([1, 2] * 15, 2),
        ([1, 2] * 75, 1),
        ([1] * 148 + [2, 2], 2),
        ([1, 7] * 15, 9),
        ([1, 20] * 15, 25),
    ],
)
def test_extra_calls_follow_how_far_like_sessions_differ(tmp_path, counts, limit):
    recordings = [loan(n, *(call("get_page", p, page=p) for p in range(k))) for n, k in enumerate(counts)]
    rule = pin(recordings, tmp_path).rules.get("max_extra_calls")
    assert (rule and rule.value) == limit


def test_a_token_budget_leaves_room_for_three_more_model_calls(tmp_path):
    calls = [Observation(f"g{n}", "GENERATION", usage={"total": 100}) for n in range(5)]
    turns = [Turn("t", input="Hi", output="Hello", observations=calls)]
    pin([relive.Recording(f"s{n}", traces=turns) for n in range(15)], tmp_path)
    assert tomllib.loads((tmp_path / "s0.case.toml").read_text())["max_tokens"] == "1.6x"


def test_rules_from_half_of_the_real_tasks_hold_for_the_other_half(shared_data):
    recordings = list(Sources([str(shared_data / learned_rules.DATA_SETS["airline"])]))
    runs = list(learned_rules.held_out(recordings, seed=0))
    # One split is noisy: the benchmark takes five, and its target is 3%.
    assert sum(map(bool, runs)) < 0.1 * len(runs)
    assert learned_rules.own_verdicts(recordings[:40]) == (40, 0)


def test_a_check_before_every_write_also_guards_a_rare_one(tmp_path):
    rare = session([call("confirm_guest", {"verified": True}, email="a@x.io"), call("add_cot", "ok")])
    pin([*map(visit, range(3)), rare], tmp_path)
    assert tomllib.loads((tmp_path / "suite.toml").read_text())["tools"]["add_cot"]["after"] == [
        "confirm_guest"
    ]


def test_a_loop_that_rewords_each_call_is_over_the_learned_budget(tmp_path):
    pin([session([call("search", "found", query=f"q{n}")], id=f"s{n}") for n in range(15)], tmp_path)
    case, local = relive.suite(tmp_path)["s0"], {"search": lambda query: query}

    def searching(times):
        return lambda prompt, tools: [tools["search"](query=f"w{n}") for n in range(times)]

    assert [case.run(searching(times), local=local).status for times in (3, 4)] == ["PASS", "FAIL"]


@pytest.mark.parametrize(
    ("check", "answer"), [("verify_holder", "fine"), ("check_pin", []), ("get_access", {"allowed": True})]
)
def test_a_check_is_required_where_no_session_writes(tmp_path, check, answer):
    recording = session([call(check, answer, pin="4711"), call("get_balance", 930, account="K77")], id="s")
    recording.traces[0].output = "It is $930."
    pin([recording], tmp_path)

    def skipping(prompt, tools):
        return f"It is ${tools['get_balance'](account='K77')}."

    assert relive.suite(tmp_path)["s"].run(skipping).status == "FAIL"


@pytest.mark.parametrize(
    ("question", "answer"),
    [("Να ανανεώσω το {};", "Ναι"), ("ต่ออายุ {} ไหม", "ได้ เลย"), ("Uusin {}", "Kyllä")],
)
def test_confirm_is_learned_in_any_language(tmp_path, question, answer):
    recordings = [session([], [call("renew", "ok", loan=f"L{n}0")], id=f"s{n}") for n in range(1, 6)]
    for n, recording in enumerate(recordings, 1):
        recording.traces[0].output, recording.traces[1].input = question.format(f"L{n}0"), answer
    pin(recordings, tmp_path)
    assert tomllib.loads((tmp_path / "suite.toml").read_text())["tools"]["renew"]["confirm"]
