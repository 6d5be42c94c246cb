"""A project with markup in every field, and every page that can be reached in it."""

import json
import re
from urllib.parse import urlsplit

import msgspec
import pytest

from relive.data.findings import Change, Finding, ReplayCheck, Step, TraceDiff
from relive.data.recording import Observation, Turn
from relive.formats.recording import Recording
from relive.server.web.addresses import Fields, url
from tests.support.browser import sign_in
from tests.support.pages import MARKUP, Document, Visitor

NAME = f"../{MARKUP}\r\n\x00é"
TEXT = f"{NAME}\ud800"
WITH_NO_DATA = {"/judges", "/judge", "/", "/sessions", "/traces", "/sets"}


def hostile_session():
    table, chat = (
        {TEXT: TEXT},
        [{"role": TEXT, "content": TEXT}, {"role": "user", "content": [TEXT], "name": TEXT}],
    )
    asking = {"role": "assistant", "content": TEXT, "tool_calls": [table]}
    observations = [
        Observation("a", "GENERATION", TEXT, "b", input=chat, output=asking, model=TEXT, usage=table),
        Observation("b", "TOOL", TEXT, "a", input=table, output=TEXT, metadata=table),
        Observation(TEXT, TEXT, TEXT, level=TEXT, error=TEXT),
    ]
    entry = dict.fromkeys(("id", "title", "path", "refValue", "refType", "type", "eventType", "reason"), TEXT)
    parts = {name: [entry, {}] for name in ("checkpoints", "files", "refs", "trajectory", "events")}
    turn = Turn("t", TEXT, TEXT, TEXT, TEXT, tags=[TEXT], metadata=table, observations=observations)
    return Recording(NAME, NAME, table, [TEXT], traces=[turn], redaction={"fields": [entry, 1]}, **parts)


def file_hostile_runs(visitor):
    def post(path, **body):
        visitor.project.api.post(path, content=json.dumps(body)).raise_for_status()

    changes = [Change(TEXT, TEXT, TEXT)]
    finding = Finding("violation", TEXT, TEXT, 10**50, 1, TEXT, TEXT, changes, TEXT, TEXT, TEXT)
    steps = TraceDiff([Step("changed", TEXT, TEXT, 1, TEXT, changes)])
    check = msgspec.to_builtins(ReplayCheck(TEXT, "FAIL", [finding], steps, TEXT, attempts=["PASS", "FAIL"]))
    results = [
        {"status": "FAIL", "check": check, "gitCommit": TEXT, "model": TEXT},
        {"status": "DRIFT", "check": TEXT, "failures": TEXT, "drift": [TEXT, None, {}], "model": [1]},
        {"status": "PASS", "check": {**check, "calls": {"$int": hex(10**5000)}, "seconds": float("nan")}},
        [TEXT],
    ]
    post("/v2/datasets", name=NAME, description=TEXT, metadata={"tools": TEXT})
    for number, metadata in enumerate(({"name": TEXT, "says": [TEXT]}, {"sourceSessionId": NAME}, TEXT)):
        item = f"{NAME}{number}"
        post("/dataset-items", datasetName=NAME, id=item, input={MARKUP: MARKUP}, metadata=metadata)
        for run, result in enumerate(results):
            about = {"runName": f"{NAME}{run}", "runDescription": TEXT, "traceId": NAME}
            post("/dataset-run-items", datasetItemId=item, metadata=result, **about)
    post("/scores", name=NAME, value=TEXT, comment=TEXT, traceId=NAME)


@pytest.fixture(scope="module")
def crawl(site):
    """A signed-in visitor, and the reply to each address that links lead to."""
    with Visitor(site.project()) as visitor:
        visitor.upload(hostile_session())
        file_hostile_runs(visitor)
        form = {"set": MARKUP, "name": NAME, "says": MARKUP}
        assert visitor.submit(url("/session/add", id=NAME), form).status_code == 303
        replies, waiting = {}, ["/sessions", url("/sessions", q=TEXT, tool=TEXT, environment=TEXT)]
        while waiting:
            if (address := waiting.pop()) not in replies:
                reply = replies[address] = visitor.get(address, follow_redirects=True)
                waiting += Document(reply.text).links() if is_page(reply) else []
        yield visitor, replies


def is_page(reply):
    return reply.headers["content-type"].startswith("text/html")


def one_of_each(replies):
    return {urlsplit(address).path: address for address in replies}


def test_every_page_renders_and_keeps_text_as_text(crawl):
    _, replies = crawl
    assert len(one_of_each(replies)) == 22
    for address, reply in replies.items():
        assert reply.status_code == 200, address
        assert "script-src 'self'" in reply.headers["content-security-policy"]
        assert reply.headers["x-content-type-options"] == "nosniff"
        if is_page(reply):
            assert Document(reply.text).is_inert, address
            assert "\x00" not in reply.text
        elif not address.startswith("/value"):
            assert re.fullmatch(r'attachment; filename="\w[\w.-]*"', reply.headers["content-disposition"])


def test_every_page_is_quiet_and_fits_a_laptop_in_chromium(crawl, page):
    visitor, replies = crawl
    sign_in(page, visitor.project)
    for address in one_of_each(replies).values():
        if is_page(replies[address]):
            page.goto(visitor.project.url + address)
            assert page.locator("intruder, [intruder]").count() == 0, address
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address


def test_another_project_sees_and_changes_none_of_it(crawl, visitor):
    _, replies = crawl
    for path, address in one_of_each(replies).items():
        if path in WITH_NO_DATA:
            assert "intruder" not in visitor.get(path).text
        else:
            assert visitor.get(address).status_code == 404, address
        if path in ("/case", "/set/settings", "/session/add"):
            assert visitor.submit(address, {"set": "a", "name": "b"}).status_code == 404
    assert visitor.submit(url("/case/archive", id=f"{NAME}0"), {}).status_code == 404


def test_no_contract_gives_a_server_error(visitor):
    deep = "x"
    for _ in range(195):
        deep = [deep]
    call = Observation("1", "TOOL", "send", input={"to": deep}, output="a" * 80)
    visitor.upload(Recording("s", traces=[Turn("t", input=deep, output=deep, observations=[call])]))
    visitor.file("/v2/datasets", name="set", metadata={"$dict": [[1, 2]]})
    visitor.file("/dataset-items", datasetName="set", id="c", input=deep, metadata={"$dict": [[1, 2]]})
    for address in ("/session?id=s", "/session/add?id=s", "/case?id=c", "/set/settings?name=set"):
        assert visitor.get(address).status_code == 200
    texts = [
        "",
        f"[tools.send]\nreturns = {'[' * 300}{']' * 300}",
        f"[tools.send]\nreturns = {'9' * 5000}",
        f"[tools.send]\nerror_when = 'a{{{'9' * 30}}}'",
        "also = [1, 2025-01-31]\nredact = ['(']",
    ]
    for number, text in enumerate(texts):
        for address in ("/session/add?id=s", "/case?id=c", "/set/settings?name=set"):
            form = {"set": "set", "name": f"n{number}", "effects": "same", "toml": text}
            assert visitor.submit(address, form).status_code < 500, (address, text)


def test_no_query_gives_a_server_error(crawl):
    visitor, replies = crawl
    shared = dict.fromkeys(("page", "turn", "cursor", "status", "from", "runs"), "") | {"time": "dates"}
    for path, address in one_of_each(replies).items():
        query = Fields.read(urlsplit(address).query.encode())
        changes = [{name: TEXT} for name in query]
        changes += [
            dict.fromkeys(shared.keys() - {"time"}, odd) for odd in (TEXT, "0", "999999999", "9" * 5000)
        ]
        for change in changes:
            assert visitor.get(url(path, **shared | query | change)).status_code < 500, (path, change)
    assert visitor.get("/sessions?q=%ff").status_code == 400
    assert "no page at this address" in visitor.get("/nothing", headers={"accept": "text/html"}).text
