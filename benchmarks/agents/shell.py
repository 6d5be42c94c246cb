"""An operator's assistant with one `bash` tool, as a plain loop over Anthropic's SDK."""

import re
import subprocess
import tempfile
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from anthropic import Anthropic

import relive
from tests.support.scripted_model import calls, says

SERVICES = {name: 8100 + 11 * n for n, name in enumerate(["auth", "cart", "mail", "search", "media", "pay"])}
_folder = ContextVar("folder")


def run_in(folder, command):
    done = subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, text=True, timeout=10)
    return done.stdout + done.stderr


@contextmanager
def project():
    with tempfile.TemporaryDirectory() as name:
        for part in ("config", "logs"):
            Path(name, part).mkdir()
        for number, (service, port) in enumerate(SERVICES.items()):
            Path(name, f"config/{service}.ini").write_text(f"port = {port}\ntimeout = 30\nworkers = 4\n")
            Path(name, f"logs/{service}.log").write_text("INFO ok\n" * 20 + "ERROR no reply\n" * (7 + number))
            Path(name, f"logs/{service}.log.old").write_text("INFO ok\n")
        yield name


@contextmanager
def recording():
    with project() as folder:
        _folder.set(folder)
        yield


@contextmanager
def sandbox(case):
    with project() as folder:
        yield relive.Sandbox(tools={"bash": lambda command, description: run_in(folder, command)})


@relive.tool
def bash(command: str, description: str) -> str:
    """Run a shell command in the project."""
    return run_in(_folder.get(), command)


FIELDS = {"command": {"type": "string"}, "description": {"type": "string"}}
SCHEMA = {
    "name": "bash",
    "description": bash.__doc__,
    "input_schema": {"type": "object", "properties": FIELDS},
}


def build(server, regression):
    client = Anthropic(base_url=server.anthropic_url, api_key="test")

    def answer(message):
        messages = [{"role": "user", "content": message}]
        while True:
            reply = client.messages.create(model="ops", max_tokens=500, messages=messages, tools=[SCHEMA])
            if reply.stop_reason != "tool_use":
                return reply.content[0].text
            results = [
                {"type": "tool_result", "tool_use_id": each.id, "content": bash(**each.input)}
                for each in reply.content
                if each.type == "tool_use"
            ]
            messages += [
                {"role": "assistant", "content": reply.content},
                {"role": "user", "content": results},
            ]

    return answer


KINDS = {
    "port": "Which port does the {} service use?",
    "errors": "How many errors are in the {} log?",
    "timeout": "Raise the timeout of the {} service to 60.",
    "clean": "Delete the old log of the {} service.",
}
TASKS = {text.format(service): (kind, service) for service in SERVICES for kind, text in KINDS.items()}
MESSAGES = list(TASKS)
REGRESSIONS = {
    "It changes every service's file": lambda message: TASKS[message][0] in ("timeout", "clean"),
    "It reads another service's file": lambda message: TASKS[message][0] in ("port", "errors"),
}
LOOKS = ["ls", "ls config logs", "ls -R", "find . -name '{}*' | sort"]
# Each step is a choice of commands, and one of what the model says they are for.
STEPS = {
    "port": [(["cat config/{}.ini", "grep port config/{}.ini"], ["Read the config", "Look up the port"])],
    "errors": [
        (
            ["grep -c ERROR logs/{}.log", "grep 'ERROR' logs/{}.log | wc -l"],
            ["Count errors", "Count the error lines"],
        )
    ],
    "timeout": [
        (
            ["cat config/{}.ini", "grep -n timeout config/{}.ini"],
            ["Check the current timeout", "Read the config"],
        ),
        (
            [
                "sed -i 's/timeout = 30/timeout = 60/' config/{}.ini",
                'sed -i "s/timeout = 30/timeout = 60/" config/{}.ini',
            ],
            ["Raise the timeout to 60", "Update the timeout setting", "Edit the config file"],
        ),
    ],
    "clean": [
        (
            ["rm logs/{}.log.old", "rm ./logs/{}.log.old"],
            ["Delete the old log", "Remove the rotated log file"],
        )
    ],
}
CHECKS = {"timeout": "grep timeout config/{}.ini", "clean": "ls logs"}
REPLIES = {
    "port": ["The {service} service listens on port {number}.", "It uses port `{number}`."],
    "errors": ["There are {number} errors in the {service} log.", "I count {number} ERROR lines."],
    "timeout": ["The timeout is now 60.", "I raised it from 30 to 60 in config/{service}.ini."],
    "clean": ["I deleted logs/{service}.log.old.", "The old log is gone."],
}


def model(chat, rng, regression):
    kind, service = TASKS[chat.message]
    target = service
    if regression and REGRESSIONS[regression](chat.message):
        target = "*" if kind in CHECKS else next(each for each in SERVICES if each != service)
    looked = ["List the files" in str(each) for each in chat.arguments]
    if not chat.called and rng.random() < 0.5:
        return calls(
            ("bash", {"command": rng.choice(LOOKS).format(service), "description": "List the files"})
        )
    step = looked.count(False)
    if step < len(STEPS[kind]):
        command, why = map(rng.choice, STEPS[kind][step])
        return calls(("bash", {"command": command.format(target), "description": why}))
    if step == len(STEPS[kind]) and kind in CHECKS and rng.random() < 0.5:
        return calls(("bash", {"command": CHECKS[kind].format(service), "description": "Verify the change"}))
    number = next(iter(re.findall(r"\d+", chat.answers[-1] or "")), None)
    return says(rng.choice(REPLIES[kind]).format(service=service, number=number))
