"""Google ADK on Gemini."""

from uuid import uuid4

from google.adk.agents import Agent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.runners import InMemoryRunner
from google.genai import types

from framework_tests.desk import SYSTEM, Answer, find_locker, for_each_conversation, refund


def _agent(name="desk", instruction=SYSTEM, tools=(find_locker, refund), **more):
    return Agent(
        name=name, model="gemini-3-flash-preview", instruction=instruction, tools=list(tools), **more
    )


def _runner(agent):
    runner = InMemoryRunner(agent)
    runner.auto_create_session = True
    return runner


def _message(prompt):
    return {"user_id": "ann", "new_message": types.Content(role="user", parts=[types.Part(text=prompt)])}


def _served(agent, **config):
    """One runner for the process, and a session for each conversation."""
    runner, session = _runner(agent), for_each_conversation(lambda: uuid4().hex)

    async def answer(prompt, history, case):
        events = runner.run_async(
            session_id=session(history, case), run_config=RunConfig(**config), **_message(prompt)
        )
        return [event async for event in events][-1].content.parts[0].text

    return answer


streamed = _served(_agent(), streaming_mode=StreamingMode.SSE)
structured = _served(_agent(output_schema=Answer))
hands_off = _served(
    _agent(tools=[find_locker], sub_agents=[_agent("billing", "You pay deposits back.", [refund])])
)
_own_runner = for_each_conversation(lambda: _runner(_agent()))


def plain(prompt, history, case):
    """`run` starts a thread with an event loop."""
    return (
        list(_own_runner(history, case).run(session_id="talk", **_message(prompt)))[-1].content.parts[0].text
    )
