"""Which arguments hold free sentences, and which kinds of fact those often leave out."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, Literal

from relive.authoring.learn.learner import LEAST_IF_PLAIN, MOST_FIELDS, MOST_SAMPLES, has_room
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.formats.recording import Recording
from relive.messages.instructions import recorded_instructions
from relive.values.decoding import json_text
from relive.values.display import count
from relive.values.names import name_words, word_set
from relive.values.paths import field_of, leaves
from relive.values.text.kinds import is_one_word, traits_of
from relive.values.text.rewording.origins import codes_in
from relive.values.text.tokens import is_filler, stem_of, tokens_of

_LONGEST_SAMPLE = 2000
_LATEST_SOURCES = 20
_LONGEST_SOURCE = 50_000
_MOST_CHOICES = 4
# A name only sets how much evidence it takes. The values decide.
MESSAGE_NAMES = word_set(
    "body subject message msg text note notes comment comments summary description explanation details "
    "memo reply response feedback justification rationale remark remarks thought html markdown"
)
_LABEL_NAMES = word_set("reason title headline content issue problem purpose cause why instructions topic")
_EXACT_NAMES = word_set(
    "sql query code script command cmd statement expression regex pattern patch diff source args path file "
    "filename dir directory url uri address street city line name recipient to cc bcc id key password "
    "token status type category kind"
)
_RUNS_CODE = word_set("sql query exec execute run eval shell bash terminal python script command file")
_PARAGRAPH = re.compile(r"</p>|<br\b")
_TAG = re.compile(r"</?[a-z][^<>]{0,999}+>")
_LETTERS = re.compile(r"[^\W\d_]+")


class _Sample:
    """One text that an argument was given. It is read only if its tool turns out to write."""

    def __init__(
        self, text: str, is_copied: bool, has_code: bool, after: str, occasion: frozenset[str]
    ) -> None:
        self.digest = hash(text)
        self.is_copied = is_copied
        self._has_code = has_code
        self.after = after
        """The tool that was called before it."""
        self.occasion = occasion
        """The tools of its session, and the words of the first message."""
        self._text = (_TAG.sub(" ", text).strip() if _PARAGRAPH.search(text) else text)[:_LONGEST_SAMPLE]
        self._is_one_word = is_one_word(text)

    @cached_property
    def wording(self) -> tuple[str, ...]:
        """Its words, without its facts and names."""
        if self._is_one_word:
            return (self._text,)
        return tuple(each.key for each in tokens_of(self._text) if each.role not in ("fact", "break", "name"))

    @property
    def is_sentence(self) -> bool:
        """With its capital and its full stop, which the items of a menu seldom have."""
        return self._text[:1].isupper() and self._text.endswith(".") and "sentence" in self.traits

    @property
    def names_a_record(self) -> bool:
        return any(each.fact and each.fact.kind == "id" for each in tokens_of(self._text))

    @cached_property
    def traits(self) -> frozenset[str]:
        return frozenset() if self._is_one_word else traits_of(self._text, self._has_code)


class TextArguments:
    def __init__(self) -> None:
        self._samples: dict[str, dict[tuple[str, ...], list[_Sample]]] = defaultdict(dict)
        self._schemas: dict[str, Any] = {}

    def add(self, recording: Recording, seen: set[tuple[str, str]] | None = None) -> None:
        """Sessions that share `seen` are attempts at one case, so a text that they repeat counts once."""
        self._schemas |= {name: info.parameters for name, info in recording.tools.items() if info.parameters}
        offered = [each.casefold() for each in recorded_instructions(recording) if isinstance(each, str)]
        first = "".join(turn.user_message() or "" for turn in recording.traces[:1])
        request = _LETTERS.findall(first[:_LONGEST_SAMPLE].casefold())
        occasion, after = frozenset([*request, *(call.name for call in recording.tool_calls())]), ""
        said: deque[tuple[str, str]] = deque(maxlen=_LATEST_SOURCES)
        for turn in recording.traces:
            said.append(("", (turn.user_message() or "")[:_LONGEST_SOURCE].casefold()))
            for call in turn.tool_calls:
                for samples, text in self._wanted(call.name, call.input):
                    if seen is not None and (call.name, text) in seen:
                        continue
                    # A tool's answer may repeat what it was given, which is no source for its next call.
                    sources = chain(offered, (each for tool, each in said if tool != call.name))
                    folded = text.casefold()
                    is_copied = not is_one_word(text) and any(folded in source for source in sources)
                    codes = (code for tool, each in said if tool for code in codes_in(each))
                    has_code = " " in text and any(code in folded for code in codes if not code.isalpha())
                    samples.append(_Sample(text, is_copied, has_code, after, occasion))
                after = call.name
                said.append((call.name, json_text(call.output)[:_LONGEST_SOURCE].casefold()))
        if seen is not None:
            texts = ((call.name, each) for call in recording.tool_calls() for _, each in leaves(call.input))
            seen.update((name, each.strip()) for name, each in texts if isinstance(each, str))

    def proposals(self, tool_name: str, but: Container[tuple[str, ...]] = ()) -> Proposals:
        """`text` and `may_omit`, for a tool that writes."""
        by_path = {path: each for path, each in self._samples[tool_name].items() if path not in but}
        has_letter = any(_is_free(tool_name, path, samples) for path, samples in by_path.items())
        free = {
            ".".join(path): samples
            for path, samples in by_path.items()
            if _is_free(tool_name, path, samples, has_letter=has_letter)
            and not _has_fixed_values(self._schemas.get(tool_name), path)
        }
        wordings = (f"{path} had {_variety(samples)}" for path, samples in free.items())
        proposals = {"text": Proposal(list(free), "; ".join(wordings))} if free else {}
        omitted: dict[str, list[str]] = {}
        evidence = []
        for path, samples in free.items():
            for kind in ("amount", "date", "code"):
                if found := _often_lacking(kind, samples):
                    omitted.setdefault(path, []).append(kind)
                    evidence.append(f"{path} had no {kind} in {found[0]} of {found[1]} like calls")
        return proposals | ({"may_omit": Proposal(omitted, "; ".join(evidence))} if omitted else {})

    def choices(self, tool_name: str) -> dict[str, Literal["fixed", "recurring", "copied"]]:
        """The paths that a schema, a name or a template limits, and those that recur or are quoted."""
        found: dict[str, Literal["fixed", "recurring", "copied"]] = {}
        for path, samples in self._samples[tool_name].items():
            if (
                not samples
                or _differ_in_one_word(samples)
                or _has_fixed_values(self._schemas.get(tool_name), path)
            ):
                found[".".join(path)] = "fixed"
            elif _keep_coming_back(samples) and len({each.digest for each in samples}) > 1:
                found[".".join(path)] = "recurring"
            elif all(each.is_copied for each in samples):
                found[".".join(path)] = "copied"
        return found

    def _wanted(self, tool: str, arguments: Any) -> Iterator[tuple[list[_Sample], str]]:
        by_path = self._samples[tool]
        for place, value in leaves(arguments if isinstance(arguments, dict) else {}):
            path = field_of(place)
            if isinstance(value, str) and value.strip() and has_room(by_path, path, MOST_FIELDS):
                samples = by_path.setdefault(path, [])
                if len(samples) < MOST_SAMPLES and _last_word(path) not in _EXACT_NAMES:
                    yield samples, value.strip()


def _variety(samples: list[_Sample]) -> str:
    return f"{count(len({each.digest for each in samples}), 'wording')} in {count(len(samples), 'call')}"


def _last_word(path: tuple[str, ...]) -> str:
    return next((word for word in reversed(name_words("_".join(path[-1:]))) if not word.isdigit()), "")


def _is_free(tool: str, path: tuple[str, ...], samples: list[_Sample], *, has_letter: bool = False) -> bool:
    calls, name = len(samples), _last_word(path)
    traits = Counter(trait for sample in samples for trait in sample.traits)
    if not calls or traits["program"] > calls // 10 or "address" in name_words(path[-1]):
        return False
    # The subject of a freely worded letter has few wordings because it is short.
    if _differ_in_one_word(samples) or (
        _keep_coming_back(samples) and not (has_letter and name == "subject")
    ):
        return False
    is_message, runs_code = name in MESSAGE_NAMES, not _RUNS_CODE.isdisjoint(name_words(tool))
    # What `run_command` is given is a command, however well it reads. `file_report` takes prose.
    if is_message and 2 * traits["sentence"] >= calls and not _RUNS_CODE.issuperset(name_words(tool)):
        return True
    if runs_code or all(sample.is_copied for sample in samples):
        return False
    if 2 * traits["sentence"] >= calls or (is_message and 2 * traits["long"] >= calls):
        return True
    if name == "subject" and 2 * traits["heading"] >= calls:
        return True
    # A few words are free only if they are seldom the same.
    wordings = len({sample.wording for sample in samples})
    return (
        (is_message or name in _LABEL_NAMES) and wordings >= _MOST_CHOICES and 2 * traits["phrase"] >= calls
    )


def _keep_coming_back(samples: list[_Sample]) -> bool:
    """The share of values that were seen only once estimates how often the next one is new."""
    times = Counter(each.digest for each in samples)
    once = sum(each == 1 for each in times.values())
    if len(samples) < max(2 * len(times), LEAST_IF_PLAIN) or once > max(2, len(samples) // 10):
        return False
    # Few calls may repeat a wording by chance. A sentence about one record shows that no menu is behind them.
    is_composed = all(each.is_sentence for each in samples) and any(
        times[each.digest] == 1 and each.names_a_record for each in samples
    )
    return not is_composed or once <= len(samples) // 10


def _differ_in_one_word(samples: list[_Sample]) -> bool:
    """As "Claim C1 was approved" and "Claim C2 was denied" do, time and again."""
    wordings = {each.wording for each in samples}
    common = set.intersection(*map(set, wordings))
    comes_back = 1 < len(wordings) <= min(_MOST_CHOICES, len(samples) // 2)
    return comes_back and all(len(set(wording) - common) <= 1 for wording in wordings)


def _often_lacking(kind: str, samples: list[_Sample]) -> tuple[int, int] | None:
    """How many texts lack a kind of fact, of how many like those that have one. None unless that is often.

    Refund mails with an amount and address mails without are no evidence that a refund mail may lack it.
    """
    groups: dict[str, list[_Sample]] = defaultdict(list)
    for sample in samples:
        groups[sample.after].append(sample)
    lacking = alike = 0
    for group in groups.values():
        having = [each for each in group if kind in each.traits]
        others = [each for each in group if kind not in each.traits]
        if having and others and not _are_two_kinds(having, others):
            lacking, alike = lacking + len(others), alike + len(group)
        elif len(having) >= LEAST_IF_PLAIN:
            return None
        else:
            alike += len(having)
    return (lacking, alike) if lacking > 1 and 4 * lacking >= alike else None


def _are_two_kinds(one: list[_Sample], other: list[_Sample]) -> bool:
    """Either has an occasion of its own, or each has a topic of its own."""
    occasions = [[each.occasion for each in side] for side in (one, other)]
    topics = [[_topics(each) for each in side] for side in (one, other)]
    if _stand_apart(*occasions) or _stand_apart(*reversed(occasions)):
        return True
    return _stand_apart(*topics) and _stand_apart(*reversed(topics))


def _topics(sample: _Sample) -> frozenset[str]:
    return frozenset(stem_of(word) for word in sample.wording if not is_filler(word))


def _stand_apart(sets: list[frozenset[str]], others: list[frozenset[str]]) -> bool:
    """Some word is in all of these, and in none of the others."""
    return len(sets) > 1 and bool(frozenset.intersection(*sets).difference(*others))


def _has_fixed_values(schema: Any, path: tuple[str, ...]) -> bool:
    """Whether a tool's JSON Schema limits this argument to some values or to one shape."""
    pending, seen = [(schema, path)], set()
    while pending:
        node, rest = pending.pop()
        if not isinstance(node, dict) or (id(node), rest) in seen:
            continue
        seen.add((id(node), rest))
        if not rest and node.keys() & {"enum", "const", "pattern", "format"}:
            return True
        definitions = _table(schema, "$defs") | _table(schema, "definitions")
        alike = [node.get("items"), definitions.get(str(node.get("$ref")).rpartition("/")[2])]
        for key in ("anyOf", "oneOf", "allOf"):
            alike += node[key] if isinstance(node.get(key), list) else []
        pending += [(each, rest) for each in alike]
        if rest:
            pending.append((_table(node, "properties").get(rest[0]), rest[1:]))
    return False


def _table(node: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := node.get(key), dict) else {}
