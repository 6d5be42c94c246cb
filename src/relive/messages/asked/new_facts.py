"""What a model did not know must have come from the agent's own code, as from a tool that ran."""

from typing import Any

from relive.values.text.facts import Fact, KnownFacts, find_facts


def new_facts(value: Any, *known: Any, ids_only: bool = False) -> list[Fact]:
    """`ids_only` leaves out numbers and dates, which code may calculate from what it was given."""
    facts = [each for each in find_facts(value) if not ids_only or each.kind not in ("number", "date")]
    said = KnownFacts(*known)
    return [each for each in facts if each not in said]
