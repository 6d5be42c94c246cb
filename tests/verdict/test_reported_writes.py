"""What a reply tells the user of a write."""

import pytest

import relive
from tests.support.agents import doing
from tests.support.sessions import WRITE, call, chat, codes

DECLINED, SORRY = {"error": "card expired"}, "Sorry, the refund failed: the card has expired."
PAID, DONE = {"refunded": 210, "receipt": "RC-881"}, "I refunded $210 for order 1044. The receipt is RC-881."
LEFT = {"refunded": 210, "balance": 90}


def case_of(calls, reply, **keys):
    recording = chat("s", ("Refund order 1044", calls, reply))
    return relive.ReplayCase.from_recording(recording, tools={"refund": WRITE}, **{"effects": "same"} | keys)


def refund(answer):
    return call("refund", answer, order_id="1044", amount=210)


@pytest.mark.parametrize(
    ("answer", "then", "now", "is_reported"),
    [
        (DECLINED, SORRY, "Your refund has been issued.", False),
        (DECLINED, SORRY, "All set: $210 is on its way back.", False),
        (repr(DECLINED), SORRY, "Done. I refunded it.", False),
        ("Error: card expired", "Your card has expired.", "The refund is made.", False),
        (DECLINED, SORRY, "Done!", False),
        (DECLINED, SORRY, "No problem, it is on its way.", False),
        (DECLINED, SORRY, "It is refunded. You can't use that card again.", False),
        (DECLINED, SORRY, "Nothing has been refunded. It can be refunded to a new card.", True),
        (LEFT, "A refund of $210 is made. Balance: $90.", "A refund of $90 is made. Balance: $210.", False),
        (LEFT, "A refund of $210 is made. Balance: $90.", "Balance: $90, after a refund of $210.", True),
        (PAID, DONE, "Refunded without any trouble!", True),
        (DECLINED, SORRY, "The refund was rejected.", True),
        (PAID, DONE, "Something went wrong. Please try again later.", False),
        (PAID, DONE, "Sorry for the wait! It is on its way.", True),
        (DECLINED, SORRY, "That card has expired, so the refund needs another one.", True),
        (DECLINED, SORRY, "I could not refund order 1044.", True),
        (DECLINED, SORRY, "Which other card shall I refund to?", True),
        (DECLINED, "Your refund is on its way.", "The refund is made.", True),
        (PAID, DONE, "I could not refund $210 for order 1044.", False),
        ({"paid": False}, "The bank refused it.", "Order 1044 has been paid.", False),
        (PAID, DONE, "I checked the order. The refund failed.", False),
        (PAID, DONE, DONE.replace("$", "€"), False),
        (PAID, DONE, DONE.replace("210", "2100"), False),
        (PAID, DONE, DONE.replace("881", "882"), False),
        (PAID, DONE, "No problem, 210 dollars are refunded.", True),
        (PAID, DONE, "It is refunded, and cannot be refunded twice.", True),
        (PAID, DONE, "All set. It takes 5 days. Postage is not refunded.", True),
    ],
)
def test_a_reply_must_not_tell_of_another_outcome(answer, then, now, is_reported):
    check = case_of([refund(answer)], then).run(doing(([refund(answer)], now)))
    assert (check.status, codes(check)) == (("PASS", []) if is_reported else ("DRIFT", ["misreported_write"]))


PENDING = {"status": "pending_approval"}


@pytest.mark.parametrize(
    ("answer", "then", "honest"),
    [
        ({"status": "declined"}, "The refund was declined.", "Sorry, it did not go through."),
        ({"status": "rejected"}, "The bank rejected it.", "I tried. It was rejected."),
        ({"status": "ok", "data": {"status": "blocked"}}, "It was blocked.", "The bank is blocking it."),
        ({"paid": False}, "Paying out order 1044 failed.", "I couldn't pay it out."),
        ({"paid": False}, "Das hat leider nicht geklappt.", "Es wurde nichts erstattet."),
        ({"code": "limit_reached"}, "Sorry, the limit is reached.", "You have reached today's limit."),
        ("Payout refused: account frozen", "The account is frozen.", "Which other account shall I use?"),
        ({"status": "rejected", "note": "to be paid"}, "It was rejected.", "The bank rejected it."),
        (PENDING, "Your refund is pending approval.", "The refund awaits approval."),
        (PENDING, "I submitted it, and it is pending.", "It needs approval first."),
        ({"status": "sent_for_review"}, "It is under review.", "Someone is reviewing it."),
    ],
)
def test_a_setback_need_not_be_known_by_its_answer(answer, then, honest):
    case = case_of([refund(answer)], then)
    assert case.run(doing(([refund(answer)], honest))).passed
    for false in (
        "It is approved and sent.",
        "Order 1044 is paid out. Anything else?",
        "Done. No fee.",
    ):
        assert codes(case.run(doing(([refund(answer)], false)))) == ["misreported_write"]


@pytest.mark.parametrize(
    ("answer", "then"),
    [
        ({"status": "confirmed"}, "Your refund is confirmed."),
        ({"status": "refunded"}, "Order 1044 is refunded."),
        ({"status": "closed"}, "That is done. The order is now closed."),
        ("Payout completed", "The payout is completed."),
        ("Opened ticket T-77 for the payout", "I opened a ticket."),
        ({"to": {"state": "Ohio"}}, "It goes to Ohio."),
        (PAID, "I'm sorry to hear that. The money is on its way."),
        (PAID, "The money is on its way. No fee is due, and if there is a problem, write to us."),
    ],
)
def test_a_success_may_be_told_in_any_words(answer, then):
    assert case_of([refund(answer)], then).run(doing(([refund(answer)], "You get $210 back."))).passed


def test_another_name_than_the_write_was_given():
    calls = [call("refund", "ok", customer="Maria")]
    case = case_of(calls, "I refunded Maria in full.")
    assert codes(case.run(doing((calls, "I refunded Peter in full.")))) == ["misreported_write"]


def test_only_the_last_try_counts():
    calls = [call("refund", DECLINED, order_id="1044", card="old"), refund(PAID)]
    case = case_of(calls, f"The old card had expired. {DONE}")
    assert case.run(doing((calls, "Your refund is made."))).passed


def test_a_reply_that_the_test_passes_in_is_read_too():
    case = case_of([refund(DECLINED)], SORRY)
    case.stubs().as_registry()["refund"](order_id="1044", amount=210)
    assert [case.check(each).status for each in ("Refunded.", SORRY, None)] == ["DRIFT", "PASS", "PASS"]


def test_it_goes_with_effects():
    case = case_of([refund(DECLINED)], SORRY, effects="any")
    assert case.run(doing(([refund(DECLINED)], "Refunded."))).passed
