"""`writes`: a name can make a tool a read, and anything that its calls show can make it a write again."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

from relive.authoring.learn.proposal import Proposal
from relive.authoring.learn.verbs import described_change, is_changing_verb, names_a_change, reading_verb
from relive.data.recording import Observation, ToolInfo
from relive.values.failures import looks_failed
from relive.values.keys import value_key
from relive.values.names import name_words, word_set
from relive.values.paths import field_of, leaves, walk
from relive.values.statements.recognising import plain_write

_DONE = word_set(
    "created deleted removed marked applied replaced added inserted saved stored updated sent posted "
    "reserved booked charged claimed locked redeemed consumed affected"
)
_LONGEST_REPORT = 100
_TWO_WAY = word_set("show identify count list query fetch")
_ACKNOWLEDGEMENTS = (
    "ok",
    "OK",
    "done",
    "success",
    "listed",
    {"ok": True},
    {"success": True},
    {"status": "ok"},
)
_OPERATIONS = word_set("action operation op method mode command")
_MUTATION = re.compile(r"(?i)(?:^|;)\s*mutation\b[\w ]*[({]")


class Writes:
    def __init__(self) -> None:
        self._asked: dict[str, str] = {}
        """For a tool, the argument by which a call asked for a change."""
        self._answers: Counter[str] = Counter()
        self._reports: Counter[str] = Counter()
        """Answers that tell of a change. One among many may only describe a record."""
        self._changed: Counter[tuple[str, str]] = Counter()
        """By tool and read: the read gave another answer when only that tool was called in between."""
        self._unchanged: Counter[tuple[str, str]] = Counter()

    def add(self, calls: list[tuple[Observation, Any]], may_write: Callable[[str], bool]) -> None:
        """`calls` are those of one session, each with its opened answer."""
        last: dict[Hashable, tuple[int, Any]] = {}
        run_of, run_start = "", 0
        for index, (call, answer) in enumerate(calls):
            if not may_write(call.name) and call.captured and not (call.error or looks_failed(answer)):
                self._note_call(call, answer)
                key = (call.name, value_key(call.input))
                if key in last and last[key][0] + 1 >= run_start:
                    # With no other tool in between, a change shows that the read moves by itself.
                    counts = self._unchanged if last[key][1] == answer else self._changed
                    counts[run_of, call.name] += 1
                last[key] = index, answer
            if call.name != run_of:
                run_of, run_start = call.name, index

    def proposal(self, name: str, info: ToolInfo) -> Proposal:
        if info.writes is not None:
            return Proposal(info.writes, "" if info.writes else "it was declared as a read")
        if (verb := reading_verb(name)) is None:
            doubt = "its name does not say, and in doubt a tool counts as a write"
            return Proposal(True, "" if names_a_change(name_words(name)) else doubt)
        if effect := self.effect(name, info):
            return Proposal(True, effect)
        return Proposal(False, f'its name opens with "{verb}", and nothing showed an effect')

    def _note_call(self, call: Observation, answer: Any) -> None:
        self._answers[call.name] += 1
        self._reports[call.name] += _reports_a_change(answer) or _gives_nothing(call.name, answer)
        for path, value in leaves(call.input):
            if (field := field_of(path)) and _asks_for_a_change(field[-1], value):
                self._asked[call.name] = field[-1]

    def effect(self, name: str, info: ToolInfo) -> str | None:
        """What shows that a tool changes something, whatever its name."""
        if word := described_change(info.description or ""):
            return f'its description says "{word}"'
        if name in self._asked:
            return f"its argument {self._asked[name]} asked for a change"
        if 2 * self._reports[name] > self._answers[name]:
            return "its answers tell of a change"
        for (between, read), times in self._changed.items():
            if between == name and times > self._unchanged[name, read] and not self._changed[read, read]:
                return f"{read} gave another answer after it"
        return None


def _asks_for_a_change(argument: str, value: Any) -> bool:
    """As `mark_read=True`, `method="DELETE"` and `UPDATE orders SET ...` do."""
    if value is True:
        return any(map(is_changing_verb, name_words(argument)[:1]))
    if not isinstance(value, str):
        return False
    if argument.lower() in _OPERATIONS and names_a_change(name_words(value[:_LONGEST_REPORT])[:1]):
        return True
    return _MUTATION.search(value) is not None or plain_write({argument: value}) is not None


def _reports_a_change(answer: Any) -> bool:
    """As "Marked 3 as read" and `{"created": true}` do. A word alone, such as "sent", may be a status."""
    if isinstance(answer, dict):
        # A larger number is a time, as in `"created": 1700000000`.
        counted = (key for key, value in answer.items() if isinstance(value, int) and 0 < value < 10**6)
        if any(_DONE.intersection(name_words(str(key))[-1:]) for key in counted):
            return True
        answer = answer.get("message")
    words = name_words(answer) if isinstance(answer, str) and len(answer) <= _LONGEST_REPORT else []
    return len(words) > 1 and not _DONE.isdisjoint(words)


def _gives_nothing(name: str, answer: Any) -> bool:
    """`show_banner` answers "ok", and `list_flat` puts a flat on the market, where `list_directory` lists."""
    if (verb := reading_verb(name)) not in _TWO_WAY:
        return False
    if answer in _ACKNOWLEDGEMENTS:
        return True
    things = " ".join(name_words(name)).partition("list ")[2].split()
    if verb != "list" or not things or any(word == "all" or word.endswith("s") for word in things):
        return False
    return not any(isinstance(part, list) or "\n" in str(part) for _, part in walk(answer))
