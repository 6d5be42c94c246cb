"""The tool setting `after`: a tool, if it is called at all, comes after some others."""

from collections.abc import Iterator

from relive.data.findings import Finding
from relive.rules.review import Review


def tool_order(review: Review) -> Iterator[Finding]:
    evidence = review.evidence
    if not any(review.settings(name).after for name in {call.name for call in evidence.log}):
        return
    skipped_turns = range(review.outcome.first_turn)
    own_calls = (call for calls in evidence.by_tool[:1] for each in calls.values() for call in each)
    answered = {call.name for call in own_calls if call.turn in skipped_turns and not call.failed}
    reported: set[str] = set()
    unknown_tool = False
    for number, call in enumerate(evidence.log, 1):
        for entry in review.settings(call.name).after:
            names = [
                evidence.renames.get(name, name) for name in ([entry] if isinstance(entry, str) else entry)
            ]
            message = f"{call.name} was called before {' or '.join(names)} had answered"
            if answered.isdisjoint(names) and message not in reported:
                reported.add(message)
                yield Finding(
                    # A tool that no recording knows may be the missing one, under a new name.
                    "omission" if unknown_tool else "violation",
                    "skipped_step",
                    message,
                    None if call.turn is None else call.turn + 1,
                    number,
                    call.name,
                    fix=f"if the step is optional, remove it from after under [tools.{call.name}]",
                    cause=message,
                )
        if not call.failed:
            answered.add(call.name)
        unknown_tool = unknown_tool or (call.served == "miss" and not evidence.calls_of(call.name))
