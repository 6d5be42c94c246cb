"""A run's `interruptions`, and the `RunState` that resumes it."""

from typing import Any

from agents import Runner, RunState, ToolApprovalItem

from relive.connect.approvals.ledger import approvals
from relive.connect.approvals.pause import Decision
from relive.connect.framework_call import parsed_arguments


def note_pauses(result: Any, agent: Any, options: dict[str, Any]) -> None:
    async def reply() -> Any:
        return (await resumed(result, agent, options)).final_output

    approvals().offer(_paused(result.interruptions), reply)


def note_decisions(state: RunState[Any, Any]) -> None:
    """In a replay, this puts the recorded decisions in the place of others."""
    context = state._context
    for call_id, item in _paused(state.get_interruptions()).items() if context else ():
        assert context is not None
        asked: dict[str, Any] = {"tool_namespace": item.tool_namespace, "existing_pending": item}
        if (approved := context.get_approval_status(item.name or "", call_id, **asked)) is not None:
            reason = None if approved else context.get_rejection_message(item.name or "", call_id, **asked)
            given = Decision(approved, reason)
            if (decision := approvals().decide(call_id, given, ends_call=True)) != given:
                _apply(state, item, decision)


async def resumed(result: Any, agent: Any, options: dict[str, Any]) -> Any:
    """The run, taken on for as long as the recording has decisions."""
    while decisions := approvals().recorded_decisions(_paused(result.interruptions)):
        state = result.to_state()
        for call_id, item in _paused(state.get_interruptions()).items():
            _apply(state, item, decisions[call_id])
        result = await Runner.run(agent, state, **options)
    return result


def _paused(items: list[ToolApprovalItem]) -> dict[str, ToolApprovalItem]:
    by_id = {item.call_id: item for item in items if item.call_id}
    for call_id, item in by_id.items():
        approvals().paused(call_id, item.qualified_name or "", parsed_arguments(item.arguments))
    return by_id


def _apply(state: RunState[Any, Any], item: ToolApprovalItem, decision: Decision) -> None:
    if decision.approved:
        state.approve(item)
    else:
        state.reject(item, rejection_message=decision.answer if isinstance(decision.answer, str) else None)
