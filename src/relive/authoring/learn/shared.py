"""Which reads give every session the same answers, whoever its user is."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import UNSET, Struct

from relive.authoring.learn.learner import LEAST_IF_PLAIN, LEAST_OF_A_KIND, MOST_REMEMBERED, Learner
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.session import Session
from relive.data.calls import RecordedCall
from relive.data.settings import ToolSettings
from relive.redaction.bindings import placeholder_kinds
from relive.values.display import count
from relive.values.names import name_words, word_set
from relive.values.paths import leaves

_ID_WORDS = word_set("id uuid sku isbn number email")
_USER_WORDS = word_set("user username customer email")
_OWN_WORDS = word_set("my me mine own current self")

_User = dict[str, int]
"""A person, by each argument that names them."""


class _Tool(Struct):
    distinct: int = 0
    """Calls with other arguments."""
    confirmed: set[int] = set()
    """Those that a second session made too."""
    agreements: int = 0
    across_users: int = 0
    values: set[int] = set()
    records: set[int] = set()
    always_names_a_record: bool = True
    masked: bool = False


class SharedReads(Learner):
    """Compares the answers that sessions got before their first write, when each was as it started."""

    def __init__(self) -> None:
        self._first: dict[int, tuple[int, _User | None]] = {}
        """For each call, its first answer, and the first known user who got it."""
        self._tools: dict[str, _Tool] = defaultdict(_Tool)
        self._changing_values: set[int] = set()
        self.disagreeing: set[str] = set()

    def add(self, session: Session) -> None:
        seen: set[int] = set()
        user = _user_of(session)
        for call in session.calls:
            if call.writes:
                _keep(self._changing_values, call)
                continue
            if session.tools.get(call.name, ToolSettings()).returns is not UNSET:
                continue
            tool, records = self._tools[call.name], tuple(_records_named(call))
            tool.always_names_a_record &= bool(records)
            if len(tool.records) < 2:
                tool.records.add(hash(records))
            tool.masked |= call in session.masked_reads
            if (
                not (tool.masked or call.writes_before or hash(call.key) in seen)
                and call.observation.captured
            ):
                seen.add(hash(call.key))
                self._compare(call, session.answer_hashes[call], tool, user)

    def for_tools(self) -> dict[str, Proposals]:
        evidence = {}
        for name, tool in self._tools.items():
            if tool.masked or name in self.disagreeing or (self.disagreeing and not self._is_catalogue(tool)):
                continue
            if tool.across_users >= LEAST_IF_PLAIN:
                agreed = f"{count(tool.across_users, 'call')} got the answer that another user got"
                evidence[name] = f"{agreed}, and none differed"
            elif tool.agreements >= LEAST_IF_PLAIN and tool.always_names_a_record and len(tool.records) > 1:
                agreed = f"{count(tool.agreements, 'call')} got the answer that another session got"
                evidence[name] = f"each call names its record; {agreed}, and none differed"
        return {name: {"shared": Proposal(True, why)} for name, why in evidence.items()}

    def _compare(self, call: RecordedCall, answer: int, tool: _Tool, user: _User | None) -> None:
        key = hash(call.key)
        _keep(tool.values, call)
        if key not in self._first:
            # Once full, the calls that it holds are a sample. Each tool keeps room for a few of its own.
            if len(self._first) < MOST_REMEMBERED or tool.distinct < 100:
                self._first[key] = answer, user
                tool.distinct += 1
            return
        first_answer, first_user = self._first[key]
        if first_answer != answer:
            self.disagreeing.add(call.name)
            _keep(self._changing_values, call)
            return
        tool.agreements += 1
        tool.confirmed.add(key)
        if first_user is None:
            self._first[key] = answer, user
        elif user and _are_others(first_user, user):
            tool.across_users += 1

    def _is_catalogue(self, tool: _Tool) -> bool:
        """Sessions start from different states, so only a read that is about none of it may be shared."""
        return (
            tool.agreements >= LEAST_OF_A_KIND
            and 2 * len(tool.confirmed) >= tool.distinct
            and tool.values.isdisjoint(self._changing_values)
        )


def _records_named(call: RecordedCall) -> Iterator[str]:
    """The ids of what the tool looks up, or of a person. A filter or a shop does not say whose data it is."""
    tool = name_words(call.name)
    noun = set(tool[1:] or tool)
    for name, value in call.fields.items() if _OWN_WORDS.isdisjoint(tool) else ():
        text = str(value) if type(value) in (str, int) else ""
        # A small number may count within one user's data.
        is_code = len(text) > 2 if text.isdigit() else any(char.isdigit() or char == "@" for char in text)
        words = set(name_words(name))
        says_id = not words.isdisjoint(_ID_WORDS | _USER_WORDS) or words == noun
        if is_code and " " not in text and says_id and words <= _ID_WORDS.union(_USER_WORDS, tool):
            yield text


def _user_of(session: Session) -> _User | None:
    """Whom the session says that it is with, or else the one person whom its reads look up."""
    metadata = session.recording.metadata
    stated = metadata.get("userId") or metadata.get("user_id")
    people = {"": {str(stated)}} if stated else {}
    for call in () if stated else session.reads:
        for name, value in call.fields.items():
            words = set(name_words(name)) - {"id"}
            if words and words <= _USER_WORDS:
                people.setdefault(name, set()).add(str(value).casefold())
    known = {by: found for by, found in people.items() if len(found) == 1 and not placeholder_kinds([*found])}
    return {by: hash(found.pop()) for by, found in known.items()} or None


def _are_others(one: _User, other: _User) -> bool:
    """An id and an address may be one person's, so only like is compared with like."""
    both = one.keys() & other.keys()
    return bool(both) and all(one[by] != other[by] for by in both)


def _keep(values: set[int], call: RecordedCall) -> None:
    if len(values) < MOST_REMEMBERED:
        values.update(hash(str(value)) for _, value in leaves(call.fields))
