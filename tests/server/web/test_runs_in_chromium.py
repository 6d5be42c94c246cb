"""From a red run to its reason, on a phone and by keyboard."""

from contextlib import closing
from threading import Event

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import relive
from relive.cli import main
from relive.data.findings import Finding
from relive.data.recording import Turn
from relive.formats.recording import Recording
from relive.reports import session_text
from relive.server.store.retention import remove_expired
from tests.remote import shop
from tests.support.browser import sign_in
from tests.support.pages import Visitor
from tests.support.runs import FULL, OVERPAID, RENAMED, FiledSet, check_of
from tests.support.server import Server

ON_SQLITE = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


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


@ON_SQLITE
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


@ON_SQLITE
def test_every_cause_leads_to_its_cases_on_the_server_and_in_the_report(visitor, page, tmp_path):
    shared = [
        Finding("violation", "changed", f"fault {number}", cause=f"cause {number}") for number in range(26)
    ]
    checks = {
        name: check_of(*shared, Finding("omission", "missing_text", name, cause=f"no reply says {name}"))
        for name in "ab"
    }
    FiledSet(visitor.project, "a", "b", "c").run("r", checks)
    (tmp_path / "r.html").write_text(visitor.get("/run/report?set=set&name=r").text)
    sign_in(page, visitor.project)
    for address, cases in (
        (f"{visitor.project.url}/run?set=set&name=r", "#cases td a"),
        ((tmp_path / "r.html").as_uri(), ".case:visible > summary strong"),
    ):
        page.goto(address)
        page.get_by_text("And 7 more causes").click()
        page.get_by_role("link", name="no reply has a text that says requires").click()
        expect(page.locator(cases)).to_have_text(["a", "b"])


def blind(prompt):
    shop.refund("A1", 30)
    return "Refunded."


def generous(prompt):
    shop.refund("A1", shop.get_order("A1")["total"] + 10)
    return "Refunded."


def test_after_an_accept_old_results_keep_their_recording_and_replays_are_marked(
    site, page, tmp_path, monkeypatch
):
    def run(agent, name):
        assert relive.suite("refunds").run(agent, run_name=name).status == "PASS"

    def accept(agent):
        arguments = ["--agent", f"{__name__}:{agent.__name__}", "--yes", "--cause", "amount"]
        done = CliRunner().invoke(main, ["accept", "refunds", *arguments], catch_exceptions=False)
        assert done.exit_code == 0, done.output

    def open_recording_of(name):
        page.goto(f"{server.url}/result?set=refunds&run={name}&case=t0")
        page.get_by_role("link", name="Recorded session").click()

    monkeypatch.chdir(tmp_path)
    with (
        Server(tmp_path / "server", "postgres" if site.db else "sqlite") as server,
        Visitor(server) as visitor,
    ):
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        shop.refunds(server, 1)
        run(shop.agent, "first")
        accept(blind)
        run(blind, "second")
        accept(generous)
        sign_in(page, server)
        expect(page.locator("tbody a")).to_have_text(["s"])
        visitor.upload(Recording("other", traces=[Turn("t", input="Hi")]))
        with closing(server.open_database()) as database:
            assert remove_expired(database, 0, Event()) == 3

        open_recording_of("first")
        expect(page.get_by_role("heading", level=1)).to_have_text("s")
        expect(page.locator(".call .tag")).to_have_count(0)
        open_recording_of("second")
        expect(page.get_by_role("heading", level=1)).to_contain_text("Replay")
        expect(page.locator(".call summary")).to_contain_text(["Kept answer", "30"])
        expect(page.locator(".call .tag")).to_have_text(["Kept answer", "Assumed answer"])
        accepted = relive.load_session(page.locator("h1 .text").inner_text())
        assert "1 tool call" in (text := session_text.render(accepted)) and "kept: " in text
        listed = shop.listed(server, "/sessions", environment="gateway-replay")
        assert {each["id"]: each["tools"] for each in listed}[accepted.session_id] == ["refund"]
        assert "Assumed answer" in visitor.read("/result", set="refunds", run="second", case="t0").text


@ON_SQLITE
def test_a_replay_that_was_accepted_in_a_folder_is_marked_once_pushed(visitor, tmp_path):
    shop.session("s").to_fixture(tmp_path / "s.recording.json")
    (tmp_path / "suite.toml").write_text('effects = "same"')
    for arguments in (["accept", "--agent", f"{__name__}:blind", "--yes", "--cause", "amount"], ["push"]):
        done = CliRunner().invoke(main, [*arguments, str(tmp_path)], env=visitor.project.env)
        assert done.exit_code == 0, done.output
    assert visitor.read("/sessions").links("/session?") == []
    assert "This is a replay" in visitor.read("/session", id="s").text
