import asyncio
import json
import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

import relive
from relive import ReplayCase, StubMissError, SuiteError
from tests.support.sessions import READ, WRITE, call, case_of, codes, judge
from tests.support.strategies import json_scalars, nested


def test_key_order_is_free_and_list_order_counts():
    case = case_of(call("ship", "ok", box={"w": 2, "h": 5}, stops=["A", "B"]))
    assert case.stubs().as_registry()["ship"](stops=["A", "B"], box={"h": 5, "w": 2}) == "ok"
    check = judge(case, call("ship", box={"w": 2, "h": 5}, stops=["B", "A"]))
    assert check.status == "DRIFT"
    assert 'stops: ["A", "B"] -> ["B", "A"]' in check.explain()


@pytest.mark.parametrize(
    ("given", "hit"), [(1, True), (1.0, True), (True, False), ("1", False), ([1], False)]
)
def test_arguments_match_as_json_values(given, hit):
    assert judge(case_of(call("f", "ok", n=1)), call("f", n=given)).passed is hit


def test_only_the_outer_layer_of_json_arguments_is_decoded(tmp_path):
    function = {"name": "put", "arguments": '{"note":"[4]","bin":"12"}'}
    messages = [
        {"role": "user", "content": "hi"},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
    ]
    (tmp_path / "chat.json").write_text(json.dumps({"messages": messages}))
    case = ReplayCase.from_recording(next(relive.import_sessions(tmp_path / "chat.json")))
    assert judge(case, call("put", note="[4]", bin="12")).passed
    assert judge(case, call("put", note=[4], bin="12")).status == "DRIFT"


@pytest.mark.parametrize("keys", [{}, {"effects": "same"}])
def test_a_volatile_value_is_drift_that_suggests_ignore(keys):
    def booking(room):
        return call("book", "booked", room=room, meta={"nonce": str(uuid.uuid4())})

    check = judge(case_of(booking("R2"), tools={"book": WRITE}, **keys), booking("R2"))
    assert check.status == "DRIFT"
    assert 'ignore = ["meta.nonce"] under [tools.book]' in check.explain()
    ignoring = case_of(booking("R2"), tools={"book": {**WRITE, "ignore": ["meta.nonce"]}}, **keys)
    assert judge(ignoring, booking("R2")).passed
    assert judge(ignoring, call("book", room="R2")).passed
    assert judge(ignoring, booking("R3")).drift


def test_another_records_uuid_is_not_taken_for_a_volatile_value():
    case = case_of(call("refund", "ok", order=str(uuid.uuid4())), effects="same", tools={"refund": WRITE})
    assert judge(case, call("refund", order=str(uuid.uuid4()))).status == "FAIL"


@pytest.mark.parametrize("path", ["*", "items", "items.*.at", "items.at", "items[0].at"])
def test_ignored_paths(path):
    case = case_of(call("f", "ok", items=[{"id": 1, "at": 5}]), tools={"f": {"ignore": [path]}})
    assert judge(case, call("f", items=[{"id": 1, "at": 6}])).passed


def _recorded_bins():
    @relive.tool
    def list_bins(zone, limit=20):
        return ["N1"]

    with relive.record("bins") as session, session.turn("bins?"):
        list_bins("N")
    return ReplayCase.from_recording(session.recording)


@pytest.mark.parametrize(
    ("extra", "hit"), [({"limit": 20}, True), ({"limit": 5}, False), ({"purge": True}, False)]
)
def test_a_default_that_is_spelled_out_equals_one_left_out(extra, hit):
    assert judge(_recorded_bins(), call("list_bins", zone="N", **extra)).passed is hit


def test_a_new_parameter_with_a_default_hits_and_a_changed_default_misses():
    case = _recorded_bins()
    with case.stubs():
        assert relive.tool(name="list_bins")(lambda zone, limit=20, purge=False: 1 / 0)("N") == ["N1"]
    with case.stubs(), pytest.raises(StubMissError, match="limit: 20 -> 50"):
        relive.tool(name="list_bins")(lambda zone, limit=50: 1 / 0)("N")


def test_todays_signature_supplies_defaults_to_an_imported_recording():
    with case_of(call("list_bins", ["N1"], zone="N", limit=20)).stubs():
        assert relive.tool(name="list_bins")(lambda zone, limit=20: 1 / 0)("N") == ["N1"]


def test_polling_gets_its_answers_in_order_and_then_misses():
    case = case_of(
        *(call("kiln_state", each) for each in ("cold", "warm", "ready")), tools={"kiln_state": READ}
    )
    poll = case.stubs().as_registry()["kiln_state"]
    assert [poll(), poll(), poll()] == ["cold", "warm", "ready"]
    with pytest.raises(StubMissError):
        poll()
    assert "recorded 3 times, called 4" in case.check("done").explain()


@pytest.mark.parametrize(
    ("tools", "status"), [({"get": READ}, "PASS"), ({}, "DRIFT"), ({"get": WRITE}, "DRIFT")]
)
def test_only_a_declared_read_repeats(tools, status):
    assert judge(case_of(call("get", 1, id="a"), tools=tools), *[call("get", id="a")] * 3).status == status


def test_an_error_and_an_empty_answer_come_back_and_neither_is_a_miss():
    outcomes = iter([TimeoutError("no pong"), None])

    @relive.tool
    def ping():
        if error := next(outcomes):
            raise error

    with relive.record("ping") as session, session.turn("up?"):
        with pytest.raises(TimeoutError):
            ping()
        ping()
    case = ReplayCase.from_recording(session.recording)
    with case.stubs():
        with pytest.raises(TimeoutError, match="no pong"):
            ping()
        assert ping() is None
    assert case.check("yes").passed


def test_an_answer_that_was_not_captured_is_a_miss():
    lost = call("get", id="a")
    lost.captured = False
    assert codes(judge(case_of(lost), call("get", id="a"))) == ["not_captured"]


def test_changing_an_answer_or_an_argument_changes_nothing_else():
    case = case_of(call("get", {"tags": ["a"]}, filter={"n": 1}), tools={"get": READ}, exact=False)
    stubs = case.stubs()
    argument = {"n": 1}
    stubs.as_registry()["get"](filter=argument)["tags"].append("b")
    argument["n"] = 2
    assert stubs.as_registry()["get"](filter={"n": 1}) == {"tags": ["a"]}
    assert case.check("").trace_diff.steps[0].replayed == 'get(filter={"n": 1})'


def test_the_registry_has_every_name_and_awaitable_twins():
    stubs = case_of(call("get", 7, id="a"), tools={"get": READ}).stubs()
    tools = stubs.as_registry()
    assert tools["get"]({"id": "a"}) == tools["get"](id="a") == asyncio.run(tools.aio["get"](id="a")) == 7
    assert "never_seen" in tools
    with pytest.raises(StubMissError):
        tools.get("never_seen")()
    assert stubs.called_names() == ["get", "get", "get", "never_seen"]


def test_reuse_serves_the_most_similar_answer_as_drift():
    case = case_of(call("find", "oak!", wood="oak", n=1), call("find", "elm!", wood="elm", n=9))
    tools = case.stubs(miss_policy="reuse").as_registry()
    assert tools["find"](wood="elm", n=8) == "elm!"
    with pytest.raises(StubMissError):
        tools["other"]()
    assert len(case.check("").drift) == 2


@pytest.mark.parametrize("policy", ["error", "reuse", "passthrough"])
def test_a_fallback_answers_a_miss_which_is_still_drift(policy):
    case = case_of()
    tools = case.stubs(miss_policy=policy, fallback=lambda name, arguments: (name, arguments)).as_registry()
    assert tools["new"](x=1) == ("new", {"x": 1})
    assert case.check("").status == "DRIFT"


@pytest.mark.parametrize(
    ("declared", "settings", "runs"),
    [
        (False, {}, True),
        (None, READ, True),
        (False, {**READ, "guessed": True}, True),
        (None, {**READ, "guessed": True}, False),
        (None, {}, False),
        (True, READ, False),
        (False, WRITE, False),
    ],
)
def test_passthrough_runs_only_a_confirmed_read(declared, settings, runs):
    ran = []
    scan = relive.tool(writes=declared, name="scan")(lambda id: ran.append(id))
    case = case_of(call("scan", 1, id="a"), tools={"scan": settings})
    assert judge(case, call("scan", id="b"), miss_policy="passthrough").status == "DRIFT"
    with case.stubs(miss_policy="passthrough"):
        if runs:
            scan("c")
        else:
            pytest.raises(StubMissError, scan, "c")
    assert ran == (["b", "c"] if runs else [])


def test_a_local_tool_runs_for_real_and_what_it_calls_does_not():
    inner = relive.tool(name="rate")(lambda: 1 / 0)
    outer = relive.tool(name="convert")(lambda amount: amount * inner())
    case = case_of(call("rate", 3))
    assert case.stubs(local={"convert": outer}).as_registry()["convert"](amount=2) == 6
    assert case.check("").passed


def test_fixed_answers_and_faults():
    tools = {"new": {"returns": {"a": 1}}, "get": {"raises": "TimeoutError: slow"}, "odd": {"raises": "boom"}}
    case = case_of(call("get", 1), tools=tools)
    registry = case.stubs().as_registry()
    assert registry["new"](anything=1) == {"a": 1}
    pytest.raises(TimeoutError, registry["get"]).match("^slow$")
    pytest.raises(relive.RecordedToolError, registry["odd"]).match("^boom$")
    assert case.check("").passed


@pytest.mark.parametrize("renamed_args", [{"id": "order_id"}, {"order_id": "id"}])
def test_renames_keep_a_recording_and_its_contract_usable(renamed_args):
    tools = {"get": READ, "fetch": {"renamed_from": "get", "renamed_args": renamed_args}}
    case = case_of(call("get", 1, id="a"), tools=tools, expect_tools=["get"])
    assert judge(case, call("fetch", order_id="a"), call("fetch", order_id="a")).passed


def test_an_unknown_miss_policy_lists_the_known_ones():
    with pytest.raises(SuiteError, match="error, reuse, passthrough"):
        case_of().stubs(miss_policy="skip")


def _json_equal(left, right):
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_json_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_json_equal, left, right))
    both_nan = left != left and right != right
    return both_nan or (left == right and isinstance(left, bool) == isinstance(right, bool))


def _shuffled(value):
    if isinstance(value, dict):
        return {key: _shuffled(value[key]) for key in random.Random(0).sample(list(value), len(value))}
    return list(map(_shuffled, value)) if isinstance(value, list) else value


small = nested(st.sampled_from([0, 1, 1.0, True, False, None, "", "1", float("nan")]), st.sampled_from("ab"))


@given(small | nested(json_scalars), small)
def test_a_call_hits_exactly_when_its_arguments_are_equal_as_json(recorded, other):
    case = case_of(call("f", "ok", x=recorded))
    assert judge(case, call("f", x=_shuffled(recorded))).passed
    assert judge(case, call("f", x=other)).passed == _json_equal(recorded, other)
