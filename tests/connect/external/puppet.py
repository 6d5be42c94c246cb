"""An agent with no Relive code, which follows the steps in FOLDER/CASE.json: one list for each turn.

Run as `puppet.py FOLDER`, it is a command. `Stage` also serves it at a URL.
"""

import json
import os
import socket
import sys
import time


def post(url, body):
    """By hand, since importing an HTTP client would double the time of each case."""
    _, _, place, path = url.split("/", 3)
    host, port = place.split(":")
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    with socket.create_connection((host.encode(), int(port))) as connection:
        connection.sendall(f"POST /{path} HTTP/1.0\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data)
        head, _, reply = connection.makefile("rb").read().partition(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(reply)


def answer(folder, turn):
    """A step is `[TOOL, ARGUMENTS]`, or Python code that may set `output`."""
    with open(f"{folder}/{turn['case']}.json") as file:  # noqa: PTH123
        steps = json.load(file)[turn["turn"]]

    def call(name, arguments):
        return post(f"{turn['toolsUrl']}/{name}", arguments)[1]

    names = {"turn": turn, "call": call, "post": post, "os": os, "sys": sys, "time": time, "output": "Done."}
    for step in steps:
        if isinstance(step, str):
            exec(step, names)
        else:
            call(*step)
    return {"output": names["output"]}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(answer(sys.argv[1], json.loads(line))), flush=True)
