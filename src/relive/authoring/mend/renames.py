"""The renames of tools and arguments that replays suggest."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator

from relive.authoring.learn.synonyms import is_same_argument, is_same_read, is_same_write, may_stand_for
from relive.authoring.learn.verbs import guess_writes
from relive.authoring.mend.changes import Approval, Edits, Review, ToolSetting
from relive.data.calls import Arguments
from relive.data.findings import Finding, ReplayCheck
from relive.data.resolving import renamed_twice
from relive.rules.rule import Table
from relive.stubs.stubs import Stubs
from relive.values.text.facts import find_facts

_FLAGS = ("true", "false", "none", "0", "1", "yes", "no", "on", "off", "y", "n", "")


class Renames:
    """One that may be another deed with the same arguments, as `ship` is for `cancel`, must be named."""

    def __init__(self, approval: Approval, defaults: Table) -> None:
        self._approval, self._defaults = approval, defaults
        self.found: list[ToolSetting] = []
        self.approved: set[str] = set()
        """The causes of the findings that were followed."""
        self._doubtful: dict[str, str] = {}
        """Each cause that was not, with a case that shows it."""

    def find(self, reviews: list[Review], called: set[str]) -> list[ToolSetting]:
        """Those that are new, and that nothing contradicts. `called` are the tools of all the replays."""
        tools, before = Edits.of(self.found).defaults(self._defaults).get("tools", {}), len(self.found)
        old_names: dict[str, set[str]] = defaultdict(set)
        arguments: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for tool, repair in self._repairs(reviews):
            old_names[tool].update(filter(None, [repair.get("renamed_from")]))
            arguments[tool].update(repair.get("renamed_args", {}).items())
        claims = Counter(old for olds in old_names.values() for old in olds)
        for tool, olds in old_names.items():
            pairs, known = dict(sorted(arguments[tool])), tools.get(tool, {})
            is_ambiguous = sum(claims[old] for old in olds) > 1 or len(pairs) < len(arguments[tool])
            # A tool that the agent still calls was not renamed, however alike the two look.
            if is_ambiguous or olds & called:
                continue
            pairs = renamed_twice(known.get("renamed_args", {}), pairs)
            found = {"renamed_from": min(olds, default=None), "renamed_args": pairs}
            if settings := {key: value for key, value in found.items() if value and value != known.get(key)}:
                self.found.append(ToolSetting(None, tool, settings))
        return self.found[before:]

    def left(self) -> Iterator[str]:
        for cause in sorted(self._doubtful.keys() - self.approved):
            flag, name = ("--cause", cause) if self._approval.renews else ("--accept", self._doubtful[cause])
            yield f"{cause}, but may mean something else; if it is a rename, pass {flag} {shlex.quote(name)}"

    def _repairs(self, reviews: list[Review]) -> Iterator[tuple[str, Table]]:
        approval = self._approval
        for review in reviews:
            # To `accept`, a named case says that the agent does something else, and nothing of other cases.
            is_named = review.id in approval.case_ids and not approval.renews
            for finding, tool, repair in _renames_in(review.check):
                if finding in review.doubtful and not (is_named or finding.cause in approval.causes):
                    self._doubtful.setdefault(finding.cause, review.name)
                else:
                    self.approved.add(finding.cause)
                    yield tool, repair


def _renames_in(check: ReplayCheck) -> Iterator[tuple[Finding, str, Table]]:
    """The arguments of a renamed tool wait for the next replay, where they are a cause of their own."""
    for finding in check.findings:
        for tool, repair in finding.repair.items():
            if key := next((key for key in ("renamed_from", "renamed_args") if key in repair), None):
                yield finding, tool, {key: repair[key]}


def doubtful_renames(check: ReplayCheck, stubs: Stubs) -> list[Finding]:
    doubtful = []
    for finding, tool, repair in _renames_in(check):
        assert finding.call is not None
        call, old = stubs.log[finding.call - 1], repair.get("renamed_from", tool)
        declared = {call.writes, stubs.world.rules(old).writes(call.arguments)} - {None}
        writes = any(declared) if declared else guess_writes(old) or guess_writes(tool)
        if "renamed_from" in repair:
            is_plain = is_same_write(old, tool, call.fields or ()) or (not writes and is_same_read(old, tool))
        else:
            pairs = repair["renamed_args"].items()
            is_plain = not writes or all(_is_plain(was, now, tool, call.fields or {}) for was, now in pairs)
        doubtful += [] if is_plain else [finding]
    return doubtful


def _is_plain(old: str, new: str, tool: str, arguments: Arguments) -> bool:
    """A name such as `value` says nothing, so the value must tell which argument it is."""
    if is_same_argument(old, new, tool):
        return True
    value = arguments.get(new)
    is_alone = [*map(_sort_of, arguments.values())].count(_sort_of(value)) == 1
    return may_stand_for(old, new) and is_alone and str(value).casefold() not in _FLAGS


def _sort_of(value: object) -> object:
    if isinstance(value, str):
        return tuple(fact.kind for fact in find_facts(value) if fact.text == value)
    return float if type(value) is int else type(value)
