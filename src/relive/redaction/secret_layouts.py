"""Finding credentials in text that sets a value apart from its name: tables, manifests, Markdown and SQL."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from relive.redaction.secret_names import PRIVATE_MEMBERS, is_common_word, is_plain_value
from relive.redaction.spans import compiled

_LITERAL = r"'(?>[^'\\\n]|''|\\.){0,500}+'"
_QUOTED = rf"""{_LITERAL}|"(?>[^"\\\n]|\\.){{0,500}}+"|`[^`\n]{{1,500}}+`"""
_VALUE = rf"""({_QUOTED}|(?>(?!\\{{1,15}}n)[^\s"'`<>]){{1,500}}+)"""
_TYPE = r"&?(?:'static )?[A-Za-z][\w.]{0,40}+(?:[\[<][\w.,|\[\] ]{0,60}[\]>])?\??"
# Between a variable's name and its `=`.
ANNOTATION = rf"(?:\??: ?{_TYPE}(?: ?\| ?{_TYPE}){{0,4}}| string)"
_LOOK_UP = r"""(?i:[\w.:$]{0,30}env)[\w.:]{0,64}+(?:[(\[]["'][\w.]{1,64}+["'])?"""
_OR_ELSE = (
    r"""(?:["']?[)\]]|(?<!["']))\s{0,40}+(?:\|\||\?\?|\?:)|["']?, ?default ?[=:]"""
    r"""|["']?[)\]](?: or| \{|\.(?:unwrap_or|orElse)\w{0,8}\((?:\|_\|)?)"""
)
# What may follow a credential's name. The group is the value.
_AFTER_NAME = (
    # `name: DB_PASSWORD` and then `value: ...`, in YAML, XML or a repr.
    rf"""["']?,?\s{{1,80}}+["']?[vV]alue["']?[ ]?[:=][ ]?{_VALUE}""",
    # Markdown: `**Password:** ...`, `**Password**: ...` and ``Password: `...` ``.
    rf"(?::[*_`]{{1,2}}|[*_`]{{1,2}}:|:(?= [*`]))[ \t]{{1,8}}+\*{{0,2}}{_VALUE}",
    # The default of a look-up: `env.API_KEY || "..."`, `password = getenv("DB", "...")`, `${TOKEN:-...}`.
    rf"(?:{_OR_ELSE})\s{{0,40}}+({_QUOTED})",
    rf"{ANNOTATION}? ?[:=] ?{_LOOK_UP}(?:{_OR_ELSE}|(?<=[\"']),)\s{{0,40}}+({_QUOTED})",
    r":-(?!\$)([^\s}]{1,500}+)\}",
    # A YAML block.
    r": [|>][+-]?\r?\n[ ]{1,80}+(?!\d++(?:[→\t]| ?\|))([^\r\n]{1,500}+)",
)
_SQL_PASSWORD = (
    r"(?i)(?:\bpassword(?: ?\(| for \S{1,99} ?=)?|\bidentified (?:with \w{1,64} )?by)"
    rf"""\s{{0,8}}[NE]?({_LITERAL}|"[^"\s]{{1,500}}+"(?![:\w])|(?<=by )\w{{1,99}}+(?=;))(?!\w)"""
)
_SQL_COLUMNS = r"(?i)\(([\w\s,\"`\[\]]{1,2000}+)\)\s{0,80}values\s{0,80}(?=\()"
_SQL_CELL = rf"\s*+((?>{_LITERAL}|\((?>{_LITERAL}|[^()']){{0,500}}+\)|[^,()'])*+)([,)])"
_NEXT_SQL_ROW = r"\s*+,?\s*+\("
_SECRET_MANIFEST = r"(?m)^( *+)(?:data|stringData):\r?\n((?>\1 ++[^\n]*+\n?)++)"
_PRIVATE_MEMBER = rf"""(?<![\w-])(?:{"|".join(PRIVATE_MEMBERS)})\\*+["']? ?: ?\\*+["']([\w+/-]{{16,}}+=?=?)"""
_LONGEST_HEADING = 2000


class Named(NamedTuple):
    """Where a value stands that the layout puts under a credential's name."""

    name: str
    start: int
    end: int


def named_values(
    text: str, names: list[tuple[int, int]], is_secret: Callable[[str], bool]
) -> Iterator[Named]:
    """`names` are the places of credentials' names in the text."""
    for start, end in names:
        for pattern in _AFTER_NAME:
            if (found := compiled(pattern).match(text, end)) and not _is_prose(text, found.span(1)):
                yield _unquoted(text[start:end], text, *found.span(1))
    yield from _in_tables(text, names, is_secret)
    if ")" in text:
        yield from _in_inserts(text, is_secret)
    if "kind: Secret" in text:
        yield from _in_secret_manifests(text)


def sql_passwords(text: str) -> Iterator[Named]:
    for found in compiled(_SQL_PASSWORD).finditer(text):
        # In `input("Your password " + name + "!")` the quote closes a string.
        if not found[1][1:].startswith((" ", ",", ")", ":", "]", "}")) and not is_common_word(found[1][1:-1]):
            yield _unquoted("password", text, *found.span(1))


def in_web_keys(text: str) -> Iterator[Named]:
    """JSON Web Keys that cannot be decoded: amid other text, cut off, or as a program prints them."""
    for table in compiled(r"\{[^{}]*+").finditer(text):
        if compiled(r"\bkty\b").search(table[0]):
            for member in compiled(_PRIVATE_MEMBER).finditer(text, *table.span()):
                yield Named("private_key", *member.span(1))


def _is_prose(text: str, place: tuple[int, int]) -> bool:
    """A link, a template, or a plain word with more words after it, as in "**Password:** must be long"."""
    value, goes_on = text[place[0] : place[1]], compiled(r" \w").match(text, place[1])
    if value.startswith(("http://", "https://", "[")) or is_common_word(value.strip("*.")):
        return True
    if value[0] == "`" and "${" in value:
        return True
    return bool(goes_on) and value[0] not in "'\"`" and is_plain_value(value)


def _unquoted(name: str, text: str, start: int, end: int) -> Named:
    value = text[start:end]
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"`":
        return Named(name, start + 1, end - 1)
    return Named(name, start, start + len(value.rstrip("*.,;)}")))


def _in_tables(text: str, names: list[tuple[int, int]], is_secret: Callable[[str], bool]) -> Iterator[Named]:
    """Markdown tables, what a database's shell prints, CSV and TSV."""
    done = 0
    for position, _ in names:
        if position < done:
            continue
        start = text.rfind("\n", 0, position) + 1
        done = _line_end(text, position)
        mark = next((each for each in "|\t,;" if each in text[start:done]), None)
        if mark is None or done - start > _LONGEST_HEADING:
            continue
        cells = _cells(text, start, done, mark)
        labels = [text[left:right].strip('*`":') for left, right in cells]
        columns = [i for i, label in enumerate(labels) if _is_label(label) and is_secret(label)]
        ruled = compiled(r"\n[ |+:]*+-[-|+: ]*+\r?(?=\n)").match(text, done)
        if mark == "|" and not ruled and columns == [0] and len(cells) == 2:
            # `| Password | ... |`, in a table of names and values.
            if " " not in (value := text[cells[1][0] : cells[1][1]]) and not is_common_word(value):
                yield _unquoted(labels[0], text, *cells[1])
        elif columns and all(map(_is_label, labels)) and (ruled or not text[start:done].count(f"{mark} ")):
            done = ruled.end() if ruled else done
            while len(row := _cells(text, done + 1, _line_end(text, done + 1), mark)) == len(cells) > 1:
                yield from (_unquoted(labels[column], text, *row[column]) for column in columns)
                done = _line_end(text, done + 1)


def _is_label(text: str) -> bool:
    return len(text) <= 40 and text.count(" ") < 3 and bool(compiled(r"[\w #.-]*").fullmatch(text))


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) % (len(text) + 1)


def _cells(text: str, start: int, end: int, mark: str) -> list[tuple[int, int]]:
    cells = []
    pattern = compiled(rf'[ ]*+((?>"[^"]*+")*+[^{mark}]*+)([{mark}]?)')
    while start <= end and (found := pattern.match(text, start, end)):
        cells.append((found.start(1), found.start(1) + len(found[1].rstrip())))
        start = found.end() + (not found[2])
    framed = mark == "|" and len(cells) > 2 and all(left == right for left, right in (cells[0], cells[-1]))
    return cells[1:-1] if framed else cells


def _in_inserts(text: str, is_secret: Callable[[str], bool]) -> Iterator[Named]:
    for insert in compiled(_SQL_COLUMNS).finditer(text):
        columns = [name.strip(' \t\r\n"`[]') for name in insert[1].split(",")]
        position = insert.end()
        while any(map(is_secret, columns)) and (row := compiled(_NEXT_SQL_ROW).match(text, position)):
            position = row.end()
            for name in columns:
                if not (cell := compiled(_SQL_CELL).match(text, position, position + 20_000)):
                    break
                position = cell.end()
                if is_secret(name) and (literal := compiled(_LITERAL).search(text, *cell.span(1))):
                    yield _unquoted(name, text, *literal.span())


def _in_secret_manifests(text: str) -> Iterator[Named]:
    """Every value of a Kubernetes Secret, whatever its key."""
    start = 0
    for document in text.split("\n---"):
        if compiled(r"(?m)^ *+kind: Secret\r?$").search(document):
            for block in compiled(_SECRET_MANIFEST).finditer(text, start, start + len(document)):
                for entry in compiled(r"(?m)^ ++[\w.-]++: ([^|>\s][^\r\n]*+)").finditer(text, *block.span(2)):
                    yield _unquoted("secret", text, *entry.span(1))
        start += len(document) + len("\n---")
