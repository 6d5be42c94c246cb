"""The one reader of a text: numbers, dates, ids and codes, e-mail addresses and URLs."""

import re
from operator import attrgetter

from relive.values.text.cache import cached_by_text
from relive.values.text.fact import Fact
from relive.values.text.reading.dates import read_day, read_time
from relive.values.text.reading.number_words import read_number_words, read_set_phrases
from relive.values.text.reading.numbers import read_fraction, read_number, sum_of
from relive.values.text.words import UNITS, plain

_PATH = r"[^\s<>\"'`\]|*\u3000-\u9fff]"
_WORD = r"#?[A-Za-z\d]++(?>[_-][A-Za-z\d]++|(?<=\d)\.\d[A-Za-z\d]*+)*+"
# Each choice starts only where a word does and never backtracks far, so a search takes linear time.
_TOKEN = re.compile(
    r"(?P<mask>\[REDACTED-[a-z]+-\d{1,9}\])"
    r"|\b24[/x]7\b(?!/)|</?h[1-6]\b|&#\w{1,7};|\b(?:style|class)=(?:\"[^\"<>]{0,999}+\"|'[^'<>]{0,999}+')"
    r"|(?<![A-Za-z\d])(?:"
    # Plain words are passed over in one step, unless they may announce a code.
    r"(?>(?!(?i:id|co[du]|refer|vou))[A-Za-z]++[,.:]? )++"
    rf"|(?P<url>(?i:https?://|www\.){_PATH}++"
    r"|(?<![_.@/-])(?>[a-z\d][a-z\d-]{0,62}+\.){1,8}+"
    rf"(?:[a-z]{{2,24}}+/\w{_PATH}*+|(?:com|org|net|gov|edu|io)(?![\w@-])))"
    r"|(?P<email>(?<![_.+%-])[\w.+%-]++@[\w-]++(?>\.[\w-]++)++)"
    r"|(?P<phone>(?:\+\d{1,3}[ -]?)?(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}(?![\w-]))"
    r"|(?:\b(?i:id|code|reference|coupon|voucher)[:* ]{1,6}+)(?P<code>[A-Z]{5,12}+(?![\w-]))"
    r"|(?P<fraction>(?:\d{1,3} ?)?[¼-¾⅐-⅞])"
    r"|(?P<digit>\d|(?<![.\w])\.(?=\d))"
    rf"|(?P<word>{_WORD})"
    r")",
    re.ASCII,
)
_CODE = re.compile(rf"\.?{_WORD}", re.ASCII)
_LIST_NUMBER = re.compile(
    r"(?:^[ \t>*#-]{0,12}+\(?(?=\d\d?[.)]\**+[ \t]++\S)"
    r"|(?i:\b(?:step|schritt|étape|paso|passo|stap|шаг) |ステップ|步骤))(\d\d?)(?![.,]?\d)",
    re.MULTILINE,
)
# `CHF-12.50` is a sum, and `PHP-12` a ticket.
_CURRENCY_CODE = re.compile(r"[A-Z]{3}(?:(?=\d)|-(?=[\d']{1,24}\.\d))")
_HIDDEN_DIGITS = re.compile(r"(?i)(?>(?:x{2,}+-?)+)(?=\d{2,5}$)")
_LABEL = re.compile(r"(?<=[ (*])\d\d?(?=[:)][ *\n])")
_DIGITS = re.compile(r"[0-9]+")
_GROUP_GAP = re.compile(r" (?:[A-Z]{2,4} )?")
_LONGEST_GAP = 6
_SHORTEST_GROUPED = 6


@cached_by_text
def read_facts(text: str) -> tuple[Fact, ...]:
    """In order, and with repeats."""
    simple, at = plain(text), 0
    facts: list[Fact] = []
    numbering = _numbering(simple) if " " in simple or not simple.isascii() else set()
    while token := _TOKEN.search(simple, at):
        at = token.end()
        if token.lastgroup == "digit":
            found = _from_digit(simple, token.start(), facts[-1] if facts else None, numbering)
        else:
            found = _from_token(token) if token.lastgroup else []
        if found:
            facts += found
            at = found[-1].end
    if in_words := [*read_set_phrases(simple), *read_number_words(simple)]:
        taken = {at for fact in facts for at in range(fact.start, fact.end)}
        for fact in in_words:
            if taken.isdisjoint(range(fact.start, fact.end)):
                taken.update(range(fact.start, fact.end))
                facts.append(fact)
        facts.sort(key=attrgetter("start"))
    facts = _joined(facts, simple) if len(facts) > 1 else facts
    for fact in facts if simple is not text else ():
        fact.text = text[fact.start : fact.end]
    return tuple(facts)


def _joined(facts: list[Fact], text: str) -> list[Fact]:
    """`1 hour 30 minutes` is one fact, and `DE89 3704 0044` may be."""
    joined = facts[:1]
    groups: list[list[Fact]] = []
    for fact in facts[1:]:
        last = joined[-1]
        if fact.start - last.end <= _LONGEST_GAP:
            if last.symbols and fact.symbols and (total := sum_of(last, fact, text)):
                joined[-1] = total
                continue
            if _GROUP_GAP.fullmatch(text, last.end, fact.start) and not (last.symbols or fact.symbols):
                if not groups or groups[-1][-1] is not last:
                    groups.append([last])
                groups[-1].append(fact)
        joined.append(fact)
    for group in groups:
        whole = text[group[0].start : group[-1].end].replace(" ", "").lower()
        for fact in group if len(whole) >= _SHORTEST_GROUPED else ():
            fact.group = whole
    return joined


def _numbering(text: str) -> set[int]:
    """Where the numbers of steps and list items begin. Inside a line, labels must count up from 1."""
    starts = {found.start(1) for found in _LIST_NUMBER.finditer(text)}
    run: list[int] = []
    for label in _LABEL.finditer(text) if "1)" in text or "1:" in text else ():
        if label[0] == "1":
            run = [label.start()]
        elif int(label[0]) == len(run) + 1:
            run.append(label.start())
            starts.update(run[-2:])
    return starts


def _from_digit(text: str, start: int, previous: Fact | None, numbering: set[int]) -> list[Fact]:
    if day := read_day(text, start, previous):
        time = read_time(text, day.end + 1) if text.startswith("T", day.end) else None
        return [day, time] if time else [day]
    if start in numbering:
        return []
    if fact := read_time(text, start) or read_number(text, start, previous.end if previous else 0):
        return [fact]
    code = _CODE.match(text, start)
    assert code is not None
    is_ordinal = code[0][-2:] in ("st", "nd", "rd", "th") and code[0][:-2].isdigit()
    return [] if is_ordinal else [Fact("id", code[0].lower(), code[0], start)]


def _from_token(token: re.Match[str]) -> list[Fact]:
    kind, text, start = token.lastgroup, token[0], token.start()
    if kind == "word":
        if text[0] in "Xx" and (hidden := _HIDDEN_DIGITS.match(text)):
            shown = read_number(token.string, start + hidden.end(), start + hidden.end())
            return [shown] if shown else []
        code = _CURRENCY_CODE.match(token.string, start)
        if code and text[:3] in UNITS and (amount := read_number(token.string, code.end())) and amount.unit:
            return [amount]
        is_id = _DIGITS.search(text) or (text[0] == "#" and len(text) > 3 and text.isupper())
        return [Fact("id", text.lstrip("#").lower(), text, start)] if is_id else []
    if kind == "url":
        text = text.rstrip(".,;:!?)}")
        host, _, path = text.split("://", 1)[-1].partition("/")
        return [Fact("url", f"{host.lower().removeprefix('www.')}/{path}".rstrip("/"), text, start)]
    if kind == "fraction":
        return [read_fraction(token)]
    if kind == "email":
        return [Fact("email", text.lower(), text, start)]
    if kind == "phone":
        return [Fact("id", "".join(_DIGITS.findall(text))[-10:], text, start)]
    if kind == "code":
        return [Fact("id", token["code"].lower(), token["code"], token.start("code"))]
    return [Fact("email" if "-email-" in text else "id", text, text, start)]
