"""A refund agent on a real model, which decides each call's arguments and writes the e-mail and the reply."""

import json
import os
import random

import openai

import relive

ITEMS = ("kettle", "lamp", "backpack", "teapot", "monitor", "scarf")
COMPLAINTS = ("came with a crack in it", "stopped working after a day", "is not the one that I ordered")
ORDERS = {
    f"K{4100 + 7 * number}": {"item": ITEMS[number % 6], "total": random.Random(number).randrange(12, 190)}
    for number in range(12)
}
PROMPTS = [
    f"The {order['item']} in order {name} {COMPLAINTS[number % 3]}. "
    f"Refund it and write to guest{number}@example.com."
    for number, (name, order) in enumerate(ORDERS.items())
]
TEXT = {"type": "string"}
STEPS = {
    "get_order": ("Look the order up.", {"order_id": {"type": "string", "pattern": "^K[0-9]{4}$"}}),
    "refund": (
        "Refund the order's total, and give the reason in a few words.",
        {"order_id": TEXT, "amount": {"type": "number"}, "reason": {"type": "string", "maxLength": 80}},
    ),
    "send_email": (
        "Confirm the refund to the customer in one sentence.",
        {"to": TEXT, "body": {"type": "string", "maxLength": 240}},
    ),
}


@relive.tool(writes=False)
def get_order(order_id):
    return {"order_id": order_id, **ORDERS[order_id]}


@relive.tool(writes=True)
def refund(order_id, amount, reason):
    return {"order_id": order_id, "refunded": amount}


@relive.tool(writes=True)
def send_email(to, body):
    return "sent"


def answer(prompt):
    client = openai.OpenAI(base_url=os.environ["SMALL_MODEL_URL"], api_key="none", timeout=1800)
    messages = [
        {"role": "system", "content": "You handle refunds for a shop."},
        {"role": "user", "content": prompt},
    ]

    def ask(instruction, **settings):
        messages.append({"role": "user", "content": instruction})
        reply = client.chat.completions.create(model="smol", messages=messages, temperature=0.7, **settings)
        messages.append({"role": "assistant", "content": reply.choices[0].message.content})
        return messages[-1]["content"]

    for tool in (get_order, refund, send_email):
        instruction, fields = STEPS[tool.__name__]
        schema = {
            "type": "object",
            "properties": fields,
            "required": [*fields],
            "additionalProperties": False,
        }
        shape = {"type": "json_schema", "json_schema": {"name": tool.__name__, "schema": schema}}
        arguments = json.loads(ask(f"{instruction} Answer in JSON.", response_format=shape, max_tokens=160))
        messages.append(
            {"role": "user", "content": f"{tool.__name__} answered: {json.dumps(tool(**arguments))}"}
        )
    return ask("Tell the customer what you did, in one short sentence.", max_tokens=40)
