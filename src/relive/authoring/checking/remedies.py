"""The edits of a suite that may stop a break: a line to take out, or a rule to add. The caller tries each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import structs

from relive.authoring.checking.breaks import Break
from relive.data.settings import CaseKeys, DecisionFields, ToolSettings
from relive.values.display import show

JUDGE = 'judge = ["The replies give the same information as the recording"]'
"""What is left where no rule that needs no model will do."""
_UNSET_TOOL = ToolSettings()
_LOOSENING = ("ignore", "unordered", "may_omit", "text", "returns", "shared", "unchanged_by", "optional")


class Edit(NamedTuple):
    line: str
    """As it is written in a suite's files."""
    keys: CaseKeys
    """The case's keys after the edit."""


def without_excuses(keys: CaseKeys, broken: Break) -> Iterator[Edit]:
    """Takes out one more loosening line each time, since two of them may excuse the same break."""
    if broken.fact and keys.known_facts:
        yield Edit(f"known_facts = {show(keys.known_facts)}", structs.replace(keys, known_facts=[]))
    if broken.decision and keys.ignore_decisions:
        line = f"ignore_decisions = {show(keys.ignore_decisions, 1000)}"
        yield Edit(line, keys := structs.replace(keys, ignore_decisions=[]))
    if broken.field and (fields := keys.decision_fields):
        for key in ("unordered", "may_omit", "reasoning", "text"):
            if broken.field in getattr(fields, key):
                strict = DecisionFields(exact=[broken.field])
                yield Edit(
                    f"{broken.field} under {key} in decision_fields",
                    structs.replace(keys, decision_fields=strict),
                )
    for name in (call.name for call in (broken.call, broken.other) if call):
        settings = keys.tools.get(name, _UNSET_TOOL)
        for key in _LOOSENING:
            if (value := getattr(settings, key)) != (unset := getattr(_UNSET_TOOL, key)):
                keys = _with_tool(keys, name, **{key: unset})
                yield Edit(_line(name, key, value), keys)
        if broken.kind == "read" and settings.statement:
            line = _line(name, "sql" if settings.sql else "shell", settings.statement)
            yield Edit(line, _with_tool(keys, name, writes=True, sql=None, shell=None))
        elif broken.kind == "read" and settings.writes is False:
            yield Edit(_line(name, "writes", False), _with_tool(keys, name, writes=True))
    if broken.other and keys.state == "related":
        yield Edit('state = "related"', structs.replace(keys, state="strict"))


def with_rules(keys: CaseKeys, broken: Break) -> Iterator[Edit]:
    """The least strict come first."""
    if broken.decision:
        yield Edit('decisions = "same"', keys := structs.replace(keys, decisions="same"))
        if broken.field:
            exact = structs.replace(keys, decision_fields=DecisionFields(exact=[broken.field]))
            yield Edit(f"{broken.field} under exact in decision_fields", exact)
    elif broken.fact:
        for level in ("ids", "numbers"):
            if keys.grounded not in (level, "numbers"):
                yield Edit(f'grounded = "{level}"', structs.replace(keys, grounded=level))
        if not keys.reply_facts:
            yield Edit("reply_facts = true", structs.replace(keys, reply_facts=True))
        yield Edit(
            f"says = [{show(broken.fact, 1000)}]", structs.replace(keys, says=[*keys.says, broken.fact])
        )
    elif broken.call and broken.other:
        name, first = broken.call.name, broken.other.name
        after = [*keys.tools.get(name, _UNSET_TOOL).after, first]
        if broken.kind == "moved":
            yield Edit(_line(name, "after", [first]), _with_tool(keys, name, after=after))
        yield Edit("exact = true", structs.replace(keys, exact=True))
    elif call := broken.call:
        lines = ['effects = "same"'] * (keys.effects != "same")
        same = structs.replace(keys, effects="same")
        if call.writes is None:
            lines.append(_line(call.name, "writes", True))
            same = _with_tool(same, call.name, writes=True)
        if lines:
            yield Edit(", and ".join(lines), same)


def _line(tool: str, key: str, value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{show(name)} = {show(each)}" for name, each in value.items())
        return f"{key} = {{ {pairs} }} under [tools.{tool}]"
    return f"{key} = {show(value, 1000)} under [tools.{tool}]"


def _with_tool(keys: CaseKeys, name: str, **settings: Any) -> CaseKeys:
    tool = structs.replace(keys.tools.get(name, _UNSET_TOOL), **settings)
    return structs.replace(keys, tools={**keys.tools, name: tool})
