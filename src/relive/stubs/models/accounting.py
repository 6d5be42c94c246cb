"""Every call that a model asks for in a replay must reach a stub, or be known to direct the run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from relive.capture.live_tool import decorated_tools
from relive.capture.scope import current
from relive.data.calls import Call
from relive.data.findings import Finding
from relive.data.history import Message
from relive.data.recording import TOOL, Observation
from relive.messages.apis.traffic import UNREADABLE
from relive.messages.asked.built_in import stubbed_built_ins
from relive.messages.asked.calls import AskedCall, Step, asked_calls
from relive.messages.asked.in_text import FIX, TextCall, recorded_text_calls, text_calls
from relive.messages.asked.offers import is_in_traffic
from relive.messages.asked.recording import has_stub
from relive.messages.asked.roles import UnstubbedCall, stands_in, take_stand_ins, unstubbed_calls
from relive.messages.message import ToolCall, calls_in
from relive.stubs.models.tool_stubs import ToolStubs
from relive.values.keys import value_key

_FIX = "let the call reach a stub, as with @relive.tool; if it only directs the run, name it under steering"


class Accounting:
    def __init__(self, stubs: ToolStubs) -> None:
        self._stubs = stubs

    @cached_property
    def _recorded(self) -> list[UnstubbedCall]:
        """The calls of the case's recordings that no stub of their name saw."""
        return [each for source in self._stubs.world.recordings for each in unstubbed_calls(source)]

    def _names(self, *roles: str) -> set[str]:
        world = self._stubs.world
        names = {world.rules(each.asked.name).name for each in self._recorded if each.role in roles}
        return {name for name in names if not world.calls_of(name)}

    @cached_property
    def _steering(self) -> set[str]:
        return {*self._stubs.world.steering, *self._names("hand-off", "final answer")}

    @cached_property
    def _stood_in_for(self) -> set[str]:
        return self._names("stand-in")

    @cached_property
    def _recorded_in_text(self) -> list[TextCall]:
        return [each for source in self._stubs.world.recordings for each in recorded_text_calls(source)]

    def bare_text_call(self) -> Finding | None:
        """A tool that the recorded model called in its text, and that would run for real."""
        bare = (each for each in self._recorded_in_text if not self._is_stubbed(each))
        return next((_text_call(each) for each in bare if not each.names_any(self._steering)), None)

    def bare_built_in(self, names: list[str]) -> Finding | None:
        """A provider's tool that the agent would run for real."""
        for name in names:
            if name not in self._stubs.world.steering and name not in self._stubbed_built_ins:
                message = f"the model called its built-in {name} tool, which the agent would run for real"
                fix = "mark the function that runs it with @relive.tool, and record the session again"
                return Finding("drift", "needs_stub", message, tool=name, fix=fix)
        return None

    def bare_other_choice(self, replies: list[Message]) -> Finding | None:
        """Only a response's first choice is answered at the model, and the agent may act on any."""
        for call in (call for reply in replies for call in calls_in(reply) if not self.reaches_agent(call)):
            message = f"a further choice of the model's reply calls {call.name}, which may run for real"
            return Finding("drift", "needs_stub", message, tool=call.name, fix="mark it with @relive.tool")
        return None

    @cached_property
    def _stubbed_built_ins(self) -> set[str]:
        return {name for source in self._stubs.world.recordings for name in stubbed_built_ins(source)}

    def _is_stubbed(self, call: TextCall) -> bool:
        """A decorated function of its name may be another agent's, unless this one has stubs."""
        stubs = self._stubs
        if call.names_any(stubs.agents_own) or any(has_stub(stubs.recording, name) for name in call.names):
            return True
        has_stubs = any(has_stub(stubs.recording, name) for name in stubs.recording.tools)
        return has_stubs and stubs.in_process and call.names_any(decorated_tools)

    def _unseen_in_text(self, steps: list[Step]) -> Iterator[Finding]:
        for call in text_calls(steps, self._stubs.recording):
            was_turned_down = any(each.names == call.names for each in self._recorded_in_text)
            if not (
                call.names_any(self._steering)
                or (self._is_stubbed(call) and (call.in_code or was_turned_down))
            ):
                yield _text_call(call)

    def reaches_agent(self, call: ToolCall) -> bool:
        """Whether the agent has a stub for this call, or needs it to go on."""
        name, stubs = call.qualified_name, self._stubs
        is_attached = current.get().attached is not None and not is_in_traffic(stubs.recording, name)
        if is_attached or name in stubs.agents_own or (stubs.in_process and name in decorated_tools):
            return True
        return name in self._steering or name in self._stood_in_for

    def pass_on(self, call: ToolCall) -> None:
        if call.qualified_name in self._steering:
            self._stubs.steered(call.qualified_name, call.input or {})

    def unseen(self) -> tuple[list[Call], list[Finding]]:
        """The calls that were asked for and reached no stub, and the drift that they are."""
        stubs, steps = self._stubs, list(self._steps())
        asked = asked_calls(steps, stubs.world.renames)
        findings = [
            _unreadable(step) for step in steps if (step.observation.error or "").startswith(UNREADABLE)
        ]
        findings += islice(self._unseen_in_text(steps), 1)
        if all(each.stub for each in asked):
            return [], findings
        take_stand_ins(asked, steps, self._stands_in)
        left = [each for each in asked if not each.stub]
        excused = Counter(_key(each.asked) for each in self._recorded if each.role == "tool")
        for each in left:
            if each.name in stubs.steered_names or each.name in self._steering:
                continue
            if each.name in self._stood_in_for and self._is_sub_agent(each, steps):
                continue
            # The agent turned this very call down when it was recorded.
            if excused[_key(each)] and self._has_stub(each):
                excused[_key(each)] -= 1
                continue
            message = (
                f"the model asked for {each.name}, and no stub saw that call, so it may have run for real"
            )
            detail = stubs.wording().call(Call(each.name, each.arguments))
            findings.append(
                Finding(
                    "drift",
                    "unseen_call",
                    message,
                    each.asker.turn + 1,
                    None,
                    each.name,
                    detail=detail,
                    fix=_FIX,
                )
            )
        calls = [Call(stubs.world.rules(each.name).name, each.arguments, each.asker.turn) for each in left]
        return calls, findings

    def _has_stub(self, asked: AskedCall) -> bool:
        return asked.is_attached or has_stub(self._stubs.recording, asked.name)

    def _stands_in(self, asked: AskedCall, call: Observation) -> bool:
        rules = self._stubs.world.rules
        recorded = (each.asked.stub for each in self._recorded if each.asked.name == asked.name)
        if any(step and rules(step.observation.name).name == call.name for step in recorded):
            return True
        return not self._stubs.world.calls_of(asked.name) and stands_in(
            asked, call, self._stubs.recording.tools
        )

    def _is_sub_agent(self, asked: AskedCall, steps: list[Step]) -> bool:
        """As in the recording, a model was called before the answer came."""
        was_one = any(each.asked.name == asked.name and not each.asked.stub for each in self._recorded)
        return (
            was_one
            and asked.shown_to is not None
            and any(
                step.observation.type != TOOL for step in steps[asked.asker.place + 1 : asked.shown_to.place]
            )
        )

    def _steps(self) -> Iterator[Step]:
        stubs = self._stubs
        generations, log = list(stubs.generations), list(stubs.log)
        after: defaultdict[int, list[Call]] = defaultdict(list)
        for call in log:
            after[call.generations_before].append(call)
        place = 0
        for number, generation in enumerate(generations, 1):
            turn = stubs.turn_of_generation.get(generation.id)
            # Those of a tool that the user lets run for real are its own business.
            own = [] if turn is None else [generation]
            own += [
                Observation("", TOOL, call.name, input=call.arguments, output=call.answer)
                for call in after[number]
            ]
            for observation in own:
                yield Step(observation, turn or 0, place)
                place += 1


def _key(asked: AskedCall) -> object:
    return asked.name, value_key(asked.arguments)


def _text_call(call: TextCall) -> Finding:
    return Finding("drift", "needs_stub", call.problem, call.turn + 1, tool=call.names[0], fix=FIX)


def _unreadable(step: Step) -> Finding:
    message = "a reply of the model could not be read, so the calls that it asked for are unknown"
    return Finding("drift", "unsupported_model_call", message, step.turn + 1, cause=message)
