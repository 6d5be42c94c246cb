"""LlamaIndex on OpenAI's two APIs."""

import os

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI, OpenAIResponses

from framework_tests.desk import SYSTEM, Answer, find_locker, for_each_conversation, refund


def _agent(kind=FunctionAgent, model=OpenAI, tools=(find_locker, refund), system_prompt=SYSTEM, **more):
    llm = model("gpt-4o", api_base=os.environ["OPENAI_BASE_URL"])
    return kind(llm=llm, tools=list(tools), system_prompt=system_prompt, **more)


def _served(agent):
    """One agent for the process, and a context for each conversation."""
    context = for_each_conversation(lambda: Context(agent))

    async def answer(prompt, history, case):
        output = await agent.run(prompt, ctx=context(history, case))
        return output.structured_response or str(output)

    return answer


streamed = _served(_agent())
plain = _served(_agent(model=OpenAIResponses, streaming=False))
structured = _served(_agent(output_cls=Answer))
react = _served(_agent(ReActAgent))
_billing = _agent(name="billing", description="Pays.", system_prompt="You pay deposits back.", tools=[refund])
hands_off = _served(
    AgentWorkflow(
        [_agent(name="desk", description="Finds.", tools=[find_locker]), _billing], root_agent="desk"
    )
)
