"""The renames of tools and arguments that replays suggest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from relive.authoring.learn.verbs import is_changing_verb, names_a_change, reading_verb
from relive.authoring.mend.changes import ToolSetting
from relive.data.findings import Finding
from relive.rules.rule import Table
from relive.values.names import name_words


def renames(findings: Iterable[Finding], called: set[str], tools: Table) -> Iterator[ToolSetting]:
    """Those that `tools` lacks, and that nothing contradicts."""
    old_names: dict[str, set[str]] = defaultdict(set)
    arguments: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for finding in findings:
        for tool, repair in finding.repair.items():
            old_names[tool].update(filter(None, [repair.get("renamed_from")]))
            arguments[tool].update(repair.get("renamed_args", {}).items())
    claims = Counter(old for olds in old_names.values() for old in olds)
    for tool, olds in old_names.items():
        pairs, known = dict(sorted(arguments[tool])), tools.get(tool, {})
        is_ambiguous = (
            len(olds) > 1 or any(claims[old] > 1 for old in olds) or len(pairs) < len(arguments[tool])
        )
        # A tool that the agent still calls was not renamed, however alike the two look.
        if is_ambiguous or olds & called:
            continue
        found = {
            "renamed_from": min(olds, default=None),
            "renamed_args": known.get("renamed_args", {}) | pairs,
        }
        if settings := {key: value for key, value in found.items() if value and value != known.get(key)}:
            yield ToolSetting(None, tool, settings)


def needs_naming(finding: Finding) -> bool:
    """Whether a suggested rename may be another deed with the same arguments, as `ship` is for `cancel`."""
    return any(
        not _is_one_deed(repair["renamed_from"], tool)
        for tool, repair in finding.repair.items()
        if "renamed_from" in repair
    )


def _is_one_deed(old: str, new: str) -> bool:
    one, other = {*name_words(old)}, {*name_words(new)}
    if reading_verb(old) and reading_verb(new):
        return True
    if reading_verb(old) or reading_verb(new):
        return (one <= other or other <= one) and not names_a_change([*one ^ other])
    is_akin = one <= other or other <= one or names_a_change([*one & other])
    return is_akin and not any(map(is_changing_verb, one ^ other))
