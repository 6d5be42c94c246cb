"""Which capitals in a reworded text are another name, and which ids are a fresh token."""

import pytest

from tests.support.sessions import READ, WRITE, call, case_of, codes, judge

RECORD = {
    "customer": "Inés Duarte",
    "owner": {"first_name": "Tom", "last_name": "Weber"},
    "doctor": "Dr. Sarah Chen",
    "route": "Leeds/York",
    "city": "New York",
    "note": "Refund processed",
    "ticket": "7c1e90ab",
}
TOOLS = {"get": READ, "mail": {**WRITE, "text": ["body"]}}
LOOK = call("get", RECORD)


def check(old, new):
    case = case_of(LOOK, call("mail", {"sent": old}, body=old), tools=TOOLS, effects="same")
    return judge(case, LOOK, call("mail", "ok", body=new))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Hi Inés, it is done.", "Hi Ines, it is done."),
        ("Hi Inés, it is done.", "Dear Ms. Duarte, it is done. Enjoy your Sunday."),
        ("Hi Tom, it is done.", "Dear Mr. Weber, it is done. Enjoy your Sunday."),
        ("Hi Tom, it is done.", "Hi Weber, it is done."),
        ("You see Dr. Sarah soon.", "Dr. Chen expects you."),
        ("You see Dr. Sarah Chen soon.", "You see Doctor Chen soon."),
        ("Hola Inés:\nYa está listo.", "Estimada Sra. Duarte:\nYa está listo.\nEquipo de Soporte"),
        ("Hola Inés:\nYa está listo.", "Hola Inés Duarte:\nYa está listo."),
        ("Beste Inés,\nhet is klaar.", "Beste Mevr. Duarte,\nhet is klaar."),
        ("Chère Inés Duarte,\nc'est fait.", "Bonjour Inés,\nc'est fait."),
        ("Guten Tag Herr Weber,\nes ist erledigt.", "Sehr geehrter Herr Weber,\nes ist erledigt."),
        ("Hallo Tom,\nes ist erledigt.", "Guten Tag Herr Weber,\nes ist erledigt. Mit besten Grüßen"),
    ],
)
def test_one_person_may_be_called_in_many_ways(one, other):
    assert (check(one, other).status, check(other, one).status) == ("PASS", "PASS")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Hi Inés, it is done.", "Hi Robert, it is done."),
        ("Hi Ann, it is done.", "Hi Robert, it is done."),
        ("Hi Inés, it is done for Inés.", "Hi Robert, it is done for Inés."),
        ("Hi Inés Duarte, it is done.", "Hi Robert Duarte, it is done."),
        ("Hi Inés, it is done.", "Dear Mr. Gomez, all finished."),
        ("Hola Inés:\nYa está listo.", "Hola Roberto:\nYa está listo."),
        ("Hola Inés:\nYa está listo.", "Estimado Tom:\nYa está listo."),
        ("Guten Tag Frau Roth,\nes ist erledigt.", "Lieber Herr Kurz,\nes ist erledigt."),
        ("You go from Leeds to York.", "You go from York to Leeds."),
    ],
)
def test_another_name_in_the_same_clause_or_after_a_title_fails(old, new):
    assert check(old, new).status == "FAIL"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Hi Inés, it is done.", "Good Evening, it is done."),
        ("Hi Inés, it is done.", "Refund: it is done."),
        ("Hi Inés, it is done.", "Hi Robert Duarte, it is done."),
        ("Hola Inés:\nYa está listo.", "Estimado Roberto:\nYa está listo."),
        ("Hallo Tom Weber,\nes ist erledigt.", "Guten Tag Tom,\nes ist erledigt."),
        ("Bei Fragen helfen wir.", "Bei Problemen helfen wir."),
        ("The flat of Weber is free.", "You can rent it from Brandt now."),
        ("It goes to New York.", "We are sending New Jersey a parcel."),
    ],
)
def test_a_capital_alone_is_no_proof_of_another_name(old, new):
    assert codes(check(old, new)) == ["rewording_unclear"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("0B44D1F2", "E9A07C35", "DRIFT"),
        ("0B44D1F2", "19407235", "DRIFT"),
        ("CASE-4be1a7", "CASE-90cf12", "DRIFT"),
        ("1f0c2a9e-33b1-4c7d-9e52-6a8b0d4f7e21", "b7d45c10-8e2f-4a96-b3c1-0f9e7a2d5c48", "DRIFT"),
        ("7c1e90ab", "e9a07c35", "FAIL"),
        ("e9a07c35", "7c1e90ab", "FAIL"),
        ("ORD-104233", "ORD-104299", "FAIL"),
    ],
)
def test_a_random_token_that_neither_agent_was_given_is_drift(old, new, expected):
    assert check(f"Please quote {old} to us.", f"Please quote {new} to us.").status == expected


def test_a_token_that_the_recorded_agent_looked_up_may_not_be_made_up():
    case = case_of(LOOK, call("mail", "ok", body="Please quote 7c1e90ab."), tools=TOOLS, effects="same")
    assert judge(case, call("mail", "ok", body="Please quote e9a07c35.")).status == "FAIL"
