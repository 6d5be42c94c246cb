import pytest

from relive.data.recording import GENERATION, NATIVE_KEY, Observation
from relive.messages.provider_results import provider_results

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
