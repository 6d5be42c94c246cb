"""The same agent in each framework, with further settings. As a script, it records one session of each."""

import sys

import agents
from langchain_openai import ChatOpenAI

import relive
from tests.connect.frameworks.kits import CreateAgent, OpenAIAgents, PydanticAI
from tests.connect.frameworks.shop import GET, Shop, ask, record


def openai_agents(extra_body, headers=None, **settings):
    given = agents.ModelSettings(extra_body=extra_body, extra_headers=headers, **settings)
    return OpenAIAgents(), {"model_settings": given}


def pydantic_ai(extra_body, headers=None, **settings):
    given = {"extra_body": extra_body, "extra_headers": headers or {}, **settings}
    return PydanticAI(), {"model_settings": given}


def langgraph(extra_body, headers=None, **settings):
    given = {"extra_body": extra_body, "default_headers": headers, **settings}
    return CreateAgent(), {"model": ChatOpenAI(model="gpt-4o-mini", api_key="test", **given)}


FRAMEWORKS = [openai_agents, pydantic_ai, langgraph]
USUAL = {"extra_body": {"repetition_penalty": 1.1, "top_k": 5}, "temperature": 0.5}


def runner(framework, **changes):
    kit, options = framework(**USUAL | changes)
    return kit.runner(relive.attach(kit.build(Shop().tools, **options)))


def recorded(framework, **changes):
    return record(runner(framework, **changes), ask(GET))


if __name__ == "__main__":
    for each in FRAMEWORKS:
        recorded(each).to_fixture(f"{sys.argv[1]}/{each.__name__}.recording.json")
