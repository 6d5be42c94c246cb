"""Bringing a case's contract in line with a change that the user has named."""

from typing import Any

from msgspec import Struct, structs

from relive.authoring.learn.rules import required_reads
from relive.authoring.learn.session import Session
from relive.authoring.playback import play, relaxations
from relive.data.findings import Finding
from relive.data.recording import FETCHED_KEY, total_usage
from relive.data.settings import CaseKeys
from relive.formats.recording import Recording
from relive.suites.case import Case, CaseRecordings
from relive.suites.keys import merge, read_case_keys
from relive.suites.task_keys import keys_table
from relive.values.display import as_text, show
from relive.values.tagged import to_json
from relive.values.text.phrases import has_phrase

_WRITES = ("changed_write", "unrecorded_write", "repeated_write", "missing_write", "other_state")
_EXPECTATIONS = ("not_exact", "other_output", "missing_call", "missing_text", "ungrounded_fact")
_BUDGETS = ("over_max_calls", "over_max_tokens", "over_max_repeats", "over_max_extra_calls")
_RULES = (*_BUDGETS, "unconfirmed_write", "skipped_step")
# What a person forbade is not among them, and neither is a replay that broke off or was not judged.
_FAILURES = frozenset((*_WRITES, *_EXPECTATIONS, *_RULES))
_MISSES = ("unknown_tool", "other_arguments", "used_up", "stale", "added_argument", "removed_argument")
_DRIFT = frozenset((*_MISSES, "not_captured", "approval_skipped"))
# No two live runs cost quite the same.
_TOKEN_MARGIN = 1.25


def obstacle(findings: list[Finding]) -> str | None:
    """Why naming the case does not help, although each of its calls got an answer."""
    barring = [each for each in findings if each.code not in (_DRIFT if each.kind == "drift" else _FAILURES)]
    # Drift comes before the crash that it leads to.
    finding = min(barring, key=lambda each: each.kind == "omission", default=None)
    if finding is None:
        return None
    rest = finding.fix or ("change the case's rule first" if finding.status == "FAIL" else None)
    if finding.code in ("crash", "no_reply"):
        rest = "mend the agent first"
    return "; ".join(filter(None, [finding.message.partition("\n")[0], rest]))


class Amendment(Struct):
    """Keys for a case's own table. None removes one."""

    keys: dict[str, Any] = {}
    tools: dict[str, dict[str, Any]] = {}

    def __bool__(self) -> bool:
        return bool(self.keys or self.tools)

    def __or__(self, other: "Amendment") -> "Amendment":
        return Amendment(self.keys | other.keys, self.tools | other.tools)

    def applied_to(self, keys: CaseKeys, place: str) -> CaseKeys:
        return read_case_keys(self.applied_to_table(keys_table(keys)), place)

    def applied_to_table(self, table: dict[str, Any]) -> dict[str, Any]:
        merged = merge(table, self.keys | ({"tools": self.tools} if self.tools else {}))
        return {key: value for key, value in merged.items() if value is not None}

    def lines(self) -> list[str]:
        tools = {
            f"{key} of {tool}": value for tool, keys in self.tools.items() for key, value in keys.items()
        }
        return [
            f"{key} is removed" if value is None else f"{key} becomes {show(to_json(value))}"
            for key, value in (self.keys | tools).items()
        ]


def with_recording(case: Case, keys: CaseKeys, recording: Recording) -> Case:
    """The case alone with this recording. A judge, a scorer and a sandbox have had their say."""
    effects = "same" if keys.effects == "state" else keys.effects
    keys = structs.replace(keys, also=[], judge=[], min_scores={}, effects=effects)
    return structs.replace(case, keys=keys, shared=None).with_recordings(CaseRecordings(recording))


def amendment_for(case: Case, keys: CaseKeys, recording: Recording, start: int) -> Amendment:
    """The least change of the keys with which the recording passes, as far as `accept` may make it."""
    if keys.bad:
        # The recording sets the example from now on. What was forbidden stays so.
        ordinary = Amendment({"bad": None, "effects": "same"})
        keys = ordinary.applied_to(keys, case.place)
        if not keys.expect_tools and (reads := _expected_tools(case, keys, recording)):
            ordinary.keys["expect_tools"] = reads
        return ordinary | amendment_for(case, keys, recording, start)
    findings = [
        each for each in play(with_recording(case, keys, recording), recording).findings if each.status
    ]
    codes, turns = {each.code for each in findings}, recording.traces[start:]
    table = relaxations(with_recording(case, keys, recording), recording, only_learned=True)
    amendment = Amendment(table, table.pop("tools", {}))
    if "missing_call" in codes:
        table["expect_tools"] = _expected_tools(case, keys, recording)
    if "missing_text" in codes:
        table["says"] = [
            text for text in keys.says if any(has_phrase(as_text(t.output), text) for t in turns)
        ]
    if "other_output" in codes:
        table["expected"] = None
    if "over_max_calls" in codes:
        table["max_calls"] = sum(not c.metadata.get(FETCHED_KEY) for turn in turns for c in turn.tool_calls)
    if "over_max_tokens" in codes:
        spent = total_usage(each for turn in turns for each in turn.generations)["total"]
        table["max_tokens"] = round(spent * _TOKEN_MARGIN)
    return amendment


def _expected_tools(case: Case, keys: CaseKeys, recording: Recording) -> list[Any]:
    """Those that the recording meets. A case is not left to pass an agent that does nothing."""
    met = []
    for entry, written in zip(keys.expect_tools, keys_table(keys).get("expect_tools", []), strict=True):
        alone = with_recording(case, structs.replace(keys, expect_tools=[entry]), recording)
        if all(finding.code != "missing_call" for finding in play(alone, recording).findings):
            met.append(written)
    session = Session(recording, keys.tools)
    reads = None if met or session.written else required_reads(session)
    return reads.value if reads else met
