"""`baseline.json`, and giving each case of a suite its part of a baseline."""

import json
from pathlib import Path

import msgspec
from msgspec import structs

from relive.data.errors import SuiteError
from relive.data.gate.baseline import Baseline
from relive.data.gate.cases import CaseGate, Noise
from relive.data.recording import FETCHED_KEY, RecordingData
from relive.suites.case import Case
from relive.suites.folder import BASELINE_FILE, read_text
from relive.values.tagged import to_json

_MEASURE = "measure it again with relive update --repeat N, or delete it"


def read_baseline(folder: Path) -> Baseline | None:
    if not (path := folder / BASELINE_FILE).exists():
        return None
    try:
        baseline = msgspec.json.decode(read_text(path), type=Baseline)
    except msgspec.DecodeError as error:
        raise SuiteError(f"{path}: not a baseline ({error}); {_MEASURE}") from None
    if baseline.version > Baseline().version:
        raise SuiteError(f"{path}: a later Relive wrote it; upgrade, or {_MEASURE}")
    return baseline


def baseline_text(baseline: Baseline) -> bytes:
    """A line for each case, so that two branches' changes merge."""
    cases = (f"  {_json(id)}: {_json(baseline.cases[id])}" for id in sorted(baseline.cases))
    head = f'"version": {baseline.version}, "model": {_json(baseline.model)}'
    return '{{{}, "cases": {{\n{}\n}}}}\n'.format(head, ",\n".join(cases)).encode()


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value))


def gated(cases: list[Case], baseline: Baseline | None, *, excuses_failures: bool = False) -> list[Case]:
    """The cases, under this baseline in place of any other."""
    known = {case.id: baseline.cases[case.id] for case in cases if baseline and case.id in baseline.cases}
    if baseline is None or not known:
        return [structs.replace(case, gate=None) if case.gate else case for case in cases]
    noise = Noise.of(known.values(), excuses_failures=excuses_failures)
    gates = {id: CaseGate(before, noise, baseline.model) for id, before in known.items()}
    return [structs.replace(case, gate=gates.get(case.id)) for case in cases]


def gate_of(case: Case, model: str) -> CaseGate | None:
    """None if the case was measured with another kind of model, or with another recording."""
    if (gate := case.gate) is None or gate.model != model:
        return None
    return gate if gate.before.recording in ("", digest(case.loaded().recording)) else None


def digest(recording: RecordingData) -> str:
    """Of the user's messages and the agent's calls. Fetched answers and another layout leave it as it is."""
    import hashlib

    calls = [[each.name, each.input] for each in recording.tool_calls() if FETCHED_KEY not in each.metadata]
    text = json.dumps(to_json([recording.user_messages(), calls]), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
