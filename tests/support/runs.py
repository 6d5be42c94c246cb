"""Filing made-up runs on a server, as `relive run` would."""

import uuid

import msgspec

from relive.data.findings import (
    Change,
    Conversations,
    Finding,
    Judgement,
    ReplayCheck,
    ShownTurn,
    Step,
    TraceDiff,
)

RENAMED = Finding("drift", "unknown_tool", "fetch is not in the recording", cause="fetch looks like get")
FOLLOWS = Finding("omission", "missing", "refund was not made", cause="no refund was made", excused=True)
OVERPAID = Finding("violation", "changed", "refund paid 4000", cause="refund was called with another amount")
LEAKED = Finding("violation", "forbidden_text", "a reply says 'secret'", cause="a reply says 'secret'")
GUESSED = Finding("warning", "guessed", "get is only guessed to be a read", cause="get is a guess")


def check_of(*findings, **fields):
    statuses = {finding.status for finding in findings}
    return ReplayCheck(
        "", next((s for s in ("FAIL", "DRIFT") if s in statuses), "PASS"), [*findings], **fields
    )


_ASKING = ShownTurn(1, "Refund order A1", "Refunded 40.")
FULL = check_of(
    OVERPAID,
    trace_diff=TraceDiff(
        [
            Step("same", "policy()", "policy()", 1, "shared"),
            Step(
                "changed",
                'refund(id="A1", amount=40)',
                'refund(id="A1", amount=4000)',
                2,
                "sandbox",
                [Change("amount", "40", "4000")],
            ),
        ]
    ),
    conversations=Conversations(
        [_ASKING],
        [ShownTurn(1, _ASKING.message, "Shall I go ahead?"), ShownTurn(2, "Yes, do.", "Done.", "simulated")],
        parted_at=1,
    ),
    judgements=[Judgement("It names the amount.", False, "It only says that it is done.")],
    scores={"tone": 0.75},
    calls=2,
    tokens=1200,
    recorded_tokens=800,
    llm_calls=3,
    llm_tokens=450,
)
"""A result with every part."""


class FiledSet:
    """A scenario set named `set`, whose cases are named as their ids."""

    def __init__(self, project, *cases):
        self.api, self.cases = project.api, list(cases)
        self.id = self.post("/v2/datasets", name="set")["id"]
        for case in cases:
            self.post("/dataset-items", datasetName="set", id=case)

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def start(self, run, cases=None, **fields):
        """Gives a function that files a result of this start."""
        start = {"id": uuid.uuid4().hex, "runName": run, "datasetId": self.id, **fields}
        run = self.post("/run-starts", datasetItemIds=cases or self.cases, **start)["name"]

        def file(case, check=None):
            check = check_of() if check is None else check
            metadata = {"status": check.status, "check": msgspec.to_builtins(check)}
            about = {"runName": run, "startId": start["id"], "code": fields.get("code"), "metadata": metadata}
            body = {"datasetItemId": case, "traceId": uuid.uuid4().hex, **about}
            return self.api.post("/dataset-run-items", json=body)

        return file

    def run(self, run, checks=None, **fields):
        """A whole run, in which the cases without a check pass."""
        file = self.start(run, **fields)
        for case in self.cases:
            file(case, (checks or {}).get(case)).raise_for_status()

    def state(self, run):
        return self.api.get(f"/datasets/set/runs/{run}").raise_for_status().json()
