import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relive.connect.mcp.answers import recorded_result, store_result
from relive.data.recording import Observation, Turn
from relive.formats.fixture import from_bytes
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from tests.connect.mcp_tools.talking import text

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["result", "$date", "a"]), inner)
    ),
    max_leaves=4,
)
blocks = st.fixed_dictionaries(
    {"type": st.just("text"), "text": st.text(max_size=5) | values.map(json.dumps)},
    optional={"annotations": values},
) | st.just({"type": "image", "data": "AAAA", "mimeType": "image/png"})
results = st.fixed_dictionaries(
    {"content": st.lists(blocks, max_size=3)},
    optional={"structuredContent": values, "isError": st.booleans(), "_meta": st.just({"a": 1})},
)


@given(results)
def test_any_result_comes_back_from_a_fixture(result):
    call = Observation("1", "TOOL", "a", input={})
    store_result(call, result)
    (loaded,) = from_bytes(to_bytes(Recording("s", traces=[Turn("t", observations=[call])]))).tool_calls()
    assert json.dumps(recorded_result(loaded, None), sort_keys=True) == json.dumps(result, sort_keys=True)
    assert (loaded.error is not None) == result.get("isError", False)


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ('{"a":  1}', '{"a":  1}'),
        (None, "null"),
        (False, "false"),
        ([Decimal("2.50"), date(2025, 1, 31), "é"], '["2.50", "2025-01-31", "é"]'),
        (float("nan"), '{"$float": "nan"}'),
    ],
)
def test_an_answer_from_elsewhere_becomes_text(output, words):
    assert recorded_result(Observation("1", "TOOL", output=output), None) == {"content": text(words)}


def test_an_answer_from_elsewhere_keeps_the_output_schemas_promise():
    schema = {"type": "object", "properties": {"result": {"type": "string"}}}
    assert recorded_result(Observation("1", "TOOL", output="ok"), schema)["structuredContent"] == {
        "result": "ok"
    }


def test_a_recorded_exception_becomes_an_error_result():
    assert recorded_result(Observation("1", "TOOL", error="no"), None) == {
        "content": text("no"),
        "isError": True,
    }
