"""Every finding has a cause, and a row in the manual."""

import ast
import re
from pathlib import Path
from typing import get_args

import relive
from relive.data.calls import MissReason
from relive.data.codes import CAUSES
from relive.data.findings import Kind
from tests.support.sessions import WRITE, call, session

SOURCE = Path(relive.__file__).parent
TREES = [ast.parse(path.read_bytes()) for path in SOURCE.rglob("*.py") if path.name != "codes.py"]


def texts(nodes):
    return [node.value if isinstance(node, ast.Constant) else None for node in nodes]


def test_the_table_has_every_code_that_is_given_and_no_other():
    nodes = [node for tree in TREES for node in ast.walk(tree)]
    pairs = (texts(node.args[:2]) for node in nodes if isinstance(node, ast.Call) and len(node.args) > 2)
    given = {code for kind, code in pairs if kind in get_args(Kind) and code and " " not in code}
    assert (given | set(get_args(MissReason))) - set(CAUSES) == set()
    assert set(CAUSES) - set(texts(nodes)) == set()


def test_the_manual_has_a_row_for_each_code():
    page = (Path(__file__).parents[2] / "docs/findings.md").read_text("utf-8")
    assert re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE) == list(CAUSES)


def suite(**keys):
    recordings = (session([call("pay", "ok", bill=f"B{n}")], id=f"B{n}") for n in range(4))
    return relive.ReplaySuite(
        relive.ReplayCase.from_recording(r, tools={"pay": WRITE}, **keys) for r in recordings
    )


def test_a_crash_at_one_line_is_one_cause_and_comes_before_its_consequences():
    report = suite(effects="same", expect_tools=["pay"]).run(lambda prompt, case: {}[case.name])
    (first, cases), *others = report.causes()
    assert re.fullmatch(r"the agent crashed: KeyError at test_causes.py:\d+", first)
    assert (cases, len(others)) == (4, 2)
    check = report.results["B0"]
    assert check.findings[0].code == "crash"
    assert "perhaps as a result: the recorded write" in check.explain()


def test_cases_that_lack_one_text_or_meet_stale_answers_share_a_cause():
    assert suite(says=["thank you"]).run(lambda prompt, tools: "Bye").causes() == [
        ('no reply says "thank you"', 4)
    ]
    report = suite().run(lambda prompt, tools, case: tools["pay"](bill=f"other {case.name}"))
    assert report.causes()[0] == ("pay was never recorded with these arguments", 4)


def test_cases_with_causes_of_their_own_share_the_general_one_and_a_crash_leads():
    def case(number):
        return relive.ReplayCase.from_recording(session([], id=f"c{number}"), says=[f"order {number}"])

    def agent(prompt, case):
        if case.name == "c0":
            raise KeyError(case.name)
        return 1 / 0 if case.name == "c1" else "Bye"

    report = relive.ReplaySuite(map(case, range(6))).run(agent)
    assert report.causes() == [("the agent crashed", 2), (CAUSES["missing_text"], 6)]


def test_a_comparison_says_what_a_case_gained_and_lost():
    cases = suite(says=["thank you"], never_says=["oops"])
    before, after = (cases.run(lambda prompt, tools, said=said: said) for said in ("Bye", "oops"))
    gained = [line for line in after.compare(before).explain().splitlines() if line.startswith("B0")]
    assert len(gained) == 1 and gained[0].startswith("B0 gained: ") and "oops" in gained[0]
    assert before.compare(after).reasons["B0"].gained == []
    assert "B0 lost: " in before.compare(after).explain()
