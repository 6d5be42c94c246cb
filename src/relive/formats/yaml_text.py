"""YAML that holds JSON data: no tags that build objects, and no aliases that multiply it."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from relive.data.errors import FormatError
from relive.data.limits import MAX_DEPTH, TOO_DEEP, LimitError
from relive.formats.json_text import OWN_DEPTH, check_sizes

# Aliases may make a document this many times larger, or this large, whichever is more.
_ALIAS_GROWTH = 20
_ALIAS_ALLOWANCE = 2**20
_TAG = "tag:yaml.org,2002:"

# The core schema of YAML 1.2. PyYAML's own rules would read `no` as false and `12:30` as 750,
# and would cut a time's nanoseconds.
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+][0-9]+)?|[0-9]+[eE][-+][0-9]+|\.(inf|Inf|INF))"
    r"|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


class _JsonRules:
    yaml_implicit_resolvers = {
        None: [(_TAG + kind, re.compile(f"(?:{pattern})$")) for kind, pattern in _PLAIN_SCALARS.items()]
    }
    yaml_constructors = {
        **{
            tag: yaml.SafeLoader.yaml_constructors[tag]
            for tag in (
                None,
                *(_TAG + kind for kind in ("null", "bool", "int", "float", "str", "seq", "map")),
            )
        },
        _TAG + "timestamp": yaml.SafeLoader.construct_yaml_str,
    }

    def flatten_mapping(self: Any, node: yaml.MappingNode) -> None:
        """As in JSON, every key is text."""
        yaml.SafeLoader.flatten_mapping(self, node)
        node.value = [
            (yaml.ScalarNode(_TAG + "str", key.value) if isinstance(key, yaml.ScalarNode) else key, value)
            for key, value in node.value
        ]


_LOADER = type("Loader", (_JsonRules, yaml.SafeLoader), {})
# libyaml is many times faster, but it may be missing, and it refuses the escape of a lone surrogate.
_FAST_LOADER = type("FastLoader", (_JsonRules, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), {})
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    # Quoted where some reader would take it for a number, or would fold its odd line breaks.
    style = '"' if re.search(r"^[-+.]*[0-9]\S*$|[\x85\u2028\u2029]", text) else None
    return dumper.represent_scalar(_TAG + "str", text, style)


_Dumper.add_representer(str, _represent_text)


def parse_yaml(text: str) -> list[Any]:
    loader = _LOADER if _SURROGATE_ESCAPE.search(text) else _FAST_LOADER
    try:
        _check_growth(yaml.parse(text, loader), max(_ALIAS_ALLOWANCE, _ALIAS_GROWTH * len(text)))
        documents = [document for document in yaml.load_all(text, loader) if document is not None]
    except FormatError:
        raise
    except RecursionError:
        raise LimitError(TOO_DEEP) from None
    except yaml.MarkedYAMLError as error:
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise FormatError(f"not plain YAML ({error.problem}){place}; mend the file") from None
    except (yaml.YAMLError, ValueError, LookupError, OverflowError) as error:
        raise FormatError(f"not plain YAML ({str(error).splitlines()[0]}); mend the file") from None
    check_sizes(documents, text)
    return documents


def _check_growth(events: Iterable[yaml.Event], limit: int) -> None:
    """Measure the document as if each alias were spelled out, before anything is built."""
    size = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise FormatError(f"the YAML alias *{event.anchor} contains itself; write the value out")
            size += anchored.get(event.anchor, 0)
            if size > limit:
                raise FormatError("YAML aliases make the document far larger than the file; write them out")
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += anchored[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
            if len(opened) > MAX_DEPTH + OWN_DEPTH:
                raise LimitError(TOO_DEEP)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = size - start


def to_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
