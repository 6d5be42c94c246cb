"""Whether two names plainly say the same. Words that Relive does not know make no two names one."""

import re
from collections.abc import Iterable

from relive.authoring.learn.verbs import NAMESPACE, is_changing_verb, names_a_change, reading_verb
from relive.values.names import name_words, word_set

_ALIKE = (
    "create add insert new, delete remove del, update edit modify change set, mail email, message msg, "
    "information info, configuration config, repository repo, document doc, database db, production prod, "
    "environment env, directory dir, organization org, customer cust, parameter param, application app, "
    "description desc, destination dest, source src, reference ref, id identifier, number num, "
    "transaction txn tx, notification notif, cancel cancellation, amount amt, user usr, account acct, "
    "address addr, quantity qty"
)
_ALIKE_ARGUMENTS = "to recipient, from sender, body message text content, amount sum total, note memo"
_USUAL, _USUAL_ARGUMENT = (
    {word: group.split()[0] for group in groups.split(", ") for word in group.split()}
    for groups in (_ALIKE, _ALIKE_ARGUMENTS)
)
_GENERIC_VERBS = word_set("do make give apply issue process perform execute exec run handle submit create")
_SENT = word_set("mail message sms notification refund payment")
_GENERIC_NOUNS = word_set("id number name key code reference value text data input address")
_VERSION = re.compile(r"(?:[_.-][vV]|(?<=[a-z])V)\d+$|^[vV]\d+[_./-]|_tool$")
_SHORTEST_ABBREVIATION = 3


def is_same_write(old: str, new: str, arguments: Iterable[str]) -> bool:
    """They differ in a spelling, a namespace that one lacks, a version, a generic verb or an abbreviation."""
    # `refund(order_id)` refunds an order, whether its name says so or not.
    short, long = sorted(map(_words, (old, new)), key=len)
    if long[:-1] == short and any(_words(name)[:1] == long[-1:] for name in arguments):
        return True
    olds, news = (NAMESPACE.split(_VERSION.sub("", name)) for name in (old, new))
    # `staging.deploy` is not `production.deploy`.
    shared = min(len(olds), len(news))
    pairs = [(old, new), ("_".join(olds[-shared:]), "_".join(news[-shared:]))]
    return any(_are_alike(one, other) for pair in pairs for one, other in _readings(*map(_words, pair)))


def is_same_read(old: str, new: str) -> bool:
    one, other = {*name_words(old)}, {*name_words(new)}
    is_part = one <= other or other <= one
    if reading_verb(old) and reading_verb(new):
        # `get_invoice` is no new name for `get_order`.
        return is_part or name_words(old)[-1] == name_words(new)[-1]
    return is_part and not names_a_change([*one ^ other])


def is_same_argument(old: str, new: str, tool: str) -> bool:
    """In `refund`, the `refund_amount` is the `amount`, and an `order_number` is an `order_id` anywhere."""
    one, other = ([_USUAL_ARGUMENT.get(word, word) for word in _words(name)] for name in (old, new))
    idle = _GENERIC_NOUNS | {word for word in _words(tool) if word not in {*one} & {*other}}
    bare = [[word for word in words if word not in idle] for words in (one, other)]
    return _are_alike(one, other) or _are_alike(*bare)


def may_stand_for(old: str, new: str) -> bool:
    """One of two names of an argument says next to nothing, and the other adds no unit or bound to it."""
    one, other = sorted((_words(old), _words(new)), key=_GENERIC_NOUNS.issuperset, reverse=True)
    return _GENERIC_NOUNS.issuperset(one) and (len(other) == 1 or other[-1:] in (["id"], ["number"]))


def _words(name: str) -> list[str]:
    spelled = (re.sub(r"is(?=e[ds]?$|ation)", "iz", word).replace("lled", "led") for word in name_words(name))
    return [_USUAL.get(word, word) for word in spelled]


def _readings(one: list[str], other: list[str]) -> list[tuple[list[str], list[str]]]:
    """As they are, with a generic verb left out, and with a verb put last, as in `order_cancel`."""
    readings = [(one, other)]
    for words, rest in ((one, other), (other, one)):
        if len(words) > 1 and is_changing_verb(words[0]):
            readings.append(([*words[1:], words[0]], rest))
        if len(words) > 1 and (words[0] in _GENERIC_VERBS or (words[0] == "send" and words[1] in _SENT)):
            readings.append((words[1:], rest))
    # An order that is created is not yet submitted, but a refund is made whichever verb leads it.
    if len(one) > 1 < len(other) and {one[0], other[0]} <= _GENERIC_VERBS and names_a_change(one[1:2]):
        readings.append((one[1:], other[1:]))
    return readings


def _are_alike(one: list[str], other: list[str]) -> bool:
    is_abbreviated = len(one) == len(other) and all(map(_are_one_word, one, other))
    return bool(one) and (is_abbreviated or "".join(one) == "".join(other))


def _are_one_word(one: str, other: str) -> bool:
    """`cfg` is `config`. A mere beginning will not do: `charge` is not `chargeback`."""
    short, long = sorted((one, other), key=len)
    is_contracted = len(short) >= _SHORTEST_ABBREVIATION and re.fullmatch("[b-df-hj-np-tv-xz]+", short)
    return short == long or bool(is_contracted and re.match(".*".join(short), long))
