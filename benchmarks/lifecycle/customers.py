"""The people who write to support. Each has one request, and answers what the agent asks."""

import random
import re

from benchmarks.lifecycle.data import PRODUCTS, person

OPENINGS = {
    "refund": [
        "Hi, this is {name}. I'd like a refund for order {order_id}, it {why}.",
        "{name} here. Can I get my money back? What I bought {why}.",
        "Please refund {order_id}. It {why}. Thanks, {name}",
    ],
    "address": [
        "Hello, I'm {name} and I've moved. Can you send order {order_id} to {new_address}?",
        "This is {name}. I've moved, so my order has to go somewhere else.",
    ],
    "status": ["Hi, {name} here. Where is my order {order_id}?", "Where is my parcel? My name is {name}."],
    "policy": [
        "Hi, I'm {name}. What is your {topic} policy?",
        "Could you explain the {topic} policy? {name}",
    ],
    "product": [
        "Hello, {name} here. Do you sell a {product}?",
        "Do you sell a {product}, and at what price? {name}",
    ],
}
ANSWERS = {
    r"go ahead|proceed|confirm|okay with you": ["Yes, please.", "Yes, go ahead.", "That's right, do it."],
    r"e-?mail.*zip": ["Sure: {email}, and my ZIP is {address.zip_code}."],
    r"e-?mail": ["It's {email}."],
    r"new address": ["It's {new_address}."],
    r"zip": ["{address.zip_code}"],
    r"order number": ["The order is {order_id}.", "{order_id}"],
    r"tell me more": ["There isn't much more to say, it {why}."],
    r"anything else": ["No, that's all. Thanks!", "No thanks."],
}


def session_name(number):
    return f"support-{number:03}"


def next_message(number, history):
    """What this customer says after the conversation so far, or None if nothing was asked."""
    who, draw = person(number), random.Random(f"{number} {len(history)}")
    if history:
        question = re.split(r"(?<=[.!])\s+", history[-1]["content"])[-1]
        asked = (each for pattern, each in ANSWERS.items() if re.search(pattern, question, re.IGNORECASE))
        wordings = next(asked, None) if question.endswith("?") else None
    else:
        wordings = OPENINGS[who.wants]
    product = next(name for sku, name, *_ in PRODUCTS if sku == who.sku).lower()
    why = "arrived damaged" if number % 3 else "isn't what I wanted"
    return wordings and draw.choice(wordings).format(**vars(who), product=product, why=why)


def customer(case, history):
    """The `user=` function."""
    return next_message(int(case.name.rpartition("-")[2]), history)
