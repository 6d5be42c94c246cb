"""Chat logs of a shop, and a scripted model that serves it."""

import json

import relive
from relive.formats.chats.chat_log import from_chat
from tests.support.scripted_model import calls, says

PROMPT = "You handle refunds."
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties}
    function = {"name": name, "description": f"Does {name}.", "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = [tool("get_order", id=TEXT), tool("refund", id=TEXT, amount=NUMBER), tool("close_account")]


def user(text):
    return {"role": "user", "content": text}


def answered(name, arguments, answer):
    asking = calls((name, arguments))
    return [asking, {"role": "tool", "tool_call_id": asking["tool_calls"][0]["id"], "content": answer}]


def log(order="A1", **more):
    messages = [
        {"role": "system", "content": PROMPT},
        user(f"Where is {order}?"),
        *answered("get_order", {"id": order}, '{"total": 40}'),
        says("It is lost."),
        user("Refund it"),
        *answered("refund", {"id": order, "amount": 40}, "done"),
        says("I refunded 40."),
    ]
    return {"id": order, "messages": messages, "tools": TOOLS} | more


def case(document=None, **keys):
    recording = document if isinstance(document, relive.Recording) else from_chat(document or log())
    tools = {"get_order": {"writes": False}, "refund": {"writes": True}}
    return relive.ReplayCase.from_recording(recording, **{"effects": "same", "tools": tools} | keys)


def clerk(messages, factor=1):
    """It takes the amount from the earlier turn's tool answer."""
    asked = [each["content"] for each in messages if each["role"] == "user"]
    order, is_answer = asked[0].split()[-1].rstrip("?"), messages[-1]["role"] == "tool"
    if "Refund" not in asked[-1]:
        return says("It is lost.") if is_answer else calls(("get_order", {"id": order}))
    total = json.loads(next(each for each in messages if each["role"] == "tool")["content"])["total"]
    return says("I refunded 40.") if is_answer else calls(("refund", {"id": order, "amount": total * factor}))


def codes(check):
    return [finding.code for finding in check.findings]
