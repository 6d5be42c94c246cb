"""Small chat logs, and a way to read any document as a file."""

import json

from relive import import_sessions


def user(text):
    return {"role": "user", "content": text}


def assistant(text=None, *calls):
    """Each call is an id, a name and the arguments' text."""
    entries = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in calls]
    return {"role": "assistant", "content": text, **({"tool_calls": entries} if entries else {})}


def answer(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def conversation(session_id, reply="It is warm."):
    asking = assistant(None, ("a", "kiln_state", '{"kiln": 2}'))
    return {"id": session_id, "messages": [user("Kiln 2?"), asking, answer("a", "warm"), assistant(reply)]}


def write_lines(path, documents):
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path


def read_one(folder, document, **options):
    (recording,) = import_sessions(write_lines(folder / "log.json", [document]), **options)
    return recording


def calls(recording):
    return [(call.name, call.input, call.output) for call in recording.tool_calls()]
