"""`sql` and `shell`: the argument that holds what a tool runs."""

import re
from collections import Counter
from functools import lru_cache

from relive.authoring.learn.proposal import Proposal
from relive.authoring.learn.verbs import guess_writes, names_a_change
from relive.data.recording import Observation, ToolInfo
from relive.values.display import count
from relive.values.names import name_words, word_set
from relive.values.paths import field_of, parse, places, spell
from relive.values.statements.recognising import Language, plain_statements

_RUNNING = word_set("run runs execute executes exec perform performs")
_RUNNERS = _RUNNING | word_set(
    "sql sqlite postgres psql mysql duckdb bigquery snowflake db database query bash sh zsh shell terminal "
    "command cmd cli"
)
_CAPTIONS = word_set("description explanation justification purpose reason reasoning thought")
# Enough to tell, and each takes a parse.
_MOST_CALLS = 200


def runs_statements(name: str, info: ToolInfo | None) -> bool:
    """Whether it may run a statement that it is given. `save_query` writes, whatever the query does."""
    return _may_run(name, info.description or "", info.writes) if info else _may_run(name, "", None)


@lru_cache(4096)
def _may_run(name: str, description: str, writes: bool | None) -> bool:
    words = name_words(name)
    if names_a_change([word for word in words if word not in _RUNNING]):
        return False
    is_read = not guess_writes(name, description) if writes is None else not writes
    return is_read or bool(_RUNNERS.intersection(words) or _RUNNING.intersection(name_words(description)[:4]))


class Statements:
    """The calls of one tool."""

    def __init__(self) -> None:
        self._calls = 0
        self._plain: Counter[tuple[Language, str]] = Counter()
        self._captions: Counter[str] = Counter()
        self._parameters: set[str] = set()
        """Those named like a caption that the statement may use."""

    @property
    def has_commands(self) -> bool:
        return any(language == "shell" for language, _ in self._plain)

    def add(self, call: Observation) -> None:
        if self._calls == _MOST_CALLS or not isinstance(call.input, dict):
            return
        self._calls += 1
        found = set()
        for path, value, language in plain_statements(call.input):
            # A setting cannot name a place inside a text that holds JSON, or a key with a dot.
            if (field := field_of(path)) and any(places(call.input, parse(spell(field)))):
                are_lines = isinstance(value, list | tuple) and name_words(field[-1])[-1:] == ["commands"]
                found.add((language, spell(field) + ".*" * are_lines))
        self._plain.update(found)
        for name in _CAPTIONS.intersection(call.input):
            value, others = call.input[name], [each for key, each in call.input.items() if key != name]
            if re.search(rf"(?i)[:@$({{]{name}\b", str(others)) or not isinstance(value, str | None):
                self._parameters.add(name)
            self._captions[name] += " " in str(value)

    def captions(self) -> Proposal | None:
        """The arguments in which a model tells a person what its statement is for."""
        found = {name: times for name, times in sorted(self._captions.items()) if times}
        names = [name for name in found if name not in self._parameters]
        evidence = (
            f"{name} only put the statement in words, in {count(found[name], 'call')}" for name in names
        )
        return Proposal(names, "; ".join(evidence)) if names else None

    def proposal(self) -> tuple[Language, Proposal] | None:
        """An agent also sends broken statements, and commands of programs that Relive does not know."""
        usual = [(key, times) for key, times in self._plain.items() if 2 * times >= self._calls]
        if len(usual) != 1:
            return None
        (language, path), times = usual[0]
        what = "SQL" if language == "sql" else "a command line"
        return language, Proposal(path, f"{path} held {what} in {times} of {count(self._calls, 'call')}")
