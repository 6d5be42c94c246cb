"""The names that mark a credential, and the values that are none whatever their name."""

import re
from functools import lru_cache

from relive.redaction.placeholders import PREFIX

# Every name that `is_secret_name` accepts holds one of these, so text without them needs no closer look.
NAME_HINTS = ("pass", "pwd", "secret", "key", "token", "auth", "cookie", "credential")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ENDINGS = ("password", "passwd", "passphrase", "passcode", "secret", "credential", "secretkeybase")
_KEY_OWNERS = tuple(
    _words(
        "api access secret private signing encryption master auth account subscription license client app "
        "application consumer shared sharedaccess admin service role ssh hmac jwt functions openai stripe"
    )
)
_HARMLESS_TOKENS = _words(
    "page next prev previous continuation continue pagination paging cursor sync resume delta scroll "
    "idempotency cancellation first last per max min num total count input output prompt completion "
    "eos bos pad unk sep cls mask stop start end special unexpected"
)
_HEADER_OWNERS = _words("x http proxy set header headers session auth basic request response")
_PASS_OWNERS = _words("db database smtp mail ftp ssh redis mysql pg admin user root proxy auth")
_WRAPPINGS = _words("value header string str text hash b64 base64 hex pem json plain confirm confirmation")
_COMMON = _words(
    "password passwords passphrase secret secrets token bearer basic apikey api_key credential credentials "
    "true false null none nil undefined unknown empty missing invalid expired required optional incorrect "
    "str string int integer number bool boolean object default example redacted hidden masked provided "
    "yes no ok enabled disabled include same-origin omit approved accepted rejected pending changed updated "
    "username customer assistant function postgres database internal external production development "
    "localhost computer internet business security welcome success failed error"
)
_STAND_IN = r"[*•.\s]*|\$\{\w+\}|\$[A-Z_]+|\{\{? ?[a-zA-Z_.]+ ?\}\}?|<[a-zA-Z_ -]+>|%s"


def is_secret_name(name: str) -> bool:
    return _is_secret_name(name if len(name) <= 64 else name[-64:])


@lru_cache(maxsize=8192)
def _is_secret_name(name: str) -> bool:
    lowered = name.lower()
    # A key that is itself a placeholder or a PEM block names nothing.
    if PREFIX in name or name.rstrip().endswith("-") or not any(hint in lowered for hint in NAME_HINTS):
        return False
    words = [word.lower() for word in re.findall(r"[bB](?:ase)?64|[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+", name)]
    while words and words[-1] in _WRAPPINGS:
        words.pop()
    if not words:
        return False
    whole, last, owner = "".join(words), words[-1], words[-2] if len(words) > 1 else ""
    if whole.removesuffix("s").endswith(_ENDINGS):
        return True
    if whole.endswith(("key", "keys")):
        return whole.rpartition("key")[0].endswith(_KEY_OWNERS)
    if whole.endswith("tokens"):
        return owner in ("access", "refresh", "auth", "api")
    if whole.endswith("token"):
        return (owner if last == "token" else last.removesuffix("token")) not in _HARMLESS_TOKENS
    if last in ("authorization", "auth", "cookie", "cookies"):
        return not owner or owner in _HEADER_OWNERS
    return last == "pwd" or (last == "pass" and owner in _PASS_OWNERS)


def is_common_word(text: str) -> bool:
    return text.lower() in _COMMON


def is_no_secret(name: str, value: str) -> bool:
    """Blanks and templates, a shell's working directory, and a currency under `token`."""
    if re.fullmatch(_STAND_IN, value):
        return True
    if name == "PWD":
        return value.startswith("/")
    return name.lower().endswith("token") and len(value) <= 5 and value.isalpha() and value.isupper()
