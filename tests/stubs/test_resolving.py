"""Settings follow their tool and its arguments through renames."""

import pytest
from msgspec import structs

import relive
from relive.data.recording import ToolInfo
from relive.data.resolving import resolved
from relive.data.settings import CallRule, ToolSettings
from relive.suites.folder import read_cases
from relive.suites.keys import read_case_keys
from tests.support.sessions import call, case_of, session

EVERY_SETTING = {
    "writes": True,
    "guessed": True,
    "ignore": ["nonce"],
    "error_when": "^No",
    "text": ["body"],
    "may_omit": {"body": ["date"]},
    "unordered": ["tags"],
    "ids": [],
    "unchanged_by": ["mail"],
    "shared": True,
    "live": True,
    "confirm": True,
    "ignore_answer": ["at"],
    "after": ["verify", ["a", "b"]],
}


def keys_of(*recordings, **table):
    return resolved(read_case_keys(table, "test"), recordings)


@pytest.mark.parametrize("fixed", [{"returns": None}, {"raises": "TimeoutError: down"}])
def test_every_setting_follows_its_tool_through_any_number_of_renames(fixed):
    old = EVERY_SETTING | fixed
    tools = keys_of(tools={"v1": old, "v2": {"renamed_from": "v1"}, "v3": {"renamed_from": "v2"}}).tools
    assert tools == {"v3": structs.replace(ToolSettings(**old), renamed_from="v2")}


def test_the_newer_name_has_the_last_word():
    old = {"writes": True, "guessed": True, "raises": "down", "ignore": ["a"]}
    new = {"renamed_from": "old", "writes": False, "returns": 1, "ignore": ["b"]}
    assert keys_of(tools={"old": old, "new": new}).tools["new"] == ToolSettings(
        **new | {"ignore": ["a", "b"]}
    )


def test_rules_and_paths_get_todays_names():
    keys = keys_of(
        tools={
            "check": {"text": ["note.lines[0]"], "may_omit": {"note": ["date"]}},
            "test": {"renamed_from": "check", "renamed_args": {"note": "memo"}},
            "verify": {"renamed_from": "test", "renamed_args": {"memo": "remark"}},
            "pay": {"after": ["check", ["test", "ask"]], "unchanged_by": ["check"]},
        },
        expect_tools=["check", {"name": "pay", "after": "test"}],
        must_not_call=[{"name": "check", "args": {"note": 1}}],
    )
    verify, pay = keys.tools["verify"], keys.tools["pay"]
    assert (verify.text, verify.may_omit) == (["remark.lines[0]"], {"remark": ["date"]})
    assert (pay.after, pay.unchanged_by) == (["verify", ["verify", "ask"]], ["verify"])
    assert keys.expect_tools == ["verify", CallRule("pay", after="verify")]
    assert keys.must_not_call == [CallRule("verify", {"remark": 1})]


def test_declared_writes_fill_in_where_the_suite_says_nothing():
    recording = session([])
    recording.tools = {name: ToolInfo(writes=True) for name in ("old", "said", "unlisted")}
    tools = keys_of(recording, tools={"new": {"renamed_from": "old"}, "said": {"writes": False}}).tools
    assert {name: each.writes for name, each in tools.items()} == {
        "new": True,
        "said": False,
        "unlisted": True,
    }


def test_renames_in_a_circle_rename_nothing():
    tools = {"a": {"renamed_from": "b"}, "b": {"renamed_from": "a"}, "c": {"renamed_from": "c"}}
    assert list(keys_of(tools=tools).tools) == list(tools)


def test_a_fixed_failure_is_raised_under_the_new_name():
    tools = {"look": {"raises": "TimeoutError: down"}, "find": {"renamed_from": "look"}}
    with pytest.raises(TimeoutError):
        case_of(call("look", "here", id="K1"), tools=tools).stubs().call("find", {"id": "K1"})


def test_each_state_comes_back_from_a_snapshot(tmp_path):
    tools = {"get_help": {"unchanged_by": ["send_email"]}}
    for states in (["related"], ["related", "strict"]):
        cases = [case_of(call("get_help"), name=each, state=each, tools=tools) for each in states]
        relive.ReplaySuite(cases).snapshot(folder := tmp_path / states[-1])
        found = {case.name: (case.keys.state, case.keys.tools["get_help"]) for case in read_cases(folder)}
        assert found == {each: (each, ToolSettings(unchanged_by=["send_email"])) for each in states}
