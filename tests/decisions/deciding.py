"""What the tests of decisions share."""

import json
from functools import cache

import openai

import relive
from tests.connect.frameworks.shop import record
from tests.support.scripted_model import says

__all__ = ["ask", "by_prompt", "case_of", "found", "record"]


def case_of(recording, **keys):
    return relive.ReplayCase.from_recording(recording, **{"decisions": "same", **keys})


def found(check):
    """The status, and the codes that gave it."""
    return check.status, *(each.code for each in check.findings if each.status)


@cache
def client():
    return openai.OpenAI(max_retries=0)


def ask(instructions, message, *more):
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": message}, *more]
    return client().chat.completions.create(model="m", messages=messages).choices[0].message.content


def by_prompt(**replies):
    """A model that replies by the last word of its instructions: a message, a text, or a value as JSON."""

    def script(messages):
        reply = replies[messages[0]["content"].split()[-1].strip(".")]
        reply = reply(messages) if callable(reply) else reply
        if isinstance(reply, dict) and "role" in reply:
            return reply
        return says(reply if isinstance(reply, str) else json.dumps(reply))

    return script
