import json

import pytest

from tests.support.commands import relive
from tests.support.sessions import call, session

AGENT = """
import os

def agent(prompt, tools, case):
    number = int(case.name)
    if os.path.exists({deadly!r}):
        # Case 2 kills its worker once, and case 4 every time.
        if number == 4 or (number == 2 and not os.path.exists({died!r})):
            open({died!r}, "w").close() if number == 2 else None
            os._exit(9)
    tools["get" if number % 3 else "other"](id=number)
    return "wrong" if number == 5 else "reply"
"""
EXPECTED = {str(n): "FAIL" if n == 5 else "PASS" if n % 3 else "DRIFT" for n in range(7)}


@pytest.fixture
def run(tmp_path):
    for number in range(7):
        session([call("get", 1, id=number)]).to_fixture(tmp_path / "suite" / f"{number}.recording.json")
    (tmp_path / "suite" / "suite.toml").write_text('says = ["reply"]')
    (tmp_path / "bot.py").write_text(
        AGENT.format(deadly=str(tmp_path / "deadly"), died=str(tmp_path / "died"))
    )

    def run(*arguments, output="out.json", command=("run", "suite", "--agent", "bot:agent")):
        done = relive(*command, *arguments, "--json", output, cwd=tmp_path, env={"RAY_ADDRESS": "local"})
        assert done.returncode in (0, 1, 3), done.stderr
        results = json.loads((tmp_path / output).read_text())["results"]
        return [(name, result["status"]) for name, result in results.items()]

    return run


@pytest.mark.parametrize("flags", [[], ["--concurrency", "3"], ["--workers", "2"]])
def test_every_way_of_running_gives_the_same_verdicts_in_the_same_order(run, flags):
    assert run(*flags) == list(EXPECTED.items())


@pytest.mark.parametrize("flags", [["--concurrency", "2"], ["--executor", "ray"]])
def test_a_dead_worker_costs_a_retry_and_a_case_that_keeps_killing_it_fails(run, tmp_path, flags):
    (tmp_path / "deadly").touch()
    assert run("--workers", "2", *flags) == list({**EXPECTED, "4": "FAIL"}.items())
    assert (tmp_path / "died").exists()
    assert "killed its worker 3 times" in (tmp_path / "out.json").read_text()


def test_shards_merge_into_the_whole_run_and_a_missing_one_is_an_error(run, tmp_path):
    files = [f"{number}.json" for number in (3, 1, 2)]
    assert sorted(len(run("--shard", f"{file[0]}/3", output=file)) for file in files) == [2, 2, 3]
    assert run(*files, command=["merge"]) == list(EXPECTED.items())
    partial = relive("merge", *files[:2], cwd=tmp_path)
    assert (partial.returncode, "1/3, 3/3" in partial.stderr) == (2, True)
    assert run("--shard", "9/9") == []
