"""Merging two people's changes to a case, or to a suite's settings, one setting at a time."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import UNSET, Struct

from relive.remote.uploads import digest
from relive.values.display import show
from relive.values.tagged import to_json

Parts = dict[str, Any]
"""A table with each tool setting as an entry of its own, such as `tools.refund.writes`."""

_TOOLS = "tools."
_SHOWN = 2000
_GONE = "gone"
_NO_MARKS = "none"
_UNKNOWN = "?"


def parts_of(table: Mapping[str, Any]) -> Parts:
    parts = {key: value for key, value in table.items() if key != "tools"}
    tools = table.get("tools")
    for tool, settings in tools.items() if isinstance(tools, Mapping) else ():
        # A tool that is only named still makes a stub, so it has a part with no setting.
        named = settings if settings and isinstance(settings, Mapping) else {"": True}
        parts |= {f"{_TOOLS}{tool}.{key}": value for key, value in named.items()}
    return parts


def keys_of(path: str) -> list[str]:
    """The keys that lead to a part in its table."""
    return ["tools", *path.removeprefix(_TOOLS).rsplit(".", 1)] if path.startswith(_TOOLS) else [path]


def table_of(parts: Parts) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for path, value in parts.items():
        *within, key = keys_of(path)
        holder = table
        for name in within:
            holder = holder.setdefault(name, {})
        if key:
            holder[key] = value
    return table


def mark(value: Any) -> str | None:
    """The same short text for equal values, and None for a part that is not set."""
    return None if value is UNSET else digest(to_json(value))


class Base(Struct, frozen=True):
    """The version that both sides started from. It holds digests, so it is short and gives nothing away."""

    marks: dict[str, str] = {}
    is_gone: bool = False
    """The case had left both sides."""

    @classmethod
    def of(cls, parts: Parts, *, is_gone: bool = False) -> "Base":
        return cls({digest(path): digest(to_json(value)) for path, value in parts.items()}, is_gone)

    @classmethod
    def disputed(cls, theirs: Parts, paths: Iterable[str]) -> "Base":
        """For two sides with no record. Nothing says who changed these parts, so each is a clash."""
        return cls(cls.of(theirs).marks | {digest(path): _UNKNOWN for path in paths})

    @classmethod
    def read(cls, text: str) -> "Base":
        words = text.split()
        return cls({word[:12]: word[13:] for word in words if ":" in word}, _GONE in words)

    def __str__(self) -> str:
        words = [f"{path}:{value}" for path, value in sorted(self.marks.items())]
        return " ".join([*words, *[_GONE] * self.is_gone]) or _NO_MARKS

    def holds(self, path: str, parts: Parts) -> bool:
        return self.marks.get(digest(path)) == mark(parts.get(path, UNSET))

    def equals(self, parts: Parts) -> bool:
        return self.marks == Base.of(parts).marks

    def taking(self, paths: Iterable[str], other: "Base") -> "Base":
        """This base, with the named parts as the other has them."""
        named = set(map(digest, paths))
        marks = {path: value for path, value in self.marks.items() if path not in named}
        return Base(marks | {path: other.marks[path] for path in named & other.marks.keys()})


class Clash(NamedTuple):
    """A part that both sides changed, each in its own way."""

    path: str
    mine: Any
    theirs: Any

    def spelled(self) -> tuple[str, str, str]:
        mine, theirs = (
            "not set" if each is UNSET else show(each, _SHOWN) for each in (self.mine, self.theirs)
        )
        return self.path.rstrip("."), mine, theirs


class Merged(Struct):
    parts: Parts
    """Both sides' changes. Where they clash, it has mine."""
    clashes: list[Clash]


def differences(one: Parts, other: Parts) -> list[str]:
    return [path for path in one | other if mark(one.get(path, UNSET)) != mark(other.get(path, UNSET))]


def merge_changes(base: Base, mine: Parts, theirs: Parts) -> Merged:
    parts, clashes = mine | {path: theirs[path] for path in theirs if path not in mine}, []
    for path in differences(mine, theirs):
        is_mine = not base.holds(path, mine)
        parts[path] = (mine if is_mine else theirs).get(path, UNSET)
        if is_mine and not base.holds(path, theirs):
            clashes.append(Clash(path, parts[path], theirs.get(path, UNSET)))
    return Merged(
        parts_of(table_of({path: each for path, each in parts.items() if each is not UNSET})), clashes
    )
