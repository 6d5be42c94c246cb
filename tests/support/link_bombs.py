"""Small fixtures whose links stand for gigabytes."""

COUNT = 10_000


def fixture(turns):
    messages = [{"role": "user", "content": str(number)} for number in range(COUNT)]
    return {"formatVersion": 1, "sessionId": "s", "turns": turns, "messages": messages}


def with_histories(ranges):
    calls = [{"id": str(n), "type": "GENERATION", "input": {"@messages": r}} for n, r in enumerate(ranges)]
    return fixture([{"id": "t", "input": "hello", "observations": calls}])


def one_range_repeated():
    return with_histories([f"0:{COUNT} " * COUNT])


def histories_that_share_no_start():
    return with_histories(f"{start}:{COUNT}" for start in range(COUNT))


def every_turn_given_every_message():
    return fixture([{"id": str(n), "input": {"@messages": f"0:{COUNT}"}} for n in range(COUNT)])


def one_value_repeated():
    first = {"id": "first", "output": list(range(100_000))}
    return fixture([first, *({"id": str(n), "output": {"@same": "0/output"}} for n in range(COUNT))])


ALL = (one_range_repeated, histories_that_share_no_start, every_turn_given_every_message, one_value_repeated)
