"""An attached agent gets the same reply objects from the recorded model as from its provider."""

import agents
import openai
import pytest
from langchain_openai import ChatOpenAI

import relive
from relive.messages.apis.api import ModelReply
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI, wait
from tests.connect.frameworks.shop import GET, ask, clerk, record, replay
from tests.support.scripted_model import USAGE

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Pondering."}]}


def thoughtful(messages):
    reply = clerk(messages)
    said = {"relive.item": 0} | ({} if reply.get("tool_calls") else {"phase": "final_answer"})
    thought = THOUGHT | {"id": f"rs_{len(messages)}"}
    native = {"output": [thought, said], "usage": {"input_tokens_details": {"cached_tokens": 7}}}
    return ModelReply(reply, USAGE, native)


async def openai_agents(shop, prompt, stream):
    agent = relive.attach(OpenAIAgents().build(shop.tools))
    result = agents.Runner.run_streamed(agent, prompt) if stream else await agents.Runner.run(agent, prompt)
    if stream:
        assert [event async for event in result.stream_events()]
    return [(each.response_id, each.usage, each.to_input_items()) for each in result.raw_responses]


async def pydantic_ai(shop, prompt, stream):
    async def read(ctx, events):
        async for _ in events:
            pass

    agent = relive.attach(PydanticAI().build(shop.tools, model="openai-responses:gpt-6.1-sol"))
    result = await agent.run(prompt, event_stream_handler=read if stream else None)
    replies = [each for each in result.all_messages() if each.kind == "response"]
    return [(each.parts, each.usage, each.provider_response_id, each.finish_reason) for each in replies]


async def langgraph(shop, prompt, stream):
    model = ChatOpenAI(model="gpt-6.1-sol", api_key="test", use_responses_api=True, streaming=stream)
    state = await relive.attach(CreateAgent().build(shop.tools, model=model)).ainvoke(
        {"messages": [("user", prompt)]}
    )
    return [each.model_dump() for each in state["messages"] if each.type == "ai"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("framework", [openai_agents, pydantic_ai, langgraph])
def test_reasoning_ids_phase_and_cached_tokens_come_back(framework, stream, shop, model, tmp_path):
    model.script, got = thoughtful, []

    def run(prompt):
        got.append(wait(framework(shop, prompt, stream)))
        return "Done."

    recording = relive.load_fixture(record(run, ask(GET)).to_fixture(tmp_path / "a.json"))
    check = replay(recording, run, model="recorded")

    assert check.passed, check.explain()
    assert got[1] == got[0]
    assert "Pondering." in str(got[1])


@pytest.mark.parametrize("way", ["runner", "streamer"])
def test_the_agents_sdk_replays_a_chat_completions_model(way, shop):
    chat = agents.OpenAIChatCompletionsModel("m", openai.AsyncOpenAI())
    run = getattr(OpenAIAgents(), way)(relive.attach(OpenAIAgents().build(shop.tools, model=chat)))

    check = replay(record(run, ask(GET, GET)), run, model="recorded")

    assert check.passed, check.explain()


def test_a_call_goes_to_its_own_namespace(model):
    def purge(folder: str) -> str:
        return "gone"

    tools = [
        tool
        for name in ("mail", "files")
        for tool in agents.tool_namespace(name=name, description=name, tools=[agents.function_tool(purge)])
    ]

    def in_mail(messages):
        reply = clerk(messages)
        for call in reply.get("tool_calls", ()):
            call["namespace"] = "mail"
        return reply

    model.script = in_mail
    run = OpenAIAgents().runner(relive.attach(agents.Agent("desk", tools=tools)))
    recording = record(run, ask(("purge", {"folder": "old"})))

    assert [call.name for call in recording.tool_calls()] == ["mail.purge"]
    assert replay(recording, run, model="recorded").passed
