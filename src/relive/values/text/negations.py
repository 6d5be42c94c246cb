"""Words and suffixes that deny, in any script."""

import re

_NEGATING_WORDS = (
    "no not never none nothing neither nor cannot unable without dont cant wont didnt doesnt isnt "
    "nein nicht nichts nie niemals kein keine keinen keinem keiner keines ohne nee niet geen nooit zonder "
    "non ne pas jamais aucun aucune rien sans nunca ningún ninguna ninguno nada tampoco não nao nenhum "
    "nenhuma sem nessun nessuno nessuna senza inte ikke ej nej nei aldrig aldri ingen ei nem nincs nu "
    "není nelze hayır değil yok tidak bukan belum jangan không chưa "
    "не нет ни нельзя никогда без ні немає δεν μην όχι لا لم لن ليس ليست غير بدون نه نیست לא אין नहीं मत"
)
# Chinese, Japanese, Korean and Thai set no spaces around a negation, and Turkish makes it a suffix.
_NEGATING_PARTS = (
    r"n['\u2019]t\b|\bn['\u2019](?=\w)|[不没沒未]|无法|無法|ません|ない|なかっ|いいえ|않|없|못|아니|\b안\b|ไม่"
    r"|(?<=\w\w)(?:m[ae]d[ıi]|m[ıiuü]yor|m[ae]y[ae]c[ae]k)"
)
_NEGATION = re.compile(
    rf"(?<!\w)(?!no\.? ?[#\d])(?:{'|'.join(_NEGATING_WORDS.split())})(?![\w-])|{_NEGATING_PARTS}",
    re.IGNORECASE,
)


def has_negation(text: str) -> bool:
    """No list of words is complete, so use this only to make a check stricter."""
    return _NEGATION.search(text) is not None


def without_negations(text: str) -> str:
    return _NEGATION.sub(" ", text)


def count_negations(text: str) -> int:
    return len(_NEGATION.findall(text))
