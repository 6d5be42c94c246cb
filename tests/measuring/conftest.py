from collections import Counter

import pytest

import relive
from relive.authoring.pin import pin
from relive.capture.live_tool import named_tools
from relive.suites.baseline import read_baseline
from tests.support.accepting import command


class Bench:
    """Suites in the working directory. An agent is `act(prompt, tools, n)`, at its n-th attempt at a case."""

    def __init__(self, folder):
        self.folder, self.made = folder, Counter()

    def pin(self, act, answers, prompts=("P-101", "P-202")):
        """`answers` has what each tool answers: a value, or a function of its arguments."""
        recordings = []
        for prompt in prompts:
            with relive.record(prompt) as session, session.turn(prompt) as turn:
                turn.output = act(prompt, {name: self.real(name, each) for name, each in answers.items()}, 0)
            recordings.append(session.recording)
        pin(recordings, self.folder)

    @staticmethod
    def real(name, answer):
        def tool(**arguments):
            return answer(**arguments) if callable(answer) else answer

        tool.__name__ = tool.__qualname__ = name
        return relive.tool(writes=not name.startswith(("get", "verify", "search")))(tool)

    def command(self, name, act, *flags, **more):
        def agent(prompt, tools):
            self.made[prompt] += 1
            return act(prompt, tools, self.made[prompt])

        return command(name, "suite", *flags, agent=agent, **more)

    def update(self, act, *flags, **more):
        return self.command("update", act, "--repeat", "5", *flags, **more)

    def run(self, act, *flags, **more):
        return self.command("run", act, *flags, **more).exit_code

    def text(self, name="suite.toml"):
        return (self.folder / name).read_text()

    def without(self, key, name="suite.toml"):
        lines = self.text(name).splitlines(keepends=True)
        (self.folder / name).write_text("".join(each for each in lines if not each.startswith(f"{key} =")))

    def passes(self):
        return {id: (each.passes, each.attempts) for id, each in read_baseline(self.folder).cases.items()}

    def causes(self, id="P-101"):
        return read_baseline(self.folder).cases[id].causes


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield Bench(tmp_path / "suite")
    named_tools.clear()
