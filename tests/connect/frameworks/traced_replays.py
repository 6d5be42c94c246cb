"""Replays an agent of each framework with its tracing on. The first argument is where the traces go.

The tracers are global, and some send at exit, so this needs a process of its own.
"""

import os
import sys

import agents
import langsmith
from langchain_core.tracers.langchain import wait_for_all_tracers
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, InstrumentationSettings

import relive
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI
from tests.support.scripted_model import ScriptedModel, calls, says

url = sys.argv[1]
os.environ.pop("OPENAI_AGENTS_DISABLE_TRACING")
os.environ.update(
    LANGSMITH_TRACING="true",
    LANGSMITH_ENDPOINT=url,
    LANGSMITH_API_KEY="test",
    OTEL_EXPORTER_OTLP_ENDPOINT=url,
)
agents.tracing.processors.default_exporter().endpoint = f"{url}/agents"
spans, logs, kept = TracerProvider(), LoggerProvider(), InMemorySpanExporter()
for processor in (SimpleSpanProcessor, BatchSpanProcessor):
    spans.add_span_processor(processor(OTLPSpanExporter()))
spans.add_span_processor(BatchSpanProcessor(kept))
for processor in (SimpleLogRecordProcessor, BatchLogRecordProcessor):
    logs.add_log_record_processor(processor(OTLPLogExporter()))
metrics = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())])
Agent.instrument_all(InstrumentationSettings(tracer_provider=spans, meter_provider=metrics))


def get_order(order_id: str) -> str:
    """Look up an order."""
    logs.get_logger("shop").emit(body="replayed")
    return "shipped"


def script(messages):
    return says("Shipped.") if messages[-1]["role"] == "tool" else calls(("get_order", {"order_id": "1"}))


recording = relive.Recording("s", traces=[relive.Turn("t0", input="replayed", output="Shipped.")])
case = relive.ReplayCase.from_recording(recording)
with ScriptedModel(script) as model:
    os.environ.update(model.env)
    for kit in (OpenAIAgents(), PydanticAI(), CreateAgent()):
        agent = relive.attach(kit.build([get_order]))
        check = case.run(agent, local={"get_order": get_order})
        assert (check.status, check.output) == ("PASS", "Shipped."), check.explain()
        assert "refused_connection" not in {each.code for each in case.run(agent, model="recorded").findings}
spans.force_flush()
assert kept.get_finished_spans()


def flush():
    agents.flush_traces()
    return "Shipped."


del os.environ["OPENAI_API_KEY"]
agents.set_tracing_export_api_key(None)
with agents.trace("before a recorded run"):
    case.run(lambda prompt: flush(), model="recorded")

os.environ["OPENAI_API_KEY"] = "real"
with agents.trace("live"), spans.get_tracer("shop").start_as_current_span("live"), langsmith.trace("live"):
    pass
wait_for_all_tracers()
