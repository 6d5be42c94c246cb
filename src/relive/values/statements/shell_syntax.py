"""Splitting a command line as a POSIX shell or bash does. What is not understood here is not parsed."""

import re
from typing import NamedTuple

from msgspec import Struct

from relive.values.names import word_set
from relive.values.statements.statement import DEEPEST, MASK

_SPACE = re.compile(r"(?>[ \t]+|\\\n)*+(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&&|\|\||\|&|[;&|\n)]|\((?!\()")
_REDIRECTION = re.compile(r"&>>?|\d*(?:<<<|<<-?|<[&>]|>[>&|]|[<>](?!\())")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
_PLAIN = re.compile(rf"{MASK}|[^ \t\n;&|()<>'\"\\$`*?\[{{~]+")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
# An offset, an index or a transformation may run code, and `=` assigns.
_VARIABLE = re.compile(r"\$(?:\w+|[?#@*$!-]|\{#?\w+(?:(?::?[-+]|[#%/^,])[^}{$`'\"\\()]*)?\})")
_ESCAPED_TEXT = re.compile(r"\$'(?>[^'\\]|\\.)*+'", re.DOTALL)
_BACKTICKS = re.compile(r"`([^`\\]*)`")
_SINGLE_QUOTES = re.compile(r"'([^']*)'")
_OPENING = word_set("if then elif else while until do { !")
_CLOSING = word_set("fi done }")
_NOT_UNDERSTOOD = word_set("case select function coproc [[")


class NotParsed(Exception):
    pass


class Word(NamedTuple):
    text: str
    """Without its quotes."""
    source: str = ""
    is_pattern: bool = False
    """It may stand for the names of files."""
    is_unknown: bool = False
    """It may stand for any words."""

    @property
    def is_literal(self) -> bool:
        return not (self.is_pattern or self.is_unknown)


class Redirection(Struct):
    operator: str
    target: Word


class Command(Struct):
    assignments: list[Word] = []
    words: list[Word] = []
    redirections: list[Redirection] = []

    def __bool__(self) -> bool:
        return bool(self.assignments or self.words or self.redirections)


class Splitter:
    """`commands` gets every simple command, also those inside substitutions, and keeps them on an error."""

    def __init__(self, text: str, commands: list[Command], depth: int = 0) -> None:
        self._text, self._at, self._depth = text, 0, depth
        self._commands = commands

    def split(self, *, is_inner: bool = False) -> list[Command | str]:
        """The commands of one list, and the operators and reserved words between them."""
        if self._depth > DEEPEST:
            raise NotParsed
        parts: list[Command | str] = []
        command, documents, groups = self._begin(), list[Redirection](), 0
        while self._take(_SPACE) and self._at < len(self._text):
            if found := self._take(_REDIRECTION):
                self._take(_SPACE)
                command.redirections.append(Redirection(found[0], self._word()))
                documents += command.redirections[-1:] * (found[0].lstrip("0123456789") in ("<<", "<<-"))
            elif found := self._take(_OPERATOR):
                operator = found[0]
                parts += [command] * bool(command)
                command, groups = self._begin(), groups + (operator == "(") - (operator == ")")
                if groups < 0:
                    break
                while operator == "\n" and documents:
                    self._read_document(documents.pop(0))
                _add_operator(operator, parts)
            elif (word := self._word()).source in _NOT_UNDERSTOOD and not command:
                raise NotParsed
            elif word.source in _OPENING | _CLOSING and not command:
                parts.append(word.source)
            elif not command.words and _ASSIGNMENT.match(word.source):
                command.assignments.append(word)
            else:
                command.words.append(word)
        parts += [command] * bool(command)
        if documents or groups != -is_inner:
            raise NotParsed
        return parts[:-1] if parts[-1:] == [";"] else parts

    def _begin(self) -> Command:
        self._commands.append(Command())
        return self._commands[-1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _word(self) -> Word:
        text, start = self._text, self._at
        pieces: list[str] = []
        is_pattern = is_unknown = False
        while self._at < len(text):
            char = text[self._at]
            if found := self._take(_PLAIN) or self._take(_SINGLE_QUOTES):
                pieces.append(found[found.lastindex or 0])
            elif char == "\\":
                pieces.append(self._escape())
            elif char == '"':
                self._at += 1
                is_unknown |= self._quoted(pieces, is_document=False)
            elif self._take(_ESCAPED_TEXT) or self._substitution("$<>"):
                is_unknown = True
            elif char in "*?[{~$":
                # `{}` and `HEAD~1` are plain, and `{a,b}` is not.
                is_unknown |= char in "{$" and not text.startswith("{}", self._at)
                is_pattern |= char in "*?[" or (char == "~" and (not pieces or text[self._at - 1] in "=:"))
                pieces.append(char)
                self._at += 1
            else:
                break
        if self._at == start or text.startswith(("(", "'", "`"), self._at):
            raise NotParsed
        return Word("".join(pieces), text[start : self._at], is_pattern, is_unknown)

    def _escape(self) -> str:
        escaped, self._at = self._text[self._at + 1 : self._at + 2], self._at + 2
        # A line that is continued within a word may join `$` to a parenthesis.
        if not escaped or (escaped == "\n" and self._text[self._at - 3] == "$"):
            raise NotParsed
        return escaped.strip("\n")

    def _quoted(self, pieces: list[str], *, is_document: bool) -> bool:
        """Reads to the closing quote, or to a document's end. Whether anything in there is expanded."""
        expands = False
        while char := self._text[self._at : self._at + 1]:
            if found := self._take(_IN_QUOTES):
                pieces.append(found[0])
            elif char == "\\":
                pieces.append(escaped if (escaped := self._escape()) in '$`"\\' else f"\\{escaped}")
            elif self._substitution("$"):
                expands = True
            else:
                self._at += 1
                if char == '"' and not is_document:
                    return expands
                pieces.append(char)
        if not is_document:
            raise NotParsed
        return expands

    def _substitution(self, signs: str) -> bool:
        text, at = self._text, self._at
        if self._take(_VARIABLE):
            return True
        if found := self._take(_BACKTICKS):
            Splitter(found[1], self._commands, self._depth + 1).split()
            return True
        if text.startswith(("${", "$[", "$((", "`"), at):
            raise NotParsed
        if text[at] not in signs or not text.startswith("(", at + 1):
            return False
        self._at, self._depth = at + 2, self._depth + 1
        self.split(is_inner=True)
        self._depth -= 1
        return True

    def _read_document(self, document: Redirection) -> None:
        """Its text takes the place of its delimiter."""
        delimiter, tabs = document.target, "\t*" * document.operator.endswith("-")
        end = re.compile(rf"^{tabs}{re.escape(delimiter.text)}$\n?", re.MULTILINE).search(
            self._text, self._at
        )
        if end is None or not delimiter.is_literal or "\n" in delimiter.source:
            raise NotParsed
        body, self._at = self._text[self._at : end.start()], end.end()
        expands = delimiter.source == delimiter.text and re.search(r"[$`\\]", body) is not None
        if expands and "\\\n" in body:
            raise NotParsed
        if expands:
            Splitter(body, self._commands, self._depth + 1)._quoted([], is_document=True)
        document.target = Word(body, body, is_unknown=expands)


def _add_operator(operator: str, parts: list[Command | str]) -> None:
    last = parts[-1] if parts else ";"
    follows_a_command = isinstance(last, Command) or last == ")" or last in _CLOSING
    if operator == "\n":
        parts += [";"] * follows_a_command
    elif operator == ")" or follows_a_command != (operator == "("):
        parts.append(operator)
    else:
        raise NotParsed
