"""A refund agent on LangGraph.

    python refund_agent.py
    relive pin refund.recording.json --to replay
    relive run replay --agent refund_agent:agent --model recorded

Recording reaches the model through OPENAI_API_KEY and, if it is set, OPENAI_BASE_URL.
"""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import relive

os.environ["LANGSMITH_TRACING"] = "false"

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


# ChatOpenAI wants some key when it is made, even where a recorded model stands in for it.
model = ChatOpenAI(model="gpt-4.1", api_key=os.environ.get("OPENAI_API_KEY", "unused"))
agent = relive.attach(create_agent(model, [get_order, refund], system_prompt=PROMPT))

if __name__ == "__main__":
    with relive.record("refund") as session, session.turn(REQUEST) as turn:
        turn.output = agent.invoke({"messages": [("user", REQUEST)]})["messages"][-1].text
    session.recording.to_fixture("refund.recording.json")
    print(turn.output)
