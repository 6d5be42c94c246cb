"""A case's recording changes when someone changes it, and at no other time."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event

import pytest

from relive import ReplaySuite, load_session, suite
from relive.server.store.retention import remove_expired
from relive.suites.scenario_sets import load_scenario_set
from tests.remote.shop import agent, make_set, session
from tests.remote.test_sync import web  # noqa: F401
from tests.support.accepting import MESSAGES, PROMPT, Desk, Hotel, command, connected, contents
from tests.support.otlp_requests import ids, send, span, stored_text, trace_id
from tests.support.scripted_model import ScriptedModel
from tests.support.server import ON_SQLITE

# ruff: noqa: F811


def turn(number, order="A1"):
    """The spans of one turn of the session `s`."""
    at, answer = number * 10**9, {"id": order, "total": 40}
    return [
        span(number, 1, at=at, session="s", input=f"look {order}", output=f"look {order}: 40"),
        span(number, 2, 1, at=at, name="get_order", type="TOOL", input={"order_id": order}, output=answer),
    ]


def prompts(name="shop"):
    return [case.prompts for case in ReplaySuite.from_task_set(name)]


def test_a_pushed_case_keeps_its_recording_until_it_is_pinned_again(project, cli):
    send(project.api, *turn(1))
    cli("pin", "s", "--to", "shop")
    cli("push", "shop")
    recording = Path("shop/s.recording.json").read_bytes()
    send(project.api, *turn(1))
    assert ids(project.api, "/sessions") == ["s"]
    for number in (2, 3):
        send(project.api, *turn(number, "B2"))
        assert prompts() == [["look A1"]] and len(load_session("s").traces) == number
    for arguments in (("push",), ("snapshot", "shop", "--to")):
        assert "warning" not in cli(*arguments, "shop").output
    assert Path("shop/s.recording.json").read_bytes() == recording and len(ids(project.api, "/sessions")) == 2
    for number in (4, 5):
        send(project.api, *turn(number))
        cli("pin", "s", "--to", "shop")
        assert "1 changed" in cli("push", "shop").output
        assert len(prompts()[0]) == number


@ON_SQLITE
def test_an_upload_that_gets_spans_or_is_replaced_changes_no_case(project):
    for name in ("s", "t"):
        session(name, "look A1", "look B2", upload=True)
    second = project.api.get("/sessions/t").json()["traces"][1]["id"]
    tasks = {"a": {"metadata": {"sourceSessionId": "s", "also": ["t"]}}, "b": {"sourceTraceId": second}}
    make_set(project, "shop", tasks)
    send(project.api, *turn(1, "C3"))
    project.api.put("/sessions/t/recording", json=session("t", "look D4").to_dict()).raise_for_status()
    assert prompts() == [["look A1", "look B2"], ["look B2"]]
    assert "look B2" in load_session(suite("shop")["a"].task.metadata["also"][0]).user_messages()
    assert ids(project.api, "/dataset-items", sourceTraceId=second) == ["b"]


@pytest.mark.parametrize("place", [None, "defaults"])
def test_the_sets_own_also_is_as_fixed_as_a_cases(project, place):
    send(project.api, *turn(1))
    for name in "tuv":
        put(project, name, f"look {name}")
    settings = {"also": ["s", "t", "u"]}
    make_set(
        project,
        "shop",
        {"a": {"metadata": {"sourceSessionId": "v"}}},
        {place: settings} if place else settings,
    )
    send(project.api, *turn(2, "B2"))
    put(project, "t", "look D4")
    project.api.delete("/sessions/u").raise_for_status()
    put(project, "u", "look E5")
    (case,) = load_scenario_set("shop")[1]
    assert [each.user_messages() for each in case.read().also] == [["look A1"], ["look t"]]


@ON_SQLITE
def test_a_case_that_came_before_its_turn_gets_the_whole_turn_and_no_more(project):
    make_set(project, "shop", {"a": {"sourceTraceId": trace_id(1)}})
    root, call = turn(1)
    for spans in ([root], [call], turn(2, "B2")):
        send(project.api, *spans)
    assert prompts() == [["look A1"]] and len(suite("shop")["a"].recording().tool_calls()) == 1


@pytest.mark.parametrize("turns_between", [0, 1])
def test_a_secret_that_a_later_turn_names_is_masked_in_the_copy_too(project, server, turns_between):
    secret = f"plum{turns_between}x48151623"
    send(project.api, *turn(1, secret))
    make_set(project, "shop", {"a": {"metadata": {"sourceSessionId": "s"}}})
    for _ in range(turns_between):
        send(project.api, *turn(2))
    naming = span(3, 2, 1, at=3 * 10**9, name="sign_in", type="TOOL", input={"password": secret})
    send(project.api, turn(3)[0], naming)
    ((prompt,),) = prompts()
    assert prompt.startswith("look [REDACTED") and secret not in stored_text(server)


@ON_SQLITE
def test_an_earlier_result_leads_to_the_recording_that_it_ran_against(project, web):
    send(project.api, *turn(1))
    make_set(project, "shop", {"a": {"metadata": {"sourceSessionId": "s", "says": ["40"]}}})
    suite("shop").run(agent, run_name="r")
    send(project.api, *turn(2, "B2"))
    pages = [
        web.read(link).text
        for link in web.read("/result", set="shop", run="r", case="a").links("/session?id=s")
    ]
    assert pages and not any("B2" in text for text in pages)


def put(project, name, *messages):
    project.api.put(f"/sessions/{name}/recording", json=session(name, *messages).to_dict()).raise_for_status()


def recorded_for(web, case):
    links = web.read("/result", set="shop", run="r", case=case).links("/session?id=s")
    return " ".join(web.read(link).text for link in links)


@pytest.mark.parametrize(("by", "has_record"), [("upload", True), ("spans", False), ("nothing", True)])
def test_a_deleted_recording_is_never_replaced_and_a_push_mends_it(project, web, cli, by, has_record):
    order = f"gone{by}7"
    send(project.api, *turn(1, order))
    cli("pin", "s", "--to", "shop")
    cli("push", "shop")
    recording = Path("shop/s.recording.json").read_bytes()
    (case,) = cases = ReplaySuite.from_task_set("shop")
    cases.run(agent, run_name="r")
    project.api.delete("/sessions/s").raise_for_status()
    assert ids(project.api, "/sessions") == []
    if by == "upload":
        put(project, "s", "look B2")
    elif by == "spans":
        send(project.api, *turn(1, "B2"))
    assert ReplaySuite.from_task_set("shop").run(agent, record=False).drifted == 1
    assert not recorded_for(web, case.id)
    command("snapshot", "shop", "--to", "shop")
    assert Path("shop/s.recording.json").read_bytes() == recording
    if not has_record:
        Path("shop/.relive-sync.json").unlink()
    cli("push", "shop")
    assert prompts() == [[f"look {order}"]] and order in recorded_for(web, case.id)


def test_no_kind_of_link_takes_what_comes_under_a_deleted_id(project, web):
    send(project.api, *turn(1))
    put(project, "t", "look C3")
    tasks = {
        "trace": {"sourceTraceId": trace_id(1)},
        "foreign": {"sourceTraceId": trace_id(1), "metadata": "no table"},
        "pool": {"metadata": {"sourceSessionId": "t", "also": ["s"]}},
        "moved": {"metadata": {"sourceSessionId": "s", "says": ["40"]}},
    }
    make_set(project, "shop", tasks)
    suite("shop").run(agent, run_name="r")
    make_set(project, "shop", {"moved": {"metadata": {"sourceSessionId": "t"}}})
    project.api.delete("/sessions/s").raise_for_status()
    send(project.api, *turn(1, "B2"))
    read = {case.id: case.read() for case in load_scenario_set("shop")[1]}
    assert (read["trace"].own, read["foreign"].own, list(read["pool"].also)) == (None, None, [])
    assert not recorded_for(web, "moved")


def test_an_upload_of_the_same_content_does_not_open_a_case_to_the_next(project):
    put(project, "s", "look A1")
    make_set(project, "shop", {"a": {"metadata": {"sourceSessionId": "s"}}})
    for message in ("look A1", "look B2"):
        put(project, "s", message)
    assert prompts() == [["look A1"]]


def labelled(project):
    return [load_session(name).user_messages() for name in ids(project.api, "/sessions", label="good")]


@pytest.mark.parametrize("by", ["upload", "spans"])
def test_a_label_stays_with_what_was_read_through_uploads(project, by):
    if by == "upload":
        put(project, "s", "look A1", "look B2")
    else:
        send(project.api, *turn(1), *turn(2, "B2"))
    document = project.api.get("/sessions/s/recording").json()
    first, second = (each["id"] for each in project.api.get("/sessions/s").json()["traces"])
    for target in ({"sessionId": "s"}, {"traceId": first}, {"traceId": second}):
        project.api.post("/scores", json={"name": "label", "value": "good", **target}).raise_for_status()
    project.api.put("/sessions/s/recording", json=document).raise_for_status()
    assert ids(project.api, "/sessions") == ids(project.api, "/sessions", label="good") == ["s"]
    document["turns"][1]["input"] = "look C3"
    project.api.put("/sessions/s/recording", json=document).raise_for_status()
    assert labelled(project) == [["look A1", "look B2"]]
    assert ids(project.api, "/traces", label="good", sessionId="s") == [first]


def test_a_page_from_before_an_upload_gives_no_label(project, web):
    put(project, "s", "look A1")
    actions = (each.get("action", "") for _, each in web.read("/session", id="s").elements)
    (action,) = (each for each in actions if each.startswith("/session/label"))
    put(project, "s", "look B2")
    assert web.submit(action, {"label": "good"}).status_code == 400 and labelled(project) == []


def test_a_label_does_not_cover_later_spans_and_its_copy_is_masked(project, server, web):
    secret = "pear7x48151623"
    send(project.api, *turn(1, secret))
    web.submit("/session/label?id=s", {"label": "good"})
    send(project.api, *turn(2, "B2"))
    assert labelled(project) == [[f"look {secret}"]]
    naming = span(3, 2, 1, at=3 * 10**9, name="sign_in", type="TOOL", input={"password": secret})
    send(project.api, turn(3)[0], naming)
    assert len(labelled(project)) == 1 and secret not in stored_text(server)


def test_an_edit_and_a_new_turn_at_one_moment_both_hold(project, web):
    send(project.api, *turn(1))
    address = web.submit("/session/add?id=s", {"set": "shop", "name": "a", "says": "40"}).headers["location"]
    stale, names = web.open_editor(address), ("max_calls", "max_turns")
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(web.submit, address, stale | {"toml": f"{stale['toml']}{k} = 9"}) for k in names]
        send(project.api, *turn(2, "B2"))
    assert [job.result().status_code for job in jobs] == [303] * 2
    metadata = suite("shop")["a"].task.metadata
    assert (prompts(), metadata["maxCalls"], metadata["maxTurns"]) == ([["look A1"]], 9, 9)


def test_a_session_from_spans_is_accepted_and_retention_keeps_what_the_case_needs(project, server, web):
    send(project.api, *turn(1), *turn(2, "B2"))
    session("unused", upload=True)
    web.submit("/session/add?id=s", {"set": "shop", "name": "a", "rule:get_order": "expect"})
    for word in ("Enjoy", "Thanks"):
        done = command("accept", "shop", "-y", agent=lambda prompt: f"{agent(prompt)}. {word}.")  # noqa: B023
        assert "Accepted 1 case" in done.output
    send(project.api, *turn(3))
    with closing(server.open_database()) as database:
        remove_expired(database, 0, Event())
    (case,) = suite("shop")
    assert ids(project.api, "/sessions") == ["s"]
    assert ids(project.api, "/sessions", environment="gateway-replay") == [case.task.source_session_id]
    assert (case.prompts, case.recording().final_output()) == (["look A1", "look B2"], "look B2: 40. Thanks.")
    assert case.run(agent).passed and not case.run(lambda prompt: "No idea.").passed


@pytest.fixture
def desk():
    with ScriptedModel() as model:
        yield Desk(Hotel(), connected(model))


def test_a_set_is_accepted_through_a_real_client_and_its_folder_follows(project, web, cli, desk):
    cli("push", desk.pinned(Path("local")), "--name", "shop")
    desk.record("cleo", [each.format("B-40") for each in MESSAGES], upload=True)
    web.submit(
        "/session/add?id=cleo", {"set": "shop", "name": "cleo", "effects": "same", "never_says": "Oops"}
    )
    edited = replace(desk, prompt=f"{PROMPT} Be brief.")
    assert suite("shop").run(edited, model="recorded", record=False).passed == 0
    before = contents(Path("local"))
    assert "Accepted 4 cases" in command("accept", "shop", "-y", agent=edited).output
    assert "3 unchanged" in cli("push", "local", "--name", "shop").output and desk.hotel.ran == []
    cli("snapshot", "shop", "--to", "local")
    for source in ("shop", "local"):
        assert suite(source).run(edited, model="recorded", record=False).passed == 4
        assert not suite(source)["cleo"].run(replace(edited, closing="Oops.")).passed
    assert contents(Path("local"))["anna.case.toml"] == before["anna.case.toml"]
