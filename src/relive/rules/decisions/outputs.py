"""A turn's structured reply, and the structured outputs and labels of its model calls."""

import re
from collections.abc import Collection, Container, Iterator
from itertools import islice, takewhile
from typing import Any

from relive.data.recording import GENERATION, Observation, Turn, is_imported
from relive.messages.asked.calls import messages_of, stored_messages
from relive.messages.message import ChatMessage, calls_in, reply_text
from relive.rules.decisions.decision import LABEL, OUTPUT, REPLY, Decision
from relive.rules.decisions.structure import json_in, label_in, labels_stated, structure_of, without_thoughts
from relive.values.decoding import label, table
from relive.values.display import as_text
from relive.values.keys import contains, same
from relive.values.paths import walk
from relive.values.plain import freeze

_COMPLAINT = re.compile(r"(?i)error|valid|try again|retry|\bfix\b")
_WORDS_OF_A_TASK = 8


def outputs_in(turn: Turn, number: int, steps: list[Observation], calls: Container[str]) -> list[Decision]:
    """`calls` are those by which a model gives its output. The reply comes first."""
    generations = [each for each in steps if each.type == GENERATION]
    reply, said = structure_of(turn.output), as_text(freeze(turn.output)).strip()
    made = [each for step in generations for each in _made_by(step, number, calls)]
    made = [each for at, each in enumerate(made) if not any(_retries(o, each) for o in made[at + 1 :])]
    for each in made:
        each.is_owed = not _is_the_reply(each, reply, said, generations[-1])
        each.task = task_of(each.source, turn) if each.source and each.kind == "label" else ""
    if reply is None:
        return made
    source = next((each.source for each in made if not each.is_owed), None)
    return [Decision("reply", REPLY, reply, number, source, is_imported=is_imported(turn)), *made]


def stated_in(turn: Turn, number: int, names: Collection[str]) -> Iterator[Decision]:
    """The labels that `decision_fields` names. A structured reply has them as its fields already."""
    stated = labels_stated(turn.output) if names else {}
    for name in (each for each in map(str.casefold, names) if each in stated):
        yield Decision("label", name, stated[name], number, is_owed=structure_of(turn.output) is None)


def task_of(generation: Observation, turn: Turn) -> str:
    """What the application put before the user's words, or else the start of its instructions."""
    messages, said = stored_messages(generation), turn.user_message() or ""
    for message in [*islice(reversed(messages), 1), *islice(messages, 1)]:
        text = ChatMessage.of(message).text
        words = re.findall(r"\w+", text.rpartition(said)[0] if said and said in text else text)
        if len(words) > 1:
            return " ".join(words[:_WORDS_OF_A_TASK])
    return ""


def _made_by(generation: Observation, turn: int, calls: Container[str]) -> Iterator[Decision]:
    if asked := calls_in(generation.output):
        for call in asked:
            if call.qualified_name in calls and call.input is not None:
                yield Decision("output", call.qualified_name, call.input, turn, generation)
    elif (value := json_in(text := reply_text(generation.output), among_words=True)) is not None:
        yield Decision("output", label(schema_of(generation).get("title")) or OUTPUT, value, turn, generation)
    elif word := label_in(text):
        yield Decision("label", LABEL, word, turn, generation)


def schema_of(generation: Observation) -> dict[str, Any]:
    """The JSON Schema that a request holds the model's text to, wherever its API has that."""
    settings = {key: value for key, value in (generation.request or {}).items() if key != "tools"}
    schemas = (each for _, each in walk(settings) if isinstance(each, dict) and "properties" in each)
    return table(next(schemas, None))


def _is_the_reply(made: Decision, reply: Any, said: str, last: Observation) -> bool:
    assert made.source is not None
    text = without_thoughts(reply_text(made.source.output)).strip()
    if made.kind == "label":
        # "Done." ends a turn, whatever the application puts around it.
        return made.value == label_in(said) or (made.source is last and text.endswith("."))
    # Frameworks put a table around an output that is none.
    values = list(made.value.values()) if isinstance(made.value, dict) else []
    if reply is None:
        is_wrapped_text = len(values) == 1 and values[0] == said and not label_in(said)
        return is_wrapped_text or bool(text and text in said)
    parts = [each for _, each in walk(reply)]
    return any(contains(each, made.value) for each in parts) or (len(values) == 1 and same(values[0], reply))


def _retries(later: Decision, earlier: Decision) -> bool:
    """Whether the earlier one was turned down, and the model was asked for it again."""
    assert later.source is not None and earlier.source is not None
    if later.source is earlier.source or later.kind != earlier.kind:
        return False
    before, after = messages_of(earlier.source), messages_of(later.source)
    if not before or after[: len(before)] != before:
        return False
    if not (added := after[len(before) :]):
        return later.name == earlier.name
    answers = takewhile(lambda each: each.get("role") != "assistant", added[1:])
    return any(_COMPLAINT.search(ChatMessage.of(each).text) for each in answers)
