"""The providers' wire formats, to and from chat messages."""

import re
from collections.abc import Container

from relive.messages.apis.anthropic_hosted import AnthropicOnBedrock, AnthropicOnVertex
from relive.messages.apis.anthropic_messages import AnthropicMessages
from relive.messages.apis.api import Api
from relive.messages.apis.bedrock_converse import BedrockConverse
from relive.messages.apis.gemini import Gemini
from relive.messages.apis.openai_chat import OpenAIChat
from relive.messages.apis.openai_responses import OpenAIResponses

_APIS: tuple[Api, ...] = (
    OpenAIChat(),
    OpenAIResponses(),
    AnthropicMessages(),
    AnthropicOnVertex(),
    AnthropicOnBedrock(),
    Gemini(),
    BedrockConverse(),
)


def api_at(path: str) -> Api | None:
    return next((api for api in _APIS if re.search(f"({api.path})/?$", path)), None)


def api_named(name: str) -> Api | None:
    return next((api for api in _APIS if api.name == name), None)


def api_for_errors(headers: Container[str]) -> Api:
    """An API whose errors the sender of these headers can read."""
    if "anthropic-version" in headers:
        return AnthropicMessages()
    if "amz-sdk-request" in headers:
        return BedrockConverse()
    return Gemini() if "x-goog-api-client" in headers else OpenAIChat()
