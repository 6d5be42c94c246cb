"""The rules for words read the model's text, whatever the agent returns it in."""

import uuid

import pytest

import relive
from relive.capture.model_calls import begin_model_call
from tests.support.sessions import READ, call, chat

PARCEL = {"carrier": "UPS", "status": "in_transit"}
SAID = "Order 2001 is in transit with UPS."
WRAPPERS = {
    "text": lambda text: text,
    "label": lambda text: f"Good news: {text}",
    "table": lambda text: {"reply": text, "request_id": str(uuid.uuid4()), "model": "gpt-4o-mini"},
    "state": lambda text: {"messages": [{"role": "tool", "content": PARCEL}, {"content": text}]},
    "pair": lambda text: (text, [PARCEL]),
    "events": lambda text: ({"type": "token", "text": text[at : at + 3]} for at in range(0, len(text), 3)),
}


def run(wrap, said, recorded=SAID, **keys):
    recording = chat("s", ("Where is order 2001?", [call("track", PARCEL, order="2001")], recorded))
    step = relive.Observation("generation-1", "GENERATION", output={"role": "assistant", "content": SAID})
    recording.traces[0].observations.append(step)

    def agent(prompt, tools):
        tools["track"](order="2001")
        with begin_model_call("m", [{"role": "user", "content": prompt}], {}) as model:
            model.finish({"role": "assistant", "content": said})
        return wrap(said)

    return relive.ReplayCase.from_recording(recording, tools={"track": READ}, reply_facts=True, **keys).run(
        agent
    )


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_the_wrapping_neither_hides_a_wrong_name_nor_counts_as_invented(wrap):
    check = run(wrap, "UPS has order 2001 in transit.", grounded="ids")
    assert check.passed, check.explain()
    assert not run(wrap, SAID.replace("UPS", "FedEx")).passed


def test_a_recorded_wrapping_hides_nothing_either():
    wrap = WRAPPERS["state"]
    assert run(wrap, "UPS has order 2001 in transit.", wrap(SAID)).passed
    assert not run(wrap, SAID.replace("UPS", "FedEx"), wrap(SAID)).passed
