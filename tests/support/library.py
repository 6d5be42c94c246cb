"""Chat logs of a library's agent, and a way to run a command in this process."""

import json

from click.testing import CliRunner

from relive.cli import main
from tests.support.chat_logs import answer, assistant, user


def session(name, request, *calls, reply="Done."):
    """Each call is a tool's name, its arguments and its answer."""
    messages = [user(request)]
    for number, (tool, arguments, output) in enumerate(calls):
        messages += [
            assistant(None, (f"c{number}", tool, json.dumps(arguments))),
            answer(f"c{number}", output),
        ]
    return {"id": name, "messages": [*messages, assistant(reply)]}


def look(loan):
    return ("get_loan", {"loan": loan}, json.dumps({"loan": loan, "fine": 12, "shelf": "QA76"}))


def lookup(number):
    reply = "The fine is $12, and the book goes on shelf QA76."
    return session(f"lookup-{number}", f"Any fine on L{number}7?", look(f"L{number}7"), reply=reply)


def renewal(number, output="renewed"):
    loan = f"L{number}7"
    renew = ("update_loan", {"loan": loan, "days": 14}, output)
    return session(
        f"renewal-{number}", f"Please renew {loan}.", look(loan), renew, reply=f"{loan} is renewed."
    )


def waiver(number):
    loan = f"L{number}7"
    return session(
        f"waiver-{number}", f"Drop the fine on {loan}.", look(loan), ("cancel_fine", {"loan": loan}, "ok")
    )


def run(*arguments, env=None):
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
