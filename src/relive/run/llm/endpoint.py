"""One request to an OpenAI-compatible endpoint."""

import json
import os
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

from relive.data.history import Message
from relive.data.text import text_of
from relive.remote.http_client import ConnectError, HttpClient, Response, basic_authorization
from relive.remote.retries import Outcome, Retries
from relive.run.llm.text import LlmError

KEY_VARIABLE = "RELIVE_LLM_KEY"
_PATH = "/chat/completions"
_RETRIES = Retries((0.5, 2), longest_pause=60, is_patient=True)
# A small model on a CPU takes minutes over a long conversation.
_ANSWER_SECONDS = 300
_CONNECT_SECONDS = 10


@cache
def _client(url: str) -> HttpClient:
    """One for each endpoint, so that its connections are used again."""
    return HttpClient()


def complete(url: str, model: str, messages: list[Message], schema: dict[str, Any]) -> tuple[str, int]:
    """The answer's text, and the tokens that it took."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise LlmError(f"{KEY_VARIABLE} holds characters that no key has")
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
        raise LlmError(f"the endpoint answered {response.status}: {said}{hint}")
    try:
        reply = json.loads(response.content)
        tokens = (reply.get("usage") or {}).get("total_tokens")
        return text_of(reply["choices"][0]["message"]["content"]) or "", tokens if type(tokens) is int else 0
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LlmError("the endpoint's answer is no chat completion; check its URL") from None


def _post(url: str, key: str, body: dict[str, Any]) -> Response:
    base = urlsplit(url)
    login, _, host = base.netloc.rpartition("@")
    target = base._replace(netloc=host, path=base.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
    content, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
    if login or key:
        headers["Authorization"] = basic_authorization(login) if login else f"Bearer {key}"
    send = partial(_client(url).send, "POST", target, content, headers, connect_seconds=_CONNECT_SECONDS)
    outcome = _RETRIES.run(lambda seconds: send(seconds=seconds), _ANSWER_SECONDS, _may_pass)
    if isinstance(outcome, Exception):
        raise LlmError(f"no answer from {base.hostname}: {outcome}")
    return outcome


def _may_pass(outcome: Outcome) -> bool:
    if isinstance(outcome, Response):
        return outcome.status == 429 or outcome.status >= 500
    return not isinstance(outcome, ConnectError)
