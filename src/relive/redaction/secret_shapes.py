"""Finding credentials in free text.

Substring checks come before any pattern, patterns are compiled on first use, and each is linear.
"""

import re
from collections.abc import Generator, Iterable, Iterator
from urllib.parse import unquote

from relive.redaction.kept_fields import field_key
from relive.redaction.line_marks import behind_marks
from relive.redaction.secret_layouts import ANNOTATION, Named, in_web_keys, named_values, sql_passwords
from relive.redaction.secret_names import (
    NAME_HINTS,
    is_common_word,
    is_doubtful_name,
    is_no_secret,
    is_plain_value,
    is_secret_name,
)
from relive.redaction.sentences import in_sentences
from relive.redaction.spans import Span, compiled

# In encoded text a word may also begin right after `\n` or `%20`.
WORD_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_PROVIDER_KEY = rf"""(?ax){WORD_START}(?:
    (?:sk|xai|pplx|glpat|xox[abeprs]|xapp|nvapi|tvly|GOCSPX|pypi(?=-AgE))-[\w-]{{12,}}
  | (?:[sr]k_(?:live|test)|github_pat|lsv2_(?:pt|sk)|sb_secret|lin_api|pcsk)_\w{{8,}}
  | (?:gh[pousr]|whsec)_\w{{12,}}
  | (?:hf|gsk|npm|r8|sk|ntn|shpat|shpss|dop_v1)_[A-Za-z0-9]{{20,}}
  | (?:AKIA|ASIA)[A-Z0-9]{{16}}(?![\w+])
  | AIza[\w-]{{30,}} | ya29\.[\w-]{{20,}} | SG\.[\w-]{{16,}}+\.[\w-]{{16,}} | dapi[0-9a-f]{{32}}
  | eyJ[\w-]{{6,}}+\.[\w-]{{2,}}+\.[\w-]*+(?:\.[\w-]++\.[\w-]++)?
)"""
_KEY_CHARACTERS = bytes(
    120 if code < 128 and (chr(code).isalnum() or chr(code) in "_-.") else 32 for code in range(256)
)
_SHORTEST_KEY = b"x" * 16
_PEM = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,6}-----"
    r"(?:(?>[\w\s+/=:,\\]++|-(?!----))*+-----END [A-Z ]{1,50}-----|(?>(?>\s|\\++[nr])*+[\w+/=]{16,}+)++)"
)
_URL_SECRETS = (
    r"""://[^\s/:@"'<>]{0,200}+:(?!\d{1,5}[?#,;])([^\s/"<>\\]{1,500})@(?=[\w\[])""",
    r"://[\w.-]{1,64}+:(?!\d{1,5}/)([\w/+=]{1,200}+)@",
    r"://([\w-]{20,200}+)@",
    r"://hooks\.slack\.com/services/([\w/]{16,})",
    r"://discord(?:app)?\.com/api/webhooks/\d++/([\w-]{16,})",
    r"://api\.telegram\.org/bot(\d++:[\w-]{16,})",
)
_SIGNED_QUERY = r"[?&](?:key(?==[\w-]{20})|sig|(?:x-amz-|x-goog-)?signature)=([\w%+/=.~-]{8,})"
_COMMAND_LOGINS = {
    "curl ": r""" (?:-u|--user) ["']?[\w.@-]{1,64}+:(?![$\d]+\s)([^\s"'\\]++)""",
    "mysql": r"""\bmysql\w{0,10} (?:[^\n|;&]{0,200}? )?-p["']?([^\s"'\\]++)""",
    "sshpass": r"""\bsshpass (?:-\w )?-p ?["']?([^\s"'\\]++)""",
    " login ": r"\b(?:docker|podman|buildah|nerdctl|skopeo|oras|registry|az|acr|oc|cf) login "
    r"""(?:[^\n|;&]{0,200}? )?-p[ =]?["']?(?![$`])([^\s"'\\]++)""",
    "--password-stdin": r"""\becho (?:-n )?["']?(?![$`])([^\s"'\\|]++)["']? ?\|[^\n|;&]{0,200}-stdin""",
    "redis-cli": r"""\bredis-cli (?:[^\n|;&]{0,200}? )?-a ["']?(?![$`])([^\s"'\\]++)""",
}
# A line of `.pgpass` is host:port:database:user:password.
_PGPASS = r""":(\d{4,5}|\*)(?::[A-Za-z_*][\w.@-]{0,99}+){2}:((?>\\[:\\]|[^\s:"'\\]){1,200}+)(?!:)"""
# With only a space after the name, the value needs a digit, and must not end as `sha256-hashed` or a file.
_AFTER_SPACE = (
    r"""[ \t]{1,40}+["']?(?![\w.-]{1,200}[.-][a-z]++(?![\w-]))(?=\S{0,200}\d)"""
    r"""(\w[\w+/.~!@#$%^&*-]{6,200}[\w+/!#$%*]=?=?)\.?(?![^\s"'`,;)\\])"""
)
_SCHEME = r"(?i)(?:bearer|basic|token|digest|negotiate|bot|api-?key) +(?=\S)"
_AFTER_NAME = r"""[\w-]{0,24}+(?=\\{0,15}["']|[ \t]{0,8}[:=]|[\s>*`|,;)\]?])"""
_SEPARATOR = (
    r"""(\\{0,15}["']|)\]?"""
    rf"({ANNOTATION} = |[ \t]{{0,40}}(?:=>|:=|=(?!=)|:(?!:|//|-[^\s}}]{{0,500}}+}}))[ \t]{{0,40}}|, ?| |>)"
)
# With `${`, it is code. Right after `=`, a backtick may also open a shell's command or close Markdown's code.
_BACKTICK = r"(?:(?<![=:>])|(?=`(?![a-z]++`)\w[^`\s]*+`))`(?=(?!\s)(?>[^`$\n]|\$(?!\{))++`)"
_OPENING = rf"""(?:SecretStr\(|Field\((?:default=)?|\[(?=\\*["']))?b?(\\{{0,15}})(["']|{_BACKTICK})"""
_BARE = r"""(?>[^\s"'`&;,\\<>]++|[&;,](?![\w. -]{1,40}=|[\s"'\\]|$))++"""
_CODE = r"[A-Za-z_][A-Za-z_.]*+[(\[]|(?:self|os|process|settings|config|args)\.|[\[{(]"
_TEST_NAME = r"(?:\b|_)[Tt]ests?(?:[_./:]|[A-Z][a-z])|[a-z]Tests?\b|\.[a-z]{1,4}$"
_OTHER_RESULT = r"\b(?:X?FAIL|SKIP)\b|(?s:\bPASS\]?: .*PASS\]?: )"
_LOGIN_FIELD = r"(?i)\b(?:user(?:name)?|login|host|e-?mail)\W? ?[:=]"
_COOKIE = r"""(?:^|[;,] ?)([\w.$-]++)=("?)([^\s;,"]++)"""
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite", "priority", "version")


def find_credentials(text: str, kept: frozenset[str] = frozenset()) -> tuple[list[Span], bool]:
    """The credentials in a text, and whether it names one, which JSON may hold in a nested value."""
    spans, has_names = _credentials(text, kept)
    if "\n" in text and (has_names or "kind: Secret" in text or "-----BEGIN " in text):
        spans += behind_marks(text, lambda bare: _credentials(bare, kept)[0])
    return spans, has_names


def in_escaped_lines(text: str, kept: frozenset[str]) -> list[Span]:
    """For encoded text that cannot be decoded, such as a repr or JSON that was cut off."""
    # Each break keeps its length, so that positions carry over.
    lines = compiled(r"(?<!\\)(?:\\++r)?\\++n").sub(lambda found: "\r\n".rjust(len(found[0])), text)
    lines = lines.replace("\\t", " \t")
    return [span for span in find_credentials(lines, kept)[0] if "\\" not in text[span.start : span.end]]


def _credentials(text: str, kept: frozenset[str]) -> tuple[list[Span], bool]:
    # One byte for each character, so that positions carry over.
    narrow = text.encode("ascii", "replace")
    lowered = narrow.lower().decode()
    spans: list[Span] = []
    classes = narrow.translate(_KEY_CHARACTERS)
    if _SHORTEST_KEY in classes:
        spans += _provider_keys(text, classes)
    if "bearer " in lowered or "basic " in lowered:
        spans += _after_schemes(text, lowered)
    dashes = "-" in text and "--" in text
    if dashes and "-----BEGIN " in text:
        spans += (Span(*found.span(), unescape(found[0])) for found in compiled(_PEM).finditer(text))
    if ("password" in lowered and "password" not in kept) or "identified " in lowered:
        spans += _under_names(text, sql_passwords(text))
    if " -" in text:
        for program, pattern in _COMMAND_LOGINS.items():
            logins = compiled(pattern).finditer(text) if program in text else ()
            spans += (Span(*each.span(1), each[1]) for each in logins if not is_no_secret("", each[1]))
    if text.count(":") > 3:
        spans += _in_pgpass(text)
    # Spelled out, since this runs for every text and a pattern is slower.
    assigns = dashes or ":" in text or "=" in text or "(" in text or "[" in text or "<" in text
    if not (assigns or "|" in text or "\n" in text or "\\" in text or (" " in text and _has_hint(lowered))):
        return spans, False
    if "/" in text and ("://" in text or "?" in text):
        spans += _in_urls(text, lowered)
    if has_web_key := "kty" in text:
        spans += _under_names(text, in_web_keys(text))
    hints = [*filter(lowered.__contains__, NAME_HINTS)]
    names = _names(text, lowered, hints) if hints else []
    if kept:
        names = [(start, end) for start, end in names if field_key(text[start:end]) not in kept]
    if names or "kind: Secret" in text:
        laid_out = named_values(
            text, names, lambda name: is_secret_name(name) and field_key(name) not in kept
        )
        spans += _under_names(text, laid_out)
        spans += _assigned(text, names)
        spans += _after_spaces(text, names)
        spans += in_sentences(text, names)
    return spans, bool(names) or has_web_key or (bool(hints) and ("-input" in lowered or "-field" in lowered))


def under_name(name: str, value: str) -> list[Span]:
    """The secret parts of a credential's value: not `Bearer`, nor the names of cookies."""
    if "cookie" in name.lower() and "=" in value:
        pairs = compiled(_COOKIE).finditer(value)
        spans = [Span(*pair.span(3), pair[3]) for pair in pairs if pair[1].lower() not in _COOKIE_ATTRIBUTES]
        if spans:
            return spans
    scheme = None if "pass" in name.lower() else compiled(_SCHEME).match(value)
    start = scheme.end() if scheme else 0
    return (
        []
        if is_no_secret("" if scheme else name, value[start:])
        else [Span(start, len(value), value[start:])]
    )


def _under_names(text: str, values: Iterable[Named]) -> Iterator[Span]:
    for name, start, end in values:
        for span in under_name(name, text[start:end]):
            yield Span(start + span.start, start + span.end, span.value)


def _provider_keys(text: str, classes: bytes) -> Iterator[Span]:
    end, search = 0, compiled(_PROVIDER_KEY).finditer
    while (start := classes.find(_SHORTEST_KEY, end)) >= 0:
        end = classes.find(b" ", start) % (len(text) + 1)
        for found in search(text, start, end):
            # `sk-learn-style-pipeline` is words.
            if compiled(r"\d|[A-Za-z]{14}|_").search(found[0]):
                yield Span(*found.span(), found[0])


def _after_schemes(text: str, lowered: str) -> Iterator[Span]:
    for found in compiled(r"bearer ++([\w.~+/=-]{5,}[\w=/+])").finditer(lowered):
        token = text[found.start(1) : found.end(1)]
        if len(token) >= 16 or (compiled(r"[\d_]|[a-z][A-Z]").search(token) and not token.isdigit()):
            yield Span(*found.span(1), token)
    for found in compiled(r"basic ++([a-z0-9+/]{8,}+=?=?)").finditer(lowered):
        if _is_login(token := text[found.start(1) : found.end(1)]):
            yield Span(*found.span(1), token)


def _in_pgpass(text: str) -> Iterator[Span]:
    """A cache's key looks the same, so it takes the port of Postgres, or a host and a generated value."""
    for found in compiled(_PGPASS).finditer(text):
        before = text[max(0, found.start() - 64) : found.start()]
        has_host = compiled(r"(?:localhost|\*|\.[\w-]++)\Z").search(before)
        is_login = compiled(r"[56]43\d\Z").search(found[1]) or (has_host and not is_plain_value(found[2]))
        if is_login and not is_no_secret("", found[2]):
            yield Span(*found.span(2), compiled(r"\\(.)").sub(r"\1", found[2]))


def _is_login(token: str) -> bool:
    from binascii import a2b_base64

    try:
        login = a2b_base64(token).decode()
    except ValueError:
        return False
    return ":" in login and login.isprintable()


def _in_urls(text: str, lowered: str) -> Iterator[Span]:
    for pattern, searched in (*((each, text) for each in _URL_SECRETS), (_SIGNED_QUERY, lowered)):
        for found in compiled(pattern).finditer(searched):
            if not is_no_secret("", value := text[found.start(1) : found.end(1)]):
                yield Span(*found.span(1), unquote(value))


def _names(text: str, lowered: str, hints: list[str]) -> list[tuple[int, int]]:
    ends = {found.end() for hint in hints for found in compiled(hint + _AFTER_NAME).finditer(lowered)}
    names = []
    for end in sorted(ends):
        start = max(0, end - 64)
        start += len(lowered[start:end].rstrip("abcdefghijklmnopqrstuvwxyz0123456789_-"))
        if text[start - 1 : start + 1] in ("\\n", "\\t", "\\r"):
            start += 1
        if spaced := compiled(r"(?:api|secret|access) key$").search(lowered, max(0, start - 7), end):
            start = spaced.start()
        if is_secret_name(text[start:end]):
            names.append((start, end))
    return names


def _assigned(text: str, names: list[tuple[int, int]]) -> Iterator[Span]:
    """`NAME=value`, `name: value`, `("name", "value")`, `--name value` and `<name>value<`."""
    position = 0
    for start, end in names:
        if start < position or not (found := compiled(_SEPARATOR).match(text, end)):
            continue
        name, (quote, separator), before = text[start:end], found.groups(), text[max(0, start - 8) : start]
        opening = compiled(_OPENING).match(text, found.end())
        if separator[0] == ",":
            assigns = bool(opening and compiled(r"""(?:\(|[\[,] ?\[)b?\\*["']$""").search(before))
        elif separator == " ":
            assigns = not quote and name.startswith("--") and not text.startswith("-", found.end())
        else:
            assigns = separator != ">" or before.endswith("<")
        if not assigns:
            continue
        if opening:
            position = yield from _quoted(text, name, opening)
        else:
            position = yield from _bare(text, name, found, before)


def _has_hint(text: str) -> bool:
    return "pass" in text or "key" in text or "secret" in text or "token" in text or "pwd" in text


def _after_spaces(text: str, names: list[tuple[int, int]]) -> Iterator[Span]:
    """`ENV API_KEY value`, a setting on a command line, and a line of a netrc file."""
    for start, end in names:
        if found := compiled(_AFTER_SPACE).match(text, end):
            name, value = text[start:end], found[1]
            # In a sentence, "token" and "secret" are followed by all sorts of ids.
            is_word = name.lower().removesuffix("s") in ("token", "secret", "credential")
            is_long = compiled(r"[^\W_]{16}").search(value)
            if not (is_doubtful_name(name) or is_plain_value(value) or (is_word and not is_long)):
                yield Span(*found.span(1), value)


def _quoted(text: str, name: str, opening: re.Match[str]) -> Generator[Span, None, int]:
    start, depth = opening.end(), len(opening[1])
    # Each round of encoding doubles the backslashes, and adds one before a quote.
    for closing in compiled(rf"(?<!\\)(\\*+){opening[2]}|\n|\Z").finditer(text, start):
        slashes = len(closing[1] or "")
        if closing[1] is None or slashes < depth or slashes % (2 * depth + 2) == depth:
            break
    end = closing.end() - 1 - min(depth, slashes) if closing[1] is not None else closing.start()
    # In `input("Password: ")` the quote closes a string.
    if not compiled(r"\)|[,:] |[\]}](?!\w)|,\Z").match(text, start, end):
        for span in under_name(name, text[start:end]):
            value = span.value
            for _ in range(depth.bit_length() + 1):
                value = unescape(value)
            yield Span(start + span.start, start + span.end, value)
        return end
    return start if end - start < 200 else end


def _bare(text: str, name: str, separator: re.Match[str], before: str) -> Generator[Span, None, int]:
    start = separator.end()
    if "cookie" in name.lower() and (line := compiled(r"""[\w.$-]{1,99}=[^\r\n"'\\]*""").match(text, start)):
        yield from (Span(start + s.start, start + s.end, s.value) for s in under_name(name, line[0]))
        return line.end()
    scheme = compiled(_SCHEME).match(text, start)
    start = scheme.end() if scheme else start
    if compiled(_CODE).match(text, start, start + 80) or not (found := compiled(_BARE).match(text, start)):
        return start
    value = found[0].rstrip(".:)]}")
    end = start + len(value)
    # "Reset your password: https://..." gives a link, and Markdown and YAML blocks are layouts.
    if ":" in separator[2] and compiled(r"https?://|\*\*|[|>][+-]?$").match(value):
        return start
    if ":" in separator[2] and _is_test_report(name, value, text[max(0, start - 200) : end + 200], before):
        return end
    judged_as = "" if scheme else name
    if is_no_secret(judged_as, value) or is_no_secret(judged_as, found[0]) or value == name:
        return end
    if separator[1]:
        if value.lstrip("-").replace(".", "", 1).isdigit():
            yield Span(start, end, value, quote=separator[1])
    elif separator[2] in ("=", ">"):
        if value.lower() not in ("true", "false", "none", "null"):
            yield Span(start, end, unquote(value) if before.endswith(("?", "&")) else value)
    elif not is_common_word(value):
        # A plain word is prose, as in "your password: it must be long", unless it ends the line.
        ends_line = text[end : end + 1] in ("", "\n", "\r", "\\")
        is_setting = not before.rstrip(" ")[-1:].isalpha() or not name.isalpha() or "pass" in name.lower()
        is_word = compiled(r"[A-Za-z][a-z]{0,14}(?:-[a-z]{1,9})?[!?]?|\d\d?").fullmatch(value)
        if not is_word or (ends_line and is_setting) or (separator[2] == " " and len(value) > 5):
            yield Span(start, end, value)
    return end


def _is_test_report(name: str, value: str, around: str, before: str) -> bool:
    """`PASS: TestLogin2Step` gives a test's name, and `TestResetPassword: login_test.go:42` a place."""
    if name.lower() != "pass":
        return name.lower().startswith("test") and bool(compiled(r"[\w./-]+\.[a-z]+:\d+").fullmatch(value))
    if before.endswith(("--- ", "[")):
        return True
    is_test = compiled(_TEST_NAME).search(value[:200]) or compiled(_OTHER_RESULT).search(around)
    return bool(is_test) and not compiled(_LOGIN_FIELD).search(around)


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    import json

    try:
        return str(json.loads('"' + text.replace("\\'", "'") + '"', strict=False))
    except ValueError:
        return text
