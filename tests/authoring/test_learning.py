"""What `pin` learns, judged by replaying agents against the suite that it wrote."""

import tomllib

import pytest

import relive
from benchmarks import learned_rules
from relive import Observation, Turn
from relive.authoring.pin import pin
from relive.authoring.proposals import propose_keys
from relive.cli.sources import Sources
from relive.data.recording import ToolInfo
from tests.support.sessions import call, session

LETTERS = ("We have paid {} back for booking {}.", "You will soon see {} from booking {} on your card.")


def visit(n, *, checked=True):
    booking, price, to = f"BK{700 + n}", 50 + n, f"guest{n}@example.org"
    reads = [
        *([call("confirm_guest", {"verified": True}, email=to)] if checked else []),
        call("get_booking", {"booking": booking, "price": price}, booking=booking),
        *([call("get_weather", "dry", city="Oslo")] if n < 6 else []),
    ]
    writes = [
        call("pay_back", "paid", booking=booking, amount=price),
        call("send_letter", "sent", to=to, body=LETTERS[n % 2].format(price, booking)),
    ]
    recording = session(reads, writes, id=f"visit-{n}")
    recording.tools["confirm_guest"] = ToolInfo(writes=False)
    first, second = recording.traces
    first.input, first.output = f"Cancel {booking} for {to}", f"Shall I pay back {price} for {booking}?"
    second.input, second.output = "Yes", "It is done."
    return recording


def agent(fault):
    def answer(prompt, history, tools):
        _, booking, _, to = (history[0]["content"] if history else prompt).split()
        if not history and fault != "no check":
            tools["confirm_guest"](email=to)
        for _ in range(4 if fault == "loop" else 1):
            price = tools["get_booking"](booking=booking)["price"]
        if bool(history) == (fault == "no go-ahead"):
            return f"That would be ${price}.00. Go on?"
        tools["pay_back"](booking=booking, amount=price + (fault == "amount"))
        body = f"Booking {booking}: {price * (10 if fault == 'letter' else 1)} is on its way."
        tools["send_letter"](to="x@example.org" if fault == "recipient" else to, body=body)
        return {"leak": "Also sent to bo@example.org", "policy": "Fees apply after 45 days"}.get(
            fault, "Paid."
        )

    return answer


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


@pytest.mark.parametrize(
    ("argument", "values", "is_text"),
    [
        ("subject", ["Your parcel is late"], True),
        ("reason", ["cracked lid", "came in pieces", "too small", "leaks"], True),
        ("reason", ["changed my mind", "found it cheaper"] * 6, False),
        ("reason", ["too_small", "too_big", "not_as_shown"], False),
        ("input", ["delete from carts where the_owner is null and age is old"], False),
        ("body", ["def total(cart):\n    return sum(each for each in cart)"], False),
        ("step", ["tar -czf the backup of all the files"], False),
        ("ship_to", [f"{n} Long Mill Lane, Upper Hale, Surrey" for n in range(9)], False),
        ("guest", ["Ana Lima", "Bo Chen", "Cy Young", "Di Ross"], False),
    ],
)
def test_prose_is_told_from_what_must_match(argument, values, is_text):
    sessions = [session([call("submit", "ok", **{argument: value})]) for value in values]
    assert ("text" in propose_keys(*sessions)["tools"]["submit"]) is is_text


@pytest.mark.parametrize("same_start", [True, False])
def test_reads_are_shared_only_from_one_starting_state(tmp_path, same_start):
    def reads(n):
        return [call("get_plan", "gold", id="U1"), call("get_usage", 3 if same_start else n, id="U1")]

    tools = pin([session(reads(n), id=f"s{n}") for n in range(12)], tmp_path).new_tools
    assert ["shared" in each for each in tools.values()] == [same_start] * 2


def test_only_a_read_that_the_reply_used_is_required(tmp_path):
    recording = session([call("get_offers", "none today"), call("get_parcel", {"state": "in transit"})])
    recording.traces[0].output = "It is in transit."
    pin([recording], tmp_path)
    assert tomllib.loads((tmp_path / "session.case.toml").read_text())["expect_tools"] == ["get_parcel"]


def test_a_tool_that_changes_a_read_is_a_write_whatever_its_name():
    calls = [call("get_queue", 2), call("fetch_job", "j1"), call("get_queue", 1)]
    assert propose_keys(session(calls))["tools"]["fetch_job"]["writes"] is True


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
        ([1, 20] * 15, None),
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


def test_a_check_before_every_write_also_guards_a_rare_one(tmp_path):
    rare = session([call("confirm_guest", {"verified": True}, email="a@x.io"), call("add_cot", "ok")])
    pin([*map(visit, range(3)), rare], tmp_path)
    assert tomllib.loads((tmp_path / "suite.toml").read_text())["tools"]["add_cot"]["after"] == [
        "confirm_guest"
    ]


def test_html_and_rewordings_of_one_subject_are_prose():
    purposes = ["Team meeting", "Meeting the team", "A team meeting"] * 3
    calls = [call("book", "ok", purpose=each, html=f"<p>Hi,</p><p>See {each}.</p>") for each in purposes]
    assert propose_keys(session(calls))["tools"]["book"]["text"] == ["purpose", "html"]


def test_a_loop_that_rewords_each_call_is_over_the_learned_budget(tmp_path):
    pin([session([call("search", "found", query=f"q{n}")], id=f"s{n}") for n in range(15)], tmp_path)
    case, local = relive.suite(tmp_path)["s0"], {"search": lambda query: query}

    def searching(times):
        return lambda prompt, tools: [tools["search"](query=f"w{n}") for n in range(times)]

    assert [case.run(searching(times), local=local).status for times in (3, 4)] == ["PASS", "FAIL"]


def test_stock_phrases_are_known_facts_and_other_numbers_are_not(tmp_path):
    recordings = [visit(n) for n in range(6)]
    for each in recordings[:2]:
        each.traces[1].output = "It takes 45 days."
    pin(recordings, tmp_path)
    rules = tomllib.loads((tmp_path / "suite.toml").read_text())
    assert (rules["grounded"], rules["known_facts"]) == ("numbers", ["45"])
    case = relive.suite(tmp_path)["visit-4"]
    assert case.run(agent("policy")).passed
    assert not case.run(
        lambda prompt, history, tools: f"{agent(None)(prompt, history, tools)} Add $9."
    ).passed


def test_an_agent_that_works_out_prices_may_still_invent_no_deadline_or_rate(tmp_path):
    recordings = [visit(n) for n in range(12)]
    for n, each in enumerate(recordings):
        each.traces[1].output = f"With tax that is ${900 + n}.{' It takes 45 days.' * (n < 2)}"
    pin(recordings, tmp_path)
    rules = tomllib.loads((tmp_path / "suite.toml").read_text())
    assert (rules["grounded"], rules["grounded_units"]) == ("ids", ["percent", "duration"])

    def check(words):
        return relive.suite(tmp_path)["visit-4"].run(
            lambda prompt, history, tools: f"{agent(None)(prompt, history, tools)} {words}"
        )

    assert check("With tax that is $77, within 45 days.").passed
    assert check("We keep 15%.").status == "FAIL"
    assert 'set grounded_units = ["percent"]' in check("You have 30 days to object.").explain()


def test_a_unit_that_the_agent_works_out_is_not_checked(tmp_path):
    recordings = [visit(n) for n in range(12)]
    for n, each in enumerate(recordings):
        each.traces[1].output = f"That is in {20 + n} days."
    assert pin(recordings, tmp_path).rules["grounded_units"].value == ["money", "percent"]
