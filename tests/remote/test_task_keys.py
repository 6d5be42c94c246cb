import json
from datetime import date

import pytest

from relive import SuiteError
from relive.data.settings import Task
from relive.suites.keys import read_case_keys
from relive.suites.task_keys import keys_table, refuse_secrets, set_defaults, task_keys, to_item, to_metadata

EVERY_KEY = {
    "prompt": "",
    "expected": {"on": date(2031, 5, 4), "rate": float("inf")},
    "expect_tools": ["a", {"name": "b", "args": {"orderId": 1, "snake_case": 2}, "min": 1, "after": "a"}],
    "must_not_call": ["c"],
    "effects": "same",
    "says": ["yes"],
    "never_says": ["no"],
    "output_exact": True,
    "exact": True,
    "start_at": 0,
    "pass_threshold": 0.5,
    "state": "strict",
    "redact": ["email"],
    "tools": {
        "getOrder": {"error_when": "^E", "renamed_args": {"old_id": "newId"}, "returns": {"a_b": None}}
    },
}


def read(metadata, defaults=None):
    return task_keys(Task("id", "name", metadata=metadata), set_defaults(defaults, "set"), "task")


def test_every_key_survives_strict_json():
    keys = read_case_keys(EVERY_KEY, "case")
    item = json.loads(json.dumps(to_item(keys_table(keys)), allow_nan=False))
    assert item["metadata"]["replayMode"] == "exact" and item["metadata"]["mustNotCall"] == ["c"]
    assert task_keys(Task("id", "name", *item.values()), {}, "task") == keys


def test_settings_under_a_secret_looking_name_are_out_of_the_servers_reach():
    table = {"tools": {"reset_password": {"error_when": "^Error", "renamed_args": {"api_key": "key"}}}}
    refuse_secrets(table, "case")
    assert read(to_metadata(table)) == read_case_keys(table, "case")


def test_both_spellings_are_read_over_the_sets_defaults():
    defaults = {"defaults": {"neverSays": ["x"], "replayMode": "exact"}, "tools": {"a": {"writes": True}}}
    keys = read(
        {"expect_tools": ["a"], "replayMode": "contract", "tools": {"a": {"errorWhen": "E"}}}, defaults
    )
    assert (keys.expect_tools, keys.never_says, keys.exact) == (["a"], ["x"], False)
    assert (keys.tools["a"].writes, keys.tools["a"].error_when) == (True, "E")


def test_foreign_and_null_keys_are_left_alone():
    foreign = dict.fromkeys(["status", "source", "tags", "expectedTopic", "startedAt", "stage", "tool"], 1)
    assert read({**foreign, "expectTools": None}) == read({})


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"expectedTools": ["a"]}, "did you mean 'expectTools'"),
        ({"mustNotCal": ["a"]}, "did you mean 'mustNotCall'"),
        ({"Says": ["a"]}, "did you mean 'says'"),
        ({"effect": "same"}, "did you mean 'effects'"),
        ({"sourceSesionId": "s"}, "did you mean 'sourceSessionId'"),
        ({"replayMode": "strict"}, 'write "contract" or "exact"'),
        ({"expectTools": "a"}, "expect_tools"),
        ({"expectTools": ["a"], "expect_tools": ["b"]}, "keep one"),
        ({"tools": {"a": {"write": True}}}, "did you mean 'writes'"),
        ({"tools": ["a"]}, "must be a table"),
    ],
)
def test_a_slip_is_an_error(metadata, message):
    with pytest.raises(SuiteError, match=message):
        read(metadata)
