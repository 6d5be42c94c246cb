"""A tool loop with no Relive code, on each provider's SDK and on each HTTP client.

As `python -m tests.support.bare_agents CLIENT [stream]`, it answers turns as JSON lines. Each SDK is imported
when it is used, so that such a process starts soon.
"""

import asyncio
import json
import os
import sys
import urllib.request

from tests.support.scripted_model import calls, says

SYSTEM = "You run a locker desk."
SCHEMAS = {
    "find_locker": {"type": "object", "properties": {"locker": {"type": "string"}}},
    "refund": {"type": "object", "properties": {"locker": {"type": "string"}, "amount": {"type": "number"}}},
}
FUNCTIONS = [{"name": name, "description": name, "parameters": schema} for name, schema in SCHEMAS.items()]


def desk_model(amount=40):
    """Looks the locker up, and refunds on a yes. It can do the latter only if it still has the look-up."""

    def script(messages):
        last, seen = messages[-1], json.dumps([each for each in messages if each["role"] == "tool"])
        if last["role"] == "tool":
            return says("Refunded." if "R9" in seen else "Shall I refund the deposit?")
        if last["content"] != "Yes":
            return calls(("find_locker", {"locker": "L7"}), text="One moment.")
        return calls(("refund", {"locker": "L7", "amount": amount})) if "deposit" in seen else says("Which?")

    return script


class BareAgent:
    """It keeps its own conversation, tool calls included, and `ran` lists the tools that really ran."""

    def __init__(self, client, stream=False):
        self.client, self.stream, self.ran, self.items = client, stream, [], []
        self.tools = {"find_locker": self.find_locker, "refund": self.refund}

    def find_locker(self, locker):
        self.ran.append("find_locker")
        return {"locker": locker, "deposit": 40}

    def refund(self, locker, amount):
        self.ran.append("refund")
        return {"refund": "R9"}

    def __call__(self, prompt, history):
        self.items = self.items if history else []
        step = getattr(self, f"_{self.client}")
        self.items.append(self._said(prompt))
        while (text := step()) is None:
            pass
        return text

    def _said(self, prompt):
        if self.client.startswith("gemini"):
            return {"role": "user", "parts": [{"text": prompt}]}
        return {"role": "user", "content": [{"text": prompt}] if self.client == "bedrock" else prompt}

    def _chat_body(self):
        tools = [{"type": "function", "function": each} for each in FUNCTIONS]
        return {
            "model": "m-1",
            "messages": [{"role": "system", "content": SYSTEM}, *self.items],
            "tools": tools,
        }

    def _chat_reply(self, message):
        self.items.append(message)
        for call in message.get("tool_calls") or ():
            answer = self.tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            self.items.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(answer)})
        return None if message.get("tool_calls") else message["content"]

    def _chat(self):
        import openai.lib.streaming.chat

        with openai.OpenAI() as client:
            if not self.stream:
                reply = client.chat.completions.create(**self._chat_body())
            else:
                state = openai.lib.streaming.chat.ChatCompletionStreamState()
                for chunk in client.chat.completions.create(**self._chat_body(), stream=True):
                    state.handle_chunk(chunk)
                reply = state.current_completion_snapshot
        return self._chat_reply(reply.choices[0].message.model_dump(exclude_none=True))

    def _requests(self):
        import requests

        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        response = requests.post(url, json=self._chat_body(), stream=self.stream)
        return self._chat_reply(json.loads(b"".join(response.iter_content(64)))["choices"][0]["message"])

    def _urllib(self):
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urllib.request.urlopen(url, json.dumps(self._chat_body()).encode()) as response:
            content = b"".join(response) if self.stream else response.read()
        return self._chat_reply(json.loads(content)["choices"][0]["message"])

    def _aiohttp(self):
        import aiohttp

        async def post():
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            async with (
                aiohttp.ClientSession() as session,
                session.post(url, json=self._chat_body()) as response,
            ):
                if self.stream:
                    return json.loads(b"".join([chunk async for chunk in response.content.iter_any()]))
                return await response.json()

        return self._chat_reply(asyncio.run(post())["choices"][0]["message"])

    def _responses(self):
        import openai

        tools = [{"type": "function", **each} for each in FUNCTIONS]
        request = {"model": "m-1", "instructions": SYSTEM, "input": self.items, "tools": tools}
        with openai.OpenAI() as client:
            reply = client.responses.create(**request, stream=self.stream)
            reply = list(reply)[-1].response if self.stream else reply
        self.items += reply.output
        wanted = [each for each in reply.output if each.type == "function_call"]
        for call in wanted:
            answer = json.dumps(self.tools[call.name](**json.loads(call.arguments)))
            self.items.append({"type": "function_call_output", "call_id": call.call_id, "output": answer})
        return None if wanted else reply.output_text

    def _anthropic(self):
        import anthropic

        tools = [{"name": name, "input_schema": schema} for name, schema in SCHEMAS.items()]
        request = {"model": "m-1", "max_tokens": 99, "system": SYSTEM, "messages": self.items, "tools": tools}
        with anthropic.Anthropic() as client:
            if self.stream:
                with client.messages.stream(**request) as events:
                    reply = events.get_final_message()
            else:
                reply = client.messages.create(**request)
        self.items.append({"role": "assistant", "content": reply.content})
        answers = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": json.dumps(self.tools[call.name](**call.input)),
            }
            for call in reply.content
            if call.type == "tool_use"
        ]
        self.items += [{"role": "user", "content": answers}] if answers else []
        return None if answers else reply.content[0].text

    def _gemini_request(self):
        config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": FUNCTIONS}]}
        return {"model": "gemini-x", "contents": self.items, "config": config}

    def _gemini(self):
        from google import genai

        with genai.Client() as client:
            if self.stream:
                return self._gemini_reply(
                    list(client.models.generate_content_stream(**self._gemini_request()))
                )
            return self._gemini_reply([client.models.generate_content(**self._gemini_request())])

    def _gemini_async(self):
        from google import genai

        async def ask():
            async with genai.Client().aio as client:
                if self.stream:
                    return [
                        each
                        async for each in await client.models.generate_content_stream(
                            **self._gemini_request()
                        )
                    ]
                return [await client.models.generate_content(**self._gemini_request())]

        return self._gemini_reply(asyncio.run(ask()))

    def _gemini_reply(self, chunks):
        from google import genai

        parts = [part for chunk in chunks for part in chunk.parts or ()]
        self.items.append(genai.types.Content(role="model", parts=parts))
        answers = [
            {
                "function_response": {
                    "name": call.name,
                    "id": call.id,
                    "response": self.tools[call.name](**call.args),
                }
            }
            for part in parts
            if (call := part.function_call)
        ]
        self.items += [{"role": "user", "parts": answers}] if answers else []
        return None if answers else "".join(part.text or "" for part in parts)

    def _bedrock(self):
        import boto3

        tools = [
            {"toolSpec": {"name": name, "inputSchema": {"json": each}}} for name, each in SCHEMAS.items()
        ]
        request = {"modelId": "vendor.m-1:0", "system": [{"text": SYSTEM}], "toolConfig": {"tools": tools}}
        client = boto3.client("bedrock-runtime")
        if self.stream:
            blocks = _joined_blocks(client.converse_stream(messages=self.items, **request)["stream"])
        else:
            blocks = client.converse(messages=self.items, **request)["output"]["message"]["content"]
        self.items.append({"role": "assistant", "content": blocks})
        answers = [
            {
                "toolResult": {
                    "toolUseId": call["toolUseId"],
                    "content": [{"json": self.tools[call["name"]](**call["input"])}],
                }
            }
            for block in blocks
            if (call := block.get("toolUse"))
        ]
        self.items += [{"role": "user", "content": answers}] if answers else []
        return None if answers else blocks[0]["text"]


def _joined_blocks(events):
    starts, texts = {}, {}
    for event in events:
        if start := event.get("contentBlockStart"):
            starts[start["contentBlockIndex"]] = start["start"]["toolUse"]
        elif piece := event.get("contentBlockDelta"):
            delta, index = piece["delta"], piece["contentBlockIndex"]
            texts[index] = texts.get(index, "") + (
                delta["toolUse"]["input"] if index in starts else delta["text"]
            )
    return [
        {"toolUse": {**starts[index], "input": json.loads(text)}} if index in starts else {"text": text}
        for index, text in texts.items()
    ]


if __name__ == "__main__":
    agent = BareAgent(sys.argv[1], stream="stream" in sys.argv)
    for turn in map(json.loads, sys.stdin):
        output = agent(turn["prompt"], turn["history"])
        print(json.dumps({"output": f"{output} Ran {len(agent.ran)}."}), flush=True)
