import copy
import sys
from contextlib import suppress
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import relive
from benchmarks.cross_replay import relive_counts
from relive import ReplayCase, StubMissError
from tests.support.sessions import READ, WRITE, call, case_of, codes, judge, session

TOOLS = {"get": READ, "list": READ, "cancel": {**WRITE, "error_when": "^Error"}}


def order(id, status):
    return call("get", {"id": id, "status": status}, id=id)


def cancel(id, answer="ok"):
    return call("cancel", answer, id=id)


def registry(*calls, **keys):
    return case_of(*calls, tools=TOOLS, **keys).stubs().as_registry()


def test_a_read_after_a_write_never_gets_the_copy_from_before():
    tools = registry(order("A1", "open"), cancel("A1"))
    tools["cancel"](id="A1")
    with pytest.raises(StubMissError, match=r'stale: it was recorded without cancel\(id="A1"\)'):
        tools["get"](id="A1")


def test_each_read_gets_the_answer_of_its_state():
    calls = order("A1", "open"), cancel("A1"), order("A1", "cancelled")
    tools = registry(*calls)
    assert [tools["get"](id="A1")["status"] for _ in range(2)] == ["open", "open"]
    tools = registry(*calls)
    tools["cancel"](id="A1")
    assert [tools["get"](id="A1")["status"] for _ in range(2)] == ["cancelled", "cancelled"]


def loose(*calls, by="state", **keys):
    """A case in which only related writes touch a read, said in either way."""
    if by == "state":
        return case_of(*calls, **{"tools": TOOLS, "state": "related", **keys})
    return case_of(*calls, tools={name: {**each, "unchanged_by": ["cancel"]} for name, each in TOOLS.items()})


both_ways = pytest.mark.parametrize("by", ["state", "unchanged_by"])


@both_ways
@pytest.mark.parametrize("ids", [("A1", "B2"), (1, 10), ("order-1", "order-2"), ("東京", "京都")])
def test_unrelated_writes_and_reads_keep_their_order_unless_the_suite_says_otherwise(ids, by):
    a, b = ids
    recorded = [cancel(a), order(a, "cancelled"), order(b, "open"), cancel(b)]
    replayed = [recorded[index] for index in (2, 3, 0, 1)]
    assert judge(loose(*recorded, by=by), *replayed).passed
    assert "stale" in codes(judge(case_of(*recorded, tools=TOOLS), *replayed))


def test_the_exception_covers_only_the_writes_that_it_names():
    tools = {"get": {**READ, "unchanged_by": ["mail"]}, "mail": WRITE, "cancel": WRITE}
    read, mail = order("A1", "open"), call("mail", "sent", to="kim")
    case = case_of(read, mail, cancel("B2"), tools=tools)
    assert judge(case, mail, read, cancel("B2")).passed
    assert codes(judge(case, mail, cancel("B2"), read)) == ["stale"]


def test_any_value_relates_two_writes_unless_ids_leave_it_out():
    writes = [call("cancel", "ok", id=id, reason="damaged") for id in ("A1", "B2")]
    assert "stale" in codes(judge(loose(*writes), *reversed(writes)))
    assert judge(loose(*writes, tools={"cancel": {**WRITE, "ids": ["id"]}}), *reversed(writes)).passed


RELATED = {
    "a read with no value": (call("list", []), cancel("A1")),
    "only flags": (call("list", [], all=True, after=None), cancel("A1")),
    "only a secret": (call("list", [], key="[REDACTED-secret-1]"), cancel("A1")),
    "a write with no value": (call("get", "data on", mode="4g"), call("cancel", "ok")),
    "in the write's answer": (call("get", 40, user="zoë"), cancel("A1", '{"refunded_to": "zo\\u00eb"}')),
    "in the read's answer": (call("list", ["A1"], user="u7"), cancel("A1")),
    "a key of the answer": (call("list", {"A1": 3}, user="u7"), cancel("A1")),
    "text and integer": (call("get", "open", id="1042"), cancel(1042.0)),
    "a measure": (call("get", "old", book="atlas", page=7), call("cancel", "ok", page=7, who="kim")),
    "a date": (call("get", 3, day="2025-01-02"), call("cancel", "ok", at="2025-01-02 10:00", who="kim")),
    "in a query": (call("get", "open", sql="SELECT status FROM orders WHERE id='A1'"), cancel("A1")),
    "in the write's text": (order("A1", "open"), call("cancel", "ok", command="drop order #A1 today")),
    "in both texts": (call("get", "open", path="/orders/A1/state"), call("cancel", "ok", url="/v2/A1/stop")),
    "two queries": (
        call("get", 3, sql="SELECT count(*) FROM users"),
        call("cancel", sql="DELETE FROM users"),
    ),
    "with no spaces": (call("get", "済", query="注文A1042を確認"), cancel("A1042")),
    "in JSON": (call("get", "open", filter='{"ids": ["A1"]}'), call("cancel", "ok", where={"A1": True})),
    "a long name": (
        call("list", ["The Art of Slow Travel, 2nd"], shelf="s9"),
        cancel("the art of slow travel"),
    ),
}


@both_ways
@pytest.mark.parametrize(("read", "write"), RELATED.values(), ids=RELATED)
def test_what_is_related(read, write, by):
    assert codes(judge(loose(read, write, by=by), write, read)) == ["stale"]
    assert codes(judge(loose(write, read, by=by), read, write)) == ["stale"]


@both_ways
def test_an_answer_that_changed_across_a_write_shows_that_the_write_touches_it(by):
    case = loose(call("get", 10, user="u7"), cancel("A1"), call("get", 50, user="u7"), by=by)
    tools = case.stubs().as_registry()
    tools["cancel"](id="A1")
    assert tools["get"](user="u7") == 50


def test_an_answer_depends_on_the_order_of_writes_that_are_not_related_to_each_other():
    history = call("list", ["A1", "B2"], user="u7")
    case = loose(cancel("A1"), cancel("B2"), history)
    assert codes(judge(case, cancel("B2"), cancel("A1"), history)) == ["stale"]


def test_many_writes_to_one_record_hold_until_their_own_order_changes():
    notes = [call("cancel", "ok", id="A1", note=f"n{n}") for n in range(80)]
    case = loose(cancel("B2"), *notes, order("A1", "noted"))
    assert judge(case, *notes, cancel("B2"), order("A1", "noted")).passed
    notes[60], notes[61] = notes[61], notes[60]
    assert judge(case, *notes, cancel("B2")).findings[0].call == 61


def in_one_reply(*calls):
    for number, each in enumerate(calls):
        each.call_id = f"asked-{number}"
    asked = [{"id": each.call_id, "function": {"name": each.name, "arguments": "{}"}} for each in calls]
    return [relive.Observation("", "GENERATION", output={"role": "assistant", "tool_calls": asked}), *calls]


def at_one_time(*calls):
    for number, each in enumerate(calls):
        each.start_time, each.end_time = f"2025-01-02T10:00:0{number}Z", "2025-01-02T10:00:09Z"
    return calls


@pytest.mark.parametrize("together", [in_one_reply, at_one_time])
class TestWritesSideBySide:
    def test_they_come_in_any_order_unless_they_are_related(self, together):
        first, second, other, last = (
            cancel("A1"),
            call("cancel", "ok", id="A1", all=True),
            cancel("B2"),
            cancel("C3"),
        )
        case = case_of(*together(first, second, other, last), call("list", []), tools=TOOLS, effects="same")
        for writes in permutations([first, second, other, last]):
            passed = judge(case, *writes, call("list")).passed
            assert passed == (writes.index(first) < writes.index(second))

    def test_nothing_else_moves_with_them(self, together):
        writes = cancel("A1"), cancel("B2")
        case = case_of(*together(*writes), call("list", []), cancel("C3"), tools=TOOLS)
        assert codes(judge(case, writes[1], call("list"))) == ["stale"]
        assert codes(judge(case, writes[1], cancel("C3"))) == ["stale"]


class TestAWriteOutOfTurn:
    def answers(self, recorded, *made):
        stubs = case_of(*recorded, tools=TOOLS).stubs()
        for each in made:
            with suppress(StubMissError):
                stubs.call(each.name, each.input)
        return [(each.served, each.answered_by, each.answer) for each in stubs.log]

    @pytest.mark.parametrize("answer", ["ok", None, "Cancelled B2.", {"ok": True, "id": "B2"}])
    def test_it_gets_a_bare_acknowledgement_and_stays_a_miss(self, answer):
        writes = cancel("A1"), cancel("B2", answer), cancel("C3", answer and "done")
        expected = [("miss", "its acknowledgement", each.output) for each in (*writes[1:], writes[0])]
        assert self.answers(writes, *writes[1:], writes[0]) == expected

    @pytest.mark.parametrize(
        "answer",
        ["3 left", {"balance": 0}, {"reference": "R7"}, ["ann"], {"ok": False}, "Error: no", "残り三"],
    )
    def test_an_answer_that_says_more_is_withheld(self, answer):
        assert self.answers([cancel("A1"), cancel("B2", answer)], cancel("B2")) == [("miss", None, None)]

    def test_a_write_that_is_not_owed_gets_none(self):
        writes = cancel("A1"), cancel("B2")
        assert self.answers(writes, cancel("B2"), cancel("B2"))[1] == ("miss", None, None)
        assert self.answers(writes, cancel("Z9"), cancel("B2"))[1] == ("miss", None, None)

    def test_none_is_given_where_the_skipped_write_made_it_work(self):
        recorded = cancel("B2", "Error: locked"), cancel("A1"), cancel("B2")
        assert self.answers(recorded, cancel("B2"), cancel("B2"))[1] == ("miss", None, None)


@pytest.mark.parametrize("state", ["strict", "related"])
def test_passthrough_runs_no_read_that_a_stubbed_write_touches(state):
    ran = []

    @relive.tool(writes=False)
    def run_query(sql):
        ran.append(sql)

    with case_of(cancel("A1"), tools=TOOLS, state=state).stubs(miss_policy="passthrough") as stubs:
        run_query("SELECT 1")
        stubs.call("cancel", {"id": "A1"})
        pytest.raises(StubMissError, run_query, "SELECT * FROM orders WHERE id = 'A1'")
    assert ran == ["SELECT 1"]


@pytest.mark.parametrize("state", ["strict", "related"])
@pytest.mark.parametrize("records", [1, 10**6], ids=["one record", "many records"])
@pytest.mark.parametrize("reorder", [lambda c: c[1:] + c[:1], lambda c: c[::-1]], ids=["moved", "reversed"])
def test_the_work_grows_with_the_number_of_writes(state, records, reorder):
    def function_calls(size):
        writes = [call("cancel", "ok", id=f"A{n % records}", note=f"n{n}") for n in range(size)]
        stubs, events = case_of(*writes, tools=TOOLS, state=state).stubs(), []
        sys.setprofile(lambda *_: events.append(None))
        try:
            for each in reorder(writes):
                stubs.call(each.name, each.input)
        finally:
            sys.setprofile(None)
        return len(events)

    assert function_calls(600) < 5 * function_calls(150)


def test_a_failed_write_changes_nothing():
    recorded = order("A1", "shipped"), cancel("A1", "Error: shipped")
    assert judge(case_of(*recorded, tools=TOOLS, effects="same"), *reversed(recorded)).passed
    assert judge(case_of(*recorded, tools=TOOLS, effects="same")).passed


def test_a_missed_write_spoils_what_the_real_one_would_have_changed():
    reads = order("A1", "open"), order("B2", "open")
    assert codes(judge(loose(*reads), cancel("A1"), *reads)) == ["unknown_tool", "stale"]
    assert judge(loose(*reads), cancel("A1"), *reads).trace_diff.steps[-1].served == "recording"
    assert judge(case_of(*reads, tools=TOOLS), cancel("A1"), *reads).trace_diff.steps[-1].served == "miss"


def test_also_fills_gaps_and_disagreement_is_a_miss():
    others = [
        session([order("B2", "open"), order("C3", status), order("A1", "odd")]) for status in ("x", "y")
    ]
    tools = registry(order("A1", "open"), also=others)
    assert [tools["get"](id=id)["status"] for id in ("A1", "B2")] == ["open", "open"]
    with pytest.raises(StubMissError, match="different answers"):
        tools["get"](id="C3")


def test_also_does_not_restart_a_poll():
    tools = registry(order("A1", "cold"), order("A1", "warm"), also=[session([order("A1", "cold")])])
    assert [tools["get"](id="A1")["status"] for _ in range(2)] == ["cold", "warm"]
    pytest.raises(StubMissError, tools["get"], id="A1")


class Bank:
    """The oracle: accounts with owners, where every write names the records that it changes."""

    TOOLS = {
        **dict.fromkeys(("balance", "holdings", "total"), READ),
        **{name: {**WRITE, "error_when": "^Error"} for name in ("deposit", "transfer", "close")},
    }

    def __init__(self):
        self.accounts = {"ac1": ["ann", 5], "ac2": ["ann", 0], "ac3": ["bob", 5], "ac4": ["cy", 1]}

    def balance(self, account):
        return copy.copy(self.accounts.get(account))

    def holdings(self, owner):
        return {account: amount for account, (who, amount) in self.accounts.items() if who == owner}

    def total(self):
        return sum(amount for _, amount in self.accounts.values())

    def deposit(self, account, amount):
        if account not in self.accounts:
            return "Error: closed"
        self.accounts[account][1] += amount
        return self.balance(account)

    def transfer(self, source, target, amount):
        if {source, target} - self.accounts.keys() or self.accounts[source][1] < amount:
            return "Error: refused"
        return [self.deposit(source, -amount), self.deposit(target, amount)]

    def close(self, account):
        return self.accounts.pop(account, "Error: closed")


accounts, amounts = st.sampled_from(["ac1", "ac2", "ac3", "ac4"]), st.sampled_from([1, 5])
operations = st.one_of(
    st.tuples(st.just(name), st.fixed_dictionaries(arguments))
    for name, arguments in {
        "balance": {"account": accounts},
        "holdings": {"owner": st.sampled_from(["ann", "bob"])},
        "total": {},
        "deposit": {"account": accounts, "amount": amounts},
        "transfer": {"source": accounts, "target": accounts, "amount": amounts},
        "close": {"account": accounts},
    }.items()
)


def _recorded(steps):
    bank = Bank()
    return session([call(name, getattr(bank, name)(**arguments), **arguments) for name, arguments in steps])


@settings(max_examples=600)
@given(st.lists(operations, min_size=2, max_size=7), st.data(), st.sampled_from(["related", "strict"]))
def test_whatever_is_served_as_a_hit_is_what_the_store_would_answer(known, data, state):
    sequences = st.lists(st.sampled_from(known), max_size=10)
    first, *others = map(_recorded, [known, *data.draw(st.lists(sequences, max_size=2))])
    stubs = ReplayCase.from_recording(first, also=others, tools=Bank.TOOLS, state=state).stubs()
    bank = Bank()
    for name, arguments in data.draw(sequences | st.permutations(known)):
        truth = getattr(bank, name)(**arguments)
        try:
            served = stubs.as_registry()[name](**arguments)
        except StubMissError:
            continue
        assert served == truth


@pytest.mark.parametrize(
    ("pooled", "state", "least_right", "least_good_passes"),
    [(False, "strict", 820, 80), (True, "strict", 1070, 95), (True, "related", 1120, 99)],
)
def test_the_cross_replay_of_real_runs(shared_data, pooled, state, least_right, least_good_passes):
    counts = relive_counts(shared_data, pooled=pooled, state=state)
    assert counts["right"] + counts["missed"] == 1407
    assert (counts["wrong"], counts["bad PASS"]) == (0, 0)
    assert counts["right"] >= least_right
    assert counts["bad FAIL"] >= 24
    assert counts["good FAIL"] <= 5
    assert counts["good PASS"] >= least_good_passes
