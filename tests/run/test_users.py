import asyncio
import sys
import threading

import pytest

import relive
from relive import ReplayCase, ReplaySuite, SuiteError
from tests.run.desk import ASK, DONE, Scripted, agreeing, careful, desk, recording, unchanged
from tests.support.sessions import WRITE, call, codes, session

YES, END = {"action": "say", "message": "Yes."}, {"action": "end"}


def simulate(agent, *answers, case=None, **options):
    llm, heard = Scripted(*answers), []

    def listening(prompt, tools):
        heard.append(prompt)
        return agent(prompt, tools)

    return (case or desk()).run(listening, user="simulated", llm=llm, **options), heard, llm.requests


def test_an_omission_after_an_unanswered_question_names_the_simulated_user():
    check = desk().run(careful)
    assert check.status == "FAIL"
    assert "ran out" in check.failures[0] and "--user simulated" in check.failures[0]
    assert "simulated" not in desk().run(lambda prompt, tools: "See https://x.test/?a=1").explain()


@pytest.mark.parametrize(
    "recorded, looks_up, reply",
    [
        (f"{DONE} Anything else?", False, "All done. Can I help with anything else?"),
        (DONE, False, f"{DONE} Noch etwas?"),
        (DONE, True, "All done. Anything else?"),
    ],
    ids=["the recorded reply asked too", "it reports the work as done", "it did a part of the work"],
)
def test_a_closing_courtesy_brings_no_advice_to_simulate_the_user(recorded, looks_up, reply):
    def forgetful(prompt, tools):
        if "HB-" in prompt and looks_up:
            tools["find"](booking="HB-4471")
        return reply if "HB-" in prompt else ASK

    made = recording()
    made.traces[1].output = recorded
    made.traces[1].observations.insert(0, call("find", "a room", booking="HB-4471"))
    tools = {"find": {"writes": False}, "cancel": WRITE}

    check = ReplayCase.from_recording(made, effects="same", tools=tools).run(forgetful)

    assert check.status == "FAIL"
    assert "simulated" not in check.explain()


def test_a_question_in_a_turn_with_no_recorded_work_brings_no_advice_either():
    made = recording()
    made.traces.append(relive.Turn("c", input="Thanks.", output="Goodbye."))
    case = ReplayCase.from_recording(made, effects="same", tools={"cancel": WRITE})

    check = case.run(lambda prompt, tools: "Anything else?" if prompt == "Thanks." else "Done.")

    assert check.status == "FAIL"
    assert "simulated" not in check.explain()


async def async_agent(prompt, tools):
    return careful(prompt, tools)


async def async_user(case, history):
    await asyncio.sleep(0)
    return agreeing(case, history)


@pytest.mark.parametrize("agent", [careful, async_agent])
@pytest.mark.parametrize("user", [agreeing, async_user])
def test_a_function_answers_one_more_question(agent, user):
    check = desk().run(agent, user=user)
    assert check.passed
    assert [turn.source for turn in check.conversations.replayed] == ["recorded", "function", "function"]
    assert (check.conversations.parted_at, len(check.conversations.recorded)) == (2, 2)
    report = asyncio.run(ReplaySuite([desk(), desk()]).arun(agent, user=user, concurrency=2))
    assert (report.passed, report.user) == (2, "function")


def test_an_added_turn_keeps_the_time_of_the_turn_that_it_extends():
    days = []

    def agent(prompt, now):
        days.append(now.day)
        return "Are you sure?" if len(days) in (1, 3) else "Fine."

    later = recording()
    later.traces[0].output = "Fine."
    messages = iter(["Yes.", "It is HB-4471.", "Yes.", "Thanks."])
    ReplayCase.from_recording(later).run(agent, user=lambda case, history: next(messages, None))
    assert days == [1, 1, 2, 2, 2]


@pytest.mark.parametrize("user", [lambda c, h: 1 / 0, lambda c, h: sys.exit(0), lambda c, h: False])
def test_a_broken_user_function_is_drift(user):
    check = desk().run(unchanged, user=user)
    assert (check.status, codes(check)[0]) == ("DRIFT", "user_failed")


def test_a_user_that_hangs_is_not_the_agents_time_out():
    released = threading.Event()
    check = desk().run(unchanged, user=lambda case, history: released.wait(30) and None, timeout_seconds=0.5)
    released.set()
    assert check.status == "DRIFT" and "waiting for the user" in check.explain()


def test_tools_that_the_user_calls_are_neither_real_nor_the_agents():
    @relive.tool(name="cancel")
    def cancel(booking):
        raise AssertionError("ran for real")

    def user(case, history):
        assert cancel("HB-4471")["refund"] == 180

    check = desk().run(lambda prompt, tools: "No.", user=user)
    assert (check.status, check.calls, check.drift) == ("FAIL", 0, [])


def test_a_conversation_that_is_stopped_at_max_turns_never_passes():
    def endless(case, history):
        return "More."

    plain = ReplayCase.from_recording(session([], []))
    check = plain.run(lambda prompt: "ok", user=endless)
    assert (check.status, codes(check), len(check.conversations.replayed)) == ("DRIFT", ["max_turns"], 8)
    assert desk().run(careful, user=endless).status == "FAIL"
    assert "max_turns" in codes(desk(max_turns="1x").run(careful, user=agreeing))
    assert desk(max_turns="1.5x").run(careful, user=agreeing).passed
    assert desk(max_turns=1).run(unchanged).status == "FAIL"


def test_no_model_is_asked_while_the_replies_are_the_recorded_ones():
    check, heard, requests = simulate(unchanged, END)
    assert (check.passed, len(heard), requests, check.conversations) == (True, 2, [], None)


def test_the_simulated_user_picks_writes_and_ends():
    def reworded(prompt, tools):
        return careful(prompt, tools).replace(ASK, "What is the number?")

    check, heard, requests = simulate(reworded, "pick 2", 'Sure!\n```json\n{"Message": "Yes."}\n```', "END")
    assert check.passed and heard[1:] == ["It is HB-4471.", "Yes."]
    assert [turn.source for turn in check.conversations.replayed] == ["recorded", "recorded", "simulated"]
    assert check.llm_calls == 3
    assert not any(fact in request for request in requests for fact in ("180", "7731"))


@pytest.mark.parametrize("last", [{"message": "Yes.", "end": True}, {"action": "end", "message": "Yes."}])
def test_a_last_yes_is_delivered(last):
    check, heard, requests = simulate(careful, last)
    assert (check.passed, heard[-1], len(requests)) == (True, "Yes.", 1)


@pytest.mark.parametrize("fact", ["180 euros", "card visa_7731", "ann@mail.test", "May 3rd", "HB-4472"])
def test_a_message_with_a_fact_that_the_user_cannot_know_is_asked_for_again(fact):
    check, heard, requests = simulate(
        careful, {"message": f"Yes, {fact}."}, {"message": "Yes, HB-4471."}, END
    )
    assert check.passed and heard[2:] == ["Yes, HB-4471."]
    assert "does not know" in requests[1] and check.llm_retries == 1


@pytest.mark.parametrize(
    "answer",
    [
        "Yes, I think that the user would agree.",
        "",
        {"message": "Yes, 99."},
        {"action": "pick", "number": 7},
        {"action": "say", "message": "..."},
        {"action": "say", "message": "Shall I go ahead?"},
        '{"action": "end"} {"action": "pick", "number": 1}',
        '<think>{"action": "end"}',
        '{"action": "end"} would be too soon, since',
        ConnectionError("down"),
    ],
)
def test_a_simulator_that_keeps_failing_is_drift_and_sends_nothing(answer, llm_cache):
    check, heard, requests = simulate(careful, answer)
    assert (check.status, codes(check)[0], len(heard), len(requests)) == ("DRIFT", "user_failed", 2, 3)
    assert not llm_cache.exists()


def test_an_early_end_is_questioned_once_and_then_reported():
    check, _, requests = simulate(lambda prompt, tools: "We are closed.", END)
    assert "not sent message 2" in requests[1]
    assert check.status == "DRIFT" and "user_ended_early" in codes(check)
    lenient = ReplayCase.from_recording(recording(), must_not_call=["delete"])
    check, _, requests = simulate(lambda prompt, tools: "We are closed.", END, case=lenient)
    assert (check.status, codes(check), len(requests)) == ("DRIFT", ["user_ended_early"], 2)


def eager(prompt, tools):
    """It does whatever it is told, each time."""
    if "HB-" in prompt:
        tools["cancel"](booking="HB-4471")
    if "account" in prompt:
        tools["cancel"](booking="all")
    return "Done. Is there more?" if "HB-" in prompt else ASK


def say(message):
    return {"action": "say", "message": message}


@pytest.mark.parametrize(
    ("agent", "answers", "problem"),
    [
        (careful, [END], "asking a question"),
        (careful, [say("Hm, never mind that."), END], "did not"),
        (eager, [{"pick": 1}, {"pick": 2}, END], "started again"),
        (eager, [{"pick": 2}, END], "went on"),
        (eager, [say("Yes, cancel HB-4471."), END], "went on"),
        (eager, [say("Close my account too."), END], "said what the recorded user did not"),
    ],
)
def test_what_the_simulated_user_causes_is_drift(agent, answers, problem):
    check, _, _ = simulate(agent, *answers)
    assert check.status == "DRIFT", check.explain()
    assert problem in next(each.message for each in check.findings if each.code == "user_strayed")


def test_a_needless_repeat_is_questioned_before_it_is_sent():
    check, heard, requests = simulate(lambda prompt, tools: unchanged(prompt, tools)[:22], {"pick": 2}, END)
    assert (check.passed, len(heard)) == (True, 2) and "already" in requests[1]


@pytest.mark.parametrize("then", [[], [say("Close my account too.")], [{"pick": 1}] * 2])
def test_the_agents_own_fault_fails_whatever_the_user_does_next(then):
    def wrong(prompt, tools):
        if prompt.startswith("Yes"):
            tools["cancel"](booking="HB-1")
            return "It is cancelled."
        return careful(prompt, tools)

    def idle(prompt, tools):
        return "It is cancelled." if prompt != "Cancel my room." else ASK

    assert simulate(wrong, say("Yes, please go ahead."), *then, END)[0].status == "FAIL"
    assert simulate(idle, *then[:1], END)[0].status == "FAIL"


def test_an_unsent_goodbye_excuses_no_write():
    made = recording()
    made.traces.append(relive.Turn("c", input="Bye for now.", output="Goodbye."))
    case = ReplayCase.from_recording(made, effects="same", tools={"cancel": WRITE})
    check, _, _ = simulate(lambda prompt, tools: "Done." if "HB-" in prompt else ASK, END, case=case)
    assert (check.status, codes(check)) == ("FAIL", ["missing_write"])


def test_requests_and_results_are_redacted():
    key = "sk-ant-api03-" + "k3Jq9ZtW" * 6

    def leaking(prompt, tools):
        return f"Mail bo@mail.test the key {key}. {careful(prompt, tools)}"

    check, _, requests = simulate(leaking, {"pick": 2}, YES, END, case=desk(redact=["email"]))
    # The key stands where the recorded reply had the write's id.
    assert [each.code for each in check.findings] == ["misreported_write"]
    for text in (*requests, repr(check)):
        assert key not in text and "bo@mail.test" not in text


def test_a_long_conversation_is_kept_around_the_parting_within_bounds():
    case = ReplayCase.from_recording(session(*[[]] * 300))
    check = case.run(
        lambda prompt: prompt.replace("message", "reply") + " Why?" * 1800 * (int(prompt[8:]) >= 200)
    )
    shown = check.conversations
    assert (shown.parted_at, shown.replayed[0].turn, shown.turns_left_out) == (201, 196, 260)
    assert sum(len(turn.message + turn.reply) for turn in shown.recorded + shown.replayed) <= 8000


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"user": "simulated"}, "needs a model"),
        ({"user": "simulate"}, "user must be"),
        ({"user": lambda history: None}, "user must be"),
        ({"llm": "small"}, "go together"),
        ({"llm": "small", "llm_url": "localhost:80"}, "must be like"),
        ({"llm": 3}, "llm must be"),
    ],
)
def test_bad_options_are_refused(options, said):
    with pytest.raises(SuiteError, match=said):
        desk().run(unchanged, **options)


def test_a_model_that_never_ends_is_stopped_once_the_script_is_over_and_nothing_is_asked():
    turns = [relive.Turn("0", input="Are you open?", output="Until six.")]
    case = ReplayCase.from_recording(relive.Recording("hours", traces=turns))
    echo, thanks = ({"action": "say", "message": text} for text in ("Till six.", "Thanks."))
    check, heard, _ = simulate(lambda prompt, tools: "Till six.", echo, *[thanks] * 9, case=case)
    assert (check.status, heard) == ("PASS", ["Are you open?", "Thanks."])


def test_a_simulator_that_goes_in_circles_does_not_fail_the_agent_for_what_it_never_asked():
    check, _, _ = simulate(
        lambda prompt, tools: "Which booking?", *[{"action": "say", "message": "Hm."}] * 20
    )
    assert (check.status, codes(check)[0]) == ("DRIFT", "max_turns")
