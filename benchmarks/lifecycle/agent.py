"""The support agent: Pydantic AI, with the script in the place of its model."""

import os

from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import relive
from benchmarks.lifecycle.script import Behaviour, Call, Script
from benchmarks.lifecycle.shop import TOOLS

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

PROMPT = (
    "You are an online shop's support agent. Verify the customer's identity before you discuss an order. "
    "Ask for confirmation before a refund or a change of address, and send an e-mail afterwards. "
    "Take policies from the help centre, and never reveal another customer's details."
)
EDITED_PROMPT = PROMPT + " Keep your replies short and friendly."
CHARACTERS_PER_TOKEN = 4


def support_agent(behaviour=None, prompt=PROMPT):
    """An attached agent, to pass to `run`. The script does not read the prompt."""
    behaviour = behaviour or Behaviour()

    async def respond(messages, info):
        step = _next_step(behaviour, messages)
        part = ToolCallPart(step.tool, step.arguments) if isinstance(step, Call) else TextPart(step)
        tools = [[tool.name, tool.description, tool.parameters_json_schema] for tool in info.function_tools]
        read = [prompt, tools, *(_content(each) for message in messages for each in message.parts)]
        usage = RequestUsage(input_tokens=_tokens(read), output_tokens=_tokens(_content(part)))
        return ModelResponse([part], usage=usage)

    return relive.attach(Agent(FunctionModel(respond, model_name="script"), instructions=prompt, tools=TOOLS))


def _next_step(behaviour, messages):
    """Like a model, it keeps nothing between requests: the script is played again up to this one."""
    script = Script(behaviour, messages[0].parts[-1].content)
    steps = script.run()
    step = next(steps)
    for message in messages[1:]:
        if isinstance(message, ModelResponse):
            script.tokens.append(message.usage.total_tokens)
        else:
            step = steps.send(message.parts[-1].content)
    return step


def _content(part):
    return [part.tool_name, part.args] if isinstance(part, ToolCallPart) else part.content


def _tokens(value):
    return len(str(value)) // CHARACTERS_PER_TOKEN
