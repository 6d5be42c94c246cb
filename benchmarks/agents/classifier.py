"""Ticket triage on Pydantic AI: no tool, and a structured reply."""

from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import relive
from tests.support.scripted_model import calls


class Triage(BaseModel):
    category: Literal["outage", "billing", "bug", "feature_request"]
    priority: Literal["low", "normal", "urgent"]
    needs_human: bool
    tags: list[str]
    summary: str
    reasoning: str
    confidence: float


def build(server, regression):
    provider = OpenAIProvider(base_url=server.openai_url, api_key="test")
    agent = Agent(OpenAIChatModel("triage", provider=provider), output_type=Triage, instructions="Triage it.")
    agent = relive.attach(agent)

    async def triage(message):
        return (await agent.run(message)).output

    return triage


AREAS = ["dashboard", "mobile app", "API", "report builder", "calendar", "file storage"]
KINDS = {
    "outage": "The {area} has been down for {n} minutes and nobody on our team can work!",
    "billing": "We were charged ${n} twice for the {area} add-on. Please send it back.",
    "bug": "Since the last update the {area} shows the wrong time zone for {n} of our users.",
    "feature_request": "Could the {area} get a dark mode? About {n} of us work at night.",
}
TICKETS = {
    text.format(area=area, n=n): (kind, area, n)
    for area, n in zip(AREAS, (20, 45, 12, 35, 18, 50), strict=True)
    for kind, text in KINDS.items()
}
MESSAGES = list(TICKETS)
REGRESSIONS = {
    "An outage is not urgent": lambda message: TICKETS[message][0] == "outage",
    "Billing needs no person": lambda message: TICKETS[message][0] == "billing",
}
SUMMARIES = {
    "outage": [
        "The {area} has been down for {n} minutes, blocking the whole team.",
        "Customer reports a {n}-minute outage of the {area}.",
        "Team cannot work because the {area} is unavailable.",
    ],
    "billing": [
        "Customer was charged ${n} twice for the {area} add-on and wants a refund.",
        "Duplicate ${n} charge for the {area} add-on; refund requested.",
        "The customer asks for a refund of a double charge on the {area} add-on.",
    ],
    "bug": [
        "The {area} shows the wrong time zone for {n} users since the update.",
        "Time zone is displayed incorrectly in the {area} after the latest release.",
        "After an update, {n} users see an incorrect time zone in the {area}.",
    ],
    "feature_request": [
        "Customer would like a dark mode for the {area}.",
        "Request for dark mode in the {area}, as about {n} people work at night.",
        "The user asks whether the {area} could get a dark theme.",
    ],
}
REASONS = {
    "outage": ["A core service is unavailable.", "Nobody can work, so this cannot wait.", "It is down."],
    "billing": ["Refunds need a person's approval.", "This is about a payment, not a defect."],
    "bug": ["Something that worked is now wrong.", "It is a regression, but it does not block work."],
    "feature_request": ["Nothing is broken.", "They ask for something new, which is not time-critical."],
}
PRIORITIES = {"outage": "urgent", "billing": "normal", "bug": "normal", "feature_request": "low"}


def model(chat, rng, regression):
    kind, area, n = TICKETS[chat.message]
    triage = {
        "category": kind,
        "priority": PRIORITIES[kind],
        "needs_human": kind in ("outage", "billing"),
        "tags": rng.sample([kind, area.lower()], 2),
        "summary": rng.choice(SUMMARIES[kind]).format(area=area, n=n),
        "reasoning": rng.choice(REASONS[kind]),
        "confidence": rng.choice([0.85, 0.9, 0.92, 0.95, 0.98]),
    }
    if regression == "An outage is not urgent" and kind == "outage":
        triage["priority"] = "normal"
    if regression == "Billing needs no person" and kind == "billing":
        triage["needs_human"] = False
    return calls(("final_result", triage))
