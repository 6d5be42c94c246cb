"""One request to an OpenAI-compatible endpoint."""

import json
import os
import time
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from relive.data.history import Message
from relive.data.text import text_of
from relive.remote.http_client import (
    ConnectError,
    HttpClient,
    NoReplyError,
    Reply,
    TimedOutError,
    basic_authorization,
)

KEY_VARIABLE = "RELIVE_LLM_KEY"
_PATH = "/chat/completions"
_LONGEST_PAUSE = 30
_PAUSES = (0.5, 2)
# A small model on a CPU takes minutes over a long conversation.
_ANSWER_SECONDS = 300
_CONNECT_SECONDS = 10


class EndpointError(Exception):
    """The endpoint gave no answer, and asking again would not help."""


@cache
def _client(url: str) -> HttpClient:
    """One for each endpoint, so that its connections are used again."""
    return HttpClient()


def complete(url: str, model: str, messages: list[Message], schema: dict[str, Any]) -> tuple[str, int]:
    """The answer's text, and the tokens that it took."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise EndpointError(f"{KEY_VARIABLE} holds characters that no key has")
    body = {"model": model, "messages": messages}
    shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
    response = _post(url, key, {**body, "response_format": shape})
    if response.status in (400, 422):
        # Not every server takes a schema. The prompt describes the answer too.
        response = _post(url, key, body)
    if not response.is_success:
        text = response.content.decode(errors="replace")
        said = " ".join((text.replace(key, "...") if key else text).split())[:200]
        hint = f"; check {KEY_VARIABLE}" if response.status in (401, 403) else ""
        raise EndpointError(f"the endpoint answered {response.status}: {said}{hint}")
    try:
        reply = json.loads(response.content)
        tokens = (reply.get("usage") or {}).get("total_tokens")
        return text_of(reply["choices"][0]["message"]["content"]) or "", tokens if type(tokens) is int else 0
    except (ValueError, LookupError, TypeError, AttributeError):
        raise EndpointError("the endpoint's answer is no chat completion; check its URL") from None


def _post(url: str, key: str, body: dict[str, Any]) -> Reply:
    base = urlsplit(url)
    login, _, host = base.netloc.rpartition("@")
    target = base._replace(netloc=host, path=base.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
    content, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
    if login or key:
        headers["Authorization"] = basic_authorization(login) if login else f"Bearer {key}"
    pauses = list(_PAUSES)
    while True:
        try:
            response = _client(url).send(
                "POST", target, content, headers, seconds=_ANSWER_SECONDS, connect_seconds=_CONNECT_SECONDS
            )
        except NoReplyError as error:
            if not pauses or isinstance(error, ConnectError | TimedOutError):
                raise EndpointError(f"no answer from {base.hostname}: {error}") from None
            asked = ""
        else:
            if not pauses or not (response.status == 429 or response.status >= 500):
                return response
            asked = response.headers.get("retry-after", "")
        pause = pauses.pop(0)
        time.sleep(min(float(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
