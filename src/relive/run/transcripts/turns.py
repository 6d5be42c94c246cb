"""A turn's words, and whether its reply asks something."""

import re
from typing import Any

from msgspec import Struct

from relive.values.display import as_text
from relive.values.plain import freeze
from relive.values.text.questions import is_question

_YES_OR_NO = re.compile(r"\(y(?:es)?/no?\)", re.IGNORECASE)
_LAST_QUESTION = re.compile(r"[^.!?\n]{1,200}\?(?=[^?]*$)")
# A question is often followed by a short list of choices or a greeting.
_END_OF_REPLY = 400


class RecordedTurn(Struct):
    """A message that the case sends, with the reply that it got in the recording."""

    message: Any
    reply: Any


def words_of(value: Any) -> str:
    return (value if type(value) is str else as_text(freeze(value))).strip()


def last_question(reply: Any) -> str:
    found = _LAST_QUESTION.search(words_of(reply)[-1000:])
    return found[0].strip() if found else ""


def asks_question(reply: Any) -> bool:
    end = words_of(reply)[-_END_OF_REPLY:]
    return is_question(end) or _YES_OR_NO.search(end) is not None
