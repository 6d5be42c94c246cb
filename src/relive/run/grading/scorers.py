"""Scorers: the user's own, and those of other libraries, called by the names of their parameters."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

from msgspec import Struct

from relive.data.errors import SuiteError
from relive.run.grading.assertions import without_numpy
from relive.run.grading.evaluator_context import EvaluatorContext, is_evaluator
from relive.run.grading.replay_view import ReplayView
from relive.values.plain import fresh
from relive.values.signatures import signature_of


class Scored(Struct):
    """What is being scored. `case` is the public one."""

    case: Any
    replay: ReplayView
    input: Any
    output: Any
    expected: Any


class NamedScore(Struct):
    name: str
    value: float
    reason: str | None = None


_Argument = Callable[[Scored], Any]
_ARGUMENTS: dict[str, _Argument] = {
    **dict.fromkeys(("input", "inputs", "prompt"), lambda scored: fresh(scored.input)),
    **dict.fromkeys(("output", "outputs"), lambda scored: scored.output),
    **dict.fromkeys(
        ("expected", "expected_output", "reference_outputs"), lambda scored: fresh(scored.expected)
    ),
    "case": lambda scored: scored.case,
    "calls": lambda scored: scored.replay.calls,
    "messages": lambda scored: scored.replay.messages,
    "replay": lambda scored: scored.replay,
    "ctx": lambda scored: EvaluatorContext(
        scored.case.name, scored.input, scored.output, scored.expected, scored.replay
    ),
}
# A trajectory evaluator has the same parameter names as any other, and differs in their annotations.
_TRAJECTORIES: dict[str, _Argument] = {
    "outputs": lambda scored: scored.replay.messages,
    "reference_outputs": lambda scored: scored.replay.recorded_messages,
}


class Scorer:
    def __init__(self, given: Any) -> None:
        try:
            given = given() if isinstance(given, type) else given
        except Exception as error:
            raise SuiteError(
                f"the scorer {given.__name__} cannot be made ({error}); pass an instance"
            ) from None
        self._labels_allowed = is_evaluator(given)
        self._positional: list[_Argument] = []
        self._named: dict[str, _Argument] = {}
        if is_evaluator(given):
            self.name: str = given.get_default_evaluation_name()
            self._function, self._positional = given.evaluate, [_ARGUMENTS["ctx"]]
        elif callable(given):
            self.name = getattr(getattr(given, "func", given), "__name__", type(given).__name__)
            self._function = given
            self._bind(signature_of(given).parameters)
            self._fit_autoevals(getattr(given, "func", given))
        else:
            raise SuiteError(f"a scorer is a {type(given).__name__}; pass a function, like score(output)")

    def _bind(self, parameters: Mapping[str, inspect.Parameter]) -> None:
        outputs = parameters.get("outputs")
        known = _ARGUMENTS | _TRAJECTORIES if outputs and "Message" in str(outputs.annotation) else _ARGUMENTS
        for name, parameter in parameters.items():
            has_own_value = parameter.default is not parameter.empty and parameter.default is not None
            if parameter.kind is parameter.VAR_KEYWORD:
                # Where the libraries' prompts look for the question.
                extra = (
                    ("inputs",) if outputs else ("input",) if "output" in parameters else ("input", "output")
                )
                self._named |= {each: known[each] for each in extra if each not in parameters}
            elif name in known and parameter.kind is parameter.POSITIONAL_ONLY:
                self._positional.append(known[name])
            elif name in known and not has_own_value:
                self._named[name] = known[name]
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
                raise SuiteError(
                    f"the parameter {name!r} of the scorer {self.name} cannot be filled; give it a default, "
                    f"or use only {', '.join(_ARGUMENTS)}"
                )

    def _fit_autoevals(self, function: Any) -> None:
        """It hands `expected` on by position, to a parameter that may be a schema or anything else."""
        scorer = getattr(function, "__self__", function)
        if not hasattr(scorer, "_run_eval_sync"):
            return
        for bound in getattr(scorer, "_partial_args", dict)():
            self._named.pop(bound, None)
        second = [*signature_of(scorer._run_eval_sync).parameters, "expected"][1]
        if "expected" in self._named and second not in ("expected", "args", "kwargs"):
            # `ValidJSON(schema=...)` keeps its schema, and reads only the one that it is given.
            self._named["expected"] = _ARGUMENTS.get(second) or (lambda _: getattr(scorer, second, None))
            self._named.pop(second, None)

    def scores(self, scored: Scored, call: Callable[..., Any]) -> list[NamedScore]:
        """It raises what the scorer raises, and ValueError for a result that is no score."""
        named = {name: argument(scored) for name, argument in self._named.items()}
        result = call(self._function, *[argument(scored) for argument in self._positional], **named)
        if result is None:
            raise ValueError("it returned None, which is no score")
        return list(self._read(result, self.name, None))

    def _read(self, result: Any, name: str, reason: Any) -> Iterator[NamedScore]:
        """A score of None is how the libraries skip a case."""
        result = without_numpy(result)
        if isinstance(result, Real | Decimal):
            if not math.isfinite(result):
                raise ValueError(f"it returned {result}, which is no score")
            yield NamedScore(name, float(result), str(reason) if reason else None)
        elif isinstance(result, list | tuple):
            for each in result:
                yield from self._read(each, name, reason)
        elif isinstance(result, Mapping) and "score" not in result:
            for key, each in result.items():
                yield from self._read(each, str(key), reason)
        elif isinstance(result, Mapping) or hasattr(result, "score"):
            get = partial(_field, result)
            if error := get("error"):
                raise ValueError(f"it reported an error: {error}")
            metadata = get("metadata")
            reason = get("comment") or get("reason") or (type(metadata) is dict and metadata.get("rationale"))
            yield from self._read(get("score"), str(get("key") or get("name") or name), reason)
        elif hasattr(result, "value") and hasattr(result, "reason"):
            yield from self._read(result.value, name, result.reason)
        elif result is not None and not (isinstance(result, str) and self._labels_allowed):
            raise ValueError(f"it returned a {type(result).__name__}, which is no score")


def _field(result: Any, name: str) -> Any:
    return result.get(name) if isinstance(result, Mapping) else getattr(result, name, None)


def as_scorers(given: Any) -> list[Scorer]:
    """One scorer, or several in lists."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        return [scorer for each in given for scorer in as_scorers(each)]
    return [Scorer(given)]
