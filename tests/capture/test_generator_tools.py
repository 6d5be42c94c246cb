"""Outside a replay a decorated function does all that its bare twin does. A replay yields what it yielded."""

import asyncio
import functools
import inspect
import types
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import pytest

import relive


def kinds(note):
    def count(to):
        note("began")
        try:
            for number in range(to):
                note((yield number))
        except KeyError as error:
            yield f"caught {error}"
        finally:
            note("cleaned up")
        if to > 2:
            raise ValueError("too far")
        return "done"

    async def count_later(to):
        note("began")
        try:
            for number in range(to):
                await asyncio.sleep(0)
                note((yield number))
        except KeyError as error:
            yield f"caught {error}"
        finally:
            await asyncio.sleep(0)
            note("cleaned up")
        if to > 2:
            raise ValueError("too far")

    def gives(to):
        note("called")
        return count(to)

    def gives_later(to):
        return count_later(to)

    def primed(to):
        next(counter := count(to))
        return counter

    return [count, count_later, gives, gives_later, primed]


STEPS = [
    "",
    "next next next next",
    "next send next",
    "next throw next",
    "next close next",
    "close",
    "throw",
    "send",
]
GIVEN = {
    "next": ("send", None),
    "send": ("send", "x"),
    "throw": ("throw", KeyError("k")),
    "close": ("close",),
}


async def driven(counter, steps, note):
    note((type(counter), counter.__name__))
    for method, *given in map(GIVEN.get, steps.split()):
        try:
            if inspect.isasyncgen(counter):
                note(await getattr(counter, f"a{method}")(*given))
            else:
                note(getattr(counter, method)(*given))
        except Exception as error:
            note(repr(error))


def story(wrap, block, kind, steps, to):
    seen, kept = [], []

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, problem: seen.append(problem))
        # One that is left unfinished is closed by the loop.
        kept.append(wrap(kinds(seen.append)[kind])(to))
        await driven(kept[0], steps, seen.append)

    with block:
        asyncio.run(main())
    return list(seen)


@pytest.mark.parametrize("kind", range(5))
@pytest.mark.parametrize("block", [nullcontext, lambda: relive.record("s")], ids=["plain", "recording"])
def test_each_step_is_as_the_bare_twins(kind, block):
    for steps in [*STEPS, "next"]:
        for to in (2, 3):
            bare = story(lambda function: function, nullcontext(), kind, steps, to)
            assert story(relive.tool, block(), kind, steps, to) == bare, (steps, to)


def test_inspect_sees_the_bare_twin():
    async def later(order: str, amount: int = 1) -> str: ...

    looks = [inspect.isfunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction]
    looks += [inspect.iscoroutinefunction, inspect.signature, inspect.getdoc, lambda each: each.__qualname__]
    for function in [*kinds(print), later]:
        assert [look(relive.tool(function)) for look in looks] == [look(function) for look in looks]


def test_methods_context_managers_and_old_coroutines_still_work():
    class Shop:
        fee = 2

        @relive.tool
        def prices(self, base):
            yield base + self.fee

        @contextmanager
        @relive.tool
        def opened(self):
            yield self

    @relive.tool
    @types.coroutine
    def pause():
        yield
        return "over"

    async def main():
        return await pause()

    with relive.record("s"), Shop().opened() as shop:
        assert inspect.isgeneratorfunction(shop.prices)
        assert (list(shop.prices(1)), asyncio.run(main())) == ([3], "over")


@dataclass
class Step:
    status: str


real_runs = []


@relive.tool(writes=False)
def stock_of(item):
    return 3


@relive.tool(writes=True)
def ship(order: str) -> Iterator[Step]:
    real_runs.append(order)
    yield Step(f"{stock_of('box')} boxes")
    yield Step("sent")
    if order == "lost":
        raise LookupError("no receipt")
    return {"receipt": b"R1", "password": "hunter2-hunter2"}


@relive.tool(writes=False)
async def track(order: str) -> AsyncIterator[Step]:
    real_runs.append(order)
    yield Step("packed")
    yield Step("on its way")


def shipping(order):
    seen, steps = [], ship(order)
    try:
        while True:
            seen.append(next(steps).status)
    except StopIteration as end:
        return f"{seen} {end.value['receipt']}"
    except LookupError as error:
        return f"{seen} {error}"


def case_of(agent, prompt="A1"):
    with relive.record("s") as session, session.turn(prompt) as turn:
        turn.output = agent(prompt)
    real_runs.clear()
    return relive.ReplayCase.from_recording(session.recording, effects="same"), session.recording


@pytest.mark.parametrize("order", ["A1", "lost"])
def test_a_replay_yields_returns_and_raises_as_the_recording_did(order, tmp_path):
    _, recording = case_of(shipping, order)
    recording.to_fixture(path := tmp_path / "s.recording.json")
    check = relive.ReplayCase.from_recording(relive.load_fixture(path), effects="same").run(shipping)
    assert (check.status, check.output, real_runs) == ("PASS", recording.final_output(), [])
    assert "hunter2" not in path.read_text()


def test_only_the_generators_own_calls_are_inside_it():
    _, recording = case_of(lambda order: [stock_of(step.status) for step in ship(order)])
    outer, *others = recording.tool_calls()
    assert outer.output == [{"status": "3 boxes"}, {"status": "sent"}]
    assert [each.parent_id for each in others] == [outer.id, None, None]


def test_a_write_that_is_not_read_to_its_end_never_passes():
    def steering(order):
        steps = ship(order)
        return [next(steps), steps.send("hurry"), *steps]

    case, _ = case_of(shipping)
    assert case.run(lambda order: str(ship(order))).status == "FAIL"
    for agent in (lambda order: next(ship(order)), steering):
        assert [each.code for each in case.run(agent).findings] == ["unfinished_stream"]
        unfinished, recording = case_of(agent)
        assert not recording.tool_calls()[0].captured
        assert (unfinished.run(agent).status, real_runs) == ("DRIFT", [])


async def tracking(order):
    return " ".join([step.status async for step in track(order)])


def test_an_async_read_is_replayed_and_may_be_left_early():
    async def glancing(order):
        return (await anext(track(order))).status

    case, _ = case_of(lambda order: asyncio.run(tracking(order)))
    checks = [case.run(agent) for agent in (tracking, glancing)]
    assert [(each.status, each.output) for each in checks] == [
        ("PASS", "packed on its way"),
        ("PASS", "packed"),
    ]
    assert not real_runs


def test_a_plain_answer_is_the_only_item():
    call = relive.Observation("c", "TOOL", "track", input={"order": "A1"}, output={"status": "lost"})
    recording = relive.Recording(
        "s", traces=[relive.Turn("t", input="A1", output="lost", observations=[call])]
    )
    assert relive.ReplayCase.from_recording(recording).run(tracking).output == "lost"


def test_a_local_generator_runs_for_real_and_its_calls_are_stubbed():
    case, recording = case_of(shipping)
    check = case.run(shipping, local={"ship": ship})
    assert (check.status, check.output, real_runs) == ("PASS", recording.final_output(), ["A1"])


def test_a_cached_function_keeps_its_methods():
    double = relive.tool(name="double")(functools.lru_cache(lambda number: 2 * number))
    assert (double(2), double(2), double.cache_info().hits) == (4, 4, 1)
    double.cache_clear()
    assert double.cache_info().currsize == 0
