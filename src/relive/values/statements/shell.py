"""A command line only reads if each part of it is known to."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from relive.values.statements.programs import ALWAYS_READ, MAY_READ, SHELLS, WRAPPERS
from relive.values.statements.shell_syntax import Command, NotParsed, Redirection, Splitter, Word
from relive.values.statements.statement import DEEPEST, LONGEST, Statement

_SYSTEM_FOLDER = re.compile(r"^/(?:usr/(?:local/)?)?bin/")
# Other variables, such as PATH or GIT_EXTERNAL_DIFF, choose what runs. In zsh, `path` does.
_HARMLESS_VARIABLE = re.compile(
    r"(?:LC_[A-Z]+|LANG|TZ|TERM|NO_COLOR|COLUMNS|IFS|(?!path=)[a-z_][a-z_\d]*)=|(?:GIT_)?PAGER=(?:cat)?\Z"
)
_NOWHERE = ("/dev/null", "/dev/stdout", "/dev/stderr")
_SCRIPT_OPTIONS = re.compile(r"(?:-[leux]+ )*-[leux]*c[leux]*")
_OPERATOR_WORD = re.compile(r"[;&|]+|[\d&]?>.*")
# These take only files, and print no file's name, so `./a` is `a` to them.
_TAKE_FILES = ("cat", "cp", "mkdir", "mv", "rm", "rmdir", "sed", "touch")
_HERE = re.compile(r"\A\./(?=\w)")
_SOME_WORDS = Word("", is_unknown=True)


@lru_cache(4096)
def read_shell(text: str) -> Statement:
    return _read(text, 0)


def read_words(words: Sequence[str]) -> Statement:
    """A program and its arguments. With an operator among them, the tool may be one that joins them."""
    statement = read_shell(shlex.join(words))
    if any(map(_OPERATOR_WORD.fullmatch, words)) and not read_shell(" ".join(words)).only_reads:
        return statement._replace(only_reads=False)
    return statement


def commands_in(text: str, depth: int = 0) -> Iterator[Command]:
    """As far as the text can be parsed, with what wrappers and inner shells run in their place."""
    commands: list[Command] = []
    with suppress(NotParsed):
        Splitter(text, commands, depth).split()
    for command in filter(None, commands):
        words = _unwrapped(command.words)
        if (script := _script(words)) is not None:
            yield from commands_in(script, depth + 1)
        else:
            yield Command(command.assignments, words, command.redirections)


def program_of(words: list[Word]) -> str:
    is_known = words and (words[0].is_literal or words[0].source == "[")
    return _SYSTEM_FOLDER.sub("", words[0].text) if is_known else ""


def only_reads(command: Command, depth: int = 0) -> bool:
    return (
        all(_HARMLESS_VARIABLE.match(each.text) for each in command.assignments)
        and all(map(_is_harmless, command.redirections))
        and (not command.words or _runs_a_reader(command.words, depth))
    )


def _read(text: str, depth: int) -> Statement:
    commands: list[Command] = []
    try:
        if len(text) > LONGEST or "\0" in text:
            raise NotParsed
        parts = Splitter(text, commands, depth).split()
    except NotParsed:
        return Statement(False, text)
    reads = all(only_reads(each, depth) for each in commands) and not _is_for_later(parts)
    return Statement(reads, tuple(each if isinstance(each, str) else _form(each, depth) for each in parts))


def _is_for_later(parts: list[Command | str]) -> bool:
    """A `cd` or an assignment at the end is for the next call, in a shell that stays open."""
    # One with no more than a redirection belongs to the loop or group before it.
    commands = [each for each in parts if isinstance(each, Command) and (each.words or each.assignments)]
    return not commands or program_of(commands[-1].words) in ("", "cd")


def _form(command: Command, depth: int) -> tuple[Any, ...]:
    words = [*map(_word_form, command.words)]
    if (script := _script(command.words)) is not None:
        words[-1] = ("script", _inner(script, depth).form)
    if program_of(command.words) in _TAKE_FILES:
        words = [_HERE.sub("", each) if isinstance(each, str) else each for each in words]
    redirections = tuple((each.operator, _word_form(each.target)) for each in command.redirections)
    return tuple(map(_word_form, command.assignments)), tuple(words), redirections


def _word_form(word: Word) -> Any:
    """What a word expands to depends on its quotes, and so does whether it is a keyword."""
    is_plain = word.is_literal and word.source not in ("time", "for")
    return word.text if is_plain else ("as written", word.source)


@lru_cache(64)
def _inner(script: str, depth: int) -> Statement:
    return _read(script, depth + 1)


def _is_harmless(redirection: Redirection) -> bool:
    operator, target = redirection.operator.lstrip("0123456789"), redirection.target
    if operator.startswith("<<"):
        return True
    if target.is_unknown:
        return False
    if operator.endswith("&") and re.fullmatch(r"\d|-", target.text):
        return True
    # From /dev/tcp, bash opens a connection.
    return target.text in _NOWHERE or (operator == "<" and not target.text.startswith("/dev/"))


def _runs_a_reader(words: list[Word], depth: int) -> bool:
    words = _unwrapped(words)
    program, arguments = program_of(words), words[1:]
    if (script := _script(words)) is not None:
        return _inner(script, depth).only_reads
    if program in ALWAYS_READ or (program == "env" and not arguments):
        return True
    texts = [each.text for each in arguments]
    if program == "for":
        return texts[1:2] == ["in"] and _HARMLESS_VARIABLE.match(f"{texts[0]}=") is not None
    if program == "command":
        return texts[:1] == ["-v"]
    if program not in MAY_READ or not all(map(_is_known, arguments)):
        return False
    while program == "find" and "-exec" in texts:
        start = texts.index("-exec")
        ends = (
            at for at in range(start, len(texts)) if texts[at] == ";" or texts[at - 1 : at + 1] == ["{}", "+"]
        )
        end = next(ends, start)
        run = _with_unknown(arguments[start + 1 : end], "{}")
        if depth > DEEPEST or not _runs_a_reader(run, depth + 1):
            return False
        del texts[start : end + 1], arguments[start : end + 1]
    return MAY_READ[program](texts)


def _is_known(argument: Word) -> bool:
    """It cannot turn into an option. A pattern is taken to match no file that is named like one."""
    if argument.is_pattern and argument.text.startswith("-"):
        return "=" in argument.text and not argument.is_unknown
    return not argument.is_unknown


def _unwrapped(words: list[Word]) -> list[Word]:
    """What `env`, `timeout` and the like run. One with an unknown option is left as it is."""
    for _ in range(DEEPEST):
        if (program := program_of(words)) not in WRAPPERS:
            break
        spelled = (
            each.text if each.is_literal and re.fullmatch(r"\S+", each.text) else "\t" for each in words
        )
        options = WRAPPERS[program].match("".join(f"{each} " for each in spelled).partition(" ")[2])
        rest = words[1 + options[0].count(" ") :] if options else []
        while program == "env" and rest and rest[0].is_literal and _HARMLESS_VARIABLE.match(rest[0].text):
            del rest[0]
        if not options or not rest or rest[0].text.startswith("-"):
            break
        words = [*_with_unknown(rest, options["mark"]), _SOME_WORDS] if program == "xargs" else rest
    return words


def _with_unknown(words: list[Word], mark: str | None) -> list[Word]:
    return [_SOME_WORDS if mark and mark in each.text else each for each in words]


def _script(words: list[Word]) -> str | None:
    """The line that `bash -c` is given."""
    if program_of(words) not in SHELLS or not all(each.is_literal for each in words):
        return None
    is_script = _SCRIPT_OPTIONS.fullmatch(" ".join(each.text for each in words[1:-1]))
    return words[-1].text if is_script and not words[-1].text.startswith(("-", "+")) else None
