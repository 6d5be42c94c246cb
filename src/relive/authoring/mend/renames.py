"""The renames of tools and arguments that replays suggest."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator

from relive.authoring.learn.verbs import is_changing_verb, names_a_change, reading_verb
from relive.authoring.mend.changes import Approval, Checks, ToolSetting
from relive.rules.rule import Table
from relive.values.names import name_words


class Renames:
    """One that may be another deed with the same arguments, as `ship` is for `cancel`, must be named."""

    def __init__(self, approval: Approval) -> None:
        self._approval = approval
        self.approved: set[str] = set()
        """The causes of the findings that were followed."""
        self._doubtful: set[str] = set()

    def new(self, checks: Checks, called: set[str], tools: Table) -> Iterator[ToolSetting]:
        """Those that `tools` lacks, and that nothing contradicts."""
        old_names: dict[str, set[str]] = defaultdict(set)
        arguments: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for tool, repair in self._repairs(checks):
            old_names[tool].update(filter(None, [repair.get("renamed_from")]))
            arguments[tool].update(repair.get("renamed_args", {}).items())
        claims = Counter(old for olds in old_names.values() for old in olds)
        for tool, olds in old_names.items():
            pairs, known = dict(sorted(arguments[tool])), tools.get(tool, {})
            is_ambiguous = sum(claims[old] for old in olds) > 1 or len(pairs) < len(arguments[tool])
            # A tool that the agent still calls was not renamed, however alike the two look.
            if is_ambiguous or olds & called:
                continue
            pairs = known.get("renamed_args", {}) | pairs
            found = {"renamed_from": min(olds, default=None), "renamed_args": pairs}
            if settings := {key: value for key, value in found.items() if value and value != known.get(key)}:
                yield ToolSetting(None, tool, settings)

    def left(self) -> Iterator[str]:
        for cause in sorted(self._doubtful - self.approved):
            how = f"--cause {shlex.quote(cause)}" if self._approval.renews else "--accept CASE"
            yield f"{cause}, but may do something else; if it is a rename, pass {how}"

    def _repairs(self, checks: Checks) -> Iterator[tuple[str, Table]]:
        approval = self._approval
        for id, check in checks.items():
            # To `accept`, a named case says that the agent does something else, and nothing of other cases.
            is_named = id in approval.case_ids and not approval.renews
            for finding in check.findings:
                for tool, repair in finding.repair.items():
                    is_plain = _is_one_deed(repair.get("renamed_from", tool), tool)
                    if not (is_plain or is_named or finding.cause in approval.causes):
                        self._doubtful.add(finding.cause)
                    elif repair.keys() & {"renamed_from", "renamed_args"}:
                        self.approved.add(finding.cause)
                        yield tool, repair


def _is_one_deed(old: str, new: str) -> bool:
    one, other = {*name_words(old)}, {*name_words(new)}
    is_part = one <= other or other <= one
    if reading_verb(old) and reading_verb(new):
        # `get_invoice` is no new name for `get_order`.
        return is_part or name_words(old)[-1] == name_words(new)[-1]
    if reading_verb(old) or reading_verb(new):
        return is_part and not names_a_change([*one ^ other])
    return (is_part or names_a_change([*one & other])) and not any(map(is_changing_verb, one ^ other))
