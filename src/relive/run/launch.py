"""A run as the command line gives it: by import paths, so that any process can set it up."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from msgspec import Struct, structs

from relive.data.errors import SuiteError
from relive.run.agents import Agent, import_object
from relive.run.exits import exits_guarded
from relive.run.external import ExternalAgent
from relive.run.options import RunOptions


class FunctionAt:
    """Stands for a function in a launch's options, until the process that runs the agent imports it."""

    def __init__(self, path: str, option: str) -> None:
        self.__name__ = path
        self._option = option

    def imported(self) -> Any:
        return import_object(self.__name__, self._option)

    def __call__(self, *arguments: Any) -> Any:
        return self.imported()(*arguments)


def _imported(option: Any) -> Any:
    return option.imported() if isinstance(option, FunctionAt) else option


class Launch(Struct):
    agent: str | ExternalAgent
    options: RunOptions
    local: tuple[str, ...] = ()
    fallback: str | None = None
    assertions: tuple[str, ...] = ()
    sandbox: str | None = None
    scorers: tuple[str, ...] = ()

    @contextmanager
    def loaded(self) -> Iterator[tuple[Agent, RunOptions]]:
        with ExitStack() as stack:
            stack.enter_context(exits_guarded())
            if self.options.model == "recorded" and isinstance(self.agent, str):
                from relive.capture.clients import prepare_recorded

                # The agent's module may build its client, and so want a key, as it is imported.
                stack.enter_context(prepare_recorded())
            agent = Agent(import_object(self.agent, "--agent") if isinstance(self.agent, str) else self.agent)
            yield (
                agent,
                structs.replace(
                    self.options,
                    local=import_tools(self.local, "--local"),
                    fallback=import_object(self.fallback, "--fallback") if self.fallback else None,
                    assertions=[import_object(path, "--assert") for path in self.assertions],
                    sandbox=import_object(self.sandbox, "--sandbox") if self.sandbox else None,
                    scorers=[import_object(path, "--scorer") for path in self.scorers],
                    user=_imported(self.options.user),
                    llm=_imported(self.options.llm),
                ),
            )


def import_tools(paths: tuple[str, ...], option: str) -> dict[str, Any]:
    """Each path is `MODULE:FUNCTION`, `TOOL=MODULE:FUNCTION`, or `MODULE:DICT` for several tools."""
    tools: dict[str, Any] = {}
    for path in paths:
        name, _, place = path.rpartition("=")
        found = import_object(place, option)
        named = found if isinstance(found, Mapping) else {name or place.rpartition(":")[2]: found}
        if not all(map(callable, named.values())):
            raise SuiteError(f"{option} {path}: not a function; name one, or a dict of them")
        tools.update(named)
    return tools
