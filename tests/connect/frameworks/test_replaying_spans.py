"""A session that came in as spans replays against the agent that made it."""

import subprocess
from importlib.metadata import version

import pytest
from pydantic_ai import InstrumentationSettings

import relive
from tests.connect.frameworks.conftest import NO_TELEMETRY
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI
from tests.connect.frameworks.shop import GET, REFUND, STOCK, Order, Spans, ask, clerk, either_model, replay
from tests.support.commands import PYTHONPATH
from tests.support.peers import peer_python

FRAMEWORKS = ("openai-agents", "pydantic-ai-slim", "langchain", "langchain-openai", "langgraph", "openai")
PEERS = (
    "openinference-instrumentation-langchain==0.1.80",
    "openinference-instrumentation-openai-agents==2.6.0",
    "opentelemetry-instrumentation>=0.60b0",
    *("opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-common", "msgspec", "pytest"),
)
STEPS = ([GET, STOCK], ("get_order", {"order_id": "0"}), REFUND)


@pytest.fixture(scope="session")
def openinference_spans(model_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spans")
    python = peer_python(*PEERS, *(f"{name}=={version(name)}" for name in FRAMEWORKS))
    env = {**model_server.env, **NO_TELEMETRY, "OPENAI_AGENTS_DISABLE_TRACING": "0"}
    env["PYTHONPATH"] = PYTHONPATH
    model_server.script = clerk
    prompts = ask(*STEPS), ask(GET, ("transfer_to_billing", {}), REFUND)
    command = [python, "-m", "tests.connect.frameworks.openinference_run", folder, *prompts]
    subprocess.run(command, env=env, check=True, timeout=300)
    return folder


def assert_replays(path, kit, agent, shop, mode, calls, **keys):
    (imported,) = relive.import_sessions(path)
    shop.ran.clear()

    check = replay(imported, kit.runner(relive.attach(agent)), keys=keys, model=mode)

    assert (check.status, check.calls >= calls, shop.ran) == ("PASS", True, []), check.explain()


@either_model
@pytest.mark.parametrize("kit", [OpenAIAgents(), CreateAgent()], ids=lambda kit: type(kit).__name__)
def test_from_openinference(openinference_spans, kit, shop, mode):
    assert_replays(
        openinference_spans / f"{type(kit).__name__}.pb", kit, kit.build(shop.tools), shop, mode, 4
    )


@either_model
def test_a_handoff_from_openinference(openinference_spans, shop, mode):
    kit = OpenAIAgents()
    assert_replays(openinference_spans / "team.pb", kit, kit.team(shop), shop, mode, 2)


@either_model
@pytest.mark.parametrize("output_type", [str, Order])
def test_from_pydantic_ais_own_instrumentation(shop, mode, output_type, tmp_path):
    kit, spans = PydanticAI(), Spans()
    agent = kit.build(shop.tools, output_type=output_type)
    agent.instrument = InstrumentationSettings(tracer_provider=spans.provider)
    ending = [("final_result", {"id": "7", "placed": "2025-01-02"})] if output_type is Order else []
    kit.runner(agent)(ask(*STEPS, *ending))

    assert_replays(spans.write(tmp_path / "a.pb"), kit, agent, shop, mode, 4, output_exact=output_type is str)


def test_from_a_published_langfuse_trace(shared_data, shop):
    def get_weather(city: str) -> str:
        shop.ran.append(city)

    kit = OpenAIAgents()
    agent = kit.build([get_weather], "You are a helpful agent.", "gpt-4.1")

    assert_replays(
        shared_data / "frameworks" / "openai-agents-2025-09-30.trace.json", kit, agent, shop, "recorded", 1
    )
