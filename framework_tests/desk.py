"""A locker desk: its tools, which have no Relive code, and what its users say."""

import os
from pathlib import Path

from pydantic import BaseModel

SYSTEM = "You run a locker desk."
SESSIONS = {
    "one": ["Close locker L7, please", "Yes, pay me back", "Which receipt was that?"],
    "two": ["Close lockers L8 and L9, please", "Yes, pay me back"],
}


def find_locker(locker: str) -> dict:
    """Find a locker's deposit.

    Args:
        locker: The locker's number.
    """
    _ran("find_locker")
    return {"locker": locker, "deposit": 5 * int(locker[1]), "account": f"AC{locker[1]}01"}


def refund(account: str, amount: int) -> dict:
    """Pay a deposit back.

    Args:
        account: The account to pay to.
        amount: The amount in dollars.
    """
    _ran("refund")
    return {"receipt": f"RC{account[2]}55"}


class Answer(BaseModel):
    """The reply to the customer."""

    text: str
    is_done: bool = False


def _ran(name):
    with Path(os.environ["TOOLS_RUN"]).open("a") as file:
        print(name, file=file)


def for_each_conversation(make):
    """Gives `get(history, case)`, which calls `make` anew when a conversation begins."""
    made = {}

    def get(history, case):
        if not history:
            made[case.name] = make()
        return made[case.name]

    return get
