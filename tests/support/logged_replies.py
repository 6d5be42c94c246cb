"""A script for `ScriptedModel` that says what the model of one chat log said."""

from tests.support.scripted_model import says


def logged_replies(log):
    """It goes by the place in the conversation, so it plays on after a changed call."""
    turns = []
    for message in log["messages"]:
        if message["role"] == "user":
            turns.append([])
        elif message["role"] == "assistant" and turns:
            turns[-1].append(message)

    def script(messages):
        roles = [each["role"] for each in messages]
        replies = turns[roles.count("user") - 1]
        done = roles[::-1][: roles[::-1].index("user")].count("assistant")
        return replies[done] if done < len(replies) else says("")

    return script
