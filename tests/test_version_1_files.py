"""What version 1 stored opens whole in every later release. The files under data/v1 never change."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest

import relive
from relive.data.report import ReplayReport

SUITE = Path(__file__).parent / "data" / "v1" / "suite"


def test_the_fixture():
    recording = relive.load_fixture(SUITE / "refund.recording.json")
    assert recording.user_messages() == ["Where is order A1?", "Refund it."]
    assert recording.tool_calls()[0].output == {
        "id": "A1",
        "fee": Decimal("2.50"),
        "img": b"\x89\x00",
        "day": date(2025, 1, 2),
        "at": datetime(2025, 1, 2, 3, 4, 5),
        "opens": time(9),
        "wait": timedelta(1, 2, 3),
        "ref": UUID(int=1),
        "mean": float("inf"),
        "big": 10**30,
        "odd": "\ud800\x00",
        "pair": (1, 2),
        "tags": {"a"},
        "fixed": frozenset("b"),
        "by_number": {1: "one"},
        "literal": {"$bytes": "text"},
    }
    first, second = recording.generations()
    assert second.input == [*first.input, first.output, {"role": "user", "content": "Refund it."}]
    assert (first.output["content"], second.request) == (recording.turn(0).output, first.request)
    parts = (
        recording.checkpoints,
        recording.files,
        recording.refs,
        recording.trajectory,
        recording.redaction["fields"],
    )
    assert [len(part) for part in parts] == [1] * 5
    with pytest.raises(KeyError, match="gone"):
        relive.ReplayCase.from_recording(recording).stubs().as_registry()["get_order"](
            order_id="gone", lines=True
        )


@pytest.mark.parametrize(("amount", "status"), [(40, "PASS"), (41, "FAIL")])
def test_the_suite_folder(amount, status):
    def agent(prompt, tools, state):
        assert (prompt, tools["get_policy"](), tools["get_time"]()) == (
            "Refund it, please.",
            "30 days",
            "noon",
        )
        pytest.raises(TimeoutError, tools["ping"])
        tools["issue_refund"](order=state["order"], amount=amount, api_key="another-fake-key", nonce="n2")
        return "Refunded."

    assert relive.suite(SUITE).run(agent).results["refund/second turn"].status == status


def test_the_json_report():
    report = ReplayReport.load(SUITE.with_name("report.json"))
    assert (report.status, report.passed, report.failed) == ("FAIL", 1, 1)
    assert "amount: 40 -> 4000" in report.results["refund-flow"].explain()
