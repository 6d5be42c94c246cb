"""From a red run to its reason, on a phone and by keyboard."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.runs import FULL, OVERPAID, RENAMED, FiledSet, check_of

pytestmark = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


def press(page, control):
    """Reach it with Tab alone, and press Enter."""
    for _ in range(60):
        if control.evaluate("element => element === document.activeElement"):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail("the keyboard does not reach it")


def assert_fits(page):
    assert page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('.card')]"
        ".every(each => each.scrollWidth <= each.clientWidth)"
    ), page.url


def test_a_red_run_leads_to_its_reason_and_a_label(visitor, page):
    filed = FiledSet(visitor.project, "status", "refund", "exchange")
    for number in range(1, 6):
        filed.run(f"nightly-{number}")
    filed.start("quick", ["status"], filter="-k status")("status")
    filed.run("red", {"refund": FULL, "exchange": check_of(OVERPAID), "status": check_of(RENAMED)})
    page.set_viewport_size({"width": 390, "height": 800})
    sign_in(page, visitor.project)
    page.goto(f"{visitor.project.url}/set?name=set")
    expect(page.locator(".grid thead a:visible")).to_have_text(["#4", "#5", "#6", "#7"])
    assert_fits(page)
    press(page, page.get_by_role("link", name="Open the latest run"))
    assert_fits(page)

    press(page, page.get_by_role("link", name=OVERPAID.cause))
    expect(page.locator("#cases td a")).to_have_text(["refund", "exchange"])
    press(page, page.get_by_role("link", name="refund", exact=True))
    expect(page.get_by_text(OVERPAID.message)).to_be_visible()
    assert page.locator("tr.changed td.replayed").bounding_box()["width"] > 300
    assert_fits(page)
    page.set_viewport_size({"width": 1280, "height": 800})
    recorded, replayed = (
        page.get_by_text(text).bounding_box() for text in ("Refunded 40.", "Shall I go ahead?")
    )
    assert recorded["y"] == replayed["y"] and recorded["x"] < replayed["x"]
    page.set_viewport_size({"width": 390, "height": 800})

    page.get_by_label("Note").fill("Paid in cents")
    press(page, page.get_by_role("button", name="Bad"))
    expect(page.locator("#label h2")).to_have_text("Labelled bad")
    for address in ("/compare?set=set&before=nightly-5&after=red", "/judges"):
        page.goto(visitor.project.url + address)
        assert_fits(page)
