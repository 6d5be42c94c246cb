"""What changed in a case, in words that are the same wherever one change shows up."""

import re
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence

from msgspec import Struct

from relive.data.findings import Finding
from relive.data.recording import APPROVAL_KEY, FETCHED_KEY, TOOL, Observation, Turn, is_assumed
from relive.formats.recording import Recording
from relive.messages.message import calls_in
from relive.redaction.bindings import Bindings
from relive.stubs.models import request_diff
from relive.stubs.models.replies import RecordedReplies, Reply
from relive.stubs.models.requests import comparable
from relive.values.diff import ABSENT, differences
from relive.values.display import as_text, show, show_call
from relive.values.keys import same, value_key
from relive.values.paths import spell
from relive.verdict.misses import MOST_EXPLAINED
from relive.verdict.wording import MOST_CHANGES

LONGEST_SHOWN = 2000
_MOST_FIELDS = 3
_WRONG_WRITES = ("changed_write", "unrecorded_write", "repeated_write")
_OTHER_CALLS = (
    "unknown_tool",
    "renamed_tool",
    "renamed_argument",
    "other_arguments",
    "added_argument",
    "removed_argument",
)
MISSES = (*_OTHER_CALLS, "used_up", "stale", "other_context", "not_captured")
"""The codes of those that an assumed answer may settle."""
_INDEX_OR_ID = re.compile(r"\[[^\]]*\]|\.\*|\.[^.\[]*\d{3}[^.\[]*")
# In place of a code: what any other change brings with it, and is news only alone.
_FOLLOWS = "follows"


class Cause(Struct):
    text: str
    example: str = ""
    """How it shows in one case."""
    code: str = ""
    """The code of its finding, if it keeps the case from passing."""
    fields: str = ""
    """The end of `text` that lists the fields which changed."""

    def is_named_by(self, text: str) -> bool:
        """Some of its words will do, but its fields are named all or not at all."""
        words, named, fields = (each.strip().casefold() for each in (self.text, text, self.fields))
        has_all_fields = bool(fields) and words.endswith(named) and named.endswith(fields)
        is_part = re.search(rf"(?<!\w){re.escape(named)}(?!\w)", words.removesuffix(fields))
        return named in (self.code, words) or has_all_fields or bool(is_part)


class TextChange(Struct):
    """How one text of a changed write differs from the recorded one."""

    tool: str
    field: str
    causes: list[Cause]
    is_explained: bool
    """Nothing else changed in it, or only its wording, which is free."""


def field_in(path: str) -> str:
    return _INDEX_OR_ID.sub("", path)


def named_causes(texts: Iterable[str], causes: list[Cause]) -> tuple[set[str], list[str]]:
    """The texts of the causes that these name, and warnings. One that fits several names none of them."""
    named, warnings = set(), []
    for text in texts:
        fitting = {cause.text for cause in causes if cause.is_named_by(text)}
        fitting = fitting & {text.strip()} or fitting
        if len(fitting) == 1:
            named |= fitting
        elif fitting:
            warnings.append(f"--cause {text!r} fits {len(fitting)} causes and so names none; give it in full")
        else:
            warnings.append(f"--cause {text!r} names nothing that made a case fail or drift")
    return named, warnings


def causes_of_failure(findings: list[Finding], texts: Sequence[TextChange] = ()) -> list[Cause]:
    """What must be named for the case to change, once for each place where it shows.

    The misses that a changed write brings are part of it.
    """
    writes = {each.call for each in findings if each.code in _WRONG_WRITES}
    has_other_write = writes or any(each.code in _OTHER_CALLS for each in findings)
    causes = [
        cause
        for each in findings
        if each.code not in MISSES or not (each.call in writes or (each.code == "stale" and has_other_write))
        if (cause := _of_finding(each, [text for text in texts if text.tool == each.tool]))
    ]
    causes += [cause for text in texts for cause in text.causes]
    if len(findings) >= MOST_EXPLAINED or any(len(each.changes) >= MOST_CHANGES for each in findings):
        causes.append(Cause("more has changed than a verdict lists"))
    return causes


def _of_finding(finding: Finding, texts: list[TextChange]) -> Cause | None:
    """None if the causes of its tool's texts say it all."""
    text, changes = finding.cause, finding.changes
    explained = {each.field for each in texts} - {each.field for each in texts if not each.is_explained}
    if finding.code in ("changed_write", "dropped_fact", "rewording_unclear"):
        rest = [
            each
            for each in changes
            if field_in(each.path) not in explained or None in (each.recorded, each.replayed)
        ]
        if not rest and any(cause.code == finding.code for each in texts for cause in each.causes):
            return None
        changes = rest or changes
    # Another amount and another recipient are two decisions.
    fields = ", ".join(sorted({field_in(each.path) for each in changes}))
    if finding.code == "other_state":
        fields = text.partition(" in ")[2]
    elif finding.code in ("missing_call", "other_output"):
        fields = ""
    elif fields and not text.endswith(f": {fields}"):
        text += f": {fields}"
    lines = [*map(str, changes)] or [finding.detail or ""]
    lines.insert(0, "" if text.startswith(finding.message) else finding.message)
    return Cause(text, "\n".join(filter(None, lines)), finding.code, fields)


def causes_of_change(
    old: Recording, new: Recording, start: int, ignored: list[str], at_model: Container[str]
) -> list[Cause]:
    """How two masked recordings differ. Ids, times and token counts are no difference.

    `at_model` are the tools that Relive answered at the model.
    """
    olds, news = old.traces[start:], new.traces[start:]
    requests = list(_requests(old, new, start, ignored, at_model))
    causes = [cause for cause in requests if cause.code != _FOLLOWS]
    causes += [*_calls(olds, news), *_words(olds, news)]
    return _distinct(causes or [Cause(each.text, each.example) for each in requests])


def _requests(
    old: Recording, new: Recording, start: int, ignored: list[str], at_model: Container[str]
) -> Iterator[Cause]:
    bind = Bindings().bind
    before, after = (RecordedReplies(each, bind, start, ignored) for each in (old, new))
    olds, news = ([reply for reply in each.all if not reply.in_tool] for each in (before, after))
    if bool(olds) != bool(news):
        yield Cause("the recording gains model calls" if news else "the recording loses its model calls")
    elif len(olds) != len(news):
        yield Cause("the agent makes another number of model calls", code=_FOLLOWS)
    by_id, seen = {(each.turn, each.generation.id): each for each in olds}, set()
    # After such an answer Relive asks again itself, so that request says nothing of the agent.
    asked_again = {
        after.following(each.generation)
        for each in news
        if (calls := calls_in(each.message)) and all(call.qualified_name in at_model for call in calls)
    }
    for reply in news:
        if (counterpart := by_id.get((reply.turn, reply.generation.id))) is None:
            yield Cause("the agent makes other model calls", code=_FOLLOWS)
            continue
        requests = before.request_of(counterpart), after.request_of(reply)
        for each in () if reply in asked_again else request_diff.differences(*requests, bind):
            if each.part not in seen:
                seen.add(each.part)
                yield Cause(each.summary, each.detail(bind), _FOLLOWS if each.in_conversation else "")
        if _said(counterpart) != _said(reply):
            yield Cause("a model reply differs from the recording", code=_FOLLOWS)


def _said(reply: Reply) -> Hashable:
    return comparable(reply.message).key if reply.message else None


def _calls(olds: list[Turn], news: list[Turn]) -> Iterator[Cause]:
    before, after = made_calls(olds), made_calls(news)
    for id, call in after.items():
        old = before.get(id)
        if old is None:
            yield Cause(f"the agent adds a call of {call.name}", show_call(call.name, call.input))
        elif old.name != call.name:
            yield Cause(f"{old.name} is now called {call.name}")
        elif not same(old.input, call.input):
            yield Cause(f"{call.name} gets other arguments", _fields(old.input, call.input))
        elif is_assumed(old) and not is_assumed(call):
            yield Cause(f"an assumed answer of {call.name} gives way to a real one")
        elif _answer(old) != _answer(call):
            yield Cause(f"{call.name} gives another answer", _fields(old.output, call.output))
    for id, old in before.items():
        if id not in after:
            yield Cause(f"the agent drops a call of {old.name}", show_call(old.name, old.input))
    if [id for id in before if id in after] != [id for id in after if id in before]:
        yield Cause("the agent makes its calls in another order")


def made_calls(turns: list[Turn]) -> dict[Hashable, Observation]:
    """By id, and by rank among equal ids, since some sources number each turn anew."""
    made: dict[Hashable, Observation] = {}
    ranks: dict[str, int] = {}
    for call in (each for turn in turns for each in turn.observations if each.type == TOOL):
        if not call.metadata.get(FETCHED_KEY):
            ranks[call.id] = ranks.get(call.id, 0) + 1
            made[call.id, ranks[call.id]] = call
    return made


def _answer(call: Observation) -> Hashable:
    return value_key([call.output, call.error, call.metadata.get(APPROVAL_KEY)])


def _fields(old: object, new: object) -> str:
    found = list(differences(old, new))[:_MOST_FIELDS]
    return "\n".join(
        f"{spell(each.path) or 'value'}: "
        + " -> ".join("(absent)" if side is ABSENT else show(side, 70) for side in (each.old, each.new))
        for each in found
    )


def _words(olds: list[Turn], news: list[Turn]) -> Iterator[Cause]:
    if not same([turn.input for turn in olds], [turn.input for turn in news]):
        yield Cause("the user's messages differ from the recording", f"{len(olds)} -> {len(news)} turns")
    for old, new in zip(olds, news, strict=False):
        if not same(old.output, new.output):
            before, after = (show(as_text(turn.output), 200) for turn in (old, new))
            yield Cause("the replies differ from the recording", f"- {before}\n+ {after}")


def _distinct(causes: Iterable[Cause]) -> list[Cause]:
    first: dict[str, Cause] = {}
    for cause in causes:
        first.setdefault(cause.text, cause)
    return list(first.values())
