"""What `pin` learns about each tool: whether it writes, how it fails, and which arguments are noise."""

import json
import random
import uuid

import pytest

from relive.authoring.learn.tools import ToolSurvey
from relive.authoring.learn.verbs import guess_writes
from relive.authoring.proposer import propose_keys
from relive.data.recording import ToolInfo
from relive.data.settings import ToolSettings
from relive.values.failures import matches_error
from tests.support.sessions import call, session

KEYS = [str(uuid.UUID(int=random.Random(seed).getrandbits(128))) for seed in range(3)]


def settings(*calls):
    """Those of the last call's tool."""
    return propose_keys(session(list(calls)))["tools"][calls[-1].name]


READS = """getUserDetails mcp__deploy__get_status github.list_issues check_stock check_eligibility
verify_identity authenticate get_refund_status get_issue list_orders_for_user
list_merge_requests fetch_issue get_top_n_items search_and_count look_up_plate"""
WRITES = """set_status get_or_create_user return_delivered_items frobnicate check_in_guest checkGuestOut
select_plan load_funds list_item_for_sale read_and_delete fetch_and_frobnicate mark_as_read search_replace
verify_and_charge findOneAndUpdate mcp__search__delete_index delete.find top_up_balance order_status
refund_status Web-Search list_update check_deposit get_und_loeschen get_削除 obtener_pedido get&pay _ __
fetch_merge"""


@pytest.mark.parametrize("name", [*READS.split(), *WRITES.split()])
def test_only_a_name_that_opens_with_a_reading_verb_and_changes_nothing_is_a_read(name):
    assert guess_writes(name) is (name in WRITES.split())


@pytest.mark.parametrize(
    ("name", "description", "writes"),
    [
        ("parcel", "Looks up where a parcel is.", True),
        ("cancel_parcel", "Looks up a parcel.", True),
        ("get_parcel", "  Fetches a parcel's status.\nReturns the latest scan.", False),
        ("get_rules", "Queries the handbook for rules on how to cancel or change a trip", False),
        ("get_scans", "The scans.\n\nArgs:\n  start: A day. Set it to skip some.", False),
        ("find_parcel", "Finds a parcel and sends it back.", True),
        ("get_parcel", "Get a parcel. Marks it as collected.", True),
        ("get_label", "Gets a label, or creates one.", True),
        ("get_parcel", "...", False),
    ],
)
def test_a_description_can_only_make_a_write(name, description, writes):
    assert guess_writes(name, description) is writes


@pytest.mark.parametrize(
    ("calls", "writes"),
    [
        ([call("get_queue", 2), call("fetch_job", "j1"), call("get_queue", 1), call("fetch_job")], True),
        ([call("get_queue", 2), call("fetch_job", "j1"), call("get_queue", 2), call("fetch_job")], False),
        ([call("get_t", 1), call("get_t", 2), call("get_a"), call("get_t", 3), call("get_a")], False),
        ([call("read_mail", "Marked 3 messages as read")], True),
        ([call("get_cart", '{"id": 4, "created": true}')], True),
        ([call("get_cart", {"id": 4, "created": 1700000000, "deleted": False})], False),
        ([call("get_letter", "sent")], False),
        ([call("read_mail", "Hello", mark_seen=True)], True),
        ([call("fetch", "{}", url="/a", method="DELETE")], True),
        ([call("query", [], sql="UPDATE pets SET age = 3")], True),
        ([call("search", [], query="update my address")], False),
        ([call("list_flat", {"listing": "L1"}, rent=900)], True),
        ([call("show_banner", "ok", text="Sale")], True),
        ([call("list_directory", "a.txt\nb.txt")], False),
        ([call("verify_identity", "Identity verified successfully")], False),
        ([call("check_eligibility", "ok")], False),
    ],
)
def test_what_the_calls_show_makes_a_write_whatever_the_name(calls, writes):
    assert settings(*calls)["writes"] is writes


FAILURES = [
    "Error: full",
    "Error executing tool pay",
    "Failed to pay",
    "KeyError: 'A10'",
    {"error": "no order A10"},
    {"error": {"code": 4}, "order": "A10"},
    {"tried": [{"card": 1}], "success": False, "message": "declined"},
    {"ok": False},
    {"isError": True, "content": [], "message": "no"},
    {"status": "FAILED", "reason": "declined"},
]
WORKED = [
    "Error report filed",
    "Errors fixed: 3",
    "Exception granted",
    "Failed payment retried",
    "Noted. Error: full",
    {"status": "paid", "tries": [{"status": "FAILED", "error": "declined", "ok": False, "success": False}]},
    {"id": "B7", "status": "FAILED", "owner": "ann"},
    {"order": "A10", "status": "failed"},
    {"id": "B7", "error": "out of memory"},
    {"ok": True, "error": "one address was skipped"},
    {"note": '{"error": "x", "ok": false}'},
]


@pytest.mark.parametrize("as_text", [None, json.dumps, repr])
@pytest.mark.parametrize("failure", FAILURES, ids=str)
def test_error_when_finds_a_failure_and_no_answer_of_a_write_that_worked(failure, as_text):
    def paid(answer):
        return call("pay", as_text(answer) if as_text and type(answer) is dict else answer, order="A10")

    assert matches_error(settings(paid(failure))["error_when"], paid(failure).output)
    for worked in map(paid, WORKED):
        assert "error_when" not in settings(worked)
        error_when = settings(paid(failure), worked).get("error_when")
        assert not (error_when and matches_error(error_when, worked.output))


def test_a_nested_failure_leaves_the_test_of_the_top_field():
    failed, worked = {"status": "failed"}, {"status": "paid", "tries": [{"status": "failed"}]}
    assert settings(call("pay", failed), call("pay", worked))["error_when"] == '$.status == "failed"'


@pytest.mark.parametrize(
    "calls",
    [
        [call("get_job", {"status": "failed"}), call("pay", "Error: no"), call("close_job", "ok")],
        [call("set_state", {"status": "failed"}, to="Failed")],
        [call("set_state", {"status": "failed", "reason": "late"}, body='{"to": "failed"}')],
        [call("markFailed", {"status": "failed"})],
        [call("save_result", {"success": False}, passed=False)],
        [call("file_bug", {"error": "disk full"}, text="disk full")],
        [call("post_line", "Error: disk full", line="Error: disk full")],
    ],
)
def test_what_another_tool_said_or_a_write_was_to_store_is_no_failure(calls):
    assert "error_when" not in settings(*calls)


@pytest.mark.parametrize(
    ("calls", "ignore"),
    [
        ([call("pay", {"key": KEYS[0]}, meta={"idempotencyKey": KEYS[0]})], ["meta.idempotencyKey"]),
        ([call("pay", "Error: busy", nonce=KEYS[0]), call("pay", "ok", nonce=KEYS[0])], ["nonce"]),
        ([call("pay", nonce=1735689600123)], ["nonce"]),
        ([call("pay", nonce=7)], None),
        ([call("pay", nonce="first-of-may")], None),
        ([call("pay", annonce_id=KEYS[0], card_nonce=KEYS[1], account=KEYS[2])], None),
        ([call("get_challenge", json.dumps({"n": KEYS[0]})), call("sign", nonce=KEYS[0])], None),
        ([call("pay", nonce=KEYS[0]), call("get_payment", key=KEYS[0]), call("pay", nonce=KEYS[1])], None),
        ([call("pay", nonce=KEYS[0], sum=1), call("pay", nonce=KEYS[0], sum=2)], None),
        ([call("approve", request_id=KEYS[0], by="ann")], None),
        ([call("get_a", request_id=KEYS[0], a=1), call("pay", request_id=KEYS[1], a=1)], ["request_id"]),
        ([call("get_a", request_id=KEYS[0], a=1), call("end_request", request_id=KEYS[1], a=1)], None),
    ],
)
def test_only_a_generated_value_that_nothing_else_mentions_is_ignored(calls, ignore):
    assert settings(*calls).get("ignore") == ignore


@pytest.mark.parametrize("source", ["input", "output", "description", "another session"])
def test_a_value_that_was_said_or_comes_again_is_no_nonce(source):
    first, second = (session([call("pay", nonce=KEYS[n * (source != "another session")])]) for n in (0, 1))
    if source == "description":
        second.tools["pay"] = ToolInfo(description=f"Use {KEYS[1]}.")
    elif source != "another session":
        setattr(second.traces[0], source, f"Use {KEYS[1]}.")
    assert "ignore" not in propose_keys(first, second)["tools"]["pay"]


@pytest.mark.parametrize(
    ("tool", "arguments", "unordered"),
    [
        ("send_it", {"mail": {"to": ["a@x.io", "b@x.io"], "body": "Hello, both of you"}}, ["mail.to"]),
        ("send_it", {"tags": ["a", "b"], "files": ["x", "y", "z"]}, ["tags"]),
        ("send_it", {"stops": ["BER", "LIS"]}, None),
        ("send_it", {"to": ["BER", "LIS"]}, None),
        ("send_it", {"members": ["ann", "bo"], "shares": [30, 70]}, None),
        ("send_it", {"members": ["ann", "bo"], "roles": ["admin", "guest"]}, None),
        ("send_it", {"members": ["ann", "bo"], "more": {"seats": [{"row": 1}, {"row": 2}]}}, None),
        ("send_it", {"members": ["ann", "bo"], "more": '{"seats": [1, 2]}'}, None),
        ("send_it", {"members": ["ann", "bo"], "roles": "admin, guest"}, None),
        ("send_it", {"roles": ["admin", "guest", "guest"]}, None),
        ("rankReviewers", {"reviewers": ["ann", "bo"]}, None),
    ],
)
def test_only_a_list_that_is_a_set_is_unordered(tool, arguments, unordered):
    assert settings(call(tool, "ok", **arguments)).get("unordered") == unordered


@pytest.mark.parametrize(
    ("calls", "is_scratch_pad"),
    [
        ([call("think", "", thought="Hm"), call("think", "", thought="So")], True),
        ([call("mcp__notes__scratchpad", "Noted.", text="Hm")], True),
        ([call("think", "a", thought="Hm"), call("think", "b", thought="So")], False),
        ([call("think", "Saved to memory", thought="Hm")], False),
        ([call("think", "", thought="Hm", share=True)], False),
        ([call("think_and_act", "", thought="Hm")], False),
        ([call("post_thought", "ok", thought="Hm")], False),
        ([call("hand_over", "ok", reasoning="Hm")], False),
    ],
)
def test_only_a_scratch_pad_gets_a_fixed_answer(calls, is_scratch_pad):
    found = settings(*calls)
    assert ("returns" in found, "ignore" in found) == (is_scratch_pad, is_scratch_pad)


def test_every_line_that_loosens_has_its_evidence():
    calls = [call("get_a"), call("peek"), call("think", "", thought="Hm")]
    recording = session([*calls, call("tag", "Error: no such tag", tags=["a", "b"], nonce=KEYS[0])])
    recording.tools["peek"] = ToolInfo(writes=False)
    survey = ToolSurvey()
    survey.add(recording)
    lines = [(key, each) for tool in survey.proposals().values() for key, each in tool.items()]
    assert {key for key, each in lines if each.evidence} >= {"error_when", "ignore", "unordered", "returns"}
    assert all(each.evidence or each.value is True for _, each in lines)


def test_later_sessions_can_speak_against_the_lines_of_a_suite():
    survey = ToolSurvey()
    survey.add(session([call("get_team", "Error report sent", members=["a", "b"], roles=["x", "y"])]))
    survey.add(session([call("get_team", "Created a team")]))
    lines = ToolSettings(writes=False, guessed=True, error_when="$.error|^Error", unordered=["members"])
    assert [each.rpartition(": ")[2] for each in survey.contradicted("get_team", lines)] == [
        "set writes = true",
        "narrow error_when",
        "take it out of unordered",
    ]
    assert not [
        *survey.contradicted("get_team", ToolSettings(writes=False)),
        *survey.contradicted("x", lines),
    ]


@pytest.mark.parametrize(
    "answer", [{"error": "0", "message": "Cancelled"}, {"error": "No error"}, "Error: none"]
)
def test_an_answer_that_says_there_was_no_error_is_no_failure(answer):
    assert "error_when" not in settings(call("cancel", answer, id="B1"))


def test_a_tool_that_seems_to_fail_every_time_is_misread():
    calls = [call("cancel", {"error": "keiner"}, id=f"B{n}") for n in range(3)]
    assert "error_when" not in settings(*calls)
    assert "error_when" in settings(*calls, call("cancel", {"state": "cancelled"}, id="B9"))


@pytest.mark.parametrize("roles", ["admin viewer", {"0": "admin", "1": "viewer"}])
def test_a_list_can_pair_up_with_one_that_is_written_otherwise(roles):
    assert "unordered" not in settings(call("invite", "ok", members=["ann", "bob"], roles=roles))
