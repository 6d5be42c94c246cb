"""Finding a session, and labelling it while a colleague does."""

import re

from playwright.sync_api import expect

from relive.data.recording import Observation, Turn
from relive.formats.recording import Recording
from tests.support.browser import sign_in
from tests.support.otlp_requests import send, span


def test_each_match_can_be_reached(visitor, page):
    turns = [Turn(f"t{number}", input="Hello", output="Hi.") for number in range(45)]
    turns[1].input = turns[44].input = "My code is JW6LEQ"
    turns[30].output = "Well. " * 2000 + "A walnut is on its way."
    turns[44].observations = [
        Observation(str(n), "TOOL", "look", output="pecan" * (n == 230)) for n in range(240)
    ]
    visitor.upload(Recording("long", traces=turns))
    sign_in(page, visitor.project)
    page.get_by_role("searchbox").fill("#JW6LEQ, 'walnut'")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Found in turn")).to_have_text(
        ["Found in turn 2", "Found in turn 31"]
    )
    page.get_by_role("link", name="Found in turn 31").click()
    expect(page.locator("#turn-31 mark")).to_have_text("walnut")
    matches = page.get_by_label("Turns with a match").get_by_role("link")
    expect(matches).to_have_text(["2", "31", "45"])
    matches.last.click()
    expect(page.locator("#turn-45 mark")).to_have_text("JW6LEQ")
    page.goto(f"{visitor.project.url}/session?id=long&q=pecan&turn=45")
    expect(page.locator("#turn-45 mark").first).to_be_visible()


def test_the_tool_box_knows_every_tool_of_the_project(visitor):
    def offered():
        elements = visitor.read("/sessions", q="nothing").elements
        return {each["value"] for tag, each in elements if tag == "option"} & {"look", "pay", "mail"}

    for name, tool in (("a", "look"), ("b", "look"), ("c", "pay")):
        visitor.upload(Recording(name, traces=[Turn("t", observations=[Observation("1", "TOOL", tool)])]))
    send(visitor.project.api, span(1, 2, 1, name="mail", type="tool", input={}, output="sent"))
    send(visitor.project.api, span(1, 1, session="d"))
    assert offered() == {"look", "pay", "mail"}
    for name in "acd":
        visitor.project.api.delete(f"/sessions/{name}")
    assert offered() == {"look"}


def test_a_second_label_is_a_conflict_and_lists_show_the_one_that_stays(visitor, page):
    for name in ("read", "unread"):
        visitor.upload(Recording(name, traces=[Turn("t", input="Hello", output="Hi.")]))
    sign_in(page, visitor.project)
    page.get_by_role("link", name="read", exact=True).click()
    visitor.submit("/session/label?id=read", {"label": "good", "note": "It greets."})
    page.get_by_label("Note").fill("Too curt.")
    # The browser logs the status 409 as an error.
    page.route("**/session/label?*", lambda route: route.fulfill(response=route.fetch(), status=200), times=1)
    page.get_by_role("button", name="Bad").click()
    expect(page.get_by_role("row")).to_contain_text(["good It greets.", "bad Too curt."])
    assert "Labelled good It greets." in visitor.read("/session", id="read").text
    page.get_by_role("button", name="Bad").click()
    expect(page.locator("#label h2")).to_have_text("Labelled bad")
    expect(page.get_by_label("Note")).to_have_value("Too curt.")

    page.goto(f"{visitor.project.url}/sessions")
    page.get_by_label("Label", exact=True).select_option("bad")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile(r"^\s*read\s+Labelled bad")])
    assert visitor.read("/sessions", label="none").links("/session?") == ["/session?id=unread"]
    assert visitor.read("/sessions", label="good").links("/session?") == []
    assert len(visitor.read("/traces", label="bad").links("/trace?")) == 1
