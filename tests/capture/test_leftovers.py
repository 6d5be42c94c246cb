"""What an agent leaves running after its last reply."""

import asyncio
import contextvars
import queue
import sched
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.tools import BaseTool, StructuredTool

import relive
from relive.capture import leftovers
from tests.support.bare_agents import BareAgent, desk_model
from tests.support.scripted_model import ScriptedModel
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


def scheduled():
    scheduler = sched.scheduler()
    scheduler.enter(SOON, 0, charge_card, ["A1"])
    threading.Thread(target=scheduler.run).start()


def by_name(name):
    time.sleep(SOON)
    globals()[name]("A1")


def in_one_expression(jobs):
    (lambda job: job())(jobs.get())


class Charge(BaseTool):
    name: str = "charge"
    description: str = ""

    def _run(self, order):
        return charge_card(order)


def invoke_soon(tool):
    threading.Timer(SOON, tool.invoke, [{"order": "A1"}]).start()


def holding(jobs, job):
    jobs.put(job)
    return jobs


STARTS = {
    "scheduler": scheduled,
    "framework's tool": lambda: invoke_soon(StructuredTool.from_function(charge_card, description="Charge")),
    "subclass of a framework's tool": lambda: invoke_soon(Charge()),
    "computed name": lambda: threading.Thread(target=by_name, args=["charge_card"]).start(),
    "callback": lambda: ThreadPoolExecutor().submit(time.sleep, SOON).add_done_callback(lambda _: slowly()),
    "job in hand": lambda: threading.Thread(
        target=in_one_expression, args=[holding(queue.Queue(), slowly)]
    ).start(),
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


def test_a_heartbeat_beside_the_tools_is_not_waited_for(monkeypatch):
    class Agent:
        def __init__(self):
            self.tools, self.over = {"charge": charge_card}, threading.Event()

        def beat(self):
            while not self.over.wait(0.01):
                self.beaten = True

        def run(self, prompt):
            threading.Thread(target=self.beat, daemon=True).start()
            return f"{card_of('A1')}."

    monkeypatch.setattr(leftovers, "_POLL_SECONDS", "a wait raises")
    check = case_of().run((agent := Agent()).run)
    agent.over.set()
    assert (check.status, check.findings) == ("PASS", [])


def test_a_pools_thread_that_another_case_now_uses_is_not_waited_for(monkeypatch):
    first_has_asked, second_is_busy, first_is_over = (threading.Event() for _ in range(3))

    def slow_job():
        second_is_busy.set()
        first_is_over.wait(30)
        return card_of("A1") or charge_card("A1")

    def first(prompt):
        reply = f"{pool.submit(card_of, 'A1').result()}."
        first_has_asked.set()
        second_is_busy.wait(30)
        return reply

    def second(prompt):
        first_has_asked.wait(30)
        return f"{pool.submit(slow_job).result()}."

    monkeypatch.setattr(leftovers, "_POLL_SECONDS", "a wait raises")
    with ThreadPoolExecutor(1) as pool, ThreadPoolExecutor(1) as other:
        one, two = case_of(), case_of()
        later = other.submit(two.run, second)
        check = one.run(first)
        first_is_over.set()
        assert (check.status, later.result().status) == ("PASS", "PASS")


class OlderWorker:
    def __init__(self, jobs, loop):
        self.jobs, self.outcomes, self.go = jobs, queue.Queue(), threading.Event()
        self.thread = threading.Thread(target=getattr(self, loop), daemon=True)
        self.thread.start()

    def blocking(self):
        while order := self.jobs.get():
            self.charge(order)

    def iterating(self):
        for order in iter(self.jobs.get, None):
            self.charge(order)

    def polling(self):
        while True:
            time.sleep(0.01)
            if not self.jobs.empty() and not self.charge(self.jobs.get()):
                return

    def charge(self, order):
        if order:
            self.go.wait(30)
            try:
                self.outcomes.put(charge_card(order))
            except relive.StubMissError:
                self.outcomes.put("refused")
        return order


@pytest.fixture(
    params=[(queue.Queue, "blocking"), (queue.SimpleQueue, "iterating"), (queue.Queue, "polling")],
    ids=lambda each: each[1],
)
def older(request):
    kind, loop = request.param
    yield (worker := OlderWorker(kind(), loop))
    worker.go.set()
    worker.jobs.put(None)
    worker.thread.join(30)


@pytest.mark.parametrize(("is_slow", "found"), [(False, "untied_call"), (True, "left_running")])
def test_a_job_for_an_older_worker_neither_passes_nor_runs(monkeypatch, older, is_slow, found):
    case = case_of()
    assert case.run(lambda prompt: f"{card_of('A1')}.").findings == []
    if is_slow:
        monkeypatch.setattr(leftovers, "_MOST_SECONDS", SOON)
    else:
        threading.Timer(SOON, older.go.set).start()
    check = case.run(lambda prompt: older.jobs.put("A1") or f"{card_of('A1')}.")
    older.go.set()
    assert (check.status, codes(check), older.outcomes.get(timeout=30)) == ("DRIFT", [found], "refused")


def test_a_session_says_that_it_lacks_an_older_workers_call(older):
    older.go.set()
    with relive.record("s") as session:
        older.jobs.put("A1")
        assert older.outcomes.get(timeout=30) == "charged"
    assert "left out" in session.recording.warnings[0]


def test_a_job_for_an_older_task_neither_passes_nor_runs():
    async def main():
        jobs, charged = asyncio.Queue(), []

        async def biller():
            order = await jobs.get()
            await asyncio.sleep(SOON)
            charged.append(charge_card(order))

        async def agent(prompt):
            jobs.put_nowait("A1")
            return f"{card_of('A1')}."

        task = asyncio.create_task(biller())
        [check] = (await relive.ReplaySuite([case]).arun(agent)).results.values()
        await asyncio.gather(task, return_exceptions=True)
        return codes(check), charged

    case = case_of()
    assert asyncio.run(main()) == (["untied_call"], [])


def test_an_older_worker_that_is_handed_the_context_is_answered():
    def work():
        for context, job in iter(jobs.get, None):
            context.run(job)

    jobs = queue.Queue()
    threading.Thread(target=work, daemon=True).start()
    check = case_of().run(lambda _: jobs.put((contextvars.copy_context(), slowly)) or f"{card_of('A1')}.")
    jobs.put(None)
    assert check.status == "FAIL" and "unrecorded_write" in codes(check)


def test_a_late_conversation_of_an_agent_with_no_decorator_runs_no_real_tool(monkeypatch):
    def agent(prompt):
        contexts.append(contextvars.copy_context())
        threading.Timer(SOON, desk, [prompt, []]).start()
        return "Later."

    monkeypatch.setattr("relive.stubs.models.accounting.decorated_tools", {})
    with ScriptedModel() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        model.script, desk, contexts = desk_model(), BareAgent("urllib"), []
        with relive.record("s") as session, session.turn("Locker L7, please") as turn:
            turn.output = desk("Locker L7, please", [])
        desk.ran.clear()
        assert "late_call" in codes(relive.ReplayCase.from_recording(session.recording).run(agent))
        with pytest.raises(OSError, match="400"):
            contexts[0].run(desk, "Locker L7, please", [])
    assert desk.ran == []


AT_EXIT = """
import atexit, pathlib, relive

@relive.tool(writes=True)
def book(room):
    pathlib.Path(room).touch()

def agent(prompt):
    atexit.register(pathlib.Path("tidied").touch)
    atexit.register(book, "booked")
    if prompt == "careful":
        atexit.unregister(book)
    return "Done."

for prompt in ("careful", "hasty"):
    recording = relive.Recording("s", traces=[relive.Turn("t", input=prompt, output="Done.")])
    print(relive.ReplayCase.from_recording(recording, effects="same").run(agent).status)
"""


def test_a_write_that_is_left_for_the_exit_neither_passes_nor_runs(tmp_path):
    (tmp_path / "app.py").write_text(AT_EXIT)
    done = subprocess.run([sys.executable, "app.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["PASS", "DRIFT"], "")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["app.py", "tidied"]
