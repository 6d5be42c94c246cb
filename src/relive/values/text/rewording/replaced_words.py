"""Clauses that two wordings share but for one word. It may be a synonym, so the caller needs evidence."""

from collections.abc import Iterator
from typing import NamedTuple

from relive.values.text.tokens import Run, Token, clauses_of, stems_in, tokens_of


class ReplacedWord(NamedTuple):
    old: Token
    new: Token
    clause: Run
    """The new one."""


def replaced_words(old_text: str, new_text: str) -> Iterator[ReplacedWord]:
    """Neither word is anywhere in the other text. Fillers such as "the" may differ too."""
    old, new = _own_words(old_text, new_text), _own_words(new_text, old_text)
    return (ReplacedWord(old[rest][0], *new[rest]) for rest in old if rest in new)


def _own_words(text: str, other_text: str) -> dict[object, tuple[Token, Run]]:
    """Each clause that has one word which the other text lacks, by what stands before and after that."""
    shared, found = stems_in([other_text]), dict[object, tuple[Token, Run]]()
    for clause in clauses_of(tokens_of(text)):
        content = [each for each in clause if each.role != "filler"]
        own = [at for at, each in enumerate(content) if each.stem not in shared]
        if len(own) == 1 < len(content) and (word := content[own[0]]).role == "word":
            found[own[0], *(each.stem for each in content if each is not word)] = word, clause
    return found
