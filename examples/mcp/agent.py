"""An agent whose tools come from the MCP server that its arguments start. It knows nothing of Relive.

    python agent.py relive mcp record -o refund.recording.json -- python shop_server.py
    relive pin refund.recording.json --to replay
    python agent.py relive mcp replay replay/refund.recording.json --json verdict.json

The model is reached through OPENAI_API_KEY and, if it is set, OPENAI_BASE_URL.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from openai import AsyncOpenAI


async def agent(prompt: str, command: list[str]) -> str:
    server = StdioServerParameters(command=command[0], args=command[1:])
    async with Client(server) as shop, AsyncOpenAI() as model:
        tools = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.input_schema,
                },
            }
            for tool in (await shop.list_tools()).tools
        ]
        messages = [{"role": "user", "content": prompt}]
        while True:
            response = await model.chat.completions.create(model="gpt-4.1", messages=messages, tools=tools)
            reply = response.choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls:
                result = await shop.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})


if __name__ == "__main__":
    print(asyncio.run(agent("Refund order 1042.", sys.argv[1:])))
