"""Tool settings that reach beyond one case, in a scenario set and its snapshot."""

from pathlib import Path

import relive
from tests.support.sessions import call, judge, session

SUITE = """
[tools]
item = { writes = false, shared = true }
tag = { writes = true, text = ["note"], unordered = ["skus"] }
"""


def test_a_set_and_its_snapshot_answer_as_the_folder_does(project, cli):
    item, tag = call("item", 3, sku="S1"), call("tag", "ok", skus=["S8", "S9"], note="Sold out")
    session([tag], id="a").to_fixture("shop/a.recording.json")
    session([item], id="b").to_fixture("shop/b.recording.json")
    Path("shop/suite.toml").write_text(SUITE)
    cli("push", "shop", "--name", "stock")
    cli("snapshot", "stock", "--to", "copy")
    for source in ("shop", "stock", "copy"):
        check = judge(relive.suite(source)["a"], item, call("tag", skus=["S9", "S8"], note="Now sold out."))
        assert [step.served for step in check.trace_diff.steps] == ["shared", "recording"]
