"""What people write about a case and its tools, in TOML or as keyword arguments."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct

Count = Annotated[int, Meta(ge=0)]
Text = Annotated[str, Meta(min_length=1)]
Budget = Count | Annotated[str, Meta(pattern=r"^[0-9]{1,9}(\.[0-9]{1,9})?x$")]
"""A number, or a multiple of what the recording took, such as "1.5x"."""
BUDGET_KEYS = ("max_calls", "max_tokens", "max_turns", "max_repeats", "max_extra_calls")


class ToolSettings(Struct, omit_defaults=True):
    writes: bool | None = None
    guessed: bool = False
    ignore: list[Text] = []
    error_when: Text | None = None
    renamed_from: Text | None = None
    renamed_args: dict[str, str] = {}
    returns: Any = UNSET
    raises: Text | None = None
    text: list[Text] = []
    may_omit: dict[Text, list[Literal["amount", "date", "code"]]] = {}
    """For a path under `text`: the facts that a new wording may leave out."""
    unordered: list[Text] = []
    ids: list[Text] | None = None
    unchanged_by: list[Text] = []
    """Writes that touch this tool's calls only if the two are related, also under `state = "strict"`."""
    shared: bool = False
    live: bool = False
    confirm: bool = False
    optional: bool = False
    """A good run may make this write or leave it out."""
    ignore_answer: list[Text] = []
    after: list[Text | list[Text]] = []
    """Tools that must have answered before this one is called. Of an inner list, any one will do."""
    sql: Text | None = None
    shell: Text | None = None

    @property
    def statement(self) -> str | None:
        """The path of the argument that says whether a call writes, whatever `writes` is."""
        return self.sql or self.shell


class CallRule(Struct, omit_defaults=True):
    """An entry of `expect_tools` or `must_not_call`."""

    name: Text
    args: dict[str, Any] = {}
    min: Count | None = None
    max: Count | None = None
    after: Text | list[Text] | None = None


class DecisionFields(Struct, omit_defaults=True):
    """How the fields of structured replies and outputs compare. By default, only a sentence is `text`."""

    text: list[Text] = []
    may_omit: dict[Text, list[Literal["amount", "date", "code"]]] = {}
    reasoning: list[Text] = []
    """Prose that may say anything, unless a fact from nowhere takes the place of a true one."""
    exact: list[Text] = []
    unordered: list[Text] = []
    labels: list[Text] = []
    """Those that a reply states among its words, in fenced JSON or as `Queue: billing`."""


class CaseKeys(Struct, omit_defaults=True):
    name: Text | None = None
    prompt: Any = None
    expected: Any = None
    expect_tools: list[Text | CallRule] = []
    must_not_call: list[Text | CallRule] = []
    effects: Literal["any", "same", "state"] = "any"
    decisions: Literal["any", "same"] = "any"
    ignore_decisions: list[Text] = []
    decision_fields: DecisionFields | None = None
    says: list[Text] = []
    never_says: list[Text] = []
    reply_facts: bool = False
    grounded: Literal["ids", "numbers"] | bool | None = None
    """False switches off the suite's rule for one case, as it does for the budgets."""
    grounded_units: list[Literal["money", "percent", "duration"]] = []
    """Numbers of these units need a source too, for an agent that works out others."""
    known_facts: list[Text] = []
    """What the agent may state with no source, such as a fee from a prompt that Relive cannot see."""
    max_calls: Budget | bool | None = None
    max_tokens: Budget | bool | None = None
    max_turns: Budget | bool | None = None
    max_repeats: Annotated[int, Meta(ge=1)] | bool | None = None
    max_extra_calls: Count | bool | None = None
    """How many more calls one read may get in a single turn than it has in the whole recording."""
    judge: list[Text] = []
    min_scores: dict[Text, float] = {}
    output_exact: bool | Literal["label"] = False
    exact: bool = False
    ignore_in_prompt: list[Text] = []
    """Patterns for the parts of a prompt that change by themselves. The recorded model leaves them out."""
    steering: list[Text] = []
    """Calls that only direct the run, such as hand-offs. They are passed on to the agent."""
    also: list[Any] = []
    start_at: int | str | None = None
    pass_threshold: Annotated[float, Meta(gt=0, le=1)] = 1.0
    state: Literal["related", "strict"] = "strict"
    redact: list[Text] = []
    allow_hosts: list[Text] = []
    tools: dict[str, ToolSettings] = {}
    adds_to_defaults: list[Text] = []
    """The lists of this case that come on top of the suite's. `merge` resolves it."""
    bad: bool = False
    """The recording shows what must not happen again. It sets no example, for this case or any other."""

    @property
    def checks_facts(self) -> bool:
        return self.grounded is not False and bool(self.grounded or self.grounded_units)


def budget_limit(value: int | str | None, recorded: float | None) -> float | None:
    """What a budget allows. None if there is no budget, or no recorded amount to multiply."""
    if value is None or value is False:
        return None
    if isinstance(value, str):
        # Rounded, since 1.15 * 100 is just under 115.
        return None if recorded is None else round(float(value.removesuffix("x")) * recorded, 6)
    return value


class Task(Struct):
    """A case as a scenario set holds it. `metadata` has the case keys in the server's spelling."""

    id: str
    name: str
    prompt: Any = None
    expected_output: Any = None
    metadata: dict[str, Any] = {}

    @property
    def source_session_id(self) -> str | None:
        return self.metadata.get("sourceSessionId")
