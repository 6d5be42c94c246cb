"""Nothing that `update --repeat --yes` writes lets a changed fact pass, however often the agent changes it.

The changes are those of `relive check`. `RELIVE_TEST_SEEDS=100` tries more sets of sessions.
"""

import os
import random
from copy import deepcopy
from itertools import count, islice

import pytest

import relive
from relive.authoring.checking.breaks import breaks
from relive.authoring.pin import pin
from relive.suites.suite import open_suite
from tests.authoring.test_one_change import acting, is_harmless
from tests.support.accepting import command
from tests.support.trades import Trade, Visit

SEEDS = int(os.environ.get("RELIVE_TEST_SEEDS", 2))
TIMES = 6
LOOSE = ("text =", "may_omit =", "unordered =", "ignore =")


def with_noise(session, trade, rng, only=None):
    """Other nonces, orders and closing words, and now and then a fresh draw of what must not vary."""
    session, is_wrong = deepcopy(session), False
    for call in session.tool_calls():
        for name, (_, varies, make) in trade.writes.get(call.name, {}).items():
            if only not in (None, varies) or (value := call.input.get(name)) is None:
                continue
            if varies == "words":
                new = value + rng.choice(["", " Thanks.", " Best wishes.", " Take care."])
            elif varies == "order":
                new = rng.sample(value, len(value))
            elif varies == "all":
                new = make(Visit(rng, trade.locale, 0))
            else:
                new = make(Visit(rng, trade.locale, 0)) if rng.random() < 0.1 else value
                is_wrong |= new != value
            call.input = {**call.input, name: new}
    return session, is_wrong


def measured(seed, folder):
    """Gives the lines that were loosened, and each wrong session that passes for them."""
    trade, rng = Trade(seed), random.Random(seed)
    pin(trade.sessions, folder)
    case = open_suite(folder).cases[0]
    record, own = trade.records[case.name], next(s for s in trade.sessions if s.session_id == case.name)
    broken = [
        each for each in breaks(case.loaded(), 16) if not (each.fact or is_harmless(each, trade, record))
    ]
    wrong = [each.session for each in rng.sample(broken, min(len(broken), 25))]
    attempts = [with_noise(own, trade, rng) for _ in range(TIMES - 2)]
    wrong += [session for session, is_wrong in attempts if is_wrong]
    sessions = [session for session, _ in attempts]
    sessions += [with_noise(each, trade, rng, only="all")[0] for each in wrong[:2]]
    rng.shuffle(sessions)

    lines = (folder / "suite.toml").read_text().splitlines(keepends=True)
    (folder / "suite.toml").write_text(
        strict := "".join(each for each in lines if not each.startswith(LOOSE))
    )
    before = relive.suite(folder)[case.name]
    wrong = [each for each in wrong if not before.run(acting(each)).passed]
    agents = []

    def agent(prompt, tools, history):
        agents.extend([] if history else [acting(sessions[len(agents) % len(sessions)])])
        return agents[-1](prompt, tools)

    for other in (each for each in folder.glob("s[0-9]*") if not each.name.startswith(f"{case.id}.")):
        other.unlink()
    done = command("update", folder, "--repeat", TIMES, "--yes", agent=agent)
    assert len(agents) == TIMES and done.exit_code in (0, 1), done.output
    after, added = relive.suite(folder)[case.name], (folder / "suite.toml").read_text()
    loosened = [line for line in added.splitlines() if line not in strict.splitlines()]
    return loosened, [each for each in wrong if after.run(acting(each)).passed]


def has(seed, noise):
    trade = Trade(seed)
    writes = (trade.writes.get(call.name, {}) for call in trade.sessions[0].tool_calls())
    return any(varies == noise for arguments in writes for _, varies, _ in arguments.values())


@pytest.mark.parametrize(("noise", "key"), [("words", "text"), ("order", "unordered"), ("all", "ignore")])
def test_no_changed_fact_passes(tmp_path, monkeypatch, noise, key):
    monkeypatch.chdir(tmp_path)
    keys = set()
    for seed in islice((each for each in count() if has(each, noise)), SEEDS):
        loosened, passing = measured(seed, tmp_path / str(seed))
        assert not passing, (seed, loosened, [call.input for call in passing[0].tool_calls()])
        assert all("  # " in line for line in loosened)
        keys.update(line.split()[0] for line in loosened)
    assert key in keys
