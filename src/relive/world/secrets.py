"""Binding the real secrets in replayed calls to the placeholders of a redacted recording."""

import re
from typing import Any

from relive.values.keys import same
from relive.values.placeholders import PLACEHOLDER, PREFIX


def placeholder_kinds(value: Any) -> set[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return {kind for item in value for kind in placeholder_kinds(item)}
    if isinstance(value, str) and PREFIX in value:
        return {found[1] for found in PLACEHOLDER.finditer(value)}
    return set()


class Bindings:
    """One placeholder for each real value, and one real value for each placeholder."""

    def __init__(self) -> None:
        self.real: dict[str, str] = {}

    def bind(self, recorded: Any, given: Any) -> bool:
        """Whether `given` is `recorded` with secrets in place of placeholders. If so they stay bound."""
        trial = dict(self.real)
        if not _unify(recorded, given, trial):
            return False
        self.real = trial
        return True


def _unify(recorded: Any, given: Any, real: dict[str, str]) -> bool:
    if isinstance(recorded, dict) and isinstance(given, dict):
        return recorded.keys() == given.keys() and all(_unify(recorded[k], given[k], real) for k in given)
    if isinstance(recorded, list | tuple) and isinstance(given, list | tuple):
        return len(recorded) == len(given) and all(
            _unify(one, other, real) for one, other in zip(recorded, given, strict=True)
        )
    if not isinstance(recorded, str) or not (masks := list(PLACEHOLDER.finditer(recorded))):
        return same(recorded, given)
    if masks[0][0] == recorded:
        return type(given) in (str, int) and given != "" and _assign(recorded, str(given), real)
    found = re.fullmatch(_pattern(recorded, masks, real), given, re.S) if isinstance(given, str) else None
    return found is not None and all(
        _assign(mask[0], value, real) for mask, value in zip(masks, found.groups(), strict=True)
    )


def _pattern(recorded: str, masks: list[re.Match[str]], real: dict[str, str]) -> str:
    parts, position = [], 0
    for mask in masks:
        if mask[0] in real:
            secret = f"{re.escape(mask[0])}|{re.escape(real[mask[0]])}"
        elif mask[1] == "secret":
            # One token, or a PEM block: a placeholder must not swallow the changed words around it.
            secret = r"-----BEGIN .+?-----END [A-Z ]+-----|[^\s&\"]+?"
        else:
            secret = r"\S+?" if mask[1] == "email" else r"[^\n]+?"
        parts += [re.escape(recorded[position : mask.start()]), f"({secret})"]
        position = mask.end()
    return "".join(parts) + re.escape(recorded[position:])


def _assign(mask: str, value: str, real: dict[str, str]) -> bool:
    if PREFIX in value:
        return value == mask
    if mask in real or value in real.values():
        return real.get(mask) == value
    real[mask] = value
    return True
