"""What happened in a turn, in order. The server's pages and `relive show` both read a session with this."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from relive.data.recording import GENERATION, TOOL, Observation, Turn, inside_tools, is_assumed, own_steps
from relive.data.text import text_of
from relive.values.failures import has_failed

MARKS = {
    "kept": "The agent did not make this call. The recording keeps its answer in case an agent asks.",
    "assumed": "No real tool gave this answer. It was worked out from other recorded ones.",
}

_MEDIA = ("image", "audio", "video", "document", "file")


class TurnStep(NamedTuple):
    """`content` is what was said, or an error. `number` is the observation's place in its turn, from 1."""

    kind: Literal["user", "agent", "tool", "failure", "error"]
    content: Any = None
    observation: Observation | None = None
    number: int | None = None


def is_failure(observation: Observation) -> bool:
    """A tool can also fail by what it answers. A reply that starts with "Error" is only a reply."""
    if observation.level == "ERROR":
        return True
    return has_failed(observation) if observation.type == TOOL else observation.error is not None


def failures_of(turn: Turn) -> list[Observation]:
    return list(filter(is_failure, own_steps(turn)))


def count_errors(turn: Turn) -> int:
    return len(failures_of(turn)) or int(turn.error is not None)


def marks_of(turn: Turn) -> dict[int, str]:
    """By an observation's number, from 1: a word for each that did not happen as it stands."""
    own = set(map(id, own_steps(turn)))
    return {
        number: "assumed" if id(each) in own else "kept"
        for number, each in enumerate(turn.observations, 1)
        if id(each) not in own or is_assumed(each)
    }


def steps_of(turn: Turn) -> list[TurnStep]:
    steps = [] if turn.input is None else [TurnStep("user", question_of(turn))]
    steps += _observed(turn)
    said = [step.content for step in steps if step.kind == "agent"]
    reply = reply_of(turn)
    # The turn's output is usually a copy of the model's last message, or of all of them.
    copies = (_squeezed(said[-1:]), _squeezed(said)) if said else ()
    if reply is not None and not (isinstance(reply, str) and _squeezed([reply]) in copies):
        steps.append(TurnStep("agent", reply))
    if turn.error is not None:
        steps.append(TurnStep("error", turn.error))
    return steps


def question_of(turn: Turn) -> Any:
    """The user's words, with a mark such as `[image]` for each attachment, or else the turn's input."""
    words = turn.user_message()
    marks = _attachments(_last_of_user(turn.input))
    if not marks and turn.generations:
        sent = _last_of_user(turn.generations[0].input)
        marks = _attachments(sent) if text_of(sent) == words else []
    return " ".join(filter(None, (words, *marks))) or turn.input


def reply_of(turn: Turn) -> Any:
    output = turn.output
    return (_words(output) or output) if isinstance(output, dict) and "role" in output else output


def _observed(turn: Turn) -> Iterator[TurnStep]:
    inside = inside_tools(turn)
    for number, each in enumerate(turn.observations, 1):
        if each.type == TOOL:
            yield TurnStep("tool", None, each, number)
        elif is_failure(each):
            yield TurnStep("failure", each.error, each, number)
        # What a model says inside a tool is the tool's own work.
        elif each.type == GENERATION and each.id not in inside and (words := _words(each.output)):
            yield TurnStep("agent", words, each, number)


def _words(message: Any) -> str:
    return " ".join(filter(None, (text_of(message), *_attachments(message)))).strip()


def _squeezed(texts: list[str]) -> str:
    return "".join("".join(texts).split())


def _last_of_user(value: Any) -> Any:
    value = value.get("messages", value) if isinstance(value, dict) else value
    listed = value if isinstance(value, list) else []
    messages = [each for each in listed if isinstance(each, dict) and "role" in each]
    if not messages:
        return value
    return next((each for each in reversed(messages) if each["role"] in ("user", "human")), None)


def _attachments(message: Any) -> list[str]:
    parts = message.get("content", message.get("parts")) if isinstance(message, dict) else message
    listed = parts if isinstance(parts, list) else []
    kinds = (f"{part.get('modality')} {part.get('type')}" for part in listed if isinstance(part, dict))
    found = (next((name for name in _MEDIA if name in kind), None) for kind in kinds)
    return [f"[{name}]" for name in found if name]
