"""An open sandbox as the first source of answers in a replay."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from relive.data.calls import Arguments, Call, RecordedCall
from relive.data.recording import is_assumed
from relive.stubs.sandbox.changes import ValueChange, changes_between
from relive.stubs.sandbox.generated import Respelling
from relive.stubs.sandbox.sandbox import Sandbox
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.rewording import Rewording, reworded
from relive.stubs.tools.sources import Answer, ToolRequest
from relive.values import paths
from relive.values.decoding import from_json_text, from_literal, opened
from relive.values.diff import ABSENT


class OpenTools:
    """`generated` has the recorded answers' values that a sandbox makes anew, as text.

    `wait` finishes an async tool for an agent that cannot await it.
    """

    def __init__(
        self, sandbox: Sandbox, generated: Collection[str] = (), wait: Callable[[Any], Any] | None = None
    ) -> None:
        self.names: Collection[str] = frozenset(sandbox.tools)
        self.to_sandbox = Respelling()
        """For the ids of recorded calls that were made in this sandbox."""
        self._to_recorded = Respelling()
        self._tools = sandbox.tools
        self._generated = generated
        self._wait = wait
        self._unread: list[Call] = []

    def answer(self, request: ToolRequest) -> Answer | None:
        if (function := self._tools.get(request.name)) is None:
            return None
        request.call.served = "sandbox"
        self._unread += [request.call] if self._generated else []

        def run() -> Any:
            result = function(**self.to_sandbox.apply(request.arguments))
            return self._wait(result) if self._wait and inspect.isawaitable(result) else result

        return run

    def as_recorded(self, arguments: Arguments) -> Arguments:
        for call in [each for each in self._unread if each.finished]:
            self._unread.remove(call)
            if call.source and not call.failed:
                for change in changes_between(call.source.observation.output, call.answer):
                    if str(change.old) in self._generated:
                        self._to_recorded.add(change, backwards=True)
        respelled: Arguments = self._to_recorded.apply(arguments)
        return respelled

    def in_recorded_words(self, state: Any, log: list[Call], world: RecordedWorld) -> Any:
        """The state as if each write that matched under `text` had been given the recorded wording."""
        rewordings = [
            Rewording(new, old, ())
            for call in log
            if call.served == "sandbox" and call.reworded
            for _, old, new in world.rules(call.name).prose_pairs(call.fields or {}, call.arguments or {})
            if new and new != old
        ]
        return reworded(self.as_recorded({"": state}), rewordings)[""] if rewordings else state


def compared_answer(call: Call | RecordedCall, ignored: list[str]) -> Any:
    """What a call answered, less the paths under `ignore_answer`."""
    answer = opened(call.answer if isinstance(call, Call) else call.observation.output)
    for path in ignored:
        answer = None if path == "*" else paths.without(answer, paths.parse(path))
    return answer


def answer_changes(made: Call, recorded: RecordedCall, ignored: list[str]) -> list[ValueChange]:
    """From the sandbox's answer to the recorded one. Two failures are alike, however they are worded."""
    is_known = recorded.observation.captured and not is_assumed(recorded.observation)
    if not is_known or (made.failed and recorded.failed):
        return []
    ours, theirs = (compared_answer(call, ignored) for call in (made, recorded))
    if made.error is not None or (recorded.failed and recorded.observation.output is None):
        errors = (made.error, recorded.observation.error)
        return [ValueChange(("(error)",), *(ABSENT if each is None else each for each in errors))]
    # A chat log has only the text of an answer.
    if type(theirs) is str and type(ours) is not str:
        theirs = from_literal(from_json_text(theirs))
        ours = str(ours) if type(theirs) is str else ours
    return list(changes_between(ours, theirs))
