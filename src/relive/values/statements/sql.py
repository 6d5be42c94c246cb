"""SQL of an unknown dialect. It only reads if one dialect parses it as a query, and none sees more in it."""

import logging
import re
from collections import Counter
from contextvars import ContextVar
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from relive.values.statements.sql_tokens import Token, Tokens, Unclear, readings
from relive.values.statements.sql_words import BARE_PRAGMAS, CHANGING, PRAGMAS_OF_A_NAME, PURE
from relive.values.statements.statement import DEEPEST, LONGEST, Statement

if TYPE_CHECKING:
    from sqlglot import exp

_MOST_TOKENS = 10_000
_NODES_FOR_A_TOKEN = 20

# These match a statement's outline: its words in capitals, with `'` for a value and `"` for a quoted name.
_QUERY = r"(?:\( )*(?:SELECT|WITH|VALUES|FROM) "
_OPTION = r"(?:ANALY[SZ]E|VERBOSE|QUERY|PLAN|EXTENDED|FORMAT|JSON|TEXT|TREE|COSTS|BUFFERS|TRUE|FALSE|[(),=]) "
_BEFORE_A_QUERY = re.compile(rf"(?:(?:EXPLAIN|DESCRIBE|DESC|SUMMARIZE) (?:{_OPTION})*?)?(?={_QUERY})")
_SHOWN = "FULL|ALL|CREATE|TABLES?|VIEWS?|COLUMNS|FIELDS|INDEX|INDEXES|KEYS|DATABASES?|SCHEMAS?|FROM|IN|LIKE"
# sqlglot parses few of these. The match is their keywords.
_LOOK_AT_THE_SCHEMA = re.compile(
    rf"SHOW (?:(?:{_SHOWN}) )*"
    rf"|(?:DESCRIBE|DESC|SUMMARIZE|TABLE) (?!{_OPTION})(?:TABLE |VIEW )?(?=\S+ (?:[.-] \S+ )*$)"
    rf"|PRAGMA (?:\w+ \. )?(?:{'|'.join(PRAGMAS_OF_A_NAME)}) \( (?=\S+ \) $)"
    rf"|PRAGMA (?:\w+ \. )?(?:{'|'.join(BARE_PRAGMAS)}) $"
)
_EFFECT = re.compile(
    r" (?:FOR (?:KEY )?SHARE|LOCK IN|NEXT VALUE FOR|TRUNCATE TABLE|->> CALL) "
    r"| (?:COMMIT|ROLLBACK|SHUTDOWN|CHECKPOINT|RECONFIGURE|REVERT|SETUSER) $"
)
# With no quotes, `user` and `current_date` are functions.
_PLAIN_NAME = re.compile(r"(?!current_|local|(?:session_|system_)?user$)[a-z_][a-z_0-9]*")
_OF_THE_DATABASE = ("PG_CATALOG", "SAFE")

_is_parsing = ContextVar("is_parsing", default=False)
# The agent may use sqlglot too, and keeps its warnings.
logging.getLogger("sqlglot").addFilter(lambda _: not _is_parsing.get())


class _Parsed(NamedTuple):
    only_reads: bool
    form: tuple[str, ...]
    column_lists: Counter[str]
    """The names that look like calls, as `t` does in `WITH t(a, b) AS`."""


@lru_cache(4096)
def read_sql(text: str) -> Statement:
    try:
        found = readings(text, _MOST_TOKENS) if len(text) <= LONGEST else {}
    except Unclear:
        found = {}
    by_dialect = {names[0]: each for reading, names in found.items() if (each := _parse_all(reading, names))}
    if not (parsed := list(by_dialect.values())):
        return Statement(False, text)
    column_lists = sum((each.column_lists for each in parsed[0]), Counter[str]())
    only_reads = all(each.only_reads for reading in parsed for each in reading) and not any(
        _may_write(tokens, column_lists) for statements in found for tokens in statements
    )
    forms = (tuple(each.form for each in reading) for reading in parsed)
    # These start a comment in some databases, and are an error in others.
    signs = {each.text for statements in found for tokens in statements for each in tokens} & {"#", "//"}
    return Statement(only_reads, (next(iter(by_dialect)), *dict.fromkeys(forms), *sorted(signs)))


def _may_write(tokens: Tokens, column_lists: Counter[str]) -> bool:
    """By its words alone, since a database may run what sqlglot cannot parse."""
    if _is_refused(tokens):
        return False
    words, outline = _outline(tokens)
    if schema := _LOOK_AT_THE_SCHEMA.match(outline):
        words = words[schema[0].count(" ") :]
    elif not _BEFORE_A_QUERY.match(outline):
        return True
    return bool(CHANGING.intersection(words) or _EFFECT.search(outline) or _calls(words) - column_lists)


def _is_refused(tokens: Tokens) -> bool:
    """It has a quote that never ends, or starts with another dialect's comment."""
    return tokens[0].text in ("-", "#", "//") or any(each.kind == "broken" for each in tokens)


def _calls(words: list[str]) -> Counter[str]:
    """Those of functions that are not known to be pure."""
    calls = Counter[str]()
    for owner, before, name, after in zip(["", "", *words], ["", *words], words, words[1:], strict=False):
        is_name = name[0].isalpha() or name[0] in '_"$' or not name.isascii()
        is_builtin = before not in (".", ":", "@") or (before == "." and owner in _OF_THE_DATABASE)
        calls[name] += after == "(" and is_name and not (is_builtin and name in PURE)
    return +calls


def _outline(tokens: Tokens) -> tuple[list[str], str]:
    marks = {"string": "'", "value": "'", "quoted": '"'}
    words = [marks.get(each.kind) or _capitals(each) for each in tokens if each.kind != "hint"]
    return words, "".join(f"{word} " for word in words)


def _capitals(token: Token) -> str:
    return token.text.upper() if token.kind == "word" and token.text.isascii() else token.text


def _parse_all(statements: tuple[Tokens, ...], dialects: list[str]) -> list[_Parsed]:
    """Empty unless each one can be parsed."""
    parsed = []
    for tokens in statements:
        if _is_refused(tokens) or not dialects or (each := _parse(tokens, dialects)) is None:
            return []
        parsed.append(each)
    return parsed


def _parse(tokens: Tokens, dialects: list[str]) -> _Parsed | None:
    from sqlglot import exp

    _, outline = _outline(tokens)
    if schema := _LOOK_AT_THE_SCHEMA.match(outline):
        keywords = schema[0].count(" ")
        form = (*map(_capitals, tokens[:keywords]), *(each.text for each in tokens[keywords:]))
        return _Parsed(True, form, Counter())
    opening = _BEFORE_A_QUERY.match(outline)
    tree = _tree(tokens[opening[0].count(" ") if opening else 0 :], dialects)
    # A few words of English are an expression.
    if tree is None or isinstance(tree, exp.Command | exp.Condition | exp.Alias):
        return None
    if (plain := _plainly_spelled(tokens, tree)) != tokens and (parsed := _parse(plain, dialects)):
        return parsed
    # Keywords are the words that name nothing. A name keeps its case, which may be that of a result's column.
    names = [
        each.name
        for each in tree.find_all(exp.Identifier, exp.Var, exp.Anonymous)
        if not each.args.get("quoted") and not (isinstance(each, exp.Anonymous) and each.name.upper() in PURE)
    ]
    aliases = (each.this for each in tree.find_all(exp.TableAlias) if each.columns and each.this)
    return _Parsed(
        isinstance(tree, exp.Query | exp.Values) and tree.find(exp.DML, exp.DDL, exp.Command) is None,
        (*map(_as_compared, tokens[:1] + tokens, tokens), ";", *names),
        Counter('"' if each.args.get("quoted") else each.name.upper() for each in aliases),
    )


def _plainly_spelled(tokens: Tokens, tree: "exp.Expr") -> Tokens:
    """A change of one table, with no needless quotes, and without the table's name in its condition."""
    from sqlglot import Tokenizer, exp

    tables = list(tree.find_all(exp.Table))
    if not isinstance(tree, exp.DML) or len(tables) != 1 or tree.find(exp.Returning, exp.Select):
        return tokens
    # Some databases take "a" for a text, though not as a table's name, and hardly before a comparison.
    columns = (each for each in tree.find_all(exp.Column) if not each.table)
    texts = {
        each.name for each in columns if not isinstance(each.parent, exp.Predicate) or each.arg_key != "this"
    }
    has_quotes = bool(tables[0].this and tables[0].this.args.get("quoted"))
    plain: list[Token] = []
    in_condition = is_cut = False
    for token in tokens:
        name = token.text[1:-1]
        is_name = token.kind == "quoted" and has_quotes and name not in texts
        if is_name and _PLAIN_NAME.fullmatch(name) and name.upper() not in Tokenizer.KEYWORDS:
            plain.append(Token("word", name, True))
        elif (
            in_condition and token.text == "." and plain[-1].text == tables[0].name and plain[-2].text != "."
        ):
            plain.pop()
            is_cut = True
            continue
        else:
            plain.append(token._replace(is_spaced=token.is_spaced or is_cut))
        in_condition, is_cut = in_condition or _capitals(token) == "WHERE", False
    return tuple(plain)


def _as_compared(before: Token, token: Token) -> str:
    if token.kind == "word" and before.kind == "value" and not token.is_spaced:
        return f"+{token.text}"  # In `2nd`, it may be part of a name.
    if before.text in (".", ":", "@"):
        return token.text
    return "<>" if token.text == "!=" else _capitals(token)


def _tree(tokens: Tokens, dialects: list[str]) -> "exp.Expr | None":
    import sqlglot

    depths = accumulate((each.text in ("(", "[")) - (each.text in (")", "]")) for each in tokens)
    if max(depths) > DEEPEST:
        return None
    # Values change nothing of the grammar, and sqlglot knows neither masks nor each driver's parameters.
    stand_ins = {"string": "'1'", "value": "1", "hint": ""}
    text = "".join(" " * each.is_spaced + stand_ins.get(each.kind, each.text) for each in tokens)
    quiet = _is_parsing.set(True)
    try:
        for dialect in dialects:
            try:
                # The parser backtracks, on some nestings without end.
                return sqlglot.parse_one(text, dialect, max_nodes=_NODES_FOR_A_TOKEN * len(tokens))
            except Exception:  # On text that is no SQL it also raises errors that are not its own.
                continue
        return None
    finally:
        _is_parsing.reset(quiet)
