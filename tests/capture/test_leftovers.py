"""What an agent leaves running after its last reply."""

import asyncio
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import relive
from relive.capture import leftovers
from tests.support.sessions import codes

SOON = 0.1

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")


@relive.tool(writes=True)
def charge_card(order):
    return "charged"


@relive.tool(writes=False)
def card_of(order):
    return "visa"


def case_of(agent=lambda prompt: f"{card_of('A1')}.", then=lambda: None):
    with relive.record("s") as session:
        with session.turn("Which card?") as turn:
            turn.output = agent("Which card?")
        then()
    return relive.ReplayCase.from_recording(session.recording, effects="same")


def slowly():
    time.sleep(SOON)
    charge_card("A1")


async def later():
    await asyncio.sleep(SOON)
    charge_card("A1")


class Biller(threading.Thread):
    def run(self):
        time.sleep(SOON)
        self.bill()

    def bill(self):
        charge_card("A1")


def serve(jobs):
    while job := jobs.get():
        job()


def worker(jobs, *work):
    threading.Thread(target=serve, args=(jobs,), daemon=True).start()
    for each in work:
        jobs.put(each)


STARTS = {
    "thread": lambda: threading.Thread(target=slowly, daemon=True).start(),
    "subclass": lambda: Biller().start(),
    "timer": lambda: threading.Timer(SOON, charge_card, ["A1"]).start(),
    "pool": lambda: ThreadPoolExecutor().submit(slowly),
    "queue": lambda: worker(queue.Queue(), slowly, None),
    "own loop": lambda: threading.Thread(target=asyncio.run, args=(later(),)).start(),
}
ON_THE_LOOP = {
    "task": lambda: asyncio.create_task(later()),
    "task with a time-out": lambda: asyncio.create_task(asyncio.wait_for(later(), 5)),
    "call_later": lambda: asyncio.get_running_loop().call_later(SOON, charge_card, "A1"),
    "to_thread": lambda: asyncio.create_task(asyncio.to_thread(slowly)),
}


@pytest.mark.parametrize("name", [*STARTS, *ON_THE_LOOP])
def test_a_late_write_fails(name):
    def agent(prompt):
        reply = f"{card_of('A1')}."
        (STARTS | ON_THE_LOOP)[name]()
        return reply

    async def async_agent(prompt):
        return agent(prompt)

    check = case_of().run(agent if name in STARTS else async_agent)
    assert (check.status, sorted(codes(check))) == ("FAIL", ["late_call", "unknown_tool", "unrecorded_write"])


def test_a_late_call_of_the_registry_or_in_a_block_does_not_pass():
    def agent(prompt, tools):
        threading.Timer(SOON, lambda: tools["card_of"](order="A1")).start()
        return "visa."

    case = case_of()
    assert codes(case.run(agent)) == ["late_call"]
    with case.stubs():
        STARTS["thread"]()
    assert case.check("visa.").status == "FAIL"


def test_a_write_that_came_late_in_the_recording_too_passes():
    timers = []

    def agent(prompt):
        timers.append(threading.Timer(SOON, charge_card, ["A1"]))
        timers[-1].start()
        return "It will be charged."

    check = case_of(agent, then=lambda: timers[0].join()).run(agent)
    assert (check.status, check.findings) == ("PASS", [])


@pytest.mark.parametrize(("tool", "found"), [(charge_card, ["left_running"]), (card_of, [])])
def test_a_write_that_is_still_to_come_is_drift(monkeypatch, tool, found):
    monkeypatch.setattr(leftovers, "_MOST_SECONDS", 0)
    timer = threading.Timer(600, tool, ["A1"])
    check = case_of().run(lambda prompt: timer.start() or f"{card_of('A1')}.")
    timer.cancel()
    assert codes(check) == found


def test_what_is_idle_or_leads_to_no_tool_is_not_waited_for(monkeypatch):
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    monkeypatch.setattr(leftovers, "_POLL_SECONDS", "a wait raises")
    over, loop, queues, kept = (
        threading.Event(),
        asyncio.new_event_loop(),
        [queue.Queue(), queue.SimpleQueue()],
        [],
    )

    def biller(jobs):
        while order := jobs.get():
            charge_card(order)

    async def async_biller(jobs):
        charge_card(await jobs.get())

    async def agent(prompt):
        kept.extend([pool := ThreadPoolExecutor(), BatchSpanProcessor(InMemorySpanExporter())])
        kept.append(asyncio.create_task(async_biller(asyncio.Queue())))
        for target, *arguments in (
            [loop.run_forever],
            [lambda: over.wait()],
            *([biller, each] for each in queues),
        ):
            threading.Thread(target=target, args=arguments, daemon=True).start()
        (watchdog := threading.Timer(600, charge_card, ["A1"])).start()
        watchdog.cancel()
        await asyncio.sleep(SOON)
        return f"{pool.submit(card_of, 'A1').result()}."

    check = case_of().run(agent)
    over.set()
    loop.call_soon_threadsafe(loop.stop)
    for each in queues:
        each.put(None)
    for each in kept[:2]:
        each.shutdown()
    assert (check.status, check.findings) == ("PASS", [])
