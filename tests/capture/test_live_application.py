"""Recording never harms the application, and never mixes its users."""

import asyncio
import contextvars
import inspect
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TypedDict

import anyio
import pytest
import sqlalchemy as sa
from sqlalchemy import orm

import relive
from relive import ReplayCase
from relive.capture.model_calls import begin_model_call
from relive.capture.scope import current
from relive.values.plain import Opaque, freeze
from tests.support.sessions import call, case_of


@relive.tool(writes=False)
def echo(value):
    return value


def heard(session):
    return [each.input["value"] for each in session.recording.tool_calls()]


@contextmanager
def chat(user, sessions):
    with ExitStack() as stack:
        sessions[user] = stack.enter_context(relive.record(user))
        yield stack.enter_context(sessions[user].turn("hi"))


@pytest.mark.parametrize("fresh_context", [False, True])
def test_generators_on_one_pool_keep_their_calls_and_leave_no_scope_behind(fresh_context):
    sessions = {}

    def stream(user):
        with chat(user, sessions):
            yield echo(user)
            yield helpers.submit(echo, user).result()
            yield asyncio.run(asyncio.to_thread(echo, user))

    with ThreadPoolExecutor(1) as pool, ThreadPoolExecutor(1) as helpers:
        for each in [stream("kim"), stream("lee")] * 4:
            if fresh_context:
                pool.submit(contextvars.Context().run, next, each, None).result()
            else:
                next(each, None)
            echo("consumer")
            pool.submit(echo, "next job").result()
    for user, session in sessions.items():
        assert (heard(session), len(session.recording.turns())) == ([user] * 3, 1)
        assert not session.recording.warnings


def test_async_generators_keep_the_calls_of_their_tasks_and_threads():
    sessions = {}

    async def later(user):
        await asyncio.sleep(0)
        return echo(user)

    async def stream(user):
        async with relive.record(user) as sessions[user], sessions[user].turn("hi"):
            yield await later(user)
            yield await asyncio.gather(later(user), asyncio.to_thread(echo, user))
            yield await anyio.to_thread.run_sync(echo, user)
            async with anyio.create_task_group() as group:
                group.start_soon(later, user)

    async def main():
        for step, each in enumerate([stream("kim"), stream("lee")] * 4):
            await (asyncio.ensure_future(anext(each, None)) if step % 3 else anext(each, None))
            await asyncio.gather(later("consumer"))

    asyncio.run(main())
    for user, session in sessions.items():
        assert (heard(session), session.recording.warnings) == ([user] * 5, [])


def test_a_live_stream_that_a_replay_steps_runs_no_real_tool():
    def stream():
        with relive.record("live"):
            yield echo("a")
            yield echo("a")

    steps = stream()
    assert next(steps) == "a"
    with case_of(call("echo", "stub", value="a")).stubs():
        assert next(steps) == "stub"
    steps.close()


@pytest.fixture
def fixture_session():
    with relive.record("set up") as session:
        yield session


def test_a_pytest_fixture_records_its_test(fixture_session):
    echo("in the test")
    assert heard(fixture_session) == ["in the test"]


def test_a_worker_that_one_session_started_puts_no_call_in_anothers():
    jobs, done = queue.SimpleQueue(), queue.SimpleQueue()

    def ask(user):
        jobs.put(user)
        assert done.get(timeout=30) == user

    with relive.record("kim") as kim:
        threading.Thread(target=lambda: [done.put(echo(job)) for job in iter(jobs.get, None)]).start()
        ask("kim")
        with relive.record("lee") as lee:
            ask("lee")
    with relive.record("max") as later:
        ask("max")
    jobs.put(None)
    assert (heard(kim), heard(lee), heard(later)) == (["kim"], [], [])
    assert all("left out" in each.recording.warnings[0] for each in (kim, lee, later))


def test_a_worker_task_puts_no_call_in_anothers_session():
    async def main():
        jobs = asyncio.Queue()

        async def serve():
            while True:
                await asyncio.to_thread(echo, await jobs.get())
                jobs.task_done()

        with relive.record("kim") as kim:
            worker = asyncio.create_task(serve())
            with relive.record("lee") as lee:
                jobs.put_nowait("lee")
                await jobs.join()
        worker.cancel()
        return kim, lee

    assert all(not heard(each) and each.recording.warnings for each in asyncio.run(main()))


class Base(orm.MappedAsDataclass, orm.DeclarativeBase):
    pass


class Book(Base):
    __tablename__ = "book"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    shelf_id: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey("shelf.id"), init=False)


class Shelf(Base):
    __tablename__ = "shelf"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    books: orm.Mapped[list[Book]] = orm.relationship()


def test_a_lazy_relationship_is_not_loaded_and_what_was_loaded_replays():
    engine, queries = sa.create_engine("sqlite://"), []
    Base.metadata.create_all(engine)
    with orm.Session(engine) as database:
        database.add(Shelf(1, [Book(1), Book(2)]))
        database.commit()
        database.expunge_all()
        sa.event.listen(engine, "before_cursor_execute", lambda *_: queries.append(1))

        @relive.tool
        def shelf() -> Shelf:
            return database.get(Shelf, 1)

        with relive.record("s") as session, session.turn("go"):
            echo(shelf())
        case = ReplayCase.from_recording(session.recording)
    assert len(queries) == 1
    assert case.run(lambda prompt: str(shelf().id)).output == "1"


def test_no_proxy_property_or_repr_is_woken():
    loads = []

    class Proxy:
        __class__ = property(lambda self: loads.append("class") or dict)

        def __getattr__(self, name):
            loads.append(name)

    class Rows:
        def __init__(self, table):
            self._table = table

        def __iter__(self):
            return iter(loads.append("rows") or ())

        def __repr__(self):
            return repr(list(self))

    class Holder:
        def __init__(self):
            self.rows = [Rows("a")]

        total = property(lambda self: loads.append("total"))

    class Labelled(Holder):
        def __repr__(self):
            return f"<{self.rows}>"

    with relive.record("s") as session:
        for value in (Proxy(), Rows("a"), Holder(), Labelled()):
            echo(value)
    assert len(heard(session)) == 4 and loads == []
    assert freeze(Rows("a")) == freeze(Rows("a")) != freeze(Rows("b"))


def test_a_repr_that_only_formats_fields_is_the_description():
    class Point:
        def __init__(self):
            self.x = [1]

        def __repr__(self):
            return f"{type(self).__name__}({self.x!r})"

    assert freeze(Point()).description == "Point([1])"


@pytest.mark.parametrize("frames_left", [40, 300])
def test_recording_deep_in_the_stack_raises_nothing(frames_left):
    value = "leaf"
    for _ in range(195):
        value = [value]

    def room(depth=0):
        try:
            return room(depth + 1)
        except RecursionError:
            return depth

    def descend(levels):
        if levels:
            return descend(levels - 1)
        with relive.record("deep") as session, session.turn(value) as turn:
            turn.output = echo(value)
        return turn.output, session.recording

    output, recording = descend(room() - frames_left)
    assert output is value and len(recording.tool_calls()) == 1


@dataclass
class RunContext:
    tenant: str


@pytest.mark.parametrize("annotation", [RunContext, "RunContext | None", "somewhere.RunContext"])
def test_a_context_is_told_by_its_class_and_not_by_its_name(annotation):
    from agents import RunContextWrapper

    def plan(run: "RunContextWrapper[int]", own: annotation):
        return own.tenant

    with relive.record("s") as session:
        relive.tool(plan)(RunContextWrapper(1), RunContext("acme"))
    assert session.recording.tool_calls()[0].input == {"own": {"tenant": "acme"}}


def test_passthrough_runs_the_recorded_function_and_not_a_later_namesake(monkeypatch):
    def declare(module):
        def stock(item):
            return f"{module} has {item}"

        stock.__module__ = module
        monkeypatch.setitem(sys.modules, module, type(sys)(module))
        return relive.tool(writes=False)(stock)

    with relive.record("s") as session, session.turn("go"):
        declare("north_depot")("oak")
    declare("south_depot")
    check = ReplayCase.from_recording(session.recording).run(
        lambda prompt, tools: tools["stock"](item="elm"), miss_policy="passthrough"
    )
    assert check.output == "north_depot has elm"


class Basket:
    def __init__(self, *items):
        self._items = list(items)

    def __repr__(self):
        return f"Basket({', '.join(sorted(self._items))})"


class Slotted:
    __slots__ = ("items",)

    def __init__(self, *items):
        self.items = list(items)


class Trolley:
    def __init__(self, *items):
        self.basket = Basket(*items)


@pytest.mark.parametrize("kind", [Basket, Slotted, Trolley, lambda item: SimpleNamespace(of=Basket(item))])
def test_objects_that_differ_do_not_match_though_no_repr_was_called(kind):
    with relive.record("s") as session, session.turn("go"):
        echo(kind("tea"))
    case = ReplayCase.from_recording(session.recording)
    assert "Basket(" not in repr(heard(session))
    assert attempt(case, kind("tea")).passed
    assert not attempt(case, kind("gin")).passed


def attempt(case, argument):
    @relive.tool(name="echo")
    def stub(value): ...

    return case.run(lambda prompt: stub(argument) and "ok")


@pytest.mark.parametrize(
    ("kind", "description"),
    [(Basket, "Basket(tea)"), (Trolley, f"<{__name__}.Trolley object> {{'basket': Basket(tea)}}")],
)
def test_a_fixture_that_holds_an_arguments_repr_matches(kind, description):
    call = relive.Observation("1", "TOOL", "echo", input={"value": Opaque(description)}, output="ok")
    case = ReplayCase.from_recording(
        relive.Recording("s", traces=[relive.Turn("t", input="go", observations=[call])])
    )
    assert attempt(case, kind("tea")).passed
    assert not attempt(case, kind("gin")).passed


def test_a_model_call_too_deep_to_record_is_made_and_warned_of():
    content = "leaf"
    for _ in range(195):
        content = {"part": content}

    def descend(levels):
        if levels:
            return descend(levels - 1)
        with begin_model_call("m", [{"role": "user", "content": content}], {}) as call:
            call.finish({"role": "assistant", "content": "Yes"})

    with relive.record("deep") as session:
        descend(sys.getrecursionlimit() - len(inspect.stack(0)) - 250)
    assert session.recording.generations() or "model call" in session.recording.warnings[0]


def test_objects_that_all_refer_to_each_other_are_copied_in_bounded_work():
    @dataclass(eq=False)
    class Member:
        friends: list

    members = [Member([]) for _ in range(14)]
    for member in members:
        member.friends = members[:]
    assert "repeated too often" in repr(freeze(members[0]))
    rows = [{"unit": {"name": "kg"}}] * 20_000
    assert freeze(rows) == rows


def test_sessions_that_overlap_without_nesting_keep_no_call_of_anothers():
    kim, lee = relive.record("kim"), relive.record("lee")
    first, second = ExitStack(), ExitStack()
    for stack, session in ((first, kim), (second, lee)):
        stack.enter_context(stack.enter_context(session).turn("Hi"))
    echo("kim")
    first.close()
    echo("lee")
    second.close()
    assert (heard(kim), heard(lee)) == ([], ["lee"])
    assert all("overlapped" in each.recording.warnings[0] for each in (kim, lee))
    assert current.get().recorder is None


def test_an_own_class_named_runnable_config_is_an_argument():
    class RunnableConfig(TypedDict):
        tenant: str

    @relive.tool
    def plan(own: RunnableConfig | None, passed: "RunnableConfig | Unimported"):  # noqa: F821
        return "basic"

    with relive.record("s") as session:
        plan({"tenant": "acme"}, {"tags": []})
    assert session.recording.tool_calls()[0].input == {"own": {"tenant": "acme"}}


def test_a_turn_named_by_a_number_gives_a_fixture_that_opens(tmp_path):
    with relive.record("s") as session, session.turn("go", name=7):
        pass
    session.recording.to_fixture(tmp_path / "s.recording.json")
    assert relive.load_fixture(tmp_path / "s.recording.json").turn(0).name == "7"
