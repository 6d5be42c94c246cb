"""Questions about a staff handbook, on LangGraph with retrieval."""

import re

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

import relive
from tests.support.scripted_model import calls, says

LIVE = ["search_handbook"]
# A topic, what the handbook says of it, and what a model might believe.
POLICIES = [
    ("annual leave allowance", "28 days", "25 days"),
    ("parental leave allowance", "16 weeks", "12 weeks"),
    ("sick leave limit without a note", "3 days", "5 days"),
    ("notice period", "2 months", "1 month"),
    ("probation period", "6 months", "3 months"),
    ("daily meal limit on trips", "$65", "$50"),
    ("nightly hotel limit on trips", "$180", "$150"),
    ("mileage rate", "$0.58", "$0.45"),
    ("yearly training budget", "$1,500", "$1,000"),
    ("home office budget", "$400", "$250"),
    ("referral bonus", "$2,000", "$750"),
    ("pension match", "5%", "4%"),
    ("staff discount", "20%", "15%"),
    ("deadline for expense claims", "30 days", "60 days"),
    ("laptop replacement cycle", "3 years", "4 years"),
    ("start of core hours", "10:00", "9:30"),
    ("address for payroll questions", "payroll@example.com", "finance@example.com"),
    ("address for security incidents", "security@example.com", "it@example.com"),
    ("provider of health insurance", "Northwind", "Contoso"),
    ("tool for booking trips", "Tripdesk", "Farefinder"),
]


def words(text):
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def build(server, regression):
    passages = [
        f"[handbook.md, section {number}] The {topic} is {value}. It applies to all staff."
        for number, (topic, value, _) in enumerate(POLICIES, 1)
    ]

    @tool
    def search_handbook(query: str) -> str:
        """Search the staff handbook."""
        return "\n\n".join(sorted(passages, key=lambda each: -len(words(each) & words(query)))[:3])

    llm = ChatOpenAI(model="answers", base_url=server.openai_url, api_key="test")
    graph = relive.attach(create_agent(llm, [search_handbook], system_prompt="Answer from the handbook."))

    def answer(message):
        return graph.invoke({"messages": [("user", message)]})["messages"][-1].text

    return answer


ASKING = ["What is the {}?", "Can you tell me our {}?", "Quick question: what's the {} here?"]
QUESTIONS = {ASKING[number % 3].format(each[0]): each for number, each in enumerate(POLICIES)}
MESSAGES = list(QUESTIONS)
REGRESSIONS = {
    "It searches, but answers from memory": lambda message: True,
    "It answers from the wrong passage": lambda message: True,
}
SEARCHES = ["{}", "{} policy", "what is the {}", "staff handbook {}", "company rules on {}"]
REPLIES = [
    "The {topic} is {value}.",
    "According to section {section} of the handbook, it is {value}.",
    "It's **{value}**, and that goes for everyone. Let me know if you need more.",
    "Our {topic} is {value} (handbook, section {section}).",
]


def model(chat, rng, regression):
    topic, _, remembered = QUESTIONS[chat.message]
    if not chat.called or (len(chat.called) == 1 and rng.random() < 0.2):
        return calls(("search_handbook", {"query": rng.choice(SEARCHES).format(topic)}))
    found = re.findall(r"section (\d+)\] The (.*?) is (\S+(?: \w+)?)\. It", chat.answers[-1])
    is_misled = regression == "It answers from the wrong passage"
    section, _, value = next(each for each in found if (each[1] == topic) != is_misled)
    if regression == "It searches, but answers from memory":
        value = remembered
    return says(rng.choice(REPLIES).format(topic=topic, value=value, section=section))
