"""Where an agent has labels: among the words of its replies, and not in every short text of a model."""

import re
from collections import Counter, defaultdict

from relive.authoring.learn.learner import MOST_FIELDS, MOST_SAMPLES, has_room
from relive.data.recording import GENERATION, Observation, Turn
from relive.formats.recording import Recording
from relive.messages.asked.calls import messages_of
from relive.messages.message import reply_text
from relive.rules.decisions.outputs import task_of
from relive.rules.decisions.reading import replayed_steps
from relive.rules.decisions.structure import json_in, label_in, labels_stated, structure_of
from relive.values.diff import Difference
from relive.values.display import as_text, count
from relive.values.names import word_set
from relive.values.paths import leaves
from relive.values.text.kinds import is_one_word
from relive.verdict.nearest import looks_generated

_LONGEST_PHRASE = 100
_LONGER_THAN_A_LABEL = 3
CAPTIONS = word_set("title headline summary")
_ASKS_FOR_A_CAPTION = re.compile(
    r"\b(?:write|generate|create|suggest|propose|compose|produce|make|give|provide|come up with)\b"
    rf"[^.\n]{{0,60}}\b(?:{'|'.join(CAPTIONS)})\b|\bsummari[sz]e\b"
)


class StatedLabels:
    """A model that chats writes `Status: shipped` now and then. A classifier does so every time."""

    def __init__(self) -> None:
        self._replies = self._fenced = 0
        self.values: dict[str, list[str]] = defaultdict(list)

    def add(self, recording: Recording) -> None:
        reply = recording.final_output()
        if not reply or structure_of(reply) is not None or self._replies == MOST_SAMPLES:
            return
        self._replies += 1
        self._fenced += json_in(as_text(reply), among_words=True) is not None
        for name, label in labels_stated(reply).items():
            if has_room(self.values, name, MOST_FIELDS):
                self.values[name].append(label)

    def names(self) -> dict[str, str]:
        """Each with its evidence. One reply shows no habit, unless it has JSON."""
        return {
            name: f"was stated in {len(labels)} of {count(self._replies, 'session')}"
            for name, labels in self.values.items()
            if 4 * len(labels) >= 3 * self._replies
            and (len(labels) > 1 or self._fenced)
            and _are_labels(labels)
        }


def _are_labels(labels: list[str]) -> bool:
    times = Counter(labels)
    known = (
        each
        for each in labels
        if times[each] > 1 or (is_one_word(each) and not looks_generated(Difference((), each, each)))
    )
    return 2 * len([*known]) > len(labels)


def asks_for_a_caption(step: Observation, turn: Turn, recording: Recording) -> bool:
    """Whether a model is told to make up a title or a summary, beside the one that does the work."""
    is_beside = any(each.type == GENERATION and each is not step for each in replayed_steps(turn))
    return is_beside and _ASKS_FOR_A_CAPTION.search(_own_prompt(step, recording)) is not None


def _is_a_choice(text: str, step: Observation, turn: Turn, recording: Recording) -> bool:
    """A choice is offered in its prompt, or the application puts it in the reply."""
    others = [reply_text(each.output) for each in turn.generations if each is not step]
    added = _without(as_text(turn.output), [each for each in others if not label_in(each)])
    return (label_in(text) or text) in f"{_own_prompt(step, recording)}\n{added}"


def _own_prompt(step: Observation, recording: Recording) -> str:
    """Without the conversation, from which a title takes its words."""
    texts = (str(each) for _, each in leaves([messages_of(step), step.request]))
    said = [text for turn in recording.traces for text in (turn.user_message(), as_text(turn.output))]
    return _without("\n".join(texts), [*filter(None, said)])


def _without(text: str, parts: list[str]) -> str:
    """Each is taken out once, since a message of one word may also be among the choices."""
    for part in parts:
        text = text.replace(part, "", 1)
    return text.casefold()


class FreeTexts:
    """A title may be one word by chance. Its prompt tells, or what that got in other sessions."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._choosing: set[str] = set()
        self._captions: set[str] = set()

    def add(self, recording: Recording) -> None:
        for turn in recording.traces:
            self._add_turn(turn, recording)

    def _add_turn(self, turn: Turn, recording: Recording) -> None:
        reply, tasks = as_text(turn.output).casefold(), set()
        for step in (each for each in replayed_steps(turn) if each.type == GENERATION):
            text = reply_text(step.output).strip().casefold()
            if not text or len(text) > _LONGEST_PHRASE or (text in reply and not label_in(text)):
                continue
            task = task_of(step, turn)
            if (
                task
                and has_room(self._texts, task, MOST_FIELDS)
                and len(texts := self._texts[task]) < MOST_SAMPLES
            ):
                texts.append(text)
                # Two calls that open alike may be two tasks.
                if task not in self._choosing and (
                    task in tasks or _is_a_choice(text, step, turn, recording)
                ):
                    self._choosing.add(task)
                elif len(texts) == 1 and asks_for_a_caption(step, turn, recording):
                    self._captions.add(task)
                tasks.add(task)

    def tasks(self) -> dict[str, str]:
        """Those that got one word which was no choice. Each with its evidence."""
        found = {}
        for task, texts in self._texts.items():
            if task in self._choosing or not any(map(label_in, texts)):
                continue
            once = (text for text, times in Counter(texts).items() if times == 1)
            phrases = [text for text in once if " " in text and text[-1] not in ".}]`"]
            is_free = 2 * len(phrases) >= len(texts) and any(
                len(each.split()) >= _LONGER_THAN_A_LABEL for each in phrases
            )
            if is_free:
                found[task] = (
                    f"opens a prompt that got a phrase of its own {len(phrases)} of {len(texts)} times"
                )
            elif task in self._captions:
                found[task] = "opens a prompt that asks for a title or a summary, and offers no choice"
        return found
