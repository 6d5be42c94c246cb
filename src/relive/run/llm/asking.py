"""Asking `llm` until its answer can be used."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from relive.data.hashing import hash_text
from relive.data.history import Message
from relive.data.text import text_of
from relive.run.cache import CACHE_FOLDER, read_cached, write_cached
from relive.run.llm.text import LlmError, UnusableError, answer_after_thoughts
from relive.values.exceptions import message_of

Answer = TypeVar("Answer")
LlmFunction = Callable[[list[Message]], Any]

_TRIES = 3


class LlmUsage(Struct):
    calls: int = 0
    retries: int = 0
    tokens: int = 0


class Llm:
    """`model` is a function, or a name at `url`. `call` runs the user's code apart from the agent's."""

    def __init__(
        self,
        model: LlmFunction | str,
        url: str | None,
        repeat: int,
        usage: LlmUsage,
        call: Callable[..., Any],
    ) -> None:
        self._model = model
        self._url = url
        self._usage = usage
        self._call = call
        self._repeat = repeat

    def ask(
        self,
        system: str,
        request: str,
        schema: dict[str, Any],
        read: Callable[[str], Answer],
        doubt: Callable[[Answer], str | None] = lambda _: None,
    ) -> Answer:
        """The texts must be redacted. `read` raises UnusableError, and only what it accepts is cached.

        `doubt` gives a reason to question a first answer. The model may then repeat it.
        """
        cached = self._cache_file(system, request, schema)
        if cached and (answer := read_cached(cached, str)) is not None:
            with suppress(UnusableError):
                return read(answer)
        problem, corrections = "", ""
        for number in range(_TRIES):
            self._usage.retries += number > 0
            # A bad answer is not shown again, because a small model would copy it.
            messages = [
                {"role": "system", "content": system},
                {"role": "user", "content": request + corrections},
            ]
            try:
                text, answered_by = self._complete(messages, schema)
                result = read(answer := answer_after_thoughts(text))
                if not number and (reason := doubt(result)):
                    raise UnusableError(reason)
            except UnusableError as error:
                problem = f"the last was refused: {error}"
                corrections += f"\n\nYour answer {number + 1} was refused: {error}. Answer again."
            except LlmError:
                raise
            except Exception as error:
                problem = f"it raised {type(error).__name__}: {message_of(error)}"
            else:
                # An alias, a router or a server that ignores the name may give another model tomorrow.
                if cached and answered_by in (None, self._model):
                    write_cached(cached, answer)
                return result
        raise LlmError(f"llm gave no usable answer in {_TRIES} tries; {problem}")

    def _cache_file(self, *request: object) -> Path | None:
        """One for each request, so that workers can share them."""
        folder = os.environ.get("RELIVE_LLM_CACHE") or CACHE_FOLDER
        # A function may call anything, so nothing shows whether it is still the one that gave an answer.
        if folder == "off" or not isinstance(self._model, str):
            return None
        # Each repeat has answers of its own, or repeats would hide how the model varies.
        key = [self._model, self._url, self._repeat, *request]
        return Path(folder, f"{hash_text(json.dumps(key))}.json")

    def _complete(self, messages: list[Message], schema: dict[str, Any]) -> tuple[str, Any]:
        """The text, and the name that the server gives its model."""
        from relive.run.llm.completion import check_prompt, finished_text, tokens_in

        self._usage.calls += 1
        if isinstance(self._model, str):
            from relive.run.llm.endpoint import KEY_VARIABLE, ChatEndpoint

            endpoint = ChatEndpoint(self._url or "", KEY_VARIABLE)
            body, reply = self._call(endpoint.ask, {"model": self._model, "messages": messages}, schema)
            self._usage.tokens += tokens_in(reply, "total_tokens")
            return self._call(endpoint.whole_text, body, reply), reply.get("model") or None
        reply = self._call(self._model, messages)
        reply = reply.model_dump(warnings=False) if hasattr(reply, "choices") else reply
        if isinstance(reply, dict) and reply.keys() & {"choices", "error"}:
            self._usage.tokens += tokens_in(reply, "total_tokens")
            check_prompt(reply, messages)
            return finished_text(reply), None
        if not isinstance(reply, str | dict):
            raise TypeError(
                f"llm returned a {type(reply).__name__}, and must return text or a chat completion"
            )
        return text_of(reply) or "", None
