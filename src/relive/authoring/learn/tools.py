"""What each tool is. Every setting has a learner of its own, and all of them see each call once."""

from collections import defaultdict
from collections.abc import Iterator

from relive.authoring.learn.context import ContextFields
from relive.authoring.learn.errors import ErrorAnswers
from relive.authoring.learn.lists import ListArguments
from relive.authoring.learn.nonces import Nonces
from relive.authoring.learn.proposal import Proposal, Proposals, given
from relive.authoring.learn.prose import TextArguments
from relive.authoring.learn.scratch_pads import ScratchPad
from relive.authoring.learn.statements import Statements, runs_statements
from relive.authoring.learn.verbs import guess_writes
from relive.authoring.learn.writes import Writes
from relive.data.recording import ToolInfo
from relive.data.settings import ToolSettings
from relive.formats.recording import Recording
from relive.values.decoding import answer_data
from relive.values.paths import field_of, parse


class _Tool:
    def __init__(self) -> None:
        self.info = ToolInfo()
        self.errors = ErrorAnswers()
        self.lists = ListArguments()
        self.scratch_pad = ScratchPad()
        self.statements = Statements()


class ToolSurvey:
    def __init__(self) -> None:
        self._tools: dict[str, _Tool] = defaultdict(_Tool)
        self._writes = Writes()
        self._nonces = Nonces()
        self._contexts = ContextFields()
        self._texts = TextArguments()

    def add(self, recording: Recording) -> None:
        # Tools that were offered and never called matter too: calling one may be a new write.
        for name, offered in recording.tools.items():
            info = self._tools[name].info
            info.description = offered.description or info.description
            if offered.writes is not None:
                info.writes = offered.writes or bool(info.writes)
        calls = recording.tool_calls()
        answered = [(call, answer_data(call.output)) for call in calls]
        for call, answer in answered:
            tool = self._tools[call.name]
            tool.errors.add(call, answer)
            tool.lists.add(call.name, call.input)
            tool.scratch_pad.add(call)
            if runs_statements(call.name, tool.info):
                tool.statements.add(call)
        self._writes.add(answered, self._may_write)
        shells = {call.name for call in calls if self._tools[call.name].statements.has_commands}
        self._nonces.add(recording, calls, shells)
        self._contexts.add(recording, calls)
        self._texts.add(recording)

    def proposals(self) -> dict[str, Proposals]:
        return {name: self._propose(name, tool) for name, tool in sorted(self._tools.items())}

    def contradicted(self, name: str, settings: ToolSettings) -> Iterator[str]:
        """What these sessions say against the lines that a suite already has for a tool."""
        if (tool := self._tools.get(name)) is None:
            return
        is_guessed_read = settings.guessed and settings.writes is False and not settings.statement
        if is_guessed_read and (effect := self._writes.effect(name, tool.info)):
            yield f"{effect}: set writes = true"
        for pattern in sorted(tool.errors.too_wide.intersection((settings.error_when or "").split("|"))):
            yield f"{pattern} also matches an answer that may be no failure: narrow error_when"
        for path in sorted(tool.lists.paired.intersection(settings.unordered)):
            yield f"{path} may pair up with another list: take it out of unordered"

    def _may_write(self, name: str) -> bool:
        info = self._tools[name].info
        return guess_writes(name, info.description) if info.writes is None else info.writes

    def _propose(self, name: str, tool: _Tool) -> Proposals:
        if statement := tool.statements.proposal():
            return self._for_statements(name, tool, *statement)
        writes = self._writes.proposal(name, tool.info)
        found = given(
            writes=writes,
            guessed=Proposal(True) if tool.info.writes is None else None,
            ignore=self._nonces.proposal(name),
            unordered=tool.lists.proposal(),
        )
        scratch_pad = tool.scratch_pad.proposals(name, tool.info.writes)
        if scratch_pad and not self._writes.effect(name, tool.info):
            found |= scratch_pad
        elif writes.value:
            found |= given(error_when=tool.errors.proposal()) | self._texts.proposals(name)
        return found | given(ignore=_joined(found.get("ignore"), self._contexts.proposal(name)))

    def _for_statements(self, name: str, tool: _Tool, language: str, statement: Proposal) -> Proposals:
        captions = tool.statements.captions()
        no_prose = [statement.value.removesuffix(".*"), *(captions.value if captions else ())]
        found = given(
            writes=Proposal(True, f"holds only if you delete {language}"),
            # Until it is confirmed, `update` runs nothing of a tool that was not declared a read.
            guessed=None if tool.info.writes is False else Proposal(True),
            **{language: statement},
            ignore=_joined(self._nonces.proposal(name, language), captions, self._contexts.proposal(name)),
            # A command that failed may have written first.
            error_when=tool.errors.proposal() if language == "sql" else None,
        )
        return found | self._texts.proposals(name, but=[field_of(parse(each)) for each in no_prose])


def _joined(*proposals: Proposal | None) -> Proposal | None:
    present = [each for each in proposals if each]
    paths = [path for each in present for path in each.value]
    return Proposal(paths, "; ".join(each.evidence for each in present)) if present else None
