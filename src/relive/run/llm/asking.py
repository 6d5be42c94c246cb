"""Asking `llm` until its answer can be used."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import Struct

from relive.data.history import Message
from relive.data.text import text_of
from relive.run.llm.cache import CachedAnswer, fingerprint
from relive.run.llm.text import LlmError, UnusableError, without_thinking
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
        # Each repeat has answers of its own, or repeats would hide how the model varies.
        self._identity = [model if isinstance(model, str) else fingerprint(model), url, repeat]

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
        cached = CachedAnswer([*self._identity, system, request])
        if (answer := cached.read()) is not None:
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
                answer = without_thinking(self._complete(messages, schema))
                result = read(answer)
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
                cached.write(answer)
                return result
        raise LlmError(f"llm gave no usable answer in {_TRIES} tries; {problem}")

    def _complete(self, messages: list[Message], schema: dict[str, Any]) -> str:
        self._usage.calls += 1
        if not isinstance(self._model, str):
            answer = self._call(self._model, messages)
            if not isinstance(answer, str | dict):
                raise TypeError(f"llm returned a {type(answer).__name__}, and must return text")
            return text_of(answer) or ""
        from relive.run.llm.endpoint import complete

        text, tokens = self._call(complete, self._url, self._model, messages, schema)
        self._usage.tokens += tokens
        return str(text)
