"""A turn as the pages show it: its words, and its observations as bars on a timeline."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Row

from relive.data.errors import FormatError
from relive.data.recording import GENERATION, Observation, Turn, total_usage
from relive.data.times import to_nanos
from relive.messages.table import is_chat
from relive.reports.session_steps import TurnStep, is_failure, marks_of, question_of, steps_of
from relive.server.store.summaries import trace_summary
from relive.server.web.excerpts import glance
from relive.server.web.matches import call_excerpt

_DEEPEST_INDENT = 6
_THINNEST = 0.4
_MOST_STEPS = 200


class Bar(NamedTuple):
    """`number` is the observation's place in its turn, from 1. `left` and `width` are percentages."""

    number: int
    observation: Observation
    depth: int
    left: float
    width: float
    seconds: float | None


class TurnView(NamedTuple):
    """`trace` is the summary of the trace that the turn begins in."""

    number: int
    trace: Row[Any]
    turn: Turn

    @property
    def id(self) -> str:
        """For links. The later turns of a trace that holds a whole chat are `TRACE-2` and so on."""
        own: str = self.trace.id
        return self.turn.id if self.turn.id.rpartition("-")[0] == own else own

    @property
    def question(self) -> Any:
        return question_of(self.turn)

    @property
    def totals(self) -> dict[str, Any]:
        """Times, tokens and errors of the whole turn, which may span several traces."""
        return trace_summary(self.turn, self.trace.timestamp)

    @property
    def marks(self) -> dict[int, str]:
        return marks_of(self.turn)

    def steps(self, search: str) -> tuple[list[TurnStep], int]:
        """What fits the conversation's page, and how many do not. Failures, matches and the ending do."""
        steps = steps_of(self.turn)
        later = steps[_MOST_STEPS:-2]
        notable = [
            step
            for step in later
            if (each := step.observation) and (is_failure(each) or (search and call_excerpt(each, search)))
        ][:_MOST_STEPS]
        return [*steps[:_MOST_STEPS], *notable, *steps[_MOST_STEPS + len(later) :]], len(later) - len(notable)

    def bars(self) -> list[Bar]:
        """Children follow their parent. Where nothing has a time, the bars show the order alone."""
        observations = self.turn.observations
        spans = [_span_of(each) for each in observations]
        timed = [span for span in spans if span]
        places = spans if timed else [(index, index + 1) for index in range(len(spans))]
        first = min((start for start, _ in timed), default=0)
        length = max((end for _, end in timed), default=len(spans)) - first or 1
        bars = []
        for index, depth in _in_tree_order(observations):
            left = width = 0.0
            if place := places[index]:
                width = max((place[1] - place[0]) / length * 100, _THINNEST)
                left = min((place[0] - first) / length * 100, 100 - width)
            indent, each = min(depth, _DEEPEST_INDENT), observations[index]
            bars.append(Bar(index + 1, each, indent, round(left, 2), round(width, 2), seconds_of(each)))
        return bars


def _span_of(observation: Observation) -> tuple[int, int] | None:
    try:
        start = to_nanos(observation.start_time or "")
        return start, max(start, to_nanos(observation.end_time) if observation.end_time else start)
    except FormatError:
        return None


def seconds_of(observation: Observation) -> float | None:
    span = _span_of(observation)
    return (span[1] - span[0]) / 1e9 if span and observation.end_time else None


def tokens_of(observation: Observation) -> dict[str, int]:
    return total_usage([observation]) if observation.type == GENERATION else {}


def label_of(observation: Observation) -> str:
    unnamed = "model call" if observation.type == GENERATION else "unnamed"
    return glance(observation.name or observation.model or unnamed)


def chat_of(observation: Observation) -> list[dict[str, Any]]:
    """The messages that a model call was sent."""
    sent = observation.input if observation.type == GENERATION else None
    return sent if sent and is_chat(sent) and all("role" in message for message in sent) else []


def _in_tree_order(observations: list[Observation]) -> Iterator[tuple[int, int]]:
    """Each index with its depth. Parents that are absent, or that form a ring, lose no observation."""
    children = defaultdict(list)
    for index, each in enumerate(observations):
        children[each.parent_id].append(index)
    ids = {each.id for each in observations}
    roots = [index for index, each in enumerate(observations) if each.parent_id not in ids]
    waiting = [(index, 0) for index in reversed([*roots, *range(len(observations))])]
    seen = set()
    while waiting:
        index, depth = waiting.pop()
        if index not in seen:
            seen.add(index)
            yield index, depth
            waiting += [(child, depth + 1) for child in reversed(children.pop(observations[index].id, []))]
