"""The real values that an agent gave its sandbox where the recording has placeholders."""

from typing import Any

from relive.data.calls import Arguments
from relive.redaction.bindings import placeholder_kinds
from relive.redaction.placeholders import PLACEHOLDER
from relive.redaction.secret_places import Walk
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


def unmasked(arguments: Arguments, real: dict[str, Any]) -> Arguments:
    def leaf(value: Any, *_: object) -> Any:
        if type(value) is not str or value in real:
            return real.get(value, value)
        return PLACEHOLDER.sub(lambda mask: str(real.get(mask[0], mask[0])), value)

    copy: Arguments = Walk(leaf).copy(arguments)
    return copy
