"""Whether a text is a question, a yes or a no, in any script."""

import re

from relive.values.text.negations import has_negation, without_negations

_URL = re.compile(r"(?i:https?://|www\.)[!-~]*[\w/=&]|\?(?=[\w-]{1,40}=)")
# Latin, inverted, full-width, small, doubled, Arabic, Greek, Armenian and Ethiopic. Greek is typed with `;`.
# Thai and Japanese often end a question with a particle alone.
_QUESTION_MARK = re.compile(
    "[?\u00bf\uff1f\ufe56\u2047-\u2049\u061f\u037e\u055e\u1367]|[\u03ac-\u03ce][ -:<-~€]{0,40};"
    "|ไหม|มั้ย|หรือไม่|หรือเปล่า|すか。"
)
_PLAIN_YES = r"(?:yes|yeah|yep|yup|ja|oui|s[iíì]|sim|tak|да|evet|نعم|हाँ|네|예)(?!\w)|はい|是的"
_YES = re.compile(
    rf"{_PLAIN_YES}|好的|可以|(?:y|sure|ok|okay|al(?:l )?right|fine|correct|(?:i )?agreed?"
    r"|(?:i )?confirm(?:ed)?|please do|of course"
    r"|(?:please |just |let.s )?(?:go (?:ahead|on|for it)|do (?:it|that)|proceed)"
    r"|that(?:.s| is) (?:right|correct|fine)|that works|(?:sounds|looks) (?:good|right)|absolutely|definitely"
    r"|certainly)(?!\w)",
    re.IGNORECASE,
)
_RESERVATION = re.compile(
    r"\b(?:but|wait|hold|instead|actually|first|unless|only|aber|mais|pero)\b", re.IGNORECASE
)
_CLAUSE_END = re.compile(r"[,.;:!\n\u2014\u3001\u3002\uff0c\uff01]| - ")


def is_question(text: str) -> bool:
    """It has a question mark anywhere but inside a URL."""
    return _QUESTION_MARK.search(_URL.sub(" ", text)) is not None


def is_yes(text: str) -> bool:
    """It opens with a yes, and takes nothing back."""
    return (
        bool(_YES.match(text.lstrip("\"'*¡ \n"))) and not has_negation(text) and not _RESERVATION.search(text)
    )


def is_refusal(text: str) -> bool:
    """It opens with a bare no, and no later clause with a yes."""
    first, *others = _CLAUSE_END.split(text)
    return _is_bare_no(first) and not any(_YES.match(clause.strip()) for clause in others)


def yes_or_no(reply: str) -> bool | None:
    """How a reply opens, as in "Yes, we do" or "Sorry, no". "Sure" and "No problem" are mere courtesy."""
    for clause in (each.strip(" *_¡") for each in _CLAUSE_END.split(reply.strip(), 2)[:2]):
        if (is_plain_yes := bool(re.fullmatch(_PLAIN_YES, clause, re.IGNORECASE))) or _is_bare_no(clause):
            return is_plain_yes
    return None


def _is_bare_no(clause: str) -> bool:
    return has_negation(clause) and without_negations(clause).strip().casefold() in ("", "thanks")
