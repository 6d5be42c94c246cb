"""One request to an OpenAI-compatible endpoint."""

import json
import os
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from relive.remote.http_client import ConnectError, HttpClient, Response, basic_authorization
from relive.remote.retries import Outcome, Retries
from relive.run.llm.completion import (
    NO_COMPLETION,
    check_prompt,
    finished_text,
    may_fill_context,
    prompt_was_cut,
    tokens_in,
)
from relive.run.llm.text import LlmError

KEY_VARIABLE = "RELIVE_LLM_KEY"
_ONE_MORE_MESSAGE = {"role": "user", "content": "Reply with one word."}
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
        return self._shown(response.content.decode(errors="replace"))

    def _shown(self, text: str) -> str:
        """The start of a text, without the credentials that it may echo."""
        sent = (self._authorization() or "").partition(" ")[2]
        for secret in filter(None, (self._key, sent, urlsplit(self._url).password)):
            text = text.replace(secret, "...")
        return " ".join(text.split())[:200]

    def ask(self, body: dict[str, Any], schema: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """The request that the server took, and its reply."""
        shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        response = self.post(sent := {**body, "response_format": shape})
        if response.status in (400, 422):
            # Not every server takes a schema. The prompt describes the answer too.
            response = self.post(sent := body)
        return sent, self.reply_in(response)

    def reply_in(self, response: Response) -> Any:
        if not response.is_success:
            raise self.refusal(response)
        try:
            reply = json.loads(response.content)
        except (ValueError, RecursionError):
            raise LlmError(f"{NO_COMPLETION}: {self.excerpt(response)}; check its URL") from None
        # Gemini puts its error in a list.
        return reply[0] if type(reply) is list and len(reply) == 1 else reply

    def whole_text(self, body: dict[str, Any], reply: Any) -> str:
        """Raises LlmError unless the model read all of the request and finished its answer."""
        messages, read = body["messages"], tokens_in(reply, "prompt_tokens")
        try:
            text = finished_text(reply)
        except LlmError as error:
            raise LlmError(self._shown(str(error))) from None
        check_prompt(reply, messages)
        if may_fill_context(read, messages):
            longer = self.reply_in(self.post({**body, "messages": [*messages, _ONE_MORE_MESSAGE]}))
            if tokens_in(longer, "prompt_tokens") <= read:
                raise prompt_was_cut(read)
        return text


def _may_pass(outcome: Outcome) -> bool:
    if isinstance(outcome, Response):
        return outcome.status == 429 or outcome.status >= 500
    return not isinstance(outcome, ConnectError)
