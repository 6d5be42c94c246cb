"""Tool definitions: from `tools/list` into a recording, and from any recording into `tools/list`."""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET

from relive.connect.mcp.wire import Json, table
from relive.data.recording import ToolInfo
from relive.formats.recording import Recording
from relive.stubs.tools.recorded import RecordedWorld

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", dict: "object", list: "array"}


def declared_writes(read_only: Any, destructive: Any) -> bool | None:
    """What an MCP server's annotations say of a tool."""
    if isinstance(read_only, bool):
        return not read_only
    # Reads and harmless writes alike say that they are not destructive.
    return True if destructive is True else None


def tool_info(definition: Json) -> ToolInfo:
    hints, description = table(definition.get("annotations")), definition.get("description")
    return ToolInfo(
        declared_writes(hints.get("readOnlyHint"), hints.get("destructiveHint")),
        description if isinstance(description, str) else None,
        table(definition.get("inputSchema")) or None,
        metadata={"mcp": definition},
    )


def definitions(
    world: RecordedWorld, recordings: list[Recording], others: Iterable[str] = ()
) -> dict[str, Json]:
    """Every tool that was listed, called or given a fixed answer, and `others`, under today's names."""
    infos: dict[str, ToolInfo] = {}
    for recording in recordings:
        for name, info in recording.tools.items():
            infos.setdefault(world.renames.get(name, name), info)
    called = [name for source in world.sources for name in source.by_tool]
    fixed = [name for name, tool in world.settings.items() if tool.raises or tool.returns is not UNSET]
    names = dict.fromkeys(world.renames.get(name, name) for name in (*infos, *called, *fixed, *others))
    return {name: _definition(name, infos.get(name, ToolInfo()), world) for name in names}


def _definition(name: str, info: ToolInfo, world: RecordedWorld) -> Json:
    rules = world.rules(name)
    listed = table(info.metadata.get("mcp"))
    schema = dict(info.parameters or {})
    if rules.renames:
        schema["properties"] = rules.renamed(table(schema.get("properties")))
        schema["required"] = [rules.renames.get(each, each) for each in schema.get("required", ())]
    if listed:
        return {**listed, "name": name, "inputSchema": schema or {"type": "object"}}
    # A decorated tool's schema holds only its defaults, and a chat log may have none at all.
    properties = dict(table(schema.get("properties")))
    for argument, values in _argument_values(name, world).items():
        if set(given := table(properties.get(argument))) <= {"default"}:
            properties[argument] = _schema_of([*values, *given.values()]) | given
    definition: Json = {"name": name, "inputSchema": {**schema, "type": "object", "properties": properties}}
    if info.description:
        definition["description"] = info.description
    if (writes := rules.writes(None)) is not None and not rules.settings.guessed:
        definition["annotations"] = {"readOnlyHint": not writes}
    return definition


def _argument_values(name: str, world: RecordedWorld) -> dict[str, list[Any]]:
    values: dict[str, list[Any]] = {}
    for call in world.calls_of(name):
        for argument, value in (call.arguments or {}).items():
            values.setdefault(argument, []).append(value)
    return values


def _schema_of(values: list[Any]) -> Json:
    """What all these values have in common."""
    kinds = {_JSON_TYPES.get(type(value)) for value in values}
    kind = kinds.pop() if len(kinds) == 1 else None
    if kind == "array":
        return {"type": kind, "items": _schema_of([item for value in values for item in value])}
    if kind == "object":
        keys = (key for key in values[0] if type(key) is str and all(key in value for value in values))
        return {"type": kind, "properties": {key: _schema_of([each[key] for each in values]) for key in keys}}
    return {"type": kind} if kind else {}
