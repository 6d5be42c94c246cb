"""What the model is told in each turn: the prompt and tools of the call that gave the recorded reply."""

import re
from functools import cached_property

from msgspec import Struct

from relive.connect.mcp.definitions import definitions
from relive.connect.model_agent.tool_definitions import Functions, functions_in
from relive.data.findings import Finding
from relive.data.recording import PROMPTS_KEY, Observation, Turn, inside_tools
from relive.formats.recording import Recording
from relive.messages.asked.roles import unstubbed_calls
from relive.messages.instructions import instructions
from relive.messages.message import ToolCall, calls_in, reply_text
from relive.run.attempt import Attempt
from relive.stubs.models.replies import Reply
from relive.stubs.models.requests import request_in
from relive.stubs.tools.recorded import RecordedWorld
from relive.suites.known_tools import KnownTools, has_definitions
from relive.values.decoding import items, json_text


class Briefing(Struct):
    prompts: list[str]
    tools: Functions
    final_tools: set[str]
    """Those whose arguments are the reply, as frameworks ask for a structured one."""
    is_recorded: bool
    """The tools have the names of their recording, which may have changed since."""


class Briefings:
    """`prompt` and `tools` are the user's, and replace the recorded ones."""

    def __init__(self, attempt: Attempt, prompt: str | None, tools: Functions | None) -> None:
        self._attempt, self._prompt, self._tools = attempt, prompt, tools
        self._recording = recording = attempt.stubs.recording
        self._has_definitions = has_definitions(recording)
        self._calls = [_own_model_calls(turn) for turn in recording.traces]
        self._asked = {
            call.qualified_name for calls in self._calls for each in calls for call in _asked(each)
        }
        self._replying = {
            at: _replying_call(recording.traces[at], calls) for at, calls in enumerate(self._calls) if calls
        }

    def of_turn(self, number: int) -> Briefing:
        """A turn with no model call of its own takes that of an earlier one, or else of a later one."""
        nearest = min(self._replying, key=lambda at: (at > number, abs(at - number)), default=None)
        main = None if nearest is None else self._replying[nearest]
        if self._tools is not None:
            tools = self._tools
        else:
            tools = self._recorded_tools(main, number) if self._has_definitions else self._of_suite
        self._note_own_calls(tools)
        prompts = self._recorded_prompts(main) if self._prompt is None else [self._prompt]
        is_recorded = self._tools is None and self._has_definitions
        return Briefing([*filter(str.strip, prompts)], tools, self._final_tools, is_recorded)

    def _recorded_prompts(self, main: Observation | None) -> list[str]:
        calls = [each for calls in self._calls for each in calls]
        earlier = calls[: next((at + 1 for at, each in enumerate(calls) if each is main), 0)]
        for call in reversed(earlier):
            if prompts := [each for each in instructions([call]) if isinstance(each, str)]:
                return prompts
            # Otherwise the provider held the start of the conversation, or the tracer left it out.
            if (request := request_in(call)).messages is not None and not request.partial:
                return []
        kept = [each for each in items(self._recording.metadata.get(PROMPTS_KEY)) if isinstance(each, str)]
        if len(kept) != 1:
            given = "the longest of several" if kept else "none"
            message = f"the recording does not show the agent's system prompt, so the model got {given}"
            self._note(Finding("warning", "unknown_prompt", message, fix="pass --system-prompt"))
        return [max(kept, key=len)] if kept else []

    def _recorded_tools(self, main: Observation | None, number: int) -> Functions:
        """With any that the turn's other model calls used, since one model now does the work of them all."""
        tools = _offered_by(main)
        for turn in self._recording.traces[number : number + 1]:
            for name in (call.name for call in turn.tool_calls if call.name not in tools):
                if name in self._offered or (name in self._asked and name in self._of_case):
                    tools[name] = self._offered.get(name) or self._of_case[name]
        # A tracer may have kept only a tool's name.
        for name in tools.keys() & self._of_case.keys():
            if (seen := self._of_case[name]["parameters"]).get("properties"):
                tools[name] = {"parameters": seen} | tools[name]
        return tools

    @cached_property
    def _offered(self) -> Functions:
        calls = (each for calls in self._calls for each in calls)
        return {name: function for each in calls for name, function in _offered_by(each).items()}

    @cached_property
    def _of_case(self) -> Functions:
        """Under their recorded names."""
        return functions_in([*definitions(RecordedWorld(self._recording), [self._recording]).values()])

    @cached_property
    def _of_suite(self) -> Functions:
        case, stubs = self._attempt.case, self._attempt.stubs
        known: Recording = (case.known_tools or KnownTools([case.recordings])).gathered()
        world = RecordedWorld(known, (), case.keys.tools)
        made = definitions(world, [known], stubs.as_registry())
        # In one order for every case, so that the order tells nothing and a provider can cache the prompt.
        return functions_in([made[name] for name in sorted(made)])

    @cached_property
    def _final_tools(self) -> set[str]:
        names = {each.asked.name for each in unstubbed_calls(self._recording) if each.role == "final answer"}
        return names - {call.name for call in self._recording.tool_calls()}

    def _note_own_calls(self, tools: Functions) -> None:
        """A model alone cannot be held to what the recorded agent's code did without asking one."""
        stubs = self._attempt.stubs
        for call in stubs.world.own.calls if self._has_definitions else ():
            names = {call.name, call.observation.name}
            is_owed = call.turn >= stubs.start_turn and not call.fetched
            is_owed = is_owed and (call.writes or call.name in self._attempt.loaded.tools_in_contract)
            if is_owed and all(names.isdisjoint(each) for each in (tools, self._offered, self._asked)):
                message = f"the recorded agent's own code called {call.name}, which its model was not offered"
                fix = "test this case with the agent itself"
                self._note(Finding("drift", "not_offered", message, tool=call.name, fix=fix))

    def _note(self, finding: Finding) -> None:
        self._attempt.stubs.note(finding)


def _own_model_calls(turn: Turn) -> list[Observation]:
    inside = inside_tools(turn)
    return [each for each in turn.generations if each.id not in inside]


def _replying_call(turn: Turn, calls: list[Observation]) -> Observation:
    """The one whose words are nearest to the reply. A guardrail's call may come after it."""

    def rank(call: Observation) -> tuple[float, bool]:
        texts = [_text(call), *(each.arguments for each in _asked(call))]
        return max(_likeness(turn, text) for text in texts), bool(_offered_by(call))

    return max(reversed(calls), key=rank)


def _likeness(turn: Turn, text: str | None) -> float:
    """The share of their words that a text and the turn's reply have in common."""
    reply = "" if turn.output is None else json_text(turn.output)
    wanted, said = (set(re.findall(r"\w+", each or "")) for each in (reply, text))
    return len(wanted & said) / (len(wanted | said) or 1)


def _text(call: Observation) -> str:
    return reply_text(Reply(call, 0, False).message or {})


def _asked(call: Observation) -> list[ToolCall]:
    return calls_in(Reply(call, 0, False).message)


def _offered_by(call: Observation | None) -> Functions:
    return functions_in((call.request or {}).get("tools")) if call else {}
