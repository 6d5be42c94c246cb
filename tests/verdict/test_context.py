"""The verdict on a call in another context, and what `pin`, `accept` and `check` make of one."""

import tomllib
import uuid
from datetime import UTC, datetime

import pytest

import relive
from relive.authoring.pin import pin
from relive.data.recording import CHANGES_KEY, CONTEXT_KEY
from relive.values.context import context_of
from tests.support.accepting import command, contents
from tests.support.contexts import case_of, recorded


class Account:
    def __init__(self, owner, **fields):
        vars(self).update(fields, owner=owner)

    @relive.tool(writes=True)
    def debit(self, amount):
        return "ok"

    @relive.tool(writes=True)
    def close_account(self):
        return f"closed the account of {self.owner}"

    @relive.tool(writes=False)
    def statement(self):
        return f"{self.owner} has 100"

    @relive.tool(writes=False)
    def balance(self):
        return len(self.owner)

    @relive.tool(writes=False)
    def switch_to(self, owner):
        self.owner = owner
        return "switched"

    @relive.tool(writes=False)
    def load_limit(self):
        self.limit = len(self.owner) * 100
        return "loaded"


def debiting(owner, **fields):
    return lambda prompt: Account(owner, **fields).debit(40)


def test_write_on_another_object_fails_where_the_value_mattered_and_else_drifts():
    unknown = case_of(recorded(debiting("ann"))).run(debiting("bob"))
    assert unknown.status == "DRIFT"
    assert 'context.owner: "ann" -> "bob"' in unknown.explain()
    assert 'ignore = ["context.owner"] under [tools.debit]' in unknown.explain()
    assert "context.owner" in str(unknown.trace_diff)

    assert case_of(recorded(debiting("ann"), "Debit Ann")).run(debiting("bob")).status == "FAIL"
    assert case_of(recorded(debiting("ann"), "Debit Anna")).run(debiting("bob")).status == "DRIFT"
    closing = recorded(lambda prompt: Account("ann").close_account())
    assert case_of(closing).run(lambda prompt: Account("bob").close_account()).status == "FAIL"
    assert (
        case_of(closing, effects="any").run(lambda prompt: Account("bob").close_account()).status == "DRIFT"
    )


@pytest.mark.parametrize(
    ("ignore", "status"),
    [
        ("context", "PASS"),
        ("context.meta", "PASS"),
        ("context.meta.*.id", "PASS"),
        ("context.owner", "DRIFT"),
        ("*", "DRIFT"),
    ],
)
def test_ignore_takes_paths_into_the_context(ignore, status):
    case = case_of(recorded(debiting("ann", meta=[{"id": 1}])), tools={"debit": {"ignore": [ignore]}})
    assert case.run(debiting("ann", meta=[{"id": 2}])).status == status


def test_nothing_is_compared_where_either_side_has_no_context():
    recording = recorded(debiting("ann"))
    assert case_of(recording).run(lambda prompt, tools: tools["debit"](amount=40)).passed
    del recording.tool_calls()[0].metadata[CONTEXT_KEY]
    assert case_of(recording).run(debiting("bob")).passed


def test_placeholder_stands_for_one_real_value():
    def paying(*owners):
        return lambda prompt: [Account(owner).debit(amount) for amount, owner in enumerate(owners)]

    recording = recorded(paying("ann@example.com", "ann@example.com"), redact=["email"])
    assert context_of(recording.tool_calls()[0]) == {"owner": "[REDACTED-email-1]"}
    assert case_of(recording).run(paying("ann@example.com", "ann@example.com")).passed
    assert not case_of(recording).run(paying("ann@example.com", "bob@example.com")).passed


def test_credentials_and_connections_may_differ_in_a_test():
    real = debiting("ann", api_key="live-1", url="postgres://app:Zq81xWm4@db/shop", out=print)
    assert (
        case_of(recorded(real))
        .run(debiting("ann", api_key=None, url="postgres://app:ci@db/shop", out=None))
        .passed
    )


def test_read_that_repeats_another_context_is_a_miss():
    case = case_of(recorded(lambda prompt: Account("ann", request="r1").statement()))
    assert case.run(lambda prompt: Account("ann", request="r2").statement()).passed
    check = case.run(lambda prompt: Account("bob", request="r1").statement())
    assert (check.status, check.output) == ("DRIFT", None)
    assert [
        str(each) for each in check.findings if each.code == "other_context" for each in each.changes
    ] == ['context.owner: "ann" -> "bob"']


@pytest.mark.parametrize("owners", [["al", "bea"], ["bea", "al"], ["bea", "bea", "al", "al", "bea"], ["bea"]])
def test_of_equal_reads_the_one_whose_context_fits_answers(owners):
    case = case_of(recorded(lambda prompt: [Account(each).balance() for each in ("al", "bea")]))
    answers = []
    assert case.run(
        lambda prompt: answers.extend(Account(each).balance() for each in owners) or "Done"
    ).passed
    assert answers == [*map(len, owners)]


def test_equal_writes_on_two_objects_are_told_apart():
    def closing(*owners):
        return lambda prompt: [Account(each).close_account() for each in owners]

    case = case_of(recorded(closing("ann", "bob")))
    assert [case.run(closing(*each)).status for each in (("ann", "bob"), ("ann", "ann"), ("bob", "ann"))] == [
        "PASS",
        "FAIL",
        "DRIFT",
    ]


def test_borrowed_answer_brings_only_the_changes_that_hold():
    own = recorded(debiting("ann"))

    def replayed(other, step):
        also, account = recorded(lambda prompt: step(Account(other))), Account("ann")
        return case_of(own, also=[also], effects="any").run(lambda prompt: step(account)).status, vars(
            account
        )

    assert replayed("ann", Account.load_limit) == ("PASS", {"owner": "ann", "limit": 300})
    assert replayed("benjamin", Account.load_limit) == ("DRIFT", {"owner": "ann"})
    assert replayed("benjamin", lambda account: account.switch_to("cy")) == ("PASS", {"owner": "cy"})


@pytest.mark.parametrize("local", [Account.switch_to, lambda owner: "switched"])
def test_context_follows_a_read_that_runs_for_real(local):
    def agent(prompt):
        (account := Account("ann")).switch_to("bob")
        return account.debit(40)

    assert case_of(recorded(agent)).run(agent, local={"switch_to": local}).passed


class Shop:
    """It lives as long as its process."""

    def __init__(self):
        self.calls, self.log, self.cache, self.current, self.refunded = 0, [], {}, None, 0
        self.orders = {f"A{number}": {"status": "open"} for number in range(10, 15)}

    @relive.tool(writes=False)
    def get_order(self, order):
        self.calls += 1
        self.log.append(f"get {order}")
        self.current = order
        return self.cache.setdefault(order, dict(self.orders[order]))

    @relive.tool(writes=False)
    def policy(self):
        self.calls += 1
        self.log.append("policy")
        return "Refunds are free."

    @relive.tool(writes=True)
    def refund(self, amount):
        self.calls += 1
        self.log.append("refund")
        self.refunded += amount
        self.orders[self.current]["status"] = "refunded"
        return {"order": self.current, "status": "refunded"}

    def agent(self, prompt, steps=("get_order", "policy")):
        for step in steps:
            self.policy() if step == "policy" else self.get_order(prompt.split()[-1])
        self.refund(40)
        return "Done."


def sessions(shop):
    return [recorded(shop.agent, f"Refund {order}", name=order) for order in shop.orders]


@pytest.mark.parametrize("is_new_process", [True, False])
def test_object_that_outlives_its_sessions_keeps_an_unchanged_agent_green(is_new_process):
    cases = [*map(case_of, sessions(shop := Shop()))]
    shop = Shop() if is_new_process else shop
    for case in [*reversed(cases), *cases]:
        check = case.run(lambda prompt: shop.agent(prompt))
        assert check.passed, check.explain()
    assert relive.ReplaySuite(cases * 4).run(lambda prompt: shop.agent(prompt), concurrency=4).passed == 20


def test_read_that_set_what_an_earlier_session_had_left_sets_it_in_a_replay():
    shop = Shop()
    _, again = (recorded(shop.agent, "Refund A10") for _ in "12")
    assert case_of(again).run(lambda prompt: Shop().agent(prompt)).passed


def test_case_that_runs_in_between_on_the_same_object_changes_no_verdict():
    first, second, *_ = map(case_of, sessions(Shop()))
    shop = Shop()

    def interrupted(prompt):
        shop.get_order("A10")
        assert second.run(lambda prompt: shop.agent(prompt)).passed
        return shop.agent(prompt, ["policy"])

    check = first.run(interrupted)
    assert check.passed, check.explain()


def test_what_another_session_left_does_not_stand_in_for_a_skipped_read():
    cases = [*map(case_of, sessions(shop := Shop()))]
    assert cases[0].run(lambda prompt: shop.agent(prompt, ["policy"])).status == "FAIL"


def test_field_that_a_write_changes_is_compared_on_a_new_object():
    def agent(total):
        def run(prompt):
            shop = Shop()
            shop.refunded = total
            return shop.agent(prompt)

        return run

    assert case_of(recorded(agent(0), "Refund A10")).run(agent(500)).status == "DRIFT"


def ignored(folder):
    tools = tomllib.loads((folder / "suite.toml").read_text())["tools"]
    return {name: settings.get("ignore") for name, settings in tools.items()}


def test_pin_ignores_counters_logs_and_caches_but_not_what_a_read_chose(tmp_path):
    pin(sessions(shop := Shop()), tmp_path)
    assert ignored(tmp_path)["refund"] == ["context.cache", "context.calls", "context.log", "context.orders"]
    suite = relive.suite(tmp_path)
    varied = suite.run(lambda prompt: shop.agent(prompt, ["policy", "get_order", "policy"]))
    assert varied.passed == 5


def test_pin_ignores_request_ids_and_clock_readings_but_no_users_id(tmp_path):
    def agent(prompt):
        now = datetime.now(UTC)
        return debiting(
            "ann", request_id=uuid.uuid4(), user_id=uuid.uuid4(), at=now, due=now.replace(year=2001)
        )(prompt)

    pin([recorded(agent, name=name) for name in "abc"], tmp_path)
    assert ignored(tmp_path) == {"debit": ["context.at", "context.request_id"]}


def test_pin_keeps_a_list_that_only_other_tools_fill(tmp_path):
    class Basket:
        def __init__(self):
            self.items = []

        @relive.tool(writes=False)
        def pick(self, item):
            self.items.append(item)

        @relive.tool(writes=True)
        def order(self):
            return "ordered"

    pin([recorded(lambda prompt: [(basket := Basket()).pick("tea"), basket.order()])], tmp_path)
    assert ignored(tmp_path)["order"] is None


def test_accept_takes_another_context_only_when_it_is_named(tmp_path):
    def closing(owner):
        def agent(prompt):
            (account := Account(owner)).load_limit()
            return account.close_account()

        return agent

    pin([recorded(closing("ann"))], tmp_path)
    before = contents(tmp_path)
    command("accept", tmp_path, "--yes", agent=closing("bob"))
    assert contents(tmp_path) == before

    done = command("accept", tmp_path, "--yes", "--cause", "context.owner", agent=closing("bob"))
    [case] = relive.suite(tmp_path)
    assert case.run(closing("bob")).passed, done.output
    assert not case.run(closing("ann")).passed
    read, write = case.recording().tool_calls()
    assert read.metadata[CHANGES_KEY] == [{"set": {"limit": 300}}]
    assert (write.output, write.metadata["relive.assumed"]) == ("closed the account of bob", True)


def test_check_tries_another_context_and_names_the_line_that_excuses_it(tmp_path):
    pin([recorded(lambda prompt: Account("ann", request_id=uuid.uuid4().hex).close_account())], tmp_path)
    output = command("check", tmp_path).output
    assert "a write's context changed" in output
    assert 'ignore = ["context.request_id"] under [tools.close_account]' in output
    assert "another value in context.owner" not in output
