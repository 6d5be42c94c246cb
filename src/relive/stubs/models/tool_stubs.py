"""What the model's side of a replay needs of the stubs, which hold it."""

from collections.abc import Callable
from typing import Any, Protocol

from relive.capture.scope import RunningReplay
from relive.data.calls import Call
from relive.data.findings import Finding
from relive.stubs.models.recorded import RecordedModel
from relive.stubs.tools.recorded import RecordedWorld
from relive.verdict.wording import Wording


class ToolStubs(RunningReplay, Protocol):
    world: RecordedWorld
    log: list[Call]
    steered_names: set[str]
    agents_own: set[str]
    in_process: bool
    if_crashed: list[Finding]

    @property
    def recorded_model(self) -> RecordedModel: ...

    def call_at_model(self, name: str, arguments: dict[str, Any]) -> tuple[Call, Callable[[], Any]]: ...

    def wording(self) -> Wording: ...
