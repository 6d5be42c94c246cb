"""What a session does, as a set that can be compared with another session's."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from relive.authoring.learn.statements import runs_statements
from relive.authoring.learn.verbs import guess_writes
from relive.data.recording import FETCHED_KEY, Observation, Turn
from relive.data.resolving import current_names
from relive.data.settings import ToolSettings
from relive.formats.recording import Recording
from relive.stubs.tools.rules import ToolRules
from relive.suites.start import turns_to_send
from relive.values.decoding import from_payload
from relive.values.display import as_text
from relive.values.failures import looks_failed
from relive.values.names import word_set
from relive.values.statements.recognising import plain_statements, plain_write

Kind = Literal["tool", "error", "message", "write", "pair", "writes", "ending", "request"]
WORDINGS = ("message", "request")
"""The kinds that are taken from free text, of which there is no end."""

_ERROR_WORDS = 6
_REQUEST_LENGTH = 300
_GREETING_LENGTH = 20
_VARYING = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")|\S*[\d@/\\]\S*""")
_LETTERS = re.compile(r"[^\W\d]+")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"
_UNSPACED_PAIRS = re.compile(f"(?=([{_UNSPACED}]{{2}}))")
_SENTENCE = re.compile(r"[.!?\n]\s+")
_FILLER = word_set(
    "about actually also been could does from good have hello help here hoping into just know like looking "
    "make might need please recent recently should some than thank thanks that their them then there these "
    "they this today trying want wanted well were what when where which will with wondering would your"
)


class Behaviour(NamedTuple):
    """One thing that a session does. It holds no argument, and no id or amount of an error."""

    kind: Kind
    names: tuple[str, ...]

    def __str__(self) -> str:
        match self.kind, self.names:
            case "tool", (name,):
                return f"calls {name}"
            case "error", (name,):
                return f"{name} fails"
            case "message", (name, words):
                return f'{name} fails with "{words}"'
            case "write", (name,):
                return f"writes with {name}"
            case "pair", (first, second):
                return f"calls {first} twice in a row" if first == second else f"calls {first}, then {second}"
            case "writes", names:
                return f"writes with {' and '.join(names)} in one session"
            case "ending", names:
                return f"stops after {names[0]}" if names else "calls no tool"
        return f'is asked about "{self.names[0]}"'


def behaviours(
    recording: Recording, tools: Mapping[str, ToolSettings] | None = None, start: int = 0
) -> frozenset[Behaviour]:
    """What the session does from turn `start` on. `tools` gives today's names, and says which tools write."""
    turns = [recording.traces[number] for number in turns_to_send(recording, start)]
    if not turns:
        return frozenset()
    tools = tools or {}
    renames = current_names(dict(tools)) if tools else {}
    found = {Behaviour("request", (word,)) for word in _request_words(turns)}
    called, written = [], set()
    for call in (call for turn in turns for call in turn.tool_calls):
        if call.metadata.get(FETCHED_KEY):
            continue
        called.append(name := renames.get(call.name, call.name))
        if (error := _error(call)) is not None:
            found.add(Behaviour("error", (name,)))
            if words := _error_words(error[:200]):
                found.add(Behaviour("message", (name, words)))
        elif _writes(name, call, tools.get(name), recording):
            written.add(name)
    found.update(Behaviour("tool", (name,)) for name in set(called))
    found.update(Behaviour("pair", pair) for pair in set(pairwise(called)))
    found.update(Behaviour("write", (name,)) for name in written)
    if len(written) > 1:
        found.add(Behaviour("writes", tuple(sorted(written))))
    return frozenset([*found, Behaviour("ending", tuple(called[-1:]))])


def _writes(name: str, call: Observation, settings: ToolSettings | None, recording: Recording) -> bool:
    arguments = call.input if isinstance(call.input, dict) else {}
    if settings and settings.statement:
        rules = ToolRules(name, settings, {}, settings.renamed_args)
        return bool(rules.writes(rules.renamed(arguments)))
    if settings and settings.writes is not None:
        return settings.writes
    # Sessions are picked before `pin` has proposed `sql` or `shell`.
    if runs_statements(name, recording.tools.get(name)) and any(plain_statements(arguments)):
        return plain_write(arguments) is not None
    if (info := recording.tools.get(name)) is None:
        return guess_writes(name)
    return guess_writes(name, info.description) if info.writes is None else info.writes


def _error(call: Observation) -> str | None:
    """What a failed call said, or None if it worked."""
    if call.error is not None:
        return call.error
    if not looks_failed(answer := from_payload(call.output)):
        return None
    said: Any = answer
    if isinstance(answer, dict):
        said = next((answer[key] for key in ("error", "message", "reason") if answer.get(key)), "")
    return as_text(said)


@lru_cache(4096)
def _error_words(error: str) -> str:
    """Its first words, less the ids, amounts, quotations and names, which vary from session to session."""
    words = _LETTERS.findall(_VARYING.sub(" ", error))
    words = words[1:] if words and words[0].lower() == "error" else words
    plain = [word for word in words[1:] if not word[0].isupper() or "_" in word]
    return " ".join([*words[:1], *plain][:_ERROR_WORDS]).lower()


def _request_words(turns: list[Turn]) -> Iterator[str]:
    """The words of the opening request. One that has a capital in mid-sentence is a name, and is left out."""
    text = turns[0].user_message() or ""
    if len(text) < _GREETING_LENGTH and len(turns) > 1:
        text = f"{text}. {turns[1].user_message() or ''}"
    text = text[:_REQUEST_LENGTH]
    if not text.isascii() and (pairs := _UNSPACED_PAIRS.findall(text)):
        yield from pairs
        return
    for sentence in _SENTENCE.split(text):
        for word in (sentence[:1].lower() + sentence[1:]).split():
            word = word.strip(",.;:!?\"'()")
            if len(word) > 3 and word.isalpha() and word.islower() and word not in _FILLER:
                yield word
