"""An attached agent's tool calls and answers stay with it from turn to turn."""

from itertools import repeat

import agents
import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai import ModelRequest, ModelResponse, TextPart

import relive
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI, wait
from tests.connect.frameworks.shop import GET, REFUND, STOCK, ask, clerk, either_model, record

PROMPTS = (ask([GET, STOCK]), ask(), ask(REFUND))
WHOLE = ["user", "assistant", "tool", "tool", "assistant", "user", "assistant", "user"]
AS_TEXT = ["user", "assistant", "user", "assistant", "user"]


class OpenAIChat(OpenAIAgents):
    async def turn(self, agent, prompt, earlier):
        result = await agents.Runner.run(agent, [*earlier, {"role": "user", "content": prompt}])
        return result.final_output, result.to_input_list()


class PydanticChat(PydanticAI):
    async def turn(self, agent, prompt, earlier):
        def own(each):
            text = each["content"]
            return (
                ModelRequest.user_text_prompt(text)
                if each["role"] == "user"
                else ModelResponse([TextPart(text)])
            )

        history = [own(each) if isinstance(each, dict) else each for each in earlier]
        result = await agent.run(prompt, message_history=history)
        return result.output, result.all_messages()


class GraphChat(CreateAgent):
    async def turn(self, agent, prompt, earlier):
        messages = (await agent.ainvoke({"messages": [*earlier, ("user", prompt)]}))["messages"]
        return messages[-1].text, messages


@pytest.fixture(params=[OpenAIChat(), PydanticChat(), GraphChat()], ids=lambda kit: type(kit).__name__)
def kit(request):
    return request.param


@pytest.fixture
def agent(kit, shop):
    return relive.attach(kit.build(shop.tools))


@pytest.fixture
def seen(model):
    """The messages of each request, less the system prompt."""
    requests = []
    model.script = lambda messages: requests.append(messages[1:]) or clerk(messages)
    return requests


def application(kit, agent, keeps_calls=True):
    earlier = []

    def answer(prompt):
        reply, whole = wait(kit.turn(agent, prompt, earlier))
        said = [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
        earlier[:] = whole if keeps_calls else earlier + said
        return reply

    return answer


def with_history(kit, agent):
    return lambda prompt, history: wait(kit.turn(agent, prompt, history))[0]


def alone(kit, agent):
    """As when the agent itself is given to a run, but on the loop that the SDKs' connections belong to."""
    return lambda prompt, history: wait(agent.__relive_agent__(prompt, history))


def passes(recording, agent, keys=None, **options):
    case = relive.ReplayCase.from_recording(recording, effects="same", output_exact=True, **keys or {})
    check = relive.ReplaySuite([case]).run(agent, **options).results[case.name]
    assert check.passed, check.explain()


def roles(request):
    return [each["role"] for each in request]


def contents(request):
    return [each.get("content") or None for each in request]


@pytest.mark.parametrize("way", [with_history, alone])
def test_later_turns_hold_earlier_calls_once_in_each_attempt(kit, agent, seen, way):
    recording = record(application(kit, agent), *PROMPTS)
    recorded = [contents(each) for each in seen]
    assert roles(seen[3]) == WHOLE
    seen.clear()

    passes(recording, way(kit, agent), repeat=2)
    passes(recording, way(kit, agent), model="recorded")

    assert [contents(each) for each in seen] == recorded * 2


@pytest.mark.parametrize("way", [with_history, alone])
@pytest.mark.parametrize("with_model_calls", [True, False])
def test_a_late_start_has_the_calls_of_the_skipped_turns(kit, agent, seen, way, with_model_calls):
    recording = record(application(kit, agent), *PROMPTS)
    for turn in () if with_model_calls else recording.traces:
        turn.observations = turn.tool_calls
    seen.clear()

    passes(recording, way(kit, agent), {"start_at": 2})

    answers = [each["content"] for each in seen[0] if each["role"] == "tool"]
    assert len(answers) == 2
    assert any("hat" in each for each in answers)


def test_history_that_the_application_keeps_is_not_doubled(kit, agent, seen):
    recording = record(application(kit, agent), *PROMPTS)

    passes(recording, application(kit, agent))

    assert roles(seen[-2]) == WHOLE


@either_model
def test_an_agent_that_was_recorded_with_text_alone_is_replayed_so(kit, agent, seen, mode):
    recording = record(application(kit, agent, keeps_calls=False), *PROMPTS)

    passes(recording, with_history(kit, agent), model=mode)

    assert roles(seen[-2]) == AS_TEXT
    passes(recording, alone(kit, agent), model=mode)


def test_a_window_of_the_history_gets_the_calls_of_its_own_turns(kit, agent, seen):
    recording = record(application(kit, agent), ask(GET), ask(STOCK), ask())

    passes(recording, lambda prompt, history: wait(kit.turn(agent, prompt, history[-2:]))[0])

    assert [call["function"]["name"] for each in seen[-1] for call in each.get("tool_calls", ())] == [
        "get_stock"
    ]


def test_a_summary_of_the_history_is_not_taken_for_a_history_of_text(shop):
    def build():
        model = GenericFakeChatModel(messages=repeat(f"The user said {PROMPTS[0]}"))
        summary = SummarizationMiddleware(model, trigger=("messages", 6), keep=("messages", 2))
        return relive.attach(kit.build(shop.tools, middleware=[summary]))

    kit = GraphChat()
    recording = record(application(kit, build()), *PROMPTS[:2])

    assert "summary" in recording.generations()[-1].input[-3]["content"]
    passes(recording, alone(kit, build()), model="recorded")


def test_a_graph_that_runs_alone_leaves_its_checkpointer_untouched(shop, seen):
    kit, saver = GraphChat(), InMemorySaver()
    recording = record(application(kit, relive.attach(kit.build(shop.tools))), *PROMPTS)

    passes(recording, alone(kit, relive.attach(kit.build(shop.tools, checkpointer=saver))), repeat=2)

    assert roles(seen[-2]) == WHOLE
    assert list(saver.list(None)) == []
