"""Storing the commands and messages that a tool returns, so that they steer a replay too."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict
from langgraph.types import Command, Send

from relive.connect.framework_call import KIND, kind_of


def conversation_in(injected: Mapping[str, Any]) -> list[Any]:
    """The graph's messages, if the tool asked for them, for the state or for the runtime."""
    for value in injected.values():
        state = getattr(value, "state", value)
        messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
        if isinstance(messages, list) and messages and isinstance(messages[0], BaseMessage):
            return messages
    return []


class Commands:
    """A hand-off passes on the conversation and answers its own call, and both are new in every run."""

    def __init__(self, conversation: list[Any], call_id: str | None) -> None:
        self._conversation = conversation
        self._call_id = call_id

    def store(self, value: Any) -> Any:
        if isinstance(value, Command):
            given = {field.name: getattr(value, field.name) for field in fields(value)}
            return {KIND: "Command", **self.store({name: each for name, each in given.items() if each})}
        if isinstance(value, Send):
            return {KIND: "Send", "node": value.node, "arg": self.store(value.arg)}
        if isinstance(value, BaseMessage):
            return self._store_message(value)
        if isinstance(value, dict):
            return {key: self._store_field(key, item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            shared = self._shared_start(value)
            start = [{KIND: "conversation", "but_last": len(self._conversation) - shared}] if shared else []
            return [*start, *map(self.store, value[shared:])]
        return value

    def load(self, value: Any) -> Any:
        if isinstance(value, list):
            if value and kind_of(value[0]) == "conversation":
                shared = max(len(self._conversation) - value[0]["but_last"], 0)
                return [*self._conversation[:shared], *map(self.load, value[1:])]
            return [self.load(item) for item in value]
        if not isinstance(value, dict):
            return value
        parts = {key: self.load(item) for key, item in value.items() if key != KIND}
        match kind_of(value):
            case "Command":
                return Command(**parts)
            case "Send":
                return Send(parts["node"], parts["arg"])
            case "message":
                return messages_from_dict([parts])[0]
            case "earlier message":
                return self._conversation[parts["index"]]
            case "this call":
                return self._call_id
        return parts

    def _store_field(self, key: Any, value: Any) -> Any:
        return {KIND: "this call"} if key == "tool_call_id" and value == self._call_id else self.store(value)

    def _store_message(self, message: BaseMessage) -> Any:
        for index, earlier in enumerate(self._conversation, -len(self._conversation)):
            if earlier is message:
                return {KIND: "earlier message", "index": index}
        stored = message_to_dict(message)
        said = {name: value for name, value in stored["data"].items() if value or name == "content"}
        return {KIND: "message", "type": stored["type"], "data": self.store(said)}

    def _shared_start(self, items: Any) -> int:
        pairs = list(zip(items, self._conversation, strict=False))
        return next((index for index, (item, message) in enumerate(pairs) if item != message), len(pairs))
