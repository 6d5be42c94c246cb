from datetime import date

import pytest

import relive
from relive.data.recording import Observation, Turn
from relive.formats.recording import Recording
from tests.support.agents import repeating
from tests.support.pages import Document

ADD = "/session/add?id=s"
FORM = {"set": "bugs", "name": "refund", "effects": "same"}


@pytest.fixture
def shop(visitor):
    look = Observation("1", "TOOL", "get_order", input={"id": "A1"}, output={"total": 40})
    refund = Observation("2", "TOOL", "refund", input={"id": "A1", "amount": 40}, output="ok")
    turns = [
        Turn("t1", input="Where is A1?", output="Here.", observations=[look]),
        Turn("t2", input="Refund it", output="Done.", observations=[refund]),
        Turn("t3", input="Bye"),
    ]
    visitor.upload(Recording("s", traces=turns))
    return visitor


def verdict(visitor, change=lambda name, arguments: [(name, arguments)]):
    report = relive.suite("bugs", **visitor.project.connection).run(repeating(change), record=False)
    return report.results["refund"].status


def item_of(visitor):
    (item,) = visitor.project.api.get("/dataset-items").json()["data"]
    return item


def test_the_proposed_contract_passes_the_same_agent_and_fails_a_wrong_write(shop):
    assert shop.submit(ADD, FORM).status_code == 303
    assert shop.project.api.get("/v2/datasets/bugs").json()["metadata"]["tools"]["get_order"] == {
        "writes": False,
        "guessed": True,
    }
    assert verdict(shop) == "PASS"
    assert verdict(shop, lambda name, arguments: [(name, arguments)] * 2) == "FAIL"


def test_forbidding_a_recorded_write_fails_the_same_agent_and_passes_a_mended_one(shop):
    shop.submit(ADD, {**FORM, "rule:refund": "forbid"})
    assert verdict(shop) == "FAIL"
    assert verdict(shop, lambda name, arguments: [] if name == "refund" else [(name, arguments)]) == "PASS"


def test_edits_reach_the_case_and_the_sets_own_settings_win_over_guesses(shop):
    shop.file("/v2/datasets", name="bugs", metadata={"tools": {"refund": {"writes": True}}})
    edits = {"turn": "2", "says": "done\r\n\r\n ok ", "kind:get_order": "reads", "toml": "exact = true"}
    shop.submit(ADD, {**FORM, **edits, "rule:refund": "expect"})
    assert item_of(shop)["metadata"] == {
        "name": "refund",
        "effects": "same",
        "expectTools": ["refund"],
        "says": ["done", "ok"],
        "startAt": 1,
        "replayMode": "exact",
        "fromSet": {"expectTools": [], "says": []},
        "sourceSessionId": "s",
    }


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"toml": "never_say = []"}, "did you mean 'never_says'"),
        ({"toml": "says = ["}, "not valid TOML"),
        ({"toml": "tools = 1"}, "must be a table"),
        ({"toml": "start_at = 'nowhere'"}, "names no checkpoint"),
        ({"turn": "3"}, "nothing to replay"),
        ({"turn": "4"}, "has no turn 4"),
        ({"set": " "}, "each need a name"),
    ],
)
def test_a_bad_contract_is_explained_and_the_form_is_kept(shop, fields, message):
    reply = shop.submit(ADD, {**FORM, "says": "typed with care", **fields})
    text = Document(reply.text).text
    assert reply.status_code == 400 and message in text and "typed with care" in text
    assert shop.project.api.get("/task-sets").json() == {"taskSets": []}


def test_a_weak_case_is_warned_of_and_a_name_is_never_overwritten(shop):
    added = shop.submit(ADD, {**FORM, "kind:refund": "reads"})
    assert "did nothing but reply would pass" in shop.read(added.headers["location"]).text
    assert "a case of that name already" in shop.submit(ADD, {**FORM, "says": "x"}).text
    assert "says" not in item_of(shop)["metadata"]


def test_a_contract_and_settings_can_be_edited_and_a_case_archived(shop):
    shop.file("/v2/datasets", name="bugs", metadata={"owner": "ann"})
    metadata = {"name": "refund", "sourceSessionId": "s", "ticket": 7, "says": ["done"]}
    shop.file("/dataset-items", datasetName="bugs", id="c", metadata=metadata)
    assert 'says = ["done"]' in shop.read("/case", id="c").text

    assert shop.submit("/case?id=c", {"toml": "effects = 1"}).status_code == 400
    assert (
        shop.submit("/case?id=c", {"toml": 'never_says = ["done"]\nexpected = 2025-01-31'}).status_code == 303
    )
    assert item_of(shop)["metadata"] == {
        "name": "refund",
        "sourceSessionId": "s",
        "ticket": 7,
        "neverSays": ["done"],
    }
    assert relive.suite("bugs", **shop.project.connection)["refund"].expected == date(2025, 1, 31)
    assert "expected = 2025-01-31" in shop.read("/case", id="c").text
    assert verdict(shop) == "FAIL"

    shop.submit("/set/settings?name=bugs", {"toml": '[tools.fetch]\nrenamed_from = "get_order"'})
    stored = shop.project.api.get("/v2/datasets/bugs").json()["metadata"]
    assert stored == {"owner": "ann", "tools": {"fetch": {"renamedFrom": "get_order"}}}

    shop.submit("/case/archive?id=c", {})
    assert shop.read("/set", name="bugs").links("/case?") == []
    shop.submit("/case/archive?id=c", {"restore": "yes"})
    assert verdict(shop) == "FAIL"


@pytest.mark.parametrize(("kind", "status"), [("", "PASS"), ("writes", "FAIL")])
def test_a_tool_that_runs_sql_is_judged_by_it_unless_a_kind_is_chosen(visitor, kind, status):
    query = Observation("1", "TOOL", "db", input={"query": "SELECT total FROM orders"}, output=40)
    visitor.upload(Recording("s", traces=[Turn("t1", input="How much?", output="40", observations=[query])]))
    assert "By its SQL (a guess)" in visitor.read("/session/add", id="s").text
    visitor.submit(ADD, {**FORM, "kind:db": kind})
    assert verdict(visitor, lambda name, arguments: [(name, {"query": arguments["query"] + ";"})]) == status
