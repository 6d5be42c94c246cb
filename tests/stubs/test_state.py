import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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


@pytest.mark.parametrize("ids", [("A1", "B2"), (1, 10), ("order-1", "order-2")])
def test_unrelated_writes_and_reads_come_in_any_order_unless_state_is_strict(ids):
    a, b = ids
    recorded = [cancel(a), order(a, "cancelled"), order(b, "open"), cancel(b)]
    replayed = [recorded[index] for index in (2, 3, 0, 1)]
    assert judge(case_of(*recorded, tools=TOOLS, effects="same"), *replayed).passed
    assert "stale" in codes(judge(case_of(*recorded, tools=TOOLS, state="strict"), *replayed))


def test_a_shared_reason_does_not_relate_two_writes():
    writes = [call("cancel", "ok", id=id, reason="damaged") for id in ("A1", "B2")]
    assert judge(case_of(*writes, tools=TOOLS), *reversed(writes)).passed


@pytest.mark.parametrize(
    ("read", "write"),
    [
        (call("list", []), cancel("A1")),
        (call("list", [], day="2025-01-02", limit=5, all=True), cancel("A1")),
        (call("get", 40, user="zoë"), cancel("A1", '{"refunded_to": "zo\\u00eb"}')),
        (call("get", "open", id="1042"), cancel(1042)),
        (call("list", ["A1"], user="u7"), cancel("A1")),
        (call("list", [], status="cancelled", sort="new"), cancel("A1")),
        (call("get", "old", book="atlas", page=7), call("cancel", "ok", page=7, who="kim")),
        (call("get", "data on", mode="4g"), call("cancel", "ok")),
    ],
    ids=[
        "no record named",
        "dates, flags and amounts",
        "named in the answer",
        "text and integer",
        "lists it",
        "a filter",
        "a name that sounds like a measure",
        "a write that names no record",
    ],
)
def test_what_a_write_touches(read, write):
    assert codes(judge(case_of(read, write, tools=TOOLS), write, read)) == ["stale"]


def test_an_answer_that_changed_across_a_write_shows_that_the_write_touches_it():
    tools = registry(call("get", 10, user="u7"), cancel("A1"), call("get", 50, user="u7"))
    tools["cancel"](id="A1")
    assert tools["get"](user="u7") == 50


def test_a_write_that_only_says_ok_touches_what_the_recording_links_to_its_record():
    recorded = call("get", {"owner": "u7"}, id="A1"), call("get", 10, user="u7"), cancel("A1")
    assert codes(judge(case_of(*recorded, tools=TOOLS), *reversed(recorded[1:]))) == ["stale"]


def test_records_that_only_share_a_reference_do_not_touch_each_other():
    read, write = call("get", {"card": "card9"}, id="B2"), call("cancel", {"id": "A1"}, id="A1", card="card9")
    assert judge(case_of(read, write, tools=TOOLS), write, read).passed


def test_a_write_is_stale_after_a_write_that_names_no_record():
    toggle, mode = call("toggle", "data off"), call("cancel", "4g, data off", mode="4g")
    assert codes(judge(case_of(toggle, mode, tools={**TOOLS, "toggle": WRITE}), mode)) == ["stale"]


def test_a_remark_relates_two_writes_whose_answers_count():
    writes = [call("cancel", f"seat {n}", id=id, subject="maths") for n, id in enumerate(("ann", "bob"), 1)]
    assert "stale" in codes(judge(case_of(*writes, tools=TOOLS), *reversed(writes)))


def test_many_writes_to_one_record_hold_until_their_own_order_changes():
    notes = [call("cancel", "ok", id="A1", note=f"n{n}") for n in range(80)]
    case = case_of(cancel("B2"), *notes, order("A1", "noted"), tools=TOOLS)
    assert judge(case, *notes, cancel("B2"), order("A1", "noted")).passed
    notes[60], notes[61] = notes[61], notes[60]
    assert judge(case, *notes, cancel("B2")).findings[0].call == 61


def test_a_failed_write_changes_nothing():
    recorded = order("A1", "shipped"), cancel("A1", "Error: shipped")
    assert judge(case_of(*recorded, tools=TOOLS, effects="same"), *reversed(recorded)).passed
    assert judge(case_of(*recorded, tools=TOOLS, effects="same")).passed


def test_a_missed_write_spoils_what_the_real_one_would_have_changed():
    recorded = call("get", {"owner": "u7"}, id="A1"), call("get", 10, user="u7"), call("get", 20, user="u8")
    assert codes(judge(case_of(*recorded, tools=TOOLS), cancel("A1"), *recorded[1:])) == [
        "unknown_tool",
        "stale",
    ]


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
    ("pooled", "least_right", "least_good_passes"), [(False, 920, 80), (True, 1120, 100)]
)
def test_the_cross_replay_of_real_runs(shared_data, pooled, least_right, least_good_passes):
    counts = relive_counts(shared_data, pooled=pooled)
    assert counts["right"] + counts["missed"] == 1407
    assert (counts["wrong"], counts["bad PASS"]) == (0, 0)
    assert counts["right"] >= least_right
    assert counts["bad FAIL"] >= 26
    assert counts["good FAIL"] <= 5
    assert counts["good PASS"] >= least_good_passes
