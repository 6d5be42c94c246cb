"""Sign-in links and cookies run out by the clock of a real server, which the test sets forward."""

import re
import time

import httpx
import pytest
from playwright.sync_api import expect

from relive.data.recording import Turn
from relive.formats.recording import Recording
from relive.remote.connection import Connection
from relive.remote.uploads import store_session
from tests.support.server import DATABASES, Server

MINUTE, DAY = 60, 24 * 3600
WITH_CLOCK = """
import pathlib, runpy, time
now, ahead = time.time, pathlib.Path({!r})
time.time = lambda: now() + int(ahead.read_text() or 0)
runpy.run_module("relive", run_name="__main__")
"""


@pytest.mark.parametrize("database", DATABASES)
def test_a_link_lasts_15_minutes_and_a_cookie_14_days(tmp_path, browser, database):
    def set_clock(seconds):
        (tmp_path / "ahead").write_text(str(seconds))

    set_clock(0)
    program = ("-c", WITH_CLOCK.format(str(tmp_path / "ahead")))
    with Server(tmp_path, database, program=program) as server, browser.new_context() as context:
        link, page = re.search(r"http\S+/sign-in\?link=\S+", server.output)[0], context.new_page()
        store_session(Connection(**server.connection), Recording("s", traces=[Turn("t", input="Hi")]))
        set_clock(15 * MINUTE + 1)
        assert page.goto(link).status == 401 and context.cookies() == []
        expect(page.get_by_role("alert")).to_contain_text("has expired")
        set_clock(10 * MINUTE)
        page.goto(link)
        (cookie,) = context.cookies()
        assert cookie["expires"] - time.time() == pytest.approx(14 * DAY, abs=5 * MINUTE)

        set_clock(14 * DAY)
        page.goto(f"{server.url}/session?id=s")
        page.get_by_label("Note").fill("Typed before it ran out.")
        set_clock(14 * DAY + 11 * MINUTE)
        copied = httpx.get(
            f"{server.url}/sessions", cookies={cookie["name"]: cookie["value"]}, trust_env=False
        )
        assert copied.headers["location"].startswith("/sign-in")
        page.get_by_role("button", name="Bad").click()
        page.get_by_label("Public key").fill(server.keys[0])
        assert server.api.get("/scores").json()["data"] == []
        page.get_by_label("Secret key").fill(server.keys[1])
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Send it again").click()
        expect(page.locator("#label h2")).to_have_text("Labelled bad")
        expect(page.get_by_label("Note")).to_have_value("Typed before it ran out.")
