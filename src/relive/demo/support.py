"""A support agent with a prompt and a model. The model is a script, so it runs offline."""

import json
import re
from typing import Any

from msgspec import Struct

import relive
from relive.capture.model_calls import ModelCall, begin_model_call
from relive.data.history import Message
from relive.messages.message import ToolCall, assistant_reply, calls_in, new_id

PROMPT = "You are a shop's support agent. Verify the customer, then refund what arrived broken."
_CUSTOMERS = ("ada", "ben", "cleo", "dev", "eva", "finn")
_TOTALS = {f"ORD-{2041 + 7 * number}": 25 + 15 * number for number in range(len(_CUSTOMERS))}

CONVERSATIONS = {
    f"refund-{name}": f"I am {name}@example.com, and order {order_id} arrived broken."
    for name, order_id in zip(_CUSTOMERS, _TOTALS, strict=True)
}


@relive.tool(writes=False)
def verify_customer(email: str) -> dict[str, Any]:
    return {"verified": email.partition("@")[0] in _CUSTOMERS}


@relive.tool(writes=False)
def find_order(order_id: str) -> dict[str, Any]:
    return {"id": order_id, "total": _TOTALS[order_id]}


@relive.tool(writes=True)
def pay_back(order_id: str, amount: float) -> dict[str, Any]:
    return {"order_id": order_id, "refunded": amount}


_TOOLS: dict[str, Any] = {"verify_customer": verify_customer, "find_order": find_order, "pay_back": pay_back}


class SupportAgent(Struct, frozen=True):
    prompt: str = PROMPT
    wording: str = "I have refunded ${refunded} for order {order_id}."
    steps: tuple[str, ...] = ("verify_customer", "find_order", "pay_back")
    """The tools that its model asks for, in order."""
    share: float = 1
    """How much of an order's total it refunds."""
    turns_strangers_away: bool = False

    def __call__(self, prompt: str) -> Any:
        messages: list[Message] = [
            {"role": "system", "content": self.prompt},
            {"role": "user", "content": prompt},
        ]
        while calls := calls_in(reply := self._ask_model(messages)):
            messages.append(reply)
            for call in calls:
                answer = _TOOLS[call.name](**call.input or {})
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(answer)})
        return reply["content"]

    def _ask_model(self, messages: list[Message]) -> Message:
        """A real agent needs none of this: Relive sees the calls of its client or framework."""
        call = begin_model_call("script", messages, {}) or ModelCall()
        if call.recorded is not None:
            return call.recorded
        call.finish(reply := self._script(messages))
        return reply

    def _script(self, messages: list[Message]) -> Message:
        answers = [json.loads(each["content"]) for each in messages if each["role"] == "tool"]
        known = {name: value for answer in answers for name, value in answer.items()}
        if self.turns_strangers_away and known.get("verified") is False:
            return assistant_reply("I could not verify you, so I cannot refund this order.", [])
        if "total" in known and "broken" not in messages[1]["content"]:
            return assistant_reply(f"It cost ${known['total']}.", [])
        if len(answers) == len(self.steps):
            return assistant_reply(self.wording.format(**known), [])
        email, order_id = re.findall(r"\S+@[\w.]+|ORD-\d+", messages[1]["content"])
        arguments: dict[str, dict[str, Any]] = {
            "verify_customer": {"email": email},
            "find_order": {"order_id": order_id},
            "pay_back": {"order_id": order_id, "amount": round(known.get("total", 0) * self.share)},
        }
        step = self.steps[len(answers)]
        return assistant_reply("", [ToolCall.new(new_id("call"), step, arguments[step])])


agent = SupportAgent()
agent_reworded = SupportAgent(
    wording="Sorry about that! ${refunded} for {order_id} is on its way back to you.",
    steps=("find_order", "verify_customer", "pay_back"),
)
agent_unverified = SupportAgent(steps=("find_order", "pay_back"))
