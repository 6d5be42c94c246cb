import pytest
from playwright.sync_api import expect

import relive
from relive.authoring.case_file import EXEMPTION
from tests.support.accepting import command
from tests.support.agents import repeating
from tests.support.browser import sign_in
from tests.support.chat_logs import read_one
from tests.support.library import lookup, renewal, run, session, waiver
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


def ticked(visitor):
    elements = visitor.read("/sessions", uncovered="loans").elements
    return [each["value"] for _, each in elements if each.get("type") == "checkbox"]


def test_no_page_claims_anything_from_its_address(visitor, upload):
    upload(waiver(1))
    done = visitor.submit("/sessions?uncovered=loans", {"session0": "waiver-1"}).headers["location"]
    assert "Added 1 case" in visitor.read(done).text
    again = visitor.submit(done, {"session0": "waiver-1"}).headers["location"]
    assert "Added 0 cases" in visitor.read(again).text
    case = relive.suite("loans", **visitor.project.connection)[0].task.id
    for address in (
        "/sessions?uncovered=loans&added=5",
        done.replace("added=1", "added=5"),
        f"/case?id={case}&done=added&weak=yes",
        "/set/settings?name=loans&done=saved",
    ):
        assert not [each for _, each in visitor.read(address).elements if "notice" in each.get("class", "")]


def test_a_session_that_sets_no_example_is_left_out_with_the_reason(
    visitor, upload, page, tmp_path, monkeypatch
):
    for name, value in visitor.project.env.items():
        monkeypatch.setenv(name, value)
    upload(
        *(
            session(name, name, ("get_rules", {}, "none"), (f"cancel_{name}", {}, "ok"))
            for name in ("bad", "fine", "wrong")
        )
    )
    lost = read_one(tmp_path, session("lost", "Please.", ("cancel_lost", {}, "ok")))
    lost.tool_calls()[0].captured = False
    visitor.upload(lost)
    visitor.submit("/session/label?id=bad", {"label": "bad"})
    visitor.submit("/session/add?id=wrong", {"set": "bugs", "name": "bug", "rule:cancel_wrong": "forbid"})
    assert (
        ticked(visitor) == ["fine"]
        and "the bad case bug" in visitor.read("/sessions", uncovered="loans").text
    )
    for reply in ("No.", "Sorry, no."):
        agent = lambda prompt, tools: tools["get_rules"]() and reply  # noqa: B023, E731
        assert "Accepted 1 case" in command("accept", "bugs", "-y", agent=agent).output
    visitor.file("/v2/datasets", name="empty")

    sign_in(page, visitor.project)
    page.goto(f"{visitor.project.url}/sessions?uncovered=empty")
    expect(page.get_by_role("checkbox")).to_have_count(2)
    reasons = {"It is labelled Bad": 1, "not captured": 1, "once it is mended": 1}
    for reason, times in reasons.items():
        expect(page.get_by_text(reason)).to_have_count(times)
    page.goto(f"{page.url}&environment=gateway-replay")
    expect(page.get_by_text("It is a replay")).to_have_count(2)
    expect(page.get_by_role("checkbox")).to_have_count(0)
    visitor.submit("/session/label?id=fine", {"label": "bad"})
    assert "labelled Bad" in visitor.submit("/sessions?uncovered=empty", {"session0": "fine"}).text


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_added_conversations_pass_the_unchanged_agent(visitor, shared_data, tmp_path, page):
    lines = (shared_data / "airline" / "conversations.jsonl").read_text().splitlines(keepends=True)
    for name, part in (("first", lines[:20]), ("later", lines[20:60])):
        (tmp_path / f"{name}.jsonl").write_text("".join(part))
    run("pin", tmp_path / "first.jsonl", "--to", tmp_path / "loans")
    assert run("push", tmp_path / "loans", tmp_path / "later.jsonl", env=visitor.project.env).exit_code == 0
    sign_in(page, visitor.project)
    page.goto(f"{visitor.project.url}/sessions?uncovered=loans")
    page.get_by_role("button", name="Add the ticked sessions").click()
    expect(page.get_by_role("status")).to_have_text("Added 5 cases to loans.")
    added = list(relive.suite("loans", **visitor.project.connection))[20:]
    assert [case.run(repeating()).status for case in added] == ["PASS"] * 5


def test_an_added_session_is_exempt_from_the_learned_rules_that_it_breaks(visitor, upload):
    settings = {"neverSays": ["Done"], "tools": {"cancel_fine": {"writes": True, "after": ["check_card"]}}}
    visitor.file("/v2/datasets", name="loans", metadata=settings)
    upload(waiver(1), waiver(2))
    done = visitor.submit("/sessions?uncovered=loans", {"session0": "waiver-1"}).headers["location"]
    assert "waiver-1 does not pass its own case: a reply says" in visitor.read(done).text
    visitor.submit("/session/add?id=waiver-2", {"set": "loans", "name": "formed", "effects": "same"})
    visitor.file("/v2/datasets", name="loans", metadata=settings | {"neverSays": []})
    for case in list(relive.suite("loans", **visitor.project.connection))[1:]:
        assert case.run(repeating()).passed and EXEMPTION in visitor.read("/case", id=case.task.id).text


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
