import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

import relive
from tests.support import commands
from tests.support.server import postgres

EXAMPLE = Path(__file__).parents[2] / "examples" / "sandbox" / "shop.py"
TABLES = """
CREATE TABLE accounts (name text PRIMARY KEY, balance numeric CHECK (balance >= 0));
CREATE TABLE transfers (
    id uuid DEFAULT gen_random_uuid(), number serial, receiver text, amount numeric, memo text,
    made timestamptz DEFAULT clock_timestamp()
);
INSERT INTO accounts VALUES ('ann', 100);
"""


def test_the_sqlite_example_in_workers(tmp_path):
    subprocess.run([sys.executable, shutil.copy(EXAMPLE, tmp_path)], cwd=tmp_path, check=True)
    commands.relive("pin", "refund.recording.json", "--to", "replay", cwd=tmp_path)
    (tmp_path / "replay" / "refund.case.toml").write_text('effects = "state"')

    def run(agent, *flags):
        return commands.relive(
            "run", "replay", "--sandbox", "shop:sandbox", "--agent", agent, *flags, cwd=tmp_path
        )

    assert "1 passed" in run("shop:in_two_parts").stdout
    failed = run("shop:too_generous", "--workers", "1")
    assert failed.returncode == 1 and "orders[id=A1].refunded: 40 -> 400" in failed.stdout


def test_a_postgresql_transaction_that_is_rolled_back():
    url = postgres().new_database()
    with psycopg.connect(url) as connection:
        connection.execute(TABLES)

    @contextlib.contextmanager
    def bank(case):
        with psycopg.connect(url, row_factory=dict_row) as db, db.transaction(force_rollback=True):

            def pay(receiver, amount):
                with db.transaction():
                    db.execute("UPDATE accounts SET balance = balance - %s", [amount])
                    insert = "INSERT INTO transfers (receiver, amount) VALUES (%s, %s) RETURNING *"
                    return db.execute(insert, [receiver, amount]).fetchone()

            def set_memo(transfer_id, memo):
                return db.execute(
                    "UPDATE transfers SET memo = %s WHERE number = %s", [memo, transfer_id]
                ).rowcount

            def state():
                tables = ("accounts", "transfers")
                return {name: db.execute(f"SELECT * FROM {name} ORDER BY 1").fetchall() for name in tables}

            yield relive.Sandbox({"pay": pay, "set_memo": set_memo}, state)

    def paying(*payments):
        def agent(prompt, tools):
            for receiver, amount in payments:
                with contextlib.suppress(psycopg.errors.CheckViolation):
                    made = tools["pay"](receiver=receiver, amount=amount)
                    tools["set_memo"](transfer_id=made["number"], memo=f"for {receiver}")
            return "Paid."

        return agent

    with bank(None) as live, relive.record("rent") as session, session.turn("Pay them") as turn:
        tools = {name: relive.tool(name=name, writes=True)(tool) for name, tool in live.tools.items()}
        turn.output = paying(("bob", 40), ("cy", 1))("Pay them", tools)
    case = relive.ReplayCase.from_recording(session.recording, effects="state")

    assert case.run(paying(("cy", 1), ("bob", 400), ("bob", 40)), sandbox=bank).findings == []
    swapped = case.run(paying(("bob", 1), ("cy", 40)), sandbox=bank)
    assert swapped.status == "FAIL" and "transfers" in swapped.explain()
