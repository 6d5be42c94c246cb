"""Which unknown tools look like recorded ones under a new name."""

from collections.abc import Iterator
from itertools import islice

from relive.data.calls import Call, RecordedCall
from relive.data.evidence import Evidence
from relive.values.names import name_words
from relive.verdict.nearest import changes, likeness, nearest, renamed_arguments

_TOOLS_COMPARED = 50
_CALLS_COMPARED = 5


def renamed_tools(evidence: Evidence) -> dict[str, RecordedCall]:
    """For each unknown tool that looks like a renamed one, a recorded call of the old one."""
    unknown: dict[str, list[Call]] = {}
    for call in evidence.log:
        if call.miss and call.miss.reason == "unknown_tool" and call.served == "miss":
            unknown.setdefault(call.name, []).append(call)
    if not unknown:
        return {}
    called = {call.name for call in evidence.log}
    unused = {
        name: evidence.calls_of(name) for each in evidence.by_tool for name in each if name not in called
    }
    scored = [
        (score, new, example)
        for new, calls in islice(unknown.items(), _TOOLS_COMPARED)
        for recorded in unused.values()
        if _may_be_one_tool(calls[0], recorded[0], evidence)
        for score, example in _scores(calls[:_CALLS_COMPARED], recorded)
    ]
    renames: dict[str, RecordedCall] = {}
    for _, new, example in sorted(scored, key=lambda entry: -entry[0]):
        if new not in renames and all(taken.name != example.name for taken in renames.values()):
            renames[new] = example
    return renames


def _may_be_one_tool(new: Call, old: RecordedCall, evidence: Evidence) -> bool:
    """`ship(order)` in place of `cancel(order)` is a wrong call, though the arguments are equal."""
    if {new.writes, old.writes} == {True, False}:
        return False
    seem_two = new.name in evidence.known or (new.intercepted and old.name in evidence.still_defined)
    one, other = name_words(new.name), name_words(old.name)
    # Every way to read a thing reads it, so there the verb does not count.
    read_the_same = new.writes is old.writes is False and one[-1:] == other[-1:]
    return not seem_two or read_the_same or {*one} <= {*other} or {*other} <= {*one}


def _scores(calls: list[Call], recorded: list[RecordedCall]) -> Iterator[tuple[float, RecordedCall]]:
    new, old = {*name_words(calls[0].name)}, {*name_words(recorded[0].name)}
    alike = len(new & old) / (len(new | old) or 1) + likeness(calls[0].name, recorded[0].name) / 10
    for call in calls:
        example = nearest(call, recorded)
        assert example is not None
        found = changes(example, call)
        if not found and (call.fields or new & old):
            yield 2 + alike, example
        elif new & old and all(each.is_name for each in found):
            accounted_for = 2 * len(renamed_arguments(found)) == len(found)
            shares_an_argument = bool(example.fields.keys() & (call.fields or {}).keys())
            if accounted_for or shares_an_argument:
                yield 1 + alike, example
