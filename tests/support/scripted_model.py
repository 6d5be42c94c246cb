"""A scripted model on loopback that speaks the APIs of OpenAI, Anthropic, Gemini and Bedrock.

with ScriptedModel(lambda messages: says("Hello")) as model:
    OpenAI(base_url=model.openai_url, api_key="test")
    Anthropic(base_url=model.anthropic_url, api_key="test")
    genai.Client(api_key="test", http_options={"base_url": model.gemini_url})
    boto3.client("bedrock-runtime", endpoint_url=model.bedrock_url)  # with `model.env` set
"""

import threading
from contextvars import Context

from relive.connect.model_server import ModelServer
from relive.connect.proxy.environment import base_urls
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

    `requests` holds each body that arrived and `responses` what it got, and `env` points the SDKs here.
    """

    def __init__(self, script=None):
        self.script = script
        self.requests, self.responses = [], []
        self._server = ModelServer(self._answer)
        self.anthropic_url = self.gemini_url = self.bedrock_url = self._server.url
        self.openai_url = f"{self._server.url}/v1"
        self.env = {
            **base_urls(self._server.url),
            "OPENAI_API_KEY": "test",
            "ANTHROPIC_API_KEY": "test",
            "GOOGLE_API_KEY": "test",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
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
        if not isinstance(reply, Wire):
            reply = api.respond(reply if isinstance(reply, ModelReply) else ModelReply(reply, USAGE), body)
        self.responses.append(reply)
        return reply
