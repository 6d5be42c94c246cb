"""A hotel agent on the real OpenAI client, and `relive accept` inside the test's own process."""

import contextlib
import json
import sys
import types
import uuid
from dataclasses import dataclass, field

import openai
from click.testing import CliRunner

import relive
from relive.authoring.pin import pin
from relive.cli import main
from tests.support.scripted_model import calls, says

PROMPT = "You run the front desk."
MESSAGES = ["Is booking {} confirmed?", "Please credit booking {}."]


def command(*arguments, input=None, **objects):
    """Each keyword is an option that takes MODULE:NAME, with its object."""
    sys.modules["under_test"] = module = types.ModuleType("under_test")
    vars(module).update(objects)
    options = [part for name in objects for part in (f"--{name}", f"under_test:{name}")]
    try:
        return CliRunner().invoke(main, [*map(str, arguments), *options], input, catch_exceptions=False)
    finally:
        del sys.modules["under_test"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Hotel:
    def __init__(self):
        self.credits, self.ran = {}, []

        @relive.tool(writes=False)
        def get_booking(booking_id: str) -> dict:
            self.ran.append("get_booking")
            return {"id": booking_id, "price": 120, "credited": self.credits.get(booking_id, 0)}

        @relive.tool(writes=False)
        def house_rules(topic: str) -> str:
            self.ran.append("house_rules")
            return f"Ask the manager about {topic}."

        @relive.tool(writes=True)
        def credit(booking_id: str, amount: int) -> dict:
            self.ran.append("credit")
            self.credits[booking_id] = self.credits.get(booking_id, 0) + amount
            return {"price": 120, "paid_back": amount, "receipt": uuid.uuid4().hex}

        @relive.tool(writes=True)
        def call_manager(booking_id: str) -> str:
            self.ran.append("call_manager")
            return "called"

        self.tools = {each.__name__: each for each in (get_booking, house_rules, credit, call_manager)}

    @contextlib.contextmanager
    def sandbox(self, case):
        real, self.credits = self.credits, {}
        ran, self.ran = self.ran, []
        yield relive.Sandbox(tools=self.tools, state=lambda: self.credits)
        self.credits, self.ran = real, ran


@dataclass
class Desk:
    """The agent, and the script of its model. `before` is what it calls ahead of a credit."""

    hotel: Hotel
    model: object
    prompt: str = PROMPT
    amount: int | None = 120
    before: list = field(default_factory=lambda: ["house_rules"])
    after: list = field(default_factory=lambda: ["get_booking"])
    closing: str = "Done."

    def __call__(self, prompt, history):
        self.model.script = self.script
        messages = [{"role": "system", "content": self.prompt}, *history, {"role": "user", "content": prompt}]
        tools = [{"type": "function", "function": {"name": name}} for name in self.hotel.tools]
        while True:
            reply = self.model.client.chat.completions.create(model="desk", messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                try:
                    answer = self.hotel.tools[call.function.name](**json.loads(call.function.arguments))
                except Exception as error:
                    answer = str(error)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(answer)})

    def script(self, messages):
        asked = max(number for number, each in enumerate(messages) if each["role"] == "user")
        words = messages[asked]["content"]
        booking = {"booking_id": next(word for word in words.strip("?.").split() if word.startswith("B-"))}
        arguments = {"house_rules": {"topic": "credit"}, "credit": {**booking, "amount": self.amount}}
        steps = ["get_booking"]
        if "credit" in words:
            steps = [*self.before, *(["credit"] if self.amount else []), *self.after]
        if steps := steps[(len(messages) - asked) // 2 :]:
            return calls((steps[0], arguments.get(steps[0], booking)))
        return says(self.closing if "credit" in words else "It is confirmed.")

    def record(self, name, messages, **options):
        history = []
        with relive.record(name, **options) as session:
            for message in messages:
                with session.turn(message) as turn:
                    turn.output = self(message, history)
                    session.checkpoint("answered", {"turns": len(history) // 2 + 1})
                history += [
                    {"role": "user", "content": message},
                    {"role": "assistant", "content": turn.output},
                ]
        self.hotel.credits.clear()
        self.hotel.ran.clear()
        return session.recording

    def pinned(self, folder):
        """Two cases with a credit, and one with only a question."""
        talks = {"anna": ("B-17", 2), "ben": ("B-23", 2), "question": ("B-31", 1)}
        pin(
            [
                self.record(name, [each.format(id) for each in MESSAGES[:n]])
                for name, (id, n) in talks.items()
            ],
            folder,
        )
        return folder


def connected(model):
    model.client = openai.OpenAI(base_url=model.openai_url, api_key="test", max_retries=0)
    return model
