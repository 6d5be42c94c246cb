"""`baseline.json`, and giving each case of a suite its part of a baseline."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec import structs

from relive.data.errors import SuiteError
from relive.data.findings import AgainstBaseline
from relive.data.gate.baseline import Baseline, BaselineLabel
from relive.data.gate.cases import NOT_IN_BASELINE, CaseGate, Noise, gates_of_report
from relive.data.hashing import hash_text
from relive.data.recording import FETCHED_KEY, RecordingData
from relive.data.report import BASELINE, ReplayReport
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


def gated(cases: list[Case], baseline: Baseline | None) -> list[Case]:
    """The cases, under this baseline in place of any other."""
    if baseline is None:
        return [structs.replace(case, baseline=None, gate=None) if case.baseline else case for case in cases]
    known = {case.id: baseline.cases[case.id] for case in cases if case.id in baseline.cases}
    noise = Noise.of(known.values())
    return _under(cases, {id: CaseGate(before, noise) for id, before in known.items()}, baseline.model)


def gated_by_report(cases: list[Case], names: list[str], earlier: ReplayReport, model: str) -> list[Case]:
    """The same under an earlier run, which knows the cases by these names."""
    gates = gates_of_report(earlier.results)
    named = zip(cases, names, strict=True)
    return _under(cases, {case.id: gates[name] for case, name in named if name in gates}, model)


def _under(cases: list[Case], gates: dict[str, CaseGate], model: str) -> list[Case]:
    label = BaselineLabel(model, _hashed([model, {id: gate.before for id, gate in gates.items()}]))
    return [structs.replace(case, baseline=label, gate=gates.get(case.id)) for case in cases]


def baseline_of(cases: Mapping[str, Case]) -> Baseline | None:
    """The baseline that the cases are under, with these ids for them."""
    if (label := next((case.baseline for case in cases.values() if case.baseline), None)) is None:
        return None
    gates = {id: case.gate for id, case in cases.items() if is_gated(case, label.model)}
    return Baseline(model=label.model, cases={id: gate.before for id, gate in gates.items() if gate})


def is_gated(case: Case, model: str) -> bool:
    """Whether its suite has a baseline for this kind of model."""
    return case.baseline is not None and case.baseline.model == model


def gate_of(case: Case, model: str) -> CaseGate | None:
    """None if the case was measured with another kind of model, or with another recording."""
    if (gate := case.gate) is None or not is_gated(case, model):
        return None
    return gate if gate.before.recording in ("", digest(case.loaded().recording)) else None


def unmeasured(case: Case) -> AgainstBaseline:
    """Of a case that `is_gated` and has no gate."""
    why = "its recording has changed since the baseline was measured" if case.gate else NOT_IN_BASELINE
    return AgainstBaseline("unmeasured", why)


def baseline_setting(cases: Iterable[Case], model: str, is_wanted: bool) -> dict[str, str]:
    """For a report's options."""
    texts = {
        label.digest if label.model == model else f"not used, as it was measured with the {label.model} model"
        for label in {case.baseline for case in cases if case.baseline}
    }
    return {BASELINE: ", ".join(sorted(texts)) if is_wanted else "not used"} if texts else {}


def digest(recording: RecordingData) -> str:
    """Of the user's messages and the agent's calls. Fetched answers and another layout leave it as it is."""
    calls = [[each.name, each.input] for each in recording.tool_calls() if FETCHED_KEY not in each.metadata]
    return _hashed(to_json([recording.user_messages(), calls]))


def _hashed(value: object) -> str:
    return hash_text(json.dumps(value, sort_keys=True, default=msgspec.to_builtins), 12)
