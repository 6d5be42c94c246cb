"""Stubs that note all it takes to write their replay down as a recording."""

from typing import Any

from msgspec import Struct

from relive.data.calls import Arguments, Call, RecordedCall
from relive.data.recording import Observation, ToolInfo
from relive.stubs.assuming import Assumer
from relive.stubs.real_run import enclosing_call
from relive.stubs.stubs import Stubs
from relive.stubs.tools.agent_inputs import AgentInputs
from relive.stubs.tools.sources import Answer, ToolRequest
from relive.values.plain import freeze


class Happening(Struct, eq=False):
    """A call that reached the stubs, or what an adapter observed."""

    what: Call | Observation
    turn: int
    generations_before: int
    arguments: Arguments | None = None
    """As the agent gave them. The log spells a sandbox's ids as the recording does."""
    inside: Call | None = None
    """The call whose real function made this one."""


class WatchedStubs(Stubs):
    """They also assume the answer of a changed write, so that the agent goes on. It is still a miss."""

    becomes_recording = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.timeline: list[Happening] = []
        self.tools: dict[str, ToolInfo] = {}
        """Today's tools, of those that were called."""
        self.given_names: dict[Call, str] = {}
        """The log has today's name for a tool that was called by its old one."""
        self.stands_for: dict[int, int] = {}
        """For each turn, the recorded one whose time it was given."""
        self.assumer = Assumer(self.log)

    @property
    def inputs(self) -> AgentInputs:
        return self._inputs

    def recorded_as(self, call: Call) -> RecordedCall | None:
        """The recorded call whose answer this one got, or had its own modelled on."""
        assumption = self.assumer.made.get(call)
        return assumption.model if assumption else call.as_recorded or call.source

    def assumed(self, request: ToolRequest) -> Observation | None:
        """The answer to a call that has no true one."""
        if request.call.served == "recording":
            return self.assumer.in_other_context(request.call)
        return self.assumer.answer(self.world, request)

    def written_down(self, call: Call, observation: Observation) -> Observation:
        """How a recording of this replay is to hold a call."""
        return observation

    def saw(self, message: Any) -> None:
        super().saw(message)
        if self.turn is not None:
            self.stands_for[self.turn] = self.turn if self.clock_turn is None else self.clock_turn

    def keep(self, observation: Observation) -> None:
        super().keep(observation)
        self._add(observation)

    def steered(self, name: str, arguments: dict[str, Any]) -> None:
        with self._lock:
            logged = len(self.log)
            super().steered(name, arguments)
            for call in self.log[logged:]:
                self._add(call, call.arguments)

    def _choose_answer(self, request: ToolRequest) -> Answer | None:
        self._add(request.call, freeze(request.arguments))
        self.given_names[request.call] = request.name
        if request.tool is not None:
            self.tools[request.call.name] = request.tool.info
        answer = super()._choose_answer(request)
        if request.call.served == "recording" and request.call.context_differences:
            return self.assumed(request) or answer
        return answer or self.assumed(request)

    def _add(self, what: Call | Observation, arguments: Arguments | None = None) -> None:
        turn = self.start_turn if self.turn is None else self.turn
        self.timeline.append(Happening(what, turn, len(self.generations), arguments, enclosing_call.get()))
