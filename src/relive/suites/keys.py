"""Checking case keys and tool settings, wherever they were written."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from relive.capture.hosts import read_hosts
from relive.data.errors import SuiteError
from relive.data.settings import CallRule, CaseKeys, DecisionFields, ToolSettings
from relive.suites.inheriting import ADDABLE, ADDS, with_inherited
from relive.values.failures import read_error_when
from relive.values.plain import freeze

# These say something of one case, so they make no sense as defaults.
_CASE_ONLY = ("name", "prompt", "expected", "bad", ADDS)
# These hold a replay to its recording, which a bad case must not be.
FOLLOW_RECORDING = ("effects", "decisions", "exact", "output_exact", "reply_facts")
_DEFAULT_KEYS = [key for key in CaseKeys.__struct_fields__ if key not in _CASE_ONLY]
_BUDGET = 'a whole number, a multiple such as "1.5x", or false'
_CHOICES = {
    "effects": '"any", "same" or "state"',
    "decisions": '"any" or "same"',
    "state": '"related" or "strict"',
    "grounded": '"ids", "numbers" or false',
    "grounded_units": 'a list of "money", "percent" or "duration"',
    "max_calls": _BUDGET,
    "max_tokens": _BUDGET,
    "max_turns": _BUDGET,
    "max_repeats": "a whole number from 1, or false",
    "max_extra_calls": "a whole number, or false",
    "min_scores": "a table such as { name = 0.8 }",
}


def read_suite_table(table: Mapping[str, Any], place: str) -> dict[str, Any]:
    """The case keys that `suite.toml` gives every case. They may stand at the top or under `[defaults]`."""
    _check_names(table, [*_DEFAULT_KEYS, "defaults"], place)
    defaults = table.get("defaults", {})
    _check_names(defaults, _DEFAULT_KEYS, place, "[defaults]")
    merged = merge({key: value for key, value in table.items() if key != "defaults"}, defaults)
    read_case_keys(merged, place)
    return merged


def merge(defaults: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """A case's key replaces the default, unless it adds to it. Tool settings are merged one at a time."""
    keys = with_inherited(defaults, keys)
    if keys.get("bad") is True:
        defaults = {key: value for key, value in defaults.items() if key not in FOLLOW_RECORDING}
    merged = {**defaults, **keys}
    shared, own = defaults.get("tools"), keys.get("tools")
    if isinstance(shared, Mapping) and isinstance(own, Mapping):
        merged["tools"] = {**shared, **own}
        for name in shared.keys() & own.keys():
            if isinstance(own[name], Mapping):
                confirmed = {"guessed": False} if "writes" in own[name] else {}
                merged["tools"][name] = {**shared[name], **confirmed, **own[name]}
    return merged


def read_case_keys(table: Mapping[str, Any], place: str) -> CaseKeys:
    _check_names(table, CaseKeys.__struct_fields__, place)
    tools = table.get("tools") or {}
    _check_table(tools, place, "tools")
    settings = {name: _read_tool(tool, place, f"[tools.{name}]") for name, tool in tools.items()}
    for key in ("expect_tools", "must_not_call"):
        for entry in table[key] if isinstance(table.get(key), list | tuple) else ():
            if isinstance(entry, Mapping):
                _check_names(entry, CallRule.__struct_fields__, place, key)
    if table.get("decision_fields") is not None:
        _check_names(table["decision_fields"], DecisionFields.__struct_fields__, place, "decision_fields")
    words = {key: table[key].strip().lower() for key in _CHOICES if isinstance(table.get(key), str)}
    listed = _listed(_listed(_listed(table, "judge"), "allow_hosts"), "ignore_in_prompt")
    keys: CaseKeys = _convert({**listed, **words, "tools": {}}, CaseKeys, place)
    keys.tools = settings
    _check_names(dict.fromkeys(keys.adds_to_defaults), ADDABLE, place, ADDS)
    for pattern in keys.ignore_in_prompt:
        try:
            re.compile(pattern)
        except re.error as error:
            raise SuiteError(
                f"{place}: ignore_in_prompt has {pattern!r}, which is no pattern: {error}"
            ) from None
    read_hosts(keys.allow_hosts, f"{place}: allow_hosts")
    for key, wanted in _CHOICES.items():
        if getattr(keys, key) is True:
            raise SuiteError(f"{place}: {key} cannot be true; write {wanted}")
    if not all(map(math.isfinite, keys.min_scores.values())):
        raise SuiteError(f"{place}: min_scores holds a value that is no finite number; correct it")
    for rule in (*keys.expect_tools, *keys.must_not_call):
        if isinstance(rule, CallRule):
            rule.args = freeze(rule.args)
            if rule.min is not None and rule in keys.must_not_call:
                raise SuiteError(f"{place}: must_not_call takes no min for {rule.name}; use expect_tools")
            if rule.min is not None and rule.max is not None and rule.min > rule.max:
                raise SuiteError(f"{place}: min is above max for {rule.name}; swap or lower it")
    return keys


def _read_tool(table: Any, place: str, within: str) -> ToolSettings:
    _check_names(table, ToolSettings.__struct_fields__, place, within)
    settings: ToolSettings = _convert(_listed(table, "after"), ToolSettings, f"{place}, {within}")
    if settings.sql and settings.shell:
        raise SuiteError(f"{place}: {within} has both sql and shell; keep one")
    if settings.returns is not msgspec.UNSET:
        if settings.raises is not None:
            raise SuiteError(f"{place}: {within} has both returns and raises; keep one")
        settings.returns = freeze(settings.returns)
    try:
        read_error_when(settings.error_when or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise SuiteError(f"{place}: error_when in {within} is not a regular expression: {error}") from None
    return settings


def _listed(table: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """One string stands for a list of it."""
    return {**table, key: [table[key]]} if isinstance(table.get(key), str) else table


def _convert(table: Mapping[str, Any], kind: type[Any], place: str) -> Any:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        key = re.split(r"\W", path)[0]
        wanted = "a list, in [ ]" if problem.startswith("Expected `array`") else _CHOICES.get(key)
        cure = f"write {wanted}" if wanted else "correct the value"
        raise SuiteError(f"{place}: {path.rstrip('`') or 'a value'}: {problem}; {cure}") from None


def _check_table(table: Any, place: str, within: str) -> None:
    if not isinstance(table, Mapping):
        raise SuiteError(f"{place}: {within} must be a table of keys")


def _check_names(table: Any, valid: Collection[str], place: str, within: str = "") -> None:
    _check_table(table, place, within)
    for key in table:
        if key not in valid:
            from difflib import get_close_matches

            where = f" in {within}" if within else ""
            closest = get_close_matches(str(key), valid, n=1, cutoff=0)[0]
            cure = f"did you mean {closest!r}?"
            if key in CaseKeys.__struct_fields__ and within.startswith("[tools."):
                cure = "it is a case key, so move it above the first [table]"
            raise SuiteError(f"{place}: unknown key {key!r}{where}; {cure}")
