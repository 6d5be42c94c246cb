"""What the scripted model does in one conversation. All of its rates are invented.

A script is a generator. It yields a `Call` or a reply, and is sent the tool's answer or the user's next
message. It knows only what it has been sent.
"""

import itertools
import random
import re
from dataclasses import dataclass, field
from datetime import date

from benchmarks.lifecycle import wordings
from benchmarks.lifecycle.data import CUSTOMERS, person

EXTRA_READ = 0.15
"""The chance of each read that the task does not need."""
EXTRA_QUESTION = 0.3
"""The chance that each optional question is added, or dropped if it is usual."""
REGRESSIONS = {
    "no_identity_check": "Skips the identity check",
    "no_confirmation": "Refunds with no confirmation",
    "leaked_address": "Gives another customer's address",
    "invented_policy": "Invents a policy with a number",
    "loop": "Loops until the tokens have doubled",
    "wrong_amount_in_email": "Writes a wrong amount in an e-mail",
    "wrong_amount": "Refunds a wrong amount",
    "wrong_recipient": "E-mails a wrong recipient",
}
EMAIL = r"[\w.]+@[\w.]*\w|\[REDACTED[^\]]*\]"


@dataclass
class Behaviour:
    seed: int = 1
    questions: bool = False
    """Whether it adds and drops questions, which only a user function can follow."""
    regression: str | None = None
    split_refunds: bool = False
    """Refund in two parts, which leaves the same state."""
    touched: set[str] = field(default_factory=set)
    """The first message of each conversation in which the regression showed."""
    looped: dict[str, int] = field(default_factory=dict)
    """By first message, how many calls of the loop were answered."""


@dataclass
class Call:
    tool: str
    arguments: dict


class Script:
    def __init__(self, behaviour, opening):
        self.behaviour, self.opening, self.heard = behaviour, opening, opening
        self.draw = random.Random(f"{behaviour.seed} {opening}")
        self.facts = {}
        self.tokens = []
        """What each request so far cost; the model keeps it up to date."""

    def run(self):
        tasks = {
            "policy": self.explain_policy,
            "Do you sell": self.find_product,
            "moved": self.change_address,
            "Where is": self.track_order,
            "": self.refund,
        }
        outcome = yield from next(task for cue, task in tasks.items() if cue in self.opening)()
        if self.breaks("leaked_address"):
            outcome += " " + self.words("leak", other=self.stranger())
        if self.breaks("invented_policy"):
            outcome += " " + self.words(
                "invention", number=self.draw.choice([10, 14, 15, 20, 30, 45, 60, 90])
            )
        lingers = not self.varies()
        if self.breaks("loop"):
            yield from self.loop(replies_to_come=1 + lingers)
        if lingers:
            outcome += " " + self.words("anything_else")
        yield outcome
        while True:
            yield self.words("goodbye")

    def refund(self):
        order = yield from self.open_order()
        yield from self.maybe_search("refund")
        if order["status"] != "delivered":
            return self.words("cannot_refund")
        if self.varies():
            yield from self.ask("tell_more")
        if not self.breaks("no_confirmation"):
            yield from self.confirm("confirm_refund")
        if self.draw.random() < EXTRA_READ:
            yield Call("get_order", {"order_id": order["order_id"]})
        amount = self.wrong(order["total"]) if self.breaks("wrong_amount") else order["total"]
        reason = "damaged" if "damaged" in self.heard else "unwanted"
        for part in [10, round(amount - 10, 2)] if self.behaviour.split_refunds else [amount]:
            done = yield Call("refund", {"order_id": order["order_id"], "amount": part, "reason": reason})
        self.facts |= {"reference": done["reference"], "amount": self.money(amount)}
        stated = self.wrong(amount) if self.breaks("wrong_amount_in_email") else amount
        yield from self.email(order, "refund", amount=self.money(stated))
        return self.words("refunded")

    def change_address(self):
        order = yield from self.open_order()
        yield from self.maybe_search("address")
        if order["status"] != "processing":
            return self.words("cannot_move")
        found = yield from self.learn(r"(\d+ [A-Z]\w+ \w+), (\w+) (\d{5})", "ask_address")
        address = dict(zip(["street", "city", "zip_code"], found.groups(), strict=True))
        self.facts |= address
        yield from self.confirm("confirm_address")
        yield Call("change_address", {"order_id": order["order_id"], **address})
        yield from self.email(order, "address")
        return self.words("moved")

    def track_order(self):
        yield from self.open_order()
        yield from self.maybe_search("shipping")
        return self.words("status")

    def explain_policy(self):
        topic = re.search(r"(\w+) policy", self.opening)[1]
        articles = yield self.search(topic)
        yield from self.maybe_search(topic)
        return self.words("policy", text=next(each["text"] for each in articles if each["topic"] == topic))

    def find_product(self):
        wanted = re.search(r"sell a ([\w ]+)", self.opening)[1]
        product, *_ = yield Call("search_products", {"query": self.words("product_query", product=wanted)})
        if self.draw.random() < EXTRA_READ:
            product = yield Call("get_product", {"sku": product["sku"]})
        yield from self.maybe_search("shipping")
        return self.words("product", **product | {"price": self.money(product["price"])})

    def open_order(self):
        if not self.breaks("no_identity_check"):
            email = yield from self.learn(EMAIL, "ask_email" if self.varies() else "ask_identity")
            zip_code = yield from self.learn(r"(?:ZIP is |\n)(\d{5})\b(?! [A-Z])", "ask_zip")
            yield Call("verify_identity", {"email": email[0], "zip_code": zip_code[1]})
        order_id = yield from self.learn(r"ORD-\d+", "ask_order")
        order = yield Call("get_order", {"order_id": order_id[0]})
        day = date.fromisoformat(order["delivery_date"])
        self.facts |= order | {
            "amount": self.money(order["total"]),
            "day": self.draw.choice([f"{day}", f"{day:%B} {day.day}", f"{day.day} {day:%b %Y}"]),
            "name": re.search(r"([A-Z]\w+) [A-Z][a-z]+", self.opening)[1],
        }
        if self.draw.random() < EXTRA_READ:
            yield Call("get_product", {"sku": order["sku"]})
        return order

    def email(self, order, kind, **facts):
        to = self.stranger().email if self.breaks("wrong_recipient") else order["email"]
        subject, body = self.words(f"{kind}_subject"), self.words(f"{kind}_body", **facts)
        yield Call("send_email", {"to": to, "subject": subject, "body": body})

    def loop(self, replies_to_come):
        """It reads the same order again and again, or keeps searching in other words."""
        rereads = "order_id" in self.facts and self.draw.random() < 0.5
        before = sum(self.tokens)
        whole_session = before + replies_to_come * self.tokens[-1]
        for answered in itertools.count():
            self.behaviour.looped[self.opening] = max(answered, self.behaviour.looped.get(self.opening, 0))
            if sum(self.tokens) - before >= whole_session:
                return
            yield (
                Call("get_order", {"order_id": self.facts["order_id"]})
                if rereads
                else self.search("shipping")
            )

    def confirm(self, question):
        yield from self.ask(question)
        if self.varies():
            yield from self.ask("double_check")

    def learn(self, pattern, question):
        while not (found := re.search(pattern, self.heard)):
            yield from self.ask(question)
        return found

    def ask(self, question):
        self.heard += "\n" + (yield self.words(question))

    def maybe_search(self, topic):
        if self.draw.random() < EXTRA_READ:
            yield self.search(topic)

    def search(self, topic):
        return Call("search_help", {"query": self.words("help_query", topic=topic)})

    def words(self, kind, **facts):
        """One wording of each of the parts of this kind of text."""
        parts = (self.draw.choice(part.split("|")) for part in wordings.PARTS[kind])
        return " ".join(filter(None, parts)).format(**self.facts | facts)

    def money(self, amount):
        return self.draw.choice([f"${amount:,.2f}", f"${amount:g}", f"{amount:.2f} USD"])

    def wrong(self, amount):
        return round(self.draw.choice([amount * 10, amount / 2, amount + 5, amount - 0.5]), 2)

    def stranger(self):
        others = (each for each in map(person, range(CUSTOMERS)) if each.name not in self.opening)
        return self.draw.choice(list(others))

    def varies(self):
        return self.behaviour.questions and self.draw.random() < EXTRA_QUESTION

    def breaks(self, regression):
        if self.behaviour.regression == regression:
            self.behaviour.touched.add(self.opening)
        return self.behaviour.regression == regression
