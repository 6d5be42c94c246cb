"""`pin`, `check` and `accept` on agents that reply with a ruling."""

import json
import tomllib
import uuid
from datetime import UTC, datetime

import pytest

import relive
from relive.authoring.pin import pin
from tests.connect.frameworks.shop import chat_log
from tests.decisions.deciding import ask, by_prompt, record
from tests.support.accepting import command, contents

TOPICS = ["a late parcel", "a broken lamp", "the last invoice", "a lost card", "new prices", "some login"] * 2
STEPS = ["Escalate this to the engineer on call.", "Close the ticket with a standard reply."]


def pinned(folder, reply, *, messages=range(12), first=0):
    """`reply` gets the number of each session. Gives the suite's keys."""
    recordings = [record(lambda _, n=n: reply(n), f"Ticket {each}") for n, each in enumerate(messages, first)]
    for number, recording in enumerate(recordings, first):
        recording.session_id = f"s{number}"
    assert pin(recordings, folder).warnings == []
    return tomllib.loads((folder / "suite.toml").read_text())


def passing(folder, reply):
    return relive.suite(folder).run(lambda prompt, case: reply(int(case.name[1:]))).passed


def ruling(n):
    return {
        "urgent": n % 2 == 0,
        "risk": 1 + 7 * (n % 2),
        "next_step": STEPS[n % 2],
        "note": f"The customer wrote to us about {TOPICS[n]} {'again' * (n > 5)}.",
        "reasoning": f"This is about {TOPICS[n]}, and has been open for 3 days.",
        "tags": ["new", f"t{n}"],
        "ticket": str(uuid.uuid4()),
        "at": datetime.now(UTC).isoformat(),
    }


def test_pin_learns_what_each_field_is(tmp_path):
    keys = pinned(tmp_path, ruling)

    assert keys["ignore_decisions"] == ["ticket", "at"]
    fields = {"exact": ["next_step"], "text": ["note"], "reasoning": ["reasoning"], "unordered": ["tags"]}
    assert keys["decision_fields"] == fields
    assert not {"1", "8"} & {*keys.get("known_facts", ())}
    reworded = {"reasoning": "Nothing here is old, so it is not hard to tell."}
    assert passing(tmp_path, lambda n: ruling(n) | reworded) == 12
    for change in ({"urgent": None}, {"risk": 2}, {"next_step": "Forward it to the sales team today."}):
        assert passing(tmp_path, lambda n, change=change: ruling(n) | reworded | change) == 0


@pytest.mark.parametrize(
    ("field", "values", "ignored"),
    [
        ("confidence", [0.8, 0.9], True),
        ("reasoning", ["It is about a bill.", "They ask for money back."], True),
        ("queue", ["billing", "sales"], False),
        ("amount", [40.5, 35.5], False),
        ("block", [True, False], False),
    ],
)
def test_only_noise_between_equal_sessions_is_ignored(tmp_path, field, values, ignored):
    def reply(n):
        return {"urgent": True, field: values[n]}

    assert pinned(tmp_path / "twins", reply, messages="aa").get("ignore_decisions") == (
        [field] if ignored else None
    )
    assert "ignore_decisions" not in pinned(tmp_path / "others", reply, messages="ab")


def test_an_id_that_the_agent_was_given_is_not_ignored(tmp_path):
    ids = [str(uuid.uuid4()) for _ in range(3)]
    assert "ignore_decisions" not in pinned(tmp_path, lambda n: {"id": ids[n], "ok": True}, messages=ids)


def test_cases_added_to_an_older_suite_get_the_settings_themselves(tmp_path):
    pinned(tmp_path, lambda n: {"ok": True}, messages="a", first=20)
    assert "ignore_decisions" not in pinned(tmp_path, ruling)
    assert passing(tmp_path, lambda n: ruling(n) if n < 20 else {"ok": True}) == 13


def test_replies_that_are_all_labels_are_compared(tmp_path):
    pinned(tmp_path, lambda n: ["spam", "sales"][n % 2])
    assert passing(tmp_path, lambda n: "spam") == 6


@pytest.mark.parametrize(
    ("replies", "is_chat"),
    [
        (['{"message": "I can help with that."}', "Bye now."], True),
        (['{"status": "found"}', '{"order": 1, "steps": []}', '{"done": true}'], True),
        (["Which card is it?", '{"block": true}'], False),
        (['{"summary": "The lamp is broken."}'], False),
    ],
)
def test_chat_that_a_model_put_in_tables_is_no_decision(tmp_path, replies, is_chat):
    pin([record(lambda said: replies[int(said)], *map(str, range(len(replies))))], tmp_path)
    assert relive.suite(tmp_path).run(lambda prompt: "Glad to help.").passed == is_chat


def test_check_breaks_each_field_and_names_what_excuses_it(tmp_path):
    pinned(tmp_path, lambda n: {key: ruling(n)[key] for key in ("urgent", "ticket", "note")}, messages="ab")
    checked = command("check", tmp_path)

    assert checked.exit_code == 0
    for words in ("a structured reply changed", 'ignore_decisions = ["ticket"] excuses', "note under text"):
        assert words in checked.output
    assert "fault of Relive" not in checked.output


@pytest.mark.parametrize(
    "naming", [("--cause", "the reply differs from the recording: urgent"), ("--case", "s0")]
)
def test_accept_takes_a_changed_decision_only_if_it_is_named(tmp_path, naming):
    def agent(prompt):
        return {"urgent": False, "risk": 1}

    pinned(tmp_path, lambda n: {"urgent": True, "risk": 1}, messages="a")
    before = contents(tmp_path)
    command("accept", tmp_path, "--yes", agent=agent)
    command("accept", tmp_path, "--yes", "--cause", "the reply differs from the recording: risk", agent=agent)
    assert contents(tmp_path) == before

    command("accept", tmp_path, "--yes", *naming, agent=agent)
    assert [passing(tmp_path, reply) for reply in (agent, lambda n: {"urgent": True, "risk": 1})] == [1, 0]


@pytest.mark.parametrize(
    "form",
    [
        'This one is clear.\n```json\n{"queue": "%s", "confidence": 0.NN}\n```',
        "Confidence: 0.NN\n- **Queue:** %s",
        "I looked at it. Queue: %s (see above)",
    ],
)
def test_a_label_among_the_words_of_each_reply_is_compared(tmp_path, form):
    def reply(n, shift=0):
        return form.replace("NN", str(10 + n)) % ["billing", "tech support"][(n + shift) % 2]

    keys = pinned(tmp_path, lambda n: reply(n) if n else "I cannot tell.", messages=range(6))
    assert keys["decision_fields"] == {"labels": ["queue"]}
    assert passing(tmp_path, lambda n: reply(n + 2)) == 6
    assert passing(tmp_path, lambda n: {"queue": ["Billing", "Tech support"][n % 2], "more": 1}) == 6
    for wrong in (lambda n: reply(n, 1), lambda n: "Hard to say.", lambda n: f"{reply(n)}\nQueue: sales"):
        assert passing(tmp_path, wrong) == 1
    checked = command("check", tmp_path).output
    assert "fault of Relive" not in checked
    assert "a structured reply changed" in checked


def test_a_line_that_a_chat_has_now_and_then_is_no_label(tmp_path):
    keys = pinned(
        tmp_path, lambda n: f"Title: About {TOPICS[n]}" + "\nStatus: open" * (n % 2), messages="abcd"
    )
    assert "decision_fields" not in keys


def test_a_field_that_is_always_copied_from_the_input_is_exact(tmp_path):
    found = ["Mild sprain of the left ankle", "Acute viral infection of the throat"]
    keys = pinned(tmp_path, lambda n: {"diagnosis": found[n], "urgent": False}, messages=found)
    assert keys["decision_fields"] == {"exact": ["diagnosis"]}


def test_an_accepted_reply_is_no_longer_an_imported_one(model, tmp_path):
    def as_data(prompt):
        return json.loads(ask("You triage.", prompt))

    def in_words(prompt):
        return "Hurry." if as_data(prompt)["urgent"] else "No hurry."

    model.script = by_prompt(triage={"urgent": True})
    pin([chat_log(record(as_data, "Help"), tmp_path)], suite := tmp_path / "suite")
    [(name, result)] = relive.suite(suite).run(in_words).results.items()
    assert result.status == "PASS"

    model.script = by_prompt(triage={"urgent": False})
    command("accept", suite, "--yes", "--case", name, agent=as_data)
    statuses = [relive.suite(suite).run(agent).results[name].status for agent in (as_data, in_words)]
    assert statuses == ["PASS", "FAIL"]
