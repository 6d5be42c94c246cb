"""A tool that the model calls in its text cannot be answered at the model, so it must have a stub."""

import pytest

import relive
from relive.capture.model_calls import begin_model_call
from tests.support.scripted_model import says

TOOLS = "You have these tools: cash_out(locker), lookup. Say Action: and Action Input:, or reply in JSON."
CODE = "\n".join(f"def {name}(x): ..." for name in ("cash_out", "peek", "pay_in_cents", "finish"))
REACT = 'Thought: I pay.\nAction: cash_out\nAction Input: {"locker": "L7"}'


def ask(reply, system, *texts):
    """A model call with a given reply. The texts are the user's and the model's in turn."""
    said = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    begin_model_call("m-1", [{"role": "system", "content": system}, *said], {}).finish(says(reply))
    return reply


def loop(system, reply, told, run=lambda: None, last="Done."):
    def agent(prompt):
        ask(reply, system, prompt)
        run()
        ask(last, system, prompt, reply, told)
        return "Done."

    return agent


def chain(first, reply, second, told):
    return lambda prompt: ask(reply, first, prompt) and ask("Done.", second, told)


def recorded(agent):
    with relive.record("text") as session, session.turn("Close L7") as turn:
        turn.output = agent("Close L7")
    return session.recording


def verdict(recording, agent, **keys):
    check = relive.ReplayCase.from_recording(recording, **keys).run(agent)
    return check.status, *((each.code, each.tool) for each in check.findings)


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        (loop(TOOLS, REACT, "Observation: ok"), "cash_out"),
        (loop(TOOLS, "Action: cash_out\nAction Input: L7", "Observation: paid"), "cash_out"),
        (loop(TOOLS, "Action: lookup: L7\nPAUSE", "Observation: It is empty."), "lookup"),
        (loop(TOOLS, "ACTION: cash_out L7", "paid"), "cash_out"),
        (loop(TOOLS, "I will look. lookup[L7]", "It is empty."), "lookup"),
        (loop(TOOLS, 'CALL cash_out {"locker": "L7"}', "Paid."), "cash_out"),
        (loop(TOOLS, '```json\n{"tool": "cash_out", "args": {"locker": "L7"}}\n```', "Paid."), "cash_out"),
        (loop(TOOLS, '{"action": "cash_out", "locker": "L7"}', "Result: paid"), "cash_out"),
        (loop(TOOLS, "<cash_out>\n<locker>L7</locker>\n</cash_out>", "Paid."), "cash_out"),
        (loop(TOOLS, '[[ ## tool ## ]]\ncash_out\n\n[[ ## args ## ]]\n{"locker": "L7"}', "ok"), "cash_out"),
        (loop("Use the shell.", "I look.\n```bash\nrm L7\n```", "<returncode>0</returncode>"), "bash"),
        (loop("Write SQL.", "DELETE FROM lockers WHERE id = 7", "[(1,)]"), "DELETE"),
        (loop(CODE, "<code>\nprint(cash_out('L7'))\n</code>", "None", last="finish('Done.')"), "cash_out"),
        (lambda prompt: ask("paid = cash_out('L7')\nfinish(paid)", CODE, prompt) and "Done.", "cash_out"),
        (lambda prompt: ask("finish(cash_out('L7'))", CODE, prompt) and "Done.", "cash_out"),
        (chain(TOOLS, '{"tool": "cash_out", "args": {}}', "Sum up.", "It gave the receipt R9."), "cash_out"),
    ],
)
def test_a_call_in_text_with_no_stub_is_drift(agent, name):
    recording = recorded(agent)
    assert f"seems to call {name} in its text" in recording.warnings[0]
    assert verdict(recording, agent) == ("DRIFT", ("needs_stub", name))
    assert verdict(recording, agent, steering=[name]) == ("PASS",)


@pytest.mark.parametrize(
    "agent",
    [
        chain("Outline it.", "1. Lockers\n2. Keys", "Write it up.", "In 50 words: 1. Lockers\n2. Keys"),
        chain("Say safe or unsafe.", "safe", "You run a desk.", "Close L7"),
        chain('Give {"safe": true}.', '{"safe": true, "why": "a locker"}', "You run a desk.", "Close L7"),
        chain(
            "Say billing or keys.", "billing", "Say billing or keys.", 'Reply as {"text": "..."} for billing'
        ),
        chain(
            "Find the intent: close.", '{"intent": "close", "slots": {"id": "L7"}}', "Reply.", "Use 2 lines."
        ),
        loop(
            "You write letters.", "Subject: Lockers\nDear Ann, it is closed.", "Now shorten it to 50 words."
        ),
        loop("You write letters.", "It is closed.", 'Now give it as {"text": "..."}'),
        loop("Say billing or keys.", "Category: billing", "Now write the reply."),
        loop("You write Python.", "```python\nprint(len(x))\n```", "Now add tests."),
        loop("You write poems.", "lockers in a row\nkeys", "now make it rhyme"),
        loop(CODE, "<code>\nprint(1 + 1)\n</code>", "Observation: 2", last="finish(2)"),
        lambda prompt: ask("Try:\npeek('L7')\ncash_out('L7')", CODE, prompt),
    ],
)
def test_a_chain_of_prompts_or_a_guardrail_stays_green(agent):
    recording = recorded(agent)
    assert (recording.warnings, verdict(recording, agent)) == ([], ("PASS",))


def test_a_stub_accounts_for_its_own_call_only():
    peek, pay = (relive.tool(lambda locker: "ok", name=name) for name in ("peek", "pay_in_cents"))
    for agent in (
        loop(TOOLS, REACT, "Observation: ok", lambda: pay("L7")),
        loop(CODE, "print(peek('L7'))", "ok", lambda: peek("L7")),
        loop(CODE, "if not peek('L7'):\n    pay_in_cents('L7')", "ok", lambda: peek("L7")),
    ):
        assert verdict(recorded(agent), agent) == ("PASS",)
    both = loop(CODE, "print(peek('L7'), cash_out('L7'))", "ok", lambda: peek("L7"))
    assert verdict(recorded(both), both) == ("DRIFT", ("needs_stub", "cash_out"))


def test_a_call_in_text_that_the_recording_lacks_is_drift():
    recording = recorded(lambda prompt: ask("Done.", TOOLS, prompt))
    assert verdict(recording, loop(TOOLS, REACT, "Observation: ok")) == ("DRIFT", ("needs_stub", "cash_out"))
