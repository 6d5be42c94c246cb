import threading
import time
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import relive
from relive.cli import main
from relive.remote import connection
from tests.support.langfuse_api import PUBLIC_KEY, SECRET_KEY, MockLangfuse
from tests.support.trace_exports import CALLS, langfuse_rows


@pytest.fixture
def langfuse(monkeypatch, tmp_path):
    """Ann talks on March 1 and 5, Bob on the 3rd, and a trace with no session is from the 2nd."""
    with MockLangfuse() as server:
        server.rows += langfuse_rows("ann", "a1", 1, tags=["vip", "web"]) + langfuse_rows("ann", "a2", 5)
        server.rows += langfuse_rows("bob", "b1", 3, tags=["web"]) + langfuse_rows("", "lone", 2)
        server.pauses = []
        clock = SimpleNamespace(monotonic=time.monotonic, time=time.time, sleep=server.pauses.append)
        monkeypatch.setattr(connection, "time", clock)
        monkeypatch.chdir(tmp_path)
        values = {"BASE_URL": server.url, "HOST": "", "PUBLIC_KEY": PUBLIC_KEY, "SECRET_KEY": SECRET_KEY}
        for name, value in values.items():
            monkeypatch.setenv(f"LANGFUSE_{name}", value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def pull(*arguments, **environment):
    return CliRunner().invoke(main, ["pull", "-o", "out", *arguments], env=environment)


def turns_in(folder):
    return {it.session_id: len(it.traces) for it in map(relive.load_fixture, folder.glob("out/*"))}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--session", "ann", "--session", "bob"], {"ann": 2, "bob": 1}),
        (["--since", "2026-03-05T11:00:02+01:00"], {"ann": 2}),
        (["--since", "2026-03-02", "--until", "2026-03-04"], {"bob": 1, "lone": 1}),
        (["--tag", "web", "--tag", "vip"], {"ann": 2}),
        (["--since", "99999d", "--limit", "2"], {"ann": 2, "bob": 1}),
    ],
)
def test_sessions_come_whole(langfuse, tmp_path, arguments, expected):
    for _ in range(2):
        done = pull(*arguments)
        assert (done.exit_code, done.stderr, turns_in(tmp_path)) == (0, "", expected)
    for recorded in relive.import_sessions("out"):
        assert all(
            [(it.name, it.input, it.output) for it in turn.tool_calls] == CALLS for turn in recorded.traces
        )
    assert CliRunner().invoke(main, ["pin", "out", "--to", "suite"]).exit_code == 0


def test_a_long_answer_comes_whole_and_credentials_are_masked(langfuse, tmp_path):
    answer = "shelf " * 60 + "sk-proj-" + "Ab3" * 14
    langfuse.rows[1]["metadata"]["attributes.gen_ai.tool.call.result"] = answer
    assert pull("--session", "ann").exit_code == 0
    [path] = tmp_path.glob("out/*")
    assert relive.load_fixture(path).tool_calls()[0].output.startswith("shelf " * 60)
    assert "Ab3Ab3" not in path.read_text()


@pytest.mark.parametrize("length", [199, 200, 201])
def test_an_answer_as_long_as_a_cut_one_is_kept(langfuse, length):
    langfuse.rows[1]["metadata"]["attributes.gen_ai.tool.call.result"] = "x" * length
    assert pull("--session", "ann").exit_code == 0
    [recorded] = relive.import_sessions("out")
    assert (recorded.tool_calls()[0].output, recorded.warnings) == ("x" * length, [])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--limit", "1"], {"ann": 3}),
        (["--environment", "live"], {"ann": 1, "cy": 1}),
        (["--environment", "live", "--environment", "test", "--limit", "1"], {"ann": 1}),
        (["--environment", "live", "--session", "ann"], {"ann": 1}),
        (["--environment", "langfuse-code-eval"], {"judge": 1}),
    ],
)
def test_environments(langfuse, tmp_path, arguments, expected):
    langfuse.rows += langfuse_rows("ann", "a3", 7, environment="live")
    langfuse.rows += langfuse_rows("cy", "c1", 6, environment="live")
    langfuse.rows += langfuse_rows("ann", "rating", 8, environment="langfuse-llm-as-a-judge")
    langfuse.rows += langfuse_rows("", "judge", 9, environment="langfuse-code-eval")
    assert (pull(*arguments).exit_code, turns_in(tmp_path)) == (0, expected)


@pytest.mark.parametrize(("status", "exit_code"), [(422, 0), (500, 0), (524, 0), (400, 2)])
def test_a_failed_query_is_tried_again(langfuse, status, exit_code):
    replies = iter([None, (status, {}, {"message": "The query failed"})])
    langfuse.intercept = lambda query: next(replies, None)
    assert pull("--session", "ann").exit_code == exit_code


MEDIA = "@@@langfuseMedia:type=image/png|id=m7|source=bytes@@@"


@pytest.mark.parametrize(
    "stored", [MEDIA, f'"{MEDIA}"', f'{{"cover": "{MEDIA}"}}', "page [TRUNCATED: Field exceeded size limit]"]
)
def test_a_marker_is_no_answer_argument_or_message(langfuse, stored):
    root, first, second = langfuse.rows[:3]
    root["input"] = stored
    first["metadata"]["attributes.gen_ai.tool.call.result"] = stored
    second["metadata"]["attributes.gen_ai.tool.call.arguments"] = stored
    assert pull("--session", "ann").exit_code == 0
    [recorded] = relive.import_sessions("out")
    found, lent = recorded.tool_calls()[:2]
    assert (found.captured, found.output, lent.input) == (False, None, None)
    for words in ("answer of find_book", "arguments of lend_book", "user"):
        assert words in str(recorded.warnings)


def test_it_waits_for_as_long_as_it_is_asked_to(langfuse, tmp_path):
    replies = iter(
        [
            None,
            (429, {"Retry-After": 200}, {}),
            (429, {}, {}),
            (503, {"Retry-After": "Thu, 01 Jan 2026 00:00:00 GMT"}, {}),
        ]
    )
    langfuse.intercept = lambda query: next(replies, None)
    done = pull("--session", "ann")
    assert (done.exit_code, langfuse.pauses, turns_in(tmp_path)) == (0, [200, 2, 0], {"ann": 2})
    assert "Trying again in 200 s" in done.stderr


def bobs_last_page(query):
    return "b1" in query.get("filter", "") and query.get("cursor") == "2"


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((500, {}, {"message": "disk full"}), "HTTP 500: disk full"),
        ((429, {}, {}), "HTTP 429"),
        ((429, {"Retry-After": 86400}, {}), "left alone for 86400 s"),
        ((200, {"Content-Length": 999}, {"data": [], "meta": {}}), "cannot reach"),
        ((200, {}, {"data": []}), "JSON of Langfuse"),
        ((200, {}, {"data": [], "meta": {"cursor": "2"}}), "same page twice"),
        (
            (200, {}, {"data": [langfuse_rows("bob", "b1")[0] | {"startTime": "noon"}], "meta": {}}),
            "bob: record 1",
        ),
    ],
)
def test_a_failure_in_mid_session_writes_none_of_it(langfuse, tmp_path, reply, words):
    langfuse.intercept = lambda query: reply if bobs_last_page(query) else None
    done = pull("--session", "ann", "--session", "bob")
    assert (done.exit_code, turns_in(tmp_path)) == (2, {"ann": 2})
    assert words in done.stderr and "Wrote 1 session" in done.stdout


def test_ctrl_c_in_mid_session_writes_none_of_it(langfuse, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    connection.time.sleep = interrupt
    langfuse.intercept = lambda query: (429, {}, {}) if bobs_last_page(query) else None
    assert (pull("--session", "ann", "--session", "bob").exit_code, turns_in(tmp_path)) == (130, {"ann": 2})


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["--session", "ann"], {"LANGFUSE_BASE_URL": ""}, "set LANGFUSE_BASE_URL"),
        (["--session", "ann"], {"LANGFUSE_SECRET_KEY": "wrong"}, "check LANGFUSE_PUBLIC_KEY"),
        (["--session", "ann", "--host", "langfuse"], {}, "(--host) is not a plain address"),
        (["--session", "eve"], {}, "eve: Langfuse has no such session"),
        (["--tag", "none"], {}, "no session in Langfuse matches"),
        (["--since", "01/02/2026"], {}, "ISO 8601"),
        (["--since", "1d", "--until", "2d"], {}, "earlier than"),
        ([], {}, "give either"),
    ],
)
def test_a_mistake_is_named(langfuse, tmp_path, arguments, environment, words):
    done = pull(*arguments, **environment)
    assert (done.exit_code, turns_in(tmp_path)) == (2, {})
    assert words in done.stderr


def test_the_older_name_of_the_hosts_variable_is_read(langfuse):
    assert pull("--session", "bob", LANGFUSE_BASE_URL="", LANGFUSE_HOST=langfuse.url).exit_code == 0
