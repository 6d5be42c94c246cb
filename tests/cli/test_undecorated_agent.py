"""The commands on an agent with no Relive code, whose history is in a global."""

import sys

import pytest

from tests.support.bare_agents import desk_model
from tests.support.commands import relive
from tests.support.scripted_model import calls

DESK = """
from pathlib import Path
from tests.support.bare_agents import BareAgent

def refund(locker, amount):
    with Path("ledger").open("a") as ledger:
        print(locker, file=ledger)
    return {"refund": "R9"}

desk = BareAgent("urllib")
desk.tools["refund"] = refund
TOOLS = desk.tools
"""
APP = """
from desk import desk

def answer(message):
    return desk(message, history=True)

def forgetful(message, history):
    return desk(message, history)

def no_promises(case, output, calls):
    assert "promise" not in output

if __name__ == "__main__":
    answer("Locker L7, please"), answer("Yes")
"""


@pytest.fixture
def project(model, tmp_path):
    model.script = desk_model()
    (tmp_path / "desk.py").write_text(DESK)
    (tmp_path / "app.py").write_text(APP)
    assert relive("record", "--to", "sessions", "--", sys.executable, "app.py", cwd=tmp_path).returncode == 0
    pinned = relive("pin", "sessions", "--to", "suite", cwd=tmp_path)
    assert pinned.returncode == 0 and "do not show what must come before refund" in pinned.stdout
    yield lambda command, *flags: relive(command, "suite", *flags, cwd=tmp_path)
    assert (tmp_path / "ledger").read_text() == "L7\n"


@pytest.mark.parametrize("flags", [(), ("--repeat", "2")])
def test_naming_the_real_tools_hands_no_call_to_the_agent(project, flags):
    done = project("update", "--agent", "app:forgetful", "--tools", "desk:TOOLS", "--yes", *flags)
    assert done.returncode == 0 and "DRIFT" not in done.stdout, done.stdout


@pytest.mark.parametrize("flags", ["", "--timeout=0", "--workers=1", "--concurrency=3", "--model=recorded"])
def test_each_attempt_gets_an_agent_with_no_history(project, model, flags):
    done = project("run", "--agent", "app:answer", "--repeat", "3", *flags.split())
    assert done.returncode == 0 and done.stderr.count("imports it anew") == 1, done.stdout
    if "--model" not in flags:
        model.script = desk_model(amount=4000)
        assert project("run", "--agent", "app:answer", "--repeat", "3", *flags.split()).returncode == 1


def test_it_is_measured_as_steady(project):
    done = project("update", "--agent", "app:answer", "--repeat", "5", "--yes")
    assert "1 steady, 0 flaky" in done.stdout and done.stderr.count("imports it anew") == 1, done.stdout


def test_no_second_copy_is_made_of_what_other_code_may_look_at(project):
    done = project("run", "--agent", "app:answer", "--repeat", "2", "--assert", "app:no_promises")
    assert done.returncode == 3 and "the conversation of an earlier replay" in done.stdout


def test_an_agent_that_tries_itself_out_on_import_runs_no_tool(project, tmp_path):
    (tmp_path / "script.py").write_text(APP.replace('__name__ == "__main__"', "True"))
    done = project("run", "--agent", "script:answer")
    assert done.returncode == 2 and "cannot import script" in done.stderr


def test_pin_says_which_call_it_takes_for_the_form_of_the_reply(model, tmp_path):
    model.script = lambda messages: calls(("SendInvoice", {"amount": 40}))
    (tmp_path / "app.py").write_text(
        "import openai\n"
        'tool = {"type": "function", "function": {"name": "SendInvoice"}}\n'
        'messages = [{"role": "user", "content": "Invoice Ann"}]\n'
        'openai.chat.completions.create(model="m", messages=messages, tools=[tool], tool_choice=tool)\n'
    )
    relive("record", "--to", "sessions", "--", sys.executable, "app.py", cwd=tmp_path)
    pinned = relive("pin", "sessions", "--to", "suite", cwd=tmp_path)
    assert "SendInvoice looks like the form of the reply" in pinned.stderr
