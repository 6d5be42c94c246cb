"""The scripted model of the locker desk. It knows only what a request holds, in whatever form."""

import json
import re

from framework_tests.desk import SESSIONS
from relive.messages.asked.offers import offered_tools
from tests.support.scripted_model import calls, says

_PROMPT = re.compile("|".join(re.escape(each) for prompts in SESSIONS.values() for each in prompts))


def desk_model(factor=1):
    """It refunds `factor` times the deposit."""

    def script(messages, settings):
        text = "\n".join(str(each.get("content")) for each in messages if each["role"] != "system")
        return _written(_next_step(text, factor), json.dumps(messages), offered_tools(settings), settings)

    return script


def _next_step(text, factor):
    """A reply, or a list of calls. Only a tool's answer has the account, so it may have to look again."""
    prompts = list(_PROMPT.finditer(text))
    opening = [each for each in prompts if each[0].startswith("Close")][-1]
    lockers, prompt = re.findall(r"L\d", opening[0]), prompts[-1][0]
    digit = lockers[0][1]
    deposit, account, receipt = 5 * int(digit), f"AC{digit}01", f"RC{digit}55"
    if prompt.startswith("Which"):
        return f"It was {receipt}." if receipt in text else "I do not know."
    if receipt in text or (factor != 1 and "refund" in text.rpartition(prompt)[2]):
        return "The deposit is on its way."
    if account not in text:
        return [("find_locker", {"locker": each}) for each in lockers]
    if prompt.startswith("Close"):
        return f"Shall I pay back {deposit} dollars?"
    return [("refund", {"account": account, "amount": deposit * factor})]


def _written(step, request, offered, settings):
    """In the form that the request asks for."""
    is_reply = isinstance(step, str)
    if "<code>" in request:
        lines = (
            [f"final_answer({step!r})"] if is_reply else [f"print({name}(**{given}))" for name, given in step]
        )
        return says("\n".join(["Thought: I go on.", "<code>", *lines, "</code>"]))
    if "Action Input:" in request:
        action = (
            f"Answer: {step}" if is_reply else f"Action: {step[0][0]}\nAction Input: {json.dumps(step[0][1])}"
        )
        return says(f"Thought: I go on.\n{action}")
    if is_reply:
        for name, tool in offered.items():
            if field := next(
                (each for each in ("text", "answer") if f'"{each}": {{' in json.dumps(tool)), None
            ):
                return calls((name, {field: step}))
        return says(json.dumps({"text": step}) if '"is_done"' in json.dumps(settings) else step)
    if step[0][0] not in offered:
        name = next(each for each in offered if each.startswith(("transfer", "handoff")))
        return calls(
            (name, dict.fromkeys((offered[name].get("parameters") or {}).get("properties", ()), "billing"))
        )
    return calls(*step, text="One moment.")
