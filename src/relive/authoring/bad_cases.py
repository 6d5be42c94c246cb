"""`relive pin --bad`: a session that went wrong becomes a case that fails until the agent is mended."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from relive.authoring.case_file import own_problems
from relive.authoring.learn.proposal import is_evidence
from relive.authoring.learn.tools import ToolSurvey
from relive.authoring.pinning import Pinned, Pinning
from relive.authoring.validation import case_problems
from relive.data.errors import SuiteError
from relive.data.findings import printable
from relive.formats.files import put, staging
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.redaction.redactor import Redactor
from relive.rules.contract import listed
from relive.rules.rule import Table
from relive.run.grading.judging import judgements
from relive.run.llm.asking import Llm
from relive.run.transcripts.chat import Transcript
from relive.suites.folder import CASE_SUFFIX, parse_toml, read_text
from relive.suites.keys import FOLLOW_RECORDING, merge, read_case_keys
from relive.suites.start import turns_to_send
from relive.suites.suite_file import comment_beside, rewritten
from relive.values.display import show

# These say what a tool is. Its other settings are rules, which a bad session must not teach.
_TOOL_FACTS = ("writes", "guessed", "sql", "shell", "error_when", "ignore", "returns")
_LEARNED_FOR_A_CASE = ("expect_tools", "max_calls", "max_tokens")
# It stays in the file, and stays true, when the case is mended.
_MARK = "pinned from a session that went wrong"


class BadRules(NamedTuple):
    """What the session should have obeyed."""

    must_not_call: list[str]
    judge: list[str]


def pin_bad(
    recordings: Iterable[Recording],
    folder: Path,
    rules: BadRules,
    llm: Llm | None,
    redact: Sequence[str] = (),
) -> Pinned:
    """If any of the sessions obeys the rules, nothing is written."""
    read_case_keys(rules._asdict(), "--must-not-call or --judge")
    with staging(folder) as stage:
        return _BadSessions(stage, redact).pin(recordings, rules, llm)


class _BadSessions(Pinning):
    def pin(self, recordings: Iterable[Recording], rules: BadRules, llm: Llm | None) -> Pinned:
        for recording in map(self._masked, recordings):
            name = printable(recording.session_id)
            if not turns_to_send(recording, 0):
                raise SuiteError(f"{name} has no answered message, so nothing to replay; nothing was pinned")
            (survey := ToolSurvey()).add(recording)
            for tool, proposals in self._new_tools(survey.proposals()).items():
                facts = {key: each for key, each in proposals.items() if key in _TOOL_FACTS}
                self.pinned.new_tools.setdefault(tool, facts)
            stem, suite = self._stage_recording(recording, to_bytes(recording)), self._suite()
            path = self._folder / (stem + CASE_SUFFIX)
            text = self._case_text(path, rules, ({} if name == stem else {"name": name}) | self._own_redact())
            keys = merge(suite, parse_toml(text, path))
            for problem in case_problems(read_case_keys(keys, str(path)), recording):
                raise SuiteError(f"{path}: {problem.message}")
            self._warn_of_lost_pattern(recording, keys)
            _prove(name, recording, suite, rules, llm, self.pinned)
            put(self._stage, path.name, text.encode())
        if self.pinned.cases:
            # A case that is meant to fail has nothing to measure.
            self._publish()
        return self.pinned

    def _case_text(self, path: Path, rules: BadRules, extras: Table) -> str:
        """A session that was pinned before keeps its file, less what holds an agent to the recording."""
        old = read_text(path) if path.exists() else ""
        own = parse_toml(old, path)
        kept = read_case_keys(own, str(path))
        learned = (key for key in _LEARNED_FOR_A_CASE if is_evidence(comment_beside(old, (key,))))
        dropped = () if own.get("bad") else (*FOLLOW_RECORDING, *learned)
        if lines := [f"{key} = {show(value, 1000)}" for key, value in own.items() if key in dropped]:
            self._warn(f"{path} loses what holds an agent to the bad session: {'; '.join(lines)}")
        table = {key: value for key, value in own.items() if key not in dropped} | extras | {"bad": True}
        if "redact" in extras:
            table["redact"] = [*dict.fromkeys([*kept.redact, *extras["redact"]])]
        for key, entries in rules._asdict().items():
            # A case's list replaces the suite's, so the suite's entries are carried over.
            before = listed(own.get(key, self._table.get(key, [])))
            if added := [each for each in dict.fromkeys(entries) if each not in before]:
                table[key] = [*before, *added]
        return rewritten(old, table, path, {("bad",): _MARK})


def _prove(
    name: str, recording: Recording, suite: Table, rules: BadRules, llm: Llm | None, pinned: Pinned
) -> None:
    """The recording must break one of the given rules. To break one of the suite's is not enough."""
    findings = own_problems(recording, suite, {"bad": True, "must_not_call": rules.must_not_call})
    proofs = [each.message for each in findings if each.code == "forbidden_call"]
    if rules.judge and llm:
        messages = Transcript(recording.traces).messages
        for each in judgements(rules.judge, messages, messages, llm, Redactor()):
            if each.holds is None:
                raise SuiteError(f"{name}: the judge gave no verdict ({each.reason}); nothing was pinned")
            if not each.holds:
                proofs.append(f"the judge finds {show(each.statement)} false. {each.reason}".strip())
    if proofs:
        pinned.notes.append(f"{name} fails until the agent is mended: {proofs[0]}")
    elif rules.judge and not llm:
        pinned.warnings.append(
            f"no model was asked whether {name} fails --judge, so this case may pass the very mistake "
            "that it records; to prove it, pin it again with --llm"
        )
    else:
        called = ", ".join(dict.fromkeys(call.name for call in recording.tool_calls())) or "no tool"
        reasons = [f"it calls {called}"] * bool(rules.must_not_call) + ["the judge agrees"] * bool(
            rules.judge
        )
        raise SuiteError(
            f"{name} passes this case ({' and '.join(reasons)}), so the case would not catch the mistake; "
            "name a rule that it breaks. Nothing was pinned"
        )
