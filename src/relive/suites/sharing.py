"""What the cases of one suite have in common: the answers of `shared` reads and `optional` writes."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import chain

from msgspec import structs

from relive.data.errors import FormatError
from relive.formats.recording import Recording
from relive.stubs.tools.gaps import answers_to_share
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.shared import SharedAnswer, SharedAnswers
from relive.suites.case import Case
from relive.values.keys import value_key

# The cases of a pool all bring the same recordings.
_MOST_REMEMBERED = 100


def sharing(cases: list[Case]) -> list[Case]:
    """The cases, each able to use what all of their recordings answered to those tools."""
    tables = {id(case.keys.tools): case.keys.tools for case in cases if case.shared is None}
    names = {
        name for tools in tables.values() for name, each in tools.items() if each.shared or each.optional
    }
    if not names:
        return cases
    shared = SharedAnswers(partial(_gather, cases, names))
    return [case if case.shared else structs.replace(case, shared=shared) for case in cases]


def _gather(cases: list[Case], names: set[str]) -> Iterator[SharedAnswer]:
    """One recording at a time. Most sessions ask a catalogue the same things, so repeats are left out."""
    seen: set[Hashable] = set()
    done: dict[int, Recording] = {}
    for case in cases:
        if case.keys.bad:
            continue
        try:
            recordings = case.read()
        except FormatError:
            continue  # Its own case reports it.
        for recording in [recordings.own, *recordings.also] if recordings.own else ():
            if id(recording) in done:
                continue
            done[id(recording)] = recording
            if len(done) > _MOST_REMEMBERED:
                del done[next(iter(done))]
            world = RecordedWorld(recording, (), case.keys.tools, strict=case.keys.state == "strict")
            for answer in chain.from_iterable(answers_to_share(world, name) for name in sorted(names)):
                if (identity := _identity(answer)) not in seen:
                    seen.add(identity)
                    yield answer


def _identity(answer: SharedAnswer) -> Hashable:
    calls = [
        [call.name, call.fields, call.observation.output, call.observation.error]
        for call in (answer.call, *answer.after)
    ]
    return value_key([calls, answer.left_out, answer.changed_unexplained])
