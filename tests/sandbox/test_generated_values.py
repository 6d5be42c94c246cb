"""A generated value is bound to its counterpart, and compared wherever it occurs."""

import base64
import contextlib
import itertools
import random
import time
import uuid
from datetime import UTC, date, datetime, timedelta

import pytest

import relive


def ids(kind):
    numbers, draw = itertools.count(1 if kind == "small serial" else 7001), random.Random(kind)
    return {
        "uuid": lambda: uuid.UUID(int=draw.getrandbits(128)),
        "hex": lambda: f"{draw.getrandbits(64):016x}",
        "token": lambda: base64.b64encode(draw.randbytes(13)).decode(),
        "prefixed": lambda: f"G-{next(numbers)}",
        "serial": lambda: next(numbers),
        "small serial": lambda: next(numbers),
        "digits": lambda: str(next(numbers)),
    }[kind]


KINDS = ["uuid", "hex", "token", "prefixed", "serial", "small serial", "digits"]
LINKS = {
    "field": lambda guest: [{"guest": guest, "nights": 2}],
    "row": lambda guest: [(guest, 2)],
    "text": lambda guest: [f"Booked 2 nights for {guest}."],
    "name": lambda guest: [f"bookings/{guest}/receipt"],
    "key": lambda guest: {guest: 2},
    "json": lambda guest: f'{{"guest": "{guest}"}}',
}


def run(world, recorded, *agents, effects="state", prompt="Go on", stubbed=None, **settings):
    """`world` gives fresh tools and their state. The session is recorded in one of its own."""
    tools = {**world()[0], **(stubbed or {})}
    tools = {name: relive.tool(name=name, writes=True)(tool) for name, tool in tools.items()}
    with relive.record("s") as session, session.turn(prompt):
        recorded(tools)
    case = relive.ReplayCase.from_recording(session.recording, effects=effects, tools=settings)

    def sandbox(case):
        tools, state = world()
        return contextlib.nullcontext(relive.Sandbox(tools, lambda: state))

    def answering(agent):
        def answer(prompt, tools):
            with contextlib.suppress(relive.StubMissError):
                agent(tools)
            return "Done."

        return answer

    return [case.run(answering(agent), sandbox=sandbox).status for agent in (recorded, *agents)]


def hotel(new_id, link=LINKS["field"]):
    def world():
        state = {"bookings": None, "guests": [{"id": 900, "name": "Old"}]}

        def add_guest(name):
            state["guests"].append({"id": (made := new_id()), "name": name})
            return {"id": made}

        def book(guest, **more):
            state.update(bookings=link(guest), **more)
            return "ok"

        return {"add_guest": add_guest, "book": book}, state

    return world


def booking(choose, order=("Ann", "Bob"), tool="book"):
    def agent(tools):
        made = {name: tools["add_guest"](name=name)["id"] for name in order}
        tools[tool](guest=choose(made))

    return agent


def ann(made):
    return made["Ann"]


def bob(made):
    return made["Bob"]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_link_must_lead_to_the_same_row(kind, link):
    others = [booking(ann, ("Bob", "Ann")), booking(bob), booking(bob, ("Bob", "Ann"))]
    others += [booking(lambda made: None), booking(lambda made: 900)]
    statuses = run(hotel(ids(kind), LINKS[link]), booking(ann), *others)
    assert statuses == ["PASS", "PASS", "FAIL", "FAIL", "FAIL", "FAIL"]


@pytest.mark.parametrize("tool", ["book", "greet"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_later_argument_must_be_the_counterpart(kind, tool):
    seen = []

    def first_ever(made):
        seen.append(made["Ann"])
        return seen[0]

    agents = [booking(ann, tool=tool), booking(ann, ("Bob", "Ann"), tool), booking(bob, tool=tool)]
    greet = {"greet": lambda guest: "sent"}
    statuses = run(hotel(ids(kind)), booking(first_ever, tool=tool), *agents, effects="same", stubbed=greet)
    # The first one passes on the id of the recording, which no row of its sandbox has.
    assert statuses == ["FAIL", "PASS", "PASS", "FAIL"]


@pytest.mark.parametrize("kind", KINDS)
def test_values_that_no_answer_shows_are_neither_merged_nor_chosen(kind):
    new_id = ids(kind)

    def world():
        doors = {}

        def lock(door, code=None, like=None, blank=False):
            fixed = type(code := code or doors.get(like) or new_id())
            doors[door] = (uuid.UUID(int=0) if fixed is uuid.UUID else fixed(0)) if blank else code
            return "locked"

        return {"lock": lock}, doors

    def locking(**second):
        return lambda tools: [tools["lock"](door="front"), tools["lock"](door="back", **second)]

    agents = [locking(like="front"), locking(code=new_id()), locking(blank=True)]
    assert run(world, locking(), *agents) == ["PASS", "FAIL", "FAIL", "FAIL"]


def test_the_fixed_part_of_a_generated_word_is_compared():
    def world():
        notes = []
        return {"issue": lambda kind: notes.append(f"{kind}-{uuid.uuid4().hex}")}, notes

    agents = [lambda tools, kind=kind: tools["issue"](kind=kind) for kind in ("refund", "credit")]
    assert run(world, *agents) == ["PASS", "FAIL"]


FORMS = {
    "datetime": lambda moment: moment,
    "text": lambda moment: f"Due at {moment:%Y-%m-%d %H:%M:%S}.",
    "epoch": lambda moment: int(moment.timestamp()),
    "milliseconds": lambda moment: int(moment.timestamp() * 1000),
    "float": lambda moment: moment.timestamp(),
    "date": lambda moment: moment.date().isoformat(),
}


@pytest.mark.parametrize("days", [0, 30])
@pytest.mark.parametrize("form", FORMS)
def test_a_time_equals_only_the_same_offset_from_the_clock(form, days):
    def world():
        due = {}

        def plan(**shift):
            due["bill"] = FORMS[form](datetime.now(UTC) + timedelta(**shift))

        return {"plan": plan}, due

    shifts = [{"days": days}, {"days": days + 1}, {"days": days - 1}, {"days": 24000}]
    shifts += [] if form == "date" else [{"days": days, "minutes": -2}]
    statuses = run(world, *(lambda tools, shift=shift: tools["plan"](**shift) for shift in shifts))
    assert statuses == ["PASS"] + ["FAIL"] * (len(shifts) - 1)


def test_an_agent_may_take_its_time():
    def world():
        due = {}
        return {"plan": lambda: due.update(made=int(time.time()), ends=int(time.time()) + 3600)}, due

    def slow(tools):
        time.sleep(1.1)
        tools["plan"]()

    assert run(world, lambda tools: tools["plan"](), slow) == ["PASS", "PASS"]


def test_a_date_that_equals_the_recorded_day_is_no_wildcard():
    def world():
        due = {}
        return {"plan": lambda day: due.update(day=day)}, due

    agents = [lambda tools, day=day: tools["plan"](day=str(day)) for day in (date.today(), date(2091, 1, 1))]
    assert run(world, *agents) == ["PASS", "FAIL"]


@pytest.mark.parametrize("effects", ["same", "state"])
@pytest.mark.parametrize("other", ["agent_id", "nights"])
def test_a_number_that_only_equals_a_serial_is_not_respelled(effects, other):
    def using(choose):
        def agent(tools):
            made = tools["add_guest"](name="Ann")["id"]
            tools["book"](guest=made, **{other: choose(made)})

        return agent

    world = hotel(ids("small serial"))
    assert run(world, using(lambda made: 1), using(lambda made: made), effects=effects) == ["PASS", "FAIL"]


@pytest.mark.parametrize("effects", ["same", "state"])
def test_a_number_that_may_be_either_is_drift(effects):
    def world():
        tools, state = rooms()
        return {"register": tools["add_guest"], "book": tools["book"]}, state

    def agent(tools):
        tools["book"](guest=tools["register"](name="Ann")["id"])

    rooms = hotel(ids("small serial"))
    assert run(world, agent, effects=effects, prompt="Book 1 room") == ["DRIFT"]


def test_two_counters_in_step_never_fail_a_retry():
    guests, stays = ids("serial"), ids("serial")

    def world():
        tools, state = hotel(guests)()

        def book(guest, nights):
            number = stays()
            if nights > 9:
                return "too long"
            return tools["book"](guest, stay=number)

        return tools | {"book": book}, state

    def trying(*nights):
        def agent(tools):
            made = tools["add_guest"](name="Ann")["id"]
            return [tools["book"](guest=made, nights=each) for each in nights]

        return agent

    assert run(world, trying(2), trying(20, 2)) == ["PASS", "DRIFT"]


@pytest.mark.parametrize("kind", ["hex", "prefixed", "serial"])
def test_reworded_prose_must_quote_the_right_counterpart(kind):
    def telling(words, name):
        def agent(tools):
            made = {each: tools["add_guest"](name=each)["id"] for each in ("Ann", "Bob")}
            tools["book"](guest=words.format(made[name]))

        return agent

    agents = [telling("Please hold a room for guest {} tonight.", name) for name in ("Ann", "Bob")]
    recorded = telling("We hold a room tonight for guest {}, thanks.", "Ann")
    for effects in ("same", "state"):
        statuses = run(hotel(ids(kind)), recorded, *agents, effects=effects, book={"text": ["guest"]})
        assert statuses == ["PASS", "PASS", "FAIL"]


def test_a_sandbox_may_count_where_production_made_random_ids():
    made = itertools.chain(["G-8f3a"], map(str, itertools.count(1)))

    def agent(tools):
        tools["book"](guest=tools["add_guest"](name="Ann")["id"], nights=3)

    assert run(hotel(lambda: next(made)), agent, effects="same") == ["PASS"]


def test_recorded_answers_must_be_one_to_one_too():
    made = itertools.chain(["same", "same"], iter(ids("hex"), None))
    assert run(hotel(lambda: next(made)), booking(ann)) == ["DRIFT"]
