"""Gemini's `contents`, with its reply, in the REST API's camel case or the Python SDK's snake case."""

from typing import Any

from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.items import Item, model_call, objects, without
from relive.formats.format import whole_documents
from relive.formats.recording import Recording
from relive.messages.apis.gemini_fields import chat_settings, snake_case, token_counts
from relive.messages.left_out import OTHER_CHOICES
from relive.values.decoding import first_of, table

_AUTOMATIC = "automatic_function_calling_history"


def as_reply(content: Any, response: Item) -> Item:
    """The model's message, with what a response or an event says of its call."""
    notes = model_call(response.get("model_version"), *token_counts(response))
    return table(content) | {"role": "model"} | notes


def _recognises(document: Any) -> bool:
    if type(document) is not dict:
        return False
    log = table(document.get("request")) | document
    contents = first_of(log, "contents", "history", _AUTOMATIC, "automaticFunctionCallingHistory")
    is_one_text = type(contents) is str and (
        "candidates" in log or "candidates" in table(log.get("response"))
    )
    return "messages" not in log and (is_one_text or any("parts" in each for each in objects(contents)))


def _read(document: Item) -> Recording:
    log = snake_case(document.get("request")) | without(snake_case(document), "request")
    log = snake_case(log.pop("config", None)) | log
    sent = log.pop("contents" if "contents" in log else "history", None)
    response = snake_case(log.pop("response", None)) or log
    # Where the SDK ran the tools itself, the response has what was sent, and then their calls.
    contents = response.pop(_AUTOMATIC, None) or sent
    messages = [_content(each) for each in (contents if type(contents) is list else [contents])]
    candidates = objects(response.get("candidates"))
    if candidates and candidates[0].get("content"):
        messages.append(as_reply(candidates[0]["content"], response))
    named = {"messages": messages, "system": log.get("system_instruction")}
    log = {"id": log.get("key")} | chat_settings(log) | named
    log = without(log, "candidates", "system_instruction", "usage_metadata")
    return from_chat(log, {OTHER_CHOICES} if candidates[1:] else set())


def _content(content: Any) -> Any:
    """The user's role may be left out, and the SDK takes bare text."""
    if type(content) is str:
        return {"role": "user", "content": content}
    return {"role": "user"} | without(content) if type(content) is dict and "parts" in content else content


FORMATS = [whole_documents(_recognises, _read, is_general=True)]
