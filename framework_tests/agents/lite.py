"""A loop on LiteLLM, which has its own HTTP code for each provider."""

import json
import os

import litellm
from pydantic import TypeAdapter

from framework_tests.desk import SYSTEM, find_locker, for_each_conversation, refund

_FUNCTIONS = {"find_locker": find_locker, "refund": refund}
_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": TypeAdapter(each).json_schema()}}
    for name, each in _FUNCTIONS.items()
]
_messages = for_each_conversation(lambda: [{"role": "system", "content": SYSTEM}])


def _has_ended(messages, response):
    messages.append(reply := response.choices[0].message)
    for call in reply.tool_calls or ():
        answer = _FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(answer)})
    return not reply.tool_calls


def _plain(model, **settings):
    def answer(prompt, history, case):
        (messages := _messages(history, case)).append({"role": "user", "content": prompt})
        while not _has_ended(messages, litellm.completion(model, messages, tools=_TOOLS, **settings)):
            pass
        return messages[-1].content

    return answer


def _streamed(model, **settings):
    async def answer(prompt, history, case):
        (messages := _messages(history, case)).append({"role": "user", "content": prompt})
        while True:
            stream = await litellm.acompletion(model, messages, tools=_TOOLS, stream=True, **settings)
            if _has_ended(messages, litellm.stream_chunk_builder([chunk async for chunk in stream])):
                return messages[-1].content

    return answer


_BEDROCK_URL = os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"]
openai = _plain("gpt-4o")
anthropic = _streamed("anthropic/claude-sonnet-4-5", thinking={"type": "enabled", "budget_tokens": 1024})
gemini = _streamed("gemini/gemini-3-flash-preview", api_base=os.environ["GOOGLE_GEMINI_BASE_URL"])
bedrock = _streamed("bedrock/converse/amazon.nova-pro-v1:0", aws_bedrock_runtime_endpoint=_BEDROCK_URL)
