"""The real values that an agent gave its sandbox where the recording has placeholders."""

from typing import Any

from relive.redaction.bindings import placeholder_kinds
from relive.stubs.stubs import Stubs
from relive.values.diff import differences
from relive.values.paths import leaves
from relive.verdict.nearest import nearest


def real_values(stubs: Stubs) -> dict[str, Any]:
    """By placeholder, each in the type in which the agent passed it."""
    calls = [call for call in stubs.log if call.served == "sandbox"]
    masked = [each for each in stubs.world.own.calls if placeholder_kinds(each.arguments)]
    # A call that matched has bound its values. One with other arguments may reach the same state.
    for call in calls:
        if call.miss and (near := nearest(call, [each for each in masked if each.name == call.name])):
            for change in differences(near.fields, call.fields):
                stubs.bind_secrets(change.old, change.new, call.shown)
    if not (bound := stubs.resolver.bindings[0].real):
        return {}
    passed = {str(value): value for _, value in leaves([call.arguments for call in calls])}
    return {mask: passed.get(text, text) for mask, text in bound.items()}
