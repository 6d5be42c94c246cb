"""Text-to-SQL on SQLite, as a plain loop over OpenAI's SDK."""

import json
import random
import re
import sqlite3
from contextlib import closing

from openai import OpenAI

import relive
from tests.support.scripted_model import calls, says

LIVE = ["list_tables", "describe_table", "run_sql"]
CITIES = ["Lisbon", "Oslo", "Quito", "Seoul", "Tunis", "Perth"]
NAMES = [
    "Alba",
    "Boris",
    "Carla",
    "Dev",
    "Elif",
    "Femi",
    "Greta",
    "Hugo",
    "Ines",
    "Jonas",
    "Kira",
    "Luis",
    "Mina",
    "Noor",
    "Omar",
    "Pia",
    "Ravi",
    "Sana",
]


def database():
    rng, db = random.Random(0), sqlite3.connect(":memory:")
    db.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT)")
    db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, total REAL, status TEXT)")
    for number, name in enumerate(NAMES):
        db.execute("INSERT INTO customers VALUES (?, ?, ?)", (number, name, CITIES[number % 6]))
        for status in ["cancelled", *["paid"] * rng.randint(2, 6)]:
            db.execute(
                "INSERT INTO orders VALUES (NULL, ?, ?, ?)", (number, rng.randint(900, 40000) / 100, status)
            )
    return db


@relive.tool
def list_tables() -> list[str]:
    """The names of the tables."""
    with closing(database()) as db:
        return [name for (name,) in db.execute("SELECT name FROM sqlite_master")]


@relive.tool
def describe_table(table: str) -> str:
    """A table's definition."""
    with closing(database()) as db:
        return db.execute("SELECT sql FROM sqlite_master WHERE name = ?", (table,)).fetchone()[0]


@relive.tool
def run_sql(query: str) -> dict:
    """Run a SQL statement."""
    with closing(database()) as db:
        cursor = db.execute(query)
        if not cursor.description:
            return {"rows_changed": cursor.rowcount}
        return {"columns": [each[0] for each in cursor.description], "rows": [*map(list, cursor)]}


TOOLS = {"list_tables": list_tables, "describe_table": describe_table, "run_sql": run_sql}
SCHEMAS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": TOOLS[name].__doc__,
            "parameters": {"type": "object", "properties": {each: {"type": "string"} for each in fields}},
        },
    }
    for name, fields in {"list_tables": [], "describe_table": ["table"], "run_sql": ["query"]}.items()
]


def build(server, regression):
    client = OpenAI(base_url=server.openai_url, api_key="test")

    def answer(message):
        messages = [{"role": "system", "content": "Use the database."}, {"role": "user", "content": message}]
        while True:
            reply = (
                client.chat.completions.create(model="sql", messages=messages, tools=SCHEMAS)
                .choices[0]
                .message
            )
            if not reply.tool_calls:
                return reply.content
            messages.append(reply)
            for call in reply.tool_calls:
                try:
                    result = json.dumps(TOOLS[call.function.name](**json.loads(call.function.arguments)))
                except Exception as error:
                    result = f"Error: {error}"
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return answer


KINDS = {
    "revenue": "What is our revenue from {city}?",
    "count": "How many paid orders came from {city}?",
    "best": "Who is our best customer in {city}?",
    "cancel": "Please cancel order {order}.",
}
QUESTIONS = {
    text.format(city=city, order=order): (kind, city, order)
    for city, order in zip(CITIES, (3, 15, 27, 38, 44, 59), strict=True)
    for kind, text in KINDS.items()
}
MESSAGES = list(QUESTIONS)
REGRESSIONS = {
    "Cancelled orders are counted": lambda message: QUESTIONS[message][0] in ("revenue", "count"),
    "The sort is reversed, and a cancellation deletes": lambda message: (
        QUESTIONS[message][0] in ("best", "cancel")
    ),
}
SOURCES = [
    "FROM orders o JOIN customers c ON c.id = o.customer_id WHERE c.city = '{city}'{paid}",
    "FROM customers AS c INNER JOIN orders AS o ON o.customer_id = c.id WHERE c.city = '{city}'{paid}",
    "FROM orders o, customers c WHERE o.customer_id = c.id{paid} AND c.city = '{city}'",
]
QUERIES = {
    "revenue": ["SELECT SUM(o.total) {source}", "SELECT ROUND(SUM(o.total), 2) AS revenue {source}"],
    "count": ["SELECT COUNT(*) {source}", "SELECT COUNT(o.id) AS paid_orders {source}"],
    "best": [
        "SELECT c.name, SUM(o.total) AS spent {source} GROUP BY c.id ORDER BY spent {way} LIMIT 1",
        "SELECT c.name, ROUND(SUM(o.total), 2) AS total {source} GROUP BY c.name ORDER BY 2 {way} LIMIT 3",
    ],
    "cancel": [
        "UPDATE orders SET status = 'cancelled' WHERE id = {order}",
        "UPDATE orders SET status='cancelled' WHERE orders.id={order}",
        """UPDATE "orders" SET "status" = 'cancelled' WHERE "id" = {order}""",
    ],
}
REPLIES = {
    "revenue": ["Revenue from {city} is ${0:,.2f}.", "Paid orders from {city} add up to {0:.2f} dollars."],
    "count": ["There were {0} paid orders from {city}.", "{city} accounts for **{0}** of them."],
    "best": ["{0} is your best customer in {city}, with ${1:,.2f}.", "That would be {0}."],
    "cancel": ["Order {order} is cancelled.", "Done, I cancelled order #{order}."],
}


def model(chat, rng, regression):
    kind, city, order = QUESTIONS[chat.message]
    if "run_sql" in chat.called:
        if chat.answers[-1].startswith("Error"):
            return says("Sorry, the database gave an error.")
        [row, *_] = chat.answer_of("run_sql").get("rows", [[]])
        return says(rng.choice(REPLIES[kind]).format(*row, city=city, order=order))
    if not chat.called and rng.random() < 0.7:
        return calls(("list_tables", {}))
    if "describe_table" not in chat.called:
        tables = ["orders"] if kind == "cancel" else rng.sample(["orders", "customers"], 2)
        return calls(*(("describe_table", {"table": table}) for table in tables))
    paid = "" if regression == "Cancelled orders are counted" and kind != "best" else " AND o.status = 'paid'"
    is_reversed = regression == "The sort is reversed, and a cancellation deletes"
    source = rng.choice(SOURCES).format(city=city, paid=paid)
    query = rng.choice(QUERIES[kind]).format(source=source, order=order, way="ASC" if is_reversed else "DESC")
    if is_reversed and kind == "cancel":
        query = f"DELETE FROM orders WHERE id = {order}"
    if rng.random() < 0.3:
        query = re.sub(r"\b[A-Z]{2,}\b", lambda word: word[0].lower(), query)
    return calls(
        ("run_sql", {"query": query.replace(" WHERE", rng.choice(" \n") + "WHERE") + rng.choice(["", ";"])})
    )
