"""What each tool is: whether it writes, how it fails, and which arguments are prose or noise."""

import re
from collections import Counter
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from relive.authoring.learn.lists import ListArguments
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.prose import ArgumentValues, has_fixed_values, leaves
from relive.data.recording import Observation
from relive.formats.recording import Recording
from relive.messages.instructions import recorded_instructions
from relive.values.decoding import from_payload
from relive.values.diff import Difference
from relive.values.display import count
from relive.values.failures import answer_text, failure_pattern, has_failed
from relive.values.keys import value_key
from relive.values.names import name_words, word_set
from relive.values.paths import spell
from relive.values.text.facts import texts_in
from relive.values.tool_names import describes_read, sounds_like_write
from relive.verdict.nearest import is_volatile

_MOST_PATHS = 100
_MOST_CONTEXT = 50_000
_THOUGHTS = word_set("thought thoughts thinking reasoning reflection scratchpad")
_THINKING_TOOLS = word_set("think thought thinking reflect scratchpad")
_ERROR_PREFIX = re.compile(r"(?:Error|error|ERROR|Failed|Exception|Traceback)")
_HAS_DIGIT = re.compile(r"\S*[\d@]\S*")


@lru_cache(4096)
def guess_writes(name: str, description: str | None = None) -> bool:
    """In doubt a tool counts as a write: that can fail a good agent, but not pass a broken one."""
    by_name = sounds_like_write(name)
    return not describes_read(description or "") if by_name is None else by_name


class _Tool:
    def __init__(self) -> None:
        self.declared: bool | None = None
        self.description: str | None = None
        self.schema: Any = None
        self.calls = 0
        self.volatile: dict[str, None] = {}
        self.texts: dict[tuple[str, ...], ArgumentValues] = {}
        self.lists = ListArguments()
        self.echoed_failures: set[str] = set()
        """Ways of reporting a failure that its own arguments have too."""
        self.first: Observation | None = None
        self.is_inert = True
        """Every call so far had the same one text argument, and got the same answer."""
        self.changed: Counter[str] = Counter()
        """Reads that gave another answer when only this tool was called in between."""
        self.unchanged: Counter[str] = Counter()


class ToolSurvey:
    def __init__(self) -> None:
        self._tools: dict[str, _Tool] = {}
        self._failures: Counter[str] = Counter()

    def add(self, recording: Recording) -> None:
        # Tools that were offered and never called matter too: calling one may be a new write.
        for name, info in recording.tools.items():
            tool = self._tool(name)
            tool.description = info.description or tool.description
            tool.schema = info.parameters or tool.schema
            if info.writes is not None:
                tool.declared = info.writes or bool(tool.declared)
        offered = "\n".join(texts_in(recorded_instructions(recording))).casefold()
        said, request = "", 0
        for turn in recording.traces:
            message = (turn.user_message() or "").casefold()
            said, request = (
                f"{said[-_MOST_CONTEXT:]}\n{message}",
                hash((request, _HAS_DIGIT.sub("", message))),
            )
            for call in turn.tool_calls:
                tool = self._note_call(call)
                for path, value in leaves(call.input if isinstance(call.input, dict) else {}):
                    if is_volatile(Difference(path, value, value), sure=True):
                        tool.volatile[spell(path)] = None
                    elif isinstance(value, str) and (path in tool.texts or len(tool.texts) < _MOST_PATHS):
                        values = tool.texts.get(path) or ArgumentValues(call.name, path)
                        values.add(value, seen_before=said, offered=offered, request=request)
                        tool.texts[path] = values
                # A write's answer may repeat what it was given, which is no source for the next one.
                if not self._writes(call.name):
                    said = f"{said[-_MOST_CONTEXT:]}\n{answer_text(call.output)[:_MOST_CONTEXT].casefold()}"
        self._note_effects(recording.tool_calls())

    def proposals(self) -> dict[str, Proposals]:
        return {name: self._propose(name, tool) for name, tool in sorted(self._tools.items())}

    def _tool(self, name: str) -> _Tool:
        return self._tools.get(name) or self._tools.setdefault(name, _Tool())

    def _writes(self, name: str) -> bool:
        tool = self._tool(name)
        return guess_writes(name, tool.description) if tool.declared is None else tool.declared

    def _note_call(self, call: Observation) -> _Tool:
        tool = self._tool(call.name)
        tool.calls += 1
        tool.lists.add(call.input)
        first = tool.first = tool.first or call
        one_text = isinstance(call.input, dict) and [*map(type, call.input.values())] == [str]
        tool.is_inert = (
            tool.is_inert
            and one_text
            and (call.input.keys(), call.output) == (first.input.keys(), first.output)
        )
        prefix = _ERROR_PREFIX.match(call.output) if isinstance(call.output, str) else None
        if pattern := f"^{prefix[0]}" if prefix else failure_pattern(call.output):
            self._failures[pattern] += 1
            # `set_status(status="failed")` answers with the status that it was given, and has worked.
            if re.search(pattern, answer_text(call.input)) and type(call.input) is dict:
                tool.echoed_failures.add(pattern)
        return tool

    def _note_effects(self, calls: list[Observation]) -> None:
        """A tool changes the world if a read answers otherwise after it, and after nothing else."""
        last: dict[Hashable, int] = {}
        for index, call in enumerate(calls):
            if self._writes(call.name) or not call.captured or has_failed(call):
                continue
            key = (call.name, value_key(call.input))
            before, last[key] = last.get(key, index), index
            if index - before <= 2 and before != index:
                # With nothing in between, a change shows that the read moves by itself.
                between = self._tool(calls[index - 1].name)
                same = from_payload(calls[before].output) == from_payload(call.output)
                (between.unchanged if same else between.changed)[call.name] += 1

    def _propose(self, name: str, tool: _Tool) -> Proposals:
        thought = self._thought(name, tool)
        proposals = {"writes": self._propose_writes(name, tool, thinks=thought is not None)}
        if tool.declared is None:
            proposals["guessed"] = Proposal(True)
        if thought is not None and tool.first is not None:
            proposals["ignore"] = Proposal(
                [thought], "a scratch pad: what it is told never changes its answer"
            )
            if isinstance(tool.first.output, str):
                proposals["returns"] = Proposal(tool.first.output, "so any case may call it")
        elif tool.volatile:
            proposals["ignore"] = Proposal(list(tool.volatile), "new on every call")
        # Tools of one agent share their ways of saying that a call failed.
        failures = sorted(self._failures.keys() - tool.echoed_failures)
        if failures and proposals["writes"].value:
            patterns = [re.sub(r"^\(\?i\)(.*)", r"(?i:\1)", each) for each in failures]
            evidence = f"{count(self._failures.total(), 'recorded answer')} reported a failure this way"
            proposals["error_when"] = Proposal("|".join(patterns), evidence)
        if proposals["writes"].value and thought is None:
            prose = {
                spell(path): why
                for path, values in tool.texts.items()
                if (why := values.why_prose()) and not has_fixed_values(tool.schema, path)
            }
            if prose:
                evidence = "; ".join(f"{path} had {why}" for path, why in prose.items())
                proposals["text"] = Proposal(list(prose), evidence)
        if unordered := tool.lists.proposal():
            proposals["unordered"] = unordered
        return proposals

    def _propose_writes(self, name: str, tool: _Tool, *, thinks: bool) -> Proposal:
        if tool.declared is not None:
            return Proposal(tool.declared)
        if thinks:
            return Proposal(False)
        writes = guess_writes(name, tool.description)
        for read, times in tool.changed.items():
            if not writes and times > tool.unchanged[read] and not self._tool(read).changed[read]:
                return Proposal(True, f"{read} gave another answer after it")
        if sounds_like_write(name) is None:
            doubt = "its name does not say, and in doubt a tool counts as a write"
            return Proposal(writes, doubt if writes else "its description says that it looks something up")
        return Proposal(writes)

    def _thought(self, name: str, tool: _Tool) -> str | None:
        """The argument of a tool that only lets the model think aloud."""
        if not tool.is_inert or tool.first is None or tool.declared:
            return None
        [argument] = tool.first.input
        words = name_words(name)
        named = bool(_THINKING_TOOLS.intersection(words)) and not guess_writes(name)
        unclaimed = tool.declared is False or sounds_like_write(name) is not True
        return str(argument) if named or (argument in _THOUGHTS and unclaimed) else None
