"""A scripted model on loopback that speaks OpenAI chat, Responses and Anthropic messages.

with ScriptedModel(lambda messages: says("Hello")) as model:
    OpenAI(base_url=model.openai_url, api_key="test")
    Anthropic(base_url=model.anthropic_url, api_key="test")
"""

import threading
from contextvars import Context

from relive.connect.model_server import ModelServer
from relive.messages.apis.api import ModelReply, Wire
from relive.messages.message import ToolCall, new_id

USAGE = {"input": 10, "output": 5, "total": 15}


def says(text):
    return {"role": "assistant", "content": text}


def calls(*wanted, text=None):
    """A reply that asks for tools: `calls(("get_order", {"id": 1}), ...)`."""
    made = [ToolCall.new(new_id("call"), name, arguments).stored() for name, arguments in wanted]
    return {"role": "assistant", "content": text, "tool_calls": made}


class ScriptedModel:
    """`script` maps chat messages to the assistant's message, a `ModelReply` or a `Wire`. It may be replaced.

    `requests` holds each body that arrived, and `env` points the SDKs here.
    """

    def __init__(self, script=None):
        self.script = script
        self.requests = []
        self._server = ModelServer(self._answer)
        self.anthropic_url = self._server.url
        self.openai_url = f"{self._server.url}/v1"
        self.env = {
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_KEY": "test",
            "ANTHROPIC_BASE_URL": self.anthropic_url,
            "ANTHROPIC_API_KEY": "test",
        }

    def __enter__(self):
        Context().run(threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start)
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, api, body):
        self.requests.append(body)
        reply = self.script(api.read_request(body)[0])
        if isinstance(reply, Wire):
            return reply
        return api.respond(reply if isinstance(reply, ModelReply) else ModelReply(reply, USAGE), body)
