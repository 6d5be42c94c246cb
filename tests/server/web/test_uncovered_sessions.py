import pytest
from playwright.sync_api import expect

import relive
from tests.support.browser import sign_in
from tests.support.chat_logs import read_one
from tests.support.library import lookup, renewal, session, waiver
from tests.support.pages import MARKUP


@pytest.fixture
def upload(visitor, tmp_path):
    """The project has a set `loans` with one renewal in it, and this function adds sessions."""

    def upload(*documents):
        for document in documents:
            visitor.upload(read_one(tmp_path, document))

    upload(renewal(1))
    visitor.file("/v2/datasets", name="loans")
    add_case(visitor, "renewal-1", effects="same")
    return upload


def add_case(visitor, session_id, status=None, **keys):
    metadata = {"name": session_id, "sourceSessionId": session_id, **keys}
    visitor.file("/dataset-items", datasetName="loans", metadata=metadata, status=status)


def listed(visitor, **query):
    links = visitor.read("/sessions", uncovered="loans", **query).links("/session?")
    return [link.partition("=")[2] for link in links]


def test_only_sessions_that_add_something_are_listed_the_best_first(visitor, upload):
    upload(lookup(1), waiver(1), waiver(2), renewal(2))
    assert listed(visitor) == ["waiver-2", "lookup-1", "waiver-1"]
    assert listed(visitor, tool="cancel_fine") == ["waiver-2", "waiver-1"]
    assert "Of these 5 sessions, 3 do something" in visitor.read("/sessions", uncovered="loans").text
    assert visitor.get("/sessions", params={"uncovered": "no such set"}).status_code == 404


def test_a_bad_or_archived_case_covers_nothing_and_is_not_offered_again(visitor, upload):
    upload(waiver(1), waiver(2), waiver(3))
    add_case(visitor, "waiver-3", bad=True, mustNotCall=["cancel_fine"])
    add_case(visitor, "waiver-2", status="ARCHIVED", effects="same")
    assert listed(visitor) == ["waiver-1"]


def test_a_session_that_changes_is_compared_anew(visitor, upload, tmp_path):
    upload(renewal(2))
    assert listed(visitor) == []
    changed = read_one(tmp_path, renewal(2, "Error: it is reserved")).to_dict()
    visitor.project.api.put("/sessions/renewal-2/recording", json=changed).raise_for_status()
    assert listed(visitor) == ["renewal-2"]


def test_users_text_stays_text(visitor, upload):
    upload(session(MARKUP, MARKUP, (MARKUP, {}, "ok")))
    page = visitor.read("/sessions", uncovered="loans", added=MARKUP)
    assert page.is_inert
    assert "1 does something" in page.text


def test_adding_twice_adds_once_and_a_lost_session_adds_none(visitor, upload):
    upload(waiver(1), lookup(1))
    address = "/sessions?uncovered=loans"
    assert visitor.submit(address, {"session0": "lookup-1", "session1": "gone"}).status_code == 404
    assert visitor.submit(address, {}).status_code == 400
    for _ in range(2):
        assert visitor.submit(address, {"session1": "waiver-1"}).status_code == 303
    assert [case.name for case in relive.suite("loans", **visitor.project.connection)] == [
        "renewal-1",
        "waiver-1",
    ]


def test_the_best_few_are_added_in_one_step_on_a_phone(visitor, upload, page):
    upload(waiver(2), waiver(1) | {"id": "waiver 1/ü%20"}, lookup(1), lookup(2))
    page.set_viewport_size({"width": 390, "height": 800})
    sign_in(page, visitor.project)
    page.get_by_label("Not covered by").select_option("loans")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_text("writes with cancel_fine").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("button", name="Add the ticked sessions").click()
    expect(page.get_by_role("status")).to_have_text("Added 2 cases to loans.")
    expect(page.get_by_text("none does something")).to_be_visible()
    results = (
        relive.suite("loans", **visitor.project.connection).run(lambda prompt: "No.", record=False).results
    )
    assert [results[name].status for name in ("waiver 1/ü%20", "lookup-2")] == ["FAIL", "FAIL"]
