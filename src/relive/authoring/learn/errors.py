"""`error_when`: how one tool's own answers say that a call failed."""

import re
from collections import Counter
from typing import Any

from relive.authoring.learn.learner import LEAST_IF_PLAIN
from relive.authoring.learn.proposal import Proposal
from relive.data.recording import Observation
from relive.values.display import count
from relive.values.failures import error_fields
from relive.values.keys import value_key
from relive.values.names import name_words, word_set
from relive.values.paths import leaves

_WORD = re.compile(r"(?:[A-Z][A-Za-z]{0,40})?(?:Error|Exception)|error|ERROR|Failed|Traceback|Erreur|Fehler")
# "Error report filed" and "Exception granted" open with such a word too.
_AS_A_REPORT = re.compile(r" ?[:(\[!-]|\.?$| \d{3}\b| (?:to|in|while|when|executing|calling|occurred)\b")
_EXPLANATIONS = word_set("error errors message msg reason detail details description content code hint")
_ABOUT_THE_CALL = _EXPLANATIONS | word_set("status success ok type retryable retry request trace timestamp")
_NO_ERROR = re.compile(r"(?i)(?:error\W+)?(?:0|ok|none|null|nil|false|success|n/?a|no errors?)\W*")


class ErrorAnswers:
    """A failed write is not expected again, so an answer that may be one of a write that worked is none."""

    def __init__(self) -> None:
        self._failures: Counter[tuple[str, ...]] = Counter()
        """For each failed call, the patterns that would find it, the plainest first."""
        self._calls: set[int] = set()
        """A few of the distinct calls. A tool that always fails is only misread."""
        self._has_worked = False
        self.too_wide: set[str] = set()
        """Patterns that also match an answer which may be no failure."""

    def add(self, call: Observation, answer: Any) -> None:
        if len(self._calls) < LEAST_IF_PLAIN:
            self._calls.add(hash(value_key(call.input)))
        if isinstance(answer, str) and (word := _WORD.match(answer)):
            report = _AS_A_REPORT.match(answer, word.end())
            patterns = [f"^{word[0]}"]
            if report:
                patterns.append(patterns[0] + (re.escape(report[0]) or "$"))
            failed = bool(report) and not any(_repeats(answer, given) for _, given in leaves(call.input))
        elif isinstance(answer, dict) and (fields := error_fields(answer)):
            patterns, failed = list(fields.values()), _is_failure(call, answer, list(fields))
        else:
            self._has_worked |= call.error is None
            return
        said = answer.get("error") if isinstance(answer, dict) else answer
        if failed and not (isinstance(said, str) and _NO_ERROR.fullmatch(said)):
            self._failures[tuple(patterns)] += 1
        else:
            self.too_wide.update(patterns)

    def proposal(self) -> Proposal | None:
        if len(self._calls) >= LEAST_IF_PLAIN and not (self._has_worked or self.too_wide):
            return None
        found: Counter[str] = Counter()
        for patterns, times in self._failures.items():
            if pattern := next((each for each in patterns if each not in self.too_wide), None):
                found[pattern] += times
        evidence = f"{count(found.total(), 'answer')} of this tool reported a failure this way"
        return Proposal("|".join(sorted(found)), evidence) if found else None


def _repeats(answer: str, given: Any) -> bool:
    return isinstance(given, str) and bool(_WORD.match(given)) and answer.startswith(given[:40])


def _is_failure(call: Observation, answer: dict[Any, Any], signs: list[str]) -> bool:
    """`signs` are the fields that look like an error. They may as well be part of the record."""
    given = [value for _, value in leaves(call.input, opening=True)]
    if answer.get("success") is True or answer.get("ok") is True:
        return False
    is_explained = any(answer.get(name) for name in _EXPLANATIONS)
    if any(_was_asked_for(answer[sign], call.name, given, is_explained) for sign in signs):
        return False
    rest = [
        value
        for name, value in answer.items()
        if name not in signs and value and _ABOUT_THE_CALL.isdisjoint(name_words(str(name))[:1])
    ]
    only_names_its_subject = all(value in given for value in rest)
    if isinstance(answer[signs[0]], bool):
        return is_explained or only_names_its_subject
    if "status" in signs:
        return not rest
    # Beside an error, a status in words such as "queued" says that something was done.
    return only_names_its_subject and not isinstance(answer.get("status"), str)


def _was_asked_for(sign: Any, tool: str, given: list[Any], is_explained: bool) -> bool:
    """`set_status("failed")` and `mark_failed()` answer with what they were to store, and have worked."""
    if not is_explained:
        words = name_words(" ".join([tool, *(each for each in given if isinstance(each, str))]))
        if any(each is False for each in given) or any(word.startswith(("fail", "err")) for word in words):
            return True
    texts = {each.casefold() for each in given if isinstance(each, str)}
    return any(isinstance(each, str) and each.casefold() in texts for _, each in leaves(sign))
