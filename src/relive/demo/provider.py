"""A script in place of the model of `my_app`, behind OpenAI's API on loopback."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from relive.messages.message import new_id


@contextmanager
def scripted_provider() -> Iterator[dict[str, str]]:
    """The environment variables that lead a client to it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/v1"
            yield {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "no_proxy": "127.0.0.1"}
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"role": "assistant", **_reply_to(request["messages"])}
        reason = "tool_calls" if "tool_calls" in reply else "stop"
        choices = [{"index": 0, "message": reply, "finish_reason": reason}]
        completion = {"id": new_id("chatcmpl"), "object": "chat.completion", "choices": choices}
        body = json.dumps({**completion, "model": request["model"], "created": 0}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


def _reply_to(messages: list[dict[str, Any]]) -> dict[str, Any]:
    prompt, question, *rest = (each.get("content") or "" for each in messages)
    order_id = re.findall(r"\d+", question)[0]
    if not rest:
        return _call("get_order", order_id=order_id)
    answer = json.loads(rest[-1]) if rest[-1].startswith("{") else {}
    if "refunded" in answer:
        return {"content": f"I have refunded ${answer['refunded']} for order {order_id}."}
    if "total" not in answer:
        return {"content": "Something went wrong."}
    if "broken" not in question:
        return {"content": f"Order {order_id} cost ${answer['total']}."}
    share = 100 if "cents" in prompt else 0.8 if "80%" in prompt else 1
    return _call("refund", order_id=order_id, amount=round(answer["total"] * share))


def _call(name: str, **arguments: Any) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": new_id("call"), "type": "function", "function": function}]}
