"""Finding and reading a session, mostly in Chromium."""

import json
import re

import httpx
import pytest
from playwright.sync_api import expect

import relive
from relive.data.recording import Observation, Turn
from relive.formats.recording import Recording
from relive.reports import session_text
from relive.reports.session_steps import steps_of
from tests.support.browser import quiet_page, sign_in
from tests.support.otlp_requests import ok, send, span, trace_id
from tests.support.proxies import https_proxy
from tests.support.server import Project

expect.set_options(timeout=30_000)

pytestmark = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


def says(text, **more):
    return Observation(text, "GENERATION", output={"role": "assistant", "content": text}, **more)


def support_chat():
    photo = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    asked = {"role": "user", "content": [{"type": "text", "text": "It came like this"}, photo]}
    steps = [
        says("Let me look"),
        Observation("1", "TOOL", "find_order", input={"user": "mina"}, output={"code": "QX7R2M"}),
        says("A summary for the tool", parent_id="1"),
        says("I will refund it"),
        Observation("2", "TOOL", "refund", input={"amount": 40}, output="Error: the card has expired"),
    ]
    turns = [Turn("a", input="Hello", output="Hi"), Turn("b", None, [asked], "I will refund it")]
    turns[1].observations = steps
    return Recording("support/" + "long-name-" * 6, "production", traces=turns)


def test_a_search_is_marked_in_the_list_and_in_its_call_all_by_keyboard(visitor, page):
    visitor.upload(support_chat())
    sign_in(page, visitor.project)
    page.keyboard.press("/")
    page.keyboard.type("qx7r2m hello\n")
    expect(page.locator("tbody mark")).to_have_text(["Hello", "QX7R2M"])
    page.get_by_role("searchbox").fill("qx7r2m mina")
    page.keyboard.press("Enter")
    expect(page.locator("tbody mark")).to_have_text(["mina", "QX7R2M"])
    for _ in range(25):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Found in turn 2":
            break
    page.keyboard.press("Enter")
    expect(page.locator(".turn:target .call[open] pre mark")).to_have_text(["mina", "QX7R2M"])


def test_the_page_and_show_have_each_message_once_the_image_and_the_failure(visitor, page):
    visitor.upload(chat := support_chat())
    sign_in(page, visitor.project)
    page.locator("tbody a").click()
    said = ["Hello", "Hi", "It came like this [image]", "Let me look", "I will refund it"]
    expect(page.locator(".said > div")).to_have_text(said)
    expect(page.locator(".call.FAIL b")).to_have_text(["refund"])
    expect(page.locator("h1 .tag")).to_have_text("1 error")
    text = session_text.render(chat)
    assert re.findall(r"^  (?:user |agent)  (.*)", text, re.MULTILINE) == said
    assert "failed -> Error: the card has expired" in text


def test_no_message_of_a_real_conversation_is_dropped_or_repeated(site, shared_data):
    file = shared_data / "airline/conversations.jsonl"
    lines = file.read_text(encoding="utf-8").splitlines()
    for line, recording in zip(lines, relive.import_sessions(file), strict=True):
        replies = (each["content"] for each in json.loads(line)["messages"] if each["role"] == "assistant")
        steps = (step for turn in recording.traces for step in steps_of(turn))
        shown = [step.content for step in steps if step.kind == "agent"]
        assert shown == [text.strip() for text in replies if text]


def test_calls_with_no_span_around_them_are_one_turn_everywhere(visitor):
    user = {"role": "user", "content": "Refund A1"}
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"id": "A1"}'}}
    asking = {"role": "assistant", "content": None, "tool_calls": [call]}
    answer = {"role": "tool", "tool_call_id": "c", "content": "Error: too late"}
    reply = {"role": "assistant", "content": "Sorry, pumpkin"}
    tool = {"name": "refund", "input": {"id": "A1"}, "output": answer["content"]}
    api = visitor.project.api
    send(api, span(1, 1, session="s", type="generation", input=[user], output=asking))
    send(api, span(2, 2, session="s", at=5, type="tool", **tool))
    send(api, span(3, 3, session="s", at=9, type="generation", input=[user, asking, answer], output=reply))
    assert visitor.get("/session?id=s").text.count('<details class="call') == 1
    (listed,) = ok(api.get("/sessions"))["data"]
    assert (listed["traceCount"], listed["errorCount"]) == (1, 1)
    assert "Found in turn 1" in visitor.read("/sessions", q="pumpkin").text
    assert "too late" in visitor.read(*visitor.read("/session", id="s").links("/observation?")).text
    assert "Refund A1" in visitor.read("/trace", id=trace_id(3)).text


def test_a_long_turn_shows_its_calls_and_never_hides_a_failure(visitor):
    noise = [Observation(f"s{n}", "SPAN") for n in range(100)]
    calls = [Observation(f"c{n}", "TOOL", f"step_{n}_", input={}, output="ok") for n in range(300)]
    calls[250].output = {"error": "locked"}
    visitor.upload(Recording("s", traces=[Turn("t", None, "Go", "All done", observations=noise + calls)]))
    text = visitor.read("/session", id="s").text
    for shown in ("step_0_", "step_150_", "step_250_", "All done", "99 more steps"):
        assert shown in text


@pytest.mark.parametrize("width", [960, 390])
def test_nothing_scrolls_sideways_in_a_narrow_window(visitor, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    sign_in(page, visitor.project)
    expect(page.locator("pre").last).to_contain_text("OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
    visitor.upload(support_chat())
    (session,), trace = (visitor.read(f"/{kind}s").links(f"/{kind}?") for kind in ("session", "trace"))
    views = [session.replace("?", f"{view}?") for view in ("", "/timeline", "/details")]
    overflow = "[...document.querySelectorAll('html, .card')].some((e) => e.scrollWidth > e.clientWidth)"
    for address in (*views, trace[0], *visitor.read(session).links("/observation"), "/traces", "/sessions"):
        page.goto(visitor.project.url + address)
        assert not page.evaluate(overflow), address
    assert page.locator("tbody td").first.bounding_box()["width"] > 300


def test_behind_an_https_proxy_a_link_keeps_its_anchor_and_forms_their_guards(
    visitor, site, browser, tmp_path
):
    visitor.upload(chat := support_chat())
    with https_proxy(tmp_path, site.url) as proxy, quiet_page(browser, ignore_https_errors=True) as page:
        link = proxy + visitor.read("/sessions").links("/session?")[0] + "#turn-2"
        page.goto(link)
        page.get_by_label("Public key").fill(visitor.project.keys[0])
        page.get_by_label("Secret key").fill(visitor.project.keys[1])
        page.keyboard.press("Enter")
        page.wait_for_url(link)
        (cookie,) = page.context.cookies()
        assert cookie["secure"] and cookie["httpOnly"]
        page.get_by_role("link", name="Add to scenario set").click()
        page.get_by_role("button", name="Add case").click()
        expect(page.locator("pre", has_text="RELIVE_HOST")).to_contain_text(f"RELIVE_HOST={proxy}\n")
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url(f"{proxy}/sign-in")
        assert page.context.cookies() == []

        with httpx.Client(base_url=proxy, verify=False, trust_env=False) as client:
            for origin, status in ((proxy, 303), ("https://other.invalid", 403), (site.url, 403)):
                assert (
                    client.post("/sign-in", data=visitor.keys, headers={"origin": origin}).status_code
                    == status
                )
            assert client.get(re.search(r"/sign-in\?link=\S+", site.output)[0]).status_code == 401
        with Project(proxy, visitor.project.keys).api as api:
            assert ok(api.get(f"/sessions/{chat.session_id.replace('/', '%2F')}/recording"))["turns"]
