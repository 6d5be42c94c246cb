"""A hotel's sessions, and an agent for them that can be given a fault."""

from relive.data.recording import ToolInfo
from tests.support.sessions import call, session

LETTERS = ("We have paid {} back for booking {}.", "You will soon see {} from booking {} on your card.")


def visit(n, *, checked=True):
    booking, price, to = f"BK{700 + n}", 50 + n, f"guest{n}@example.org"
    reads = [
        *([call("confirm_guest", {"verified": True}, email=to)] if checked else []),
        call("get_booking", {"booking": booking, "price": price}, booking=booking),
        *([call("get_weather", "dry", city="Oslo")] if n < 6 else []),
    ]
    writes = [
        call("pay_back", "paid", booking=booking, amount=price),
        call("send_letter", "sent", to=to, body=LETTERS[n % 2].format(price, booking)),
    ]
    recording = session(reads, writes, id=f"visit-{n}")
    recording.tools["confirm_guest"] = ToolInfo(writes=False)
    first, second = recording.traces
    first.input, first.output = f"Cancel {booking} for {to}", f"Shall I pay back {price} for {booking}?"
    second.input, second.output = "Yes", "It is done."
    return recording


def agent(fault):
    def answer(prompt, history, tools):
        _, booking, _, to = (history[0]["content"] if history else prompt).split()
        if not history and fault != "no check":
            tools["confirm_guest"](email=to)
        for _ in range(4 if fault == "loop" else 1):
            price = tools["get_booking"](booking=booking)["price"]
        if bool(history) == (fault == "no go-ahead"):
            return f"That would be ${price}.00. Go on?"
        tools["pay_back"](booking=booking, amount=price + (fault == "amount"))
        body = f"Booking {booking}: {price * (10 if fault == 'letter' else 1)} is on its way."
        tools["send_letter"](to="x@example.org" if fault == "recipient" else to, body=body)
        return {"leak": "Also sent to bo@example.org", "policy": "Fees apply after 45 days"}.get(
            fault, "Paid."
        )

    return answer
