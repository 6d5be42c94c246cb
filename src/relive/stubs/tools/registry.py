"""The stubs as a dict of functions."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

Answer = Callable[..., Any]
"""`Stubs.call`."""


class Registry(dict[str, Callable[..., Any]]):
    """Lists the known tools, and has a function for any other name too, so that its call is logged."""

    def __init__(self, answer: Answer, names: Iterable[str], *, awaitable: bool = False) -> None:
        self._answer = answer
        self._awaitable = awaitable
        for name in names:
            self[name] = self.__missing__(name)

    @property
    def aio(self) -> "Registry":
        """The same tools as coroutine functions."""
        return Registry(self._answer, self, awaitable=True)

    def __missing__(self, name: str) -> Callable[..., Any]:
        answer = partial(self._answer, awaited=True) if self._awaitable else self._answer

        def stub(arguments: Any = None, /, **named: Any) -> Any:
            if arguments is None:
                return answer(name, named)
            # Even a wrong shape reaches the log, so that an agent cannot swallow it unseen.
            table = arguments if isinstance(arguments, dict) else {"input": arguments}
            return answer(name, {**table, **named})

        if not self._awaitable:
            stub.__name__ = str(name)
            return stub

        async def async_stub(arguments: Any = None, /, **named: Any) -> Any:
            return await stub(arguments, **named)

        async_stub.__name__ = str(name)
        return async_stub

    def __contains__(self, name: object) -> bool:
        # An agent that asks first would otherwise skip the call, and its miss would go unseen.
        return isinstance(name, str)

    def __bool__(self) -> bool:
        # `tools or REAL_TOOLS` must not pick the real ones for a recording with no calls.
        return True

    def get(self, name: str, default: Any = None) -> Callable[..., Any]:
        return self[name]
