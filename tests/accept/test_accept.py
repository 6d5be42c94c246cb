import difflib
import tomllib
from dataclasses import replace
from functools import partial

import pytest

import relive
from relive.authoring.mend.causes import TextChange, causes_of_failure
from relive.authoring.pin import pin
from relive.data.findings import Change, Finding
from relive.formats.fixture import load_fixture
from relive.messages.instructions import recorded_instructions
from tests.support.accepting import MESSAGES, PROMPT, command, contents
from tests.support.scripted_model import calls, says

EDITED = PROMPT + " Be brief."
AMOUNT = "credit was called with other values than in the recording: amount"


def statuses(results):
    return {name: check.status for name, check in results.items()}


def all_pass(results):
    return set(statuses(results).values()) == {"PASS"}


def calls_of(folder, name):
    return load_fixture(folder / f"{name}.recording.json").tool_calls()


def add_rule(folder, name, line):
    path = folder / f"{name}.case.toml"
    path.write_text(f"{line}\n{path.read_text()}")
    return path


def test_a_prompt_edit_is_one_cause_and_one_line_of_each_diff(desk, folder, accept, offline):
    before = contents(folder)
    assert set(statuses(offline(prompt=EDITED)).values()) == {"DRIFT"}
    assert "relive accept" in offline(prompt=EDITED)["anna"].explain()
    done = accept(prompt=EDITED)
    assert done.exit_code == 0
    assert "the system prompt differs from the recording\n      3 cases: anna, ben, question" in done.output
    assert all_pass(offline(prompt=EDITED))
    assert desk.hotel.ran == []
    for name, data in contents(folder).items():
        lines = difflib.ndiff(before[name].decode().splitlines(), data.decode().splitlines())
        changed = [line for line in lines if line[0] in "+-"]
        assert len(changed) == (2 if name.endswith(".json") else 0)
        assert all(PROMPT in line for line in changed)


def test_an_unchanged_case_is_not_rewritten(folder, accept):
    before = {path: path.stat().st_ino for path in folder.iterdir()}
    assert "3 cases: 3 unchanged" in accept().output
    assert "3 cases: 2 to accept, 1 unchanged" in accept(closing="All set.").output
    rewritten = [path.name for path, inode in before.items() if path.stat().st_ino != inode]
    assert sorted(rewritten) == ["anna.recording.json", "ben.recording.json"]


@pytest.mark.parametrize(("answer", "code", "changes"), [("y\n", 0, True), ("n\n", 0, False), ("", 2, False)])
def test_it_asks_first(desk, folder, answer, code, changes):
    before = contents(folder)
    done = command("accept", folder, input=answer, agent=replace(desk, prompt=EDITED))
    assert (done.exit_code, contents(folder) != before) == (code, changes)


def test_a_failure_that_is_not_named_stays_a_failure(desk, folder, accept):
    before = contents(folder)
    done = accept(prompt=EDITED, amount=12000)
    assert done.exit_code == 1
    assert f"--cause '{AMOUNT}'" in done.output
    assert [name for name, data in contents(folder).items() if data != before[name]] == [
        "question.recording.json"
    ]
    assert relive.suite(folder).run(replace(desk, amount=12000)).failed == 2


def test_a_named_write_gets_assumed_answers_and_every_verdict_says_so(desk, folder, accept, offline):
    done = accept("--case", "anna", amount=90)
    assert (done.exit_code, desk.hotel.ran) == (1, [])
    *earlier, write, read = calls_of(folder, "anna")
    assert (write.input["amount"], write.output["paid_back"], write.output["price"]) == (90, 90, 120)
    assert read.output == {"id": "B-17", "price": 120, "credited": 90}
    assert [bool(each.metadata.get("relive.assumed")) for each in (*earlier, write, read)] == [0, 0, 1, 1]
    assert offline()["anna"].passed
    accept("-k", "anna", amount=90, prompt=EDITED)
    for amount, status in ((90, "PASS"), (120, "FAIL")):
        check = relive.suite(folder).run(replace(desk, amount=amount)).results["anna"]
        assert check.status == status
        assert "assumed answers, which no real tool gave: credit, get_booking" in check.explain()


def test_a_sandbox_gives_the_real_answers(desk, folder, offline):
    agent = replace(desk, amount=90)
    done = command("accept", folder, "-y", "--cause", AMOUNT, agent=agent, sandbox=desk.hotel.sandbox)
    assert (done.exit_code, desk.hotel.ran) == (0, [])
    assert calls_of(folder, "ben")[-1].output["credited"] == 90
    assert [check.findings for check in offline(amount=90).values()] == [[], [], []]


def test_a_cause_lets_no_other_failure_ride_along(folder, accept):
    before = contents(folder)
    done = accept("--cause", AMOUNT, amount=90, after=["call_manager"])
    assert (done.exit_code, contents(folder)) == (1, before)
    assert (
        accept("--cause", AMOUNT, "--cause", "call_manager", amount=90, after=["call_manager"]).exit_code == 0
    )
    assert calls_of(folder, "anna")[-1].name == "call_manager"


@pytest.mark.parametrize("flags", [["--case", "nobody"], ["--cause", " "], ["--model", "recorded"]])
def test_a_bad_flag_changes_nothing(folder, accept, flags):
    before = contents(folder)
    assert (accept(*flags, prompt=EDITED).exit_code, contents(folder)) == (2, before)


def test_answers_that_still_hold_are_kept_and_the_others_go(desk, folder, accept):
    accept(before=[], after=[])
    assert all_pass(relive.suite(folder).run(desk).results)
    assert accept("--cause", "missing_write", before=[], amount=None, after=[]).exit_code == 0
    assert [(each.name, each.output) for each in calls_of(folder, "anna")] == [
        ("get_booking", {"id": "B-17", "price": 120, "credited": 0}),
        ("house_rules", "Ask the manager about credit."),
    ]


def test_a_kept_answer_does_not_hold_after_a_write_that_it_never_saw(desk, folder, accept):
    accept("--cause", "amount", amount=90, after=[])
    check = relive.suite(folder).run(replace(desk, amount=90)).results["anna"]
    assert check.status == "DRIFT"


def test_a_read_that_nothing_can_answer_is_never_made_up(folder, accept, desk):
    pin([replace(desk, before=[]).record("anna", [each.format("B-17") for each in MESSAGES])], folder)
    before = contents(folder)
    done = accept("-k", "anna", "--case", "anna")
    assert "DRIFT no recording answers a call of house_rules; pass --fetch" in done.output
    assert (contents(folder), desk.hotel.ran) == (before, [])


@pytest.mark.parametrize(
    ("rule", "change", "key", "value"),
    [
        ('says = ["Done", "confirmed"]', {"closing": "All set."}, "says", ["confirmed"]),
        (
            'expect_tools = ["house_rules", {name = "credit", max = 1}]',
            {"before": []},
            "expect_tools",
            [{"name": "credit", "max": 1}],
        ),
        ("max_calls = 4", {"before": ["house_rules", "get_booking"]}, "max_calls", 5),
        ("max_repeats = 1", {"before": ["get_booking"]}, "max_repeats", 2),
        ('output_exact = true\nexpected = "Done."', {"closing": "All set."}, "expected", None),
    ],
)
def test_a_named_case_gets_its_rules_brought_in_line(folder, accept, offline, rule, change, key, value):
    path = add_rule(folder, "anna", f"# Ask Maria before you edit this.\n{rule}")
    assert accept("-k", "anna", **change).exit_code == 1
    assert accept("-k", "anna", "--case", "anna", **change).exit_code == 0
    assert tomllib.loads(path.read_text()).get(key) == value
    assert "# Ask Maria" in path.read_text()
    assert offline(**change)["anna"].passed


@pytest.mark.parametrize("rule", ['must_not_call = ["house_rules"]', 'never_says = ["Done"]'])
def test_what_a_person_forbade_is_never_accepted(folder, accept, rule):
    add_rule(folder, "anna", rule)
    before = contents(folder)
    done = accept("-k", "anna", "--case", "anna", prompt=EDITED)
    assert (done.exit_code, contents(folder)) == (1, before)
    assert "change the case's rule first" in done.output


def test_a_crash_is_never_accepted(folder):
    def agent(prompt):
        raise RuntimeError("no coffee")

    before = contents(folder)
    done = command("accept", folder, "-y", "--case", "anna", "--cause", "crash", agent=agent)
    assert (done.exit_code, contents(folder)) == (1, before)


def test_a_replay_that_would_not_be_green_offline_is_not_written(desk, folder):
    numbers = iter(range(99))
    before = contents(folder)

    def agent(prompt, history):
        return replace(desk, prompt=f"{PROMPT} Visit {next(numbers)}.")(prompt, history)

    assert "under --model recorded it would be DRIFT" in command("accept", folder, "-y", agent=agent).output
    assert contents(folder) == before


@pytest.mark.parametrize("start_at", ["1", "-1", '"answered"'])
def test_the_start_and_the_recorded_times_stay(desk, folder, start_at):
    add_rule(folder, "anna", f"start_at = {start_at}")
    old, seen = load_fixture(folder / "anna.recording.json"), []

    def agent(prompt, history, state):
        seen.append((prompt, state))
        return replace(desk, prompt=f"It is {relive.now().isoformat()}.")(prompt, history)

    assert "Accepted 1 case" in command("accept", folder, "-y", "-k", "anna", agent=agent).output
    new = load_fixture(folder / "anna.recording.json")
    assert (new.traces[0], new.checkpoints) == (old.traces[0], old.checkpoints)
    assert relive.suite(folder).run(agent, model="recorded").results["anna"].passed
    assert seen[:3] == [("Please credit booking B-17.", {"turns": 1})] * 3


def test_another_users_turns_become_the_recorded_ones(desk, folder, offline):
    messages = [MESSAGES[0].format("B-17"), "Really, is B-17 confirmed?", MESSAGES[1].format("B-17"), None]
    done = command(
        "accept", folder, "-y", "-k", "anna", agent=desk, user=lambda _, said: messages[len(said) // 2]
    )
    assert "the user's messages differ" in done.output
    turns = load_fixture(folder / "anna.recording.json").traces
    assert [turn.input for turn in turns] == messages[:3]
    assert (len({turn.id for turn in turns}), turns[1].metadata) == (3, {"source": "function"})
    assert offline()["anna"].passed


def test_secrets_stay_masked_under_their_numbers(desk, tmp_path):
    secret, folder = "sk-proj-" + "a1B2c3D4e5" * 4, tmp_path / "masked"
    desk = replace(desk, prompt=f"Your key is {secret} today.")
    pin([desk.record("anna", ["I am anna@example.org and ask about B-17"], redact=["email"])], folder)
    assert "1 unchanged" in command("accept", folder, "-y", agent=desk).output
    desk = replace(desk, prompt=f"{desk.prompt} Mail boss@example.org.")
    done = command("accept", folder, "-y", agent=desk)
    assert "Accepted 1 case" in done.output
    for text in (done.output, (folder / "anna.recording.json").read_text()):
        assert secret not in text and "@example.org" not in text
    assert "1 unchanged" in command("accept", folder, "-y", agent=desk).output


def test_a_mask_that_the_case_cannot_repeat_stops_the_change(desk, tmp_path):
    folder = tmp_path / "masked"
    pin([desk.record("anna", [MESSAGES[0].format("B-17")], redact=["front desk"])], folder)
    desk = replace(desk, prompt=f"Be brief. {PROMPT}")
    done = command("accept", folder, "-y", agent=desk)
    assert "add it to redact" in done.output and "front desk" not in done.output
    add_rule(folder, "anna", 'redact = ["front desk"]')
    assert "Accepted 1 case" in command("accept", folder, "-y", agent=desk).output
    assert "front desk" not in (folder / "anna.recording.json").read_text()


def test_a_mended_bad_case_becomes_an_ordinary_one(desk, folder, accept, offline):
    path = folder / "anna.case.toml"
    path.write_text('bad = true\nmust_not_call = ["credit"]\n')
    assert accept("-k", "anna", "--case", "anna").exit_code == 1
    assert "a bad case is mended" in accept("-k", "anna", amount=None, after=[]).output
    table = tomllib.loads(path.read_text())
    assert table.pop("expect_tools")
    assert table == {"must_not_call": ["credit"], "effects": "same", "reply_facts": True}
    assert offline(amount=None, after=[])["anna"].passed
    assert relive.suite(folder).run(desk).results["anna"].status == "FAIL"


def test_an_agent_that_takes_the_registry_and_has_no_model(folder):
    def agent(prompt, tools):
        return f"It costs {tools['get_booking'](booking_id='B-31')['price']}."

    assert "loses its model calls" in command("accept", folder, "-y", "-k", "question", agent=agent).output
    assert load_fixture(folder / "question.recording.json").final_output() == "It costs 120."
    command(
        "accept", folder, "-y", "-k", "question", agent=lambda prompt, tools: f"{agent(prompt, tools)} Bye."
    )
    assert recorded_instructions(load_fixture(folder / "question.recording.json")).count(PROMPT) == 1


def test_fetch_runs_the_missing_read_and_nothing_else(desk, folder, accept, offline):
    pin([replace(desk, before=[]).record("anna", [each.format("B-17") for each in MESSAGES])], folder)
    assert accept("-k", "anna", "--fetch", amount=12000).exit_code == 1
    assert "the agent adds a call of house_rules" in accept("-k", "anna", "--fetch").output
    assert desk.hotel.ran == ["house_rules"] * 2
    assert offline()["anna"].passed


def test_fetch_never_reads_what_a_stubbed_write_has_touched(desk, folder, accept):
    (folder / "anna.recording.json").unlink()
    pin([replace(desk, before=[], after=[]).record("anna", [MESSAGES[1].format("B-17")])], folder)
    before = contents(folder)
    done = accept("-k", "anna", "--fetch", "--case", "anna", before=[])
    assert "follows the stubbed write credit" in done.output
    assert (contents(folder), desk.hotel.ran) == (before, [])


def test_update_asks_the_judge(desk, folder):
    add_rule(folder, "question", 'judge = ["It is polite"]')
    asked = []
    command("update", folder, "-y", agent=desk, llm=lambda messages: asked.append(messages) or "")
    assert "It is polite" in str(asked)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Other values", True),
        ("changed_write", True),
        ("recording: amount, to", True),
        ("amount", False),
        ("to", False),
        ("recording: amount", False),
    ],
)
def test_changed_fields_are_named_all_or_none(text, named):
    changes = [Change("to", "a", "b"), Change("amount", "1", "2"), Change("note", "Hi", "Hello")]
    finding = Finding(
        "violation",
        "changed_write",
        "pay has other values than in the recording",
        tool="pay",
        changes=changes,
    )
    [cause] = causes_of_failure([finding], [TextChange("pay", "note", [], is_explained=True)])
    assert cause.is_named_by(text) == named


def test_a_call_inside_a_stubbed_tool_stays_inside_it(tmp_path):
    @relive.tool(writes=True)
    def charge(card: str) -> str:
        return "charged"

    @relive.tool
    def check_out(room: str) -> str:
        return charge("C-9")

    with relive.record("leaving") as session, session.turn("I am leaving R-4") as turn:
        turn.output = check_out("R-4")
    pin([session.recording], tmp_path)
    assert (
        "Accepted 1" in command("accept", tmp_path, "-y", agent=lambda _: f"It is {check_out('R-4')}").output
    )
    assert calls_of(tmp_path, "leaving") == session.recording.tool_calls()


def test_polled_answers_keep_their_order(tmp_path):
    states = iter(["queued", "running", "done"])

    @relive.tool(writes=False)
    def job_status(job: str) -> str:
        return next(states)

    def polling(times):
        return lambda _: " ".join(job_status("J-1") for _ in range(times))

    with relive.record("job") as session, session.turn("How is J-1?") as turn:
        turn.output = polling(3)("")
    pin([session.recording], tmp_path)
    assert "Accepted 1" in command("accept", tmp_path, "-y", agent=polling(1)).output
    assert relive.suite(tmp_path).run(polling(3)).results["job"].output == "queued running done"


def test_a_learned_rule_is_switched_off_for_the_named_case_alone(folder, accept):
    path = folder / "suite.toml"
    path.write_text(path.read_text().replace("[tools.credit]", '[tools.credit]\nafter = ["house_rules"]'))
    assert accept("--case", "anna", before=[]).exit_code == 1
    assert tomllib.loads((folder / "anna.case.toml").read_text())["tools"] == {"credit": {"after": []}}
    assert "3 cases: 2 unchanged, 1 failing" in accept(before=[]).output


@pytest.mark.parametrize("tool_choice", [None, "none"])
def test_a_request_that_relive_made_itself_is_no_change(desk_model, tmp_path, tool_choice):
    """This agent has no stub, and lets its model call a tool only once."""
    offer = {"tools": [{"type": "function", "function": {"name": "find_room"}}]}
    desk_model.script = lambda sent: says("It is free.") if sent[2:] else calls(("find_room", {"room": "R1"}))

    def agent(prompt, instructions=PROMPT):
        ask = partial(desk_model.client.chat.completions.create, model="desk")
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]
        reply = ask(messages=messages, **offer).choices[0].message
        if reply.tool_calls:
            answer = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "free"}
            messages += [reply.model_dump(exclude_none=True), answer]
            settings = offer | {"tool_choice": tool_choice} if tool_choice else {}
            reply = ask(messages=messages, **settings).choices[0].message
        return reply.content

    with relive.record("room") as session, session.turn("Is R1 free?") as turn:
        turn.output = agent("Is R1 free?")
    pin([session.recording], tmp_path)
    assert "1 unchanged" in command("accept", tmp_path, "--yes", agent=agent).output
    done = command("accept", tmp_path, "--yes", agent=lambda prompt: agent(prompt, EDITED))
    assert "the system prompt differs" in done.output and "find_room" not in done.output
