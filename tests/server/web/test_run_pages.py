"""What the pages say of runs: their status, causes, flakiness and differences."""

from contextlib import closing

import pytest
from sqlalchemy import insert, select

import relive
from relive.data.recording import Turn
from relive.formats.recording import Recording
from relive.reports import html
from relive.server.store import schema
from relive.server.store.results import summary_of
from tests.support.pages import Document
from tests.support.runs import FOLLOWS, GUESSED, LEAKED, OVERPAID, RENAMED, FiledSet, check_of
from tests.support.server import free_port

ON_SQLITE = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


def cases_in(document):
    return [link.rpartition("case=")[2] for link in document.links("/result?")]


def test_an_unfinished_run_is_incomplete_wherever_it_is_shown(visitor):
    filed = FiledSet(visitor.project, "a", "b")
    filed.run("r", gitCommit="c1")
    filed.run("between", gitCommit="c1")
    filed.start("r", gitCommit="c2")("a")
    for address in (
        "/sets",
        "/set?name=set",
        "/run?set=set&name=r",
        "/result?set=set&run=r&case=a",
        "/compare?set=set&before=r&after=r",
    ):
        assert "INCOMPLETE" in visitor.read(address).text, address
    assert "INCOMPLETE set" in Document(visitor.get("/run/report?set=set&name=r").text).text
    run = visitor.read("/run", set="set", name="r")
    assert "Not run b" in run.text and "also used at c1" in run.text and cases_in(run) == ["a"]
    assert "does not count" in visitor.read("/result", set="set", run="r", case="b").text


def test_a_filtered_run_is_labelled_and_never_stands_for_its_set(visitor):
    filed = FiledSet(visitor.project, "a", "b")
    filed.start("early", ["a"], filter="-k a")("a")
    assert "PASS" not in visitor.read("/sets").text
    filed.run("whole", {"b": check_of(OVERPAID)})
    filed.start("quick", ["a"], filter="-k a")("a")
    assert "FAIL whole" in visitor.read("/sets").text
    page = visitor.read("/set", name="set").text
    assert "FAIL set" in page and "PASS quick Filtered" in page
    assert "Filtered by -k a" in visitor.read("/run", set="set", name="quick").text
    assert "Filtered by -k a" in Document(visitor.get("/run/report?set=set&name=quick").text).text


@ON_SQLITE
def test_root_causes_rank_first_and_each_leads_to_its_cases(visitor):
    drifted = dict.fromkeys(("d1", "d2", "d3"), check_of(FOLLOWS, RENAMED, GUESSED))
    checks = drifted | dict.fromkeys(("f1", "f2"), check_of(OVERPAID)) | {"p": check_of(GUESSED)}
    FiledSet(visitor.project, *checks).run("r", checks)
    run = visitor.read("/run", set="set", name="r")
    rows = [f"{OVERPAID.cause} 2", f"{RENAMED.cause} 3", f"{FOLLOWS.cause} 3", f"{GUESSED.cause} 4"]
    assert sorted(rows, key=run.text.index) == rows
    found = [cases_in(visitor.read(link)) for link in run.links("/run?") if "cause=" in link]
    assert found == [["f1", "f2"], [*drifted], [*drifted], [*drifted, "p"]]
    assert cases_in(visitor.read("/run", set="set", name="r", q=" LIKE  fetch ")) == [*drifted]
    assert cases_in(visitor.read("/run", set="set", name="r", status="PASS")) == ["p"]


@ON_SQLITE
def test_flaky_is_different_verdicts_from_the_same_code(visitor):
    filed = FiledSet(visitor.project, "steady", "renamed", "lucky", "wobbly", "broken")
    broken, lucky = check_of(OVERPAID), check_of(attempts=["PASS", "FAIL", "PASS"])
    filed.run("r1", code="1")
    filed.run("r2", {"renamed": check_of(RENAMED), "broken": check_of(RENAMED)}, code="2")
    filed.run("r3", {"broken": broken, "wobbly": broken}, code="3")
    filed.run("r4", {"broken": broken, "lucky": lucky}, code="3")
    grid = "broken ✓ ≈ ✕ ✕ wobbly Flaky ✓ ✓ ✕ ✓ lucky Flaky ✓ ✓ ✓ ✓ renamed ✓ ≈ ✓ ✓ steady ✓ ✓ ✓ ✓"
    assert grid in visitor.read("/set", name="set").text
    assert set(cases_in(visitor.read("/set", name="set", show="Flaky"))) == {"lucky", "wobbly"}
    assert cases_in(visitor.read("/run", set="set", name="r4", status="Flaky")) == ["lucky"]


@ON_SQLITE
def test_a_comparison_shows_changed_reasons_scores_and_what_did_not_run(visitor):
    filed = FiledSet(visitor.project, "same", "skipped", "mended", "other", "broken")
    overpaid = check_of(OVERPAID)
    filed.run("r1", {"same": overpaid, "mended": overpaid, "other": check_of(OVERPAID, scores={"tone": 0.9})})
    file = filed.start("r2")
    file("same", overpaid), file("mended"), file("broken", overpaid)
    file("other", check_of(LEAKED, scores={"tone": 0.25}))
    text = visitor.read("/compare", set="set", before="r1", after="r2").text
    rows = [
        "1 case did not run in r2",
        "Mean tone 0.9 → 0.25",
        "broken refund paid 4000 Newly failing PASS FAIL",
        "other Gained: a reply says 'secret' Lost: refund paid 4000 tone: 0.9 → 0.25 Another reason",
        "mended Before: refund paid 4000 Fixed FAIL PASS",
        "skipped Not in this run PASS Not run",
        "same refund paid 4000 Unchanged FAIL FAIL",
    ]
    assert sorted(rows, key=text.index) == rows


def test_the_run_before_is_the_last_finished_one_and_flaky_cases_are_marked(visitor):
    filed = FiledSet(visitor.project, "broken", "wobbly", "worse")
    overpaid = check_of(OVERPAID)
    filed.run("green", {"worse": overpaid}, gitCommit="c1", code="1")
    filed.start("cancelled", gitCommit="c2", code="2")("wobbly")
    checks = {"broken": overpaid, "wobbly": overpaid, "worse": check_of(OVERPAID, LEAKED)}
    filed.run("red", checks, gitCommit="c2", code="2")
    (link,) = visitor.read("/run", set="set", name="red").links("/compare")
    assert "before=green" in link and visitor.read("/set", name="set").links("/compare") == [link]
    text = visitor.read(link).text
    assert "Newly failing 2" in text and "Commit c1 → c2" in text
    assert "worse Gained: a reply says 'secret' Another reason" in text
    assert "wobbly refund paid 4000 Newly failing PASS FAIL Flaky" in text
    assert set(cases_in(visitor.read(f"{link}&change=Flaky"))) == {"wobbly"}


@ON_SQLITE
def test_the_banner_names_the_judges_outage(visitor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visitor.upload(Recording("s", traces=[Turn("t", input="Hi", output="Hello.")]))
    visitor.file("/v2/datasets", name="set")
    visitor.file(
        "/dataset-items", datasetName="set", metadata={"sourceSessionId": "s", "judge": ["It greets."]}
    )
    down = {"llm": "judge", "llm_url": f"http://127.0.0.1:{free_port()}/v1"}
    report = relive.suite("set", **visitor.project.connection).run(lambda prompt: "Hi.", run_name="r", **down)
    for page in (visitor.read("/run", set="set", name="r"), Document(html.render(report))):
        assert "1 case could not be fully tested: the judge gave no verdict: no answer from" in page.text
        assert "agent asked" not in page.text


@ON_SQLITE
def test_results_of_other_clients_show_their_text_or_their_scores(visitor):
    filed = FiledSet(visitor.project, "a")
    metadata = {"status": "FAIL", "failures": ["refund was never called"]}
    filed.post("/dataset-run-items", runName="gateway", datasetItemId="a", metadata=metadata)
    assert "refund was never called" in visitor.read("/result", set="set", run="gateway", case="a").text
    assert "0 passed, 1 failed, 0 drifted" in visitor.get("/run/report?set=set&name=gateway").text

    filed.post("/dataset-run-items", runName="langfuse", datasetItemId="a", traceId="judged")
    filed.post("/scores", name="accuracy", value=0.25, traceId="judged")
    assert "accuracy 0.25" in visitor.read("/result", set="set", run="langfuse", case="a").text
    assert "No verdict langfuse" in visitor.read("/run", set="set", name="langfuse").text
    assert visitor.get("/run/report?set=set&name=langfuse").status_code == 400


def test_a_run_of_5000_cases(site, visitor):
    """The rows between the first and the last are written in bulk, since filing each takes requests."""
    filed, names = FiledSet(visitor.project), [f"c{number:04}" for number in range(5000)]
    times = {"created_at": 1, "updated_at": 1}

    def add_cases(connection):
        held = connection.execute(select(schema.sets).where(schema.sets.c.id == filed.id)).one()
        place = {"project": held.project, "dataset": held.pk, "status": "ACTIVE", **times}
        connection.execute(insert(schema.items), [{"id": name, **place} for name in names])

    def add_results(connection):
        run = select(schema.runs.c.pk).join(schema.sets).where(schema.sets.c.id == filed.id)
        run, planned = connection.scalar(run), schema.planned_items
        items = connection.scalars(select(planned.c.item).where(planned.c.run == run).order_by("item")).all()
        result = {"run": run, "status": "DRIFT", "summary": summary_of(check_of(RENAMED)), **times}
        connection.execute(insert(schema.run_items), [{"id": "", "item": pk, **result} for pk in items[:-1]])
        connection.execute(
            planned.update().where(planned.c.run == run, planned.c.item < items[-1]).values(done=True)
        )

    with closing(site.open_database()) as database:
        database.write(add_cases)
        file = filed.start("big", names)
        database.write(add_results)
    assert "INCOMPLETE big" in visitor.read("/sets").text
    file(names[-1], check_of(OVERPAID))
    run = visitor.read("/run", set="set", name="big")
    assert f"{RENAMED.cause} 4,999 cases" in run.text and cases_in(run)[0] == "c4999"
    assert cases_in(visitor.read("/set", name="set"))[0] == "c4999"
    assert "Unchanged 5,000" in visitor.read("/compare", set="set", before="big", after="big").text
    assert [filed.state("big")[key] for key in ("status", "planned", "notRun")] == ["FAIL", 5000, 0]
