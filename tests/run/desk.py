"""A hotel desk: one recorded conversation, agents that vary it, and a scripted `llm`."""

import json

from relive import Recording, ReplayCase, Turn
from tests.support.sessions import WRITE, call

ASK, DONE = "Which booking is it?", "Booking HB-4471 is cancelled, and 180 euros go back."


def recording():
    cancel = call("cancel", {"refund": 180, "card": "visa_7731"}, booking="HB-4471")
    cancel.id = "call-1"
    return Recording(
        "desk",
        traces=[
            Turn("a", input="Cancel my room.", output=ASK, start_time="2024-03-01T09:00:00Z"),
            Turn(
                "b",
                input="It is HB-4471.",
                output=DONE,
                start_time="2024-03-02T09:00:00Z",
                observations=[cancel],
            ),
        ],
    )


def desk(**keys):
    return ReplayCase.from_recording(recording(), effects="same", tools={"cancel": WRITE}, **keys)


def unchanged(prompt, tools):
    if "HB-" not in prompt:
        return ASK
    tools["cancel"](booking="HB-4471")
    return DONE


def careful(prompt, tools):
    """It asks one more question than the recording."""
    if prompt.lower().startswith("yes"):
        tools["cancel"](booking="HB-4471")
        return "It is cancelled."
    return "Shall I go ahead?" if "HB-" in prompt else ASK


def agreeing(case, history):
    return {ASK: case.prompts[1], "Shall I go ahead?": "Yes."}.get(history[-1]["content"])


class Scripted:
    """Gives its answers in turn, and then the last one for good."""

    def __init__(self, *answers):
        self.answers, self.requests = list(answers), []

    def __call__(self, messages):
        answer = self.answers[min(len(self.requests), len(self.answers) - 1)]
        self.requests.append(messages[-1]["content"])
        if isinstance(answer, BaseException):
            raise answer
        return answer if isinstance(answer, str) else json.dumps(answer)


def obliging(messages):
    """Plays the user of `careful`, and finds every statement true."""
    request = messages[-1]["content"]
    if "The statement" in request:
        return '{"reason": "It does.", "verdict": true}'
    return '{"action": "end"}' if "It is cancelled" in request else '{"action": "say", "message": "Yes."}'


def length(output):
    return len(output)
