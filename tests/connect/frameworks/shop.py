"""The tools and the model that the framework tests share."""

import asyncio
import json
from dataclasses import dataclass
from datetime import date

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel

import relive
from tests.support.scripted_model import calls, says

GET = ("get_order", {"order_id": "7"})
STOCK = ("get_stock", {"item": "hat"})
REFUND = ("refund", {"order_id": "7", "amount": 40})

either_model = pytest.mark.parametrize("mode", ["live", "recorded"])


class Order(BaseModel):
    id: str
    placed: date


@dataclass
class Parcel:
    weight: float


class Shop:
    """`ran` lists the real calls."""

    def __init__(self):
        self.ran = ran = []

        def get_order(order_id: str, verbose: bool = False) -> Order:
            """Look up an order."""
            ran.append("get_order")
            if order_id == "0":
                raise LookupError("no order 0")
            return Order(id=order_id, placed=date(2025, 1, 2))

        async def get_stock(item: str) -> dict:
            """Count an item."""
            await asyncio.sleep(0)
            ran.append("get_stock")
            return {"item": item, "count": 3}

        def get_parcel(order_id: str):
            """Weigh a parcel."""
            ran.append("get_parcel")
            return Parcel(1.5)

        @relive.tool(writes=True)
        def refund(order_id: str, amount: float) -> str:
            """Pay money back."""
            ran.append("refund")
            return f"refunded {amount}"

        self.get_order, self.get_stock, self.get_parcel, self.refund = (
            get_order,
            get_stock,
            get_parcel,
            refund,
        )
        self.tools = [get_order, get_stock, get_parcel, refund]


class Spans:
    def __init__(self):
        self.provider, self._exporter = TracerProvider(), InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    def write(self, path):
        """The spans since the last time, as OTLP."""
        path.write_bytes(encode_spans(self._exporter.get_finished_spans()).SerializeToString())
        self._exporter.clear()
        return path


def ask(*steps):
    """A prompt that tells the clerk what to call. A step is one call, or a list of parallel ones."""
    return json.dumps([step if isinstance(step, list) else [step] for step in steps])


def clerk(messages, steps=None):
    """Makes the calls that the user's message lists, then reads out what they gave."""
    start = max(place for place, message in enumerate(messages) if message["role"] == "user")
    steps = json.loads(steps or messages[start]["content"])
    done = sum(bool(message.get("tool_calls")) for message in messages[start:])
    if done < len(steps):
        return calls(*steps[done])
    return says("Done: " + " | ".join(each["content"] for each in messages[start:] if each["role"] == "tool"))


def instead(*steps):
    """A model that has changed its mind."""
    return lambda messages: clerk(messages, ask(*steps))


def record(run, *prompts):
    with relive.record("shop") as session:
        for prompt in prompts:
            with session.turn(prompt) as turn:
                turn.output = run(prompt)
    return session.recording


def replay(recording, run, *, keys=None, **options):
    case = relive.ReplayCase.from_recording(
        recording, **{"effects": "same", "output_exact": True, **(keys or {})}
    )
    return relive.ReplaySuite([case]).run(lambda prompt: run(prompt), **options).results[case.name]


def names(recording):
    return [call.name for call in recording.tool_calls()]


def chat_log(recording, folder):
    """The conversation of the last model call, as a session that was imported from a log."""
    last = recording.generations()[-1]
    (log := folder / "chat.json").write_text(json.dumps({"messages": [*last.input, last.output]}))
    return next(relive.import_sessions(log))
