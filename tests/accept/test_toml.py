"""Writing and editing TOML: the text says the table, and no comment is lost."""

import random
import tomllib
from datetime import date, datetime

import pytest

from relive.data.errors import SuiteError
from relive.suites.suite_file import case_file_bytes, comments_in, rewritten, table_in, with_rules

SCALARS = ["", "a # b", "it's", 'say "\\d"', "\x1b\x7f\n\t", "返金", 0, -7, 1.0, 1e22, float("inf"), True]
SCALARS += [date(2030, 1, 2), datetime(2030, 1, 2, 3, 4, 5)]
NAMES = ["pay", "a.b", "two words", "é"]
LAYOUTS = [
    "",
    "# only a comment",
    '# top\nsays = ["a"]  # beside\n\n[tools.pay]  # heading\nwrites = true  # why\n',
    "# top\r\ntools = {pay = {writes = true}}  # inline\r\n",
    "tools.pay.writes = true  # dotted\nmax_calls = 3\n",
    "[defaults]\nmax_calls = 3  # budget\n[defaults.tools.pay]\nwrites = true\n",
    '[[expect_tools]]  # first\nname = "pay"\n[tools.pay.renamed_args]\na = "b"  # old\n',
]


def value(draw, depth=0):
    shape = draw.randrange(4) if depth < 2 else 0
    if shape < 2:
        return draw.choice(SCALARS)
    items = {name: value(draw, depth + 1) for name in draw.sample(NAMES, draw.randrange(3))}
    return items if shape == 2 else list(items.values())


def table(draw):
    def some(*keys):
        return {key: value(draw) for key in keys if draw.random() < 0.5}

    tools = {name: some("writes", "error_when", "renamed_args") for name in NAMES if draw.random() < 0.5}
    return ({"tools": tools} if tools else {}) | some("says", "max_calls", "expect_tools")


@pytest.mark.parametrize("text", LAYOUTS)
def test_any_edit_of_any_layout_says_the_table_and_keeps_the_comments(text):
    for seed in range(40):
        wanted = table(random.Random(seed))
        new = rewritten(text, wanted, "f", {("says",): "the\nevidence"})
        assert {
            key: each for key, each in table_in(new, "f").items() if (key, each) != ("tools", {})
        } == wanted
        assert set(comments_in(text)) <= set(comments_in(new))
        assert rewritten(new, wanted, "f") == new


def test_a_new_file_has_its_evidence_and_the_meaning_of_its_keys(tmp_path):
    tools = {"mail": {"may_omit": ({"body": ["date"]}, "3 of 9 lack one"), "unchanged_by": (["pay"], "")}}
    text = with_rules(tmp_path, {}, tools).decode()
    assert '\n\n[tools.mail]\nmay_omit = {body = ["date"]}  # 3 of 9 lack one\n' in text
    assert "# may_omit " in text and "# unchanged_by " in text
    assert tomllib.loads(case_file_bytes({}, tools, tmp_path).decode()) == tomllib.loads(text)


@pytest.mark.parametrize("bad", [None, b"bytes", "\ud800", {1: 2}, [{"a": None}]])
@pytest.mark.parametrize("text", ["", "max_calls = 1\n"])
def test_a_value_that_toml_cannot_hold_is_a_clear_error(text, bad):
    with pytest.raises(SuiteError, match="f: TOML cannot hold"):
        rewritten(text, {"prompt": bad}, "f")
