"""What the runner needs of an agent that lives outside this process: a program, a server or a model."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import structs

from relive.capture.leases import Lease
from relive.data.evidence import Evidence
from relive.data.findings import Finding
from relive.messages.asked.offers import offered_tools
from relive.run.attempt import Attempt


class AgentFailure(Exception):
    """The agent gave no reply. The first line says why, and the rest is detail."""


class AgentConnection(ABC):
    """The agent, for the length of one attempt."""

    @abstractmethod
    def ask(self, offered: dict[str, Any]) -> Any:
        """Send a turn, answer the agent's calls, and return its reply. Raises AgentFailure."""

    @abstractmethod
    def close(self, *, patiently: bool) -> None:
        """Leave nothing running. Any thread may call it, and more than once."""


class ExternalAgent(ABC):
    """It holds only settings, so that it can be sent to a worker."""

    has_own_tools = True
    """It has code that could run a tool without asking the stubs."""
    needs_known_tools = False
    """It may ask a case for the tools of its whole suite."""
    command: Sequence[str] = ()
    """What starts it, if Relive does."""

    def report_settings(self) -> dict[str, str]:
        """What reports say of it, by name."""
        return {}

    @abstractmethod
    def connect(self, attempt: Attempt, wait: Callable[[Awaitable[Any]], Any]) -> AgentConnection:
        """`wait` finishes an async tool."""


class AgentLink:
    """A conversation's hold on its connection. A time-out may close it before, or while, it is opened."""

    def __init__(self, agent: ExternalAgent, attempt: Attempt) -> None:
        self._agent = agent
        self._attempt = attempt
        if agent.needs_known_tools:
            attempt.case.gather_tools()
        self.lease = Lease(lambda: attempt.stubs)
        """For local tools. Unlike `with stubs`, it lets a server in this process call the modelUrl."""
        self._connection: AgentConnection | None = None
        self._closed = False
        self._lock = threading.Lock()

    @contextmanager
    def opened(self, wait: Callable[[Awaitable[Any]], Any]) -> Iterator[Callable[[dict[str, Any]], Any]]:
        with self._lock:
            connection = self._connection = self._agent.connect(self._attempt, wait)
        try:
            if self._closed:
                self.close()
            yield connection.ask
            connection.close(patiently=True)
        finally:
            self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._connection is not None:
            self._connection.close(patiently=False)

    def explain(self, evidence: Evidence) -> None:
        """Nothing forces such an agent to use the stubs, so the verdict must say if it did not."""
        attempt = self._attempt
        if not self._agent.has_own_tools:
            return
        # Where Relive saw tools offered to the model, each call that it asked for is accounted for.
        is_seen = evidence.log or any(offered_tools(each.request) for each in evidence.generations)
        if evidence.recorded and not is_seen and attempt.exchanges and attempt.crash is None:
            message = "no tool call reached the stubs, so the agent's tools may have run for real"
            fix = "send its model calls to the modelUrl of each turn, or its tool calls to toolsUrl or mcpUrl"
            evidence.unchecked.append(Finding("drift", "no_calls", message, fix=fix))
        if not evidence.generations:
            fix = "point its model client at the modelUrl that comes with each turn"
            evidence.notes = [
                structs.replace(each, fix=fix) if each.code == "unused_model_calls" else each
                for each in evidence.notes
            ]
