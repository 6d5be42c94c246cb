"""What a tool's name and description say of it. Words that Relive does not know make no tool a read."""

import re
from functools import lru_cache
from itertools import pairwise

from relive.values.names import name_words, word_set

_READING = word_set(
    "get find fetch read look show describe retrieve browse inspect validate verify authenticate identify "
    "calculate compute compare summarize summarise analyze analyse think is has can grep glob ls peek"
)
# In `list_update` and `check_deposit` these name what is changed.
_READING_OR_NOUN = word_set("list search lookup query check view count preview estimate cat")
_CHANGING = word_set(
    "create add insert upsert append modify put delete remove destroy erase purge wipe clear prune cancel "
    "reserve send resend submit write overwrite save publish unpublish pay buy sell revoke approve reject "
    "accept deny assign unassign rename replace reset execute exec deploy apply mark notify restart enable "
    "disable activate deactivate suspend subscribe unsubscribe register enroll redeem consume acknowledge "
    "ack dequeue enqueue pop increment decrement renew rotate generate regenerate rebuild reindex refresh "
    "sync migrate restore unlock acquire allocate withdraw settle confirm finalize terminate kill install "
    "escalate dismiss fix"
)
# These describe the next word in `list_merge_requests`, and are verbs in `fetch_merge`.
_CHANGING_IF_LAST = word_set(
    "update edit change set patch upload close move ship start stop drop merge push archive lock void import "
    "forward capture"
)
_CHANGING_OR_NOUN = _CHANGING_IF_LAST | word_set(
    "post book store transfer charge refund return exchange issue grant run place schedule commit claim hold "
    "block deposit purchase debit invite share release"
)
# Each of these gives its verb a second meaning.
_SECOND_MEANINGS = {
    "check": word_set("in out off into"),
    "list": word_set("sale rent auction on onto"),
    "look": word_set("after"),
    "count": word_set("in down up"),
}
_JOINS = word_set("and or then also plus und oder et ou puis y och og")
NAMESPACE = re.compile(r"__|[./:]")


@lru_cache(4096)
def reading_verb(name: str) -> str | None:
    """The verb that a name opens with, if it only reads and no other word of the name changes anything."""
    *namespaces, own = NAMESPACE.split(name)
    verb, *rest = name_words(own) or [""]
    if verb not in _READING | _READING_OR_NOUN or not own.isascii():
        return None
    outer = [] if namespaces[:1] == ["mcp"] else name_words(" ".join(namespaces))
    last_verbs = _CHANGING_OR_NOUN if verb in _READING_OR_NOUN else _CHANGING_IF_LAST
    changes = (
        _CHANGING.intersection(outer + rest)
        or _SECOND_MEANINGS.get(verb, frozenset()).intersection(rest)
        or last_verbs.intersection(rest[-1:])
        # What follows "and" is a second deed, in whatever language.
        or any(join in _JOINS and word not in _READING | _READING_OR_NOUN for join, word in pairwise(rest))
        or re.search("[&+]", own)
    )
    return None if changes else verb


def names_a_change(words: list[str]) -> bool:
    return any(word in _CHANGING or word in _CHANGING_OR_NOUN for word in words)


def is_changing_verb(word: str) -> bool:
    """Unlike `charge` or `update`, it cannot be the name of a thing."""
    return word in _CHANGING


@lru_cache(4096)
def described_change(description: str) -> str | None:
    """The word by which a sentence says that the tool changes something, as in "Marks it as read"."""
    about_the_tool = re.split(r"\n\s*(?:Args|Arguments|Parameters|:param)\b", description)[0]
    for sentence in re.split(r"[.;!:]\s", about_the_tool):
        for before, word in pairwise(["", *name_words(sentence)]):
            forms = [word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)]
            is_deed = before in ("", "and", "then", "also", "will", "it", "this") or (
                before == "or" and word.endswith("s")
            )
            # Here "returns" is about the answer.
            if is_deed and "return" not in forms and names_a_change(forms):
                return word
    return None


def guess_writes(name: str, description: str | None = None) -> bool:
    """In doubt a tool counts as a write: that can fail a good agent, but not pass a broken one."""
    return reading_verb(name) is None or described_change(description or "") is not None
