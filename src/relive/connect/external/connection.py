"""What a URL and a command share: the JSON of a turn and of its reply, and the attempt's URLs."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from relive.connect.external.attempts import Address, attempts_at
from relive.connect.external.endpoint import Endpoint
from relive.connect.external.models import ModelEndpoint
from relive.connect.mcp import wire
from relive.connect.plain_json import as_json
from relive.connect.proxy.providers import Providers
from relive.connect.stub_calls import Wait
from relive.data.errors import FormatError
from relive.data.findings import Finding
from relive.data.limits import MAX_VALUE_BYTES, MIB
from relive.run.agents.external import AgentConnection, AgentFailure
from relive.run.attempt import Attempt
from relive.stubs.clock import recorded_time
from relive.values.plain import check_depth

MAX_REPLY_BYTES = MAX_VALUE_BYTES
TOO_LONG = f"the agent's reply is longer than the limit of {MAX_REPLY_BYTES // MIB} MiB"
_SHOWN = 300
_UNSEEN = "relive.unseen"
"""A client sends `{_UNSEEN: CLASS}` in place of an argument whose content it cannot read."""


class JsonConnection(AgentConnection):
    def __init__(self, attempt: Attempt, wait: Wait, address: Address, env: Mapping[str, str]) -> None:
        """`env` names the providers."""
        self.attempt = attempt
        self.endpoint, self.providers = Endpoint(attempt, wait), Providers(env)
        self._model = ModelEndpoint(attempt, self.endpoint, wait, self.providers)
        self._listener = attempts_at(address)
        url = self._listener.add(self.endpoint, self._model, address)
        self.tools_url, self.mcp_url = f"{url}/tools", f"{url}/mcp"
        self.model_url = f"{url}/model" if attempt.stubs.model == "recorded" else f"{url}/live-model"
        self._has_times = any(
            turn.start_time or turn.end_time or any(each.start_time for each in turn.observations)
            for turn in attempt.stubs.recording.traces
        )

    @abstractmethod
    def send(self, turn: bytes) -> None:
        """Start a turn, and return at once. Another thread ends it with `endpoint.end_turn`."""

    @abstractmethod
    def hang_up(self, *, patiently: bool) -> None: ...

    def ask(self, offered: dict[str, Any]) -> Any:
        stubs = self.attempt.stubs
        # Every turn carries the time, so a recording that has none is no cause for a warning.
        now = recorded_time(stubs) if self._has_times else datetime.now(UTC)
        turn = {
            "case": self.endpoint.case,
            "session": self.endpoint.session,
            "turn": stubs.turn,
            **{name: offered[name] for name in ("prompt", "history", "messages")},
            "now": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "toolsUrl": self.tools_url,
            "syncTools": self.endpoint.sync_tools,
            "mcpUrl": self.mcp_url,
            "modelUrl": self.model_url,
        }
        self.endpoint.begin_turn()
        self.send(as_json(turn, ascii=True).encode())
        first = len(stubs.log)
        try:
            return self.endpoint.serve_turn()
        finally:
            self._note_unseen_arguments(first)

    def _note_unseen_arguments(self, first: int) -> None:
        for call in self.attempt.stubs.log[first:]:
            for kind in _unseen(call.fields):
                message = f"an argument of {call.name} cannot be checked, because its {kind} shows no content"
                fix = "pass plain data, give the object a toJSON method, or name the argument under ignore"
                self.endpoint.note_unchecked(
                    Finding("drift", "opaque_argument", message, tool=call.name, fix=fix)
                )

    def close(self, *, patiently: bool) -> None:
        self.endpoint.close()
        self._model.report_failures()
        try:
            self.hang_up(patiently=patiently)
        finally:
            self._listener.remove(self.endpoint)

    def output_of(self, reply: wire.Json) -> Any:
        if (error := reply.get("error")) is not None:
            fields = wire.table(error)
            said = ": ".join(str(fields[name]) for name in ("type", "message") if fields.get(name)) or error
            raise AgentFailure(f"the agent crashed: {self.excerpt(str(said))}")
        try:
            check_depth(reply["output"])
        except FormatError as problem:
            raise AgentFailure(f"the agent's reply cannot be read: {problem}") from None
        return reply["output"]

    def excerpt(self, text: str, width: int = _SHOWN, *, ending: bool = False) -> str:
        """Masked before it is cut, since half a secret is no longer recognised."""
        near = text[-MIB // 16 :] if ending else text[: MIB // 16]
        masked = self.attempt.redactor().text(near.replace(self.endpoint.session, "...")).strip()
        return masked[-width:] if ending else masked[:width]


def _unseen(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and _UNSEEN in value:
        yield str(value[_UNSEEN])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _unseen(item)


def read_reply(data: bytes) -> wire.Json | None:
    """`{output}` or `{error}`, or None for anything else. A line of a log may have an `error` too."""
    try:
        reply = wire.table(wire.parse(data))
    except FormatError:
        return None
    return reply if "output" in reply or (len(reply) == 1 and reply.get("error") is not None) else None
