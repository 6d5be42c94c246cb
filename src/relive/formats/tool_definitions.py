"""The tools that a request offers, in any vendor's spelling."""

from typing import Any

from relive.data.recording import ToolInfo
from relive.values.decoding import first_of, items, label, named, table

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_TOOL_GROUPS = ("function_declarations", "functionDeclarations")


def tool_infos(definitions: Any) -> dict[str, ToolInfo]:
    functions = (schema["function"] for schema in tool_schemas(definitions))
    return {
        each["name"]: ToolInfo(None, each.get("description"), each.get("parameters")) for each in functions
    }


def tool_schemas(definitions: Any) -> list[dict[str, Any]]:
    """In OpenAI's spelling."""
    schemas = []
    for definition in map(table, items(definitions)):
        if group := first_of(definition, *_TOOL_GROUPS):
            schemas += tool_schemas(group)
            continue
        if "tool" in definition:
            definition = table(table(definition["tool"]).get("json_schema"))
        if spec := table(definition.get("toolSpec")):
            definition = spec | {"inputSchema": table(spec.get("inputSchema")).get("json")}
        if definition.get("type") == "namespace":
            for member in tool_schemas(definition.get("tools")):
                if (name := member["function"]["name"]) != definition.get("name"):
                    member["function"]["name"] = f"{definition.get('name')}.{name}"
                schemas.append(member)
            continue
        function = table(definition.get("function")) or definition
        if name := label(function.get("name")):
            parameters = named(first_of(function, *SCHEMA_KEYS)) or None
            known = {
                "name": name,
                "description": label(function.get("description")),
                "parameters": parameters,
            }
            schemas.append({"type": "function", "function": {key: v for key, v in known.items() if v}})
    return schemas
