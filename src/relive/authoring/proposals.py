"""What `pin` would propose for one session, for `relive diff` and the server's form."""

from typing import Any, NamedTuple

from relive.authoring.learn.decisions import DecisionSurvey
from relive.authoring.learn.proposal import Proposals, values_of
from relive.authoring.learn.reads import may_only_read, required_reads
from relive.authoring.learn.session import Session
from relive.authoring.learn.tools import ToolSurvey
from relive.data.calls import Arguments
from relive.data.settings import ToolSettings
from relive.formats.recording import Recording
from relive.stubs.tools.rules import ToolRules
from relive.values.failures import matches_error


class SummarisedCall(NamedTuple):
    name: str
    arguments: Arguments | None
    answer: Any
    raised: bool
    required: bool
    """A case with no write would expect it."""


def summarise_calls(
    recording: Recording, tools: dict[str, ToolSettings] | None = None
) -> list[SummarisedCall]:
    session = Session(recording, tools or {})
    entries = values_of(required_reads(session)).get("expect_tools", [])
    required = [each if isinstance(each, str) else each["name"] for each in entries]
    return [
        SummarisedCall(
            c.name, c.arguments, c.observation.output, c.observation.error is not None, c.name in required
        )
        for c in session.calls
    ]


def propose_contract(calls: list[SummarisedCall], tools: dict[str, ToolSettings]) -> dict[str, Any]:
    """The same writes; and with no write, the reads that the replies rest on."""
    reads: dict[str, None] = {}
    written = []
    for call in calls:
        settings = tools.get(call.name, ToolSettings())
        if not ToolRules(call.name, settings, {}, {}).writes(call.arguments):
            reads |= {call.name: None} if call.required else {}
        elif not call.raised and not (
            settings.error_when and matches_error(settings.error_when, call.answer)
        ):
            written.append(may_only_read(call.name, settings))
    if written:
        return {"effects": "same", **({"reply_facts": True} if all(written) else {})}
    return {"effects": "same", "expect_tools": list(reads), **({"reply_facts": True} if reads else {})}


def propose_keys(*recordings: Recording) -> dict[str, Any]:
    """Case keys for the first recording, with the settings of the tools in all of them."""
    survey = ToolSurvey()
    for recording in recordings:
        survey.add(recording)
    proposals = survey.proposals()
    tools = as_settings(proposals)
    contract = propose_contract(summarise_calls(recordings[0], tools), tools)
    contract |= propose_decisions(*recordings)
    return {**contract, "tools": {name: values_of(each) for name, each in proposals.items()}}


def propose_decisions(*recordings: Recording) -> dict[str, Any]:
    """The keys for the decisions of the first recording, if it has any."""
    survey = DecisionSurvey()
    for recording in recordings:
        survey.add(recording)
    own = survey.for_case(recordings[0])
    return values_of(own | survey.for_suite()) if "decisions" in own else {}


def as_settings(tools: dict[str, Proposals]) -> dict[str, ToolSettings]:
    return {name: ToolSettings(**values_of(proposals)) for name, proposals in tools.items()}
