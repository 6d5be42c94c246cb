"""Finding the credential that a sentence gives after its name: "The password for bob is ..."."""

from collections.abc import Iterator

from relive.redaction.secret_names import is_doubtful_name, is_no_secret, is_plain_value
from relive.redaction.spans import Span, compiled

_MARKS = r"""(?>[*`'"“«\u2018]|\\++(?:u201[8c]|(?=["']))){0,8}+"""
# A word that does not end the sentence. With no `=` or brace in it, code and data end the search too.
_WORD = rf"""{_MARKS}[(#]?\w(?>[\w@/+'\u2019-]|[.:](?=\w)){{0,80}}+{_MARKS}[”»)]?,?"""
_STEP = rf"[*`]{{0,2}} {_WORD}(?::[*_]{{0,2}}|(?<= is)|(?<= to)|(?<= is now)|(?P<goes_on>))"
_IN_VALUE = r"""[^\s"'`\\”»\u2019]"""
_VALUE = rf" {{1,8}}+{_MARKS}(?P<italic>_{{0,2}})({_IN_VALUE}{{6,200}}+)(?!{_IN_VALUE})"
_MOST_WORDS = 12

_NO_CREDENTIAL = (
    r"(?i)\d{1,4}[-./]\w{1,3}[-./]\d{1,4}(?:T[\d:.Z+-]+)?|\d\d?:\d\d.*"  # A date or a time.
    r"|\w+://.*|[~.]{0,2}/[\w.-]+/.*|[\w.+-]+@[\w-]+(?:\.[\w-]+)+"  # A link, a path or an e-mail address.
    r"|\d+[+-][a-z]*|[a-z]*\d+[a-z]*-[a-z]+ed|v?\d+(?:\.\d+)+"  # `12-character`, `sha256-hashed`, a version.
    r"|[a-z_.]{3,}[(\[].*|[\[{<].*[\]}>]|.*(?:\*\*\*|\.\.\.|…).*"  # Code, or what is hidden already.
)
_FILE_OR_HOST = r"[\w./-]+\.[a-z]{2,6}(?:[:/].*)?"
# Ids are in one case, or have a prefix as `cus_Nf3k` has.
_GENERATED = r"(?![a-z]+_)(?=.*[a-z])(?=.*[A-Z]).*|.*[^\W_]{20}.*|.*\w[!@#$%^&*].*"
_CHANGE = r"\b(?:(?:re)?set|chang|updat|rotat)\w{0,3}"
_OWNER = r"(?: (?:for|of)(?: (?!(?:is|was|has|by|to|and)\b)[^\s,:]++){1,6}?)?"
_IS_STATED = rf"{_OWNER}(?: is(?: now)?:?| provided:|(?<!for user)(?<!for account):)"
_IS_CHANGED = rf"{_OWNER}(?: \w++){{0,3}} {_CHANGE}{_OWNER} to:?"
_OTHER_LABEL = r"(?i)(?:\b|_)(?:id|name|username|number|reference|fingerprint|prefix)(?: is)?:?\Z"


def in_sentences(text: str, names: list[tuple[int, int]]) -> Iterator[Span]:
    """`names` are the places of credentials' names in the text."""
    for start, end in names:
        position = end
        for _ in range(_MOST_WORDS):
            if not (step := compiled(_STEP).match(text, position)):
                break
            position = step.end()
            if step["goes_on"] is None and (found := compiled(_VALUE).match(text, position)):
                value = found[2].rstrip(".,;:)")
                if "*" in text[position : found.start(2)]:
                    value = compiled(r"\*{1,3}[!?]?\Z").sub("", value)
                value = value.removesuffix(found["italic"])
                between = text[end:position].replace("*", "").lower()
                if _is_credential(value, text[start:end], text[max(0, start - 40) : start].lower(), between):
                    yield Span(found.start(2), found.start(2) + len(value), value)
                    break


def _is_credential(value: str, name: str, before: str, between: str) -> bool:
    """A masked value cannot be checked, so one that may be an id must be said to be the credential itself."""
    is_itself = bool(
        compiled(_IS_STATED).fullmatch(between)
        or compiled(_IS_CHANGED).fullmatch(between)
        or (compiled(rf"{_OWNER} to:?").fullmatch(between) and compiled(_CHANGE).search(before))
    )
    if len(value) < 6 or is_no_secret("", value) or compiled(_OTHER_LABEL).search(between):
        return False
    is_word = is_doubtful_name(name) or name.lower().removesuffix("s") in ("token", "secret", "credential")
    if value.isdigit():
        return is_itself and not is_word and "pass" in name.lower()
    is_mixed = compiled(r"(?=.*\d).*[A-Za-z]|.*[A-Za-z][!@#$%^&*]\w|(?>.*?[a-z][A-Z]{2}){2}").match(value)
    if not is_mixed or compiled(_NO_CREDENTIAL).fullmatch(value):
        return False
    if is_word:
        # These are also a coin, a ticket or a payment, which all sorts of ids follow.
        return is_itself and not is_doubtful_name(name) and bool(compiled(r"[^\W_]{16}").search(value))
    is_generated = bool(compiled(_GENERATED).fullmatch(value))
    if is_itself:
        return is_generated or not is_plain_value(value) or between in (" is", " is:")
    return is_generated and not is_plain_value(value) and not compiled(_FILE_OR_HOST).fullmatch(value)
