"""A script in place of the model of `my_app`, behind OpenAI's API on loopback."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from relive.connect.model_server import ModelServer
from relive.data.history import Message
from relive.messages.apis.api import Api, Body, ModelReply, Wire
from relive.messages.message import ToolCall, assistant_reply, new_id


@contextmanager
def scripted_provider() -> Iterator[dict[str, str]]:
    """The environment variables that lead a client to it."""
    with ModelServer(_answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "none", "no_proxy": "127.0.0.1"}
        finally:
            server.shutdown()


def _answer(api: Api, body: Body) -> Wire:
    return api.respond(ModelReply(_reply_to(body["messages"])), body)


def _reply_to(messages: list[Message]) -> Message:
    prompt, question, *rest = (each.get("content") or "" for each in messages)
    order_id = re.findall(r"\d+", question)[0]
    if not rest:
        return _call("get_order", order_id=order_id)
    answer = json.loads(rest[-1]) if rest[-1].startswith("{") else {}
    if "refunded" in answer:
        return assistant_reply(f"I have refunded ${answer['refunded']} for order {order_id}.", [])
    if "total" not in answer:
        return assistant_reply("Something went wrong.", [])
    if "broken" not in question:
        return assistant_reply(f"Order {order_id} cost ${answer['total']}.", [])
    share = 100 if "cents" in prompt else 0.8 if "80%" in prompt else 1
    return _call("refund", order_id=order_id, amount=round(answer["total"] * share))


def _call(name: str, **arguments: Any) -> Message:
    return assistant_reply("", [ToolCall.new(new_id("call"), name, arguments)])
