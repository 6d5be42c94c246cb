"""Every setting of an attached agent's model is compared, but for those that only steer delivery."""

from pathlib import Path

import pytest
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from pydantic_ai import Agent

import relive
from tests.connect.frameworks.kits import CreateAgent, PydanticAI
from tests.connect.frameworks.settings_agents import FRAMEWORKS, USUAL, recorded, runner
from tests.connect.frameworks.shop import record, replay

# Release 7754de9 wrote them, by running settings_agents.py. They hold only the common settings.
RELEASED = Path(__file__).with_name("released")
each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


def status(recording, run):
    return replay(recording, run, model="recorded").status


@each_framework
def test_a_setting_that_is_changed_added_or_dropped_is_drift(framework, tmp_path):
    recording = relive.load_fixture(recorded(framework).to_fixture(tmp_path / "a.json"))
    own = {"top_logprobs": 2} if framework.__name__ == "openai_agents" else {"logit_bias": {"7": 1}}
    changes = [{"extra_body": {"repetition_penalty": 2, "top_k": 5}}, {"extra_body": None}, own]

    assert status(recording, runner(framework)) == "PASS"
    assert {status(recording, runner(framework, **each)) for each in changes} == {"DRIFT"}


@each_framework
def test_delivery_is_not_compared_and_credentials_are_not_kept(framework):
    def sending(word, timeout):
        body = USUAL["extra_body"] | {"api_key": f"{word}-1", "user": word, "route": {"headers": {"a": word}}}
        return {"extra_body": body, "headers": {"x-team": word}, "timeout": timeout}

    recording = recorded(framework, **sending("plum", 30))

    assert "plum" not in str([each.request for each in recording.generations()])
    assert status(recording, runner(framework, **sending("pear", 60))) == "PASS"


@each_framework
def test_a_released_fixture_compares_the_settings_that_it_could_keep(framework):
    recording = relive.load_fixture(RELEASED / f"{framework.__name__}.recording.json")

    assert status(recording, runner(framework)) == "PASS"
    assert status(recording, runner(framework, temperature=1)) == "DRIFT"
    assert status(recording, runner(framework, top_p=0.5)) == "DRIFT"


def test_pydantic_ai_thinking_is_a_setting():
    def thinking(level):
        agent = Agent(
            "openai-responses:gpt-6.1-sol", defer_model_check=True, model_settings={"thinking": level}
        )
        return PydanticAI().runner(relive.attach(agent))

    recording = record(thinking("low"), "[]")
    assert [status(recording, thinking(level)) for level in ("low", "high")] == ["PASS", "DRIFT"]


def test_a_field_of_any_chat_model_is_a_setting_unless_its_calls_change_it():
    class Local(FakeListChatModel):
        min_p: float = 0

    def running(min_p):
        model = Local(responses=["One.", "Two.", "Three."], min_p=min_p)
        return CreateAgent().runner(relive.attach(CreateAgent().build([], model=model)))

    recording = record(running(0.1), "Hi", "Again")
    assert [status(recording, running(min_p)) for min_p in (0.1, 0.2, 0)] == ["PASS", "DRIFT", "DRIFT"]
