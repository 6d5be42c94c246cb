"""Ten times the turns are about ten times the work. Function calls are counted, since time is noisy."""

import cProfile
import json
import pstats

import relive
from benchmarks.pin_speed import long_chat
from relive.authoring.pin import pin


def asking_in_new_words(prompt, tools):
    order = prompt.split()[-1]
    if prompt.startswith("Yes"):
        return f"{order}: {tools['cancel_order'](order=order)}"
    return f"{order} came to ${json.loads(tools['get_order'](order=order))['total']}. Is that OK?"


def calls_in(function, *arguments):
    profile = cProfile.Profile()
    return profile.runcall(function, *arguments), pstats.Stats(profile).total_calls


def work(folder, turns):
    (log := folder / f"{turns}.json").write_text(json.dumps([long_chat(f"s{n}", turns) for n in range(5)]))
    pinned, to_pin = calls_in(pin, relive.import_sessions(log), folder / str(turns))
    assert pinned.new_tools["cancel_order"].keys() >= {"confirm", "after"}
    check, to_run = calls_in(relive.suite(folder / str(turns))["s0"].run, asking_in_new_words)
    assert check.passed, check.explain()
    return to_pin, to_run


def test_pin_and_run_grow_with_the_turns(tmp_path):
    work(tmp_path, 2)  # What loads on first use is no part of the work.
    for few, many in zip(work(tmp_path, 30), work(tmp_path, 300), strict=True):
        assert many < 13 * few


def test_pin_grows_with_the_turns_where_each_reply_may_be_a_label(tmp_path):
    def work(turns):
        said = [
            ({"role": "user", "content": f"Is A{n} here?"}, {"role": "assistant", "content": "Yes"})
            for n in range(turns)
        ]
        (log := tmp_path / f"{turns}.json").write_text(json.dumps([each for turn in said for each in turn]))
        return calls_in(pin, relive.import_sessions(log), tmp_path / str(turns))[1]

    _, few, many = map(work, (2, 40, 400))
    assert many < 13 * few
