import json

import pytest

from relive import FormatError, Observation, Recording, Turn
from relive.data import times
from tests.support.sessions import call, session


def test_the_reading_methods():
    recording = session([call("get", 1)], [call("put", 2), Observation("g", "GENERATION", level="ERROR")])
    recording.traces.append(Turn("last", input="bye"))
    assert recording.user_messages() == ["message 0", "message 1", "bye"]
    assert recording.final_output() == recording.turn(-2).output == "reply 1"
    assert [each.name for each in recording.tool_calls()] == ["get", "put"]
    assert recording.generations() == recording.select(level="ERROR") == recording.turn(1).generations
    assert recording.select(type="TOOL", name="put") == recording.turn(1).tool_calls
    assert json.loads(json.dumps(recording.to_dict()))["sessionId"] == "session"
    pytest.raises(IndexError, recording.turn, 3).match("has 3 turns")


@pytest.mark.parametrize(
    "value",
    [
        "hi",
        {"question": "hi"},
        {"messages": [{"role": "user", "content": "old"}, {"role": "user", "content": "hi"}]},
        [
            {"role": "system", "content": "rules"},
            {"role": "user", "content": [{"type": "text", "text": "hi"}]},
        ],
    ],
)
def test_the_user_message_is_found_in_common_shapes(value):
    assert Turn("t", input=value).user_message() == "hi"


def test_a_wrapper_span_does_not_count_its_childrens_tokens_again():
    usage = {"input": 3, "output": 2}
    observations = [Observation("a", "SPAN", usage=usage), Observation("b", "GENERATION", usage=usage)]
    assert Recording("s", traces=[Turn("t", observations=observations)]).summary["usage"]["totalTokens"] == 5


@pytest.mark.parametrize(
    "text",
    [
        "2025-01-31T09:30:00.123456789Z",
        "2025-01-31 09:30:00.123456789",
        "2025-01-31T11:30:00,123456789+02:00",
    ],
)
def test_times_keep_nanoseconds_and_default_to_utc(text):
    assert times.normalise(text) == "2025-01-31T09:30:00.123456789Z"


def test_an_ambiguous_date_is_refused():
    pytest.raises(FormatError, times.normalise, "01/02/2024").match("ISO 8601")
