"""A refund agent on the OpenAI Agents SDK.

    python refund_agent.py
    relive pin refund.recording.json --to replay
    relive run replay --agent refund_agent:agent --model recorded

Recording reaches the model through OPENAI_API_KEY and, if it is set, OPENAI_BASE_URL.
"""

from agents import Agent, Runner, function_tool, set_tracing_disabled

import relive

set_tracing_disabled(True)

ORDERS = {"1042": {"item": "hat", "total": 40}}
PROMPT = "Look the order up, then refund its total."
REQUEST = "Refund order 1042."


@function_tool
@relive.tool(writes=False)
def get_order(order_id: str) -> dict:
    """Look up an order."""
    return ORDERS[order_id]


@function_tool
@relive.tool(writes=True)
def refund(order_id: str, amount: float) -> str:
    """Pay money back."""
    ORDERS[order_id]["refunded"] = amount
    return f"Refunded {amount:g} for order {order_id}."


agent = relive.attach(Agent("clerk", instructions=PROMPT, model="gpt-4.1", tools=[get_order, refund]))

if __name__ == "__main__":
    with relive.record("refund") as session, session.turn(REQUEST) as turn:
        turn.output = Runner.run_sync(agent, REQUEST).final_output
    session.recording.to_fixture("refund.recording.json")
    print(turn.output)
