"""One request to an OpenAI-compatible endpoint."""

import os
import time
from functools import cache
from typing import Any

import httpx

from relive.model.history import Message
from relive.model.text import text_of

KEY_VARIABLE = "RELIVE_LLM_KEY"
_PATH = "/chat/completions"
_LONGEST_PAUSE = 30
_PAUSES = (0.5, 2)


class EndpointError(Exception):
    """The endpoint gave no answer, and asking again would not help."""


@cache
def _client() -> httpx.Client:
    # A small model on a CPU takes minutes over a long conversation.
    return httpx.Client(timeout=httpx.Timeout(300, connect=10), limits=httpx.Limits(max_connections=None))


def complete(url: str, model: str, messages: list[Message], schema: dict[str, Any]) -> tuple[str, int]:
    """The answer's text, and the tokens that it took."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise EndpointError(f"{KEY_VARIABLE} holds characters that no key has")
    body = {"model": model, "messages": messages}
    shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
    response = _post(url, key, {**body, "response_format": shape})
    if response.status_code in (400, 422):
        # Not every server takes a schema. The prompt describes the answer too.
        response = _post(url, key, body)
    if not response.is_success:
        said = " ".join((response.text.replace(key, "...") if key else response.text).split())[:200]
        hint = f"; check {KEY_VARIABLE}" if response.status_code in (401, 403) else ""
        raise EndpointError(f"the endpoint answered {response.status_code}: {said}{hint}")
    try:
        reply = response.json()
        tokens = (reply.get("usage") or {}).get("total_tokens")
        return text_of(reply["choices"][0]["message"]["content"]) or "", tokens if type(tokens) is int else 0
    except (ValueError, LookupError, TypeError, AttributeError):
        raise EndpointError("the endpoint's answer is no chat completion; check its URL") from None


def _post(url: str, key: str, body: dict[str, Any]) -> httpx.Response:
    base = httpx.URL(url)
    target = base.copy_with(path=base.path.rstrip("/").removesuffix(_PATH) + _PATH)
    pauses = list(_PAUSES)
    while True:
        try:
            response = _client().post(
                target, json=body, headers={"authorization": f"Bearer {key}"} if key else {}
            )
        except httpx.HTTPError as error:
            if not pauses or isinstance(error, httpx.ConnectError | httpx.TimeoutException):
                raise EndpointError(f"no answer from {base.host}: {error or type(error).__name__}") from None
            asked = ""
        else:
            if not pauses or not (response.status_code == 429 or response.is_server_error):
                return response
            asked = response.headers.get("retry-after", "")
        pause = pauses.pop(0)
        time.sleep(min(float(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
