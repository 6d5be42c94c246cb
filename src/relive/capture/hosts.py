"""The hosts that a user allows an agent to reach, and the addresses that names have stood for."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from relive.data.errors import SuiteError

_ENTRY = re.compile(r"(\[[^\]]+\]|[^\s:/@*,\[\]]+)(?::([0-9]{1,5}))?")
_MOST_ADDRESSES = 4096
_MOST_NAMES = 16


class Place(NamedTuple):
    """A host's name or address, or the path of a Unix socket."""

    host: str
    port: int | None = None

    @classmethod
    def of(cls, host: Any, port: Any = None) -> "Place":
        """In the one spelling by which places are compared. A service's name counts as no port."""
        name = (host if isinstance(host, str) else bytes(host).decode(errors="replace")).strip("[]")
        with suppress(UnicodeError):
            name = name if name.isascii() else name.encode("idna").decode()
        number = os.fsdecode(port) if isinstance(port, bytes) else str(port)
        return cls(address_in(name) or name.lower().rstrip("."), int(number) if number.isdecimal() else None)

    @classmethod
    def of_path(cls, path: Any) -> "Place":
        """An abstract socket's name starts with `@`, as `ss` writes it."""
        text = os.fsdecode(path if isinstance(path, str | os.PathLike) else bytes(path))
        return cls("@" + text[1:] if text.startswith("\0") else os.path.abspath(text))  # noqa: PTH100

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def address_in(host: str) -> str | None:
    """The usual spelling of an IP address. None for a name."""
    from ipaddress import ip_address

    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)


def read_hosts(given: Any, setting: str = "allow_hosts") -> tuple[str, ...]:
    """Check a value of `allow_hosts`. One string stands for a list of it."""
    is_list = isinstance(given, Collection) and not isinstance(given, str)
    hosts = tuple(given) if is_list else () if given is None else (given,)
    for each in hosts:
        if not isinstance(each, str) or _place(each) is None:
            # Not the entry itself, since a URL may hold a password.
            raise SuiteError(
                f"{setting}: entry {hosts.index(each) + 1} is no host; write HOST, HOST:PORT, [IPV6]:PORT, "
                "a socket's absolute path or *, as in db.example.com:5432"
            )
    return hosts


def _place(entry: str) -> Place | None:
    if entry == "*" or entry.startswith("@"):
        return Place(entry)
    if entry.startswith("/"):
        return Place.of_path(entry)
    if address_in(entry):
        return Place.of(entry)
    found = _ENTRY.fullmatch(entry)
    if not found or not 0 < int(found[2] or 1) < 2**16:
        return None
    place = Place.of(found[1], found[2])
    return None if entry.startswith("[") and not address_in(place.host) else place


_looked_up: dict[str, tuple[Place, ...]] = {}
"""For each address, the look-ups that gave it, the latest first."""


def note_look_up(place: Place, addresses: Iterable[str]) -> None:
    if len(_looked_up) > _MOST_ADDRESSES:
        _looked_up.clear()
    for address in {Place.of(each).host for each in addresses}:
        others = (each for each in _looked_up.get(address, ()) if each != place)
        _looked_up[address] = (place, *others)[:_MOST_NAMES]


def as_looked_up(place: Place) -> Place:
    """An address under the name by which it was last found for this port."""
    return next((each for each in _looked_up.get(place.host, ()) if each.port == place.port), place)


class AllowedHosts:
    def __init__(self, entries: Iterable[str]) -> None:
        self._places = [place for each in entries if (place := _place(each))]

    def allows(self, place: Place) -> bool:
        """A look-up may have no port. An address is allowed under any name that has led to it."""
        names = {"*", place.host, *(each.host for each in _looked_up.get(place.host, ()))}
        return not names.isdisjoint(self._on_port(place.port))

    def names_for(self, place: Place) -> list[str]:
        """The allowed names that may turn out to stand for this address."""
        hosts = self._on_port(place.port) if address_in(place.host) else []
        return [each for each in hosts if each[0] not in "/@" and not address_in(each)]

    def _on_port(self, port: int | None) -> list[str]:
        return [each.host for each in self._places if not port or each.port in (None, port)]
