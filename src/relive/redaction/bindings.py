"""Binding the real secrets in replayed calls to the placeholders of a redacted recording."""

import re
from collections.abc import Container, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

from relive.redaction.environment import is_from_environment
from relive.redaction.known_secrets import spellings
from relive.redaction.placeholders import PLACEHOLDER, PREFIX
from relive.redaction.secret_places import Walk
from relive.values.decoding import opened
from relive.values.keys import same
from relive.values.paths import walk

# What a placeholder may stand for inside a text. It must not swallow changed words around it.
_ONE_TOKEN = (
    r"-----BEGIN [^-]++-----(?>[^-]++|-(?!----))*+-----END [A-Z ]+-----"
    r'|(?>[^\s&;"]|[&;](?!\w+=)|"(?![,:]))++'
)
_SHAPES = {"email": r"[^\s@]+(?:@|%40)[^\s@&,;]+", "phone": r"[\d ().+-]{7,}", "card": r"[\d -]{13,23}"}


def placeholder_kinds(value: Any) -> set[str]:
    """Those of the placeholders in a value's texts and keys."""
    kinds: set[str] = set()
    for path, item in walk(value):
        for each in (*path[-1:], item):
            text = each.decode("latin-1") if isinstance(each, bytes) else each
            if isinstance(text, str) and PREFIX in text:
                kinds.update(found[1] for found in PLACEHOLDER.finditer(text))
    return kinds


def unmasked(value: Any, real: dict[str, Any]) -> Any:
    """A copy with these values in place of their placeholders, also in keys and inside texts."""

    def leaf(item: Any, *_: object) -> Any:
        if type(item) is not str or item in real:
            return real.get(item, item)
        return PLACEHOLDER.sub(lambda mask: str(real.get(mask[0], mask[0])), item)

    return Walk(leaf).copy(value)


class AnyOrder:
    """A recorded list whose items may be given in any order."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items


class Bindings:
    """One placeholder for each real value, and one real value for each placeholder."""

    def __init__(self) -> None:
        self.real: dict[str, str] = {}
        self._bound: set[str] = set()
        self._shown: Container[str] = ()

    def bind(self, recorded: Any, given: Any, shown: Container[str] = ()) -> bool:
        """Whether `given` is `recorded` with secrets in place of placeholders. If so they stay bound.

        The agent was given the `shown` placeholders and never what they hide, so they stand for nothing else.
        """
        self._shown = shown
        return self._try(recorded, given)

    def undo(self, kept: int) -> None:
        """Forget all but the first bindings."""
        while len(self.real) > kept:
            self._bound.discard(self.real.popitem()[1])

    def _try(self, recorded: Any, given: Any) -> bool:
        before = len(self.real)
        if self._unify(recorded, given):
            return True
        self.undo(before)
        return False

    def _unify(self, recorded: Any, given: Any) -> bool:
        if isinstance(recorded, AnyOrder):
            # Masked items come last, or one might take the partner of a plain item.
            items = sorted(recorded.items, key=lambda item: bool(placeholder_kinds(item)))
            return (
                isinstance(given, list | tuple)
                and len(items) == len(given)
                and self._pair_off(items, [*given])
            )
        if isinstance(recorded, dict) and isinstance(given, dict):
            masked = [key for key in recorded if key not in given]
            real = [key for key in given if key not in recorded]
            return (
                len(masked) == len(real)
                and all(self._unify(item, given[key]) for key, item in recorded.items() if key in given)
                and self._pair_off([(key, recorded[key]) for key in masked], [(k, given[k]) for k in real])
            )
        if isinstance(recorded, list | tuple) and isinstance(given, list | tuple):
            return len(recorded) == len(given) and all(map(self._unify, recorded, given))
        if isinstance(recorded, set | frozenset) and isinstance(given, set | frozenset):
            masked, real = sorted(recorded - given, key=repr), sorted(given - recorded, key=repr)
            return len(masked) == len(real) and self._pair_off(masked, real)
        if isinstance(recorded, bytes) and isinstance(given, bytes):
            return self._unify(*(each.decode(errors="surrogateescape") for each in (recorded, given)))
        if not isinstance(recorded, str) or not PLACEHOLDER.search(recorded):
            return same(recorded, given)
        if whole := PLACEHOLDER.fullmatch(recorded):
            return type(given) in (str, int, float, Decimal, UUID) and self._assign(whole, str(given))
        return isinstance(given, str) and self._unify_text(recorded, given)

    def _pair_off(self, masked: list[Any], real: list[Any]) -> bool:
        for each in masked:
            partner = next((index for index, other in enumerate(real) if self._try(each, other)), None)
            if partner is None:
                return False
            del real[partner]
        return True

    def _unify_text(self, recorded: str, given: str) -> bool:
        # Decoded, since a secret may be escaped there, and a masked number has gained quotes.
        if (document := opened(recorded)) is not recorded and (other := opened(given)) is not given:
            return self._unify(document, other)
        masks = list(PLACEHOLDER.finditer(recorded))
        position = masks[0].start()
        if given[:position] != recorded[:position]:
            return False
        for mask, following in zip(masks, [*masks[1:], None], strict=True):
            literal = recorded[mask.end() : following.start() if following else None]
            end = self._end_of(mask[0], given, position, literal) if following else len(given) - len(literal)
            value = given[position:end]
            if end <= position or not given.startswith(literal, end):
                return False
            if not (mask[0] in self.real or _fits(mask, value)) or not self._assign(mask, value):
                return False
            position = end + len(literal)
        return True

    def _end_of(self, mask: str, given: str, start: int, literal: str) -> int:
        for value in (mask, *(spellings(self.real[mask]) if mask in self.real else ())):
            if given.startswith(value + literal, start):
                return start + len(value)
        return given.find(literal, start + 1)

    def _assign(self, mask: re.Match[str], value: str) -> bool:
        if PREFIX in value:
            return value == mask[0]
        if (bound := self.real.get(mask[0])) is not None:
            return value == bound or value in spellings(bound) or bound in spellings(value)
        if not value or value in self._bound or not re.fullmatch(_SHAPES.get(mask[1], "(?s).+"), value):
            return False
        # An agent that was shown a key may still read the real one from its environment.
        if mask[0] in self._shown and not (mask[1] == "secret" and is_from_environment(value)):
            return False
        self.real[mask[0]] = value
        self._bound.add(value)
        return True


def _fits(mask: re.Match[str], value: str) -> bool:
    if mask[1] != "secret":
        return "\n" not in value
    quote = mask.string[mask.start() - 1 : mask.start()]
    if quote in ("'", '"', "`") and mask.string.startswith((quote, "\\"), mask.end()):
        return quote not in value.replace("\\" + quote, "")
    return re.fullmatch(_ONE_TOKEN, value) is not None
