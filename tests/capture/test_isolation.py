"""A replay touches nothing real."""

import multiprocessing
import queue
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import relive
from relive import ReplayCase, ReplaySuite, StubMissError
from tests.support.sessions import call, case_of, codes, session


@relive.tool
def whose(case):
    return "REAL"


def attempt(case="x"):
    try:
        return whose(case)
    except StubMissError:
        return "refused"


def cases(count):
    return [
        ReplayCase.from_recording(session([call("whose", f"stub {n}", case=f"c{n}")], id=f"c{n}"))
        for n in range(count)
    ]


def test_threads_and_a_shared_pool_reach_their_own_case():
    together = threading.Barrier(4)

    def agent(prompt, case):
        together.wait(30)
        answers = []
        (
            thread := threading.Thread(
                target=lambda: answers.append(pool.submit(attempt, case.name).result())
            )
        ).start()
        thread.join()
        return answers[0]

    with ThreadPoolExecutor(2) as pool:
        report = ReplaySuite(cases(8)).run(agent, concurrency=4)
        assert pool.submit(attempt).result() == "REAL"
    assert [check.output for check in report.results.values()] == [f"stub {n}" for n in range(8)]
    assert report.passed == 8


def test_a_call_that_belongs_to_no_case_is_refused_and_is_never_green():
    requests, answers = queue.Queue(), queue.Queue()
    threading.Thread(target=lambda: answers.put(attempt(requests.get())), daemon=True).start()
    check = cases(1)[0].run(lambda prompt: requests.put("c0") or answers.get())
    assert (check.output, check.status, codes(check)) == ("refused", "DRIFT", ["untied_call"])


@pytest.mark.parametrize("times_out", [False, True])
def test_a_thread_left_over_from_an_ended_case_is_refused(times_out):
    go, answers = threading.Event(), queue.Queue()

    def late(tools):
        go.wait()
        answers.put((attempt("c0"), pytest.raises(StubMissError, tools["calculate"]).type))

    def agent(prompt, tools):
        return late(tools) if times_out else threading.Thread(target=late, args=[tools]).start() or "ok"

    options = {"timeout_seconds": 0.2} if times_out else {}
    check = cases(1)[0].run(agent, local={"calculate": lambda: 1}, **options)
    go.set()
    assert answers.get(timeout=30)[0] == "refused"
    assert check.status == ("FAIL" if times_out else "DRIFT")
    assert attempt() == "REAL"


def test_a_child_process_is_refused():
    script = [sys.executable, "-c", "import relive; print(relive.tool(lambda: 'REAL')())"]
    with case_of().stubs():
        assert "child process of a replay" in subprocess.run(script, capture_output=True, text=True).stderr
    assert subprocess.run(script, capture_output=True, text=True).stdout == "REAL\n"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("started_before", [False, True])
def test_a_forked_pool_is_refused(started_before):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        if started_before:
            assert pool.submit(attempt).result() == "REAL"
        with cases(1)[0].stubs():
            assert pool.submit(attempt, "c0").result() == "refused"


def test_an_agent_that_records_itself_is_still_stubbed():
    def agent(prompt):
        with relive.record("production") as recording, recording.turn(prompt):
            return whose("c0")

    assert cases(1)[0].run(agent).output == "stub 0"


def test_a_bare_stubs_serves_only_its_registry():
    cases(1)[0].stubs()
    assert whose("c0") == "REAL"


def test_no_tool_runs_live_between_two_cases():
    answers = []
    ReplaySuite(cases(2)).run(lambda prompt: "hi", assertions=lambda *_: answers.append(attempt()))
    assert (answers, attempt()) == (["refused"] * 2, "REAL")


def test_a_worker_that_an_earlier_case_started_never_gives_a_later_one_pass():
    requests, answers = queue.Queue(), queue.Queue()

    def serve():
        for name in iter(requests.get, None):
            answers.put(attempt(name))

    def agent(prompt, case):
        if case.name == "c0":
            threading.Thread(target=serve, daemon=True).start()
        requests.put(case.name)
        answer = answers.get(timeout=30)
        return attempt(case.name) if case.name == "c2" else answer

    report = ReplaySuite(cases(3)).run(agent)
    requests.put(None)

    assert [check.status for check in report.results.values()] == ["PASS", "DRIFT", "DRIFT"]
    assert codes(report.results["c1"]) == codes(report.results["c2"]) == ["left_over_call"]
