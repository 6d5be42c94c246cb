"""`@relive.tool` on callables that do not have the signature, or the name, that they seem to."""

import asyncio
import inspect
import math
from functools import partial, wraps

import pytest

import relive
from relive.capture.live_tool import decorated_tools

SELF = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
ran = []


def refund(order: str, amount: int = 5) -> str:
    ran.append(order)
    return f"paid {amount}"


def publishing(*names):
    def generic(*args, **kwargs):
        return refund(*args, **kwargs)

    generic.__signature__ = inspect.Signature(
        [SELF.replace(name=name, default=5 if name == "amount" else SELF.empty) for name in names]
    )
    return generic


def given_first(function):
    return wraps(function)(lambda *args, **kwargs: function("the database", *args, **kwargs))


@given_first
def first_is_supplied(db, order, amount):
    return refund(order, amount)


def given_last(function):
    return wraps(function)(lambda *args, **kwargs: function(*args, db=None, **kwargs))


@given_last
def last_is_supplied(order: str, amount: int, db):
    return refund(order, amount)


@wraps(refund)
def takes_more(*args, dry_run=False, **kwargs):
    return refund(*args[:2], **kwargs)


class Refunder:
    def __call__(self, order, amount):
        return refund(order, amount)


def unreadable(*args, **kwargs):
    return refund(*args, **kwargs)


unreadable.__signature__ = 7


def round_trip(agent, changed=None):
    """The recorded calls, once the agent has passed on them and run nothing."""
    with relive.record("shapes") as session, session.turn("Go") as turn:
        turn.output = agent()
    case = relive.ReplayCase.from_recording(session.recording, exact=True, output_exact=True)
    ran.clear()

    check = case.run(lambda prompt: agent())

    assert check.passed, check.explain()
    assert changed is None or not case.run(lambda prompt: changed()).passed
    assert ran == []
    return [(call.name, call.input) for call in session.recording.tool_calls()]


BOTH = {"order": "A1", "amount": 9}


@pytest.mark.parametrize(
    "function, args, kwargs, recorded",
    [
        (publishing("self", "order", "amount"), (), BOTH, BOTH),
        (publishing("self", "order", "amount"), ("A1", 9), {}, BOTH),
        (publishing("order"), ("A1",), {"amount": 9}, BOTH),
        (publishing(), ("A1", 9), {}, {"args": ("A1", 9)}),
        (first_is_supplied, ("A1", 9), {}, BOTH),
        (first_is_supplied, (), BOTH, BOTH),
        (last_is_supplied, ("A1", 9), {}, BOTH),
        (takes_more, ("A1", 9), {"dry_run": True}, BOTH | {"dry_run": True}),
        (takes_more, ("A1", 9, "now"), {}, BOTH | {"args": ("now",)}),
        (partial(refund, amount=9), ("A1",), {}, {"order": "A1"}),
        (Refunder(), ("A1", 9), {}, BOTH),
        (unreadable, ("A1",), {"amount": 9}, {"args": ("A1",), "amount": 9}),
    ],
)
def test_a_call_is_recorded_with_all_its_values_and_never_replayed_for_real(function, args, kwargs, recorded):
    marked = relive.tool(writes=True)(function)

    def with_another_order():
        return marked("B2", *args[1:], **kwargs) if args else marked(**kwargs | {"order": "B2"})

    assert marked(*args, **kwargs) == "paid 9"
    [(_, arguments)] = round_trip(lambda: marked(*args, **kwargs), with_another_order)
    assert arguments == recorded


def test_builtins_partials_and_objects_have_names():
    class Fetch:
        async def __call__(self):
            return 1

    largest, root, paying, fetch = map(relive.tool, [max, math.sqrt, partial(refund, "A1"), Fetch()])

    calls = round_trip(lambda: [largest(1, 2), root(4), paying(), asyncio.run(fetch())])

    assert calls == [("max", {"args": (1, 2)}), ("sqrt", {"x": 4}), ("refund", {}), ("Fetch", {})]
    assert inspect.iscoroutinefunction(fetch)
    assert paying.__name__ == "refund"


def test_methods_of_each_kind_leave_out_their_object():
    class Desk:
        @relive.tool
        @staticmethod
        def plain(order):
            return refund(order)

        @relive.tool
        @classmethod
        def shared(cls, order):
            return refund(order)

        @relive.tool
        @given_last
        def wrapped(self, order: str, db):
            return refund(order)

    calls = round_trip(lambda: [Desk().plain("A"), Desk().shared("B"), Desk().wrapped("C")])

    assert calls == [("plain", {"order": "A"}), ("shared", {"order": "B"}), ("wrapped", {"order": "C"})]


@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: wraps(each)(partial(each))])
def test_a_recorded_answer_does_not_hide_a_call_that_the_tool_no_longer_takes(wrap):
    def todays(order, reason): ...

    before, after = (relive.tool(name="refund")(wrap(each)) for each in (refund, todays))

    round_trip(lambda: before("A1"), changed=lambda: after("A1"))


class Tool:
    """As in smolagents, whose agents take only this class, and call it."""

    def __call__(self, *args, sanitize_inputs_outputs=False, **kwargs):
        return self.forward(*args, **kwargs)


def smol_tool(function):
    forward = wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))
    signature = inspect.signature(function)
    forward.__signature__ = signature.replace(parameters=[SELF, *signature.parameters.values()])
    body = {"name": function.__name__, "inputs": dict(signature.parameters), "forward": staticmethod(forward)}
    return type("SimpleTool", (Tool,), body)()


class RefundTool(Tool):
    def __init__(self, name="refund"):
        self.name, self.inputs = name, {"order": {}, "amount": {}}

    @relive.tool(writes=True)
    def forward(self, order, amount=5):
        return refund(order, amount)


@pytest.mark.parametrize(
    "made",
    [smol_tool(relive.tool(refund)), relive.tool(smol_tool(refund)), RefundTool()],
    ids=["under", "over", "forward"],
)
def test_a_smolagents_tool_is_recorded_under_its_name_from_code_and_from_a_tool_call(made):
    calls = round_trip(lambda: [made("A1", 9), made(**BOTH, sanitize_inputs_outputs=True)])

    assert isinstance(made, Tool)
    assert calls == [("refund", BOTH)] * 2


def test_forward_takes_the_name_of_each_tool_and_of_nothing_else():
    class Mailbox:
        name = "work"

        @relive.tool
        def forward(self, to):
            return "sent"

    calls = round_trip(lambda: [RefundTool("pay")("A"), RefundTool("repay")("B"), Mailbox().forward("ann")])

    assert [name for name, _ in calls] == ["pay", "repay", "forward"]


def test_a_tool_that_its_class_names_is_known_before_its_first_call():
    class Close(Tool):
        name = "close_the_till"

        @relive.tool(writes=True)
        def forward(self): ...

    assert decorated_tools["close_the_till"][__name__].info.writes is True


async def awaited(order):
    return order


def yielding(order):
    yield order


async def streaming(order):
    yield order


@pytest.mark.parametrize("function", [awaited, yielding, streaming])
def test_wrong_arguments_raise_at_the_call_as_they_do_with_no_decorator(function):
    decorated = relive.tool(function)
    for each in (function, decorated):
        with pytest.raises(TypeError, match="order"):
            each()
    for is_kind in (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction):
        assert is_kind(decorated) == is_kind(function)
    own, stub = function("A1"), decorated("A1")
    assert (type(stub), stub.__qualname__) == (type(own), own.__qualname__)
    if function is awaited:
        assert asyncio.run(own) == asyncio.run(stub)
