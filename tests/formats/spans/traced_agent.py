"""An agent under real instrumentation. Run as: traced_agent.py INSTRUMENTATION URL"""

import json
import sys

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

QUESTION = "Is oak in stock?"
SCHEMA = {"type": "object", "properties": {"wood": {"type": "string"}}}


def stock(wood: str) -> dict:
    """Count the planks."""
    return {"planks": 4}


def converse(question, client, tool):
    messages = [{"role": "user", "content": question}]
    tools = [{"type": "function", "function": {"name": "stock", "parameters": SCHEMA}}]
    while True:
        reply = (
            client.chat.completions.create(model="scripted", messages=messages, tools=tools)
            .choices[0]
            .message
        )
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            answer = tool(json.loads(call.function.arguments)["wood"])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(answer)})


def exporting_to(url):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    return provider


def openinference(url):
    from openai import OpenAI
    from openinference.instrumentation import OITracer, TraceConfig, using_session
    from openinference.instrumentation.openai import OpenAIInstrumentor

    provider = exporting_to(url)
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    tracer = OITracer(provider.get_tracer("shop"), TraceConfig())

    @tracer.agent
    def agent(question):
        return converse(question, OpenAI(base_url=url, api_key="none"), tracer.tool(stock))

    with using_session("s"):
        agent(QUESTION)


def langfuse(url):
    from langfuse import Langfuse, observe, propagate_attributes
    from langfuse.openai import OpenAI

    client = Langfuse(public_key="pk", secret_key="sk", base_url=url)

    @observe
    def agent(question):
        with propagate_attributes(session_id="s"):
            return converse(question, OpenAI(base_url=url, api_key="none"), observe(as_type="tool")(stock))

    agent(QUESTION)
    client.shutdown()


def pydantic_ai(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all(InstrumentationSettings(tracer_provider=exporting_to(url)))
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=url, api_key="none"))
    Agent(model, tools=[stock]).run_sync(QUESTION, conversation_id="s")


if __name__ == "__main__":
    {run.__name__: run for run in (openinference, langfuse, pydantic_ai)}[sys.argv[1]](sys.argv[2])
