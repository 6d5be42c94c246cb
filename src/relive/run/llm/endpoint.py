"""One request to an OpenAI-compatible endpoint."""

import json
import os
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from relive.data.history import Message
from relive.data.text import text_of
from relive.remote.http_client import ConnectError, HttpClient, Response, basic_authorization
from relive.remote.retries import Outcome, Retries
from relive.run.llm.text import LlmError

KEY_VARIABLE = "RELIVE_LLM_KEY"
NO_COMPLETION = "the endpoint's answer is no chat completion"
_PATH = "/chat/completions"
_RETRIES = Retries((0.5, 2), patience=60)
# A small model on a CPU takes minutes over a long conversation.
_ANSWER_SECONDS = 300
_CONNECT_SECONDS = 10

_client = HttpClient()


class ChatEndpoint:
    """With no `key`, each request reads one from `key_variable`, so that this object holds none."""

    def __init__(self, url: str, key_variable: str, key: str | None = None) -> None:
        self._url, self._key_variable, self._given_key = url, key_variable, key
        self._key_name = key_variable if key is None else "the key"

    @property
    def _key(self) -> str:
        return (
            os.environ.get(self._key_variable, "") if self._given_key is None else self._given_key
        ).strip()

    def _authorization(self) -> str | None:
        if not ((key := self._key).isascii() and key.isprintable()):
            raise LlmError(f"{self._key_name} holds characters that no key has")
        login = urlsplit(self._url).netloc.rpartition("@")[0]
        return basic_authorization(login) if login else f"Bearer {key}" if key else None

    def post(self, body: dict[str, Any]) -> Response:
        """The reply of the last try, whatever its status. Raises LlmError if there is none."""
        base = urlsplit(self._url)
        path = base.path.rstrip("/").removesuffix(_PATH) + _PATH
        target = base._replace(netloc=base.netloc.rpartition("@")[2], path=path).geturl()
        content, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
        if authorization := self._authorization():
            headers["Authorization"] = authorization
        send = partial(_client.send, "POST", target, content, headers, connect_seconds=_CONNECT_SECONDS)
        outcome = _RETRIES.run(lambda seconds: send(seconds=seconds), _ANSWER_SECONDS, _may_pass)
        if isinstance(outcome, Exception):
            raise LlmError(f"no answer from {base.hostname}: {outcome}")
        return outcome

    def refusal(self, response: Response) -> LlmError:
        hint = f"; check {self._key_name}" if response.status in (401, 403) else ""
        return LlmError(f"the endpoint answered {response.status}: {self.excerpt(response)}{hint}")

    def excerpt(self, response: Response) -> str:
        """The start of a reply, without the credentials that it may echo."""
        text = response.content.decode(errors="replace")
        sent = (self._authorization() or "").partition(" ")[2]
        for secret in filter(None, (self._key, sent, urlsplit(self._url).password)):
            text = text.replace(secret, "...")
        return " ".join(text.split())[:200]


def complete(url: str, model: str, messages: list[Message], schema: dict[str, Any]) -> tuple[str, int]:
    """The answer's text, and the tokens that it took."""
    endpoint, body = ChatEndpoint(url, KEY_VARIABLE), {"model": model, "messages": messages}
    shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
    response = endpoint.post({**body, "response_format": shape})
    if response.status in (400, 422):
        # Not every server takes a schema. The prompt describes the answer too.
        response = endpoint.post(body)
    if not response.is_success:
        raise endpoint.refusal(response)
    try:
        reply = json.loads(response.content)
        tokens = (reply.get("usage") or {}).get("total_tokens")
        return text_of(reply["choices"][0]["message"]["content"]) or "", tokens if type(tokens) is int else 0
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LlmError(f"{NO_COMPLETION}; check its URL") from None


def _may_pass(outcome: Outcome) -> bool:
    if isinstance(outcome, Response):
        return outcome.status == 429 or outcome.status >= 500
    return not isinstance(outcome, ConnectError)
