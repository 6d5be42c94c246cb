import asyncio
import dataclasses
import enum
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pydantic
import pytest

import relive
from relive import ReplayCase, ReplaySuite


@relive.tool(writes=False)
def echo(value):
    return value


@relive.tool(writes=False)
async def price(wood, seconds=0):
    await asyncio.sleep(seconds)
    return f"{wood} price"


def replayed(tmp_path, function, **keys):
    """Record one turn, and give a case made from its fixture."""
    with relive.record("one") as session, session.turn("go") as turn:
        function()
        turn.output = "done"
    path = session.recording.to_fixture(tmp_path / "one.recording.json")
    return ReplayCase.from_recording(relive.load_fixture(path), **keys)


def test_a_tool_runs_normally_outside_record_and_replay():
    assert (echo(5), asyncio.run(price("oak")), echo.__name__) == (5, "oak price", "echo")


def test_interleaved_sessions_hold_only_their_own_calls():
    async def talk(name):
        async with relive.record(name) as session:
            for number in range(3):
                with session.turn(f"{name} {number}"):
                    await asyncio.gather(price(name), asyncio.to_thread(echo, name))
        return [[each.input for each in turn.tool_calls] for turn in session.recording.turns()]

    async def both():
        return await asyncio.gather(talk("oak"), talk("elm"))

    for name, turns in zip(("oak", "elm"), asyncio.run(both()), strict=True):
        assert turns == [[{"wood": name}, {"value": name}]] * 3


def test_threads_and_older_pools_are_captured_and_strangers_are_not():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(echo, "before").result()
        go = threading.Event()
        stranger = threading.Thread(target=lambda: go.wait() and echo("stranger"))
        stranger.start()
        with relive.record("threads") as session, session.turn("go"):
            (thread := threading.Thread(target=echo, args=["thread"])).start()
            thread.join()
            pool.submit(echo, "pool").result()
            go.set()
            stranger.join()
        pool.submit(echo, "after").result()
    assert [each.output for each in session.recording.tool_calls()] == ["thread", "pool"]


def test_parallel_calls_may_swap_even_under_exact(tmp_path):
    async def ask(*calls):
        return await asyncio.gather(*(price(*each) for each in calls))

    slow, fast = ("oak", 0.02), ("elm", 0)
    case = replayed(tmp_path, lambda: asyncio.run(ask(slow, fast)), exact=True)
    with case.stubs():
        assert asyncio.run(ask(fast, slow)) == ["elm price", "oak price"]
    assert case.check("done").passed


def test_later_changes_to_arguments_and_answers_do_not_reach_the_recording(tmp_path):
    (recorded,) = (
        replayed(tmp_path, lambda: echo({"tags": ["a"]})["tags"].append("b")).recording().tool_calls()
    )
    assert recorded.input["value"] == recorded.output == {"tags": ["a"]}


def test_odd_results_do_not_disturb_the_agent(tmp_path):
    class Hostile:
        def __repr__(self):
            raise RuntimeError

    cycle, stream = [], iter([1])
    cycle.append(cycle)
    result = {"img": b"\x89\x00", "fee": Decimal("2.50"), "h": object(), "rest": [Hostile(), cycle, stream]}
    odd = relive.tool(name="odd")(lambda: result)
    case = replayed(tmp_path, lambda: odd() is result or pytest.fail("the agent got a copy"))
    assert list(stream) == [1]
    assert "0x" not in (tmp_path / "one.recording.json").read_text()
    with case.stubs():
        answer = odd()
    assert (answer["img"], str(answer["fee"])) == (b"\x89\x00", "2.50")
    assert "not recorded" in repr(answer["h"])
    assert "could not be stored whole" in case.check("").explain()


class Colour(enum.Enum):
    RED = "red"


class Line(pydantic.BaseModel):
    sku: str = pydantic.Field(alias="SKU")
    price: Decimal
    colour: Colour


@dataclasses.dataclass(frozen=True)
class Order:
    day: date
    lines: list[Line]
    gift: "Order | None" = None


def test_dataclasses_and_models_come_back_through_the_return_annotation(tmp_path):
    line = Line(SKU="t-1", price=Decimal("2.50"), colour=Colour.RED)
    orders = [Order(date(2025, 1, 2), [line], Order(date(2025, 1, 3), []))]

    @relive.tool(writes=False)
    def list_orders() -> list[Order] | None:
        return orders

    with replayed(tmp_path, list_orders).stubs() as stubs:
        assert list_orders() == stubs.as_registry()["list_orders"]() == orders
        assert list_orders() is not orders


class RefusedError(Exception):
    def __init__(self, code, *, reason):
        super().__init__(f"{code}: {reason}")
        self.code = code


@pytest.mark.parametrize(
    "error",
    [KeyError("A1"), FileNotFoundError(2, "gone", "a.txt"), RefusedError(402, reason="no"), ValueError()],
)
def test_a_recorded_exception_is_raised_again(tmp_path, error):
    @relive.tool
    def broken():
        raise error

    with replayed(tmp_path, lambda: pytest.raises(type(error), broken)).stubs():
        again = pytest.raises(type(error), broken).value
    assert again is not error
    assert (str(again), vars(again)) == (str(error), vars(error))


def test_a_method_is_recorded_without_self_and_keywords_are_spread(tmp_path):
    class Shop:
        @relive.tool
        def find(self, text, **filters):
            return 1

    case = replayed(tmp_path, lambda: Shop().find("pot", colour="red"))
    assert case.recording().tool_calls()[0].input == {"text": "pot", "colour": "red"}


def test_a_write_inside_a_stubbed_tool_is_not_owed_but_its_outer_tool_is(tmp_path):
    charge = relive.tool(name="charge", writes=True)(lambda amount: "charged")
    checkout = relive.tool(name="checkout")(lambda cart: charge(5))
    suite = ReplaySuite([replayed(tmp_path, lambda: checkout("c1"), effects="same")])
    assert suite.run(lambda prompt: checkout("c1")).passed == 1
    assert suite.run(lambda prompt: checkout("c1"), local={"checkout": checkout}).passed == 1
    assert suite.run(lambda prompt: "did nothing").failed == 1


def test_checkpoints_files_refs_and_a_turn_that_raised():
    with relive.record("full", environment="test", metadata={"task": 1}) as session:
        with pytest.raises(ZeroDivisionError), session.turn("go"):
            ids = [session.checkpoint("saved", state={"n": 1}) for _ in range(2)]
            session.file("notes.md")
            session.ref("ticket", "T-1")
            session.event("plan", {"steps": 2})
            raise ZeroDivisionError("oops")
        echo("outside any turn")
    recording = session.recording
    assert ids == ["saved", "saved-2"] == [each["id"] for each in recording.checkpoints]
    assert (recording.files[0]["path"], recording.refs[0]["refValue"]) == ("notes.md", "T-1")
    assert recording.trajectory[0]["data"] == {"steps": 2}
    assert recording.turn(0).error == "ZeroDivisionError: oops"
    assert recording.turn(1).tool_calls[0].output == "outside any turn"


def test_an_object_that_cannot_be_built_again_comes_back_as_a_dict_with_a_warning(tmp_path):
    unannotated = relive.tool(name="last_order")(lambda: Order(date(2025, 1, 2), []))
    case = replayed(tmp_path, unannotated)
    with case.stubs():
        assert unannotated()["day"] == date(2025, 1, 2)
    assert "annotate the tool with -> Order" in case.check("").explain()


@pytest.mark.parametrize("depth", [150, 199, 200, 5000])
def test_a_deep_value_never_breaks_the_agent_or_its_fixture(tmp_path, depth):
    value = "leaf"
    for _ in range(depth):
        value = {"inner": value}
    case = replayed(tmp_path, lambda: echo(value))
    assert case.run(lambda prompt: echo(value) and "done").passed


def test_an_argument_that_cannot_be_stored_matches_by_its_state_with_a_warning(tmp_path):
    class Query:
        def __init__(self, text):
            self.text = text

    search = relive.tool(name="search")(lambda query: "found")
    case = replayed(tmp_path, lambda: search(Query("oak")))
    assert case.run(lambda prompt: search(Query("elm"))).status == "DRIFT"
    check = case.run(lambda prompt: search(Query("oak")))
    assert check.passed
    assert "matched by its description" in check.warnings[0]


def test_an_async_function_behind_a_plain_wrapper_is_recorded_and_awaited(tmp_path):
    ran, answers = [], []

    async def look_up(wood):
        ran.append(wood)
        return {"wood": wood}

    wrapped = relive.tool(lambda wood: look_up(wood), name="wrapped")

    def agent(*_):
        answers.append(asyncio.run(wrapped("oak")))
        return "done"

    assert replayed(tmp_path, agent, exact=True).run(agent).passed
    assert (ran, answers) == (["oak"], [{"wood": "oak"}] * 2)


def test_reading_a_part_of_an_exception_that_was_not_recorded_says_so(tmp_path):
    class Response:
        status = 404

    @relive.tool
    def fetch():
        error = LookupError("not found")
        error.response = Response()
        raise error

    def agent(*_):
        try:
            fetch()
        except LookupError as error:
            return error.response.status

    assert "Response object>> has no status; let the tool give plain data" in (
        replayed(tmp_path, agent).run(agent).explain()
    )


@dataclasses.dataclass
class Invoice:
    total: int


def test_a_parameter_type_that_is_not_imported_does_not_hide_the_return_type(tmp_path):
    @relive.tool
    def get_invoice(client: "OnlyForTypeCheckers" = None) -> "Invoice":  # noqa: F821
        return Invoice(40)

    assert replayed(tmp_path, get_invoice).run(lambda prompt: str(get_invoice().total)).output == "40"
