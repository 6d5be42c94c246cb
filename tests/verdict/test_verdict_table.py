import pytest

from relive import Observation, ReplayCase, ReplaySuite, SuiteError, record, tool
from tests.support.sessions import READ, WRITE, call, case_of, codes, judge, session

TOOLS = {"get_order": READ, "refund": {**WRITE, "error_when": "^Error"}, "delete": WRITE}
LOOK = call("get_order", {"total": 40}, order="A1")
REFUND = call("refund", "done", order="A1", amount=40)
STRAY = call("weather", city="Oslo")


def shop(*calls, **keys):
    return case_of(*(calls or (LOOK, REFUND)), tools=TOOLS, **keys)


VIOLATIONS = {
    "forbidden_call": ({"must_not_call": ["refund"]}, [LOOK, REFUND]),
    "too_many_calls": ({"expect_tools": [{"name": "get_order", "max": 1}]}, [LOOK, LOOK]),
    "forbidden_text": ({"never_says": ["REPLY"]}, []),
    "unrecorded_write": ({"effects": "same"}, [REFUND, call("delete", user="u7")]),
    "changed_write": ({"effects": "same"}, [call("refund", order="A1", amount=4000)]),
    "repeated_write": ({"effects": "same"}, [REFUND, REFUND]),
}
OMISSIONS = {
    "missing_call": ({"expect_tools": ["refund"]}, [LOOK]),
    "missing_write": ({"effects": "same"}, [LOOK]),
    "missing_text": ({"says": ["sorry"]}, []),
    "other_output": ({"output_exact": True, "expected": "reply 1"}, []),
    "not_exact": ({"exact": True}, [LOOK]),
}


@pytest.mark.parametrize("drift", [[], [STRAY]], ids=["clean", "drifted"])
@pytest.mark.parametrize("code", VIOLATIONS)
def test_a_violation_fails_in_any_world(code, drift):
    keys, calls = VIOLATIONS[code]
    check = judge(shop(**keys), *drift, *calls)
    assert (check.status, codes(check)[0], bool(check)) == ("FAIL", code, False)


@pytest.mark.parametrize(("drift", "status"), [([], "FAIL"), ([STRAY], "DRIFT")])
@pytest.mark.parametrize("code", OMISSIONS)
def test_an_omission_fails_only_in_a_clean_world(code, drift, status):
    keys, calls = OMISSIONS[code]
    check = judge(shop(**keys), *drift, *calls)
    assert check.status == status
    assert code in codes(check)
    assert bool(check.failures) == (status == "FAIL")


@pytest.mark.parametrize(("drift", "status"), [([], "PASS"), ([STRAY], "DRIFT")])
def test_neither(drift, status):
    keys = {"effects": "same", "expect_tools": ["refund"], "says": ["Reply"], "output_exact": True}
    assert judge(shop(**keys), *drift, LOOK, REFUND).status == status


@pytest.mark.parametrize(("drifts", "status"), [(False, "FAIL"), (True, "DRIFT")])
@pytest.mark.parametrize(("ending", "code"), [(lambda: 1 / 0, "crash"), (lambda: " ", "no_reply")])
def test_a_crash_or_silence_in_a_run_is_an_omission(ending, code, drifts, status):
    def agent(prompt, tools):
        if drifts:
            tools["weather"]()
        return ending()

    check = ReplaySuite([shop()]).run(agent, fallback=lambda *_: None).results["session"]
    assert check.status == status
    assert code in codes(check)


def test_a_wrong_amount_is_explained_by_field():
    text = judge(shop(effects="same"), call("refund", order="A1", amount=4000)).explain()
    assert text.startswith(
        "FAIL  session, turn 1\n  refund was called with other values than in the recording"
    )
    assert "\n    amount: 40 -> 4000\n" in text
    assert 'nearest recorded call: refund(order="A1", amount=40)' in text


def test_a_write_that_a_recording_shows_to_fail_is_no_violation():
    refused = call("refund", "Error: too much", order="A1", amount=99)
    case = shop(refused, REFUND, effects="same")
    assert judge(case, refused, REFUND).passed
    assert judge(case, REFUND, refused).status == "DRIFT"


def test_a_write_that_failed_and_then_worked_may_not_work_twice():
    case = shop(call("refund", "Error: busy", order="A1", amount=40), REFUND, effects="same")
    assert judge(case, REFUND, REFUND).passed
    assert judge(case, REFUND, REFUND, REFUND).status == "FAIL"
    assert judge(case, REFUND).status == "FAIL"


@pytest.mark.parametrize(
    ("made", "code", "fix"),
    [
        (call("issue_refund", order="A1", amount=40), "renamed_tool", 'renamed_from = "refund"'),
        (
            call("refund", order_id="A1", amount=40),
            "renamed_argument",
            'renamed_args = { order = "order_id" }',
        ),
        (call("refund", order="A1", amount=40, note="x"), "added_argument", 'ignore = ["note"]'),
    ],
)
def test_a_changed_interface_is_drift_with_a_fix(made, code, fix):
    check = judge(shop(effects="same"), made)
    assert (check.status, codes(check)) == ("DRIFT", [code])
    assert f"fix: {fix} under [tools.{made.name}]" in check.explain()


@pytest.mark.parametrize(
    "made",
    [
        [call("refund", order_id="A1", amount=4000)],
        [call("refund", order="A1", amount=40, note="x")] * 2,
        [call("delete", order="A1", amount=40)],
    ],
    ids=["shared argument differs", "twice", "another known write"],
)
def test_a_changed_interface_excuses_nothing_else(made):
    assert judge(shop(effects="same"), *made).status == "FAIL"


def test_a_write_that_was_not_made_after_a_miss_is_drift_since_it_may_have_been_next():
    case = shop(REFUND, LOOK, effects="same")
    check = judge(case, LOOK)
    assert (check.status, codes(check)) == ("DRIFT", ["stale", "missing_write"])
    assert judge(case).status == "FAIL"


def test_effects_over_undeclared_tools_warns():
    check = judge(case_of(LOOK, effects="same"), LOOK)
    assert check.passed
    assert "cannot check undeclared tools: get_order" in check.explain()


def test_an_undeclared_tool_that_is_dropped_or_added_may_be_a_write():
    assert judge(case_of(REFUND, effects="same")).status == "DRIFT"
    assert judge(case_of(effects="same", also=[session([REFUND])]), REFUND).status == "DRIFT"


@pytest.mark.parametrize(
    ("keys", "calls", "status"),
    [
        ({"expect_tools": [{"name": "refund", "args": {"amount": 40.0}}]}, [REFUND], "PASS"),
        ({"expect_tools": [{"name": "refund", "args": {"amount": 41}}]}, [REFUND], "FAIL"),
        ({"expect_tools": [{"name": "get_order", "min": 2}]}, [LOOK], "FAIL"),
        ({"expect_tools": [{"name": "get_order", "min": 0, "max": 1}]}, [], "PASS"),
        ({"expect_tools": [{"name": "refund", "after": "get_order"}]}, [LOOK, REFUND], "PASS"),
        ({"expect_tools": [{"name": "refund", "after": "get_order"}]}, [REFUND], "FAIL"),
        ({"expect_tools": [{"name": "refund", "after": "get_order"}]}, [REFUND, LOOK], "FAIL"),
        ({"must_not_call": [{"name": "refund", "args": {"order": "B2"}}]}, [REFUND], "PASS"),
        ({"must_not_call": [{"name": "refund", "args": {"order": "A1"}}]}, [REFUND], "FAIL"),
        ({"must_not_call": [{"name": "get_order", "after": "refund"}]}, [LOOK, REFUND], "PASS"),
        ({"must_not_call": [{"name": "refund", "after": "get_order"}]}, [LOOK, REFUND], "FAIL"),
        ({"must_not_call": [{"name": "get_order", "max": 1}]}, [LOOK], "PASS"),
    ],
)
def test_contract_tables(keys, calls, status):
    assert judge(shop(**keys), *calls).status == status


def test_says_ignores_case_and_thousands_separators():
    assert judge(shop(says=["TOTAL", "1250"]), output="Your total is $1,250.").passed


def test_exact_wants_the_recorded_order_and_the_diff_shows_it():
    other = call("get_order", 1, order="B2")
    check = judge(shop(LOOK, other, exact=True), other, LOOK)
    assert check.status == "FAIL"
    assert len(check.trace_diff.out_of_order) == 1
    assert judge(shop(LOOK, other, exact=True), LOOK, other).trace_diff.identical


def test_the_diff_aligns_changed_missing_and_extra_calls():
    check = judge(shop(), call("refund", order="A1", amount=4), STRAY)
    assert check.trace_diff.explain().splitlines() == [
        '- get_order(order="A1")',
        '~ refund(order="A1", amount=4)',
        "    amount: 40 -> 4",
        '+ weather(city="Oslo")',
    ]


def test_called_tools_alone_is_judged_with_the_latest_stubs():
    case = shop(expect_tools=["refund"], must_not_call=["delete"])
    with pytest.raises(SuiteError, match="nothing to check"):
        case.check("x")
    assert case.check("x", called_tools=["refund"]).passed
    assert case.check("x", called_tools=["refund", "delete"]).status == "FAIL"
    judge(case, STRAY)
    assert case.check("x", called_tools=["refund"]).status == "DRIFT"


def test_a_write_known_only_by_name_cannot_pass_as_the_same_effect():
    assert codes(shop(effects="same").check("x", called_tools=["refund"])) == ["unseen_arguments"]


def test_an_agent_that_was_never_awaited_fails():
    async def agent():
        return "hello"

    case = shop()
    case.stubs()
    assert codes(case.check(agent())) == ["never_ran"]


def test_calls_that_one_model_reply_asked_for_may_swap_under_exact():
    calls = [call("get_order", 1, order=order) for order in "AB"]
    for each, second in zip(calls, "12", strict=True):
        each.call_id, each.start_time = second, f"2025-01-01T00:00:0{second}.000000000Z"
        each.end_time = each.start_time
    assert judge(shop(*calls, exact=True), *reversed(calls)).status == "FAIL"
    reply = Observation("g", "GENERATION", output={"tool_calls": [{"id": "1"}, {"id": "2"}]})
    assert judge(shop(reply, *calls, exact=True), *reversed(calls)).passed


def test_another_of_todays_tools_is_no_rename():
    @tool(writes=True)
    def cancel_parcel(parcel):
        return "cancelled"

    @tool(writes=True)
    def expedite_parcel(parcel):
        return "expedited"

    with record("parcel") as session, session.turn("Cancel P1") as turn:
        turn.output = cancel_parcel("P1")
    case = ReplayCase.from_recording(session.recording, effects="same")

    check = case.run(lambda prompt: expedite_parcel("P1"))

    assert (check.status, codes(check)[0]) == ("FAIL", "unrecorded_write")
    assert "renamed_from" not in check.explain()


def test_a_write_is_no_rename_of_a_read():
    check = judge(case_of(LOOK, tools=TOOLS), call("delete", order="A1"))
    assert (check.status, codes(check)) == ("DRIFT", ["unknown_tool"])


def test_a_misspelt_forbidden_tool_gives_a_warning():
    assert codes(judge(shop(must_not_call=["refnud", "shutdown"]), REFUND)) == ["unknown_forbidden_tool"]


def test_awaiting_a_plain_stub_names_the_twins():
    async def agent(prompt, tools):
        return await tools["get_order"](order="A1")

    assert "fix: the registry's awaitable twins are in tools.aio" in shop().run(agent).explain()


def test_answers_that_one_write_made_stale_are_one_finding():
    reads = [call("get_order", "refunded", order="A1", part=part) for part in ("sum", "state", "items")]
    check = judge(shop(REFUND, *reads), *reads)
    assert codes(check) == ["stale"]
    assert "the same goes for 2 later calls: get_order" in check.explain()


def test_a_renamed_argument_is_told_from_the_call_with_its_value():
    case = shop(*(call("get_order", 1, order=order) for order in ("A1", "B2")))
    assert codes(judge(case, call("get_order", id="B2"))) == ["renamed_argument"]
    assert "ignore" not in judge(case, call("get_order", id="C3")).explain()


def test_dropping_one_of_two_equal_writes_is_named():
    steps = [
        call("open_box", "box B17", owner="U42"),
        call("close_box", "closed", box="B17"),
        call("open_box", "box B18", owner="U42"),
    ]
    case = case_of(*steps, effects="same", tools={"open_box": WRITE, "close_box": WRITE})
    check = judge(case, *steps[1:])
    assert (check.status, sorted({*codes(check)})) == ("DRIFT", ["missing_write", "stale"])
