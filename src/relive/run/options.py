"""How a run is made."""

from collections.abc import Sequence

from relive.model.errors import SuiteError
from relive.run.assertions import Assertion
from relive.world.sandbox.sandbox import OpenSandbox
from relive.world.tools.sources import StubOptions


class RunOptions(StubOptions, kw_only=True):
    concurrency: int = 1
    timeout_seconds: float | None = None
    repeat: int = 1
    assertions: Assertion | Sequence[Assertion] = ()
    sandbox: OpenSandbox | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("concurrency", "repeat"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise SuiteError(f"{name} is {value!r}; it must be a whole number from 1")
        if self.timeout_seconds is not None and not self.timeout_seconds > 0:
            raise SuiteError(f"timeout_seconds is {self.timeout_seconds!r}; it must be above 0, or None")
