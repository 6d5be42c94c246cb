"""What a scripted model reads from a request."""

import json

from relive.data.text import user_text


class Chat:
    def __init__(self, messages):
        self.system = " ".join(
            str(each["content"]) for each in messages if each["role"] in ("system", "developer")
        )
        self.message = next(user_text([each]) for each in messages if each["role"] == "user")
        self.called = [call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()]
        self.arguments = [
            call["function"]["arguments"] for each in messages for call in each.get("tool_calls") or ()
        ]
        self.answers = [each["content"] for each in messages if each["role"] == "tool"]

    def answer_of(self, tool):
        text = dict(zip(self.called, self.answers, strict=True))[tool]
        return json.loads(text)
