"""A replay in the form that an evaluator of pydantic-evals reads."""

import sys
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from relive.data.recording import TOOL
from relive.run.grading.replay_view import ReplayView
from relive.values.decoding import json_text

_OPERATION = "gen_ai.operation.name"


def is_evaluator(scorer: object) -> bool:
    return hasattr(scorer, "evaluate") and hasattr(scorer, "get_default_evaluation_name")


class EvaluatorContext:
    def __init__(self, name: str, inputs: Any, output: Any, expected: Any, replay: ReplayView) -> None:
        self.name = name
        self.inputs = inputs
        self.output = output
        self.expected_output = expected
        self.duration = replay.seconds
        self.metadata = None
        self.attributes: dict[str, Any] = {}
        self.metrics = {f"{kind}_tokens": tokens for kind, tokens in replay.usage.items()}
        if requests := len(replay.generations):
            self.metrics["requests"] = requests
        self._replay = replay

    @cached_property
    def span_tree(self) -> Any:
        """The calls as an instrumented agent's spans, whose classes the evaluator's package has loaded."""
        spans = sys.modules["pydantic_evals.otel.span_tree"]
        nodes: list[Any] = []

        def add(
            name: str, start: str | None, end: str | None, failed: bool, attributes: dict[str, Any]
        ) -> None:
            started = datetime.fromisoformat(start) if start else datetime.now(UTC)
            nodes.append(
                spans.SpanNode(
                    name=name,
                    trace_id=1,
                    span_id=len(nodes) + 1,
                    parent_span_id=1 if nodes else None,
                    start_timestamp=started,
                    end_timestamp=datetime.fromisoformat(end) if end else started,
                    attributes=attributes,
                    **({"status": "error"} if failed else {}),
                )
            )

        turns = self._replay.turns
        add("invoke_agent", turns[0].start_time, turns[-1].end_time, False, {_OPERATION: "invoke_agent"})
        for each in (each for turn in turns for each in turn.observations):
            if each.type == TOOL:
                operation, subject = "execute_tool", each.name
                fields = {"gen_ai.tool.name": subject, "gen_ai.tool.call.arguments": json_text(each.input)}
            else:
                operation, subject = "chat", each.model or ""
                fields = {"gen_ai.request.model": subject}
            failed = each.error is not None
            add(
                f"{operation} {subject}",
                each.start_time,
                each.end_time,
                failed,
                {_OPERATION: operation, **fields},
            )
        tree = spans.SpanTree()
        tree.add_spans(nodes)
        return tree
