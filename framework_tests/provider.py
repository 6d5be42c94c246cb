"""A model provider on loopback that refuses what the real ones refuse, since Relive writes requests too."""

import hashlib
import hmac
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from urllib.parse import quote, urlsplit

from relive.connect.proxy.environment import base_urls
from relive.messages.apis import api_at
from relive.messages.apis.api import ModelReply

KEY = "not-a-real-key"
SIGNATURE = "c2lnbmVkIQ=="
USAGE = {"input": 10, "output": 5, "total": 15}


class Provider(ThreadingHTTPServer):
    """`script(messages, settings)` gives the reply. `refused` says why each request was turned down."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = None
        self.connections, self.requests, self.refused = 0, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AWS_ACCESS_KEY_ID")
        self.env = base_urls(self.url) | dict.fromkeys([*keys, "AWS_SECRET_ACCESS_KEY"], KEY)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def start_over(self, script):
        self.script, self.connections, self.requests, self.refused = script, 0, [], []


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.server.connections += 1
        super().setup()

    def do_POST(self):
        url, content = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"]))
        api = api_at(url.path)
        try:
            if api.name == "converse":
                _check_signature(url.path, self.headers, content)
            body = api.addressed(json.loads(content), url.path, url.query)
            _CHECKS[api.name](body)
            messages, settings = api.read_request(body)
            self.server.requests.append(messages)
            reply = api.write_reply(ModelReply(self.server.script(messages, settings), USAGE), body)
            wire = api.deliver(_signed(api.name, reply, body), body)
        except AssertionError as error:
            self.server.refused.append(str(error))
            wire = api.refuse(400, str(error), "invalid_request")
        self.send_response(wire.status)
        for name, value in (wire.headers | {"content-length": len(wire.content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(wire.content)

    def log_message(self, *_):
        pass


def _signed(api, reply, request):
    """As from a model that thinks. Gemini signs the first call of a reply, and gives no call an id."""
    if api == "generateContent":
        calls = [each for each in reply["candidates"][0]["content"]["parts"] if "functionCall" in each]
        for place, part in enumerate(calls):
            del part["functionCall"]["id"]
            part.update({} if place else {"thoughtSignature": SIGNATURE})
    elif api == "messages" and "thinking" in request:
        reply["content"].insert(0, {"type": "thinking", "thinking": "Let me see.", "signature": SIGNATURE})
    return reply


def _check_pairs(steps, *, has_ids=True):
    """Each step is the ids that a message answers, and those that it asks for."""
    waiting, every = [], []
    for answered, asked in [*steps, ([], [])]:
        assert sorted(answered) == sorted(waiting), f"the calls {waiting} got the answers {answered}"
        waiting, every = asked, every + asked
    assert not has_ids or len(every) == len(set(every)), "two calls have one id"


def _check_chat(body):
    steps, answered = [], []
    for message in body["messages"]:
        if message["role"] == "tool":
            answered.append(message["tool_call_id"])
        else:
            assert message.get("tool_calls") != [], "tool_calls is empty"
            steps.append((answered, [each["id"] for each in message.get("tool_calls") or ()]))
            answered = []
    _check_pairs([*steps, (answered, [])])


def _check_responses(body):
    items = body["input"] if isinstance(body["input"], list) else []
    asked, answered = (
        [each["call_id"] for each in items if each.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    _check_pairs([([], asked), (answered, [])])


def _check_anthropic(body):
    steps = []
    for message in body["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        answered = [each["tool_use_id"] for each in blocks if each["type"] == "tool_result"]
        asked = [each["id"] for each in blocks if each["type"] == "tool_use"]
        if asked and "thinking" in body and message is body["messages"][-2]:
            assert blocks[0].get("signature") == SIGNATURE, "a call came back without its thinking"
        steps.append((answered, asked))
    _check_pairs(steps)


def _check_gemini(body):
    steps = []
    for content in body["contents"]:
        assert content["parts"], "a content has no parts"
        answered, asked = (
            [part[key] for part in content["parts"] for key in keys if key in part]
            for keys in (("functionResponse", "function_response"), ("functionCall", "function_call"))
        )
        if asked:
            first = next(part for part in content["parts"] if asked[0] in part.values())
            assert SIGNATURE in first.values(), "a call came back without its thought signature"
        steps.append(([each["name"] for each in answered], [each["name"] for each in asked]))
    _check_pairs(steps, has_ids=False)


def _check_converse(body):
    roles = [each["role"] for each in body["messages"]]
    # Claude joins the messages of one role.
    alternate = "claude" in body["model"] or all(one != other for one, other in pairwise(roles))
    assert roles[0] == "user" and alternate, "roles must alternate"
    steps = []
    for message in body["messages"]:
        assert all(each.get("text", "x").strip() for each in message["content"]), "a text is blank"
        answered, asked = (
            [each[kind]["toolUseId"] for each in message["content"] if kind in each]
            for kind in ("toolResult", "toolUse")
        )
        assert "toolConfig" in body or not asked, "calls need a toolConfig"
        steps.append((answered, asked))
    _check_pairs(steps)


def _check_signature(path, headers, content):
    """AWS's Signature Version 4."""
    found = re.search(
        r"Credential=[^/]+/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)", headers["Authorization"]
    )
    scope, names, signature = found.groups()
    lines = [f"{name}:{' '.join((headers[name] or '').split())}" for name in names.split(";")]
    request = "\n".join(["POST", quote(path), "", *lines, "", names, hashlib.sha256(content).hexdigest()])
    text = ["AWS4-HMAC-SHA256", headers["X-Amz-Date"], scope, hashlib.sha256(request.encode()).hexdigest()]
    key = f"AWS4{KEY}".encode()
    for part in [*scope.split("/"), "\n".join(text)]:
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature, "the signature does not fit the request"


_CHECKS = {
    "chat.completions": _check_chat,
    "responses": _check_responses,
    "messages": _check_anthropic,
    "generateContent": _check_gemini,
    "converse": _check_converse,
}
