"""How a run is made. A new option is a field here, and a flag of the same name in `cli.agent_options`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from relive.capture.hooks import capture_models
from relive.capture.model_calls import importing_agent
from relive.data.errors import SuiteError
from relive.data.urls import is_web_address
from relive.redaction.redactor import Redactor
from relive.run.agents.exits import exits_guarded
from relive.run.agents.external import ExternalAgent
from relive.run.agents.function import Agent
from relive.run.agents.import_paths import ImportPath, imported
from relive.run.grading.assertions import Assertion
from relive.run.provenance.fingerprints import fingerprint
from relive.stubs.sandbox.sandbox import OpenSandbox
from relive.stubs.tools.sources import StubOptions
from relive.suites.case import Case
from relive.values.signatures import signature_of

NAMED_USERS = ("recorded", "simulated")
_PASS_LLM = "pass llm=, or --llm NAME --llm-url URL"
# Reports have a field for the model, and the others do not change what is tested.
_NOT_NAMED = ("model", "concurrency", "timeout_seconds", "llm_url", "baseline")


class RunOptions(StubOptions, kw_only=True):
    """Any function in it may be an `ImportPath`, as it must be to reach a worker. `loaded` imports those."""

    agent: Any = None
    concurrency: int = 1
    timeout_seconds: float | None = None
    repeat: int = 1
    baseline: bool = True
    """Whether the suite's baseline is used, if it has one."""
    assertions: Assertion | Sequence[Assertion] = ()
    sandbox: OpenSandbox | None = None
    user: str | Callable[..., Any] = "recorded"
    llm: str | Callable[..., Any] | None = None
    llm_url: str | None = None
    scorers: Any = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("concurrency", "repeat"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise SuiteError(f"{name} is {value!r}; it must be a whole number from 1")
        if self.timeout_seconds is not None and not self.timeout_seconds > 0:
            raise SuiteError(f"timeout_seconds is {self.timeout_seconds!r}; it must be above 0, or None")
        if self.user not in NAMED_USERS and not _takes(self.user, 2):
            raise SuiteError('user must be "recorded", "simulated" or a function user(case, history)')
        if self.user == "simulated" and self.llm is None:
            raise SuiteError(f"the simulated user needs a model to play it; {_PASS_LLM}")
        if isinstance(self.llm, str) != (self.llm_url is not None):
            raise SuiteError(
                "a model's name and its URL go together: llm= and llm_url=, or --llm and --llm-url"
            )
        if self.llm_url is not None and not is_web_address(self.llm_url):
            raise SuiteError("the URL of llm must be like https://api.openai.com/v1")
        if not isinstance(self.llm, str | None) and not _takes(self.llm, 1):
            raise SuiteError("llm must be a function llm(messages) that returns text, or a model's name")

    @contextmanager
    def loaded(self) -> Iterator[tuple[Agent, Self]]:
        """For the process that runs the agent."""
        with ExitStack() as stack:
            stack.enter_context(exits_guarded())
            if self.model == "recorded" and isinstance(self.agent, ImportPath):
                from relive.capture.offline import prepare_recorded

                # The agent's module may build its client, and so want a key, as it is imported.
                stack.enter_context(prepare_recorded())
            # These may share the agent's modules, and would then look at another copy than it uses.
            has_other_code = self.sandbox or self.assertions or self.scorers or callable(self.user)
            if isinstance(self.agent, ImportPath):
                with _no_tools_offered():
                    function, import_anew = self.agent.renewably_imported()
                agent = Agent(function, None if has_other_code else import_anew)
            else:
                agent = Agent(self.agent)
            yield agent, type(self)(**{key: imported(value) for key, value in structs.asdict(self).items()})

    def named(self) -> dict[str, str]:
        """The options that can change a verdict and are not at their default, masked, for reports."""
        defaults = structs.asdict(RunOptions())
        names = {
            key.replace("_", " "): name_of(value)
            for key, value in ({"agent": self.agent} | structs.asdict(self)).items()
            if key not in _NOT_NAMED and name_of(value) != name_of(defaults[key])
        }
        if isinstance(self.agent, ExternalAgent):
            names |= self.agent.report_settings()
        masked: dict[str, str] = Redactor().value(names)
        return masked

    def code(self, leaving_out: Path | None = None) -> str:
        """The fingerprint of the agent's code and of these options."""
        names = [f"{key}={name}" for key, name in {"model": self.model, **self.named()}.items()]
        return fingerprint(
            names, self.agent.command if isinstance(self.agent, ExternalAgent) else (), leaving_out
        )


@contextmanager
def _no_tools_offered() -> Iterator[None]:
    """A script may try its agent out as it is imported, when no case stands in for the tools."""
    capture_models()
    token = importing_agent.set(True)
    try:
        yield
    finally:
        importing_agent.reset(token)


def name_of(value: Any) -> str:
    """A function as `MODULE:NAME`. An object, whose class does not say what it does, as `<Class>`."""
    if value is None or isinstance(value, str | int | float):
        return "" if value is None else str(value)
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        return ", ".join(map(name_of, value))
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    return str(getattr(value, "__name__", f"<{type(value).__name__}>"))


def require_llm_for_judges(cases: Iterable[Case], llm: object) -> None:
    if llm is None and (judged := next((case for case in cases if case.keys.judge), None)):
        raise SuiteError(f"{judged.place}: judge needs a model to ask; {_PASS_LLM}")


def _takes(function: Any, arguments: int) -> bool:
    try:
        signature_of(function).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:  # It is callable, and has no signature to check.
        pass
    return True
