"""`optional`: a write that a good run may make or leave out."""

import pytest

import relive
from tests.support.sessions import READ, WRITE, call, case_of, codes, judge, session

TOOLS = {"look": READ, "refund": WRITE, "note": {"optional": True, "text": ["text"]}}
LOOK = call("look", {"total": 40}, order="A1")
REFUND = call("refund", {"refunded": 40}, order="A1", amount=40)
NOTE = call("note", "saved", order="A1", text="She wants her $40 back by 20 May.")


def case(*calls, **keys):
    return case_of(*calls, **{"effects": "same", "tools": TOOLS, **keys})


def note(text="She wants her $40 back by 20 May.", order="A1", answer=None):
    return call("note", answer, order=order, text=text)


def in_suite(folder, *others):
    """The case of a session with no note, beside one session for each of these calls."""
    (folder / "suite.toml").write_text(
        'effects = "same"\n[tools]\nlook.writes = false\nrefund.writes = true\nnote.optional = true\n'
    )
    for number, calls in enumerate([[LOOK, REFUND], *([each] for each in others)]):
        session(calls, id=f"s{number}").to_fixture(folder / f"s{number}.recording.json")
    return next(iter(relive.suite(folder)))


@pytest.mark.parametrize(
    ("made", "status"),
    [
        ([NOTE], "PASS"),
        ([], "PASS"),
        ([note("She asks for a refund.")], "PASS"),
        ([NOTE, note(order="B2")], "PASS"),
        ([note(order="B2"), NOTE], "PASS"),
        ([NOTE, NOTE], "FAIL"),
        ([note(order="B2")], "FAIL"),
        ([note("She wants her $400 back by 20 May.")], "FAIL"),
    ],
)
def test_a_recorded_one_is_made_as_recorded_or_not_at_all(made, status):
    check = judge(case(LOOK, NOTE, REFUND), LOOK, *made, REFUND)
    assert check.status == status, check.explain()


def test_the_other_writes_are_still_owed():
    assert codes(judge(case(LOOK, NOTE, REFUND), LOOK, NOTE)) == ["missing_write"]


def test_one_that_the_recording_lacks_gets_the_answer_of_the_suite(tmp_path):
    own = in_suite(tmp_path, note(order="B2", answer="saved"))
    tools = own.stubs().as_registry()
    assert tools["note"](order="A1", text="Angry.") == "saved"
    tools["refund"](REFUND.input)
    assert own.check("Done.").passed
    assert judge(own, NOTE, NOTE, REFUND).status == "FAIL"


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        (["We reply within 24 hours", "We reply within 24 hours"], "PASS"),
        ([], "DRIFT"),
        (["saved", "queued"], "DRIFT"),
        ([{"note": 17}], "DRIFT"),
        (["saved for east"], "DRIFT"),
    ],
)
def test_no_answer_is_lent_that_may_be_about_another_call(tmp_path, answers, status):
    others = [note(order=order, answer=each) for order, each in zip(("east", "west"), answers, strict=False)]
    check = judge(in_suite(tmp_path, *others), NOTE, REFUND)
    assert check.status == status
    assert check.passed or "give it returns" in check.explain()


@pytest.mark.parametrize(("order", "status"), [("B2", "PASS"), ("A1", "DRIFT")])
def test_it_makes_only_related_reads_stale(tmp_path, order, status):
    aside = note("Call back.", order, "saved")
    assert judge(case(aside, LOOK, REFUND), LOOK, REFUND).status == status
    assert judge(in_suite(tmp_path, note(order="C3", answer="saved")), aside, LOOK, REFUND).status == status


def test_a_write_whose_answer_it_may_have_changed_is_stale():
    counting = call("refund", {"notes": 3}, order="A1", amount=40)
    assert judge(case(NOTE, counting), counting).status == "DRIFT"


def test_one_that_is_made_obeys_the_other_rules():
    assert "forbidden_call" in codes(judge(case(LOOK, NOTE, must_not_call=["note"]), NOTE))
    waiting = case(LOOK, NOTE, tools=TOOLS | {"note": {"optional": True, "after": ["look"]}})
    assert (judge(waiting).status, codes(judge(waiting, NOTE))) == ("PASS", ["skipped_step"])
    asking = case(NOTE, tools={"note": {"optional": True, "confirm": True}})
    assert codes(asking.run(lambda prompt, tools: tools["note"](NOTE.input))) == ["unconfirmed_write"]


def test_a_user_who_turns_it_down_causes_no_drift():
    recording = session([LOOK], [NOTE])
    replies, answers = iter(["Shall I add a note to A1?", "Fine."]), iter(["No, thanks.", None])
    own = relive.ReplayCase.from_recording(recording, effects="same", tools=TOOLS)
    assert own.run(lambda prompt: next(replies), user=lambda case, history: next(answers)).passed
