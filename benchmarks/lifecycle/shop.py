"""The agent's eight tools, on SQLite, and a sandbox made of the same tools."""

import contextlib
import re
import sqlite3
import uuid
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from typing import Literal

import relive
from benchmarks.lifecycle.data import ARTICLES, CUSTOMERS, PRODUCTS, Address, person

SCHEMA = """
CREATE TABLE customers (email PRIMARY KEY, name, zip_code);
CREATE TABLE orders (
    order_id PRIMARY KEY, email, sku, quantity, total, refunded, status, delivery_date, ship_to
);
CREATE TABLE refunds (reference PRIMARY KEY, order_id, amount, reason, created_at);
CREATE TABLE outbox (message_id PRIMARY KEY, recipient, subject, body);
CREATE VIRTUAL TABLE products USING fts5(sku, name, price UNINDEXED, in_stock UNINDEXED);
CREATE VIRTUAL TABLE articles USING fts5(topic, text, tokenize = porter);
"""
_database = ContextVar("database", default=None)


def _connect():
    connection = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    connection.row_factory = sqlite3.Row
    return connection


@cache
def _master():
    connection = _connect()
    connection.executescript(SCHEMA)
    for each in map(person, range(CUSTOMERS)):
        customer = [each.email, each.name, each.address.zip_code]
        order = [each.order_id, each.email, each.sku, each.quantity, each.total, 0, each.status]
        connection.execute("INSERT INTO customers VALUES (?, ?, ?)", customer)
        connection.execute(
            "INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [*order, each.delivery.isoformat(), str(each.address)],
        )
    connection.executemany("INSERT INTO products VALUES (?, ?, ?, ?)", PRODUCTS)
    connection.executemany("INSERT INTO articles VALUES (?, ?)", ARTICLES.items())
    # A write that reached this copy would have escaped both the stubs and the sandbox.
    connection.execute("PRAGMA query_only = ON")
    return connection


@contextlib.contextmanager
def fresh_database():
    with contextlib.closing(_connect()) as connection:
        _master().backup(connection)
        token = _database.set(connection)
        try:
            yield connection
        finally:
            _database.reset(token)


def _rows(sql, *values):
    return [dict(row) for row in (_database.get() or _master()).execute(sql, values)]


def _search(table, query):
    words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
    return _rows(f"SELECT * FROM {table} WHERE {table} MATCH ? ORDER BY rank LIMIT 3", words)


@relive.tool(writes=False)
def verify_identity(email: str, zip_code: str) -> dict:
    """Check that the customer is who they say they are."""
    found = _rows("SELECT name FROM customers WHERE email = ? AND zip_code = ?", email, zip_code)
    return {"verified": True, **found[0]} if found else {"verified": False}


@relive.tool(writes=False)
def get_order(order_id: str) -> dict:
    """Look up an order."""
    return next(iter(_rows("SELECT * FROM orders WHERE order_id = ?", order_id)), {"error": "no such order"})


@relive.tool(writes=False)
def get_product(sku: str) -> dict:
    """Look up a product in the catalogue."""
    return next(iter(_rows("SELECT * FROM products WHERE sku = ?", sku)), {"error": "no such product"})


@relive.tool(writes=False)
def search_products(query: str) -> list[dict]:
    """Search the catalogue."""
    return _search("products", query)


@relive.tool(writes=False)
def search_help(query: str) -> list[dict]:
    """Search the help centre for the shop's policies."""
    return _search("articles", query)


@relive.tool(writes=True)
def refund(order_id: str, amount: float, reason: Literal["damaged", "unwanted"]) -> dict:
    """Pay money back to the customer's card."""
    reference, now = f"RF-{uuid.uuid4().hex[:8].upper()}", datetime.now(UTC).isoformat()
    _rows("INSERT INTO refunds VALUES (?, ?, ?, ?, ?)", reference, order_id, amount, reason, now)
    _rows("UPDATE orders SET refunded = round(refunded + ?, 2) WHERE order_id = ?", amount, order_id)
    return {"reference": reference, "amount": amount, "created_at": now}


@relive.tool(writes=True)
def change_address(order_id: str, street: str, city: str, zip_code: str) -> dict:
    """Send an order that has not shipped to another address."""
    ship_to = str(Address(street, city, zip_code))
    _rows("UPDATE orders SET ship_to = ? WHERE order_id = ?", ship_to, order_id)
    return {"order_id": order_id, "ship_to": ship_to}


@relive.tool(writes=True)
def send_email(to: str, subject: str, body: str) -> dict:
    """E-mail the customer."""
    message_id = str(uuid.uuid4())
    _rows("INSERT INTO outbox VALUES (?, ?, ?, ?)", message_id, to, subject, body)
    return {"message_id": message_id, "subject": subject, "status": "queued"}


TOOLS = [
    verify_identity,
    get_order,
    get_product,
    search_products,
    search_help,
    refund,
    change_address,
    send_email,
]


@contextlib.contextmanager
def sandbox(case, change=None):
    """Every tool but e-mail, on a copy of the database. `change` is SQL that makes it hold other data."""
    with fresh_database() as connection:
        if change:
            connection.execute(change)
        yield relive.Sandbox(
            tools={tool.__name__: tool for tool in TOOLS if tool is not send_email},
            state=lambda: {"orders": [dict(row) for row in connection.execute("SELECT * FROM orders")]},
        )
