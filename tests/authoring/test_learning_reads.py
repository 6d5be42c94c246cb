"""What `pin` asks of a session with no write: its reads, its replies' facts, or its label."""

import tomllib

import pytest

import relive
from relive.authoring.pin import pin
from tests.support.accepting import command
from tests.support.agents import doing
from tests.support.sessions import call, chat


def pinned(folder, *recordings):
    """The keys and the case of the first."""
    pin(recordings, folder)
    name = recordings[0].session_id
    return tomllib.loads((folder / f"{name}.case.toml").read_text()), relive.suite(folder)[name]


def order(id="A10", status="shipped"):
    return call("get_order", {"status": status}, order=id)


def credit():
    return call("get_credit", "$17.25")


def test_each_record_that_the_user_asked_about_is_required(tmp_path):
    looks = [order(), order("B20"), order("C30")]
    keys, case = pinned(tmp_path, chat("s", ("Where are A10 and #B20?", looks, "Both have shipped.")))
    assert [each["args"] for each in keys["expect_tools"]] == [{"order": "A10"}, {"order": "B20"}]
    assert case.run(doing((looks[:2], "They shipped."))).passed
    assert case.run(doing((looks[:1], "Both have shipped."))).status == "FAIL"


@pytest.mark.parametrize("reply", ["At the desk.", "At the desk. You have $17.25 left."])
def test_a_read_that_the_same_request_goes_without_is_no_duty(tmp_path, reply):
    others = [chat(f"o{n}", ("Towels?", [], "Please ask at the desk.")) for n in range(3)]
    _, case = pinned(tmp_path, chat("s", ("Towels?", [credit()], reply)), *others)
    assert case.run(lambda prompt: "The desk has them.").passed


def test_a_read_that_sessions_with_the_same_other_reads_skip_is_no_duty(tmp_path):
    own = chat("s", ("Where is A10?", [credit(), order()], "It has shipped. You have $17.25 left."))
    assert pinned(tmp_path / "alone", own)[0]["expect_tools"] == ["get_credit", "get_order"]
    other = chat("o", ("And B20?", [order("B20")], "It has shipped."))
    assert pinned(tmp_path / "both", own, other)[0]["expect_tools"] == ["get_order"]


def test_an_id_that_the_agent_asked_for_does_not_make_its_read_a_duty(tmp_path):
    looks = [call("get_member", {"tier": "gold"}, member="M77"), order()]
    own = chat("s", ("Where is A10?", [], "Your number?"), ("M77", looks, "Shipped, gold member."))
    other = chat("o", ("And B20?", [order("B20")], "It has shipped."))
    assert pinned(tmp_path, own, other)[0]["expect_tools"] == ["get_order"]


def test_a_read_that_no_reply_quotes_is_required_if_it_looked_up_the_request(tmp_path):
    looks = [credit(), call("search_help", "Canines may stay.", query="dog policy")]
    assert pinned(tmp_path, chat("s", ("Can my dog come?", looks, "Yes.")))[0]["expect_tools"] == [
        "search_help"
    ]


def test_only_a_session_with_no_write_gets_reply_facts(tmp_path):
    asking = chat("s", ("Where is A10?", [order()], "It has shipped."))
    keys, case = pinned(tmp_path, asking, chat("w", ("Refund it", [order(), call("refund", "ok")], "Done.")))
    assert keys["reply_facts"] is True
    assert "reply_facts" not in (tmp_path / "w.case.toml").read_text()
    assert case.run(doing(([order()], "It is lost."))).status == "FAIL"


def test_a_meant_change_of_a_reply_must_be_named_and_is_then_checked(tmp_path):
    looks = [call("list_top", [{"name": "Ann Lee"}, {"name": "Bob Ray"}])]
    pinned(tmp_path, chat("s", ("Who leads?", looks, "It is Ann Lee.")))

    def agent(prompt, tools):
        return tools["list_top"]() and "It is Bob Ray."

    assert '"Bob Ray" in place of "Ann Lee"' in command("accept", tmp_path, "--yes", agent=agent).output
    assert relive.suite(tmp_path).run(agent).failed == 1
    command("accept", tmp_path, "--yes", "--cause", "changed_fact", agent=agent)
    assert relive.suite(tmp_path).run(agent).ok
    assert relive.suite(tmp_path).run(doing((looks, "It is Ann Lee."))).failed == 1


def test_check_tries_replies_that_give_no_answer(tmp_path):
    pinned(tmp_path, chat("s", ("Can my dog come?", [call("search", "Fine.", query="dog")], "Yes, it can.")))
    assert "the replies give no answer" in command("check", tmp_path).output


def labelled(*replies):
    return [chat(f"s{n}", (f"Ticket {n}", [], reply)) for n, reply in enumerate(replies)]


@pytest.mark.parametrize(
    ("reply", "status"),
    [("Spam.", "PASS"), ("**SPAM**\n", "PASS"), ("not spam", "FAIL"), ("spam-like", "FAIL")],
)
def test_a_label_must_be_the_recorded_one(tmp_path, reply, status):
    _, case = pinned(tmp_path, *labelled("spam", "not spam", "Spam.", "not spam", "unsure"))
    assert "one of 3 labels: spam (2), not spam (2), unsure (1)" in (tmp_path / "s0.case.toml").read_text()
    assert case.run(lambda prompt: reply).status == status


def test_each_turn_has_its_label(tmp_path):
    _, case = pinned(tmp_path, chat("s", ("a", [], "low"), ("b", [], "high")), *labelled("low", "high"))
    assert case.run(doing(([], "Low"), ([], "High"))).passed
    assert case.run(doing(([], "high"), ([], "high"))).findings[0].turn == 1


@pytest.mark.parametrize(
    "replies",
    [
        ("Done.", "Done.", "Done."),
        ("red", "green", "blue"),
        ("low", "high", "low", "It is hard to say.", "It is not clear."),
    ],
)
def test_other_replies_are_no_labels(tmp_path, replies):
    assert "output_exact" not in pinned(tmp_path, *labelled(*replies))[0]


def test_prose_among_labels_frees_only_itself(tmp_path):
    asking = chat("s", ("a", [], "Which one is it?"), ("b", [], "high"))
    _, case = pinned(tmp_path, asking, *labelled("low", "high", "low", "It is hard to say."))
    assert case.run(doing(([], "Which one do you mean?"), ([], "High"))).passed
    assert case.run(doing(([], "Which one is it?"), ([], "low"))).status == "FAIL"
    held = ["output_exact" in (tmp_path / f"s{n}.case.toml").read_text() for n in range(4)]
    assert held == [True, True, True, False]


def test_a_request_that_got_two_labels_is_held_to_neither(tmp_path):
    again = chat("again", ("Ticket 0", [], "high"))
    assert "output_exact" not in pinned(tmp_path, *labelled("low", "high", "low"), again)[0]
    assert "output_exact" in (tmp_path / "s1.case.toml").read_text()


def test_pin_names_the_cases_that_check_nothing_with_what_would(tmp_path):
    recordings = [
        *labelled("red", "blue"),
        chat("peek", ("Towels?", [credit()], "Please ask at the desk.")),
        chat("fine", ("Where is A10?", [order()], "It has shipped.")),
    ]
    for each in recordings:
        each.to_fixture(tmp_path / "in" / f"{each.session_id}.recording.json")
    lines = sorted(command("pin", tmp_path / "in", "--to", tmp_path / "suite").stderr.splitlines())
    assert [line.partition(" would check nothing")[0] for line in lines] == [
        "warning: peek",
        "warning: s0, s1",
    ]
    assert 'expect_tools = ["get_credit"]' in lines[0]
    assert 'output_exact = "label"' in lines[1]


def test_an_answer_is_checked_where_a_search_is_only_guessed_to_write(tmp_path):
    looks = [call("knowledge_base", "Returns take up to 30 days.", query="returns")]
    keys, case = pinned(tmp_path, chat("s", ("How long?", looks, "You have 30 days.")))
    assert keys["reply_facts"] and case.run(doing((looks, "Up to 30 days."))).passed
    assert case.run(doing((looks, "You have 14 days."))).status == "FAIL"
    refund = [call("refund", "Refunded $30", order="A10")]
    assert "reply_facts" not in pinned(tmp_path, chat("r", ("Refund A10", refund, "You get $30.")))[0]


@pytest.mark.parametrize(
    ("name", "arguments", "is_free"),
    [
        ("bash", {"command": "rm a.log"}, True),
        ("run_sql", {"query": "DELETE FROM notes"}, True),
        ("run_sql", {"query": "UPDATE notes SET body = :description"}, False),
    ],
)
def test_the_caption_of_a_statement_is_not_compared(tmp_path, name, arguments, is_free):
    then, now = ([call(name, "ok", **arguments, description=each)] for each in ("Tidy up", "Clear 2 things"))
    _, case = pinned(tmp_path, chat("s", ("Tidy up", then, "Done.")))
    assert case.run(doing((now, "Done."))).passed is is_free


def test_a_tag_of_two_words_is_no_list_to_pair_up_with(tmp_path):
    then, now = ([call("label_ticket", "ok", tags=["bug", "mobile app"][::way])] for way in (1, -1))
    _, case = pinned(tmp_path, chat("s", ("It crashes", then, "Done.")))
    assert case.run(doing((now, "Done."))).passed


@pytest.mark.parametrize(("last", "is_free"), [("Refund of the fee on INV-9049.", True), (None, False)])
def test_a_sentence_about_one_record_shows_that_reasons_are_no_menu(tmp_path, last, is_free):
    usual = ["The customer says the payment was on time.", "We waive the fee as a gesture of goodwill."]
    credits = [[call("issue_credit", "ok", reason=each)] for each in [*(usual * 3)[:5], last or usual[1]]]
    _, case = pinned(
        tmp_path, *(chat(f"s{n}", (f"Fee {n}?", each, "Done.")) for n, each in enumerate(credits))
    )
    assert case.run(doing((credits[1], "Done."))).passed is is_free
