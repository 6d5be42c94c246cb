"""`relive pin --bad`: a session that went wrong becomes a case that fails until the agent is mended."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from relive.authoring.baseline_upkeep import publish_with_baseline
from relive.authoring.case_file import own_problems, stem_for, warn_of_lost_pattern
from relive.authoring.learn.proposal import is_evidence, values_of
from relive.authoring.learn.tools import ToolSurvey
from relive.authoring.pin import Pinned
from relive.authoring.validation import case_problems
from relive.data.errors import SuiteError
from relive.data.findings import printable
from relive.formats.files import put, staging
from relive.formats.fixture import SUFFIX
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.redaction.redactor import Redactor, masked_counts, redact_recording
from relive.run.grading.judging import judgements
from relive.run.llm.asking import Llm
from relive.run.transcripts.chat import Transcript
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, parse_toml, read_defaults, read_text
from relive.suites.keys import FOLLOW_RECORDING, merge, read_case_keys
from relive.suites.snapshot import FileNames
from relive.suites.start import turns_to_send
from relive.suites.suite_file import comment_beside, rewritten, with_rules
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
    table = read_defaults(folder) if folder.is_dir() else {}
    defaults = read_case_keys(table, str(folder / SUITE_FILE))
    redact = list(dict.fromkeys([*defaults.redact, *redact]))
    known = {*defaults.tools, *(each.renamed_from for each in defaults.tools.values())}
    pinned, stems = Pinned(masked=Counter()), FileNames()
    with staging(folder) as stage:
        for source in recordings:
            recording = redact_recording(source, redact)
            name = printable(recording.session_id)
            if not turns_to_send(recording, 0):
                raise SuiteError(f"{name} has no answered message, so nothing to replay; nothing was pinned")
            (survey := ToolSurvey()).add(recording)
            for tool, proposals in survey.proposals().items():
                if tool not in known:
                    pinned.new_tools.setdefault(
                        tool, {k: v for k, v in proposals.items() if k in _TOOL_FACTS}
                    )
            suite = merge(
                {"tools": {tool: values_of(each) for tool, each in pinned.new_tools.items()}}, table
            )
            path = folder / ((stem := stem_for(recording, folder, stems, pinned.warnings)) + CASE_SUFFIX)
            extras = {"name": name if name != stem else None, "redact": redact != defaults.redact and redact}
            text = _case_text(path, rules, table, {k: v for k, v in extras.items() if v}, pinned.warnings)
            keys = merge(suite, parse_toml(text, path))
            for problem in case_problems(read_case_keys(keys, str(path)), recording):
                raise SuiteError(f"{path}: {problem.message}")
            warn_of_lost_pattern(recording, keys, pinned.warnings)
            _prove(name, recording, suite, rules, llm, pinned)
            put(stage, path.name, text.encode())
            put(stage, stem + SUFFIX, to_bytes(recording))
            pinned.cases += 1
            pinned.masked.update(masked_counts(recording))
            pinned.warnings += [f"{name}: {warning}" for warning in recording.warnings]
        if pinned.new_tools:
            put(stage, SUITE_FILE, with_rules(folder, {}, pinned.new_tools))
        # A case that is meant to fail has nothing to measure.
        publish_with_baseline(stage)
    return pinned


def _case_text(
    path: Path, rules: BadRules, defaults: dict[str, Any], extras: dict[str, Any], warnings: list[str]
) -> str:
    """A session that was pinned before keeps its file, less the keys that hold an agent to the recording."""
    old = read_text(path) if path.exists() else ""
    own = parse_toml(old, path)
    kept = read_case_keys(own, str(path))
    learned = (key for key in _LEARNED_FOR_A_CASE if is_evidence(comment_beside(old, (key,))))
    dropped = () if own.get("bad") else (*FOLLOW_RECORDING, *learned)
    if lines := [f"{key} = {show(value, 1000)}" for key, value in own.items() if key in dropped]:
        warnings.append(f"{path} loses what holds an agent to the bad session: {'; '.join(lines)}")
    table = {key: value for key, value in own.items() if key not in dropped} | extras | {"bad": True}
    if "redact" in own and "redact" in extras:
        table["redact"] = [*dict.fromkeys([*kept.redact, *extras["redact"]])]
    for key, entries in rules._asdict().items():
        # A case's list replaces the suite's, so the suite's entries are carried over.
        before = own.get(key, defaults.get(key, []))
        before = [before] if isinstance(before, str) else before
        if added := [each for each in dict.fromkeys(entries) if each not in before]:
            table[key] = [*before, *added]
    return rewritten(old, table, path, {("bad",): _MARK})


def _prove(
    name: str, recording: Recording, suite: dict[str, Any], rules: BadRules, llm: Llm | None, pinned: Pinned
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
