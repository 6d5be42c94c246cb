"""Anthropic's Messages API as Vertex AI and Amazon Bedrock serve it, with the model in the URL."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from urllib.parse import unquote

from relive.messages.apis.anthropic_messages import AnthropicMessages
from relive.messages.apis.api import Body, is_error, without
from relive.messages.apis.bedrock import BedrockApi


class AnthropicOnVertex(AnthropicMessages):
    path = r"/models/(?!count-tokens:)[^/]+:(streamR|r)awPredict"

    def addressed(self, body: Body, path: str, query: str) -> Body:
        model = path.rpartition("/models/")[2].rpartition(":")[0]
        return _anthropics(body) | {"model": unquote(model)}

    def sendable(self, request: Body) -> Body:
        return without(request, "model")


class AnthropicOnBedrock(BedrockApi, AnthropicMessages):
    path = r"/model/.+/invoke(-with-response-stream)?"

    def addressed(self, body: Body, path: str, query: str) -> Body:
        return super().addressed(_anthropics(body), path, query)

    def frame(self, events: Iterator[Body]) -> bytes:
        return super().frame(event if is_error(event) else _chunk(event) for event in events)

    def events_in(self, stream: bytes) -> list[Body]:
        events = super().events_in(stream)
        return [json.loads(b64decode(each["bytes"])) if each["type"] == "chunk" else each for each in events]


def _anthropics(body: Body) -> Body:
    """Other vendors' models have the same paths, and bodies of their own."""
    if "anthropic_version" not in body:
        raise ValueError("it has no anthropic_version")
    return body


def _chunk(event: Body) -> Body:
    return {"type": "chunk", "bytes": b64encode(json.dumps(event).encode()).decode()}
