import copy
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

import relive
from relive import Observation, ReplayCase
from tests.support.sessions import call, codes, session

MARCH, APRIL = datetime(2024, 3, 1, 9, tzinfo=UTC), datetime(2024, 4, 2, 10, 0, 0, 250, tzinfo=UTC)


def timed(*moments, **keys):
    recording = session(*([call("get", n, n=n)] for n in range(len(moments))))
    for turn, moment in zip(recording.traces, moments, strict=True):
        turn.start_time = moment and moment.isoformat()
    return ReplayCase.from_recording(recording, **keys)


def test_now_is_the_recorded_time_of_the_turn_also_in_threads():
    seen = []

    def agent(prompt, now):
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(relive.now).result() == relive.now() == now
        seen.append(now)
        return "ok"

    assert timed(None, MARCH, None, APRIL).run(agent).passed
    assert seen == [MARCH, MARCH, MARCH, APRIL]
    assert abs(relive.now() - datetime.now(UTC)) < timedelta(seconds=5)


def test_in_a_hand_driven_loop_the_clock_follows_the_calls():
    with timed(MARCH, APRIL).stubs() as stubs:
        assert relive.now() == MARCH
        stubs.as_registry()["get"](n=1)
        assert relive.now() == APRIL
    with timed(MARCH, APRIL, start_at=1).stubs():
        assert relive.now() == APRIL


def test_a_recording_with_no_time_gives_the_real_one_and_says_so():
    check = timed(None).run(lambda prompt, tools: str(relive.now().year))
    assert (check.output, codes(check)) == (str(datetime.now(UTC).year), ["no_recorded_time"])


def test_messages_hold_recorded_calls_before_the_start_and_this_replays_after_it():
    recording = session([call("crm.find", {"id": 7}, name="Ann"), call("crm.find", None, name="Bo")], [], [])
    asked = [
        {"id": id, "function": {"name": "crm.find", "arguments": json.dumps({"name": name})}}
        for id, name in (("b", "Bo"), ("a", "Ann"))
    ]
    reply = {"role": "assistant", "content": "Looking.", "tool_calls": asked}
    recording.traces[0].observations.insert(0, Observation("g", "GENERATION", output=reply))
    seen = []

    def agent(prompt, tools, messages):
        seen.append(copy.deepcopy(messages))
        messages.clear()
        with suppress(relive.StubMissError):
            tools["unknown"](x=1)
        return "done"

    ReplayCase.from_recording(recording, start_at=1).run(agent)
    first, second = seen
    assert [each["role"] for each in first] == ["user", "assistant", "tool", "tool", "assistant"]
    assert first[1]["content"] == "Looking."
    assert [each["function"]["name"] for each in first[1]["tool_calls"]] == ["crm_find"] * 2
    assert [(each["tool_call_id"], each["content"]) for each in first[2:4]] == [
        ("a", '{"id":7}'),
        ("b", "null"),
    ]
    user, asking, answer, said = second[5:]
    assert (user["content"], said["content"]) == ("message 1", "done")
    assert asking["tool_calls"][0]["id"] == answer["tool_call_id"] and "unknown" in answer["content"]


class Attached:
    async def __relive_agent__(self, prompt, history):
        return prompt


@pytest.mark.parametrize(
    "agent",
    [
        lambda messages: messages,
        lambda now, tools: now,
        lambda messages, registry: registry["get"](n=0) or messages,
        lambda prompt, messages: prompt if copy.deepcopy(messages) == [] else None,
        lambda prompt, now=lambda: "message 0": now(),
        Attached(),
    ],
)
def test_other_uses_of_the_two_names_keep_their_meaning(agent):
    check = timed(MARCH).run(agent)
    assert (check.status, check.output) == ("PASS", "message 0")
