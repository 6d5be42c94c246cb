"""The shop's made-up customers, orders, catalogue and help articles."""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

CUSTOMERS = 200
FIRST_NAMES = "Ada Ben Cleo Dev Elif Finn Gita Hugo Ines Jon Kira Leo Mina Noor Omar Pia Ravi Sara Tom Yuki"
LAST_NAMES = "Abbott Brandt Costa Diaz Eriksen Fofana Grant Haddad Ito Jensen"
STREETS = ["Maple Street", "Harbor Road", "Elm Avenue", "Mill Lane", "Cedar Court", "Lake Drive"]
CITIES = ["Austin", "Boise", "Dayton", "Fresno", "Omaha", "Salem", "Tampa"]
PRODUCTS = [
    ("KT-101", "Steel kettle", 39.5, 14),
    ("LM-204", "Desk lamp", 64.0, 8),
    ("BP-330", "Canvas backpack", 89.99, 23),
    ("HD-415", "Wireless headphones", 149.0, 6),
    ("BL-520", "Wool blanket", 72.25, 11),
    ("CH-608", "Office chair", 625.0, 4),
    ("PN-712", "Iron pan", 45.9, 19),
    ("TN-850", "Camping tent", 210.0, 7),
]
ARTICLES = {
    "refund": "Delivered orders can be refunded in full. The money arrives within 5 business days.",
    "shipping": "Standard shipping takes 3 to 6 business days, and is free for orders over $50.",
    "warranty": "Every product has a warranty of 24 months against faults in manufacture.",
    "address": "The delivery address can be changed until the order has left the warehouse.",
    "voucher": "A voucher is valid for 12 months, and cannot be exchanged for cash.",
}


@dataclass(frozen=True)
class Address:
    street: str
    city: str
    zip_code: str

    def __str__(self):
        return f"{self.street}, {self.city} {self.zip_code}"


@dataclass(frozen=True)
class Person:
    """A customer, with their one order and what they want from support."""

    name: str
    email: str
    address: Address
    order_id: str
    sku: str
    quantity: int
    total: float
    status: str
    delivery: date
    wants: str
    new_address: Address
    topic: str


@cache
def person(number):
    draw = random.Random(f"person {number}")
    last, first = divmod(number % CUSTOMERS, len(FIRST_NAMES.split()))
    name = f"{FIRST_NAMES.split()[first]} {LAST_NAMES.split()[last]}"
    [wants] = draw.choices(["refund", "address", "status", "policy", "product"], [40, 22, 14, 14, 10])
    usual = {"refund": "delivered", "address": "processing"}.get(wants, "shipped")
    (sku, _, price, _), quantity = draw.choice(PRODUCTS), draw.choice([1, 1, 1, 2, 3])

    def address():
        street = f"{draw.randint(2, 980)} {draw.choice(STREETS)}"
        return Address(street, draw.choice(CITIES), str(draw.randint(10000, 99999)))

    return Person(
        name=name,
        email=f"{name.lower().replace(' ', '.')}@example.com",
        address=address(),
        order_id=f"ORD-{48000 + 37 * (number % CUSTOMERS)}",
        sku=sku,
        quantity=quantity,
        total=round(price * quantity, 2),
        status=usual if draw.random() < 0.88 else "shipped",
        delivery=date(2025, 3, 1) + timedelta(draw.randrange(60)),
        wants=wants,
        new_address=address(),
        topic=draw.choice(["shipping", "warranty", "voucher", "refund"]),
    )
