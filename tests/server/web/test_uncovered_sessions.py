import pytest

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
