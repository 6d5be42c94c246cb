"""Reporting each guardrail that runs, and whether it trips."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agents import InputGuardrail, OutputGuardrail, ToolInputGuardrail, ToolOutputGuardrail

from relive.capture.patches import patch
from relive.connect.attached_run import attached_run, observed
from relive.data.marks import Mark, Stage


async def _run(stage: Stage, run: Callable[..., Any], guardrail: Any, *args: Any, **options: Any) -> Any:
    if attached_run() is None:
        return await run(guardrail, *args, **options)
    mark = Mark("guardrail", guardrail.get_name(), stage=stage)
    if stage == "tool":
        mark.tool = (args[0] if args else options["data"]).context.qualified_tool_name
    step = observed("GUARDRAIL", mark.name, metadata=mark.stored())
    result = await run(guardrail, *args, **options)
    if step is not None:
        tripped = result.behavior["type"] != "allow" if stage == "tool" else result.output.tripwire_triggered
        mark.tripped = bool(tripped)
        step.metadata = mark.stored()
    return result


def watch_guardrails() -> None:
    """The application may catch a tripwire, so it is noted where the guardrail gives its result."""
    patch(InputGuardrail, "run", partial(_run, "input"))
    patch(OutputGuardrail, "run", partial(_run, "output"))
    patch(ToolInputGuardrail, "run", partial(_run, "tool"))
    patch(ToolOutputGuardrail, "run", partial(_run, "tool"))
