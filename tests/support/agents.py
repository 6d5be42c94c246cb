from contextlib import suppress


def repeating(change=lambda name, arguments: [(name, arguments)]):
    """An agent that repeats the recorded model's decisions, swallowing every error.

    `change` maps each recorded call to the calls that are made in its place.
    """

    def agent(prompt, tools, history, case):
        turn = case.recording().turn(sum(message["role"] == "user" for message in history))
        for call in turn.tool_calls:
            for name, arguments in change(call.name, dict(call.input or {})):
                with suppress(Exception):
                    tools[name](arguments)
        return turn.output

    return agent


def doing(*turns):
    """An agent. Each turn is (calls, reply)."""
    waiting = iter(turns)

    def agent(prompt, tools):
        calls, reply = next(waiting)
        for each in calls:
            tools[each.name](each.input)
        return reply

    return agent
