"""From a tree of turns to recordings: one for each branch that has a finished turn."""

from collections.abc import Iterator
from typing import Any

from msgspec import structs

from relive.connect.recorder.calls import ModelCall, Tree, TurnNode, quotes
from relive.data.recording import IMPORTED_KEY, Turn
from relive.formats.recording import Recording
from relive.messages.asked.recording import with_traffic_calls
from relive.messages.asked.roles import is_output_tool, names_a_form
from relive.messages.message import ToolCall


def may_end_turn(call: ModelCall) -> bool:
    asked = call.reply.tool_calls
    return not asked or bool(call.forced) or any(is_output_tool(each.name, None) for each in asked)


class Conversations:
    """`has_ended` says that the program has run to its end, so that it is waiting for no tool."""

    def __init__(self, tree: Tree, *, has_ended: bool) -> None:
        assert tree.first is not None
        self._tree, self._has_ended = tree, has_ended
        self._turns = [] if tree.first.host and not tree.first.next_turns else [tree.first]
        for turn in self._turns:
            self._turns += [each for each in turn.next_turns if not _is_aside(each)]
        calls = [
            (call, each.name) for turn in self._turns for call in turn.calls for each in call.reply.tool_calls
        ]
        # A final answer may have been turned down and given again, so its last call in a turn speaks for all.
        lasts = {(call.turn, name): call for call, name in calls}
        self._run_tools = {
            name
            for call, name in calls
            if (lasts[call.turn, name] if is_output_tool(name, None) else call).was_acted_on
        }
        self._ending_tools = {name for call, name in calls if call.children or has_ended}
        self._finished = {turn for turn in self._turns if not self._leads_nowhere(turn)}
        self.unfinished = len(self._turns) - len(self._finished)
        """How many turns are left out."""

    def branches(self) -> Iterator[list[TurnNode]]:
        """The turns of each recording."""
        continued = {turn.parent for turn in self._finished}
        ends = (turn for turn in self._turns if turn in self._finished and turn not in continued)
        for end in sorted(ends, key=lambda turn: turn.calls[0].start):
            path = [end]
            while parent := path[-1].parent:
                path.append(parent)
            yield path[::-1]

    def _is_finished(self, turn: TurnNode) -> bool:
        last = _replying_call(turn, None)
        return last.is_whole and (
            not last.reply.tool_calls or self._has_ended or bool(self._final_call(last))
        )

    def _leads_nowhere(self, turn: TurnNode) -> bool:
        """Only a finished turn may end a recording, since a case would take the rest of it for a fault."""
        later = [turn]
        for each in later:
            if self._is_finished(each):
                return False
            later += [following for following in each.next_turns if not _is_aside(following)]
        return True

    def _final_call(self, call: ModelCall) -> ToolCall | None:
        """A replay hands it to the agent's own code, so it needs evidence."""
        asked = call.reply.tool_calls
        if call.forced and len(asked) == 1 and asked[0].name not in self._run_tools:
            # The model cannot reply in words. A tool may be named like a class too, and be at work still.
            name = asked[0].name
            if names_a_form(name) and (not call.tools or name in self._ending_tools or name.islower()):
                return asked[0]
        return next(
            (each for each in asked if is_output_tool(each.name, None, was_run=each.name in self._run_tools)),
            None,
        )

    def recording(self, path: list[TurnNode]) -> Recording:
        """Its id is left empty."""
        recording, count = Recording(""), 0
        if self._tree.earlier_replies:
            recording.warnings.append("its first request holds earlier replies, which a replay does not send")
        if path[0].said is None:
            recording.warnings.append("the conversation has no user message; give its case a prompt")
        for number, (node, following) in enumerate(zip(path, [*path[1:], None], strict=True)):
            last = _replying_call(node, following)
            calls = sorted(_calls_for(node, last), key=lambda call: call.start)
            turn = Turn(f"turn-{number}", None, _input(node), self._output(last), last.observation.error)
            turn.start_time, turn.end_time = calls[0].start, max(call.end for call in calls)
            turn.metadata = {IMPORTED_KEY: True}
            turn.observations = [
                structs.replace(call.observation, id=f"generation-{place}")
                for place, call in enumerate(calls, count + 1)
            ]
            recording.traces.append(turn)
            count += len(calls)
        if any(not _is_aside(each) for each in path[-1].next_turns):
            recording.warnings.append(f"turn {len(path) + 1} did not finish, and is left out")
        return with_traffic_calls(recording)

    def _output(self, call: ModelCall) -> Any:
        if final := self._final_call(call):
            return final.input
        return None if call.reply.tool_calls or call.observation.output is None else call.reply.text


def _input(turn: TurnNode) -> Any:
    if turn.said is None or isinstance(turn.said.content, str):
        return turn.said and turn.said.content
    return [turn.said.stored()]


def _is_aside(turn: TurnNode) -> bool:
    """Whether the conversation so far was sent with a question that no user asked, as for a title."""
    own, before = turn.calls[0], turn.parent
    if (
        before is None
        or own.parent is None
        or turn.next_turns
        or turn.has_tools
        or own.is_same_agent(own.parent)
    ):
        return False
    others = (each for each in before.next_turns if each is not turn)
    return before.has_tools or any(
        each.next_turns or each.calls[0].is_same_agent(own.parent) for each in others
    )


def _replying_call(turn: TurnNode, following: TurnNode | None) -> ModelCall:
    """The call whose reply the user got. That of a guardrail or a title may be later."""
    taken_up = {each.parent for each in following.calls} if following else set()
    before = turn.calls[0].parent

    def rank(call: ModelCall) -> tuple[object, ...]:
        is_agent = bool(call.tools) or call.has_answers
        is_as_before = is_agent or (before is not None and call.is_same_agent(before))
        is_first = is_agent or call.parent not in turn.calls
        return not call.was_acted_on, call in taken_up, is_agent, is_as_before, is_first, call.start

    return max(_kept(turn, taken_up), key=rank)


def _kept(turn: TurnNode, taken_up: set[ModelCall | None]) -> list[ModelCall]:
    """Of a request that was made again, the reply that counted: a replay must not owe the others' calls."""
    tries: dict[object, ModelCall] = {}
    for call in sorted(turn.calls, key=lambda it: (it in taken_up, bool(it.children), it.is_whole, it.start)):
        key = call.request_key, call.parent, call.tools or call.instructions
        tries[call if key in tries and tries[key].was_acted_on else key] = call
    return list(tries.values())


def _calls_for(turn: TurnNode, last: ModelCall) -> Iterator[ModelCall]:
    yield from _kept(turn, {last})
    near = [*(turn.parent.next_turns if turn.parent else ()), *turn.next_turns]
    asides = [each for each in near if _is_aside(each) and _host_of(each) is turn]
    for guest in (*asides, *turn.guests):
        if not guest.next_turns:
            yield from _calls_for(guest, _replying_call(guest, None))


def _host_of(aside: TurnNode) -> TurnNode | None:
    """The turn that it follows, unless it quotes the user's next message."""
    others = (each for each in (aside.parent.next_turns if aside.parent else ()) if not _is_aside(each))
    return next((each for each in others if quotes(aside.new_text, each.words)), aside.parent)
