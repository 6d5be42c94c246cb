"""One attempt at a case: fresh stubs, what the agent did with them, and the verdict.

The runner drives an attempt through `AgentConversation`. A test that calls the agent itself, an MCP
client and `relive diff` drive theirs by hand. All get their verdict here.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import Any

from relive.capture.destinations import name_destinations
from relive.capture.hosts import AllowedHosts
from relive.capture.network import guard_network
from relive.capture.tracing import drop_traces
from relive.data.calls import Call
from relive.data.evidence import Evidence, Exchange, Outcome
from relive.data.findings import Finding, ReplayCheck
from relive.data.recording import total_usage
from relive.formats.recording import Recording
from relive.redaction.redactor import Redactor
from relive.rules.replay import Grades, Replay
from relive.rules.result import result_of
from relive.run.llm.asking import LlmUsage
from relive.run.transcripts.session import replay_recording
from relive.run.transcripts.side_by_side import conversations
from relive.run.transcripts.turns import RecordedTurn
from relive.stubs.stubs import Stubs
from relive.stubs.tools.sources import StubOptions
from relive.suites.case import Case
from relive.values.display import is_silence
from relive.values.plain import freeze

_STRICT = StubOptions()


class Attempt:
    def __init__(
        self,
        case: Case,
        options: StubOptions = _STRICT,
        *,
        stubs: Stubs | None = None,
        has_agent: bool = True,
    ) -> None:
        self.case = case
        self.options = options
        self.loaded = loaded = case.loaded()
        self.rules = loaded.rules
        self.stubs = stubs or Stubs(
            loaded.world(options.local or ()),
            options,
            loaded.start,
            loaded.keys.redact,
            loaded.tools_in_contract,
        )
        if has_agent and case.task is not None:
            # A fixture is masked already, but a session on another tracer's server is not.
            self.stubs.seen_secrets.look_in(loaded.recording)
        self.exchanges: list[Exchange] = []
        self.crash: str | None = None
        self.start_nanos = time.time_ns()
        self.notes: list[Finding] = []
        """Findings from outside the stubs, which may be closed by the time that they are known."""
        self.unchecked: list[Finding] = []
        """Drift that leaves something untested, but excuses nothing that the agent left out."""
        self.grades = Grades()
        self.llm_usage = LlmUsage()
        self.skipped = False
        self.was_cut_short = False
        self.keep_result: Callable[[ReplayCheck], None] | None = None
        """A runner calls it with the verdict, before it starts another attempt."""
        self._reported: list[str] = []
        if options.model == "recorded":
            self.guard_network()

    def guard_network(self) -> None:
        """Refuse the agent's own connections, and drop its framework's traces."""
        guard_network()
        name_destinations()
        drop_traces()
        self.stubs.allowed_hosts = AllowedHosts([*self.loaded.keys.allow_hosts, *self.options.allow_hosts])

    @cached_property
    def recorded_turns(self) -> list[RecordedTurn]:
        """The messages that a run sends, with their recorded replies."""
        replies = chain((turn.output for turn in self.loaded.recording.traces[self.loaded.start :]), [None])
        return [RecordedTurn(*turn) for turn in zip(self.loaded.prompts, replies, strict=False)]

    @property
    def recorded_tokens(self) -> int:
        turns = self.loaded.recording.traces[self.loaded.start :]
        return total_usage(each for turn in turns for each in turn.generations).get("total", 0)

    def redactor(self) -> Redactor:
        return self.stubs.wording().redactor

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
        self.stubs.seen_secrets.look_in(self.crash, *(freeze(each.reply) for each in self.exchanges))
        evidence = self.stubs.evidence(crashed=self.crash is not None)
        logged = Counter(call.name for call in evidence.log) if self._reported else Counter[str]()
        for reported in self._reported:
            name = evidence.renames.get(reported, reported)
            logged[name] -= 1
            if logged[name] < 0:
                writes = self.stubs.world.rules(name).writes(None)
                evidence.log.append(Call(name, None, key=object(), writes=writes, served="unseen"))
        evidence.notes += self.notes
        evidence.unchecked = [*self.unchecked, *(self.grades.failures if self.crash is None else ())]
        evidence.whole_recording = self.stubs.world.own.calls
        if self.loaded.missing:
            message, fix = "the case's session is missing", "pin the session again, or remove the case"
            evidence.notes.append(Finding("drift", "missing_session", message, fix=fix))
        return evidence

    @property
    def owes_reply(self) -> bool:
        return not all(is_silence(turn.output) for turn in self.loaded.recording.traces[self.loaded.start :])

    def replay(self, evidence: Evidence | None = None, *, owed_reply: bool = False) -> Replay:
        """What has happened so far, as the rules see it."""
        turn, exchanges = self.stubs.turn, self.exchanges
        outcome = Outcome(
            [each.reply for each in exchanges if each.end_nanos],
            self.crash,
            turn,
            owed_reply,
            self.loaded.start,
            None if turn is None else exchanges,
            0 if turn is None else len(self.recorded_turns),
            self.was_cut_short,
        )
        return Replay(
            self.loaded.contract, evidence or self.evidence(), outcome, self.grades, self.case.folder
        )

    def verdict(self, evidence: Evidence | None = None, *, owed_reply: bool = False) -> ReplayCheck:
        """Judge what has happened so far. `owed_reply` makes an agent's silence an omission."""
        case, stubs = self.case, self.stubs
        if self.skipped:
            return ReplayCheck(case.name, "DRIFT", self.redactor().value(self.notes))
        replay = self.replay(evidence, owed_reply=owed_reply)
        check, turns = result_of(case.name, self.rules, replay), replay.outcome.exchanges
        if turns:
            check.conversations = conversations(
                self.recorded_turns, turns, self.loaded.start, self.redactor, check
            )
        usage = self.llm_usage
        check.llm_calls, check.llm_retries, check.llm_tokens = usage.calls, usage.retries, usage.tokens
        check.recorded_tokens = self.recorded_tokens
        if stubs.generations:
            check.tokens = total_usage(stubs.generations).get("total", 0)
        return check

    def trace(self) -> Recording:
        """What happened in this attempt, as a session. It is not redacted."""
        return replay_recording(self.case.name, self.exchanges, self.stubs, self.crash)
