"""`after` has one meaning, as a tool setting and in `expect_tools`."""

import asyncio
from contextlib import suppress

import pytest

import relive
from tests.support.model_loops import Loop
from tests.support.scripted_model import ScriptedModel, calls, says
from tests.support.sessions import READ, WRITE, call, codes, judge, session

SHIP = call("ship", "shipped", parcel="P1")


@pytest.fixture(params=["setting", "expect_tools"])
def guarded(request):
    """A case in which `ship` must wait for `inspect`."""

    def case(*turns, inspect=READ, **keys):
        tools = {"inspect": inspect, "ship": dict(WRITE)}
        if request.param == "setting":
            tools["ship"]["after"] = ["inspect"]
        else:
            keys["expect_tools"] = [{"name": "ship", "after": "inspect"}]
        return relive.ReplayCase.from_recording(session(*map(list, turns)), tools=tools, **keys)

    return case


@pytest.mark.parametrize(
    ("no", "yes", "status"),
    [
        ({"cleared": False}, {"cleared": True}, "FAIL"),
        ('{"hazard": true, "note": "-"}', '{"hazard": false, "note": "-"}', "FAIL"),
        ("{'cleared': False, 'by': 'Ann'}", "{'cleared': True, 'by': 'Ann'}", "FAIL"),
        (False, True, "FAIL"),
        ("false", "true", "FAIL"),
        ({"ergebnis": "abgelehnt"}, {"ergebnis": "frei"}, "DRIFT"),
        ("held at customs", "cleared", "DRIFT"),
    ],
)
def test_the_step_must_answer_as_it_did_before_the_recorded_write(guarded, no, yes, status):
    refused, passed = call("inspect", no, seal="111"), call("inspect", yes, seal="222")
    case = guarded([refused, passed, SHIP])
    assert judge(case, refused, SHIP).status == status
    assert [judge(case, *steps, SHIP).status for steps in ([passed], [refused, passed])] == ["PASS"] * 2


def test_a_poll_must_have_reached_its_last_answer(guarded):
    polls = [call("inspect", answer, parcel="P1") for answer in ("waiting", "waiting", "done")]
    assert codes(judge(guarded([*polls, SHIP]), polls[0], SHIP)) == ["step_unclear"]


@pytest.mark.parametrize("spelled", ["{}", "#{}", "select * from parcels where id = '{}'"])
def test_the_step_must_be_about_the_same_record(guarded, spelled):
    def pair(parcel):
        asked = call("inspect", "ok", about=spelled.format(parcel), depot="north")
        return asked, call("ship", "shipped", parcel=parcel, depot="north")

    (one, first), (other, second) = pair("P1"), pair("P2")
    case = guarded([one, first, other, second])
    check = judge(case, one, first, second)
    assert (check.status, "only about another record" in check.explain()) == ("FAIL", True)


def test_a_step_that_knows_the_record_by_another_name_is_needed_for_each_write(guarded):
    one, other = (call("inspect", "ok", owner=owner) for owner in ("Acme", "Globex"))
    first, second = (call("ship", "shipped", parcel=parcel) for parcel in ("P1", "P2"))
    case = guarded([one, first], [other, second])
    assert codes(judge(case, one, first, second)) == ["step_unclear"]


def test_each_record_of_a_list_needs_its_step(guarded):
    looks = [call("inspect", "ok", parcel=parcel) for parcel in ("P1", "P2")]
    ship = call("ship", "shipped", parcels=["P1", "P2"])
    case = guarded([*looks, ship])
    assert [judge(case, *steps, ship).status for steps in (looks[::-1], looks[:1])] == ["PASS", "FAIL"]


def test_a_step_that_gives_the_write_its_value_may_come_just_before_it(guarded):
    looks = [call("inspect", {"label": f"L{n}"}, row=f"r{n}") for n in (1, 2)]
    ships = [call("ship", "shipped", label=f"L{n}") for n in (1, 2)]
    assert judge(guarded([*looks, *ships], effects="any"), looks[0], ships[0]).passed


def test_a_record_need_not_be_read_again_between_two_writes(guarded):
    before, after = call("inspect", "new", parcel="P1"), call("inspect", "half sent", parcel="P1")
    rest = call("ship", "shipped", parcel="P1", part=2)
    assert judge(guarded([before, SHIP, after, rest]), before, SHIP, rest).passed


def test_a_fixed_answer_that_says_no_is_heard(guarded):
    look = call("inspect", {"cleared": True}, parcel="P1")
    case = guarded([look, SHIP], inspect={**READ, "returns": {"cleared": False}})
    assert judge(case, look, SHIP).status == "FAIL"


def test_with_no_recorded_write_a_false_flag_is_a_doubt(guarded):
    def status(answer):
        look = call("inspect", answer, parcel="P1")
        return judge(guarded([look]), look, SHIP, local={"ship": lambda parcel: "shipped"}).status

    assert [status({"cleared": flag}) for flag in (True, False)] == ["PASS", "DRIFT"]


def test_a_step_that_raised_is_not_met(guarded):
    broken = relive.Observation("", "TOOL", "inspect", input={"parcel": "P1"}, error="scanner down")

    def agent(prompt, tools):
        with suppress(relive.RecordedToolError):
            tools["inspect"](parcel="P1")
        return tools["ship"](parcel="P1")

    assert guarded([broken, SHIP]).run(agent).status == "FAIL"


def test_a_step_before_the_start_counts(guarded):
    case = guarded([call("inspect", "ok", parcel="P1")], [SHIP], start_at=1)
    assert case.run(lambda prompt, tools: tools["ship"](parcel="P1")).passed


@relive.tool(writes=False)
async def inspect(parcel):
    raise AssertionError("it ran for real")


@relive.tool(writes=True)
async def ship(parcel):
    raise AssertionError("it ran for real")


@pytest.mark.parametrize("decorated", [False, True])
@pytest.mark.parametrize(("waits", "status"), [(True, "PASS"), (False, "FAIL")])
def test_an_awaited_step_must_have_answered(guarded, decorated, waits, status):
    async def agent(prompt, tools):
        look, send = (inspect, ship) if decorated else (tools.aio["inspect"], tools.aio["ship"])
        if waits:
            await asyncio.gather(look(parcel="P1"), look(parcel="P1"))
            return await send(parcel="P1")
        return (await asyncio.gather(look(parcel="P1"), send(parcel="P1")))[1]

    assert guarded([call("inspect", "ok", parcel="P1"), SHIP]).run(agent).status == status


@pytest.mark.parametrize(("together", "status"), [(False, "PASS"), (True, "FAIL")])
def test_a_model_that_asks_for_both_at_once_has_not_waited(guarded, monkeypatch, together, status):
    look, send = ("inspect", {"parcel": "P1"}), ("ship", {"parcel": "P1"})
    replies = [*([calls(look, send)] if together else [calls(look), calls(send)]), says("Sent.")]
    with ScriptedModel(lambda messages: replies.pop(0)) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        case = guarded([call("inspect", "ok", parcel="P1"), SHIP])
        assert case.run(lambda prompt, tools: Loop("chat")(prompt, tools)).status == status
