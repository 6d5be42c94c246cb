import pytest

import relive
from relive.data.recording import GENERATION, NATIVE_KEY, Observation
from relive.messages.provider_results import provider_results
from tests.support.sessions import session

FOUND, MADE_UP = "Kiln 4471", "Kiln 9"
NATIVE = {
    "anthropic": {
        "content": [
            {"type": "thinking", "thinking": MADE_UP},
            {"type": "server_tool_use", "input": {"results": MADE_UP}},
            {"type": "web_search_tool_result", "tool_use_id": MADE_UP, "content": [{"title": FOUND}]},
        ]
    },
    "responses": {"output": [{"type": "mcp_call", "arguments": MADE_UP, "output": FOUND}]},
    "chat": {"annotations": [{"type": "url_citation", "url_citation": {"title": FOUND, "end_index": 9}}]},
    "gemini": {
        "groundingMetadata": {
            "groundingChunks": [{"web": {"title": FOUND}}],
            "groundingSupports": [{"segment": {"text": MADE_UP}}],
            "webSearchQueries": [MADE_UP],
        }
    },
}


@pytest.mark.parametrize("api", NATIVE)
def test_what_the_provider_found_counts_and_what_the_model_wrote_does_not(api):
    assert [*provider_results([Observation("g", GENERATION, metadata={NATIVE_KEY: NATIVE[api]})])] == [FOUND]


@pytest.mark.parametrize(
    ("shown", "status"),
    [
        ({"type": "web_search_result", "title": "Peas", "encrypted_content": "c2VhbGVk"}, "DRIFT"),
        ({"type": "web_search_call", "action": {"query": "peas"}}, "DRIFT"),
        ({"type": "file_search_call", "results": None}, "DRIFT"),
        ({"groundingMetadata": {"webSearchQueries": ["peas"]}}, "DRIFT"),
        ({"type": "file_search_call", "results": [{"text": "Lot PEA-4471"}]}, "PASS"),
        ({"type": "file_search_call", "results": [{"text": "No lots"}]}, "FAIL"),
        ({"type": "reasoning", "encrypted_content": "c2VhbGVk"}, "FAIL"),
    ],
)
def test_a_fact_that_may_be_from_a_hidden_search_result_is_drift(shown, status):
    searched = relive.Observation("", "GENERATION", metadata={"native": {"output": [shown]}})
    case = relive.ReplayCase.from_recording(session([searched], []), grounded="ids", start_at=1)
    assert case.run(lambda prompt, history, tools: "Buy lot PEA-4471.").status == status
