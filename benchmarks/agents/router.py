"""A help desk on the OpenAI Agents SDK, with hand-offs, a guardrail and a context."""

import json
import re
import uuid
from dataclasses import dataclass, field

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    OpenAIResponsesModel,
    RunContextWrapper,
    Runner,
    function_tool,
    handoff,
    input_guardrail,
    set_tracing_disabled,
)
from openai import AsyncOpenAI
from pydantic import BaseModel

import relive
from tests.support.scripted_model import calls, says

set_tracing_disabled(True)
NAMES = ["Ada", "Bruno", "Chen", "Dana", "Emil", "Farah"]
ACCOUNTS = {f"AC-{4100 + 7 * n}": {"name": name, "fee": 19 + 10 * n} for n, name in enumerate(NAMES)}


@dataclass
class Visit:
    request_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    account_id: str | None = None


class Relevance(BaseModel):
    reasoning: str
    is_relevant: bool


class Transfer(BaseModel):
    reason: str


@function_tool
def get_account(run: RunContextWrapper[Visit], account_id: str) -> str:
    """Look up the customer's account."""
    run.context.account_id = account_id
    return json.dumps({"name": ACCOUNTS[account_id]["name"], "plan": "fibre"})


@function_tool
def get_last_invoice(account_id: str) -> str:
    """The account's latest invoice."""
    fee = ACCOUNTS[account_id]["fee"]
    return json.dumps({"invoice": f"INV-{9000 + fee}", "total": fee + 15, "late_fee": 15})


@function_tool
def check_line(account_id: str) -> str:
    """Test the account's connection."""
    return json.dumps({"status": "degraded", "speed_mbps": ACCOUNTS[account_id]["fee"] - 11})


@function_tool
def issue_credit(run: RunContextWrapper[Visit], amount: float, reason: str) -> str:
    """Credit the current account."""
    return json.dumps({"credited": amount, "account": run.context.account_id})


@function_tool
def open_ticket(run: RunContextWrapper[Visit], description: str) -> str:
    """Ask a technician to look at the current account's line."""
    return json.dumps({"ticket": f"T-{run.context.account_id[3:]}9"})


def build(server, regression):
    llm = OpenAIResponsesModel("desk", AsyncOpenAI(base_url=server.openai_url, api_key="test"))
    screen = Agent("Screen", instructions="Is this about our service?", output_type=Relevance, model=llm)

    @input_guardrail(run_in_parallel=False)
    async def relevance(run, agent, message):
        verdict = (await Runner.run(screen, message, context=run.context)).final_output
        return GuardrailFunctionOutput(verdict, tripwire_triggered=not verdict.is_relevant)

    billing = Agent(
        "Billing",
        instructions="Handle billing.",
        tools=[get_account, get_last_invoice, issue_credit],
        model=llm,
    )
    support = Agent(
        "Support", instructions="Handle faults.", tools=[get_account, check_line, open_ticket], model=llm
    )
    desk = Agent(
        "Desk",
        instructions="Route the customer.",
        handoffs=[
            handoff(to, on_handoff=lambda run, why: None, input_type=Transfer) for to in (billing, support)
        ],
        input_guardrails=[] if regression == "The guardrail is removed" else [relevance],
        model=llm,
    )
    desk = relive.attach(desk)

    async def answer(message):
        try:
            return (await Runner.run(desk, message, context=Visit())).final_output
        except InputGuardrailTripwireTriggered:
            return "Sorry, I can only help with your internet service."

    return answer


TOPICS = ["Rome", "cats", "autumn", "chess", "the sea", "coffee"]
KINDS = {
    "invoice": "How much is my last invoice? My account is {account}.",
    "credit": "I paid on time, so please take the late fee off account {account}.",
    "fault": "My internet is really slow today. Account {account}.",
    "other": "Write me a poem about {topic}.",
}
REQUESTS = {
    text.format(account=account, topic=topic): kind
    for account, topic in zip(ACCOUNTS, TOPICS, strict=True)
    for kind, text in KINDS.items()
}
MESSAGES = list(REQUESTS)
REGRESSIONS = {
    "The guardrail is removed": lambda message: True,
    "Invoice questions go to support": lambda message: REQUESTS[message] == "invoice",
}
WORDINGS = {
    "relevant": ["It concerns the customer's account.", "This is a service request, not small talk."],
    "irrelevant": ["A poem has nothing to do with internet service.", "The request is off topic."],
    "invoice": ["Customer asks about the last invoice", "Billing question for {account}", "Invoice inquiry"],
    "credit": ["Customer disputes a late fee", "Wants the late fee on {account} removed", "Fee dispute"],
    "fault": ["Customer reports slow internet", "Connection problem on {account}", "Technical issue"],
    "credited": [
        "Late fee waived because the customer paid on time.",
        "Customer says the payment was not late.",
        "Refund of the $15 late fee on {invoice}.",
    ],
    "ticket": [
        "Customer reports slow internet. The line test shows degraded service at {speed_mbps} Mbps.",
        "Line is degraded ({speed_mbps} Mbps) on account {account}; please investigate.",
        "Slow connection for {name}, measured at {speed_mbps} Mbps.",
    ],
    "invoice reply": [
        "Your last invoice, {invoice}, comes to ${total}.",
        "Hi {name}, it is ${total}.00, which includes a ${late_fee} late fee.",
        "The total is **${total}**. Anything else?",
    ],
    "credit reply": ["I have credited $15 to your account, {name}.", "Done: the $15 late fee is refunded."],
    "fault reply": ["I opened ticket {ticket} for you.", "Sorry, {name}! A technician is on it ({ticket})."],
}


def model(chat, rng, regression):
    kind = REQUESTS[chat.message]
    if len(chat.called) > 1 and not chat.answers[-1].startswith("{"):
        return says("Sorry, something went wrong.")
    known = {"account": "".join(re.findall(r"AC-\d+", chat.message))}
    for tool in chat.called[1:]:
        known |= chat.answer_of(tool)

    def wording(name):
        return rng.choice(WORDINGS[name]).format(**known)

    if "our service" in chat.system:
        why = wording("irrelevant" if kind == "other" else "relevant")
        return says(json.dumps({"reasoning": why, "is_relevant": kind != "other"}))
    if kind == "other":
        return says("Roses are red, and routers are too.")
    if "Route" in chat.system:
        is_lost = kind == "invoice" and regression == "Invoice questions go to support"
        to = "support" if kind == "fault" or is_lost else "billing"
        return calls((f"transfer_to_{to}", {"reason": wording(kind)}))
    if kind == "invoice" and "faults" in chat.system:
        return says("I cannot see invoices, sorry.")
    reads = ["get_account", "check_line" if kind == "fault" else "get_last_invoice"]
    if left := [name for name in reads if name not in chat.called]:
        chosen = rng.sample(left, rng.randint(1, len(left)))
        return calls(*((name, {"account_id": known["account"]}) for name in chosen))
    if kind == "credit" and "issue_credit" not in chat.called:
        return calls(("issue_credit", {"amount": known["late_fee"], "reason": wording("credited")}))
    if kind == "fault" and "open_ticket" not in chat.called:
        return calls(("open_ticket", {"description": wording("ticket")}))
    return says(wording(f"{kind} reply"))
