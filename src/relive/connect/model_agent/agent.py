"""`relive.ModelAgent`: a model that stands in for an agent whose code is not at hand."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from relive.connect.model_agent.briefing import Briefings
from relive.connect.model_agent.loop import ModelLoop
from relive.connect.model_agent.provider import Provider
from relive.connect.model_agent.tool_definitions import given_definitions
from relive.connect.stub_calls import Wait
from relive.data.comparison import AGENT_MODEL
from relive.data.errors import SuiteError
from relive.data.hashing import hash_text
from relive.data.urls import is_web_address
from relive.run.agents.external import ExternalAgent
from relive.run.attempt import Attempt
from relive.suites.folder import read_text


class ModelAgent(ExternalAgent):
    """The model `model` at an OpenAI-compatible `url`. Pass it to `run` in place of a function.

    It gets each recording's system prompt and tool definitions, unless others are given here, as a text and
    a list or as paths. The key is `key`, or else that in `RELIVE_AGENT_KEY`.
    """

    has_own_tools = False

    def __init__(
        self,
        model: str,
        url: str,
        *,
        system_prompt: str | os.PathLike[str] | None = None,
        tool_definitions: Sequence[Any] | Mapping[str, Any] | os.PathLike[str] | None = None,
        key: str | None = None,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise SuiteError("the agent's model has no name; give the one that its endpoint knows")
        # It is not shown, since it may hold a password.
        if not isinstance(url, str) or not is_web_address(url):
            raise SuiteError("the URL of the agent's model must be like https://api.openai.com/v1")
        self._provider = Provider(model, url, key)
        self._prompt = None if system_prompt is None else _prompt_text(system_prompt)
        self._tools = None if tool_definitions is None else given_definitions(tool_definitions)
        self.needs_known_tools = tool_definitions is None
        self._settings = {AGENT_MODEL: model}
        if system_prompt is not None:
            self._settings["system prompt"] = _label(system_prompt, self._prompt)
        if tool_definitions is not None:
            self._settings["tool definitions"] = _label(tool_definitions, self._tools)

    def __repr__(self) -> str:
        return f"<ModelAgent {self._provider.model!r}>"

    def report_settings(self) -> dict[str, str]:
        return dict(self._settings)

    def connect(self, attempt: Attempt, wait: Wait) -> ModelLoop:
        return ModelLoop(attempt, wait, self._provider, Briefings(attempt, self._prompt, self._tools))


def _prompt_text(given: object) -> str:
    if isinstance(given, os.PathLike):
        return read_text(Path(given)).replace("\r\n", "\n")
    if not isinstance(given, str):
        raise SuiteError(f"system_prompt is a {type(given).__name__}; pass a text, or a Path")
    if os.path.isfile(given):  # noqa: PTH113  Unlike `Path`, it takes a text of any length.
        raise SuiteError(f"system_prompt is the name of a file; pass Path({given!r}) to use its text")
    return given


def _label(given: object, content: Any) -> str:
    """Two runs can be told apart by it, even if the file kept its name."""
    digest = hash_text(json.dumps(content, default=str), 8)
    return f"{Path(given).name if isinstance(given, os.PathLike) else 'given'} ({digest})"
