"""The agent whose sessions are under data/v2. It sells ferry crossings, and `mixed` gets some wrong."""

import re

import relive


@relive.tool(writes=False)
def get_crossing(crossing_id):
    if crossing_id == "X999":
        return {"error": "no such crossing"}
    return {"id": crossing_id, "fare": 10 + int(crossing_id[1:]) % 7, "status": "open"}


@relive.tool(writes=False)
def list_harbours():
    return ["Bodo", "Moskenes"]


@relive.tool(writes=True)
def book_crossing(crossing_id, fare, api_key):
    return {"booked": crossing_id, "fare": fare}


def careful(prompt, history, surcharge=0):
    crossing_id = re.search(r"X\d+", history[0]["content"] if history else prompt)[0]
    if not history:
        list_harbours()
        crossing = get_crossing(crossing_id)
        if "error" in crossing:
            return "That crossing does not exist."
        return f"Crossing {crossing_id} costs ${crossing['fare']}. Shall I book it?"
    fare = int(re.search(r"\$(\d+)", history[1]["content"])[1])
    book_crossing(crossing_id, fare + surcharge, "made-up-9f8a7b6c")
    return f"I booked {crossing_id}."


def mixed(prompt, history, case):
    if case.name == "trip-1" and history:
        return careful(prompt, history, surcharge=5)
    if case.name == "trip-2" and history:
        return "Goodbye."
    if case.name == "trip-3" and not history:
        get_crossing("X500")
    return careful(prompt, history)
