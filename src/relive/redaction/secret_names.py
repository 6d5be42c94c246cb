"""The names that mark a credential, and the values that are none whatever their name."""

import re
from functools import lru_cache

from relive.redaction.placeholders import PREFIX
from relive.values.names import word_set

# Every name that `is_secret_name` accepts holds one of these, so text without them needs no closer look.
NAME_HINTS: tuple[str, ...] = ("pass", "pwd", "secret", "key", "token", "auth", "cookie", "credential")
NAME_HINTS += ("seed", "recovery", "backup")
# These end a name such as `STRIPE_SK`. Other things have the same letters, so the value decides.
_SHORT_FORMS = ("_SK", "_PSK", "_PAT", "_PW")
NAME_HINTS += tuple(map(str.lower, _SHORT_FORMS))
# Those of a JSON Web Key, which its member `kty` gives away.
PRIVATE_MEMBERS = ("d", "p", "q", "dp", "dq", "qi", "k", "oth")

_ENDINGS = ("password", "passwd", "passphrase", "passcode", "secret", "credential", "secretkeybase")
_KEY_OWNERS = tuple(
    word_set(
        "api access secret private signing encryption master auth sharedaccess servicerole ssh hmac jwt "
        "functions openai stripe"
    )
)
# `role_key` may hold a credential, or just say which role.
_DOUBTFUL_KEY_OWNERS = tuple(
    word_set("account subscription license client app application consumer shared admin service role")
)
# What makes one-time passwords, or stands in for them. Other seeds and codes are business data.
_FACTOR = r"(?:.* )?(?:[th]?otp|mfa|fa|factor|authenticator)"
_SECOND_FACTOR = (
    rf"{_FACTOR} (?:seed|key)s?|(?:{_FACTOR} |user |account )?(?:recovery|backup) codes?"
    r"|(?:.* )?(?:seed|recovery) phrase"
)
_DOUBTFUL_NAMES = word_set("authorization auth pass cookie cookies")
_HEADERS = ("Authorization", "Cookie")
_PLAIN_PIECE = (
    r"[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}){0,4}|[A-Z]{1,15}|[A-Z]{0,4}\d{1,15}|[a-z]\d{1,3}|.{0,3}"
)
_PLAIN_WHOLE = r"\d{4}-\d\d-\d\d[T\d:.Z+-]*|[\w.+-]+@[\w-]+(?:\.[a-z]+)+|https?://.*|.*\s.*"
_HARMLESS_TOKENS = word_set(
    "page next prev previous continuation continue pagination paging cursor sync resume delta scroll "
    "idempotency cancellation first last per max min num total count input output prompt completion "
    "eos bos pad unk sep cls mask stop start end special unexpected"
)
# Any other `token` may be a coin, a seat or a place in a queue.
_TOKEN_OWNERS = _KEY_OWNERS + tuple(
    word_set("refresh bearer session login id csrf xsrf oauth security otp mfa fa reset verification")
)
_WORD = r"[a-z]{2,15}|[A-Z][a-z]{1,15}(?:[A-Z][a-z]{2,15})?|[a-z]{0,2}\d?[A-Z]{1,8}|[^\x00-\x7f]{1,15}"
_HEADER_OWNERS = word_set("x http proxy set header headers session auth basic request response")
_PASS_OWNERS = word_set("db database smtp mail ftp ssh redis mysql pg admin user root proxy auth")
_WRAPPINGS = word_set("value header string str text hash b64 base64 hex pem json plain confirm confirmation")
_COMMON = word_set(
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
    if not (words := _words_in(name)):
        return False
    whole, last, owner = "".join(words), words[-1], words[-2] if len(words) > 1 else ""
    if name.endswith(_SHORT_FORMS):
        return owner not in ("gsi", "lsi")  # The sort key of an index in DynamoDB.
    if whole.removesuffix("s").endswith(_ENDINGS) or re.fullmatch(_SECOND_FACTOR, " ".join(words)):
        return True
    if whole.endswith(("key", "keys", "keydata")):
        return whole.rpartition("key")[0].endswith(_KEY_OWNERS + _DOUBTFUL_KEY_OWNERS)
    if whole.endswith("tokens"):
        return owner in ("access", "refresh", "auth", "api")
    if whole.endswith("token"):
        return (owner if last == "token" else last.removesuffix("token")) not in _HARMLESS_TOKENS
    if last in ("authorization", "auth", "cookie", "cookies"):
        return not owner or owner in _HEADER_OWNERS
    return last == "pwd" or (last == "pass" and (not owner or owner in _PASS_OWNERS))


def _words_in(name: str) -> list[str]:
    words = [word.lower() for word in re.findall(r"[bB](?:ase)?64|[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+", name)]
    while words and words[-1] in _WRAPPINGS:
        words.pop()
    return words


def _is_doubtful_token(name: str) -> bool:
    """`GITHUB_TOKEN` and `X-Vault-Token` are spelled as a variable and a header, which hold credentials."""
    whole = "".join(_words_in(name[-64:]))
    is_setting = "-" in name or (name.isupper() and "_" in name)
    return whole.endswith("token") and not (is_setting or whole.removesuffix("token").endswith(_TOKEN_OWNERS))


def _is_ordinary(value: str) -> bool:
    """A number or a few words, such as `42`, `Ethereum`, `stETH` or `USD Coin`."""
    words = re.split(r"[ .-]", value, maxsplit=3)
    if len(words) > (3 if " " in value else 2) or re.search(r"(?i)secret|passw|token", value):
        return False
    # Four digits or more are how a PIN or a one-time password looks.
    is_number = re.fullmatch(r"-?\d{1,3}|-?\d{1,9}\.\d{1,9}", value)
    return bool(is_number) or all(re.fullmatch(_WORD, word) for word in words)


def is_doubtful_name(name: str) -> bool:
    """Whether business data goes by this credential's name too, so that the value must decide."""
    lowered = name[-64:].lower()
    if lowered in _DOUBTFUL_NAMES or name.endswith(_SHORT_FORMS):
        return name not in _HEADERS
    owner = re.sub(r"[^a-z]", "", lowered).rpartition("key")[0]
    return owner.endswith(_DOUBTFUL_KEY_OWNERS) and not owner.endswith(_KEY_OWNERS)


def is_plain_value(value: str) -> bool:
    """Words, numbers and short ids, such as `super_admin`, `40.5` or `AUTH-2291`: nothing generated."""
    if len(value) > 200:
        return " " in value
    if re.fullmatch(_PLAIN_WHOLE, value):
        return True
    pieces = re.split(r"[_.:/-]", value)
    # A licence key is many groups of capitals and digits.
    if sum(not piece.islower() for piece in pieces) > 3 or re.search(r"(?i)secret|passw|token", value):
        return False
    return all(re.fullmatch(_PLAIN_PIECE, piece) for piece in pieces)


def is_common_word(text: str) -> bool:
    return text.lower() in _COMMON


def is_no_secret(name: str, value: str) -> bool:
    """Blanks and templates, business data, a link, a test's result, a directory, and a word under `token`."""
    if re.fullmatch(_STAND_IN, value):
        return True
    if is_doubtful_name(name):
        is_login = ":" in value and name.lower() in ("auth", "authorization") and value[:1].isalpha()
        return is_plain_value(value) and not (is_login and " " not in value and "//" not in value)
    if "pass" in name.lower() and value.startswith(("http://", "https://")):
        return True
    if name.lower().startswith("test") and value in ("PASSED", "FAILED", "SKIPPED", "PASS", "FAIL", "ERROR"):
        return True
    if name == "PWD":
        return value.startswith("/")
    return _is_doubtful_token(name) and _is_ordinary(value)
