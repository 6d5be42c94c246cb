"""A proposed rule, with the evidence for it."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Proposal(NamedTuple):
    value: Any
    evidence: str = ""
    """Written beside the value as a comment."""


Proposals = dict[str, Proposal]
"""By the name of a case key or of a tool setting."""


def values_of(proposals: Mapping[str, Proposal]) -> dict[str, Any]:
    return {key: proposal.value for key, proposal in proposals.items()}


def in_all(number: int, noun: str = "session") -> str:
    return f"in all {number} {noun}s" if number > 1 else f"in the only {noun}"
