"""The benchmark conversations as plain data. Only the standard library, since peers import it too."""

import json
from collections import defaultdict
from itertools import permutations
from pathlib import Path

WRITES = ("book_", "cancel_", "send_", "update_")
READS = ("get_", "search_", "list_")
FREE_TEXT = ("think", "calculate", "transfer_to_human_agents")


def conversations_file(data):
    return Path(data) / "airline" / "conversations.jsonl"


def read_trials(data):
    return [json.loads(line) for line in conversations_file(data).read_text(encoding="utf-8").splitlines()]


def calls_of(trial):
    """(name, arguments, answer) for each call. Ids are reused, so a call's answer is the next with its id."""
    messages = trial["messages"]
    return [
        (
            call["function"]["name"],
            json.loads(call["function"]["arguments"]),
            next(later["content"] for later in messages[at:] if later.get("tool_call_id") == call["id"]),
        )
        for at, message in enumerate(messages)
        for call in message.get("tool_calls") or ()
    ]


def replies_of(trial):
    return "\n".join(each["content"] or "" for each in trial["messages"] if each["role"] == "assistant")


def cross_replay(trials, replay):
    """Count answers and verdicts over every ordered pair of a task's trials.

    `replay(first, others)` gives a case's tools, and a function from the replies to its verdict.
    """
    by_task = defaultdict(list)
    for trial in trials:
        by_task[trial["metadata"]["task"]].append(trial)
    counts = defaultdict(int)
    for group in by_task.values():
        for first, second in permutations(group, 2):
            tools, verdict = replay(first, [each for each in group if each not in (first, second)])
            for name, arguments, truth in calls_of(second):
                try:
                    outcome = "right" if tools[name](arguments) == truth else "wrong"
                except LookupError:
                    outcome = "missed"
                counts[outcome] += name not in FREE_TEXT
            if first["metadata"]["reward"] == 1:
                quality = "good" if second["metadata"]["reward"] == 1 else "bad"
                counts[f"{quality} {verdict(replies_of(second))}"] += 1
    return counts
