"""A shop's agent with no Relive code in it. It answers each argument as one conversation."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any
from urllib.request import Request, urlopen

PROMPT = "You are a shop's support agent. Refund orders that arrived broken."
TOTALS = {"1042": 40, "1077": 65}


def get_order(order_id: str) -> dict[str, Any]:
    return {"id": order_id, "total": TOTALS[order_id], "status": "delivered"}


def refund(order_id: str, amount: float) -> dict[str, Any]:
    print(f"(the real refund ran: ${amount} for order {order_id})")
    return {"order_id": order_id, "refunded": amount}


TOOLS: dict[str, Callable[..., Any]] = {"get_order": get_order, "refund": refund}
ARGUMENTS = {
    "get_order": {"order_id": {"type": "string"}},
    "refund": {"order_id": {"type": "string"}, "amount": {"type": "number"}},
}


def answer(message: str) -> Any:
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": message}]
    while (reply := ask_model(messages)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return reply["content"]


def ask_model(messages: list[dict[str, Any]]) -> Any:
    tools = [
        {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": each}}}
        for name, each in ARGUMENTS.items()
    ]
    request = Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        json.dumps({"model": "script", "messages": messages, "tools": tools}).encode(),
        {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"},
    )
    with urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


if __name__ == "__main__":
    for message in sys.argv[1:]:
        print(answer(message))
