import re
import shlex

import pytest
from playwright.sync_api import expect

import relive
from tests.support import commands
from tests.support.browser import quiet_page
from tests.support.server import Server

expect.set_options(timeout=30_000)

AGENTS = """
from tests.support.agents import repeating

same = repeating()
mended = repeating(lambda name, arguments: [] if name == "cancel_reservation" else [(name, arguments)])
"""


@pytest.fixture
def first_start(tmp_path):
    with Server(tmp_path / "server", keys=None) as running:
        yield running


def test_from_the_first_start_to_a_failed_run_and_its_cure(browser, first_start, shared_data, tmp_path):
    server = first_start
    (tmp_path / "app.py").write_text(AGENTS)

    with quiet_page(browser) as page:
        page.goto(re.search(r"http://\S+/sign-in\S+", server.output)[0])
        expect(page.get_by_role("heading", name="Send your first session")).to_be_visible()
        expect(page.locator("pre").first).to_contain_text(f"RELIVE_HOST={server.url}")
        assert server.keys[1] not in page.content()

        assert (
            commands.relive("push", shared_data / "airline/conversations.jsonl", env=server.env).returncode
            == 0
        )
        page.get_by_role("button", name="Sign out").click()
        page.goto(f"{server.url}/sessions?tool=cancel_reservation")
        page.get_by_label("Public key").fill(server.keys[0])
        page.get_by_label("Secret key").fill(server.keys[1])
        page.keyboard.press("Enter")
        expect(page.get_by_label("Tool name")).to_have_value("cancel_reservation")
        first = page.locator("tbody a").first
        session_id = first.inner_text()
        first.click()

        call = page.locator("details.call", has_text="cancel_reservation").first
        expect(call.get_by_role("heading", name="Answer")).to_be_hidden()
        call.locator("summary").press("Enter")
        expect(call.locator("pre").last).to_contain_text('"status": "cancelled"')
        with page.expect_download() as download:
            page.get_by_label("Download as a fixture").click()
        assert download.value.suggested_filename == f"{session_id}.recording.json"
        assert relive.load_fixture(download.value.path()).session_id == session_id

        page.get_by_role("link", name="Add to scenario set").click()
        page.get_by_label("Rule for cancel_reservation").get_by_label("Must not call").check()
        page.get_by_role("button", name="Add case").click()
        command = page.locator("pre", has_text="relive run").inner_text()

        def run(agent):
            arguments = shlex.split(command.replace("MODULE:FUNCTION", f"app:{agent}"))[1:]
            return commands.relive(*arguments, "--run-name", agent, cwd=tmp_path, env=server.env)

        assert run("same").returncode == 1
        page.get_by_role("link", name="look again").click()
        page.get_by_role("link", name="same", exact=True).click()
        expect(page.locator("h1")).to_have_text(f"FAIL{session_id}")
        expect(page.locator(".finding").first).to_contain_text("which must_not_call forbids")
        expect(page.locator(".calls .replayed", has_text="cancel_reservation").first).to_be_visible()

        # The recording has no answer for what it reads without the cancellation.
        assert run("mended").returncode == 3
        page.get_by_role("link", name="regressions").click()
        expect(page.locator(".chart a")).to_have_count(2)
        expect(page.get_by_label("FAIL in same")).to_have_text("✕")
        page.get_by_role("link", name="Compare runs").click()
        expect(page.locator("tbody tr")).to_contain_text([session_id])
        expect(page.locator("tbody .badge")).to_have_text(["FAIL", "DRIFT"])

        def background():
            return page.evaluate("getComputedStyle(document.body).backgroundColor")

        light = background()
        page.get_by_label("Switch between light and dark").press("Enter")
        page.reload()
        assert background() != light
