"""Whether a chat completion is a finished answer to the whole of its request."""

import json
import re
from typing import Any

from relive.data.history import Message
from relive.data.text import text_of
from relive.messages.message import ChatMessage
from relive.run.llm.text import LlmError, without_thinking

NO_COMPLETION = "the endpoint's answer is no chat completion"
# Servers have many words for a reply that broke off, so it is the others that are listed.
_FINISHED = ("", "stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete")
_CALLED_TOOLS = ("tool_calls", "tool_call", "tool_use", "function_call")
# Tokenizers split at least here: between words, groups of digits and runs of punctuation.
_PIECE = re.compile(r"[\u3040-\ud7af]{1,3}|[^\w\s]?[^\W\d]{1,16}|\d{1,3}|[^\w\s]+")
_SMALLEST_CONTEXT = 256
_USUAL_CONTEXT_STEP = 1024


def finished_text(reply: Any) -> str:
    """Raises LlmError, with the cause, unless the model ended its answer itself."""
    try:
        choice = reply["choices"][0] if not reply.get("error") else reply
        error, reason = choice.get("error"), choice.get("finish_reason") or ""
        message = {} if error else choice.get("message") or {}
        parts = message["content"] if type(message.get("content")) is list else ()
        refusal = message.get("refusal") or next(filter(None, (each.get("refusal") for each in parts)), None)
    except (LookupError, TypeError, AttributeError):
        raise LlmError(f"{NO_COMPLETION}; check its URL") from None
    if error:
        said = error.get("message") if isinstance(error, dict) else None
        raise LlmError(f"the endpoint reported an error: {said or error}")
    if refusal:
        raise LlmError(f"the model refused: {refusal}")
    if str(reason).lower() not in (*_FINISHED, *_CALLED_TOOLS):
        raise LlmError(f"the reply was cut off, with the finish_reason {json.dumps(reason)}")
    if not message:
        raise LlmError(f"{NO_COMPLETION}; check its URL")
    return text_of(message.get("content")) or ""


def tokens_in(reply: Any, name: str) -> int:
    """A count under `usage`, or 0."""
    usage = reply.get("usage") if isinstance(reply, dict) else None
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if type(count) is int else 0


def check_prompt(reply: Any, messages: list[Message]) -> None:
    """Ollama drops what does not fit its context, and only the count of tokens shows it."""
    # A smaller count is no context's size, but a placeholder or the part that was not cached.
    if _SMALLEST_CONTEXT <= (read := tokens_in(reply, "prompt_tokens")) < 0.75 * _pieces(messages):
        raise prompt_was_cut(read)


def may_fill_context(read: int, messages: list[Message]) -> bool:
    """A prompt that lost only a little has about as many tokens as a context, or as half of one."""
    is_round = read >= _USUAL_CONTEXT_STEP and read % _USUAL_CONTEXT_STEP <= 4
    return is_round and read < 3 * _pieces(messages)


def prompt_was_cut(read: int) -> LlmError:
    return LlmError(
        f"the server cut the prompt, and the model read only {read} tokens of it; give it a longer context"
    )


def _pieces(messages: list[Message]) -> int:
    texts = []
    for message in map(ChatMessage.of, messages):
        # A chat template may leave earlier thoughts out.
        texts.append(without_thinking(message.text) if message.role == "assistant" else message.text)
        texts += [str(call.arguments) for call in message.tool_calls]
    return len(_PIECE.findall("\n".join(texts)))
