"""What `relive record` adds to a model call, and to the first piece of a slow stream.

As a program, this is the agent: it sends each request straight to the provider and through Relive, in turn.
"""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from benchmarks import trials
from relive.connect.listener import Listener

STREAM_SECONDS = 0.2
# A real model takes far longer, which leaves Relive more time to save between calls.
MODEL_SECONDS = 0.01


def serve(replies, request):
    content = request.read_body()
    if (reply := replies.get(request.headers["X-Reply"])) is not None:
        time.sleep(MODEL_SECONDS)
        return request.send(200, {"Content-Type": "application/json"}, reply)
    with request.streaming(200, {"Content-Type": "text/event-stream"}, None) as write:
        for reason in (None, "stop"):
            choice = {"index": 0, "delta": {"content": str(len(content))}, "finish_reason": reason}
            write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
            time.sleep(0 if reason else STREAM_SECONDS)


def model_calls(data, conversations):
    for number, trial in enumerate(trials.read_trials(data)[:conversations]):
        for place, message in enumerate(trial["messages"]):
            if message["role"] == "assistant":
                yield f"{number}-{place}", trial["messages"][:place], message


def first_byte_ms(connection, url, name, messages):
    body = json.dumps({"model": "m", "messages": messages}).encode()
    started = time.perf_counter()
    connection.request("POST", f"{url.path}/chat/completions", body, {"X-Reply": name})
    response = connection.getresponse()
    response.read1()
    elapsed = time.perf_counter() - started
    response.read()
    return 1000 * elapsed


def act(data, conversations, provider):
    urls = [urlsplit(each) for each in (provider, os.environ["OPENAI_BASE_URL"])]
    ways = [(HTTPConnection(url.netloc), url) for url in urls]
    calls = [[first_byte_ms(*way, *call[:2]) for way in ways] for call in model_calls(data, conversations)]
    hello = [{"role": "user", "content": "Hello"}]
    print(json.dumps([calls, [[first_byte_ms(*way, "stream", hello) for way in ways] for _ in range(5)]]))


def measure(data, quick):
    conversations = 2 if quick else 15
    replies = {
        name: json.dumps({"choices": [{"index": 0, "message": message}]}).encode()
        for name, _, message in model_calls(data, conversations)
    }
    with Listener(lambda request: serve(replies, request)) as provider, TemporaryDirectory() as folder:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        agent = [sys.executable, "-m", __name__, data, str(conversations), provider.url]
        command = [sys.executable, "-m", "relive", "record", "--to", folder, "--", *agent]
        env = os.environ | {"OPENAI_BASE_URL": provider.url}
        calls, streams = json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
        saved = len(list(Path(folder).iterdir())) - len(streams)
        provider.shutdown()
    added = [through - direct for direct, through in calls]
    noise = [second[0] - first[0] for first, second in pairwise(calls)]
    slow, slow_alone = (statistics.quantiles(each, n=20)[-1] for each in (added, noise))
    direct, through = (statistics.median(each) for each in zip(*streams, strict=True))
    return [
        f"| Added to each of {len(calls)} model calls, saved as {saved} conversations "
        f"| {statistics.median(added):.1f} ms | At the 95th percentile {slow:.1f} ms, where two direct calls "
        f"differ by {slow_alone:.1f} ms | 5 ms |",
        f"| The first piece of a stream that takes {1000 * STREAM_SECONDS:.0f} ms | {through:.1f} ms "
        f"| {direct:.1f} ms with no Relive | Not held back |",
    ]


if __name__ == "__main__":
    act(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
