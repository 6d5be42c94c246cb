"""Settings under today's names, so that nothing that reads them has to follow a rename."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import UNSET, structs

from relive.data.recording import RecordingData
from relive.data.settings import CallRule, CaseKeys, ToolSettings

_PATH_LISTS = ("ignore", "text", "unordered", "ids")
_FIRST_STEP = re.compile(r"^[^.\[]+")
_UNDECLARED = ToolSettings()


def resolved(keys: CaseKeys, recordings: Sequence[RecordingData] = ()) -> CaseKeys:
    """The keys with today's tool and argument names throughout. The case's own recording comes first."""
    names, tools = current_names(keys.tools), resolved_tools(keys.tools, recordings)

    def renamed(entry: str | CallRule) -> str | CallRule:
        if isinstance(entry, str):
            return names.get(entry, entry)
        name = names.get(entry.name, entry.name)
        arguments = tools.get(name, _UNDECLARED).renamed_args
        args = {arguments.get(key, key): value for key, value in entry.args.items()}
        return structs.replace(entry, name=name, args=args, after=_renamed(entry.after, names))

    return structs.replace(
        keys,
        tools=tools,
        expect_tools=[renamed(each) for each in keys.expect_tools],
        must_not_call=[renamed(each) for each in keys.must_not_call],
    )


def resolved_tools(
    written: Mapping[str, ToolSettings], recordings: Sequence[RecordingData] = ()
) -> dict[str, ToolSettings]:
    """Each tool's settings, with those of its former names and the `writes` that a recording declares."""
    names = current_names(written)
    tools = {name: settings for name, settings in written.items() if name not in names}
    for name, settings in tools.items():
        if names or settings.renamed_args:
            tools[name] = _with_former_names(name, written, names)
        if tools[name].optional and tools[name].writes is None:
            tools[name] = structs.replace(tools[name], writes=True)
    for recording in recordings:
        for recorded, info in recording.tools.items():
            settings = tools.get(name := names.get(recorded, recorded), _UNDECLARED)
            if settings.writes is None and info.writes is not None:
                tools[name] = structs.replace(settings, writes=info.writes)
    return tools


def current_names(written: Mapping[str, ToolSettings]) -> dict[str, str]:
    """Today's name for each old one, through any number of renames."""
    newer = {tool.renamed_from: name for name, tool in written.items() if tool.renamed_from}
    current = {}
    for old in newer:
        name, seen = old, set()
        while name in newer and name not in seen:
            seen.add(name)
            name = newer[name]
        if name not in newer:
            current[old] = name
    return current


def _with_former_names(name: str, written: Mapping[str, ToolSettings], names: dict[str, str]) -> ToolSettings:
    settings, old = written[name], written[name].renamed_from
    while old and names.get(old) == name:
        former = written.get(old, _UNDECLARED)
        settings, old = _inherited(settings, former), former.renamed_from
    arguments = {old: new for old, new in settings.renamed_args.items() if old != new}

    def path(text: str) -> str:
        return _FIRST_STEP.sub(lambda step: arguments.get(step[0], step[0]), text)

    lists = {key: getattr(settings, key) for key in _PATH_LISTS}
    return structs.replace(
        settings,
        **{key: list(dict.fromkeys(map(path, paths))) for key, paths in lists.items() if paths},
        sql=settings.sql and path(settings.sql),
        shell=settings.shell and path(settings.shell),
        may_omit={path(key): facts for key, facts in settings.may_omit.items()},
        renamed_args=arguments,
        after=_renamed(settings.after, names),
        unchanged_by=_renamed(settings.unchanged_by, names),
    )


def _inherited(new: ToolSettings, old: ToolSettings) -> ToolSettings:
    """Lists and tables are joined. Of any other setting, the one under the newer name wins."""
    merged: dict[str, Any] = {}
    for key, unset in structs.asdict(_UNDECLARED).items():
        newer, older = getattr(new, key), getattr(old, key)
        if isinstance(unset, list):
            merged[key] = [*older, *(each for each in newer if each not in older)]
        elif isinstance(unset, dict):
            merged[key] = older | newer
        else:
            merged[key] = older if newer is unset else newer
    if new.writes is not None:
        merged["guessed"] = new.guessed
    if new.returns is not UNSET or new.raises is not None:
        merged |= {"returns": new.returns, "raises": new.raises}
    merged["renamed_args"] = renamed_twice(old.renamed_args, new.renamed_args)
    return ToolSettings(**merged)


def renamed_twice(earlier: dict[str, str], later: dict[str, str]) -> dict[str, str]:
    """Today's name for every name that an argument has had."""
    return {first: later.get(second, second) for first, second in earlier.items()} | later


def _renamed(tools: Any, names: dict[str, str]) -> Any:
    """A name, None, or lists of names."""
    return [_renamed(each, names) for each in tools] if isinstance(tools, list) else names.get(tools, tools)
