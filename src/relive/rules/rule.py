"""What every rule has."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from msgspec import Struct

from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.contract import Contract
from relive.rules.replay import Replay

Table = dict[str, Any]
"""Keys as a case file holds them, with tool settings under `tools`. None removes a key."""


class Rule(Struct):
    """One thing that a case asks of a replay. Its fields are its settings."""

    relaxable: ClassVar[tuple[str, ...]] = ()
    """The codes of the findings that a meant change may bring. What a person forbade is not among them."""
    is_learned: ClassVar[bool] = False
    """`pin` writes it for a whole suite, and so may let off a new case that breaks it."""
    reads_words: ClassVar[bool] = False
    """It judges what the user is told, and not the data around that."""

    @classmethod
    def of(cls, keys: CaseKeys) -> Iterable[Self]:
        """The rules of this class that the keys set."""
        raise NotImplementedError

    def check(self, replay: Replay) -> Iterable[Finding]:
        raise NotImplementedError

    def relaxed_for(self, replay: Replay) -> Table:
        """The least change of the keys with which a replay that breaks this rule would meet it."""
        return {}

    def conflicts(self, contract: Contract) -> Iterable[str]:
        """Why no agent can meet this rule along with the others and, after a semicolon, what to do."""
        return ()
