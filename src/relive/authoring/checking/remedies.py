"""The rule that would catch a break which a contract let through."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from relive.authoring.checking.breaks import Break
from relive.data.settings import CaseKeys, ToolSettings
from relive.values.display import show

JUDGE = 'judge = ["The replies give the same information as the recording"]'
"""What is left where no rule that needs no model will do."""


class Remedy(NamedTuple):
    rule: str
    """As it is written in a suite's files."""
    keys: CaseKeys
    """The case's keys with it."""


def remedies(keys: CaseKeys, broken: Break) -> Iterator[Remedy]:
    """Rules that may catch it, the least strict first. The caller tries each."""
    if fact := broken.fact:
        for level in ("ids", "numbers") if fact.kind != "date" else ():
            if keys.grounded not in (level, "numbers"):
                yield Remedy(f'grounded = "{level}"', structs.replace(keys, grounded=level))
        yield Remedy(f"says = [{show(fact.text, 1000)}]", structs.replace(keys, says=[*keys.says, fact.text]))
    if write := broken.write:
        settings, under = keys.tools.get(write.name, ToolSettings()), f"under [tools.{write.name}]"

        def with_tool(new: ToolSettings, base: CaseKeys = keys) -> CaseKeys:
            return structs.replace(base, tools={**base.tools, write.name: new})

        if broken.check:
            after = structs.replace(settings, after=[*settings.after, broken.check])
            yield Remedy(f"after = [{show(broken.check)}] {under}", with_tool(after))
            return
        same = structs.replace(keys, effects="same")
        rules = ['effects = "same"'] if keys.effects != "same" else []
        if write.writes is None:
            rules.append(f"writes = true {under}")
            same = with_tool(settings := structs.replace(settings, writes=True), same)
        if rules:
            yield Remedy(", and ".join(rules), same)
        if settings.text:
            yield Remedy(
                ", and ".join([*rules, f"text = [] {under}"]),
                with_tool(structs.replace(settings, text=[]), same),
            )
        yield Remedy("exact = true", structs.replace(keys, exact=True))
