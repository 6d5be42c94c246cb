"""What the tools that a provider runs itself, such as its web search, showed a model."""

from collections.abc import Iterable, Iterator
from typing import Any

from relive.data.recording import NATIVE_KEY, Observation
from relive.values.decoding import label
from relive.values.names import snake_key
from relive.values.paths import leaves, walk

_RESULT_TYPES = ("_tool_result", "builtin-tool-return", "_citation")
_RESULT_KEYS = frozenset(
    {"citations", "search_results", "sources", "results", "tool_result", "code_execution_result"}
    | {"grounding_chunks", "url_context_metadata"}
)
_HIDING_KEYS = ("encrypted_stdout", "web_search_queries", "url_context_metadata")
_CALL_OUTPUTS = ("output", "outputs")
# Ids, positions and sealed data are nothing that a model read.
_UNREAD_ENDINGS = ("_id", "index", "_number", "encrypted_content", "encrypted_stdout", "type")


def provider_results(generations: Iterable[Observation]) -> Iterator[Any]:
    """The model's own reasoning, queries and code are not among them."""
    for generation in generations:
        for result in _results(generation.metadata.get(NATIVE_KEY)):
            for path, value in leaves(result):
                if not (path and snake_key(str(path[-1])).endswith(_UNREAD_ENDINGS)):
                    yield value


def has_unseen_results(generations: Iterable[Observation]) -> bool:
    """Whether a provider's search showed the model more than its response shows."""
    return any(
        _hides_results(node)
        for generation in generations
        for _, node in walk(generation.metadata.get(NATIVE_KEY))
        if type(node) is dict
    )


def _hides_results(node: dict[str, Any]) -> bool:
    """Anthropic seals the pages that it found. OpenAI and Gemini give at most their addresses."""
    kind = label(node.get("type"))
    if kind in ("web_search_call", "file_search_call"):
        return not node.get("results")
    if kind == "web_search_result":
        return bool(node.get("encrypted_content"))
    return kind == "url_citation" or any(snake_key(str(key)) in _HIDING_KEYS for key in node if node[key])


def _results(value: Any) -> Iterator[Any]:
    if type(value) is list:
        for item in value:
            yield from _results(item)
    elif type(value) is dict:
        kind = label(value.get("type") or value.get("part_kind")) or ""
        if kind.endswith(_RESULT_TYPES):
            yield value
            return
        for key, item in value.items():
            if snake_key(str(key)) in _RESULT_KEYS or (key in _CALL_OUTPUTS and kind.endswith("_call")):
                yield item
            elif key not in ("input", "args", "parsed"):
                yield from _results(item)
