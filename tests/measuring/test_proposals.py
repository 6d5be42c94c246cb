"""What `update --repeat` loosens, what it leaves, and the baseline that it writes."""

import contextlib
import time
import uuid

import click
import openai
import pytest

import relive
from relive.messages.apis.api import Wire
from tests.support.accepting import contents
from tests.support.scripted_model import ScriptedModel, says

ANSWERS = {
    "get_parcel": lambda parcel: {"parcel": parcel, "fee": 40, "depot": "Leeds North"},
    "get_points": {"points": 731},
    "verify_sender": {"verified": True},
    "repay": lambda **given: {"status": "repaid"},
    "send_letter": "sent",
    "hand_over": "A colleague will take over",
}
LETTERS = [
    "We have repaid ${} for parcel {}, and we are sorry for the delay.",
    "You will get ${} back for parcel {} within a short while.",
    "The sum of ${} is on its way to you for parcel {} now.",
    "Your ${} has gone out today for parcel {}, with our apologies.",
]
STEADY = {"P-101": (5, 5), "P-202": (5, 5)}


def noisy(parcel, tools, n, fee=40):
    """It stops at the first miss."""
    tools["get_parcel"](parcel=parcel)
    items = ["box", "lid", "tape"]
    items = items[n % 3 :] + items[: n % 3]
    tools["repay"](parcel=parcel, amount=fee, items=items, reference=str(uuid.uuid4()), at=time.time())
    tools["send_letter"](parcel=parcel, body=LETTERS[n % 4].format(fee, parcel))
    tools["get_parcel"](parcel=parcel)
    return "Done."


def plain(parcel, tools, n, fee=40):
    tools["get_parcel"](parcel=parcel)
    tools["repay"](parcel=parcel, amount=fee)
    return "Done."


def test_a_noisy_agent_is_green_afterwards_and_a_regression_is_red(bench):
    bench.pin(noisy, ANSWERS)
    bench.without("text")
    assert bench.run(noisy) == 1
    bench.made.clear()
    done = bench.update(noisy, "--yes")
    assert (done.exit_code, bench.made, bench.passes()) == (0, {"P-101": 5, "P-202": 5}, STEADY), done.output
    assert done.output.startswith("Measuring 2 cases, 5 times each: 10 attempts to make.")
    assert "10 of 10 attempts made" in done.output
    assert done.output.endswith("Next: relive run suite --agent under_test:agent\n")
    for line in (
        'unordered = ["items"]  # items had 3 orders in 5 attempts at one case',
        'text = ["body"]  # body had 4 wordings in 5 attempts at one case',
        'ignore = ["at", "reference"]  # at had a new generated value',
    ):
        assert line in bench.text()
    assert bench.run(noisy, "--repeat", "4") == 0
    assert bench.run(lambda *given: noisy(*given, fee=400)) == 1
    assert "Nothing to loosen. Wrote suite/baseline.json" in bench.update(noisy).output


def test_a_fact_that_varies_is_counted_as_a_run_will_see_it(bench):
    def retrying(parcel, tools, n):
        try:
            return plain(parcel, tools, n, 41 if n % 5 == 1 and parcel == "P-101" else 40)
        except LookupError:
            return tools["repay"](parcel=parcel, amount=40)

    bench.pin(plain, ANSWERS)
    before = bench.text()
    done = bench.update(retrying, "--yes")
    assert (done.exit_code, bench.text(), bench.passes()["P-101"]) == (0, before, (4, 5))
    assert "P-101: passed 4 of 5\n    repay made a write that the recording lacks (1)" in done.output
    assert (bench.run(retrying), bench.made["P-101"] > 6) == (0, True)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda n: {"body": LETTERS[bool(n)].format(40, "P-1")},
        lambda n: {"items": ["lid", "box"] if n else ["box", "lid"]},
        lambda n: {"reference": str(uuid.UUID(int=7 ** (40 + bool(n))))},
        lambda n: {"body": LETTERS[n % 4].format(40, "P-1").replace("$40", "money" if n else "$40")},
        lambda n: {"at": f"2031-05-0{n + 1}T09:00:00"},
        lambda n: {"at": time.time() if n else 1936947600},
    ],
)
def test_what_every_attempt_changes_is_no_noise(bench, arguments):
    def act(parcel, tools, n):
        return tools["send_letter"](parcel=parcel, **arguments(n))

    bench.pin(act, ANSWERS)
    bench.without("text")
    before = bench.text()
    done = bench.update(act, "--yes")
    assert (bench.text(), bench.passes()["P-101"]) == (before, (0, 5))
    assert "Never passed, so these stay red: P-101, P-202" in done.output and bench.run(act) != 0


def test_a_letter_may_omit_what_good_letters_often_do(bench):
    def act(parcel, tools, n):
        body = LETTERS[n % 4].format(40, parcel)
        return tools["send_letter"](parcel=parcel, body=body.replace("$40", "money") if n % 2 else body)

    bench.pin(act, ANSWERS)
    bench.update(act, "--yes")
    assert 'may_omit = {body = ["amount"]}  # body had no amount in' in bench.text()
    assert bench.passes() == STEADY


def test_a_context_may_have_a_new_id_but_not_another_account(bench):
    class Till:
        def __init__(self, account):
            self.account, self.visit = account, str(uuid.uuid4())

        @relive.tool(writes=True)
        def repay(self, parcel):
            return "ok"

    def act(parcel, tools, n):
        return Till("savings" if n == 2 else "current").repay(parcel)

    bench.pin(act, {})
    bench.update(act, "--yes")
    assert 'ignore = ["context.visit"]' in bench.text() and bench.passes()["P-101"] == (4, 5)


@pytest.mark.parametrize(
    ("field", "values", "line"),
    [
        ("confidence", [0.9, 0.8, 0.85], 'ignore_decisions = ["confidence"]  # confidence had 3 values in 5'),
        ("items", [["box", "lid"], ["lid", "box"]], 'decision_fields = {unordered = ["items"]}  # items had'),
        ("confidence", [0.9, *[0.5] * 5], None),
        ("ranking", [["box", "lid"], ["lid", "box"]], None),
        ("amount", [40, 41, 42, 43, 44], None),
        ("team", ["billing", "legal"], None),
    ],
)
def test_a_decision_may_vary_only_beside_its_choice(bench, field, values, line):
    def act(parcel, tools, n):
        return {"queue": "late", field: values[n % len(values)]}

    bench.pin(act, {})
    before = bench.text()
    bench.update(act, "--yes")
    assert (bench.passes() == STEADY) == bool(line)
    assert line in bench.text() if line else bench.text() == before
    assert bench.run(lambda *given: act(*given) | {"queue": "lost"}) in ([1] if line else [1, 3])


def informing(skipped):
    def act(parcel, tools, n):
        calls = {"verify_sender": {}, "get_parcel": {"parcel": parcel}, "get_points": {}}
        made = [name for name in calls if name != skipped or n % 2 == 0]
        for name in made:
            tools[name](**calls[name])
        return "It is at Leeds North." * ("get_parcel" in made) + " You have 731." * ("get_points" in made)

    return act


def expecting(bench, comment="the replies use what get_parcel and get_points answered"):
    line = f'expect_tools = ["verify_sender", "get_parcel", "get_points"]  # {comment}'
    (bench.folder / "P-101.case.toml").write_text(
        f"{line}; verify_sender looks like a check\n" if comment else line
    )


@pytest.mark.parametrize(
    ("skipped", "more", "why"),
    [
        ("get_points", (), None),
        ("get_points", ("",), "pin did not put it in expect_tools"),
        ("verify_sender", (), "it looks like a check"),
        ("get_parcel", (), "the answer to the user rests on it"),
    ],
)
def test_only_a_look_up_that_nobody_asked_for_may_be_skipped(bench, skipped, more, why):
    bench.pin(informing(skipped), ANSWERS, ["P-101"])
    expecting(bench, *more)
    done = bench.update(informing(skipped), "--yes")
    assert bench.passes()["P-101"] == (2 if why else 5, 5)
    if why:
        assert f"{skipped} is sometimes skipped, but {why}" in done.output
    else:
        (line,) = bench.text("P-101.case.toml").splitlines()
        assert line.startswith('expect_tools = ["verify_sender", "get_parcel"]  # the replies use')
        assert line.endswith("; 3 of 5 good attempts skipped get_points")


@pytest.mark.parametrize("step", ["get_points", "verify_sender"])
def test_a_step_may_go_only_if_it_was_a_habit(bench, step):
    def act(parcel, tools, n):
        if n % 2 == 0:
            tools[step]()
        return plain(parcel, tools, n)

    bench.pin(act, ANSWERS)
    line = f'[tools.repay]\nafter = ["{step}"]  # came first in all 30 sessions that call it\n'
    (bench.folder / "suite.toml").write_text(bench.text().replace("[tools.repay]\n", line))
    bench.update(act, "--yes")
    assert (bench.passes() == STEADY) == ("after = []" in bench.text()) == (step == "get_points")


@pytest.mark.parametrize(
    ("looks", "comment", "passes"),
    [
        (lambda n: 1 + 3 * (n % 2), "12 sessions like this one made at most 2 tool calls", 5),
        (lambda n: 1 + 3 * (n % 2), "we pay for each", 2),
        (lambda n: 1 + 30 * (n % 2), "12 sessions like this one made at most 2 tool calls", 2),
        (lambda n: 4, "12 sessions like this one made at most 2 tool calls", 0),
    ],
)
def test_a_learned_budget_grows_but_not_for_a_loop(bench, looks, comment, passes):
    def act(parcel, tools, n):
        for _ in range(looks(n) - 1 if n else 0):
            tools["get_parcel"](parcel=parcel)
        return plain(parcel, tools, n)

    bench.pin(act, ANSWERS, ["P-101"])
    (bench.folder / "P-101.case.toml").write_text(f"max_calls = 4  # {comment}\n")
    done = bench.update(act, "--yes")
    assert (bench.passes()["P-101"], done.exit_code) == ((passes, 5), 0 if passes else 1)
    assert ("5 good attempts took up to 5" in bench.text("P-101.case.toml")) == (passes == 5)


def handing_over(parcel, tools, n):
    plain(parcel, tools, n)
    if (n + (parcel == "P-101")) % 2:
        tools["hand_over"](parcel=parcel)
    return "Done."


@pytest.mark.parametrize("flags", [("--yes",), ()])
def test_a_script_is_only_told_of_an_optional_write(bench, flags):
    bench.pin(handing_over, ANSWERS)
    done = bench.update(handing_over, *flags, input="y\ny\n")
    assert "set optional = true under [tools.hand_over]" in done.output
    assert "optional" not in bench.text() and bench.passes() == {"P-101": (2, 5), "P-202": (2, 5)}


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(click.testing._NamedTextIOWrapper, "isatty", lambda self: True, raising=False)


def test_a_person_is_asked_whether_it_is_optional(bench, terminal):
    bench.pin(handing_over, ANSWERS)
    done = bench.update(handing_over, input="y\ny\n")
    assert done.output.count("May a good run make hand_over or leave it out") == 1
    assert "optional = true  # 5 attempts made it and 5 did not" in bench.text()
    assert bench.passes() == STEADY and '"extra_writes": {"hand_over": 3}' in bench.text("baseline.json")
    assert bench.run(handing_over, "--repeat", "2") == 0


def test_a_person_may_take_the_baseline_alone(bench, terminal):
    bench.pin(noisy, ANSWERS)
    before = contents(bench.folder)
    assert bench.update(noisy, input="n\ny\n").exit_code == 1
    assert contents(bench.folder).items() > before.items() and bench.passes()["P-101"] == (0, 5)


def test_a_worse_measurement_replaces_the_baseline_only_on_a_yes(bench):
    bench.pin(plain, ANSWERS)
    bench.update(plain)
    assert bench.update(lambda *given: {}["key"], input="n\n").exit_code == 1
    assert bench.passes() == STEADY


def test_reads_are_fetched_and_renames_applied_within_the_attempts(bench):
    def act(parcel, tools, n):
        tools["get_parcel"](parcel=parcel)
        if n % 2:
            tools["get_points"]()
        tools["repay"](parcel=parcel, value=40)
        return "Done."

    bench.pin(plain, ANSWERS)
    done = bench.update(act, "--yes")
    assert (done.exit_code, bench.made.total(), bench.passes()["P-101"]) == (0, 10, (4, 4))
    assert 'renamed_args = {amount = "value"}' in bench.text()
    assert bench.text("P-101.recording.json").count("731") == 1
    assert "relive.answered" not in bench.text("P-101.recording.json")
    assert bench.run(act, "--repeat", "2", "--no-baseline") == 0


def test_an_attempt_that_a_mended_miss_stopped_is_not_counted(bench):
    def act(parcel, tools, n):
        tools["fetch_parcel"](parcel=parcel)
        tools["repay"](parcel=parcel, amount=40)
        return "Done."

    bench.pin(plain, ANSWERS)
    done = bench.update(act, "--yes")
    assert (bench.made.total(), bench.passes()["P-101"]) == (10, (4, 4))
    assert "Another measurement would be tighter" in done.output and bench.run(act) == 0


def test_a_tool_that_a_later_attempt_still_calls_was_not_renamed(bench):
    def act(parcel, tools, n):
        tools["fetch_parcel" if n < 3 else "get_parcel"](parcel=parcel)
        return tools["repay"](parcel=parcel, amount=40)

    bench.pin(plain, ANSWERS)
    bench.update(act, "--yes")
    assert "renamed_from" not in bench.text() and bench.passes()["P-101"] == (3, 5)


def test_answers_to_ever_new_queries_earn_no_pass(bench):
    def act(parcel, tools, n):
        tools["search"](query=f"late {'very ' * n}parcel")
        return plain(parcel, tools, n)

    bench.pin(act, ANSWERS | {"search": "See the help page."})
    done = bench.update(act, "--yes")
    assert bench.passes()["P-101"] == (0, 5) and "set live = true under [tools.search]" in done.output


def test_a_case_that_fails_on_a_fetched_answer_is_left_as_it_is(bench):
    def misled(parcel, tools, n):
        return plain(parcel, tools, n, tools["get_points"]()["points"])

    bench.pin(plain, ANSWERS)
    before = bench.text("P-101.recording.json")
    done = bench.update(misled, "--yes")
    assert done.exit_code == 1 and bench.text("P-101.recording.json") == before


def test_what_no_playback_shows_still_counts(bench):
    def act(parcel, tools, n):
        noisy(parcel, tools, n)
        return "Done." if n != 2 else {}["reply"]

    def polite(output):
        return float(bench.made["P-101"] != 3)

    bench.pin(noisy, ANSWERS, ["P-101"])
    (bench.folder / "P-101.case.toml").write_text('effects = "same"\nmin_scores = { polite = 1 }\n')
    bench.update(act, "--yes", scorer=polite)
    crash, score = sorted(bench.causes(), reverse=True)
    assert (
        bench.passes()["P-101"] == (3, 5) and "KeyError" in crash and score == "polite is below its minimum"
    )


@pytest.mark.parametrize("effects", ["same", "state"])
def test_in_a_sandbox(bench, effects):
    @contextlib.contextmanager
    def sandbox(case):
        letters = []

        def send_letter(parcel, body):
            letters.append({"parcel": parcel, "body": body})
            return "sent"

        yield relive.Sandbox(tools={"send_letter": send_letter}, state=lambda: letters)

    def act(parcel, tools, n):
        return tools["send_letter"](parcel=parcel, body=LETTERS[n % 4].format(40, parcel))

    bench.pin(act, ANSWERS, ["P-101"])
    bench.without("text")
    (bench.folder / "P-101.case.toml").write_text(f'effects = "{effects}"\n')
    bench.update(act, "--yes", sandbox=sandbox)
    assert bench.passes()["P-101"] == ((5, 5) if effects == "same" else (2, 2))
    assert bench.run(act, sandbox=sandbox) == 0


def test_a_live_read_runs_only_for_the_agent(bench):
    ran = []

    def act(parcel, tools, n):
        tools["search"](query=f"parcel {n}")
        return noisy(parcel, tools, n)

    bench.pin(act, ANSWERS | {"search": lambda query: ran.append(query)}, ["P-101"])
    (bench.folder / "suite.toml").write_text(
        bench.text().replace("[tools.search]\n", "[tools.search]\nlive = true\n")
    )
    bench.update(act, "--yes")
    assert (len(ran), bench.passes()["P-101"]) == (6, (5, 5))


def test_an_outage_of_the_provider_is_no_part_of_the_baseline(bench):
    bench.pin(plain, ANSWERS)
    with ScriptedModel() as model:
        client = openai.OpenAI(base_url=model.env["OPENAI_BASE_URL"], api_key="none", max_retries=0)

        def asking(parcel, tools, n):
            model.script = lambda sent: Wire(503, {}, b"{}") if n == 2 else says("Go on.")
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": parcel}])
            return plain(parcel, tools, n)

        assert "outage" in bench.update(asking, "--yes").output
    assert bench.passes() == {"P-101": (4, 4), "P-202": (4, 4)}
