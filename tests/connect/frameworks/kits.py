"""One way to build and run the same agent in each framework."""

import asyncio
import warnings
from contextvars import copy_context
from functools import cache
from threading import Thread

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models.function import FunctionModel

PROMPT = "You are a clerk."


@cache
def _loop():
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


def wait(coroutine):
    """The SDKs share connections between runs, so all runs share one loop."""
    return copy_context().run(asyncio.run_coroutine_threadsafe, coroutine, _loop()).result(120)


class Kit:
    def runner(self, agent):
        return lambda prompt: wait(self.run(agent, prompt))

    def streamer(self, agent):
        async def joined(prompt):
            return "".join([piece async for piece in self.stream(agent, prompt)])

        return lambda prompt: wait(joined(prompt))


class OpenAIAgents(Kit):
    def build(self, functions, prompt=PROMPT, model="gpt-4o-mini", **options):
        tools = [
            agents.function_tool(each, failure_error_function=lambda _, error: repr(error))
            for each in functions
        ]
        return agents.Agent(
            options.pop("name", "clerk"), instructions=prompt, tools=tools, model=model, **options
        )

    def team(self, shop):
        clerk, billing = (
            self.build([shop.get_order]),
            self.build([shop.refund], "You refund.", name="billing"),
        )
        clerk.handoffs, billing.handoffs = [billing], [agents.handoff(clerk)]
        return clerk

    def own_model(self, name, arguments, text):
        asking = ModelStep([function_call(name, arguments, call_id="call-1")])
        return ScriptedModel([asking, ModelStep([assistant_message(text)])])

    async def run(self, agent, prompt, **options):
        return (await agents.Runner.run(agent, prompt, **options)).final_output

    async def stream(self, agent, prompt):
        async for event in agents.Runner.run_streamed(agent, prompt).stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                yield event.data.delta


class PydanticAI(Kit):
    def build(self, functions, prompt=PROMPT, model="openai-chat:gpt-4o-mini", **options):
        hooks = Hooks(tool_execute_error=lambda ctx, *, call, tool_def, args, error: repr(error))
        return pydantic_ai.Agent(
            model,
            instructions=prompt,
            tools=functions,
            capabilities=[hooks],
            defer_model_check=True,
            **options,
        )

    def own_model(self, name, arguments, text):
        parts = iter([pydantic_ai.ToolCallPart(name, arguments), pydantic_ai.TextPart(text)])
        return FunctionModel(lambda messages, info: pydantic_ai.ModelResponse([next(parts)]))

    async def run(self, agent, prompt, **options):
        return (await agent.run(prompt, **options)).output

    async def stream(self, agent, prompt):
        async with agent.run_stream(prompt) as result:
            async for piece in result.stream_text(delta=True, debounce_by=None):
                yield piece


class FakeChat(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class CreateAgent(Kit):
    def build(self, functions, prompt=PROMPT, model=None, **options):
        # Its client is made with the model, so it wants some key even where it is never used.
        return self.graph(
            model or ChatOpenAI(model="gpt-4o-mini", api_key="test"), functions, prompt, **options
        )

    def graph(self, model, tools, prompt, **options):
        catching = ToolRetryMiddleware(max_retries=0, on_failure=repr)
        return create_agent(model, tools, system_prompt=prompt, **{"middleware": [catching], **options})

    def own_model(self, name, arguments, text):
        asking = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "call-1"}])
        return FakeChat(messages=iter([asking, AIMessage(text)]))

    async def run(self, agent, prompt):
        return (await agent.ainvoke({"messages": [("user", prompt)]}))["messages"][-1].text

    async def stream(self, agent, prompt):
        async for message, _ in agent.astream({"messages": [("user", prompt)]}, stream_mode="messages"):
            if isinstance(message, AIMessageChunk):
                yield message.text


def _worded(error: Exception):
    return repr(error)


class ReactAgent(CreateAgent):
    def graph(self, model, tools, prompt):
        with warnings.catch_warnings(action="ignore"):
            return create_react_agent(model, ToolNode(tools, handle_tool_errors=_worded), prompt=prompt)


class OwnGraph(CreateAgent):
    def graph(self, model, tools, prompt):
        bound = model.bind_tools([tool(each) for each in tools])

        async def think(state):
            return {"messages": [await bound.ainvoke([("system", prompt), *state["messages"]])]}

        graph = (
            StateGraph(MessagesState).add_node(think).add_node(ToolNode(tools, handle_tool_errors=_worded))
        )
        graph.add_edge(START, "think").add_conditional_edges("think", tools_condition)
        return graph.add_edge("tools", "think").compile()


KITS = [OpenAIAgents(), PydanticAI(), CreateAgent(), ReactAgent(), OwnGraph()]
