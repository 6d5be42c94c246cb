"""An open sandbox as the first source of answers in a replay."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from msgspec import Struct

from relive.capture.framework_tools import as_function
from relive.capture.scope import current
from relive.data.calls import Arguments, Call, RecordedCall
from relive.data.recording import is_assumed
from relive.stubs.sandbox.changes import Pairs, changes_between
from relive.stubs.sandbox.respelling import Respelling
from relive.stubs.sandbox.sandbox import Sandbox
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.rewording import Rewording, reworded
from relive.stubs.tools.sources import Answer, ToolRequest
from relive.values import paths
from relive.values.decoding import from_json_text, from_literal, opened
from relive.values.diff import ABSENT, Difference
from relive.values.plain import freeze


class MadeCall(Struct):
    """A call that ran in a sandbox, and was not made by another of its tools."""

    name: str
    arguments: Arguments
    """As the tool got them."""
    logged: Call


class OpenTools:
    """`wait` finishes an async tool for an agent that cannot await it."""

    def __init__(
        self, sandbox: Sandbox, respelling: Respelling, wait: Callable[[Any], Any] | None = None
    ) -> None:
        self.names: Collection[str] = frozenset(sandbox.tools)
        self.respelling = respelling
        self.made: list[MadeCall] = []
        self.next_arguments: Arguments | None = None
        """In a play: what the next tool gets in place of the arguments that the stubs see."""
        self.generated: Collection[str] = ()
        """For an agent: the words of the recorded answers that a sandbox makes anew."""
        self.unmatched: list[RecordedCall] = []
        """The recorded calls that the agent has not yet made."""
        self._tools = sandbox.tools
        self._wait = wait
        self._unread: list[Call] = []

    def answer(self, request: ToolRequest) -> Answer | None:
        if (function := self._tools.get(request.name)) is None:
            return None
        request.call.served = "sandbox"
        self._unread += [request.call] if self.generated else []
        arguments, self.next_arguments = self.next_arguments, None
        if arguments is None:
            arguments = self.respelling.to_sandbox(request.arguments, only_known=True)
        if current.get().running not in self.names:
            self.made.append(MadeCall(request.name, freeze(arguments), request.call))

        def run() -> Any:
            result = as_function(function)(**arguments)
            return self._wait(result) if self._wait and inspect.isawaitable(result) else result

        return run

    def as_recorded(self, arguments: Arguments) -> Arguments:
        self._read_answers()
        respelled: Arguments = self.respelling.as_recorded(arguments) if self.generated else arguments
        return respelled

    def in_recorded_words(self, state: Any, log: list[Call], world: RecordedWorld) -> Any:
        """The state as if each write that matched under `text` had been given the recorded wording."""
        self._read_answers()
        rewordings = [
            Rewording(self.respelling.to_sandbox(new), self.respelling.to_sandbox(old), ())
            for call in log
            if call.served == "sandbox" and call.reworded
            for _, old, new in world.rules(call.name).prose_pairs(call.fields or {}, call.arguments or {})
            if new and new != old
        ]
        return reworded({"": state}, rewordings)[""] if rewordings else state

    def _read_answers(self) -> None:
        finished = [call for call in self._unread if call.finished]
        self._unread = [call for call in self._unread if not call.finished]
        for call in finished:
            # Writes in another order have no source, and still make the counterparts of the recorded values.
            equal = [each for each in self.unmatched if (each.name, each.key) == (call.name, call.key)]
            if not call.failed and (source := call.source or next(iter(equal), None)):
                self.unmatched = [each for each in self.unmatched if each is not source]
                changes = answer_changes(call, source, [], self.respelling.pairs)
                self.respelling.learn(call.name, source.observation.output, changes, self.generated)


def compared_answer(call: Call | RecordedCall, ignored: list[str]) -> Any:
    """What a call answered, less the paths under `ignore_answer`."""
    answer = opened(call.answer if isinstance(call, Call) else call.observation.output)
    for path in ignored:
        answer = None if path == "*" else paths.without(answer, paths.parse(path))
    return answer


def answer_changes(made: Call, recorded: RecordedCall, ignored: list[str], known: Pairs) -> list[Difference]:
    """From the sandbox's answer to the recorded one. Two failures are alike, however they are worded."""
    is_known = recorded.observation.captured and not is_assumed(recorded.observation)
    if not is_known or (made.failed and recorded.failed):
        return []
    ours, theirs = (compared_answer(call, ignored) for call in (made, recorded))
    if made.error is not None or (recorded.failed and recorded.observation.output is None):
        errors = (made.error, recorded.observation.error)
        return [Difference(("(error)",), *(ABSENT if each is None else each for each in errors))]
    # A chat log has only the text of an answer.
    if type(theirs) is str and type(ours) is not str:
        theirs = from_literal(from_json_text(theirs))
        ours = str(ours) if type(theirs) is str else ours
    return changes_between(ours, theirs, known)
