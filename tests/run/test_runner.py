import asyncio
import sys
import threading
import time

import pytest

import relive
from relive import ReplayCase, ReplaySuite, SuiteError, Turn
from tests.support.agents import repeating
from tests.support.sessions import READ, WRITE, call, case_of, codes, session


def suite_of(*names, **keys):
    return ReplaySuite(
        ReplayCase.from_recording(session([call("get", 1)]), name=name, **keys) for name in names
    )


def statuses(report):
    return [check.status for check in report.results.values()]


def test_each_answered_message_is_sent_with_this_replays_history():
    recording = session([], [], [])
    recording.traces.append(Turn("last", input="never answered"))
    seen = []

    def agent(prompt, *, history):
        seen.append(list(history))
        history.clear()
        return prompt.upper()

    case = ReplayCase.from_recording(recording)
    assert (case.prompt, case.run(agent).output) == ("message 0", "MESSAGE 2")
    assert len(seen) == 3
    assert seen[1] == [
        {"role": "user", "content": "message 0"},
        {"role": "assistant", "content": "MESSAGE 0"},
    ]


def test_a_case_with_its_own_prompt_is_sent_that_once():
    seen = []
    ReplayCase.from_recording(session([], []), prompt="own").run(lambda prompt: seen.append(prompt))
    assert seen == ["own"]


class Callable:
    async def __call__(self, text, registry):
        return str(await registry.aio["get"]())


async def streaming(prompt, tools):
    yield str(tools["get"]())


@pytest.mark.parametrize(
    "agent",
    [
        lambda text, registry: str(registry["get"]()),
        lambda *given: str(given[1]["get"]()),
        lambda prompt, case, tools, verbose=False: str(tools["get"]()),
        lambda prompt, tools: Callable()(prompt, tools),
        lambda prompt, tools: (str(tools["get"]()) for _ in range(1)),
        lambda prompt, tools: asyncio.run(Callable()(prompt, tools)),
        Callable(),
        streaming,
    ],
)
@pytest.mark.parametrize("options", [{}, {"concurrency": 2, "timeout_seconds": 30}])
def test_agents_of_every_shape(agent, options):
    report = relive.run_suite(suite_of("a", "b", expect_tools=["get"]), agent, **options)
    assert [check.output for check in report.results.values()] == ["1", "1"], report.explain()


def test_an_agent_with_a_parameter_that_cannot_be_filled_is_an_error_of_the_run():
    pytest.raises(SuiteError, suite_of("a").run, lambda prompt, tools, db: "").match("'db' cannot be filled")


def test_arun_uses_the_callers_loop_and_runs_cases_at_once():
    async def main():
        together = asyncio.Barrier(3)

        async def agent(prompt):
            await together.wait()
            return str(asyncio.get_running_loop() is loop)

        loop = asyncio.get_running_loop()
        return await suite_of("a", "b", "c", says=["true"]).arun(agent, concurrency=3, timeout_seconds=30)

    assert asyncio.run(main()).passed == 3


def _misbehaving(trouble):
    return lambda prompt, case: trouble() if case.name == "bad" else "fine"


async def _blocks_the_loop(prompt, case):
    return time.sleep(5) if case.name == "bad" else "fine"


async def _hangs(prompt, case):
    return await asyncio.Event().wait() if case.name == "bad" else "fine"


async def _exits(prompt, case):
    return sys.exit(0) if case.name == "bad" else "fine"


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (_misbehaving(lambda: 1 / 0), "ZeroDivisionError"),
        (_misbehaving(sys.exit), "SystemExit"),
        (_misbehaving(lambda: pytest.skip("no key")), "Skipped"),
        (_misbehaving(threading.Event().wait), "timed out after 1 s"),
        (_hangs, "timed out"),
        (_blocks_the_loop, "timed out"),
        (_exits, "SystemExit"),
    ],
)
def test_a_crash_an_exit_or_a_hang_costs_one_case(agent, reason):
    report = suite_of("a", "bad", "c").run(agent, timeout_seconds=1)
    assert statuses(report) == ["PASS", "FAIL", "PASS"]
    assert reason in report.explain()
    assert not report.ok


def test_ctrl_c_keeps_the_finished_results():
    def interrupt():
        raise KeyboardInterrupt

    report = pytest.raises(
        KeyboardInterrupt, suite_of("a", "bad", "c").run, _misbehaving(interrupt)
    ).value.report
    assert (statuses(report), report.unfinished, report.ok) == (["PASS"], 2, False)


def test_equal_names_never_overwrite_each_other():
    suite = suite_of("a", "a", "a (2)")
    assert list(suite.run(lambda prompt: "hi").results) == ["a", "a (3)", "a (2)"]
    assert suite["a (3)"] is list(suite)[1]


def test_an_empty_suite_and_a_case_with_nothing_to_send_are_never_green():
    pytest.raises(SuiteError, ReplaySuite([]).run, lambda prompt: "hi").match("no cases")
    unanswered = relive.Recording("s", traces=[Turn("t", input="hello?")])
    assert codes(ReplayCase.from_recording(unanswered).run(lambda prompt: "hi")) == ["nothing_to_send"]


@pytest.mark.parametrize(
    ("replies", "keys", "status"),
    [
        ("yes yes no yes", {}, "FAIL"),
        ("yes yes no yes", {"pass_threshold": 0.75}, "PASS"),
        ("yes no no yes", {"pass_threshold": 0.75}, "FAIL"),
        ("yes yes never yes", {"pass_threshold": 0.5, "never_says": ["never"]}, "FAIL"),
    ],
)
def test_repeats_are_held_to_the_threshold_but_one_violation_fails(replies, keys, status):
    said = iter(replies.split())
    report = suite_of("a", says=["yes"], **keys).run(lambda prompt: next(said), repeat=4)
    check = report.results["a"]
    assert (check.status, report.flaky) == (status, 1)
    assert check.flakiness == 1 - replies.count("yes") / 4
    assert "repeats passed" in report.explain()


def test_own_assertions_are_reported_like_other_findings():
    def polite(case, output, calls):
        assert "please" in output, f"{case.name} called {calls[0].name} and got {calls[0].output}"

    assertions = [polite, lambda *_: True, lambda *_: ["one", "two"], lambda *_: False]
    check = suite_of("a").run(repeating(), assertions=assertions).results["a"]
    assert (check.status, codes(check)) == ("FAIL", ["assertion"] * 4)
    assert check.failures[0].startswith("polite: a called get and got 1")


def _three_turns():
    status = ["open"]
    get = relive.tool(name="get", writes=False)(lambda id: status[0])
    put = relive.tool(name="put", writes=True)(lambda id, to: status.insert(0, to))
    with relive.record("three") as recorder:
        for to in ("paid", "shipped", "done"):
            with recorder.turn(to) as turn:
                recorder.checkpoint(f"before {to}", state={"at": status[0]})
                get("A1")
                put("A1", to)
                turn.output = get("A1")
                recorder.checkpoint(to, state={"at": to})
    return recorder.recording


@pytest.mark.parametrize("start_at", [1, -2, "paid", "before shipped"])
def test_start_at_takes_history_state_and_world_from_the_recording(start_at):
    seen = []

    def agent(prompt, tools, history, state):
        seen.append((prompt, len(history), state, tools["get"](id="A1")))
        tools["put"](id="A1", to=prompt)
        return tools["get"](id="A1")

    check = ReplayCase.from_recording(_three_turns(), start_at=start_at, effects="same", exact=True).run(
        agent
    )
    assert check.passed, check.explain()
    assert seen == [("shipped", 2, {"at": "paid"}, "paid"), ("done", 4, {"at": "paid"}, "shipped")]


@pytest.mark.parametrize(("start_at", "message"), [(3, "turns 0 to 2"), ("payed", "before paid, paid")])
def test_a_bad_start_at_says_what_there_is(start_at, message):
    pytest.raises(SuiteError, ReplayCase.from_recording, _three_turns(), start_at=start_at).match(message)


def test_the_report_groups_one_cause_across_cases():
    keys = {"tools": {"get_user": READ, "put": WRITE}, "expect_tools": ["get_user"]}
    suite = ReplaySuite(case_of(call("get_user", 1, id=n), name=f"case-{n}", **keys) for n in range(5))
    text = suite.run(repeating(lambda name, arguments: [("fetch_user", arguments)])).explain()
    assert "fetch_user looks like a rename of get_user: 5 cases" in text
    assert text.count("fix: renamed_from") == 2
    assert "case-4" in text


def test_an_agent_whose_calls_never_reach_the_stubs_gets_a_warning():
    case = ReplayCase.from_recording(session([call("get_order", order="A1")]))
    assert "no tool call reached the stubs" in case.run(lambda prompt: "done").warnings[0]
