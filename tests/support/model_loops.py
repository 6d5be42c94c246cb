"""Plain tool loops on the real `openai` and `anthropic` clients, one for each way to call a model."""

import asyncio
import json

import anthropic
import openai

from tests.support.scripted_model import calls, says

SYSTEM = "You are a shop assistant.\nAlways look the order up.\nBe brief."
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOL = {"name": "get_order", "description": "Look an order up.", "parameters": SCHEMA}


def shop_model(messages):
    """Looks up each order that the user names, then repeats what it found."""
    if messages[-1]["role"] == "user":
        numbers = [word for word in messages[-1]["content"].split() if word.isdigit()]
        return calls(*[("get_order", {"order_id": number}) for number in numbers], text="Let me look, señor.")
    return says(f"This is what I found: {messages[-1]['content']}")


class Loop:
    """`style` is plain, stream, parse or beta; `sync=False` uses the async client."""

    def __init__(self, api, style="plain", sync=True, system=SYSTEM, tool=TOOL, **settings):
        self.api, self.style, self.sync, self.system, self.tool = api, style, sync, system, tool
        self.settings = {"model": "shop-1", **settings}

    def __call__(self, prompt, tools, history=()):
        messages = [*history, {"role": "user", "content": prompt}]
        while True:
            text, wanted = getattr(self, f"_{self.api}")(messages)
            if not wanted:
                return text
            results = [(id, json.dumps(tools[name](**arguments))) for id, name, arguments in wanted]
            messages += self._results(results)

    def _chat(self, messages):
        tool = {"type": "function", "function": {**self.tool, "strict": True}}
        sent = [{"role": "system", "content": self.system}, *messages]
        reply = self._ask(lambda client: client.chat.completions, messages=sent, tools=[tool])
        message = reply.choices[0].message
        messages.append(message)
        made = [(each.id, each.function.name, each.function.arguments) for each in message.tool_calls or ()]
        return message.content, [(id, name, json.loads(arguments)) for id, name, arguments in made]

    def _responses(self, messages):
        tools = [{"type": "function", **self.tool, "strict": True}]
        reply = self._ask(
            lambda client: client.responses, instructions=self.system, input=messages, tools=tools
        )
        messages += reply.output
        made = [item for item in reply.output if item.type == "function_call"]
        return reply.output_text, [(each.call_id, each.name, json.loads(each.arguments)) for each in made]

    def _messages(self, messages):
        tool = {"input_schema" if key == "parameters" else key: value for key, value in self.tool.items()}
        reply = self._ask(
            lambda client: (client.beta if self.style == "beta" else client).messages,
            system=self.system,
            messages=messages,
            tools=[tool],
            max_tokens=100,
        )
        messages.append({"role": "assistant", "content": reply.content})
        text = "".join(block.text for block in reply.content if block.type == "text")
        return text, [(each.id, each.name, each.input) for each in reply.content if each.type == "tool_use"]

    def _results(self, results):
        if self.api == "chat":
            return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]
        if self.api == "responses":
            return [{"type": "function_call_output", "call_id": id, "output": text} for id, text in results]
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in results]
        return [{"role": "user", "content": blocks}]

    def _ask(self, resource_of, **request):
        request |= self.settings
        if not self.sync:
            return asyncio.run(self._ask_async(resource_of, request))
        with self._client() as client:
            resource = resource_of(client)
            if self.style != "stream":
                return (resource.parse if self.style == "parse" else resource.create)(**request)
            with resource.stream(**request) as stream:
                return self._final(stream)

    async def _ask_async(self, resource_of, request):
        async with self._client() as client:
            if self.style != "stream":
                return await resource_of(client).create(**request)
            async with resource_of(client).stream(**request) as stream:
                return await self._final(stream)

    def _client(self):
        sdk, name = (anthropic, "Anthropic") if self.api == "messages" else (openai, "OpenAI")
        prefix = "" if self.sync else "Async"
        # Loading the certificates is most of what a client costs, and loopback needs none.
        transport = getattr(sdk, f"Default{prefix}HttpxClient")(verify=False)
        return getattr(sdk, prefix + name)(http_client=transport, _strict_response_validation=True)

    def _final(self, stream):
        name = {"chat": "completion", "responses": "response", "messages": "message"}[self.api]
        return getattr(stream, f"get_final_{name}")()
