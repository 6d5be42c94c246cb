import pytest
from playwright.sync_api import expect

from relive.data.findings import Change, Finding, ReplayCheck, Step, TraceDiff
from relive.data.report import ReplayReport
from relive.reports import html
from relive.reports.templating import marked
from tests.support.browser import chromium, quiet_page
from tests.support.commands import relive
from tests.support.pages import MARKUP, Document
from tests.support.runs import FULL, OVERPAID, RENAMED, check_of

SAME = Step("same", "look(id=1)", "look(id=1)", 1, "recording")


def report_of(*checks, **fields):
    return ReplayReport({check.name: check for check in checks}, **fields)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def test_the_report_of_a_run_opens_offline_and_shows_the_difference(browser, tmp_path):
    assert relive("demo", "--to", "shop", cwd=tmp_path).returncode == 0
    run = relive(
        "run", "shop", "--agent", "relive.demo.shop:agent_in_cents", "--html", "r.html", cwd=tmp_path
    )
    assert run.returncode == 1
    address, requests = (tmp_path / "r.html").as_uri(), []
    with quiet_page(browser, offline=True) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        expect(page.locator("h1")).to_contain_text("FAIL")
        recorded, replayed = page.locator("tr.changed code del"), page.locator("tr.changed code ins")
        assert (recorded.inner_text(), replayed.inner_text()) == ("amount=40", "amount=4000")
        assert recorded.bounding_box()["y"] == replayed.bounding_box()["y"]
        expect(page.locator(".fix").first).to_contain_text("mend the agent")

        page.keyboard.press("/")
        page.keyboard.type("other values")
        expect(page.locator(".case:visible > summary strong")).to_have_text(["refund-flow"])
        page.get_by_label("Verdict").select_option("PASS")
        expect(page.get_by_text("No cases to show")).to_be_visible()

        page.goto(f"{address}#case-order-status")
        page.reload()
        expect(page.get_by_text("Your kettle is shipped.")).to_be_visible()
    assert {url.partition("#")[0] for url in requests} == {address}


def test_text_in_every_field_stays_text():
    text = MARKUP + "\x00\ud800"
    changes = [Change(text, text, text)]
    finding = Finding("violation", text, text, 1, 1, text, text, changes, text, text, text)
    steps = TraceDiff([Step("changed", f"{text}({text})", text, 1, text, changes)])
    checks = (ReplayCheck(text + end, "FAIL", [finding], steps, text) for end in "ab")
    report = report_of(
        *checks, run_name=text, recording_errors=[text], suite=text, git_commit=text, model=text
    )
    document = Document(html.render(report, text).encode().decode())
    assert document.is_inert
    assert MARKUP + "\\u0000\\ud800" in document.text


def test_it_shows_shared_causes_repeats_and_the_baseline():
    renamed = Finding("drift", "unknown_tool", "fetch is new", cause="fetch looks like get")
    report = report_of(
        ReplayCheck("steady", "PASS"),
        ReplayCheck("one", "DRIFT", [renamed]),
        ReplayCheck("two", "DRIFT", [renamed], attempts=["PASS", "DRIFT", "PASS"]),
    )
    text = Document(html.render(report, "newly drifting (2): one, two")).text
    for shown in ("fetch looks like get 2 cases", "Flaky: 2 of 3 passed", "newly drifting (2): one, two"):
        assert shown in text
    assert text.index("DRIFT two") < text.index("PASS steady")


@pytest.mark.parametrize(
    ("report", "heading"),
    [
        (report_of(), "No cases Replay"),
        (report_of(ReplayCheck("a", "PASS"), unfinished=2), "INCOMPLETE Replay"),
    ],
)
def test_an_empty_or_interrupted_run_is_not_headed_as_a_pass(report, heading):
    assert heading in Document(html.render(report)).text


def test_a_large_run_keeps_every_case_and_difference_but_only_counts_matching_calls():
    steps = TraceDiff([*[SAME] * 20, Step("extra", None, "purge()", 1, "miss")])
    total = html.MOST_IN_FULL + 1
    page = html.render(report_of(*(ReplayCheck(f"c{n}", "DRIFT", [], steps) for n in range(total))))
    assert page.count("20 matching calls") == page.count("<b>purge</b>") == total
    assert "<b>look</b>" not in page


@pytest.mark.parametrize(
    ("call", "change", "marks"),
    [
        ("pay(tip=40, amount=40)", Change("amount", "40"), ["amount=40"]),
        ("pay(net_amount=40, amount=40)", Change("amount", "40"), ["amount=40"]),
        ('ship(box={"w": 2, "h": 2})', Change("box.h", "2"), ['"h": 2']),
        ('ship(stops=["A", "B"])', Change("stops[1]", '"B"'), ['"B"']),
        ('fly(legs=[{"day": 1}, {"day": 1}])', Change("legs[1].day", "1"), []),
        ("pay(amount=40)", Change("note", None, '"new"'), []),
    ],
)
def test_a_field_is_marked_only_where_its_place_is_certain(call, change, marks):
    pieces = marked(Step("changed", call, call, changes=[change]), "recorded")
    assert "".join(text for _, text in pieces) == call
    assert [text for role, text in pieces if role == "differs"] == marks


def test_links_back_and_the_filter_agree_on_a_phone(browser, tmp_path):
    checks = {
        "refund": FULL,
        "exchange": check_of(OVERPAID),
        "look up": check_of(RENAMED),
        "hello": check_of(),
    }
    (file := tmp_path / "r.html").write_text(html.render(ReplayReport(checks)), encoding="utf-8")
    with quiet_page(browser) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(file.as_uri())
        shown, box = page.locator(".case:visible > summary strong"), page.get_by_role("searchbox")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.locator("tr.changed td.replayed").bounding_box()["width"] > 300

        page.get_by_role("link", name=OVERPAID.cause).press("Enter")
        expect(shown).to_have_text(["refund", "exchange"])
        page.get_by_role("link", name="Show all").press("Enter")
        expect(shown).to_have_count(4)
        box.fill("like FETCH ")
        expect(shown).to_have_text(["look up"])

        page.evaluate("location.hash = 'case-hello'")
        expect(page.locator("#case-hello[open] > summary")).to_be_focused()
        expect(box).to_have_value("")
        for step in (page.go_back, page.reload):
            step()
            expect(box).to_have_value("like FETCH ")
            expect(shown).to_have_text(["look up"])
