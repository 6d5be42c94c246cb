"""smolagents, which shows the model its calls as text. So its tools are decorated."""

from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

import relive
from framework_tests import desk


@tool
@relive.tool
def find_locker(locker: str) -> dict:
    """Find a locker's deposit.

    Args:
        locker: The locker's number.
    """
    return desk.find_locker(locker)


@tool
@relive.tool
def refund(account: str, amount: int) -> dict:
    """Pay a deposit back.

    Args:
        account: The account to pay to.
        amount: The amount in dollars.
    """
    return desk.refund(account, amount)


def _served(kind, tools=(find_locker, refund), **more):
    agent = desk.for_each_conversation(
        lambda: kind(list(tools), OpenAIServerModel("gpt-4o"), verbosity_level=-1, max_steps=4, **more)
    )
    return lambda prompt, history, case: str(agent(history, case).run(prompt, reset=False))


calling = _served(ToolCallingAgent)
streamed = _served(ToolCallingAgent, stream_outputs=True)
code = _served(CodeAgent)
bare_code = _served(CodeAgent, [tool(desk.find_locker), tool(desk.refund)])
