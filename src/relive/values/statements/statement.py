"""What is known of one statement."""

from typing import Any, NamedTuple

MASK = r"\[REDACTED-[a-z]+-\d{1,9}\]"
"""A masked value is a plain one, whatever its brackets mean in the language."""
LONGEST = 200_000
"""A longer text is not parsed."""
DEEPEST = 20


class Statement(NamedTuple):
    only_reads: bool
    form: Any
    """Equal for statements that match: nested tuples of texts, or the text itself if it was not parsed."""

    @property
    def is_parsed(self) -> bool:
        return isinstance(self.form, tuple)
