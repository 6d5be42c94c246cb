"""Case keys in the server's spelling, both ways.

A "table" is what a case file or `suite.toml` holds. A task keeps its `prompt` and `expected` in fields of
its own and the other keys in its metadata, in camelCase, with `also` as session ids.
"""

import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, datetime, time
from difflib import get_close_matches
from typing import Any

import msgspec

from relive.data.errors import FormatError, SuiteError
from relive.data.settings import CaseKeys, Task, ToolSettings
from relive.redaction.redactor import Redactor
from relive.suites.inheriting import ADDABLE, ADDS, inherited_entries, with_inherited, without_inherited
from relive.suites.keys import merge, read_case_keys, read_suite_table
from relive.values.display import show
from relive.values.plain import freeze, fresh
from relive.values.tagged import from_json, to_json

SESSION = "sourceSessionId"
TRACE = "sourceTraceId"
FILE_NAME = "caseFile"
"""The stem of the files that a task was pushed from."""
COPY = "sessionCopy"
"""The id under which the server kept a task's session as it was. A deleted one has only the id."""
_FROM_SET = "fromSet"

_OWN_FIELDS = ("prompt", "expected")
_TASK_KEYS = [key for key in CaseKeys.__struct_fields__ if key not in _OWN_FIELDS]
_SET_KEYS = [key for key in _TASK_KEYS if key not in ("name", "bad", ADDS)]
_LINKS = ("source_session_id", "source_trace_id", "case_file")
_KEYED_BY_ARGUMENT = ("renamedArgs", "renamed_args", "mayOmit", "may_omit")
_MODES = {"contract": False, "exact": True}
# Slips come about this close; other tools' keys (`status`, `source`, `expectedTopic`) do not.
_NEAR = 0.85
_NO_SLIPS = ("prompt", "expected", "started_at", "redacted", "tool", "judged", "judges")


def keys_table(keys: CaseKeys) -> dict[str, Any]:
    """The keys that differ from their defaults, as a table. `also` is left to the caller."""
    plain = msgspec.structs.replace(keys, also=[], prompt=freeze(keys.prompt), expected=freeze(keys.expected))
    table: dict[str, Any] = msgspec.to_builtins(plain, builtin_types=(date, datetime, time))
    return table


def to_metadata(table: Mapping[str, Any]) -> dict[str, Any]:
    """A table as the metadata of a task or a scenario set, in strict JSON."""
    metadata = _camel_keys({key: value for key, value in table.items() if key not in _OWN_FIELDS})
    if "exact" in metadata:
        metadata["replayMode"] = "exact" if metadata.pop("exact") else "contract"
    if "tools" in metadata:
        metadata["tools"] = _respell_tools(metadata["tools"], _camel)
    return {key: to_json(value) for key, value in metadata.items()}


def to_item(table: Mapping[str, Any]) -> dict[str, Any]:
    """A case's table as the `input`, `expectedOutput` and `metadata` of a dataset item."""
    # Other tools write an empty prompt for none, so a real empty one is tagged.
    prompt = {"$text": ""} if table.get("prompt") == "" else to_json(table.get("prompt"))
    return {"input": prompt, "expectedOutput": to_json(table.get("expected")), "metadata": to_metadata(table)}


def edited_item(task: Task, table: Mapping[str, Any], session: str | None) -> dict[str, Any]:
    """`to_item`, with all else that the task holds. A trace's id belongs to its session, and goes with it."""
    kept = kept_keys(task.metadata)
    if session != kept.get(SESSION):
        kept = {key: value for key, value in kept.items() if key not in (TRACE, COPY)} | {SESSION: session}
    item = to_item(table)
    return item | {"metadata": kept | item["metadata"]}


def masked(table: Mapping[str, Any], redact: Iterable[str]) -> dict[str, Any]:
    """Values that may have come from a session are masked; names, patterns and checks are not."""
    redactor, copy = Redactor(redact), fresh(dict(table))
    places = [
        (copy, _OWN_FIELDS),
        *((each, ("returns", "raises")) for each in copy.get("tools", {}).values()),
    ]
    for holder, keys in places:
        holder.update({key: redactor.value(holder[key]) for key in keys if key in holder})
    return dict(copy)


def masked_metadata(metadata: Any, mask: Callable[[Any], Any]) -> Any:
    """As the server keeps it. A tool `reset_password` or an argument `api_key` has no secret under it."""
    tools = metadata.get("tools") if isinstance(metadata, dict) else None
    if not isinstance(tools, dict) or not all(isinstance(each, dict) for each in tools.values()):
        return mask(metadata)
    settings = [dict(each) for each in tools.values()]
    names = [{key: each.pop(key) for key in _KEYED_BY_ARGUMENT if key in each} for each in settings]
    copy = mask({**metadata, "tools": settings})
    return {**copy, "tools": dict(zip(tools, map(operator.or_, copy["tools"], names), strict=True))}


def refuse_secrets(table: Mapping[str, Any], place: str) -> None:
    """The server masks credentials, and a check of a masked one would pass an agent that leaks it."""
    for key, value in masked(table, ()).items():
        metadata = to_metadata({key: value})
        if to_json(masked_metadata(metadata, Redactor().value)) != to_json(metadata):
            raise SuiteError(
                f"{place}: {key} holds a credential, and masked it would mean something else; "
                "leave the credential out, or write only a harmless part of it"
            )


def set_defaults(metadata: Any, place: str) -> dict[str, Any]:
    """The checked table that a scenario set's metadata gives every case."""
    table = _table(metadata, [*_SET_KEYS, "defaults"], place)
    if "defaults" in table:
        table["defaults"] = _table(table["defaults"], _SET_KEYS, place)
    return read_suite_table(table, place)


def task_table(task: Task, place: str) -> dict[str, Any]:
    """What the task's case file would hold. It is not checked yet."""
    table = _table(_own_metadata(task.metadata), _TASK_KEYS, place)
    table.pop("name", None)
    if task.prompt not in (None, ""):
        table["prompt"] = _value(task.prompt, place)
    if task.expected_output is not None:
        table["expected"] = _value(task.expected_output, place)
    return table


def task_keys(task: Task, defaults: Mapping[str, Any], place: str) -> CaseKeys:
    """The keys of the task's case. `defaults` comes from `set_defaults`."""
    return read_case_keys(merge(defaults, task_table(task, place)), place)


def link(metadata: Mapping[str, Any], key: str) -> str | None:
    """The value of `SESSION`, `TRACE` or `FILE_NAME`, in either spelling."""
    value = metadata.get(key) or metadata.get(_snake(key))
    return (value if isinstance(value, str) else show(value)) if value else None


def sources(metadata: Any) -> set[str]:
    """The ids of the sessions and traces that a task's or set's metadata points to."""
    if not isinstance(metadata, Mapping):
        return set()
    also = metadata.get("also")
    named = [link(metadata, SESSION), link(metadata, TRACE), *(also if isinstance(also, list) else ())]
    return {name for name in named if isinstance(name, str)} | sources(metadata.get("defaults"))


def with_also_moved(metadata: Any, old: str, new: str) -> Any:
    """A task's or set's metadata, with another id for a session under `also`."""
    if not isinstance(metadata, Mapping):
        return metadata
    moved = dict(metadata)
    if isinstance(also := moved.get("also"), list):
        moved["also"] = [new if each == old else each for each in also]
    if "defaults" in moved:
        moved["defaults"] = with_also_moved(moved["defaults"], old, new)
    return moved


def kept_keys(metadata: Any) -> dict[str, Any]:
    """The part of the metadata that an edit of the case keys leaves as it is."""
    held = metadata if isinstance(metadata, Mapping) else {}
    links = {key: value for key in (SESSION, TRACE, FILE_NAME) if (value := link(held, key))}
    ours = (*_TASK_KEYS, *_LINKS, "replay_mode", "defaults", _snake(_FROM_SET))
    # The API stores any value, so a key may be no text.
    foreign = {key: value for key, value in held.items() if isinstance(key, str) and _snake(key) not in ours}
    return foreign | links


def shown_metadata(metadata: Any, of_set: Any) -> Any:
    """As the API gives it: each list whole, for clients that know of no set, and what in it is the set's."""
    own, rest = _lists_in(metadata)
    nested = of_set.get("defaults") if isinstance(of_set, Mapping) else None
    defaults = _lists_in(of_set)[0] | _lists_in(nested)[0]
    if (inherited := inherited_entries(defaults, own)) is None:
        return metadata
    return rest | _camel_keys(with_inherited(defaults, own)) | {_FROM_SET: _camel_keys(inherited)}


def written_back(metadata: Any, shown: Any) -> Any:
    """What to store of the metadata that a client sends for an item, which the API now gives as `shown`.

    A client may drop the note of what is the set's. On another item the note is untrue, and it is ignored.
    """
    if not isinstance(metadata, dict):
        return metadata
    true = _lists_in(shown.get(_FROM_SET))[0] if isinstance(shown, dict) else {}
    noted = _lists_in(metadata[_FROM_SET])[0] if _FROM_SET in metadata else true
    note = {} if ADDS in _lists_in(metadata)[0] else {key: noted[key] for key in true if key in noted}
    return _own_metadata(metadata | {_FROM_SET: note})


def _own_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `shown_metadata`."""
    plain = {key: value for key, value in metadata.items() if key != _FROM_SET}
    if not (inherited := _lists_in(metadata.get(_FROM_SET))[0]):
        return plain
    whole, rest = _lists_in(plain)
    return rest | _camel_keys(without_inherited(whole, inherited))


def _lists_in(metadata: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys that inheritance is about, as a table, and all the others as they are."""
    lists, rest = {}, {}
    for key, value in metadata.items() if isinstance(metadata, Mapping) else ():
        if isinstance(key, str) and _snake(key) in (*ADDABLE, ADDS) and value is not None:
            lists[_snake(key)] = value
        else:
            rest[key] = value
    return lists, rest


def _camel_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    return {_camel(key): value for key, value in table.items()}


def _table(metadata: Any, valid: Collection[str], place: str) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in metadata.items() if isinstance(metadata, Mapping) else ():
        name = _snake(key)
        if name not in valid and name != "replay_mode":
            _refuse_near_miss(key, place)
        elif value is not None:
            if name in table:
                raise SuiteError(f"{place}: metadata has both {_camel(name)} and {name}; keep one")
            table[name] = _value(value, place)
    if (mode := table.pop("replay_mode", None)) is not None:
        if (word := str(mode).strip().lower()) not in _MODES:
            raise SuiteError(f'{place}: replayMode is {mode!r}; write "contract" or "exact"')
        table["exact"] = table.get("exact") or _MODES[word]
    if "tools" in table:
        table["tools"] = _respell_tools(table["tools"], _snake)
    return table


def _refuse_near_miss(key: str, place: str) -> None:
    """Metadata is shared with other tools, so only a key that looks like a slip is an error."""
    # Too many ordinary words are one letter from a short key, as `band` is from `bad`.
    known = (name for name in (*_TASK_KEYS, *_LINKS, "replay_mode") if name not in ("name", "bad"))
    ours = {name.replace("_", ""): name for name in known}
    if _snake(key) in (*ours.values(), *_NO_SLIPS):
        return
    if near := get_close_matches(re.sub(r"[\W_]", "", key).lower(), ours, n=1, cutoff=_NEAR):
        raise SuiteError(
            f"{place}: the metadata key {key!r} would check nothing; did you mean {_camel(ours[near[0]])!r}?"
        )


def _respell_tools(tools: Any, spell: Callable[[str], str]) -> Any:
    """Only the names of settings change: tools and arguments are the user's words."""
    if not isinstance(tools, Mapping):
        return tools
    known = ToolSettings.__struct_fields__
    return {
        name: {spell(key) if _snake(key) in known else key: value for key, value in settings.items()}
        if isinstance(settings, Mapping)
        else settings
        for name, settings in tools.items()
    }


def _value(value: Any, place: str) -> Any:
    try:
        return from_json(value)
    except FormatError as error:
        raise SuiteError(f"{place}: {error}; correct it on the server") from None


def _camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda found: f"_{found[0].lower()}", name)
