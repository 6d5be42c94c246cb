"""`accept`, `pin` and `update` keep the baseline true for the cases that they change."""

import pytest

import relive
from relive.data.findings import CaseBaseline
from relive.data.gate.baseline import Baseline
from relive.suites.baseline import baseline_text, digest, gate_of, read_baseline
from relive.suites.suite import open_suite
from tests.support.accepting import command


@relive.tool(writes=True)
def credit_guest(room, amount, note):
    return "ok"


@relive.tool(writes=False)
def room_rules():
    return "No pets."


def desk(amount=40, note="We have credited your room for the noise.", curious=False):
    def agent(prompt):
        if curious:
            room_rules()
        credit_guest(prompt, amount if prompt == "R1" else 40, note)
        return "Done."

    return agent


def pin(agent, *rooms, flags=()):
    for room in rooms:
        with relive.record(room) as session, session.turn(room) as turn:
            turn.output = agent(room)
        session.recording.to_fixture(f"logs/{room}.recording.json")
    return command("pin", *(f"logs/{room}.recording.json" for room in rooms), "--to", "suite", *flags)


@pytest.fixture
def excused(tmp_path, monkeypatch):
    """Two measured cases. It gives those whose entry a run would use."""
    monkeypatch.chdir(tmp_path)
    pin(desk(), "R1", "R2")
    cases = open_suite("suite").cases
    entries = {
        case.id: CaseBaseline(5, 4, {"a lapse": 1}, recording=digest(case.recording())) for case in cases
    }
    (tmp_path / "suite/baseline.json").write_bytes(baseline_text(Baseline(cases=entries)))

    def excused():
        used = [case.id for case in open_suite("suite").cases if gate_of(case, "live")]
        assert used == list(read_baseline(tmp_path / "suite").cases)
        return used

    return excused


REWORDED = desk(note="Your room has been credited, and we are sorry for the noise.")


def test_a_case_that_is_renewed_for_its_wording_keeps_its_entry(excused):
    done = command("accept", "suite", "--yes", agent=REWORDED)
    assert "Accepted 2 cases" in done.output and "measure again" not in done.output
    assert excused() == ["R1", "R2"]
    pin(desk(), "R1")
    assert excused() == ["R1", "R2"]


def test_a_case_that_asks_for_something_else_loses_it(excused):
    done = command("accept", "suite", "--yes", "--case", "R1", agent=desk(amount=50))
    assert excused() == ["R2"] and "--repeat N -k R1\n" in done.output


def test_pin_names_the_cases_to_measure_and_drops_those_that_are_gone(excused, tmp_path):
    for file in tmp_path.glob("suite/R2.*"):
        file.unlink()
    done = pin(desk(amount=50), "R1", "R3")
    assert excused() == [] and "--repeat N -k R1 -k R3\n" in done.output


def test_a_case_that_becomes_a_bad_one_loses_it(excused):
    pin(desk(), "R1", flags=("--bad", "--must-not-call", "credit_guest"))
    assert excused() == ["R2"]


def test_fetched_answers_leave_it_as_it_is(excused):
    assert "Updated" in command("update", "suite", "--yes", agent=desk(curious=True)).output
    assert excused() == ["R1", "R2"]


def test_an_entry_that_was_out_of_date_is_not_revived(excused, tmp_path):
    file = tmp_path / "suite/R1.recording.json"
    file.write_text(file.read_text().replace("the noise", "all the noise"))
    command("accept", "suite", "--yes", agent=REWORDED)
    assert excused() == ["R2"]


def test_update_names_a_case_whose_entry_it_drops(excused, tmp_path):
    file = tmp_path / "suite/R1.recording.json"
    file.write_text(file.read_text().replace("the noise", "all the noise"))
    assert "--repeat N -k R1\n" in command("update", "suite", "--yes", agent=desk(curious=True)).output


def test_a_known_lapse_is_tried_again(excused, tmp_path):
    lapse = "a recorded write with credit_guest was not made"
    path, tries = tmp_path / "suite/baseline.json", []
    path.write_text(path.read_text().replace("a lapse", lapse))

    def agent(prompt):
        tries.append(prompt)
        return "Done." if prompt == "R1" and tries.count("R1") < 3 else REWORDED(prompt)

    done = command("accept", "suite", "--yes", agent=agent)
    assert (done.exit_code, "Accepted 2 cases" in done.output) == (0, True), done.output
