"""Run by Prompty's own interpreter: writes a journal with its turn runner, and loads and saves events."""

import asyncio
import json
import sys
from pathlib import Path

from prompty.harness import adapters
from prompty.harness.turn_runner import ReferenceTurnRunner
from prompty.model import HostToolRequest, RunTurnRequest, TurnEvent, TurnModelResponse


def jam(arguments, request):
    raise RuntimeError("the kiln is jammed")


TOOLS = {"price": lambda arguments, request: len(arguments["wood"]), "rest": lambda *_: None, "fire": jam}
WANTED = [("price", {"wood": "oak"}), ("price", {"wood": "birch"}), ("rest", None), ("fire", {"kiln": 2})]


def model(request):
    if request.iteration:
        return TurnModelResponse(output=f"Done with {request.turn_id}")
    return TurnModelResponse(tool_requests=[HostToolRequest(tool_name=n, arguments=a) for n, a in WANTED])


async def write_journal(path):
    allow, deny = adapters.AllowAllPermissionResolver(), adapters.DenyAllPermissionResolver()
    for session, turn, resolver in (("a", "one", allow), ("b", "one", allow), ("a", "two", deny)):
        runner = ReferenceTurnRunner(
            event_sink=adapters.CollectingEventSink(),
            journal=adapters.JsonlEventJournalWriter(path),
            checkpoint_store=adapters.InMemoryCheckpointStore(),
            permission_resolver=resolver,
            host_tool_executor=adapters.FunctionHostToolExecutor(TOOLS),
            invoke_model=model,
        )
        await runner.run(RunTurnRequest(session_id=session, turn_id=turn, inputs={"topic": f"Do {turn}"}))


if __name__ == "__main__":
    journal, trace = map(Path, sys.argv[1:])
    asyncio.run(write_journal(journal))
    turns = [
        {"version": "1", "events": [TurnEvent.load(event).save() for event in turn["events"]]}
        for turn in json.loads(trace.read_text())["turns"]
    ]
    trace.write_text(json.dumps({"version": "1", "events": [], "turns": turns}))
