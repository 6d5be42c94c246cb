"""The tools, settings and usage of a Gemini call. It takes each key in camel case and in snake case."""

import re
from functools import partial
from typing import Any

from relive.messages.apis.api import Body, function_choice, function_tool, without
from relive.values.decoding import first_of, table
from relive.values.names import snake_key

_SETTINGS = {"stop_sequences": "stop", "max_output_tokens": "max_tokens", "labels": "metadata"}
_CHOICES = {"AUTO": "auto", "ANY": "required", "NONE": "none"}
_BOUNDS = re.compile(r"(min|max)(Items|Length|Properties)")
_SCHEMA_TABLES = ("properties", "defs", "$defs", "definitions")
_INNER_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")


def snake_case(value: Any) -> Body:
    """An object with its own keys in the SDK's spelling. Keys further in may be the user's."""
    return {snake_key(str(key)): field for key, field in table(value).items() if field is not None}


def listed(value: Any) -> list[Any]:
    """The API takes one item in place of a list of them."""
    return value if type(value) is list else [value] if value else []


def chat_settings(request: Body) -> Body:
    """The request with its tools and settings in the chat spelling. Its other keys stay, in snake case."""
    given = snake_case(request)
    given = snake_case(given.pop("generation_config", None)) | given
    tools = [each for tool in listed(given.pop("tools", None)) for each in _tools(snake_case(tool))]
    choice = _tool_choice(snake_case(given.pop("tool_config", None)))
    settings = {_SETTINGS.get(name, name): value for name, value in given.items()} | choice
    return settings | {"tools": tools} if tools else settings


def token_counts(response: Body) -> tuple[list[Any], list[Any]]:
    """The tokens that were read, and those that were written."""
    usage = snake_case(first_of(response, "usageMetadata", "usage_metadata"))
    written = [usage.get("candidates_token_count"), usage.get("thoughts_token_count")]
    return [usage.get("prompt_token_count")], written


def _tools(tool: Body) -> list[Body]:
    functions = []
    for each in map(snake_case, listed(tool.get("function_declarations"))):
        schema = each.pop("parameters_json_schema", None) or json_schema(each.get("parameters"))
        functions.append(function_tool(each | {"parameters": schema}, "parameters"))
    built_in = without(tool, "function_declarations")
    return [*functions, *({"type": kind, kind: settings} for kind, settings in built_in.items())]


def json_schema(given: Any, *, with_items: bool = False) -> Any:
    """From Gemini's dialect, with types in capitals, numbers as text, and keywords in snake case.

    `with_items` is for OpenAI, which refuses an array that does not say what it holds.
    """
    inner = partial(json_schema, with_items=with_items)
    if type(given) is not dict:
        return [*map(inner, given)] if type(given) is list else given
    schema: Body = {}
    for written, value in given.items():
        key = re.sub(r"_([a-z])", lambda letter: letter[1].upper(), str(written))
        if key in _SCHEMA_TABLES and type(value) is dict:
            schema[key] = {name: inner(each) for name, each in value.items()}
        elif _BOUNDS.fullmatch(key) and str(value).isdecimal():
            schema[key] = int(value)
        elif value is not None or key in ("default", "const"):
            schema[key] = inner(value) if key in _INNER_SCHEMAS else value
    if type(kind := schema.get("type")) is str and not kind.islower():
        kind = kind.lower()
        schema["type"] = [kind, "null"] if schema.pop("nullable", False) else kind
    return {"items": {}} | schema if with_items and kind == "array" else schema


def _tool_choice(config: Body) -> Body:
    """What `tool_choice` cannot say stays under `tool_config`."""
    calling = snake_case(config.pop("function_calling_config", None))
    mode, allowed = str(calling.get("mode", "")).upper(), listed(calling.get("allowed_function_names"))
    settings: Body = {}
    if mode == "ANY" and len(allowed) == 1:
        settings["tool_choice"] = function_choice(allowed[0])
        calling = without(calling, "mode", "allowed_function_names")
    elif mode in _CHOICES:
        settings["tool_choice"] = _CHOICES[mode]
        calling = without(calling, "mode")
    return settings | {"tool_config": config | calling} if config or calling else settings
