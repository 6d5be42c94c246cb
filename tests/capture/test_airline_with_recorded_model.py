"""Real conversations, replayed through plain tool loops on the real `openai` client."""

import json

import openai
import pytest

import relive
from relive.connect.model_server import refusing_misses, shared_matcher
from relive.messages.apis import api_at
from relive.stubs.models.requests import comparable


@pytest.fixture(scope="module")
def recordings(shared_data):
    return list(relive.import_sessions(shared_data / "airline" / "conversations.jsonl"))


def tool_loop(policy, keeps_messages):
    client = openai.OpenAI(api_key="unused", base_url="http://model.invalid")
    kept = {}

    def agent(prompt, tools, history, case):
        start = [{"role": "system", "content": policy}, *history]
        messages = kept.setdefault(case.name, start) if keeps_messages else start
        messages.append({"role": "user", "content": prompt})
        while True:
            # The SDK's type-driven rewriting of `messages` would be most of this test's time.
            reply = client.chat.completions.create(
                model="gpt-4o", messages=[], extra_body={"messages": messages}
            )
            message = reply.choices[0].message
            messages.append(message.model_dump())
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                answer = tools[call.function.name](json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": answer})

    return agent


def replay(recordings, keeps_messages, edit=lambda policy: policy):
    agent = tool_loop(edit(recordings[0].generations()[0].input[0]["content"]), keeps_messages)
    cases = [relive.ReplayCase.from_recording(each, exact=True) for each in recordings]
    return relive.ReplaySuite(cases).run(agent, model="recorded").results.values()


@pytest.mark.parametrize("keeps_messages", [True, False])
def test_every_conversation_passes(recordings, keeps_messages):
    assert [check.findings for check in replay(recordings, keeps_messages)] == [[]] * 100


def test_an_edited_system_prompt_is_one_drift_in_each(recordings):
    checks = replay(recordings, False, lambda policy: policy.replace("2024-05-15", "2025-01-01"))
    assert [check.status for check in checks] == ["DRIFT"] * 100
    lines = "- The current time is 2024-05-15 15:00:00 EST.\n+ The current time is 2025-01-01 15:00:00 EST."
    assert [finding.detail for check in checks for finding in check.findings] == [lines] * 100
    assert len({check.findings[0].cause for check in checks}) == 1


def test_the_endpoint_gives_each_conversation_its_own_replies(recordings):
    answer, api = refusing_misses(shared_matcher(recordings), pytest.fail), api_at("/chat/completions")
    for generation in (each for recording in recordings for each in recording.generations()):
        wire = answer(api, {"model": "gpt-4o", "messages": generation.input})
        assert (
            comparable(json.loads(wire.content)["choices"][0]["message"]).key
            == comparable(generation.output).key
        )
