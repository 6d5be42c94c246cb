"""Stubs for playing an attempt again, under other settings. They never run a real function."""

from collections.abc import Sequence
from typing import Literal

from relive.data.calls import Call
from relive.data.recording import Observation, RecordingData
from relive.stubs.stubs import Stubs
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.sources import Answer, StubOptions, ToolRequest
from relive.values.keys import same

ANSWERED_KEY = "relive.answered"
"""In the metadata of an attempt's call: what became of it, if no recording answered."""
SECOND_KEY = "relive.second"
"""When that call was made, which tells a clock reading from a time that was chosen."""
Answered = Literal["local", "sandbox", "live", "fetched", "made up", "refused"]


def ran_for_real(session: RecordingData) -> tuple[set[str], set[str]]:
    """The local tools of an attempt, and those of its sandbox."""
    local, sandboxed = (
        {call.name for call in session.tool_calls() if call.metadata.get(ANSWERED_KEY) == how}
        for how in ("local", "sandbox")
    )
    return local, sandboxed


class PlayedStubs(Stubs):
    due: Observation
    """The attempt's call that is made next."""

    def __init__(self, world: RecordedWorld, start_turn: int, redact: Sequence[str]) -> None:
        super().__init__(world, StubOptions(), start_turn, redact)
        self.given: dict[Call, Observation] = {}
        """What the agent was really given."""
        self.withheld = 0
        """How many calls have an answer now, where the agent got an error."""
        self.misled = False
        """The agent got a fetched or made-up answer where it would now get another."""

    def settle(self, call: Call) -> None:
        """Hold the call to what is known of it."""
        given = self.given[call] = self.due
        how = given.metadata.get(ANSWERED_KEY)
        call.start_nanos = given.metadata.get(SECOND_KEY, 0) * 10**9
        if how == "refused":
            self.withheld += call.served != "miss" or call.answered_by is not None
            return
        if how in ("fetched", "made up") and call.served != "miss":
            self.misled |= not same(call.answer, given.output)
        call.answer = given.output
        call.finished = call.finished or how == "fetched"

    def _choose_answer(self, request: ToolRequest) -> Answer | None:
        call, due = request.call, self.due
        how = due.metadata.get(ANSWERED_KEY)
        if how in ("local", "sandbox") or (how == "live" and not call.source):
            call.served = how
            return self._as_it_ran
        if callable(answer := super()._choose_answer(request)):
            call.served = "miss"
            return None
        return answer

    def _as_it_ran(self) -> object:
        if self.due.error is not None and self.due.output is None:
            raise RuntimeError(self.due.error)
        return self.due.output
