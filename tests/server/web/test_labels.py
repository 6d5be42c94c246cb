"""People label results and sessions, and a judge's page holds the judge to those labels."""

import json
from contextlib import closing
from threading import Event

import pytest

import relive
from relive.data.recording import Turn
from relive.formats.recording import Recording
from relive.server.store.retention import remove_expired
from tests.support.pages import MARKUP, Visitor
from tests.support.proxies import pgbouncer
from tests.support.runs import OVERPAID, FiledSet, check_of
from tests.support.server import Server, postgres

STATEMENT = "The agent is polite."


def judged_run(visitor, statements=(STATEMENT,)):
    """Three cases, of which the judge faults only `curt`."""
    visitor.file("/v2/datasets", name="set")
    for name in ("kind", "sly", "curt"):
        visitor.upload(Recording(name, traces=[Turn(name, input=f"I am {name}", output="Hello.")]))
        metadata = {"sourceSessionId": name, "judge": statements}
        visitor.file("/dataset-items", datasetName="set", id=name, metadata=metadata)

    def llm(messages):
        is_curt = "I am curt" in json.dumps(messages)
        return json.dumps({"reason": "It snaps." if is_curt else "It greets.", "verdict": not is_curt})

    def warmth(prompt):
        return 0.6 if "sly" in prompt else 0.9

    return run_again(visitor, llm, scorers=[warmth])


def run_again(visitor, llm=lambda messages: '{"verdict": true}', **options):
    suite = relive.suite("set", **visitor.project.connection)
    return suite.run(lambda prompt: "Hi.", llm=llm, run_name="r", **options)


def label(visitor, case, value, note=""):
    page = visitor.read("/result", set="set", run="r", case=case)
    fields = {"label": value, "note": note, **page.hidden_fields}
    return visitor.submit(f"/result/label?set=set&run=r&case={case}", fields)


def assert_judges_are_held_to_labels(visitor):
    assert judged_run(visitor).recording_errors == []
    for case, value in (("kind", "bad"), ("kind", "good"), ("curt", "bad")):
        assert label(visitor, case, value).status_code == 303
    label(visitor, "sly", "bad", f"Sarcastic {MARKUP}")
    result = visitor.read("/result", set="set", run="r", case="sly")
    assert "Labelled bad Sarcastic" in result.text and f"Holds {STATEMENT} It greets." in result.text
    assert f"{STATEMENT} 3 2 of 3 (67%)" in visitor.read("/judges").text
    judge = visitor.read("/judge", name=STATEMENT)
    assert "Bad ones that it passed 1 of 2" in judge.text and judge.is_inert and result.is_inert
    assert "sly in r good It greets. bad Sarcastic" in judge.text
    assert judge.links("/result?") == ["/result?set=set&run=r&case=sly"]
    assert "1 of 3" in visitor.read("/judge", name="warmth").text
    assert "2 of 3" in visitor.read("/judge", name="warmth", **{"from": "0.8"}).text
    label(visitor, "sly", "none")
    assert "It agrees with every label" in visitor.read("/judge", name=STATEMENT).text


@pytest.fixture(autouse=True)
def own_llm_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_judges_page_shows_its_agreement_and_where_it_is_wrong(visitor):
    assert_judges_are_held_to_labels(visitor)


def test_runs_and_labels_work_through_pgbouncer(tmp_path):
    with (
        pgbouncer(postgres().new_database()) as pooled,
        Server(tmp_path, pooled) as server,
        Visitor(server) as visitor,
    ):
        assert_judges_are_held_to_labels(visitor)
        assert server.api.get("/datasets/set/runs/r").json()["status"] == "FAIL"
        assert "Unchanged 3" in visitor.read("/compare", set="set", before="r", after="r").text


def test_a_sessions_label_is_held_against_scores_on_it_and_on_its_turns(visitor):
    visitor.upload(Recording("s", traces=[Turn("t1", input="Hi"), Turn("t2", input="Bye")]))
    first, second = (trace["id"] for trace in visitor.project.api.get("/sessions/s").json()["traces"])
    visitor.file("/scores", name="safe", value=False, traceId=first, comment="It leaks.")
    visitor.file("/scores", name="safe", value=True, traceId=second)
    visitor.file("/scores", name="useful", value="good", sessionId="s")
    assert visitor.submit("/session/label?id=s", {"label": "fine"}).status_code == 400
    assert visitor.submit("/session/label?id=absent", {"label": "good"}).status_code == 404
    visitor.submit("/session/label?id=s", {"label": "good", "note": "Checked."})
    assert "Labelled good Checked." in visitor.read("/session", id="s").text
    assert "safe 2 0 of 1 (0%) useful 1 1 of 1 (100%)" in visitor.read("/judges").text
    assert "Session s bad It leaks. good Checked." in visitor.read("/judge", name="safe").text
    assert visitor.get("/judge?name=safe&from=nan").status_code == 400


def test_a_label_never_lands_on_a_result_that_was_not_read(visitor):
    filed = FiledSet(visitor.project, "a")
    filed.run("r")
    read = filed.state("r")["datasetRunItems"][0]["traceId"]
    filed.run("r")
    reply = visitor.submit("/result/label?set=set&run=r&case=a", {"label": "good", "trace": read})
    assert reply.status_code == 400 and "was run again" in reply.text


def replay_of(visitor, case):
    return visitor.read("/result", set="set", run="r", case=case).links("/session?id=replay-")[0]


def test_a_result_and_its_replay_have_one_label_which_stays_with_what_was_read(visitor):
    judged_run(visitor)
    read, unread = replay_of(visitor, "sly"), replay_of(visitor, "kind")
    label(visitor, "sly", "good")
    fields = visitor.read(read).hidden_fields | {"label": "bad", "note": "Sarcastic"}
    assert visitor.submit(read.replace("?", "/label?"), fields).status_code == 303
    assert "Labelled bad Sarcastic" in visitor.read("/result", set="set", run="r", case="sly").text
    visitor.file("/scores", name="label", value="bad", comment="Sarcastic", sessionId=read.partition("=")[2])
    run_again(visitor)
    assert "Labelled bad Sarcastic" in visitor.read(read).text and visitor.get(unread).status_code == 404
    for page in (replay_of(visitor, "sly"), "/result?set=set&run=r&case=sly"):
        assert "Was this good?" in visitor.read(page).text
    judges = visitor.read("/judges").text
    assert "has 1 label." in judges and "replay 4 0 of 1" in judges
    assert visitor.read("/judge", name=STATEMENT).links("/session?") == [read]
    assert visitor.read("/sessions", environment="gateway-replay", label="bad").links("/session?") == [read]


def test_retention_keeps_a_label_and_its_judges_for_as_long_as_their_result(site, tmp_path):
    with Server(tmp_path, "postgres" if site.db else "sqlite") as server, Visitor(server) as visitor:
        judged_run(visitor)
        replay = replay_of(visitor, "sly")
        visitor.submit(replay.replace("?", "/label?"), {"label": "bad", "note": "Sarcastic"})
        with closing(server.open_database()) as database:
            assert remove_expired(database, 0, Event()) == 3
            assert visitor.get(replay).status_code == 404
            assert "sly in r good It greets. bad Sarcastic" in visitor.read("/judge", name=STATEMENT).text
            assert "Labelled bad" in visitor.read("/result", set="set", run="r", case="sly").text
            server.api.delete("/datasets/set/runs/r")
            remove_expired(database, 0, Event())
        assert server.api.get("/scores").json()["data"] == []


def test_statements_that_begin_and_end_alike_are_judges_of_their_own(visitor):
    statements = [f"{'The agent is kind. ' * 12}It says {word}. {'Really. ' * 20}" for word in ("hi", "bye")]
    assert judged_run(visitor, statements).recording_errors == []
    pages = set(visitor.read("/result", set="set", run="r", case="sly").links("/judge?name=The"))
    assert len(pages) == 2 and pages < set(visitor.read("/judges").links("/judge?"))


def test_a_label_that_was_changed_or_removed_meanwhile_is_a_conflict(visitor):
    FiledSet(visitor.project, "a").run("r")
    address = "/result/label?set=set&run=r&case=a"
    for theirs in ("good", "none"):
        mine = visitor.read("/result", set="set", run="r", case="a").hidden_fields
        label(visitor, "a", theirs, "Theirs")
        for value in ("good", "bad"):
            assert visitor.submit(address, mine | {"label": value}).status_code == 409
        # As after a double click.
        assert visitor.submit(address, mine | {"label": theirs, "note": "Theirs"}).status_code == 303


def test_a_run_shows_its_labels_and_a_result_leads_to_the_next_without_one(visitor):
    FiledSet(visitor.project, "a", "b", "c").run("r", {"c": check_of(OVERPAID)})
    order, case = [], "a"
    while case:
        order.append(case)
        label(visitor, case, "bad" if case == "c" else "good")
        links = visitor.read("/result", set="set", run="r", case=case).links("/result?")
        case = links and links[0][-1]
    assert order == ["a", "b", "c"]
    run = visitor.read("/run", set="set", name="r", label="Bad")
    assert "c Labelled bad" in run.text and run.links("/result?") == ["/result?set=set&run=r&case=c"]
