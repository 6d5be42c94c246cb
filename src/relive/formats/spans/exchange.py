"""What the user said in a turn, and what the agent replied."""

from collections.abc import Iterable, Iterator
from typing import Any

from relive.data.recording import Observation
from relive.data.text import text_of, user_text
from relive.formats.spans.printed import is_printed, unprinted
from relive.formats.spans.requests import last_said, newest_first, requests_in, without_relayed
from relive.messages.envelopes import messages_in
from relive.values.decoding import first_of, opened, table

_PROMPT_KEYS = ("task", "user_msg", "user_prompt", "input_text", "contents")
_REPLY_KEYS = ("output", "raw", "content", "text", "final_output")


def turn_input(declared: Any, wrappers: list[Any], generations: list[Observation]) -> Any:
    """`declared` was set on the trace by its author, and stays unless it hides the user's words."""
    prompts = (last_said(newest_first(each)) or unprinted(user_text(each.input)) for each in generations)
    asked = next(filter(None, prompts), None)
    if declared is not None:
        said = _said(declared, asked)
        return declared if said in (None, user_text(declared)) else said
    for value in _readable(wrappers):
        if said := unprinted(_said(value, asked)):
            return value if said == user_text(value) and not messages_in(value) else said
    return _first([asked, *wrappers])


def graph_response(outputs: list[Any]) -> Any:
    """The structured response in a graph's final state, which stands for the reply as in a live run."""
    state = _first(_readable(outputs))
    has_ended = type(state) is dict and "messages" in state and not state.get("__interrupt__")
    return state.get("structured_response") if has_ended else None


def turn_output(declared: Any, wrappers: list[Any], generations: list[Observation], response: Any) -> Any:
    if response is not None:
        # Where the tracer could only print the object, the model's last words have its fields.
        is_object = type(response) is str or table(response).get("type") == "not_implemented"
        return (opened(_spoken(generations[-1])) if is_object and generations else None) or response
    if declared is not None:
        reply = _replied(declared)
        return declared if reply in (None, text_of(declared)) else reply
    spoken = _spoken(generations[-1]) if generations else None
    value = _first(_readable(wrappers))
    if value is None or messages_in(value):
        return _first([_replied(value), spoken, value, *wrappers])
    if type(value) is dict and spoken is None and [key for key in value if value[key] != []] == ["text"]:
        return value["text"]
    if type(value) is dict and type(spoken) is str:
        # A framework's result object, around the end of what the model said.
        texts = (text for text in map(value.get, _REPLY_KEYS) if type(text) is str and text.strip())
        return next((text for text in texts if spoken.rstrip().endswith(text.rstrip())), value)
    return value


def _readable(payloads: list[Any]) -> Iterator[Any]:
    """Without the framework's objects that were only printed, and without OpenLLMetry's envelopes."""
    for value in payloads:
        if type(value) is dict and "kwargs" in value and value.keys() & {"inputs", "outputs"}:
            yield first_of(value, "inputs", "outputs")
        elif not is_printed(value):
            yield value


def _said(value: Any, asked: str | None) -> str | None:
    if messages := messages_in(value):
        return last_said(without_relayed(reversed(messages)))
    if type(value) is not dict:
        return user_text(value)
    if value.keys() <= {"args", "kwargs"}:
        given, named = value.get("args"), value.get("kwargs")
        values = [*(given if type(given) is list else ()), *(named.values() if type(named) is dict else ())]
        texts = [text for text in values if type(text) is str]
        # A function's one text may be an id. It is the user's if it reached the model.
        is_said = len(texts) == 1 and (asked is None or texts[0] in asked)
        return (_said(named, asked) if type(named) is dict else None) or (texts[0] if is_said else None)
    prompt = first_of(value, *_PROMPT_KEYS)
    return user_text(value) or (prompt if type(prompt) is str else None)


def _replied(value: Any) -> str | None:
    messages = messages_in(value)
    return (text_of(messages[-1]) or None) if messages and messages[-1]["role"] == "assistant" else None


def _spoken(generation: Observation) -> Any:
    reply = generation.output
    for request in requests_in(reply, generation):
        if request.is_reply:
            return request.arguments
    return (text_of(reply) or None) if type(reply) is dict and "role" in reply else reply


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)
