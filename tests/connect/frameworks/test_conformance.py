"""What holds for an attached agent of every framework."""

import subprocess
import sys
import threading
from contextvars import Context
from datetime import date

import pytest
from typing_extensions import TypedDict

import relive
from relive.messages.apis import api_at
from tests.connect.frameworks.kits import KITS, wait
from tests.connect.frameworks.shop import (
    GET,
    REFUND,
    STOCK,
    ask,
    chat_log,
    clerk,
    either_model,
    instead,
    names,
    record,
    replay,
)
from tests.support.scripted_model import calls


@pytest.fixture(params=KITS, ids=lambda kit: type(kit).__name__)
def kit(request):
    return request.param


@pytest.fixture
def run(kit, shop):
    return kit.runner(relive.attach(kit.build(shop.tools)))


def test_records_each_call_once_as_the_model_sent_it(run):
    recording = record(run, ask(GET, REFUND))

    assert [(call.name, call.input) for call in recording.tool_calls()] == [GET, REFUND]
    assert recording.tool_calls()[1].output == "refunded 40.0"
    assert (recording.tools["refund"].writes, recording.tools["get_order"].writes) == (True, None)
    assert recording.tools["get_order"].description == "Look up an order."
    first, _, last = recording.generations()
    assert first.model == "gpt-4o-mini"
    assert first.usage == {"input": 10, "output": 5, "total": 15}
    assert first.output["tool_calls"][0]["id"] == recording.tool_calls()[0].call_id
    assert [each["role"] for each in last.input] == ["system", "user", *["assistant", "tool"] * 2]
    assert last.output["content"] == recording.final_output()


@either_model
def test_replays_parallel_async_and_structured_tools_from_a_file(run, shop, model, mode, tmp_path):
    prompt = ask([GET, STOCK, ("get_parcel", {"order_id": "7"})], REFUND)
    recording = relive.load_fixture(record(run, prompt, ask(STOCK)).to_fixture(tmp_path / "a.json"))
    shop.ran.clear()
    model.requests.clear()

    check = replay(recording, run, model=mode)

    assert (check.status, check.calls) == ("PASS", 5), check.explain()
    assert shop.ran == []
    assert len(model.requests) == (5 if mode == "live" else 0)


def test_an_optional_typed_dict_is_recorded_as_data(kit):
    class Slot(TypedDict):
        day: int

    def find_slot() -> Slot | None:
        """Find a slot."""
        return {"day": 3}

    recording = record(kit.runner(relive.attach(kit.build([find_slot]))), ask(("find_slot", {})))

    assert recording.tool_calls()[0].output == {"day": 3}


def test_an_answer_that_a_later_tool_changes_in_place_still_replays(kit):
    order = {"status": "open"}

    def look() -> dict:
        """Look."""
        return order

    def cancel() -> None:
        """Cancel."""
        order["status"] = "cancelled"

    run = kit.runner(relive.attach(kit.build([look, cancel])))

    check = replay(record(run, ask(("look", {}), ("cancel", {}))), run, model="recorded")

    assert check.passed, check.explain()


@either_model
def test_parallel_calls_are_answered_in_their_recorded_order(run, mode):
    recording = record(run, ask([REFUND, STOCK, GET]))
    # As if the threads had got there the other way round.
    observations = recording.turn(0).observations
    observations[1:4] = sorted(observations[1:4], key=lambda call: call.name)
    reads = {name: {"writes": False} for name in ("get_order", "get_stock")}

    check = replay(recording, run, keys={"tools": reads, "state": "strict"}, model=mode)

    assert check.passed, check.explain()


def test_a_model_call_that_failed_fails_again(run, model):
    def forgiving(prompt):
        try:
            return run(prompt)
        except Exception as error:
            return f"{type(error).__name__} {error.status_code}"

    model.script = lambda messages: api_at("/responses").refuse(404, "no such model", "model_not_found")
    recording = record(forgiving, "Hello")

    check = replay(recording, forgiving, model="recorded")

    assert (check.status, check.output[-3:]) == ("PASS", "404"), check.explain()


def test_a_recorded_model_needs_no_key(kit, run, shop, monkeypatch):
    recording = record(run, ask(GET))
    monkeypatch.delenv("OPENAI_API_KEY")

    check = replay(recording, kit.runner(relive.attach(kit.build(shop.tools))), model="recorded")

    assert check.passed, check.explain()


def test_a_request_past_the_recordings_end_gets_an_empty_reply(run):
    recording = record(run, ask(GET))
    recording.turn(0).observations.pop()
    recording.turn(0).output = None

    check = replay(recording, run, keys={"output_exact": False}, model="recorded")

    assert (check.status, (check.output or "").strip()) == ("PASS", ""), check.explain()


def test_a_changed_prompt_or_tool_list_is_drift(kit, run, shop):
    recording = record(run, ask(GET))
    changed = relive.attach(kit.build(shop.tools[:-1], "You are a pirate."))

    check = replay(recording, kit.runner(changed), model="recorded")

    assert check.status == "DRIFT"
    assert "+ You are a pirate." in check.explain()
    assert "the tool refund is missing" in check.explain()


def test_another_write_fails_and_does_not_run(run, shop, model):
    recording = record(run, ask(REFUND))
    model.script = instead(("refund", {"order_id": "7", "amount": 4000}))

    check = replay(recording, run)

    assert check.status == "FAIL"
    assert "amount: 40 -> 4000" in check.explain()
    assert shop.ran == ["refund"]


def test_a_default_that_is_spelled_out_matches(run, model):
    recording = record(run, ask(GET))
    model.script = instead(("get_order", {"order_id": "7", "verbose": False}))

    assert replay(recording, run).passed


def test_a_miss_that_the_framework_swallows_is_drift(run, shop, model):
    recording = record(run, ask(GET))
    model.script = instead(("get_order", {"order_id": "8"}))

    check = replay(recording, run, keys={"output_exact": False})

    assert check.status == "DRIFT"
    assert "StubMissError" in check.output
    assert shop.ran == ["get_order"]


def test_a_local_tool_gets_its_arguments_in_their_types(kit):
    def year(day: date) -> int:
        """Tell the year."""
        ran.append(day)
        return day.year

    ran, run = [], kit.runner(relive.attach(kit.build([year])))

    check = replay(record(run, ask(("year", {"day": "2025-01-02"}))), run, local={"year": year})

    assert (check.status, ran) == ("PASS", [date(2025, 1, 2)] * 2), check.explain()


def test_passthrough_runs_a_confirmed_read(run, shop, model):
    recording = record(run, ask(STOCK))
    model.script = instead(("get_stock", {"item": "cap"}))

    keys = {"tools": {"get_stock": {"writes": False}}}
    check = replay(recording, run, keys=keys, miss_policy="passthrough")

    assert (check.status, shop.ran) == ("DRIFT", ["get_stock", "get_stock"])
    assert "cap" in check.output


@either_model
def test_a_tool_that_raised_raises_again(run, shop, mode):
    recording = record(run, ask(("get_order", {"order_id": "0"})))
    (call,) = recording.tool_calls()

    assert (call.raised.type, call.error) == ("LookupError", "no order 0")
    assert "LookupError('no order 0')" in recording.final_output()
    assert replay(recording, run, model=mode).passed
    assert shop.ran == ["get_order"]


@either_model
def test_streams(kit, shop, mode):
    agent = relive.attach(kit.build(shop.tools))
    recording = record(kit.streamer(agent), ask([GET, STOCK], REFUND))
    shop.ran.clear()

    assert recording.final_output().endswith("refunded 40.0")
    assert recording.generations()[-1].output["content"] == recording.final_output()
    for run in (kit.streamer(agent), kit.runner(agent)):
        check = replay(recording, run, model=mode)
        assert check.passed, check.explain()
    assert shop.ran == []


def test_the_frameworks_own_test_model_is_captured_and_replayed(kit, shop):
    run = kit.runner(relive.attach(kit.build(shop.tools, model=kit.own_model(*GET, "Found it."))))
    recording = record(run, "Where is it?")

    # The model has no reply left, so only the recording can answer.
    check = replay(recording, run, model="recorded")

    assert len(recording.generations()) == 2
    assert (check.status, check.output, shop.ran) == ("PASS", "Found it.", ["get_order"])


@pytest.fixture
def delegating(kit, shop):
    specialist = kit.build([shop.get_order], "You search.")

    async def delegate(task: str) -> str:
        """Ask the specialist."""
        return await kit.run(specialist, task)

    return kit.build([delegate])


@either_model
def test_a_tool_that_runs_a_sub_agent_is_stubbed_whole(kit, delegating, shop, mode):
    run = kit.runner(relive.attach(delegating))
    recording = record(run, ask(("delegate", {"task": ask(GET)})))
    outer, inner = recording.tool_calls()

    check = replay(recording, run, model=mode)

    assert (inner.name, inner.parent_id) == ("get_order", outer.id)
    assert (check.status, check.calls, shop.ran) == ("PASS", 1, ["get_order"]), check.explain()


@either_model
def test_a_steering_tool_runs_its_sub_agent_against_the_stubs(kit, delegating, shop, mode):
    run = kit.runner(relive.attach(delegating, steering=["delegate"]))
    recording = record(run, ask(("delegate", {"task": ask(GET)})))

    check = replay(recording, run, model=mode)

    assert (names(recording), len(recording.generations())) == (["get_order"], 4)
    assert (check.status, check.calls, shop.ran) == ("PASS", 1, ["get_order"]), check.explain()


@either_model
def test_concurrent_cases_keep_their_own_worlds(run, shop, mode):
    recordings = [record(run, ask(("get_order", {"order_id": f"{n}"}), STOCK)) for n in range(1, 5)]
    cases = [
        relive.ReplayCase.from_recording(each, name=f"case-{n}", exact=True, output_exact=True)
        for n, each in enumerate(recordings)
    ]
    together = threading.Barrier(len(cases))
    shop.ran.clear()

    def agent(prompt):
        together.wait(60)
        return run(prompt)

    report = relive.ReplaySuite(cases).run(agent, concurrency=len(cases), model=mode)

    assert [check.status for check in report.results.values()] == ["PASS"] * 4, report.explain()
    assert shop.ran == []


def test_a_run_that_belongs_to_no_case_reaches_no_real_tool(run, shop):
    recording = record(run, ask(GET))

    check = replay(recording, lambda prompt: Context().run(run, prompt))

    assert check.status == "DRIFT"
    assert shop.ran == ["get_order"]


def test_recording_and_attaching_change_nothing_that_an_agent_does(kit, shop, model):
    original = kit.build(shop.tools)
    attached = relive.attach(relive.attach(original))
    fixed = calls(GET, STOCK)
    model.script = lambda messages: fixed if len(messages) == 2 else clerk(messages)
    prompt = ask([GET, STOCK])

    plain, outside = wait(kit.run(original, prompt)), wait(kit.run(attached, prompt))
    recordings = [record(kit.runner(each), prompt) for each in (original, attached)]

    assert [sorted(names(each)) for each in recordings] == [["get_order", "get_stock"]] * 2
    assert {plain, outside} == {each.final_output() for each in recordings} == {plain}
    assert model.requests[0] == model.requests[2] == model.requests[4] == model.requests[6]


@either_model
def test_a_chat_log_of_the_agent_replays(run, shop, mode, tmp_path):
    imported = chat_log(record(run, ask([GET, STOCK], REFUND)), tmp_path)
    shop.ran.clear()

    check = replay(imported, run, model=mode)

    assert (check.status, check.calls, shop.ran) == ("PASS", 3, []), check.explain()


def test_a_log_that_holds_arguments_as_objects_replays(run, tmp_path):
    imported = chat_log(record(run, ask(REFUND)), tmp_path)
    imported.generations()[0].output["tool_calls"][0]["function"]["arguments"] = REFUND[1]

    check = replay(imported, run, model="recorded")

    assert check.passed, check.explain()


def test_anything_else_is_refused_and_imports_no_framework():
    code = """
import sys, relive
try:
    relive.attach(print)
except TypeError as error:
    print(error, {"agents", "pydantic_ai", "langgraph"} & set(sys.modules))
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert "got builtin_function_or_method" in said
    assert said.endswith("put @relive.tool on its tools set()\n")


def test_parallel_calls_keep_their_recorded_order_when_an_ignored_argument_changes(run, model):
    recording = record(run, ask([REFUND, GET]))
    observations = recording.turn(0).observations
    observations[1:3] = sorted(observations[1:3], key=lambda call: call.name != "refund")
    model.script = instead([GET, ("refund", {"order_id": "7", "amount": 41})])
    tools = {"refund": {"ignore": ["amount"]}, "get_order": {"writes": False}}

    check = replay(recording, run, keys={"tools": tools, "state": "strict", "output_exact": False})

    assert check.passed, check.explain()
