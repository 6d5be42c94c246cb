"""Strands on Bedrock."""

from strands import Agent, tool
from strands.models import BedrockModel

from framework_tests.desk import SYSTEM, Answer, find_locker, for_each_conversation, refund


def _agent(**model):
    tools = [tool(find_locker), tool(refund)]
    return Agent(BedrockModel(**model), system_prompt=SYSTEM, tools=tools, callback_handler=None)


_streaming = for_each_conversation(_agent)
_plain = for_each_conversation(lambda: _agent(streaming=False))
_only = _agent()


async def streamed(prompt, history, case):
    return str(await _streaming(history, case).invoke_async(prompt))


def structured(prompt, history, case):
    return _plain(history, case)(prompt, structured_output_model=Answer).structured_output


def shared(prompt, history, case):
    if not history:
        _only.messages.clear()
    return str(_only(prompt))
