"""`relive.Sandbox`: what the user's sandbox function yields."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from relive.capture.framework_tools import is_tool
from relive.data.errors import SuiteError


class Sandbox(Struct):
    """Real tools on a disposable copy of the data. `state` returns that data, for `effects = "state"`."""

    tools: Mapping[str, Any]
    """Functions, or the tool objects of a framework."""
    state: Callable[[], Any] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.tools, Mapping) and all(map(is_tool, self.tools.values()))):
            raise SuiteError('a Sandbox\'s tools must map names to functions, like {"refund": refund}')
        if self.state is not None and not callable(self.state):
            raise SuiteError(
                "a Sandbox's state must be a function that returns the data, like lambda: dump(db)"
            )


OpenSandbox = Callable[[Any], Any]
"""Takes the case, and gives a context manager, sync or async, that yields a fresh `Sandbox`."""
