"""Calls and differences as redacted text."""

import json
import re
from collections.abc import Iterable
from typing import Any

from relive.data.calls import Call, RecordedCall
from relive.data.findings import Change
from relive.redaction.environment import environment_secrets
from relive.redaction.redactor import Redactor
from relive.values.diff import ABSENT, Difference, shared_start
from relive.values.display import show, show_call
from relive.values.paths import spell

MOST_CHANGES = 12
_CONTEXT = 30
_BRIEF = 90


class Wording:
    """One for each verdict, so that equal secrets get equal placeholders throughout it."""

    def __init__(
        self, secrets: dict[str, str] | None = None, redact: Iterable[str] = (), marked: Iterable[str] = ()
    ) -> None:
        """`secrets` have a placeholder in the recording, and `marked` ones get a new one."""
        self.redactor = Redactor(redact)
        self.redactor.add_secrets([*environment_secrets(), *marked])
        for secret, mask in (secrets or {}).items():
            self.redactor.know(secret, mask)

    def call(self, call: Call | RecordedCall, width: int = 60) -> str:
        return show_call(call.name, self.redactor.value(call.arguments), width)

    def brief(self, call: Call | RecordedCall) -> str:
        """Enough to recognise it, for a sentence that is about something else than its arguments."""
        text = self.call(call, 40)
        return text if len(text) <= _BRIEF else text[: _BRIEF - 4] + "...)"

    def value(self, value: Any) -> str:
        return show(self.redactor.value(value))

    def changes(self, found: Iterable[Difference]) -> list[Change]:
        return [self._change(each) for each in list(found)[:MOST_CHANGES]]

    def _change(self, difference: Difference) -> Change:
        old, new = (self._masked(value, difference) for value in (difference.old, difference.new))
        if isinstance(old, str) and isinstance(new, str):
            # Long texts are cut for display, so start near the place where they part.
            parting = shared_start(old, new)
            if parting > 2 * _CONTEXT:
                old, new = "..." + old[parting - _CONTEXT :], "..." + new[parting - _CONTEXT :]
        texts = (None if value is ABSENT else show(value) for value in (old, new))
        return Change(self.redactor.text(spell(difference.path)) or "value", *texts)

    def _masked(self, value: Any, difference: Difference) -> Any:
        if value is ABSENT:
            return value
        # Masked under its own keys, since any of them may be what marks it as a secret.
        names = [step for step in difference.path if isinstance(step, str)]
        for name in reversed(names):
            value = {name: value}
        value = self.redactor.value(value)
        for _ in names:
            value = next(iter(value.values())) if isinstance(value, dict) else value
        return value


def toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_text(name)


def setting_fix(tool: str, settings: dict[str, Any]) -> str:
    """Tool settings as TOML that can be pasted."""
    spelled = " and ".join(f"{key} = {_toml_value(value)}" for key, value in settings.items())
    return f"{spelled} under [tools.{toml_key(tool)}]"


def _toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_key(key)} = {toml_text(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def turn_number(call: Call, near: RecordedCall | None = None) -> int | None:
    """From 1. Where the user drives the loop the turn is unknown, and the recorded call's stands in."""
    turn = call.turn if call.turn is not None else getattr(call.source or near, "turn", None)
    return None if turn is None else turn + 1
