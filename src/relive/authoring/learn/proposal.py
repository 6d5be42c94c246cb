"""A proposed rule, with the evidence for it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

# Words of the evidence for each rule that may later be taken back.
_EVIDENCE = re.compile(
    "looks like a check|guards the writes of other|the replies use what|no reply quotes one answer"
    "|sessions like this one made|tokens, and the dearest of|no read got the same answer more than"
    "|those that did the same differed|came first in"
)


class Proposal(NamedTuple):
    value: Any
    evidence: str = ""
    """Written beside the value as a comment."""


Proposals = dict[str, Proposal]
"""By the name of a case key or of a tool setting."""


def given(**proposals: Proposal | None) -> Proposals:
    return {key: proposal for key, proposal in proposals.items() if proposal is not None}


def values_of(proposals: Mapping[str, Proposal]) -> dict[str, Any]:
    return {key: proposal.value for key, proposal in proposals.items()}


def evidence_of(proposals: Mapping[str, Proposal]) -> dict[tuple[str, ...], str]:
    """As the comments that `rewritten` takes."""
    return {(key,): proposal.evidence for key, proposal in proposals.items()}


def is_evidence(comment: str | None) -> bool:
    """Whether `pin` wrote the line that has this comment. Any other is a person's."""
    return _EVIDENCE.search(comment or "") is not None


def in_all(number: int, noun: str = "session") -> str:
    return f"in all {number} {noun}s" if number > 1 else f"in the only {noun}"
