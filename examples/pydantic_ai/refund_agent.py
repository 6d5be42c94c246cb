"""A refund agent on Pydantic AI.

    python refund_agent.py
    relive pin refund.recording.json --to replay
    relive run replay --agent refund_agent:agent --model recorded

Recording reaches the model through OPENAI_API_KEY and, if it is set, OPENAI_BASE_URL.
"""

import os

from pydantic_ai import Agent

import relive

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

ORDERS = {"1042": {"item": "hat", "total": 40}}
PROMPT = "Look the order up, then refund its total."
REQUEST = "Refund order 1042."


@relive.tool(writes=False)
def get_order(order_id: str) -> dict:
    """Look up an order."""
    return ORDERS[order_id]


@relive.tool(writes=True)
def refund(order_id: str, amount: float) -> str:
    """Pay money back."""
    ORDERS[order_id]["refunded"] = amount
    return f"Refunded {amount:g} for order {order_id}."


# With the check deferred, a recorded model needs no key.
agent = relive.attach(
    Agent("openai:gpt-4.1", instructions=PROMPT, tools=[get_order, refund], defer_model_check=True)
)

if __name__ == "__main__":
    with relive.record("refund") as session, session.turn(REQUEST) as turn:
        turn.output = agent.run_sync(REQUEST).output
    session.recording.to_fixture("refund.recording.json")
    print(turn.output)
