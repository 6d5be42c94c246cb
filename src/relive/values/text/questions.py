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
_YES = re.compile(
    r"(?:yes|yeah|yep|yup|y|sure|ok|okay|al(?:l )?right|fine|correct|(?:i )?agreed?|(?:i )?confirm(?:ed)?"
    r"|(?:please |just |let.s )?(?:go (?:ahead|on|for it)|do (?:it|that)|proceed)|please do|of course"
    r"|that(?:.s| is) (?:right|correct|fine)|that works|(?:sounds|looks) (?:good|right)|absolutely|definitely"
    r"|certainly|ja|oui|s[iíì]|sim|tak|да|evet|نعم|हाँ|네|예)(?!\w)|はい|好的|是的|可以",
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
    is_bare_no = has_negation(first) and without_negations(first).strip().casefold() in ("", "thanks")
    return is_bare_no and not any(_YES.match(clause.strip()) for clause in others)
