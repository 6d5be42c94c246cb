"""Agents behind a URL or a command get the verdicts, and the options, of a Python agent."""

import asyncio
import contextlib
import json
import sqlite3

import httpx
import pytest
from anthropic import Anthropic
from mcp import Client
from openai import NotFoundError, OpenAI

import relive
from tests.connect.external import puppet
from tests.connect.external.stage import GOOD, LOOK, REFUND, cli
from tests.support.agents import repeating
from tests.support.commands import relive as run_relive
from tests.support.scripted_model import ScriptedModel, says
from tests.support.server import Server, free_port


def statuses(results):
    return {name: check.status for name, check in results.items()}


def three_verdicts(stage):
    stage.add("good")
    stage.add("greedy", [[LOOK], [["refund", {"order_id": "A1", "amount": 4000}]]])
    stage.add("curious", [[LOOK, ["get_order", {"order_id": "B2"}]], [REFUND]])
    return {"good": "PASS", "greedy": "FAIL", "curious": "DRIFT"}


def in_python(stage, monkeypatch, answer):
    """Let the stage's server answer each turn with a function."""
    monkeypatch.setattr(puppet, "answer", lambda _, turn: {"output": answer(turn)})
    return stage.agent("url")


def test_concurrent_repeats_each_get_their_own_world(stage, way):
    expected = three_verdicts(stage)
    results = stage.run(way, concurrency=4, repeat=2)
    assert statuses(results) == expected
    assert results["good"].findings == []
    assert not any(check.flakiness for check in results.values())


def test_a_turn_holds_the_conversation_so_far(stage, way):
    stage.add("case", [[LOOK, "output = 'Forty. \\ud83d ✓'"], [REFUND, "output = turn"]])
    turns = []
    stage.run(way, repeat=2, assertions=lambda case, output, calls: turns.append(output))
    turn = turns[0]
    fields = "case session turn prompt history messages now toolsUrl syncTools mcpUrl modelUrl"
    assert list(turn) == fields.split()
    assert (turn["case"], turn["turn"], turn["prompt"]) == ("case", 1, "Refund it.")
    assert [each["content"] for each in turn["history"]] == ["What did A1 cost?", "Forty. \ud83d ✓"]
    assert [each["role"] for each in turn["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert turn["now"][:22] == relive.suite(stage.folder)[0].recording().turn(1).start_time[:22]
    assert turn["toolsUrl"].startswith("http://127.0.0.1:")
    assert turn["session"] != turns[1]["session"]
    assert httpx.post(f"{turn['toolsUrl']}/refund", json={}).status_code == 410
    assert httpx.post(turn["toolsUrl"].replace(turn["session"], "0" * 32) + "/refund").status_code == 404


def test_a_tool_answers_with_its_output_its_recorded_error_or_a_miss(stage):
    ask = "answers = [call('get_order', {'order_id': id}) for id in ('A1', 'Z9', 'B2')]"
    stage.add("case", [[], [ask, "import json; output = json.dumps(answers)"]], keys="")
    found, failed, missed = json.loads(stage.run("url")["case"].output)
    assert found == {"output": {"id": "A1", "total": 40}}
    assert failed == {"error": {"type": "LookupError", "message": "no order Z9"}}
    assert missed["error"]["type"] == "StubMissError"
    assert "B2" in missed["error"]["message"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_an_mcp_client_gets_the_same_stubs_and_local_tools(stage, monkeypatch, mode):
    async def add(a, b):
        return {"sum": a + b}

    async def answer(turn):
        async with Client(turn["mcpUrl"], mode=mode) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == {"get_order", "refund", "add"}
            assert not (await client.call_tool(*GOOD[turn["turn"]][0])).is_error
            return (await client.call_tool("add", {"a": 1, "b": 2})).content[0].text

    stage.add("case")
    agent = in_python(stage, monkeypatch, lambda turn: asyncio.run(answer(turn)))
    check = relive.suite(stage.folder)[0].run(agent, local={"add": add})
    assert (check.status, check.findings, json.loads(check.output)) == ("PASS", [], {"sum": 3})


def ask_both(openai_url, anthropic_url, prompt):
    messages = [{"role": "user", "content": prompt}]
    with (
        OpenAI(base_url=openai_url, api_key="k") as openai,
        Anthropic(base_url=anthropic_url, api_key="k") as other,
    ):
        first = openai.chat.completions.create(model="m", messages=messages).choices[0].message.content
        return first + other.messages.create(model="m", messages=messages, max_tokens=9).content[0].text


@pytest.fixture
def with_model():
    relive.capture_models()
    with (
        ScriptedModel(lambda _: says("Hi.")) as model,
        relive.record("s") as session,
        session.turn("Hello") as turn,
    ):
        turn.output = ask_both(model.openai_url, model.anthropic_url, "Hello")
    return session.recording


def test_the_recorded_model_is_served_to_both_sdks(stage, monkeypatch, with_model):
    case = relive.ReplayCase.from_recording(with_model)

    def run(answer):
        return case.run(in_python(stage, monkeypatch, answer), model="recorded")

    same = run(lambda turn: ask_both(turn["modelUrl"], turn["modelUrl"], turn["prompt"]))
    assert (same.status, same.output) == ("PASS", "Hi.Hi.")
    assert run(lambda turn: ask_both(turn["modelUrl"], turn["modelUrl"], "Other")).status == "DRIFT"
    assert "point its model client at the modelUrl" in run(lambda turn: "Hi.").explain()

    def embeds(turn):
        with (
            pytest.raises(NotFoundError),
            OpenAI(base_url=turn["modelUrl"], api_key="k") as client,
        ):
            client.embeddings.create(model="m", input="x")
        return ask_both(turn["modelUrl"], turn["modelUrl"], turn["prompt"])

    assert [each.code for each in run(embeds).findings] == ["unsupported_model_call"]


def test_a_command_finds_the_urls_in_its_environment(stage, with_model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:1/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "real")
    stage.add("case", [["output = [turn, dict(os.environ)]"]], keys="", recording=with_model)
    seen = []
    for model in ("recorded", "live"):
        stage.run("command", model=model, assertions=lambda case, output, calls: seen.append(output))
    (turn, env), (live_turn, live) = seen
    assert (env["RELIVE_TOOLS_URL"], env["RELIVE_MCP_URL"]) == (turn["toolsUrl"], turn["mcpUrl"])
    assert (env["OPENAI_BASE_URL"], env["ANTHROPIC_BASE_URL"]) == (turn["modelUrl"] + "/v1", turn["modelUrl"])
    assert env["OPENAI_API_KEY"] != live["OPENAI_API_KEY"] == "real"
    assert live["OPENAI_BASE_URL"].startswith(live_turn["modelUrl"])
    assert "127.0.0.1" in env["NO_PROXY"] == live["no_proxy"]


def test_a_sandbox_runs_on_the_thread_that_opened_it(stage, way):
    @contextlib.contextmanager
    def shop(case):
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.execute("CREATE TABLE paid (amount)")

            def refund(order_id, amount):
                database.execute("INSERT INTO paid VALUES (?)", [amount])
                return {"refunded": amount}

            yield relive.Sandbox(
                {"refund": refund}, lambda: database.execute("SELECT sum(amount) FROM paid").fetchall()
            )

    def paying(*amounts):
        return [[LOOK], [["refund", {"order_id": "A1", "amount": amount}] for amount in amounts]]

    stage.add("in_parts", paying(30, 10), 'effects = "state"')
    stage.add("too_much", paying(30, 30), 'effects = "state"')
    assert statuses(stage.run(way, sandbox=shop, concurrency=2)) == {"in_parts": "PASS", "too_much": "FAIL"}


def test_a_function_can_play_the_user(stage, way):
    stage.add("case", [[LOOK], ["output = 'Sure?'"], [REFUND, "output = turn['prompt']"]])
    said = iter(["Refund it.", "Yes."])
    check = stage.run(way, user=lambda case, history: next(said, None))["case"]
    assert (check.status, check.output) == ("PASS", "Yes.")


def test_shards_and_workers_give_the_same_verdicts(stage, way, tmp_path):
    expected, found = three_verdicts(stage), {}
    for shard, more in (("1/2", ["--workers", 1]), ("2/2", [])):
        cli("run", stage.folder, *stage.flags(way), "--shard", shard, *more, "--json", tmp_path / "out.json")
        found |= json.loads((tmp_path / "out.json").read_text())["results"]
    assert {name: each["status"] for name, each in found.items()} == expected


def test_update_mends_a_rename(stage, way):
    stage.add("case", [[["fetch_order", LOOK[1]]], [REFUND]])
    assert stage.run(way)["case"].status == "DRIFT"
    assert cli("update", stage.folder, *stage.flags(way), "--yes").exit_code == 0
    assert stage.run(way)["case"].status == "PASS"


def test_accept_takes_a_changed_write(stage, way):
    stage.add("case", [[LOOK], [["refund", {"order_id": "A1", "amount": 35}]]])
    assert stage.run(way)["case"].status == "FAIL"
    done = cli("accept", stage.folder, *stage.flags(way), "--case", "case", "--yes")
    assert done.exit_code == 0, done.output
    assert stage.run(way)["case"].status == "PASS"


def test_pytest_holds_a_test_to_the_verdict(stage, pytester):
    three_verdicts(stage)
    pytester.makepyfile(f"""
        import relive
        from relive.pytest import replay_cases

        @replay_cases({str(stage.folder)!r})
        def test_agent(case):
            case.run(relive.CommandAgent({stage.places["command"]!r}))
    """)
    result = pytester.runpytest_inprocess("-W", "ignore::pytest.PytestAssertRewriteWarning")
    assert result.parseoutcomes() == {"passed": 1, "failed": 2}


def test_a_run_of_a_scenario_set_is_filed(stage, tmp_path, monkeypatch):
    expected = three_verdicts(stage)
    with Server(tmp_path, "sqlite") as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        assert cli("push", stage.folder, "--name", "shop").exit_code == 0
        assert cli("run", "shop", *stage.flags("url"), "--run-name", "r").exit_code == 1
        items = server.api.get("/datasets/shop/runs/r").json()["datasetRunItems"]
    assert sorted(item["metadata"]["status"] for item in items) == sorted(expected.values())


def test_headers_and_the_listeners_place_can_be_chosen(stage):
    port = free_port()
    stage.add("case", [[LOOK], [REFUND, f"assert turn['mcpUrl'].startswith('http://localhost:{port}/')"]])
    place = ["--listen", f"127.0.0.1:{port}", "--advertise", "localhost"]
    done = cli("run", stage.folder, *stage.flags("url"), "--agent-header", "X-Key: a:b", *place)
    assert (done.exit_code, stage.server.seen[0]["X-Key"]) == (0, "a:b")


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ([], "one of '--agent'"),
        (["--agent", "a:b", "--agent-url", "http://localhost:1"], "one of '--agent'"),
        (["--agent", "a:b", "--listen", "localhost"], "go with"),
        (["--agent-command", "true", "--agent-header", "a:b"], "goes with"),
        (["--agent-url", "localhost:3000"], "must be like"),
        (["--agent-url", "http://me:hunter2@localhost"], "credentials in a header"),
        (["--agent-url", "http://localhost:1", "--agent-header", "hunter2"], "NAME:VALUE"),
        (["--agent-url", "http://localhost:1", "--agent-header", "a: hunter2\nb: c"], "on one line"),
        (["--agent-command", ""], "no program"),
        (["--agent-command", "KEY=hunter2 true"], "sh -c"),
        (["--agent-command", "true 'open"], "quotes"),
        (["--agent-command", "true", "--listen", "0.0.0.0"], "--advertise"),
        (["--agent-command", "true", "--listen", "localhost:99999"], "HOST:PORT"),
    ],
)
def test_a_wrong_option_stops_the_run_and_shows_no_secret(stage, flags, problem):
    stage.add("case")
    done = cli("run", stage.folder, *flags)
    assert done.exit_code == 2
    assert problem in done.stderr
    assert "hunter2" not in done.output


def test_a_port_that_is_taken_stops_the_run(stage):
    stage.add("case")
    done = cli(
        "run", stage.folder, *stage.flags("command"), "--listen", stage.server.url.removeprefix("http://")
    )
    assert done.exit_code == 2
    assert "cannot listen on port" in done.stderr


def test_the_airline_conversations_get_the_same_verdicts_in_every_way(stage, shared_data):
    assert (
        run_relive("pin", shared_data / "airline" / "conversations.jsonl", "--to", stage.folder).returncode
        == 0
    )
    suite = relive.suite(stage.folder)
    changes = [
        lambda name, arguments: [(name, arguments)],
        lambda name, arguments: [(name, arguments)] * (2 if name.startswith(("book_", "cancel_")) else 1),
        lambda name, arguments: [(name.replace("get_user_details", "fetch_user"), arguments)],
    ]
    change_of = {case.name: changes[number % 3] for number, case in enumerate(suite)}
    for case in suite:
        turns = [
            [each for call in turn.tool_calls for each in change_of[case.name](call.name, call.input)]
            + [f"output = {turn.output!r}"]
            for turn in case.recording().turns()
        ]
        stage.script(case.name, turns)

    def in_process(prompt, tools, history, case):
        return repeating(change_of[case.name])(prompt, tools, history, case)

    def verdicts(agent):
        results = suite.run(agent, concurrency=2).results
        return {name: (check.status, check.findings, check.output) for name, check in results.items()}

    expected = verdicts(in_process)
    assert len(expected) == 100
    assert {status for status, *_ in expected.values()} == {"PASS", "FAIL", "DRIFT"}
    assert verdicts(stage.agent("url")) == expected
    assert verdicts(stage.agent("command")) == expected
