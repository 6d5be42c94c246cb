"""One attempt at a case: fresh stubs, what the agent did with them, and the verdict.

The runner drives an attempt through `conversation.Conversation`. A test that calls the agent itself, an MCP
client and `relive diff` drive theirs by hand. All get their verdict here.
"""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from relive.cases.case import Case
from relive.formats.recording import Recording
from relive.model.calls import Call, Evidence, Exchange, Outcome
from relive.model.findings import Finding, ReplayCheck
from relive.model.recording import total_usage
from relive.redaction.redactor import Redactor
from relive.run.replay_trace import replay_recording
from relive.verdict.judge import judge
from relive.world.stubs import Stubs
from relive.world.tools.sources import StubOptions

_STRICT = StubOptions()


class Attempt:
    def __init__(self, case: Case, options: StubOptions = _STRICT, *, stubs: Stubs | None = None) -> None:
        self.case = case
        self.loaded = loaded = case.loaded()
        self.stubs = stubs or Stubs(
            loaded.world(options.local or ()),
            options,
            loaded.start,
            case.keys.redact,
            loaded.tools_in_contract,
        )
        self.exchanges: list[Exchange] = []
        self.crash: str | None = None
        self.start_nanos = time.time_ns()
        self.notes: list[Finding] = []
        """Findings from outside the stubs, which may be closed by the time that they are known."""
        self.skipped = False
        self._reported: list[str] = []

    def skip(self, reasons: list[Finding]) -> None:
        """The agent cannot be run in a true world, so these drift findings are the whole verdict."""
        self.notes, self.skipped = reasons, True

    def answered(self, prompt: Any, reply: Any) -> None:
        """Note the one reply of an attempt that was driven by hand."""
        self.exchanges = [Exchange(prompt, self.start_nanos, 0, reply, time.time_ns())]

    def report_calls(self, names: Iterable[str]) -> None:
        """The names of all the calls that the agent made. Those that the stubs did not see are added."""
        self._reported = list(names)

    def evidence(self) -> Evidence:
        evidence = self.stubs.evidence(crashed=self.crash is not None)
        logged = Counter(call.name for call in evidence.log) if self._reported else Counter[str]()
        for reported in self._reported:
            name = evidence.renames.get(reported, reported)
            logged[name] -= 1
            if logged[name] < 0:
                writes = self.stubs.world.rules(name).settings.writes
                evidence.log.append(Call(name, None, key=object(), writes=writes, served="unseen"))
        evidence.notes += self.notes
        if self.loaded.missing:
            message, fix = "the case's session is missing", "pin the session again, or remove the case"
            evidence.notes.append(Finding("drift", "missing_session", message, fix=fix, cause=message))
        return evidence

    def verdict(self, evidence: Evidence | None = None, *, owed_reply: bool = False) -> ReplayCheck:
        """Judge what has happened so far. `owed_reply` makes an agent's silence an omission."""
        case, stubs = self.case, self.stubs
        if self.skipped:
            return ReplayCheck(case.name, "DRIFT", Redactor(case.keys.redact).value(self.notes))
        replies = [each.reply for each in self.exchanges if each.end_nanos]
        turns = None if stubs.turn is None else self.exchanges
        outcome = Outcome(replies, self.crash, stubs.turn, owed_reply, self.loaded.start, turns)
        check = judge(case.name, self.loaded.contract, evidence or self.evidence(), outcome, case.folder)
        if stubs.generations:
            check.tokens = total_usage(stubs.generations).get("total", 0)
        return check

    def trace(self) -> Recording:
        """What happened in this attempt, as a session. It is not redacted."""
        return replay_recording(self.case.name, self.exchanges, self.stubs, self.crash)
