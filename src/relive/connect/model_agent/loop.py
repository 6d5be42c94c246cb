"""One attempt's conversation with the model: ask, answer its calls from the stubs, and ask again."""

from typing import Any, NoReturn

from msgspec import structs

from relive.connect.model_agent.briefing import Briefing, Briefings
from relive.connect.model_agent.provider import Provider
from relive.connect.plain_json import as_json
from relive.connect.stub_calls import Wait, call_stub
from relive.data.findings import Finding
from relive.data.history import Message
from relive.data.text import user_text
from relive.messages.message import ChatMessage, ToolCall, reply_calls
from relive.messages.table import is_chat
from relive.run.agents.external import AgentConnection, AgentFailure
from relive.run.attempt import Attempt
from relive.run.llm.text import LlmError, without_thinking
from relive.stubs.models.requests import comparable
from relive.values.plain import fresh

# A turn may take this many replies more than twice the calls of the longest recorded one.
_SPARE_REPLIES = 20
_NO_OBJECT = "the arguments are not a JSON object"


class ModelLoop(AgentConnection):
    def __init__(self, attempt: Attempt, wait: Wait, provider: Provider, briefings: Briefings) -> None:
        self._attempt, self._stubs, self._wait = attempt, attempt.stubs, wait
        self._stubs.played_by = "model"
        self._provider, self._briefings = provider, briefings
        self._turns = attempt.stubs.recording.traces
        self._most_replies = _SPARE_REPLIES + 2 * max(
            (len(each.tool_calls) for each in self._turns), default=0
        )
        self._messages: list[Message] = []
        self._is_waiting = self._is_closed = False

    def ask(self, offered: dict[str, Any]) -> Any:
        stubs = self._stubs
        number = (stubs.turn or 0) if stubs.clock_turn is None else stubs.clock_turn
        briefing = self._briefings.of_turn(number)
        self._messages = self._messages or offered["messages"]
        self._messages.append({"role": "user", "content": self._content(offered["prompt"], number)})
        said = ""
        for _ in range(self._most_replies):
            reply = self._next_reply(briefing)
            calls = reply_calls(reply)
            message = ChatMessage.of(reply)
            # A server refuses a history with arguments that it cannot parse.
            message.tool_calls = [
                structs.replace(call, arguments=as_json(call.logged_input)) if call.input is None else call
                for call in calls
            ]
            self._messages += [message.stored()] if calls or message.text else []
            # As in a chat log, the turn's last words are its reply. What was only thought is not said.
            said = without_thinking(message.text) or said
            for call in calls:
                answer = self._answer(call, briefing)
                self._messages.append(ChatMessage("tool", answer, tool_call_id=call.id).stored())
            finals = [call.input for call in calls if call.qualified_name in briefing.final_tools]
            if finals and finals[0] is not None:
                return finals[0]
            if not calls:
                return said
        raise AgentFailure(
            f"the model was still calling tools after {self._most_replies} replies in one turn"
        )

    def close(self, *, patiently: bool) -> None:
        was_closed, self._is_closed = self._is_closed, True
        if self._is_waiting and not was_closed:
            self._blame_provider("the case's time ran out before it came", fix="raise the time-out")

    def _content(self, prompt: Any, number: int) -> Any:
        """A prompt is only the text of a message, and the model needs its pictures too."""
        recorded = self._turns[number].input if number < len(self._turns) else None
        is_same = is_chat(recorded) and prompt in (recorded, user_text(recorded))
        if is_same and recorded and "attachments" in comparable(recorded[-1]).value:
            return fresh(recorded[-1]["content"])
        return prompt if isinstance(prompt, str) else "" if prompt is None else as_json(prompt)

    def _next_reply(self, briefing: Briefing) -> Message:
        self._is_waiting = True
        try:
            if self._is_closed:
                raise AgentFailure("the run was stopped")
            return self._provider.reply(briefing.prompts, self._messages, briefing.tools)
        except LlmError as error:
            self._give_up(str(error))
        finally:
            self._is_waiting = False

    def _give_up(self, problem: str) -> NoReturn:
        if not self._is_closed:
            self._blame_provider(problem)
        raise AgentFailure("the conversation stopped there")

    def _blame_provider(self, problem: str, fix: str | None = None) -> None:
        """Drift, which also excuses all that the model did not get to."""
        turn = (self._stubs.turn or 0) + 1
        message = f"the agent's model gave no whole reply: {problem}"
        self._attempt.notes.append(Finding("drift", "provider_failed", message, turn, fix=fix))

    def _answer(self, call: ToolCall, briefing: Briefing) -> str:
        name, arguments = call.qualified_name, call.logged_input
        if name in briefing.final_tools or name in self._stubs.world.steering:
            self._stubs.steered(name, arguments)
            return f"Error: {_NO_OBJECT}" if call.input is None else "Done."
        if briefing.is_recorded:
            rules = self._stubs.world.rules(name)
            name, arguments = rules.name, rules.renamed(arguments)
        logged, error = call_stub(self._stubs, name, arguments, self._wait)
        if call.input is None:
            message = f"the model's call of {name} could not be read: {_NO_OBJECT}"
            self._attempt.unchecked.append(Finding("drift", "unreadable_call", message, tool=name))
            return f"Error: {_NO_OBJECT}"
        if error is not None:
            # The API has no other way to say that a call failed.
            problem = logged.error or type(error).__name__
            return problem if problem.lower().startswith("error") else f"Error: {problem}"
        return logged.answer if isinstance(logged.answer, str) else as_json(logged.answer)
