"""`text`, `unordered`, `ids`, `live` and `error_when`, and what masked arguments may stand for."""

import json
import random

import pytest

import relive
from relive import ReplayCase, StubMissError
from tests.support.sessions import READ, WRITE, call, case_of, codes, judge, session

MAIL = {"get": READ, "mail": {**WRITE, "text": ["body"]}}
ORDER = call("get", {"order_id": 7001, "total": 400, "due": "2025-03-04"}, order_id=7001)
BODY = "We refunded $40 for order 7001."


def mail(body, answer="sent", to="ann@example.com"):
    return call("mail", answer, to=to, body=body)


def mail_case(*calls, **keys):
    return case_of(*calls, tools=MAIL, effects="same", **keys)


def answers(case, *calls):
    tools = case.stubs().as_registry()
    return [tools[each.name](each.input) for each in calls]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Order #7001: 40.00 dollars are on their way.", []),
        ("Of your $400 for order 7001, $40 comes back by March 4.", []),
        ("Your $40 is refunded. Yes, $40!", ["dropped_fact"]),
    ],
)
def test_other_words_pass(body, expected):
    check = judge(mail_case(ORDER, mail(BODY)), ORDER, mail(body))
    assert (check.status, codes(check)) == ("PASS", expected)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (BODY, "Order 7001: $400 refunded.", "$400 in place of $40"),
        (BODY, "We refunded $40 for order 7002.", "7002 in place of 7001"),
        (
            BODY,
            "We refunded $40 for order 7001, see https://x.test/pay",
            "https://x.test/pay, which is in no",
        ),
        ("You get 40 of 400", "Of 400 you get all 400", "400 in place of 40"),
        ("You get 40 of 400", "You get 400 of 40", "400 in place of 40"),
        ("Expect it on 2025-03-09", "It comes on March 4", "March 4 in place of 2025-03-09"),
    ],
)
def test_other_facts_fail_and_are_named(old, new, named):
    check = judge(mail_case(ORDER, mail(old)), ORDER, mail(new))
    assert check.status == "FAIL"
    assert named in check.findings[0].message


def test_a_fact_counts_as_known_only_once_the_agent_was_told_it():
    assert judge(mail_case(ORDER, mail(BODY)), mail(f"{BODY} It cost 400.")).status == "FAIL"


def test_a_fact_from_the_system_prompt_is_known():
    rules = [{"role": "system", "content": "Refunds take 14 days."}]
    case = mail_case(relive.Observation("", "GENERATION", input=rules), mail(BODY))
    assert [judge(case, mail(f"{BODY} Allow {days} days.")).status for days in (14, 15)] == ["PASS", "FAIL"]


def test_prose_excuses_no_other_argument_no_blank_and_no_second_write():
    case = mail_case(mail(BODY))
    assert judge(case, mail(BODY + " Bye.", to="bob@example.com")).status == "FAIL"
    assert judge(case, mail("")).status == "FAIL"
    assert "repeated_write" in codes(judge(case, mail(BODY), mail(BODY + " Bye.")))


def test_two_texts_to_one_person_pair_off_in_order():
    case = mail_case(ORDER, mail("We are on it."), mail(BODY))
    assert judge(case, ORDER, mail("Looking into order 7001."), mail("7001: $40 back.")).passed
    check = judge(case, ORDER, mail("On it!"), mail("7001: $400 back."))
    assert "$400 in place of $40" in check.findings[0].message


@pytest.mark.parametrize("shape", [lambda value: value, json.dumps])
def test_answers_repeat_the_new_text_for_the_right_record_only(shape):
    def calls(first, second):
        def listing(*reasons):
            rows = [{"id": id, "why": why} for id, why in zip(("Z0", "A1", "B2"), reasons, strict=False)]
            return call("list", shape({"tag": "it broke on the way", "rows": rows}))

        refunds = [
            call("refund", f"Refunded: {why}", id=id, why=why) for id, why in (("A1", first), ("B2", second))
        ]
        return [listing("it broke on the way"), *refunds, listing("it broke on the way", first, second)]

    case = case_of(
        *calls("it broke on the way", "it broke on the way"),
        tools={"list": READ, "refund": {**WRITE, "text": ["why"]}},
    )
    for made in (calls('a "bad" lid', "cracked"), calls("dented", "it broke on the way")):
        assert answers(case, *made) == [each.output for each in made]


def test_a_pooled_recording_with_its_own_wording_answers_a_later_read():
    def calls(body):
        return [mail(body, {"stored": body}), call("get", [body], inbox="ann@example.com")]

    case = mail_case(calls("So sorry")[0], also=[session(calls("Our apologies"))])
    assert answers(case, *calls("Forgive us"))[1] == ["Forgive us"]
    assert [step.served for step in judge(case, *calls("Forgive us")).trace_diff.steps] == [
        "recording",
        "also",
    ]


def masked_case(prompt, **keys):
    recording = session([mail("Sent $40 to [REDACTED-email-1].", to="[REDACTED-email-1]")])
    recording.traces[0].input = prompt
    return ReplayCase.from_recording(recording, effects="same", **keys)


@pytest.mark.parametrize("tools", [MAIL, {"mail": WRITE}])
def test_a_placeholder_that_the_agent_was_shown_stands_for_nothing_else(tools):
    case = masked_case("I am [REDACTED-email-1]", tools=tools)
    assert judge(case, mail("Sent $40 to [REDACTED-email-1].", to="[REDACTED-email-1]")).passed
    for other in ("eve@example.com", "[REDACTED-email-2]"):
        assert judge(case, mail(f"Sent $40 to {other}.", to=other)).status == "FAIL"
        assert judge(case, mail(f"Sent $40 to {other}.", to="[REDACTED-email-1]")).status == "FAIL"


def test_a_masked_argument_that_was_never_shown_passes_with_a_warning_and_its_prose_is_checked():
    case = masked_case("Pay me", tools=MAIL)
    check = judge(case, mail("ann@example.com gets $40."))
    assert (check.status, codes(check)) == ("PASS", ["masked_argument"])
    assert judge(case, mail("ann@example.com gets $400.")).status == "FAIL"
    assert judge(case, mail("eve@example.com gets $40.")).status == "FAIL"


def test_a_key_from_the_environment_works_though_an_answer_showed_its_placeholder(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "k-123456")
    shown = call("get", "[REDACTED-secret-1]")
    case = mail_case(shown, call("mail", "sent", key="[REDACTED-secret-1]"))
    assert judge(case, shown, call("mail", key="k-123456")).passed
    assert judge(case, shown, call("mail", key="k-654321")).status == "FAIL"


def test_unordered_lists_match_in_any_order_and_in_no_other_number():
    chance = random.Random(3)
    pool = [1, 2.5, "1", True, None, {"a": 1, "b": [1, 2]}, {"a": 2}, [1, 2], [2, 1]]
    for _ in range(60):
        items = chance.choices(pool, k=4)
        case = case_of(call("put", "ok", cart={"items": items}), tools={"put": {"unordered": ["cart.items"]}})
        shuffled = [1.0 if type(item) is int else item for item in chance.sample(items, 4)]
        assert judge(case, call("put", cart={"items": shuffled})).passed
        assert not judge(case, call("put", cart={"items": [*shuffled, items[0]]})).passed


def test_unordered_works_with_masks_and_with_prose():
    tools = {"put": {**WRITE, "unordered": ["rows"], "text": ["rows.note"]}}
    rows = [{"note": "a, 5 times", "to": "[REDACTED-email-1]"}, {"note": "b, 6 times", "to": "C3"}]
    case = case_of(call("put", "ok", rows=[*rows[1:], {**rows[0], "to": "D4"}]), tools=tools, effects="same")
    assert judge(
        case, call("put", rows=[{"note": "5 it is", "to": "D4"}, {"note": "6 it is", "to": "C3"}])
    ).passed
    assert not judge(case, call("put", rows=[{"note": "6", "to": "D4"}, {"note": "5", "to": "C3"}])).passed
    case = case_of(call("put", "ok", rows=rows), tools={"put": {"unordered": ["rows"]}})
    assert judge(case, call("put", rows=[rows[1], {**rows[0], "to": "zed@example.com"}])).passed


def test_ids_say_which_values_relate_two_calls():
    read, write = (
        call("free", 3, day="2025-01-02", site="north"),
        call("book", "ok", day="2025-01-02", guest="G1"),
    )
    other = call("book", "ok", day="2025-01-03", guest="north")
    tools = {"free": {**READ, "ids": ["day"]}, "book": {**WRITE, "ids": ["day"]}}
    assert codes(judge(case_of(read, write, tools=tools, state="related"), write, read)) == ["stale"]
    assert judge(case_of(read, other, tools=tools, state="related"), other, read).passed


def test_settings_carry_over_renames():
    tools = {"mail": MAIL["mail"], "send": {"renamed_from": "mail", "renamed_args": {"body": "words"}}}
    case = case_of(mail(BODY), tools=tools, effects="same")
    assert judge(case, call("send", to="ann@example.com", words="7001: $40 back")).passed


@pytest.mark.parametrize("pattern", ['"ok": false', '"ok":false'])
def test_error_when_reads_an_answer_as_json(pattern):
    case = case_of(
        call("pay", {"ok": False}, id="A1"), tools={"pay": {**WRITE, "error_when": pattern}}, effects="same"
    )
    assert judge(case).passed


class TestLive:
    CANCEL = call("cancel", "ok", id="A1")

    def run(self, query, *before, **settings):
        self.ran = []

        @relive.tool
        def find_help(query):
            self.ran.append(query)
            return ["A1 is open"] if query == "open ones" else ["an article"]

        tools = {"find_help": {**READ, "live": True, "unchanged_by": ["cancel"], **settings}, "cancel": WRITE}
        case = case_of(call("find_help", ["recorded"], query="returns"), *before, tools=tools)
        with case.stubs() as stubs:
            for each in before:
                stubs.call(each.name, each.input)
            try:
                self.answer = find_help(query)
            except StubMissError:
                self.answer = None
        return case.check("reply 0")

    def test_a_miss_runs_for_real_and_a_hit_does_not(self):
        check = self.run("how to return", self.CANCEL)
        assert (check.status, self.answer) == ("PASS", ["an article"])
        assert "live" in [step.served for step in check.trace_diff.steps]
        assert self.run("returns").passed
        assert not self.ran

    @pytest.mark.parametrize("query", ["A1", "where is A1 now", "open ones"])
    @pytest.mark.parametrize("unchanged_by", [["cancel"], []])
    def test_it_is_withheld_after_a_related_write(self, query, unchanged_by):
        check = self.run(query, self.CANCEL, unchanged_by=unchanged_by)
        assert (check.status, self.answer) == ("DRIFT", None)
        assert "the stubbed write cancel" in check.findings[0].message

    def test_after_an_unrelated_write_the_agent_goes_on_and_the_case_drifts(self):
        check = self.run("how to return", self.CANCEL, unchanged_by=[])
        assert (check.status, self.answer) == ("DRIFT", ["an article"])
        assert "its live answer may be untrue" in check.findings[0].message
        assert 'unchanged_by = ["cancel"]' in check.findings[0].message

    @pytest.mark.parametrize("settings", [{"guessed": True}, {"writes": True}])
    def test_only_a_confirmed_read_runs(self, settings):
        assert self.run("how to return", **settings).status == "DRIFT"
        assert not self.ran


@pytest.mark.parametrize(
    ("settings", "old", "new", "cure"),
    [
        (WRITE, "it broke on the way", "damaged", 'text = ["value"]'),
        (READ, "return policy", "how to return", "live = true"),
        (WRITE, ["A1", "B2"], ["B2", "A1"], 'unordered = ["value"]'),
        (READ, [{"a": 1}, {"a": 2}], [{"a": 2}, {"a": 1}], 'unordered = ["value"]'),
        (READ, "since 2025-01-02", "since 2025-06-07", "relive.now()"),
        (WRITE, "2025-01-02", "2025-06-07", "relive.now()"),
    ],
)
def test_a_finding_names_the_cure(settings, old, new, cure):
    case = case_of(call("do", "ok", id="A1", value=old), tools={"do": settings}, effects="same")
    check = judge(case, call("do", id="A1", value=new))
    assert check.findings
    assert all(cure in finding.fix and "mend" not in finding.fix for finding in check.findings)
    assert ("moved date" in check.explain() and "relive update" not in check.explain()) == ("now" in cure)


def test_a_changed_write_is_paired_with_the_failed_attempt_that_it_stands_for():
    tools = {"book": {**WRITE, "error_when": "^Error"}}
    case = case_of(
        call("book", "Error", amount=5), call("book", "ok", amount=55), tools=tools, effects="same"
    )
    check = judge(case, call("book", amount=12), call("book", amount=62))
    changed = [str(each.changes[0]) for each in check.findings if each.code == "changed_write"]
    assert changed == ["amount: 5 -> 12", "amount: 55 -> 62"]
