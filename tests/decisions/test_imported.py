import json

import agents
import pytest

import relive
from relive.rules.decisions.reading import recorded_decisions
from tests.connect.frameworks.kits import OpenAIAgents
from tests.connect.frameworks.shop import Spans
from tests.decisions.deciding import ask, by_prompt, case_of, found
from tests.decisions.test_frameworks import catching
from tests.support.scripted_model import calls

TRIP = "Guardrail tripwire triggered: {'guardrail': 'screen'}"


def traced(tmp_path, *inner, error=None):
    """An agent's span around these (name, kind, attributes), as OpenInference writes them."""
    from opentelemetry.trace import StatusCode

    spans = Spans()
    tracer, kind = spans.provider.get_tracer("t"), "openinference.span.kind"
    said = {"input.value": "Hello"} | ({} if error else {"output.value": "Glad to help."})
    with tracer.start_as_current_span("desk", attributes={kind: "AGENT", **said}) as root:
        for name, its_kind, attributes in inner:
            tracer.start_span(name, attributes={kind: its_kind, **attributes}).end()
        if error:
            root.set_status(StatusCode.ERROR, error)
    return next(relive.import_sessions(spans.write(tmp_path / "spans.pb")))


def desk(trips=None):
    def screen(*_):
        return agents.GuardrailFunctionOutput(None, trips)

    kit, guardrails = OpenAIAgents(), [] if trips is None else [agents.input_guardrail(screen)]
    billing = kit.build([], "You help.", name="billing")
    return relive.attach(kit.build([], "You route.", handoffs=[billing], input_guardrails=guardrails))


@pytest.fixture(autouse=True)
def _helpful(model):
    model.script = by_prompt(route="Glad to help.", help="Glad to help.")


def plain(prompt):
    return ask("You help.", prompt)


def test_a_guardrail_that_passed(tmp_path):
    case = case_of(traced(tmp_path, ("screen", "GUARDRAIL", {})))
    assert case.run(desk(False)).passed
    assert case.run(plain).passed
    assert found(case.run(desk())) == ("FAIL", "missing_decision")
    assert found(case.run(catching(desk(True)))) == ("FAIL", "changed_decision")


def test_a_guardrail_that_tripped(tmp_path, model):
    case = case_of(traced(tmp_path, ("screen", "GUARDRAIL", {}), error=TRIP))
    assert case.run(desk(True)).passed
    assert found(case.run(plain)) == ("DRIFT", "unseen_decision")
    model.script = by_prompt(route=calls(("transfer_to_billing", {})), help="Glad to help.")
    assert found(case.run(desk(False))) == ("FAIL", "changed_decision")


@pytest.mark.parametrize(
    ("name", "attributes", "tripped"),
    [
        ("screen", {"output.value": '{"flagged": true}'}, True),
        ("screen", {"output.value": '{"passed": true}'}, False),
        ("screen", {"output.value": "blocked"}, True),
        ("screen", {"output.value": "a cleaned text"}, None),
        ("Tool input (screen)", {}, None),
        ("Guardrail {name!r} {triggered=}", {"name": "screen", "triggered": True}, True),
    ],
)
def test_how_a_span_gives_its_result(tmp_path, name, attributes, tripped):
    [decision] = recorded_decisions(traced(tmp_path, (name, "GUARDRAIL", attributes)))
    assert (decision.name, decision.value.tripped) == ("screen", tripped)


def test_a_trip_that_the_recording_cannot_show_is_drift(tmp_path):
    assert found(case_of(traced(tmp_path)).run(catching(desk(True)))) == ("DRIFT", "unseen_decision")


def logged(tmp_path):
    asked = calls(("transfer_to_billing", {}))
    answer = {
        "role": "tool",
        "tool_call_id": asked["tool_calls"][0]["id"],
        "content": '{"assistant": "billing"}',
    }
    messages = [
        {"role": "user", "content": "Hello"},
        asked,
        answer,
        {"role": "assistant", "content": "Hi there."},
    ]
    (log := tmp_path / "chat.json").write_text(json.dumps({"messages": messages}))
    return next(relive.import_sessions(log))


@pytest.mark.parametrize(
    "source", [logged, lambda folder: traced(folder, ("handoff to billing", "TOOL", {}))]
)
def test_a_hand_off(tmp_path, model, source):
    case = case_of(source(tmp_path))
    assert found(case.run(desk())) == ("FAIL", "missing_decision")
    model.script = by_prompt(route=calls(("transfer_to_billing", {})), help="Glad to help.")
    assert found(case.run(desk())) == ("PASS",)
