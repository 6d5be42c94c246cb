"""One call of a framework's tool, on its way to the recorder or the stubs."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import Any

from msgspec import UNSET

from relive.capture.framework_tools import call_context
from relive.capture.live_tool import DECLARED, LiveTool
from relive.capture.scope import narrowed
from relive.capture.tool_calls import acall_tool, call_tool
from relive.connect.approvals.ledger import approvals
from relive.connect.call_order import ain_recorded_order, in_recorded_order
from relive.data.recording import KIND_KEY, Observation, ToolInfo
from relive.messages.message import ToolCall
from relive.values.plain import freeze
from relive.values.restore import restore

KIND = KIND_KEY


def parsed_arguments(text: str | None) -> dict[str, Any]:
    return ToolCall(None, "", text or "").logged_input


def kind_of(answer: Any) -> Any:
    return answer.get(KIND) if isinstance(answer, dict) else None


class FrameworkCall:
    """A subclass says how its framework shows an answer to the model, and stores its own result classes."""

    own_classes: tuple[str, ...] = ()

    def __init__(self, name: str, info: ToolInfo, function: Any, call_id: str | None, context: Any) -> None:
        declared: LiveTool | None = getattr(function, DECLARED, None)
        if declared and declared.info.writes is not None:
            info.writes = declared.info.writes
        self.tool = LiveTool(name, info, function)
        self.annotation = str(self.tool.returns)
        self._owner = self.tool.owner
        if any(own in self.annotation for own in self.own_classes):
            self.tool = LiveTool(name, info)
        self.call_id = call_id
        self._context = context
        # The decorator steps aside under its own name, which the framework may have changed.
        self._as_running = partial(narrowed, running=declared.name if declared else name)
        self._live_result: Any = UNSET

    def shown(self, value: Any) -> Any:
        """What the model is sent for this result."""
        raise NotImplementedError

    def stored(self, value: Any) -> Any:
        """The value, or what the model saw of it where the value would come back looking different."""
        if type(value) is str:
            return value
        shown = self.shown(value)
        with suppress(ValueError, TypeError):
            if self.shown(restore(freeze(value), self.tool.returns)) == shown:
                # A framework may read it again later, when another tool has changed it. A replay could not.
                self._live_result = deepcopy(value)
                return value
        return shown

    def loaded(self, answer: Any) -> Any:
        return answer

    def roots(self) -> list[Any]:
        """What holds the user's context."""
        return [self._context]

    def _holders(self) -> list[Any]:
        return [*self.roots(), *self._owner]

    def question_in(self, error: Exception) -> Any:
        """What the tool asks a person, if this is how it pauses; else UNSET."""
        return UNSET

    def ask(self, questions: list[Any]) -> None:
        """Pause as the recorded tool did, unless its questions have been answered."""

    def pause_id(self, arguments: dict[str, Any]) -> str:
        return self.call_id or f"{self.tool.name} {arguments}"

    def call(self, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        def live() -> Any:
            with self._as_running():
                return self._keep(run())

        with in_recorded_order(self.call_id), self._in_context(), self._pausing(arguments) as on_recorded:
            return self._result(
                call_tool(self.tool, arguments, live, self.call_id, on_recorded, self._holders)
            )

    async def acall(self, arguments: dict[str, Any], run: Callable[[], Awaitable[Any]]) -> Any:
        async def live() -> Any:
            with self._as_running():
                return self._keep(await run())

        async with ain_recorded_order(self.call_id):
            with self._in_context(), self._pausing(arguments) as on_recorded:
                return self._result(
                    await acall_tool(self.tool, arguments, live, self.call_id, on_recorded, self._holders)
                )

    @contextmanager
    def _in_context(self) -> Iterator[None]:
        token = call_context.set(self._context)
        try:
            yield
        finally:
            call_context.reset(token)

    @contextmanager
    def _pausing(self, arguments: dict[str, Any]) -> Iterator[Callable[[Observation], None]]:
        ledger, call = approvals(), (self.pause_id(arguments), self.tool.name, arguments)
        questions = ledger.questions(*call)
        with ledger.calling(*call, self.call_id) as observed:
            try:
                self.ask(questions)
                yield observed.append
            except Exception as error:
                if (question := self.question_in(error)) is not UNSET:
                    ledger.tool_asked(*call, question, observed[0] if observed else None)
                raise

    def _keep(self, value: Any) -> Any:
        self._live_result = value
        try:
            return self.stored(value)
        except Exception:
            # Recording never raises into the agent.
            return value

    def _result(self, answer: Any) -> Any:
        return self.loaded(answer) if self._live_result is UNSET else self._live_result
