"""A `tools/call` result as an observation, and back.

The output is the answer as a Python tool would have returned it. `metadata["mcp"]` holds the rest of the
result, and under `outputFrom` the place that the output was taken from.
"""

import base64
import json
from contextlib import suppress
from typing import Any

from relive.connect.mcp.wire import SERVER_INFO_KEY, Json, RpcError, table
from relive.connect.plain_json import as_json
from relive.data.recording import Observation

_STRUCTURED = "structuredContent"
_WRAPPED = "structuredContent.result"


def store_result(observation: Observation, result: Json) -> None:
    # These belong to the protocol's revision, and the client of a replay may speak another.
    rest = {key: value for key, value in result.items() if key not in ("resultType", "_meta")}
    if meta := {key: value for key, value in table(result.get("_meta")).items() if key != SERVER_INFO_KEY}:
        rest["_meta"] = meta
    content = rest.get("content")
    blocks = [table(block) for block in content] if isinstance(content, list) else []
    texts = [block["text"] for block in blocks if isinstance(block.get("text"), str)]
    stored: Json = {}
    if rest.get("isError") is True:
        observation.level, observation.error = "ERROR", "\n".join(texts) or "the tool reported an error"
    elif (structured := rest.get(_STRUCTURED)) is not None:
        del rest[_STRUCTURED]
        wrapped = _is_wrapped(structured, texts)
        stored["outputFrom"] = _WRAPPED if wrapped else _STRUCTURED
        observation.output = structured["result"] if wrapped else structured
    elif len(blocks) == len(texts) == 1:
        stored["outputFrom"], observation.output = "text", texts[0]
        rest["content"] = [{key: value for key, value in blocks[0].items() if key != "text"}]
    elif blocks:
        stored["outputFrom"], observation.output = "content", rest.pop("content")
    observation.metadata = {"mcp": {**stored, "result": rest}}
    observation.captured = True


def _is_wrapped(structured: Any, texts: list[str]) -> bool:
    """SDKs put a value that is no object under `result`, but leave it bare in the text."""
    if list(table(structured)) != ["result"]:
        return False
    with suppress(ValueError, RecursionError):
        return bool(json.loads("".join(texts)) != structured)
    return True


def store_error(observation: Observation, error: Json) -> None:
    observation.level, observation.error = "ERROR", str(error.get("message") or "the request failed")
    observation.metadata = {"mcp": {"error": error}}
    observation.captured = True


def recorded_result(observation: Observation, output_schema: Json | None) -> Json:
    """Raises RpcError where the server answered with one."""
    stored, output = table(observation.metadata.get("mcp")), observation.output
    if error := table(stored.get("error")):
        raise RpcError(error.get("code", 0), str(error.get("message", "")), error.get("data"))
    rest, source = table(stored.get("result")), stored.get("outputFrom")
    if source == "text":
        return {**rest, "content": [{**block, **_text(_as_text(output))} for block in rest["content"]]}
    if source in ("content", _STRUCTURED):
        return {**rest, source: output}
    if source == _WRAPPED:
        return {**rest, _STRUCTURED: {"result": output}}
    if "result" in stored:
        return rest
    if observation.error is not None:
        return error_result(observation.error if output is None else _as_text(output))
    return value_result(output, output_schema)


def value_result(value: Any, output_schema: Json | None) -> Json:
    """The result for an answer that did not come through MCP."""
    if isinstance(value, bytes):
        blob = {
            "uri": "relive:answer",
            "mimeType": "application/octet-stream",
            "blob": base64.b64encode(value).decode(),
        }
        return {"content": [{"type": "resource", "resource": blob}]}
    result: Json = {"content": [_text(_as_text(value))]}
    # A client refuses an answer that lacks what the tool's output schema promises.
    if output_schema and list(table(output_schema.get("properties"))) == ["result"]:
        value = value if list(table(value)) == ["result"] else {"result": value}
    if output_schema or isinstance(value, dict):
        result[_STRUCTURED] = json.loads(as_json(value))
    return result


def error_result(text: str) -> Json:
    return {"content": [_text(text)], "isError": True}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)
