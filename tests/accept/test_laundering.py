"""`accept` and `update` take only what was named, and leave no case checking less unasked."""

import contextlib
import itertools
import random
import tomllib
import uuid

import pytest

import relive
from tests.support.accepting import command, contents

SETTINGS = """effects = "same"
[tools.get_order]
writes = false
[tools.mail]
writes = true
text = ["subject", "body"]
[tools.cancel_order]
writes = true
"""
ORDER = ("get_order", {"order": "AB-1042"}, {"total": 40, "credit": 400, "ticket": "TK-7731"})
CANCEL = ("cancel_order", {"order": "AB-1042"}, "done")
BODY = "We have refunded $40 for order AB-1042 under ticket TK-7731."
SENDER = "mail was called with other values than in the recording: sender"


def mail(**changes):
    return "mail", {"sender": "help", "to": "ann", "subject": "Your refund", "body": BODY} | changes, "sent"


def doing(*calls, reply="Done."):
    def agent(prompt, tools):
        for name, arguments, _ in calls:
            with contextlib.suppress(relive.StubMissError):
                tools[name](**arguments)
        return reply

    return agent


@pytest.fixture
def suite(tmp_path):
    """Writes a case for each keyword, and returns the folder."""

    def write(settings="", **cases):
        for name, calls in cases.items():
            steps = [
                relive.Observation(f"c{number}", "TOOL", tool, input=arguments, output=answer)
                for number, (tool, arguments, answer) in enumerate(calls)
            ]
            turn = relive.Turn("t", input=f"I am {name}, about AB-1042", output="Done.", observations=steps)
            relive.Recording(name, traces=[turn]).to_fixture(tmp_path / f"{name}.recording.json")
        (tmp_path / "suite.toml").write_text(settings + SETTINGS)
        return tmp_path

    return write


def each_its_own(**agents):
    return lambda prompt, tools, case: agents[case.name](prompt, tools)


def offered(done):
    return [
        line.partition("--cause ")[2].strip("'") for line in done.output.splitlines() if "meant: --" in line
    ]


def naming(causes):
    return [part for cause in causes for part in ("--cause", cause)]


def status(folder, agent, name="ann"):
    return relive.suite(folder)[name].run(agent).status


@pytest.mark.parametrize(
    "rider",
    [
        {"body": BODY.replace("$40", "$4000")},
        {"body": BODY.replace("$40", "$400")},
        {"body": BODY.replace(" $40", "")},
        {"body": BODY.replace(" under ticket TK-7731", "")},
        {"body": None},
        {"subject": "Your refund of $999"},
        {"to": "bob"},
        {"cc": "bob"},
    ],
)
def test_nothing_rides_along_with_a_named_field(suite, rider):
    folder = suite(ann=[ORDER, mail()])
    before, agent = contents(folder), doing(ORDER, mail(sender="care", **rider))
    done = command("accept", folder, "-y", "--cause", SENDER, agent=agent)
    assert (done.exit_code, contents(folder)) == (1, before)
    assert command("accept", folder, "-y", *naming(offered(done)), agent=agent).exit_code == 0
    assert status(folder, agent) == "PASS"


def test_other_words_for_the_same_facts_need_no_name(suite):
    agent = doing(ORDER, mail(sender="care", body="Ticket TK-7731: $40 refunded for order AB-1042."))
    assert command("accept", suite(ann=[ORDER, mail()]), "-y", "--cause", SENDER, agent=agent).exit_code == 0


def test_a_field_beyond_those_that_a_verdict_lists_does_not_ride_along(suite):
    fields = [f"f{number:02}" for number in range(13)]
    folder = suite(ann=[mail(**dict.fromkeys(fields, 1))])
    cause = f"recording: {', '.join(fields[:12])}"
    assert (
        command(
            "accept", folder, "-y", "--cause", cause, agent=doing(mail(**dict.fromkeys(fields, 2)))
        ).exit_code
        == 1
    )


@pytest.mark.parametrize("text", ["changed_write", "mail", "other values", "ail was", "e"])
def test_a_part_that_fits_two_causes_or_no_whole_word_names_none(suite, text):
    folder = suite(ann=[mail()], bob=[mail()])
    before, agent = contents(folder), each_its_own(ann=doing(mail(sender="care")), bob=doing(mail(to="eve")))
    done = command("accept", folder, "-y", "--cause", text, agent=agent)
    assert (done.exit_code, contents(folder)) == (1, before)
    assert f"--cause {text!r}" in done.output


def test_a_dropped_fact_is_forgotten_only_if_that_is_named(suite):
    folder = suite(ann=[ORDER, mail()])
    before, agent = contents(folder), doing(ORDER, mail(body=BODY.replace(" under ticket TK-7731", "")))
    assert status(folder, agent) == "PASS"
    done = command("accept", folder, "-y", agent=agent)
    assert (done.exit_code, contents(folder), "TK-7731" in done.output) == (0, before, True)
    assert "Accepted 1 case" in command("accept", folder, "-y", *naming(offered(done)), agent=agent).output


def test_each_loosened_rule_must_be_named(suite):
    folder = suite('says = ["Done"]\nmax_calls = 2\nexpect_tools = ["get_order"]\n', ann=[ORDER, CANCEL])
    before, agent = contents(folder), doing(CANCEL, mail(), mail(to="bob"), reply="Bye.")
    causes = offered(command("accept", folder, "-y", agent=agent))
    assert len(causes) == 4
    for fewer in itertools.combinations(causes, 3):
        assert (command("accept", folder, "-y", *naming(fewer), agent=agent).exit_code, contents(folder)) == (
            1,
            before,
        )
    done = command("accept", folder, "-y", *naming(causes), agent=agent)
    assert all(line in done.output for line in ("says becomes []", "max_calls becomes 3", "Accepted 1 case"))


@pytest.mark.parametrize("rules", ["", 'says = ["Done"]\n', 'expect_tools = ["cancel_order"]\n'])
def test_a_case_that_loses_its_last_write_checks_its_reads(suite, rules):
    folder = suite(rules, ann=[ORDER, CANCEL])
    assert command("accept", folder, "-y", "--case", "ann", agent=doing(ORDER)).exit_code == 0
    assert [status(folder, agent) for agent in (doing(ORDER), doing())] == ["PASS", "FAIL"]


def test_a_case_that_would_check_nothing_is_refused(suite):
    folder = suite(ann=[CANCEL])
    before, done = contents(folder), command("accept", folder, "-y", "--case", "ann", agent=doing())
    assert (done.exit_code, contents(folder), "does nothing" in done.output) == (1, before, True)


@pytest.mark.parametrize("mend", ["accept", "update"])
@pytest.mark.parametrize(
    ("old", "new", "is_plain"),
    [
        (ORDER, "fetch_order", True),
        (CANCEL, "cancel_order_v2", True),
        (ORDER, "delete_order", False),
        (ORDER, "bestellung_stornieren", False),
        (CANCEL, "ship_order", False),
        (CANCEL, "get_order_status", False),
        (CANCEL, "cancel_order_and_notify", False),
    ],
)
def test_a_rename_that_may_be_another_deed_must_be_named(suite, mend, old, new, is_plain):
    folder, agent = suite(ann=[old]), doing((new, *old[1:]))
    command(mend, folder, "-y", agent=agent)
    assert (status(folder, agent) == "PASS") == is_plain
    name = ["--cause", f"{new} looks like a rename of {old[0]}"] if mend == "accept" else ["--accept", "ann"]
    command(mend, folder, "-y", *name, agent=agent)
    assert tomllib.loads((folder / "suite.toml").read_text())["tools"][new]["renamed_from"] == old[0]
    assert status(folder, agent) == "PASS"


def test_another_deed_in_a_named_case_is_no_rename_for_the_others(suite):
    folder = suite(ann=[CANCEL], bob=[CANCEL])
    ship = relive.tool(name="ship_order", writes=True)(lambda order: "shipped")

    def agent(prompt):
        return ship(order="AB-1042") and "Done."

    assert "Accepted 1 case." in command("accept", folder, "-y", "--case", "ann", agent=agent).output
    assert (status(folder, agent), status(folder, agent, "bob") == "PASS") == ("PASS", False)


@pytest.mark.parametrize("mend", ["accept", "update"])
def test_a_rename_that_makes_a_case_outside_the_selection_worse_is_withdrawn(suite, mend):
    folder = suite(ann=[ORDER], bob=[ORDER])
    (folder / "bob.case.toml").write_text('must_not_call = ["fetch_order"]\n')
    before, agent = contents(folder), each_its_own(ann=doing(("fetch_order", *ORDER[1:])), bob=doing(ORDER))
    done = command(mend, folder, "-y", "-k", "ann", agent=agent)
    assert (contents(folder), "would turn bob to FAIL" in done.output) == (before, True)


def test_a_new_recording_that_takes_a_borrowed_answer_away_is_withdrawn(suite):
    other = ("get_order", {"order": "AB-2"}, {"total": 5})
    folder = suite(ann=[other], bob=[ORDER, mail()], cy=[ORDER])
    (folder / "ann.case.toml").write_text('[tools.get_order]\nreturns = "closed"\n')
    (folder / "bob.case.toml").write_text('also = ["ann", "dan"]\n')
    suite(dan=[other])
    bob = doing(ORDER, other, mail(body=BODY.replace(" under ticket TK-7731", "")))
    agent = each_its_own(ann=doing(other), bob=bob, cy=doing(ORDER, reply="Hi."), dan=doing(other))
    done = command("accept", folder, "-y", agent=agent)
    assert "would turn bob to DRIFT" in done.output and "Accepted 1 case" in done.output
    assert status(folder, bob, "bob") == "PASS"


@pytest.mark.parametrize(
    ("name", "value"),
    [("SHOP_DB_PASSWORD", "{}"), ("BILLING_API_KEY", "{}"), ("DB", "postgres://app:{}@db/x")],
)
def test_secrets_of_the_environment_are_neither_written_nor_printed(suite, monkeypatch, name, value):
    secret, folder = "Qm4" + "zR8tW1x", suite(ann=[ORDER], bob=[ORDER])
    monkeypatch.setenv(name, value.format(secret))
    status_page = relive.tool(name="status_page", writes=False)(lambda: f"up as {secret}")

    def curious(prompt, tools):
        return f"{doing(ORDER)(prompt, tools)} {status_page()}"

    runs = [
        command("update", folder, "-y", "-k", "ann", agent=curious),
        command("accept", folder, "-y", agent=doing(ORDER, reply=f"Connected with {secret}")),
    ]
    assert "Updated" in runs[0].output and "Accepted 2" in runs[1].output
    assert secret not in str([contents(folder), *(each.output for each in runs)])
    assert (
        "2 unchanged"
        in command("accept", folder, agent=doing(ORDER, reply=f"Connected with {secret}")).output
    )


def test_update_masks_the_kinds_that_the_recording_masked(suite):
    folder = suite(ann=[("get_order", ORDER[1], {"owner": "ann@example.org"})])
    path = folder / "ann.recording.json"
    relive.load_fixture(path).to_fixture(path, redact=["email"])
    owner = relive.tool(name="get_owner", writes=False)(lambda: "boss@example.org")
    done = command(
        "update", folder, "-y", agent=lambda prompt, tools: doing(ORDER)(prompt, tools) + owner()[:0]
    )
    assert "Updated" in done.output and "@example.org" not in done.output + path.read_text()


def test_update_undoes_nobodys_edit(suite):
    folder = suite(ann=[ORDER])

    def agent(prompt, tools):
        (folder / "suite.toml").write_text(f"# mine\n{SETTINGS}")
        return doing(("fetch_order", *ORDER[1:]))(prompt, tools)

    assert command("update", folder, "-y", agent=agent).exit_code == 2
    assert (folder / "suite.toml").read_text() == f"# mine\n{SETTINGS}"


LETTER = "Hello Ann, we have refunded $40 for order AB-1042 under ticket TK-7731. It takes 5 days to arrive."


@pytest.mark.parametrize("field", ["body", "footer"])
@pytest.mark.parametrize(
    "rider",
    [
        ("$40", "$400"),
        ("$40", "€40"),
        ("have refunded", "have not refunded"),
        ("Ann", "Robert"),
        ("7 days", "7 weeks"),
        ("AB-1042", "AB-9999"),
        (" $40", ""),
        (" under ticket TK-7731", ""),
        ("arrive.", "arrive. The fee is 15%."),
        (LETTER.replace("5 d", "7 d"), ""),
    ],
)
def test_nothing_rides_along_with_a_named_change_of_a_text(suite, field, rider):
    recorded = [("get_order", ORDER[1], ORDER[2] | {"name": "Ann"}), mail(**{field: LETTER})]
    folder, meant = suite(ann=recorded, bob=recorded), LETTER.replace("5 d", "7 d")
    good, bad = (doing(ORDER, mail(**{field: text})) for text in (meant, meant.replace(*rider)))
    [cause] = offered(command("accept", folder, "-y", agent=good))
    done = command("accept", folder, "-y", "--cause", cause, agent=each_its_own(ann=good, bob=bad))
    assert (status(folder, good), status(folder, bad, "bob")) == ("PASS", "FAIL")
    command("accept", folder, "-y", "-k", "bob", "--cause", cause, *naming(offered(done)), agent=bad)
    assert status(folder, bad, "bob") == "PASS"


@pytest.mark.parametrize("flags", [[], ["--cause", "sender", "--cause", "unrecorded_write"]])
def test_each_distinct_change_under_a_cause_is_shown(suite, flags):
    folder, long = suite(ann=[mail()], bob=[mail()], cy=[mail()]), "x" * 200
    usual = doing(mail(sender="care"), CANCEL)
    odd = doing(mail(sender="eve"), CANCEL, *[("cancel_order", {"order": f"{long}Z9"}, "done")] * 5)
    shown = command("accept", folder, "-y", *flags, agent=each_its_own(ann=usual, bob=usual, cy=odd)).output
    assert all(each in shown for each in ('-> "care"', '-> "eve"', 'Z9") (5 times)', "in 1 case: cy"))


@pytest.mark.parametrize(
    "new_key", [lambda: str(uuid.uuid4()), lambda: "".join(random.choices("abcdef", k=24))]
)
def test_the_cause_of_another_end_state_has_no_ids(suite, new_key):
    @contextlib.contextmanager
    def sandbox(case):
        state = {"mails": {}, "latest": {}}

        def send(sender, to, subject, body):
            state["mails"][new_key()], state["latest"][to] = {"sender": sender}, {"sender": sender}
            return "sent"

        yield relive.Sandbox(tools={"mail": send}, state=lambda: state)

    folder = suite(ann=[mail()], bob=[mail(to="bob")])
    for name in ("ann", "bob"):
        (folder / f"{name}.case.toml").write_text('effects = "state"\n')
    agent = each_its_own(ann=doing(mail(sender="care")), bob=doing(mail(sender="care", to="bob")))
    causes = offered(command("accept", folder, "-y", agent=agent, sandbox=sandbox))
    assert causes == ["the end state differs in latest.*.sender, mails.*.sender"]
    assert (
        "Accepted 2" in command("accept", folder, "-y", *naming(causes), agent=agent, sandbox=sandbox).output
    )


def test_a_text_that_may_say_something_else_must_be_named_too(suite):
    old, new = (f"It moves {each}. Reply in 5 days." for each in ("3 June -> 9 June", "9 June <- 3 June"))
    folder = suite(ann=[ORDER, mail(body=old)])
    both = doing(ORDER, mail(body=new.replace("5 d", "7 d")))
    assert command("accept", folder, "-y", "--cause", "body (duration)", agent=both).exit_code == 1
    agent = doing(ORDER, mail(body=new))
    assert status(folder, agent) == "DRIFT"
    command(
        "accept", folder, "-y", *naming(offered(command("accept", folder, "-y", agent=agent))), agent=agent
    )
    assert status(folder, agent) == "PASS"


def test_one_more_argument_turns_no_recorded_failure_into_a_success(suite):
    def booking(**more):
        return "book", {"room": "Birch", **more}, {"error": "closed for repairs"}

    folder = suite(ann=[booking(), CANCEL])
    with (folder / "suite.toml").open("a") as file:
        file.write('[tools.book]\nwrites = true\nerror_when = "$.error"\n')
    command("accept", folder, "-y", "--case", "ann", agent=doing(booking(purpose="study"), CANCEL))
    call = relive.load_fixture(folder / "ann.recording.json").tool_calls()[0]
    assert (call.input["purpose"], call.output) == ("study", {"error": "closed for repairs"})
