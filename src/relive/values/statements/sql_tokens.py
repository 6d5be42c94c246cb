"""SQL as tokens. Databases disagree on where a string or a comment ends, so each gets its own reading."""

import re
from functools import cache
from typing import NamedTuple

from relive.values.statements.statement import MASK


def _doubled(quote: str) -> str:
    return rf"{quote}(?>[^{quote}]++|{quote}{quote})*+{quote}"


def _escaped(quote: str) -> str:
    return rf"{quote}(?>[^{quote}\\]++|\\.|{quote}{quote})*+{quote}"


_PLAIN, _ESCAPED = _doubled("'"), _escaped("'")
_PLAIN_NAME, _ESCAPED_NAME, _BACKTICKS = _doubled('"'), _escaped('"'), _doubled("`")
_TRIPLE = r"(?P<triple>'{3}|\"{3})(?>\\.|(?!(?P=triple)).)*+(?P=triple)"
_DOLLARS = r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)"
_MYSQL_COMMENT = r"#|--(?![^\x00-\x20])"
_LETTER = r"[^\s\x00-\x23\x25-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f]"
# In `a=-1` the sign belongs to the number.
_OPERATOR = r"<=>|->>|#>>|<>|[<>!:]=|=>|->|#>|::|\|\||&&|<<|>>|[!~][~*]+|\*\*|//|@>|<@|\?[|&]|."

# sqlglot's dialects, and their strings, quoted names and starts of a comment.
_DIALECTS = (
    (("sqlite",), _PLAIN, rf"{_PLAIN_NAME}|{_BACKTICKS}|\[[^\]]*+\]?", "--"),
    (("duckdb", "postgres"), rf"(?<=\b[eE]){_ESCAPED}|{_PLAIN}|{_DOLLARS}", _PLAIN_NAME, "--"),
    (("mysql",), _ESCAPED, f"{_ESCAPED_NAME}|{_BACKTICKS}", _MYSQL_COMMENT),
    (("bigquery",), f"{_TRIPLE}|{_ESCAPED}", f"{_ESCAPED_NAME}|{_escaped('`')}", "#|--"),
    (("snowflake",), rf"{_ESCAPED}|\$\$.*?(?:\$\$|\Z)", _PLAIN_NAME, "//|--"),
    (("tsql",), _PLAIN, rf"{_PLAIN_NAME}|\[(?>[^\]]++|\]\])*+\]?", "--"),
    # With NO_BACKSLASH_ESCAPES, and with standard_conforming_strings off.
    ((), _PLAIN, f"{_PLAIN_NAME}|{_BACKTICKS}", _MYSQL_COMMENT),
    ((), f"{_ESCAPED}|{_DOLLARS}", _PLAIN_NAME, "--"),
)
# Code that MySQL runs, a comment that may nest or never ends, and a line that may have ended.
_MORE_THAN_A_COMMENT = re.compile(r"\A/\*(?:M?!|.*/\*|(?!.*\*/))|\A(?!/\*).*\r(?!\Z)", re.DOTALL)


class Token(NamedTuple):
    kind: str
    text: str
    is_spaced: bool
    """Space or a comment came before it."""


Tokens = tuple[Token, ...]


class Unclear(Exception):
    """No reading of the text can be trusted."""


def readings(text: str, most_tokens: int) -> dict[tuple[Tokens, ...], list[str]]:
    """Each way to split a text into statements, with the dialects that split it so."""
    found: dict[tuple[Tokens, ...], list[str]] = {}
    for dialects, *spellings in _DIALECTS:
        found.setdefault(_statements(text, _pattern(*spellings), most_tokens), []).extend(dialects)
    return found


@cache
def _pattern(string: str, quoted: str, comment: str) -> re.Pattern[str]:
    kinds = {
        "space": r"[ \t\r\n\f]+",
        "hint": r"/\*\+.*?(?:\*/|\Z)",
        "comment": rf"(?:{comment})[^\n]*|/\*.*?(?:\*/|\Z)",
        "value": rf"{MASK}|%\(\w+\)s|%s\b|[?$]\d+|0[xXbB]\w+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?",
        "string": rf"(?:[bBeEnNrRxX](?='))?(?:{string})",
        "quoted": quoted,
        "word": rf"{_LETTER}+",
        "broken": r"['\"].*|`",
        "unclear": r"[\s\x00-\x1f]",
        "sign": _OPERATOR,
    }
    return re.compile("|".join(f"(?P<{kind}>{spelled})" for kind, spelled in kinds.items()), re.DOTALL)


def _statements(text: str, pattern: re.Pattern[str], most_tokens: int) -> tuple[Tokens, ...]:
    statements: list[list[Token]] = [[]]
    is_spaced = False
    for number, found in enumerate(pattern.finditer(text)):
        kind = found.lastgroup or ""
        is_comment = kind in ("comment", "hint")
        if number > most_tokens or kind == "unclear" or (is_comment and _MORE_THAN_A_COMMENT.match(found[0])):
            raise Unclear
        if found[0] == ";":
            statements.append([])
        elif kind not in ("space", "comment"):
            statements[-1].append(Token(kind, found[0], is_spaced))
        is_spaced = is_comment or kind == "space"
    return tuple(tuple(each) for each in statements if each)
