"""A refund agent on a real SQLite database, replayed in a sandbox.

    python shop.py
    relive pin refund.recording.json --to replay
    # Now change effects to "state" in replay/refund.case.toml.
    relive run replay --sandbox shop:sandbox --agent shop:agent           # PASS
    relive run replay --sandbox shop:sandbox --agent shop:in_two_parts    # PASS: other writes, same state
    relive run replay --sandbox shop:sandbox --agent shop:too_generous    # FAIL, with the field that differs

The agents are plain functions, so that it runs with no model.
"""

import contextlib
import sqlite3
import uuid
from contextvars import ContextVar
from datetime import UTC, datetime

import relive

DATA = """
CREATE TABLE orders (id TEXT PRIMARY KEY, total INTEGER, refunded INTEGER, refund_ref TEXT, updated_at TEXT);
INSERT INTO orders (id, total, refunded) VALUES ('A1', 40, 0), ('B2', 15, 0);
"""
database: ContextVar[sqlite3.Connection] = ContextVar("database")


@contextlib.contextmanager
def fresh_database():
    with contextlib.closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        connection.row_factory = sqlite3.Row
        connection.executescript(DATA)
        database.set(connection)
        yield connection


@relive.tool(writes=False)
def get_order(order_id: str) -> dict:
    return dict(database.get().execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone())


@relive.tool(writes=True)
def refund(order_id: str, amount: int) -> dict:
    reference = f"R-{uuid.uuid4().hex[:8]}"
    database.get().execute(
        "UPDATE orders SET refunded = refunded + ?, refund_ref = ?, updated_at = ? WHERE id = ?",
        [amount, reference, datetime.now(UTC).isoformat(timespec="seconds"), order_id],
    )
    return {"reference": reference}


@contextlib.contextmanager
def sandbox(case):
    with fresh_database() as connection:
        yield relive.Sandbox(
            tools={"get_order": get_order, "refund": refund},
            state=lambda: {"orders": [dict(row) for row in connection.execute("SELECT * FROM orders")]},
        )


def agent(prompt: str) -> str:
    return f"Refunded, reference {refund('A1', get_order('A1')['total'])['reference']}."


def in_two_parts(prompt: str) -> str:
    refund("A1", get_order("A1")["total"] - 10)
    return f"Refunded, reference {refund('A1', 10)['reference']}."


def too_generous(prompt: str) -> str:
    return f"Refunded, reference {refund('A1', get_order('A1')['total'] * 10)['reference']}."


if __name__ == "__main__":
    with fresh_database(), relive.record("refund") as session, session.turn("Refund order A1") as turn:
        turn.output = agent("Refund order A1")
    print(session.recording.to_fixture("refund.recording.json"))
