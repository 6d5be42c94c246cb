"""One reply of the agent's model, from its endpoint or from the recording, logged as a model call."""

from collections.abc import Callable

from msgspec import structs

from relive.capture.model_calls import ModelCall, begin_model_call
from relive.capture.scope import narrowed
from relive.connect.model_agent.tool_definitions import Functions, safe_name, safe_names, sendable
from relive.data.history import Message
from relive.messages.apis.api import Body
from relive.messages.apis.openai_chat import OpenAIChat
from relive.messages.apis.traffic import ChatRequest, outcome_of
from relive.messages.message import ChatMessage
from relive.run.llm.completion import NO_COMPLETION
from relive.run.llm.endpoint import ChatEndpoint
from relive.run.llm.text import LlmError

KEY_VARIABLE = "RELIVE_AGENT_KEY"
# Not the API's name: the recorded agent's other settings are not sent, so they must not be compared.
_SOURCE = "model-agent"


class Provider:
    """The log has tools and prompts as they were recorded. Only the request is bent to what the API takes."""

    def __init__(self, model: str, url: str, key: str | None) -> None:
        self.model = model
        self._endpoint = ChatEndpoint(url, KEY_VARIABLE, key)

    def reply(self, prompts: list[str], messages: list[Message], tools: Functions) -> Message:
        """Raises LlmError if no whole reply comes."""
        system = [{"role": "system", "content": each} for each in prompts]
        offered = [{"type": "function", "function": each} for each in tools.values()]
        call = (
            begin_model_call(self.model, system + messages, {"tools": offered}, source=_SOURCE) or ModelCall()
        )
        if call.recorded is not None:
            if failure := call.recorded_failure:
                raise LlmError(f"the recorded model call had failed: {failure}")
            return call.recorded
        names = safe_names(tools)
        # Many servers take only one system message.
        sent = [{"role": "system", "content": "\n\n".join(prompts)}] if prompts else []
        sent += [_renamed(each, names, safe_name) for each in messages]
        body: Body = {"model": self.model, "messages": sent}
        if tools:
            body["tools"] = [sendable(function, names[name]) for name, function in tools.items()]
        with call, narrowed(online=True):
            return self._send(call, body, {safe: name for name, safe in names.items()})

    def _send(self, call: ModelCall, body: Body, real_names: dict[str, str]) -> Message:
        response = self._endpoint.post(body)
        completion = self._endpoint.reply_in(response)
        outcome = outcome_of(ChatRequest.of(OpenAIChat(), body), response.status, response.content)
        try:
            self._endpoint.whole_text(body, completion)
        except LlmError:
            # Its tokens were spent, but half a tool call is none that the model asked for.
            if outcome.message is not None and not outcome.fields.get("error"):
                said = {"role": "assistant", "content": outcome.message["content"]}
                call.finish(said, outcome.fields["usage"])
            raise
        if outcome.message is None or outcome.fields.get("error"):
            raise LlmError(f"{NO_COMPLETION}: {self._endpoint.excerpt(response)}")
        reply = _renamed(outcome.message, real_names, str)
        call.finish(reply, outcome.fields["usage"])
        return reply


def _renamed(message: Message, names: dict[str, str], otherwise: Callable[[str], str]) -> Message:
    read = ChatMessage.of(message)
    read.tool_calls = [
        structs.replace(call, name=names.get(call.name) or otherwise(call.name)) for call in read.tool_calls
    ]
    return read.stored()
