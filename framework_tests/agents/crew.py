"""CrewAI on OpenAI."""

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

from framework_tests.desk import SYSTEM, Answer, find_locker, refund


def _agent(**model):
    tools = [tool(find_locker), tool(refund)]
    return Agent(role="Clerk", goal="Help.", backstory=SYSTEM, tools=tools, llm=LLM("gpt-4o", **model))


def _crew(agent, **task):
    task = Task(description="{history}\n{prompt}", expected_output="A reply.", agent=agent, **task)
    return Crew(agents=[agent], tasks=[task])


def _inputs(prompt, history):
    return {"prompt": prompt, "history": "\n".join(each["content"] for each in history)}


_only = _crew(_agent())


def shared(prompt, history, case):
    return _only.kickoff(_inputs(prompt, history)).raw


def structured(prompt, history, case):
    return _crew(_agent(), output_pydantic=Answer).kickoff(_inputs(prompt, history)).pydantic


async def streamed(prompt, history, case):
    return (await _agent(stream=True).kickoff_async([*history, {"role": "user", "content": prompt}])).raw
