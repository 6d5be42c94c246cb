"""`DeferredToolRequests`, and the `DeferredToolResults` that resume a run."""

from dataclasses import replace
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, ToolApproved, ToolDenied
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart

from relive.connect.approvals.ledger import approvals
from relive.connect.approvals.pause import Decision

# They belong to the run that paused, and not to the one that resumes it.
_OF_ONE_RUN = ("user_prompt", "conversation", "message_history", "deferred_tool_results", "run_id")


def note_pauses(result: Any, agent: Any, options: dict[str, Any]) -> None:
    async def reply() -> Any:
        return (await resumed(result, agent, options)).output

    approvals().offer(_paused(result.output), reply)


def with_decisions(results: DeferredToolResults) -> DeferredToolResults:
    """Note the decisions. In a replay, the recorded ones take their place."""
    decided = dict(results.approvals)
    for call_id, answer in results.approvals.items():
        given = _decision(answer)
        if (decision := approvals().decide(call_id, given, ends_call=True)) != given:
            decided[call_id] = _answer(decision)
    return results if decided == results.approvals else replace(results, approvals=decided)


def note_denials(messages: list[ModelMessage]) -> None:
    """A handler denies a call in mid-run, which shows only in the next request."""
    replies = [each for each in messages[-2:] if isinstance(each, ModelResponse)]
    asked = {call.tool_call_id: call for reply in replies for call in reply.tool_calls}
    for part in messages[-1].parts if asked else ():
        if isinstance(part, ToolReturnPart) and part.outcome == "denied" and part.tool_call_id in asked:
            arguments, denial = asked[part.tool_call_id].args_as_dict(), Decision(False, part.content)
            approvals().found_decided(part.tool_call_id, part.tool_name, arguments, denial)


async def resumed(result: Any, agent: Any, options: dict[str, Any]) -> Any:
    """The run, taken on for as long as the recording has decisions."""
    options = {name: value for name, value in options.items() if name not in _OF_ONE_RUN}
    while decisions := approvals().recorded_decisions(_paused(result.output)):
        results = DeferredToolResults(approvals={key: _answer(each) for key, each in decisions.items()})
        result = await agent.run(
            message_history=result.all_messages(), deferred_tool_results=results, **options
        )
    return result


def _paused(output: Any) -> list[str]:
    calls = output.approvals if isinstance(output, DeferredToolRequests) else []
    for call in calls:
        approvals().paused(call.tool_call_id, call.tool_name, call.args_as_dict())
    return [call.tool_call_id for call in calls]


def _decision(answer: Any) -> Decision:
    if isinstance(answer, ToolDenied):
        return Decision(False, answer.message)
    return (
        Decision(True, answer.override_args) if isinstance(answer, ToolApproved) else Decision(bool(answer))
    )


def _answer(decision: Decision) -> ToolApproved | ToolDenied:
    if decision.approved:
        return ToolApproved(override_args=decision.answer)
    return ToolDenied(decision.answer) if isinstance(decision.answer, str) else ToolDenied()
