"""How a run is made."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from relive.model.errors import SuiteError
from relive.world.policy import Fallback, Local, MissPolicy, check_options

Assertion = Callable[[Any, Any, list[Any]], Any]


class RunOptions(Struct):
    miss_policy: MissPolicy = "error"
    local: Local | None = None
    fallback: Fallback | None = None
    concurrency: int = 1
    timeout_seconds: float | None = None
    repeat: int = 1
    model: str = "live"
    assertions: Assertion | Sequence[Assertion] = ()

    def __post_init__(self) -> None:
        check_options(self.miss_policy, self.local, self.model)
        for name in ("concurrency", "repeat"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise SuiteError(f"{name} is {value!r}; it must be a whole number from 1")
        if self.timeout_seconds is not None and not self.timeout_seconds > 0:
            raise SuiteError(f"timeout_seconds is {self.timeout_seconds!r}; it must be above 0, or None")
