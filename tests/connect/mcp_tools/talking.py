"""Talking to `relive mcp` with the real client, or line by line where that client could not say it."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

from relive.data.recording import Observation, ToolInfo, Turn
from relive.formats.recording import Recording

HERE = Path(__file__).parent
MCP = [sys.executable, "-m", "relive", "mcp"]


def stdio_client(*arguments, **options):
    command, *rest = map(str, [*MCP, *arguments])
    return Client(StdioServerParameters(command=command, args=rest), **options)


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def call(id, name, /, **arguments):
    return request(id, "tools/call", name=name, arguments=arguments)


def result(id, **fields):
    return {"jsonrpc": "2.0", "id": id, "result": fields}


def text(words):
    return [{"type": "text", "text": words}]


def as_lines(*messages):
    return b"".join(
        each if isinstance(each, bytes) else json.dumps(each).encode() + b"\n" for each in messages
    )


def run(*arguments, send=()):
    return subprocess.run(
        [*MCP, *map(str, arguments)], input=as_lines(*send), capture_output=True, timeout=120
    )


def replies(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


@contextmanager
def started(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*MCP, *map(str, arguments)], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(process, *messages):
    process.stdin.write(as_lines(*messages))
    process.stdin.flush()
    return json.loads(process.stdout.readline())


def shop_fixture(folder):
    """A session that did not come through MCP."""
    calls = [
        Observation("1", "TOOL", "get_order", input={"order_id": "1042"}, output={"status": "paid"}),
        Observation("2", "TOOL", "refund", input={"order_id": "1042", "amount": 40}, output="refunded"),
        Observation("3", "TOOL", "get_order", input={"order_id": "1042"}, output={"status": "refunded"}),
    ]
    tools = {"get_order": ToolInfo(False), "refund": ToolInfo(True, "Pay money back.")}
    turn = Turn("turn-0", input="Refund order 1042", output="Done.", observations=calls)
    return Recording("shop", tools=tools, traces=[turn]).to_fixture(folder / "shop.recording.json")
