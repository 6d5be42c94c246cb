"""The system's Chromium, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def chromium():
    """Playwright keeps an event loop running in this thread, so hold it for no longer than a module."""
    if (program := find_chromium()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@contextmanager
def quiet_page(browser, **options):
    """A page at laptop width, which must end with no error in its console."""
    with browser.new_context(viewport={"width": 1280, "height": 800}, **options) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        assert errors == []


def sign_in(page, project):
    page.goto(project.url)
    page.get_by_label("Public key").fill(project.keys[0])
    page.get_by_label("Secret key").fill(project.keys[1])
    page.keyboard.press("Enter")
    page.wait_for_url("**/sessions")
