import json

import openai
import pytest
from click.testing import CliRunner

import relive
from relive.cli import main
from relive.messages.apis.api import Wire
from tests.run.desk import careful, desk, obliging, recording, unchanged
from tests.support.scripted_model import ScriptedModel, says
from tests.support.sessions import codes

POLITE = ["The agent is polite."]


@pytest.fixture
def model():
    with ScriptedModel(lambda messages: says(obliging(messages))) as model:
        yield model


@pytest.fixture
def folder(tmp_path):
    recording().to_fixture(tmp_path / "desk.recording.json")
    keys = 'effects = "same"\njudge = ["It is polite."]\nmin_scores = { length = 5 }\n'
    keys += "[tools.cancel]\nwrites = true\n"
    (tmp_path / "desk.case.toml").write_text(keys)
    return tmp_path


def run(folder, *options):
    report = folder / "report.json"
    arguments = [folder, "--agent", "tests.run.desk:careful", "--scorer", "tests.run.desk:length", *options]
    result = CliRunner().invoke(main, ["run", *map(str, arguments), "--json", str(report)])
    return result, json.loads(report.read_text()) if report.exists() else None


@pytest.mark.parametrize("where", [(), ("--workers", "1")])
def test_the_command_line_asks_an_endpoint_and_counts_its_tokens_apart(folder, model, where):
    options = ("--user", "simulated", "--llm", "small:8b", "--llm-url", model.openai_url, *where)
    result, report = run(folder, *options)
    [check] = report["results"].values()
    assert (result.exit_code, check["status"], report["user"], report["llm"]) == (
        0,
        "PASS",
        "simulated",
        "small:8b",
    )
    assert check["llm_tokens"] > 0 and "tokens" not in check and "llm: 3 requests" in result.output
    assert check["judgements"][0]["reason"] == "It does." and check["scores"] == {"length": 16}
    assert run(folder, *options)[0].exit_code == 0
    assert [request["model"] for request in model.requests] == ["small:8b"] * 3


def test_the_command_line_takes_functions_and_refuses_a_judge_with_no_llm(folder):
    result, _ = run(folder)
    assert result.exit_code == 2 and "judge needs a model" in result.output
    result, report = run(folder, "--user", "tests.run.desk:agreeing", "--llm", "tests.run.desk:obliging")
    assert (result.exit_code, report["passed"], report["user"]) == (0, 1, "function")


TRUE = '{"reason": "It does.", "verdict": true}'


def completion(content=TRUE, finish="stop", read=200, model="m", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {**says(content), **message}}
    usage = {"prompt_tokens": read, "completion_tokens": 9, "total_tokens": read + 9}
    return as_wire(
        {"id": "c", "object": "chat.completion", "model": model, "choices": [choice], "usage": usage}
    )


def as_wire(body):
    return Wire(200, {"content-type": "application/json"}, json.dumps(body).encode())


@pytest.fixture(params=["url", "client", "async client"])
def llm(request, model):
    """The options that name the mock as the model to ask."""
    if request.param == "url":
        return {"llm": "m", "llm_url": model.openai_url}
    kind = openai.OpenAI if request.param == "client" else openai.AsyncOpenAI
    client = kind(base_url=model.openai_url, api_key="test", max_retries=0)
    return {"llm": lambda messages: client.chat.completions.create(model="m", messages=messages)}


def test_one_model_plays_the_user_and_judges(model, llm):
    model.script = lambda messages: completion(f'{{"verdict": false}}</think>\n{obliging(messages)}')
    check = desk(judge=POLITE).run(careful, user="simulated", **llm)
    assert (check.status, check.judgements[0].reason, check.llm_calls) == ("PASS", "It does.", 3)
    assert check.llm_tokens == 3 * 209


def test_a_function_may_give_only_the_text(model):
    client = openai.OpenAI(base_url=model.openai_url, api_key="test", max_retries=0)

    def ask(messages):
        return client.chat.completions.create(model="m", messages=messages).choices[0].message.content

    assert desk(judge=POLITE).run(careful, user="simulated", llm=ask).passed


def test_an_unfinished_answer_is_drift_that_names_its_cause(model, llm, llm_cache):
    both = '{"verdict": true, "action": "say", "message": "Yes."}'
    for cause, reply in {
        '"length"': completion(both, "length"),
        "MAX_TOKENS": completion(both, "MAX_TOKENS"),
        "content_filter": completion(None, "content_filter"),
        "refused: Not this": completion(None, refusal="Not this."),
        "error: Busy upstream": as_wire({"error": {"message": "Busy upstream"}}),
        "error: Lost": as_wire({"choices": [{"error": {"message": "Lost"}, "message": says(both)}]}),
    }.items():
        model.script = lambda messages, reply=reply: reply
        judged = desk(judge=POLITE).run(unchanged, **llm)
        simulated = desk().run(careful, user="simulated", **llm)
        for check, code in ((judged, "judge_failed"), (simulated, "user_failed")):
            assert (check.status, codes(check)[0]) == ("DRIFT", code)
            assert cause in check.explain()
    assert not llm_cache.exists()


def wordy(prompt, tools):
    return unchanged(prompt, tools) + " We are sorry." * 270


def test_a_prompt_that_the_server_cut_gives_no_verdict(model, llm):
    model.script = lambda messages: completion(read=1026)
    check = desk(judge=POLITE).run(wordy, **llm)
    assert check.status == "DRIFT" and "read only 1026 tokens" in check.explain()


@pytest.mark.parametrize(("context", "status"), [(2048, "DRIFT"), (4096, "PASS")])
def test_a_count_that_is_the_size_of_a_context_is_put_to_the_test(model, context, status):
    model.script = lambda messages: completion(read=min(2048 + 9 * (len(messages) - 2), context))
    assert desk(judge=POLITE).run(wordy, llm="m", llm_url=model.openai_url).status == status


def test_answers_are_cached_by_model_and_repeat_and_a_broken_file_is_asked_again(model, llm_cache):
    def asked(name="m", **options):
        check = desk(judge=POLITE).run(unchanged, llm=name, llm_url=model.openai_url, **options)
        assert check.passed
        return check.llm_calls

    model.script = lambda messages: completion()
    assert [asked(), asked(), asked(repeat=3)] == [1, 0, 2]
    # The server says that another model answered, so that name may change its meaning.
    assert [asked("latest"), asked("latest")] == [1, 1]
    for path in llm_cache.iterdir():
        path.write_text('"nonsense"')
    assert asked() == 1


def test_a_server_that_takes_no_schema_or_is_busy_is_asked_again(model):
    replies = iter([Wire(429, {"retry-after": "0"}, b""), Wire(400, {}, b"no such field"), says("Yes.")])
    model.script = lambda messages: next(replies)
    assert desk(judge=POLITE).run(unchanged, llm="m", llm_url=f"{model.openai_url}/chat/completions").passed
    assert ["response_format" in request for request in model.requests] == [True, True, False]


@pytest.mark.parametrize("reply", [Wire(401, {}, b"bad key hunter-two"), Wire(200, {}, b"<html>")])
def test_a_refusal_is_drift_and_never_shows_the_key(model, monkeypatch, reply):
    monkeypatch.setenv("RELIVE_LLM_KEY", "hunter-two\n")
    model.script = lambda messages: reply
    check = desk(judge=POLITE).run(unchanged, llm="m", llm_url=model.openai_url)
    assert (check.status, codes(check), len(model.requests)) == ("DRIFT", ["judge_failed"], 1)
    assert "hunter-two" not in repr(check)


@pytest.mark.parametrize("concurrency", [1, 3])
def test_model_calls_around_the_agent_go_live_while_the_agents_are_recorded(model, concurrency):
    client = openai.OpenAI(base_url=model.openai_url, api_key="test", max_retries=0)

    def ask(prompt):
        messages = [{"role": "user", "content": prompt}]
        return client.chat.completions.create(model="m", messages=messages).choices[0].message.content

    model.script = lambda messages: says("Until six." if "Open" in messages[0]["content"] else "yes")
    relive.capture_models()
    with relive.record("hours") as session, session.turn("Open today?") as turn:
        turn.output = ask("Open today?")
    cases = [relive.ReplayCase.from_recording(session.recording, judge=[f"Rule {n}"]) for n in range(3)]
    report = relive.ReplaySuite(cases).run(
        ask,
        model="recorded",
        concurrency=concurrency,
        user=lambda case, history: ask("More?") and None,
        llm=lambda messages: ask("True?"),
        scorers=[lambda output: ask("Good?") == "yes"],
        assertions=[lambda case, output, calls: ask("Polite?") == "yes"],
    )
    assert report.passed == 3, report.explain()
    assert len(model.requests) == 1 + 3 * 4
    assert all(check.tokens == 0 < check.recorded_tokens for check in report.results.values())


def test_a_turn_beyond_the_recording_has_no_recorded_reply_and_is_drift(model):
    client = openai.OpenAI(base_url=model.openai_url, api_key="test", max_retries=0)

    def agent(prompt, messages=()):
        sent = [*messages, {"role": "user", "content": prompt}]
        return client.chat.completions.create(model="m", messages=sent).choices[0].message.content

    model.script = lambda messages: says("Until six.")
    relive.capture_models()
    with relive.record("hours") as session, session.turn("Open today?") as turn:
        turn.output = agent("Open today?")
    case = relive.ReplayCase.from_recording(session.recording)
    check = case.run(agent, model="recorded", user=lambda _, history: "Sunday?" if len(history) < 3 else None)
    assert (check.status, len(check.conversations.replayed), len(model.requests)) == ("DRIFT", 2, 1)
