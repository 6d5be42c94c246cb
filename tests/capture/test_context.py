"""What is recorded of a method's `self`, and how a stub changes it."""

import asyncio
import enum
import json
import random
import sqlite3
import threading
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cached_property
from types import SimpleNamespace
from typing import TypedDict

import openai
import pydantic
import pytest
from sqlalchemy import ForeignKey, create_engine, event
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

import relive
from relive.capture.context.live import LiveContext
from relive.data.errors import FormatError
from relive.formats.fixture import from_bytes, from_document
from relive.formats.fixture_writer import to_bytes
from relive.reports.session_text import render
from relive.values.context import as_shown, context_of
from relive.values.plain import Opaque
from tests.support.contexts import case_of, recorded


class Tier(enum.Enum):
    BASIC = "basic"
    GOLD = "gold"


@dataclass(frozen=True, slots=True)
class Guest:
    name: str
    tier: Tier
    since: date


class Profile(pydantic.BaseModel):
    guest: Guest | None = None
    credit: Decimal = Decimal(0)
    pin: pydantic.SecretStr = pydantic.SecretStr("4711-hidden")
    _visits: int = 0


class Stay(TypedDict):
    tier: Tier


class Holder:
    def __init__(self, **fields):
        vars(self).update(fields)

    @relive.tool(writes=False)
    def act(self):
        return "done"


class Actor:
    """Its tool does whatever the test says."""

    def __init__(self, change=lambda self: None, **fields):
        vars(self).update(fields, change=change)

    @relive.tool(writes=False)
    def change_it(self):
        self.change(self)
        return "changed"

    @relive.tool(writes=True)
    def commit(self):
        return "ok"

    def __call__(self, prompt):
        return self.change_it() + self.commit()


def fields_of(holder):
    [call] = recorded(lambda prompt: holder.act()).tool_calls()
    return as_shown(context_of(call))


def test_connections_clients_locks_callables_and_credentials_are_left_out():
    holder = Holder(
        owner="ann",
        db=sqlite3.connect(":memory:"),
        llm=openai.OpenAI(api_key="plain-words-1", base_url="http://127.0.0.1:9"),
        lock=threading.Lock(),
        notify=print,
        api_key="plain-words-2",
        headers={"Authorization": "plain-words-3", "Accept": "json"},
        profile=Profile(),
        messages=[{"role": "user", "content": "Hello"}],
    )
    fields = fields_of(holder)
    holder.db.close()
    assert {name for name, each in fields.items() if type(each) is not Opaque} == {
        "owner",
        "headers",
        "profile",
    }
    assert fields["headers"]["Accept"] == "json"
    assert "plain-words" not in str(fields)
    assert "4711" not in str(fields)


def test_nothing_lazy_is_woken():
    woken = []

    class Proxy:
        __dict__ = property(lambda self: woken.append("dict"))
        __class__ = property(lambda self: woken.append("class"))

        def __getattr__(self, name):
            woken.append(name)

    class Rows(list):
        def __iter__(self):
            woken.append("rows")

    class Lazy(Holder):
        total = property(lambda self: woken.append("property"))
        cached = cached_property(lambda self: woken.append("cached"))

        def __getattribute__(self, name):
            woken.extend({name} - {"act", "__dict__"})
            return object.__getattribute__(self, name)

    fields = fields_of(Lazy(user=Proxy(), rows=Rows([1]), feed=(woken.append(n) for n in "a")))
    assert (fields["rows"], woken) == ([1], [])
    assert LiveContext([Proxy()], Holder()).read() is not None
    assert woken == []


class Base(DeclarativeBase):
    pass


class Member(Base):
    __tablename__ = "members"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    loans: Mapped[list["Loan"]] = relationship()


class Loan(Base):
    __tablename__ = "loans"
    id: Mapped[int] = mapped_column(primary_key=True)
    member_id: Mapped[int] = mapped_column(ForeignKey("members.id"))


def test_orm_model_is_read_and_changed_with_no_query():
    Base.metadata.create_all(engine := create_engine("sqlite://"))
    with Session(engine) as db:
        db.add_all([Member(id=1, name="Ann", loans=[Loan()]), Member(id=2, name="Bob")])
        db.commit()

    def rename(self):
        self.member.name = f"Ann ({len(self.member.loans)})"

    with Session(engine) as db:
        recording = recorded(Actor(rename, member=db.get(Member, 1)))
    with Session(engine) as db:
        ann, bob, queries = db.get(Member, 1), db.get(Member, 2), []
        event.listen(engine, "before_cursor_execute", lambda *details: queries.append(details))
        assert fields_of(Holder(member=ann))["member"]["name"] == "Ann"
        assert case_of(recording).run(Actor(member=ann)).passed
        assert (ann.name, queries, len(db.dirty)) == ("Ann (1)", [], 0)
        assert "context.member.id: 1 -> 2" in case_of(recording).run(Actor(member=bob)).explain()
    engine.dispose()


def test_cycles_and_big_fields_are_cut_and_the_rest_is_kept():
    orders = {f"A{number}": {"total": number} for number in range(400)}
    holder = Holder(shop=SimpleNamespace(owner="ann", orders=orders), text="x" * 10**6)
    holder.shop.me = holder.shop
    fields = fields_of(holder)
    assert fields["shop"]["owner"] == "ann"
    assert fields["shop"]["orders"] == fields["text"] == Opaque("too big")
    assert type(fields["shop"]["me"]) is Opaque


def test_a_context_that_another_thread_changes_is_read_without_an_error():
    holder, done = Holder(owner="ann", table={}, queue=deque(maxlen=50), seen=set()), threading.Event()

    def churn():
        while not done.is_set():
            number = random.randrange(50)
            holder.table.pop(number, None) or holder.table.update({number: [number]})
            holder.queue.append(number)
            holder.seen ^= {number}

    (thread := threading.Thread(target=churn)).start()
    try:
        recording = recorded(lambda prompt: [holder.act() for _ in range(100)])
    finally:
        done.set()
        thread.join()
    assert {context_of(call)["owner"] for call in recording.tool_calls()} == {"ann"}


def test_stub_makes_the_changes_in_their_own_types():
    guest = Guest("Ann", Tier.GOLD, date(2020, 1, 2))

    def fields():
        return {
            "profile": Profile(),
            "tier": Tier.BASIC,
            "seen": set(),
            "log": deque(),
            "stale": 1,
            "stay": {},
        }

    def change(self):
        self.profile.guest, self.profile.credit, self.profile._visits = guest, Decimal("2.50"), 1
        self.tier, self.guests, self.stay["nights"] = Tier.GOLD, [guest], 2
        self.seen.add("Ann")
        self.log.append(("find", 1))
        del self.stale

    real, stubbed = Actor(change, **fields()), Actor(**fields())
    seen, case = stubbed.seen, case_of(recorded(real))
    assert case.run(stubbed).passed
    assert vars(stubbed) | {"change": change} == vars(real)
    assert stubbed.seen is seen


def test_stub_builds_objects_and_sets_fields_with_no_code_of_theirs():
    ran = []

    class Badge:
        def __init__(self, stay):
            ran.append("init")
            self.stay = stay

        def __setattr__(self, name, value):
            ran.append("setattr")
            vars(self)[name] = value

    Badge.__annotations__ = {"stay": Stay}

    def change(self):
        self.old.stay, self.new = None, Badge({"tier": Tier.GOLD})

    case, stubbed = case_of(recorded(Actor(change, old=Badge(1)))), Actor(old=Badge(1))
    ran.clear()
    assert case.run(stubbed).passed
    assert (stubbed.old.stay, type(stubbed.new), stubbed.new.stay, ran) == (
        None,
        Badge,
        {"tier": Tier.GOLD},
        [],
    )


def test_change_that_cannot_be_made_is_drift():
    class Guarded(Actor):
        room = property(lambda self: None, lambda self, value: pytest.fail("the setter ran"))

    case = case_of(recording := recorded(Actor(lambda self: setattr(self, "room", "12"))))
    check = case.run(Guarded())
    assert check.status == "DRIFT"
    assert "could not change context.room" in check.explain()

    recording.tool_calls()[0].metadata["relive.context_changes"] = [{"put": 1}]
    assert "damaged" in case_of(recording).run(Actor()).explain()


def test_secret_that_a_tool_stores_is_neither_kept_nor_written_back():
    def log_in(self):
        self.access_token, self.url, self.user = "plain-words", "postgres://app:Zq81xWm4@db/shop", "ann"

    recording, stubbed = (
        recorded(Actor(log_in, access_token=None, url=None)),
        Actor(access_token=None, url=None),
    )
    assert not any(secret in to_bytes(recording).decode() for secret in ("plain-words", "Zq81xWm4"))
    assert case_of(recording).run(stubbed).passed
    assert (stubbed.access_token, stubbed.url, stubbed.user) == (None, None, "ann")

    check = case_of(recording).run(lambda prompt: (today := Actor(url=None))(prompt) + today.url)
    assert check.status == "DRIFT"
    assert "may have needed context.url" in check.explain()


@pytest.mark.parametrize("pauses", [(0, 2), (2, 0), (1, 1)])
def test_tools_that_ran_side_by_side_replay_to_the_same_context(pauses):
    @dataclass
    class Trip:
        log: list = field(default_factory=list)
        last: str = ""

        @relive.tool(writes=True)
        async def book(self, what, pause):
            self.log.append(what)
            for _ in range(pause + 1):
                await asyncio.sleep(0.001)
            self.last = what

        @relive.tool(writes=True)
        async def pay(self):
            return "paid"

    trips = []

    async def agent(prompt):
        trips.append(trip := Trip())
        await asyncio.gather(trip.book("train", pauses[0]), trip.book("hotel", pauses[1]))
        return await trip.pay()

    check = case_of(recorded(lambda prompt: asyncio.run(agent(prompt)))).run(agent)
    assert check.passed, check.explain()
    assert trips[0] == trips[1]


@pytest.mark.parametrize("seed", range(30))
def test_any_changes_are_made_again(seed):
    def value(rng, depth=0):
        items = {f"k{n}": value(rng, depth + 1) for n in range(rng.randrange(3 - depth))} if depth < 3 else {}
        holders = [
            items,
            [*items.values()],
            OrderedDict(items),
            defaultdict(int, items),
            SimpleNamespace(**items),
        ]
        return rng.choice([*holders, {7: 1}, {1, 2}, (1, "a"), None, rng.randrange(5), "text"])

    def change(self):
        rng = random.Random(seed)
        for _ in range(6):
            holder = vars(self.data)
            while rng.random() < 0.7 and holder:
                inner = rng.choice([*(holder.values() if isinstance(holder, dict) else holder)])
                inner = vars(inner) if isinstance(inner, SimpleNamespace) else inner
                holder = inner if isinstance(inner, dict | list) else holder
            if holder and rng.random() < 0.3:
                holder.pop(next(iter(holder)) if isinstance(holder, dict) else 0)
            elif isinstance(holder, list):
                holder.append(value(rng))
            else:
                holder[f"k{rng.randrange(4)}"] = value(rng)

    real, stubbed = (Actor(change, data=SimpleNamespace(a=value(random.Random(seed)))) for _ in "ab")
    recording = recorded(real)
    assert case_of(recording).run(stubbed).passed
    assert stubbed.data == real.data


def test_fixture_holds_an_unchanged_field_once():
    holder = Holder(menu={f"dish {number}": number for number in range(200)}, step=0)

    def agent(prompt):
        for holder.step in (0, 0, 1, 1.0, True):
            holder.act()

    with relive.record("session") as session, session.turn("Hello"):
        agent("Hello")
        Holder(**{"@same": "mine"}).act()
    data = to_bytes(session.recording)
    assert data.count(b"dish 199") == 1
    assert json.loads(data)["formatVersion"] == 1
    assert repr(from_bytes(data).tool_calls()) == repr(session.recording.tool_calls())
    assert render(session.recording, full=True).count("dish 199") == 1


def test_contexts_that_stand_for_too_much_are_refused():
    def call(id, context):
        return {"id": id, "type": "TOOL", "metadata": {"relive.context": context}}

    calls = [call("a", dict.fromkeys(map(str, range(10_000)))), *[call("b", {"@same": "0/a/context"})] * 500]
    with pytest.raises(FormatError, match="too many fields"):
        from_document({"formatVersion": 1, "sessionId": "s", "turns": [{"id": "t", "observations": calls}]})


def test_call_with_no_context_records_none():
    assert [call.metadata for call in recorded(lambda prompt: Holder().act()).tool_calls()] == [{}]
