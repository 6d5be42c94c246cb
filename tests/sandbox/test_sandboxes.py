import asyncio
import contextlib
import json
import time
import uuid
from datetime import UTC, datetime

import pytest

import relive

WRITES = {name: {"writes": True} for name in ("refund", "annotate", "notify")} | {
    "get_order": {"writes": False}
}


class Shop:
    def __init__(self, total=40):
        self.orders = {"A1": {"total": total, "refunded": 0}, "B2": {"total": 15, "refunded": 0}}
        self.refunds = {}
        self.tools = {"get_order": self.get_order, "refund": self.refund, "annotate": self.annotate}

    def get_order(self, order):
        return dict(self.orders[order])

    def refund(self, order, amount):
        if amount > self.orders[order]["total"]:
            raise ValueError("more than the total")
        self.orders[order]["refunded"] += amount
        self.refunds[made := f"R-{uuid.uuid4().hex[:8]}"] = {"order": order, "note": None}
        return f"Refund {made} was made at {datetime.now(UTC):%Y-%m-%d %H:%M:%S}"

    def annotate(self, refund, note):
        self.refunds[refund]["note"] = note
        return {"at": int(time.time())}


def sandbox_of(state=lambda shop: {"orders": shop.orders, "refunds": shop.refunds}, **data):
    @contextlib.contextmanager
    def sandbox(case):
        shop = Shop(**data)
        yield relive.Sandbox(shop.tools, state and (lambda: state(shop)))

    return sandbox


def agent(prompt, tools, amount=None, note="broken"):
    total = tools["get_order"](order="A1")["total"]
    made = tools["refund"](order="A1", amount=amount or total).split()[1]
    tools["annotate"](refund=made, note=note)
    tools["notify"](text=f"Your refund is {made}.")
    return "Done."


def recorded(*agents):
    """A session of an earlier day, in which `notify` is no tool of the sandbox."""
    real = {**Shop().tools, "notify": lambda text: "sent"}
    tools = {name: relive.tool(name=name)(function) for name, function in real.items()}
    with relive.record("refund") as session:
        for each in agents or [agent]:
            with session.turn("Refund A1") as turn:
                turn.output = each("Refund A1", tools)
    for call in session.recording.tool_calls():
        if call.name in ("refund", "annotate"):
            call.output = {"at": 1} if call.name == "annotate" else call.output[:-19] + "2020-01-01 00:00:00"
    return session.recording


def case_of(effects="state", *agents, **keys):
    return relive.ReplayCase.from_recording(recorded(*agents), effects=effects, **{"tools": WRITES, **keys})


@pytest.mark.parametrize("effects", ["same", "state"])
def test_generated_ids_and_clock_readings_need_no_setting(effects):
    check = case_of(effects).run(agent, sandbox=sandbox_of())
    assert (check.status, check.findings) == ("PASS", [])
    assert [step.served for step in check.trace_diff.steps] == ["sandbox"] * 3 + ["recording"]


def test_a_read_that_the_recording_lacks_is_no_drift():
    def curious(prompt, tools):
        assert tools["get_order"](order="B2")["total"] == 15
        return agent(prompt, tools)

    assert case_of("same").run(curious, sandbox=sandbox_of()).passed


def test_other_writes_that_reach_the_same_state_pass_only_by_state():
    def whole(prompt, tools):
        return tools["refund"](order="A1", amount=40)

    def in_parts(prompt, tools):
        return [tools["refund"](order="A1", amount=amount) for amount in (30, 10)]

    sandbox = sandbox_of(lambda shop: shop.orders)
    statuses = [
        case_of(effects, whole).run(in_parts, sandbox=sandbox).status for effects in ("state", "same")
    ]
    assert statuses == ["PASS", "FAIL"]


@pytest.mark.parametrize(
    ("change", "shown"),
    [({"amount": 4}, "orders.A1.refunded: 40 -> 4"), ({"note": "lost"}, '"broken" -> "lost"')],
)
def test_another_end_state_fails_with_the_field(change, shown):
    check = case_of().run(lambda prompt, tools: agent(prompt, tools, **change), sandbox=sandbox_of())
    assert check.status == "FAIL" and shown in check.explain()


def test_a_write_outside_the_sandbox_is_still_judged():
    def chatty(prompt, tools):
        agent(prompt, tools)
        with contextlib.suppress(relive.StubMissError):
            tools["notify"](text="And a coupon.")

    check = case_of().run(chatty, sandbox=sandbox_of())
    assert check.status == "FAIL" and "coupon" in check.explain()


def test_a_write_that_the_sandbox_refuses_is_a_failed_call():
    def stubborn(prompt, tools):
        pytest.raises(ValueError, tools["refund"], order="A1", amount=4000)
        return agent(prompt, tools)

    assert case_of("same").run(stubborn, sandbox=sandbox_of()).passed


def test_other_data_is_drift_that_names_the_field_once_for_all_cases():
    def never(prompt):
        raise AssertionError("the agent ran in a false world")

    report = relive.ReplaySuite([case_of(), case_of()]).run(never, sandbox=sandbox_of(total=45))
    assert report.drifted == 2 and "total: 40 -> 45" in report.explain()
    assert report.causes() == [("the sandbox answers get_order differently from the recording, in total", 2)]


def test_ignore_answer_leaves_a_field_out():
    tools = WRITES | {"get_order": {"writes": False, "ignore_answer": ["total"]}}
    forty = lambda prompt, tools: agent(prompt, tools, amount=40)  # noqa: E731
    assert case_of(tools=tools).run(forty, sandbox=sandbox_of(total=45)).passed


def test_answers_that_a_chat_log_holds_as_text_are_compared_as_data():
    recording = recorded()
    for call in recording.tool_calls():
        call.output = call.output if isinstance(call.output, str) else json.dumps(call.output)
    case = relive.ReplayCase.from_recording(recording, effects="state", tools=WRITES)
    assert case.run(agent, sandbox=sandbox_of()).passed


def test_earlier_turns_are_played_first_and_their_ids_still_work():
    made = []

    def first(prompt, tools):
        made.append(tools["refund"](order="A1", amount=40).split()[1])
        return made[0]

    def second(prompt, tools, history=None):
        return tools["annotate"](refund=history[-1]["content"] if history else made[0], note="broken")

    assert case_of("state", first, second, start_at=1).run(second, sandbox=sandbox_of()).passed


@pytest.mark.parametrize("agent_is_async", [True, False])
def test_an_async_sandbox_with_async_tools(agent_is_async):
    @contextlib.asynccontextmanager
    async def sandbox(case):
        shop = Shop()

        async def refund(**arguments):
            await asyncio.sleep(0)
            return shop.refund(**arguments)

        yield relive.Sandbox({"refund": refund}, lambda: shop.orders)

    def plain(prompt, tools):
        return tools["refund"](order="A1", amount=40)

    async def awaiting(prompt, tools):
        return await tools.aio["refund"](order="A1", amount=40)

    suite = relive.ReplaySuite([case_of("state", plain) for _ in range(4)])
    assert (
        suite.run(awaiting if agent_is_async else plain, sandbox=sandbox, concurrency=3, repeat=2).passed == 4
    )


def test_a_sandbox_that_breaks_is_drift_and_every_opened_one_is_closed():
    events = []

    @contextlib.contextmanager
    def sandbox(case):
        events.append("open")
        try:
            yield relive.Sandbox(Shop().tools, lambda: 1 / (5 - len(events)))
        finally:
            events.append("close")

    check = case_of().run(agent, sandbox=sandbox)
    assert check.status == "DRIFT" and "sandbox" in check.drift[0]
    assert events.count("open") == events.count("close") > 1


@pytest.mark.parametrize("sandbox", [None, sandbox_of(None)], ids=["no sandbox", "no state"])
def test_judging_by_state_needs_one(sandbox):
    with pytest.raises(relive.SuiteError, match='effects = "state" needs'):
        case_of().run(agent, sandbox=sandbox)


def test_a_hand_driven_check_cannot_pass_by_state():
    case = case_of()
    assert case.check(agent("Refund A1", case.stubs().as_registry())).status == "DRIFT"


def test_a_tool_that_a_sandbox_tool_calls_stays_stubbed():
    sent = []

    @relive.tool(writes=True)
    def send_mail(to):
        sent.append(to)

    @relive.tool(writes=True)
    def close(account):
        send_mail(account)
        return "closed"

    with relive.record("close") as session, session.turn("Close it") as turn:
        turn.output = close("ann")
    case = relive.ReplayCase.from_recording(session.recording, effects="same")
    sandbox = lambda case: contextlib.nullcontext(relive.Sandbox({"close": close}))  # noqa: E731
    assert case.run(lambda prompt: close("ann"), sandbox=sandbox).passed
    assert sent == ["ann"]


@pytest.mark.parametrize(("words", "status"), [("{} gave back 40", "PASS"), ("{} gave back 400", "FAIL")])
def test_prose_in_the_state_may_be_reworded_but_keeps_its_facts(words, status):
    def annotating(words):
        def answer(prompt, tools):
            made = tools["refund"](order="A1", amount=40).split()[1]
            tools["annotate"](refund=made, note=words.format(made))

        return answer

    shop = Shop()
    tools = {name: relive.tool(name=name, writes=True)(shop.tools[name]) for name in ("refund", "annotate")}
    with relive.record("note") as session, session.turn("Refund A1"):
        annotating("We paid $40, see {}")("", tools)
    settings = {"annotate": {"text": ["note"]}}
    case = relive.ReplayCase.from_recording(session.recording, effects="state", tools=settings)
    assert case.run(annotating(words), sandbox=sandbox_of()).status == status
