"""Runs the kits' agents under OpenInference and writes their spans: `FOLDER PROMPT HANDOFF_PROMPT`."""

import sys
from pathlib import Path

from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents
from tests.connect.frameworks.shop import Shop, Spans

folder, prompt, handoff_prompt = sys.argv[1:]
spans, shop = Spans(), Shop()
# This takes the place of the SDK's own exporter.
OpenAIAgentsInstrumentor().instrument(tracer_provider=spans.provider, exclusive_processor=True)
LangChainInstrumentor().instrument(tracer_provider=spans.provider)

for name, kit, agent, message in [
    ("OpenAIAgents", OpenAIAgents(), OpenAIAgents().build(shop.tools), prompt),
    ("CreateAgent", CreateAgent(), CreateAgent().build(shop.tools), prompt),
    ("team", OpenAIAgents(), OpenAIAgents().team(shop), handoff_prompt),
]:
    kit.runner(agent)(message)
    spans.write(Path(folder, f"{name}.pb"))
