"""`returns`: a tool that only lets the model think aloud, so that any case may call it with any words."""

from relive.authoring.learn.proposal import Proposal, Proposals
from relive.data.recording import Observation
from relive.values.display import count
from relive.values.names import name_words, word_set

_THINKING = word_set("think thought thoughts thinking reason reasoning reflect reflection scratchpad")
# Any other word in its name or its answer may tell of an effect.
_IN_A_NAME = _THINKING | word_set("tool aloud step by scratch pad sequential")
_IN_AN_ANSWER = _THINKING | word_set("ok okay done noted logged continue your")


class ScratchPad:
    """The calls of one tool."""

    def __init__(self) -> None:
        self._calls = 0
        self._shapes: set[tuple[str, str | None] | None] = set()
        """The one text argument of a call with its answer, or None for any other call."""

    def add(self, call: Observation) -> None:
        self._calls += 1
        if len(self._shapes) < 2:
            one_text = isinstance(call.input, dict) and [*map(type, call.input.values())] == [str]
            is_plain = one_text and call.error is None and isinstance(call.output, str | None)
            self._shapes.add((str(*call.input), call.output) if is_plain else None)

    def proposals(self, tool: str, declared: bool | None) -> Proposals:
        if declared or len(self._shapes) != 1 or (shape := next(iter(self._shapes))) is None:
            return {}
        argument, answer = shape
        words = name_words(tool.rpartition("__")[2] if tool.startswith("mcp__") else tool)
        is_named = _IN_A_NAME.issuperset(words) and not (_THINKING | {"scratch"}).isdisjoint(words)
        if not (is_named or (declared is False and argument in _THINKING - {"reason"})):
            return {}
        if not _IN_AN_ANSWER.issuperset(name_words(answer or "")):
            return {}
        evidence = f"a scratch pad: its answer told of nothing in {count(self._calls, 'call')}"
        found = {"writes": Proposal(False, evidence), "ignore": Proposal([argument], evidence)}
        return found if answer is None else found | {"returns": Proposal(answer, evidence)}
