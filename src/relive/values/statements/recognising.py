"""Telling a statement from a search for "delete my account", where no setting says which a value is."""

import re
import shlex
from collections.abc import Iterator
from typing import Any, Literal

from relive.values.names import name_words, word_set
from relive.values.paths import Path, field_of, walk
from relive.values.statements.arguments import read_statement
from relive.values.statements.programs import ALWAYS_READ, MAY_READ, SHELLS
from relive.values.statements.shell import commands_in, program_of
from relive.values.statements.shell_syntax import Command
from relive.values.statements.sql import read_sql
from relive.values.statements.statement import LONGEST

Language = Literal["sql", "shell"]

_COMMENT = re.compile(r"/\*M?!\d*|/\*.*?(?:\*/|\Z)|(?:--|^\s*#)[^\n]*", re.DOTALL)
_NAME = r"""(?>[\w$#.-]+|"[^"]{0,200}"|`[^`]{0,200}`|\[[^\]]{0,200}\])++"""
_END = r" ?(?:[;)]|\*/|$)"
_OBJECT = "table|view|index|schema|database|sequence|trigger|function|procedure|user|role|extension|type"
_ALIAS = r"(?:(?:as )?\w+ )?"
# Each has more of SQL's grammar than a sentence would. Spaces are single by now.
_WRITES = (
    rf"(?:insert|replace|merge)(?: or \w+| ignore)? (?:into|overwrite)(?: table)? {_NAME}"
    rf"(?: ?\(| {_ALIAS}(?:values|select|set|default|using|with)\b)",
    rf"delete (?:\w+ )?from (?:only )?{_NAME}(?:{_END}| {_ALIAS}(?:where|using|join|returning|limit \d))",
    rf"update (?:or \w+ )?{_NAME} (?:[^;]{{0,300}}? )?set (?:{_NAME} ?=|\()",
    rf"(?:create|drop|alter) (?:or replace |temp |temporary |unique |virtual |materialized )*(?:{_OBJECT}) "
    rf"(?:if (?:not )?exists|{_NAME}(?:{_END}| ?[(,]| (?:as|on|add|drop|rename|alter|modify|set|cascade)\b))",
    rf"truncate (?:table {_NAME}|{_NAME} ?;)",
    r"(?:grant|revoke) (?:all|select|insert|update|delete|usage)\b[\w, ]{0,100} on ",
    rf"(?:call|exec|execute) {_NAME}(?:\(| @)|copy {_NAME} (?:from|to) (?:'|stdin|program)",
    rf"attach (?:database )?'|pragma {_NAME} ?=|vacuum(?: into '| ?;)|do \$",
    rf"(?-i:(?:TRUNCATE|REINDEX|EXEC) {_NAME}|VACUUM(?: FULL)?){_END}",
)
_SQL_WRITE = re.compile(rf"(?i)(?:^(?:explain analyze)?|[;()]) ?(?:{'|'.join(_WRITES)})")
_SQL_QUERY = re.compile(
    r"(?i)(?:explain (?:analyze )?)?\(? ?(?:select\b.*?(?:\bfrom\b|\binto\b|\w\()|with .*? as ?\()"
    r"|pragma \w|show (?:tables|columns|create)\b"
)

_SQL_NAMES = word_set("sql query statement raw text")
_COMMAND_NAMES = word_set("command commands cmd cmdline script shell bash argv")
_PROGRAMS = (ALWAYS_READ | SHELLS | frozenset(MAY_READ)) | word_set(
    "rm rmdir mv cp mkdir chmod chown ln dd tee sudo pkill killall truncate shred rsync scp "
    "touch kill make patch tar unzip curl wget ssh pytest tox uv npx yarn pnpm go ruby perl java mvn gradle "
    "apt apt-get brew docker kubectl helm terraform aws gcloud systemctl psql mysql sqlite3 export source "
    "apply_patch ruff mypy reboot shutdown"
)
# These need no option or path to be plain.
_CHANGING_COMMAND = re.compile(
    r"(?:rm|rmdir|mkdir|pkill|killall) \S+$|(?:mv|cp|chmod|chown) \S+ \S+$|sudo |dd .*of=|kill \d+$"
    r"|git (?:add|commit|push|pull|reset|checkout|switch|restore|merge|rebase|clean|rm|mv|apply|stash)\b"
    r"|(?:pip3?|npm|yarn|pnpm|apt|apt-get|brew|cargo|helm) (?:install|uninstall|remove|add|publish)\b"
    r"|(?:docker|kubectl|terraform|systemctl) (?:rm|rmi|run|delete|apply|destroy|stop|restart|kill)\b"
)
_WORD = re.compile(r"[\w-]+")
_MOST_SEARCHED = 20_000
_OPTION_OR_FILE = re.compile(r"--?[A-Za-z\d].*|[.~]?\.?/.*|.*/|[\w./-]+\.(?:py|sh|js|txt|md|json|log|csv|db)")
_OF_A_QUESTION = word_set(
    "how what why when vs versus or the is not does error errors fails failed example examples usage command "
    "tutorial documentation meaning"
)


def plain_statements(arguments: Any) -> Iterator[tuple[Path, Any, Language]]:
    """Each value, at any depth, that is plainly SQL or a command line."""
    found: set[Path] = set()
    for path, value in walk(arguments, opening=True):
        if path[:-1] in found:  # It is a word of a command.
            continue
        names = set(name_words("".join(field_of(path)[-1:])))
        if isinstance(value, str) and (is_plain_sql(value) or {"sql"} <= names <= _SQL_NAMES):
            yield path, value, "sql"
        elif _is_plain_command(value, is_named=not names.isdisjoint(_COMMAND_NAMES)):
            found.add(path)
            yield path, value, "shell"


def plain_write(arguments: Any) -> tuple[Path, Language] | None:
    """The first value that is plainly a statement, and is not known to only read."""
    for path, value, language in plain_statements(arguments):
        if not read_statement(value, is_sql=language == "sql").only_reads:
            return path, language
    return None


def is_plain_sql(text: str) -> bool:
    words = " ".join(_COMMENT.sub(" ", text[:LONGEST]).split())
    # A comment's sign may stand in a string, and hide what follows from the first of these.
    if _SQL_WRITE.search(words) or _SQL_WRITE.search(" ".join(text[:LONGEST].split())):
        return True
    return bool(_SQL_QUERY.match(words)) and read_sql(text).is_parsed


def _is_plain_command(value: Any, *, is_named: bool) -> bool:
    if isinstance(value, list | tuple) and value and all(isinstance(each, str) for each in value):
        value = shlex.join(value) if len(value[0].split()) == 1 else "\n".join(value)
    if not isinstance(value, str):
        return False
    if not is_named and _PROGRAMS.isdisjoint(_WORD.findall(value, 0, _MOST_SEARCHED)):
        return False
    commands = list(commands_in(value[:_MOST_SEARCHED]))
    if is_named:
        programs = (program_of(each.words) for each in commands)
        first = "".join(value.split(maxsplit=1)[:1])
        return any(each in _PROGRAMS or each.startswith("./") for each in (first, *programs))
    return any(map(_is_no_search, commands))


def _is_no_search(command: Command) -> bool:
    """A known program, with what only a command line has."""
    program, texts = program_of(command.words), [each.text for each in command.words[1:]]
    if program not in _PROGRAMS or _OF_A_QUESTION.intersection(each.source for each in command.words):
        return False
    if _CHANGING_COMMAND.match(" ".join([program, *texts])):
        return True
    if any(re.search(r"[A-Za-z]\.[a-z]|/", each.target.text) for each in command.redirections):
        return True
    has_more = program == "echo" and bool(command.redirections)
    return has_more or any(map(_OPTION_OR_FILE.fullmatch, texts if program in ("find", "rm") else texts[:2]))
