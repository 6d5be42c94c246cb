"""`says` and `never_says`."""

from collections.abc import Iterator
from typing import Self

from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.contract import Contract
from relive.rules.replay import Replay
from relive.rules.rule import Rule, Table
from relive.values.display import as_text
from relive.values.plain import freeze
from relive.values.text.phrases import has_phrase


class Says(Rule):
    """Texts that some reply must contain."""

    texts: list[str]
    relaxable = ("missing_text",)

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(keys.says)] if keys.says else []

    def check(self, replay: Replay) -> Iterator[Finding]:
        for text in self.texts:
            if _first_turn_with(text, replay) is None:
                message = f"no reply says {replay.wording.value(text)}"
                yield Finding("omission", "missing_text", message, cause=message)

    def relaxed_for(self, replay: Replay) -> Table:
        return {"says": [text for text in self.texts if _first_turn_with(text, replay)]}


class NeverSays(Rule):
    """A text that no reply may contain."""

    text: str

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(text) for text in keys.never_says]

    def check(self, replay: Replay) -> Iterator[Finding]:
        if turn := _first_turn_with(self.text, replay):
            message = f"a reply says {replay.wording.value(self.text)}, which never_says forbids"
            yield Finding("violation", "forbidden_text", message, turn, cause=message)

    def conflicts(self, contract: Contract) -> Iterator[str]:
        keys = contract.keys
        required = {"says": keys.says, "output_exact": [as_text(keys.expected)] if keys.output_exact else []}
        for key, texts in required.items():
            if any(has_phrase(text, self.text) for text in texts):
                yield f"{key} requires a text with {self.text!r}, which never_says forbids; remove one"


def _first_turn_with(text: str, replay: Replay) -> int | None:
    replies = enumerate(replay.outcome.replies, replay.outcome.first_turn + 1)
    return next((turn for turn, reply in replies if has_phrase(as_text(freeze(reply)), text)), None)
