"""The recording that a client's and a server's messages add up to."""

from collections.abc import Callable
from typing import Any

from relive.connect.mcp.answers import store_error, store_result
from relive.connect.mcp.definitions import tool_info
from relive.connect.mcp.wire import SERVER_INFO_KEY, Json, is_id, table
from relive.data import times
from relive.data.errors import FormatError
from relive.data.recording import TOOL, Observation, Turn
from relive.formats.recording import Recording
from relive.values.keys import same
from relive.values.plain import check_depth

_ABOUT_THE_SERVER = ("initialize", "server/discover", "tools/list")


class McpRecorder:
    """`from_client` and `from_server` say whether the message changed the tools or the calls."""

    def __init__(self, session_id: str, warn: Callable[[str], None]) -> None:
        self._turn = Turn("turn-0")
        self.recording = Recording(session_id, traces=[self._turn])
        self._warn = warn
        self._methods: dict[Any, str] = {}
        self._calls: dict[Any, Observation] = {}
        self._awaiting_input: list[Observation] = []
        self._now = times.steady_clock()

    def warn(self, text: str) -> None:
        if text not in self.recording.warnings:
            self.recording.warnings.append(text)
            self._warn(text)

    def from_client(self, message: Json) -> bool:
        method, params, request_id = message.get("method"), table(message.get("params")), message.get("id")
        if method == "notifications/cancelled" and is_id(params.get("requestId")):
            return self._end(params["requestId"]) is not None
        if not is_id(request_id):
            return False
        if method == "tools/call" and isinstance(params.get("name"), str):
            self._calls[request_id] = self._continued(params) or self._begin(params)
            return True
        if method in _ABOUT_THE_SERVER:
            self._methods[request_id] = method
        return False

    def from_server(self, message: Json) -> bool:
        # The server numbers its own requests, so their ids say nothing of the client's.
        if "method" in message or not is_id(message.get("id")):
            return False
        if call := self._end(message["id"]):
            self._answer(call, message)
            return True
        method, result = self._methods.pop(message["id"], None), table(message.get("result"))
        if method:
            info = result.get("serverInfo") or table(result.get("_meta")).get(SERVER_INFO_KEY)
            about = {"serverInfo": info, "instructions": result.get("instructions")}
            if known := {key: value for key, value in about.items() if value and self._fits(value, key)}:
                self.recording.metadata.setdefault("mcp", {}).update(known)
        if method == "tools/list" and isinstance(result.get("tools"), list):
            for definition in map(table, result["tools"]):
                if isinstance(name := definition.get("name"), str) and self._fits(definition, name):
                    self.recording.tools[name] = tool_info(definition)
            return True
        return False

    def finish(self) -> bool:
        """Note what the session left open. Says whether there was anything."""
        before, calls = len(self.recording.warnings), self._turn.observations
        if unanswered := sorted({call.name for call in calls if not call.captured}):
            self.warn(f"a call has no captured answer, so it will miss in a replay: {', '.join(unanswered)}")
        if calls and not self.recording.tools:
            self.warn("the client never listed the tools, so their schemas and annotations are unknown")
        return len(self.recording.warnings) > before

    def _begin(self, params: Json) -> Observation:
        name, arguments = params["name"], _arguments(params)
        call = Observation(f"tool-{len(self._turn.observations) + 1}", TOOL, name, captured=False)
        if isinstance(arguments, dict) and self._fits(arguments, f"a call of {name}"):
            call.input = arguments
        call.start_time = self._turn.end_time = self._now()
        self._turn.start_time = self._turn.start_time or call.start_time
        self._turn.observations.append(call)
        return call

    def _continued(self, params: Json) -> Observation | None:
        """A call that the server answered with a question is sent again, and is still one call."""
        if "inputResponses" in params or "requestState" in params:
            for index, call in enumerate(self._awaiting_input):
                if call.name == params["name"] and same(call.input, _arguments(params)):
                    return self._awaiting_input.pop(index)
        return None

    def _end(self, request_id: Any) -> Observation | None:
        if call := self._calls.pop(request_id, None):
            call.end_time = self._turn.end_time = self._now()
        return call

    def _answer(self, call: Observation, message: Json) -> None:
        result, error = message.get("result"), message.get("error")
        if not self._fits(result or error, f"an answer of {call.name}"):
            return
        if isinstance(error, dict):
            store_error(call, error)
        elif isinstance(result, dict):
            kind = result.get("resultType", "task" if "task" in result else "complete")
            if kind == "complete":
                store_result(call, result)
            elif kind == "input_required":
                self._awaiting_input.append(call)

    def _fits(self, value: Any, what: str) -> bool:
        """One value past the limit would make the whole fixture unreadable."""
        try:
            check_depth(value)
        except FormatError as error:
            self.warn(f"{what} was not recorded: {error}")
            return False
        return True


def _arguments(params: Json) -> Any:
    return {} if params.get("arguments") is None else params["arguments"]
