"""One scenario set that is pushed and edited, while other SDKs write to it or a pooler stands before it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from relive import suite
from tests.remote.shop import agent, listed, session, verdicts
from tests.remote.test_sync import add_case, edit, keys, on_server, page, tables
from tests.support.pages import Visitor
from tests.support.peers import peer_python
from tests.support.proxies import pgbouncer
from tests.support.server import ON_SQLITE, Server, postgres

GATEWAY = """
import sys
from gatewaysdk.environments.client import GatewayEnvironmentClient

client = GatewayEnvironmentClient.from_env()
made = client.create_task_set("shop")
client.create_task(made.datasetId, "gateway", "look A1", metadata={"sourceSessionId": "s", "says": ["40"]})
client.update_task(made.datasetId, sys.argv[1], "a better answer", expected_output="40 euros")
"""
LANGFUSE = """
import sys
from langfuse import Langfuse

langfuse = Langfuse(timeout=60)
langfuse.create_dataset(name="shop", description="Refunds")
own = {"name": "langfuse", "sourceSessionId": "s", "says": ["40"]}
langfuse.create_dataset_item(dataset_name="shop", input="look A1", metadata=own)
(item,) = (each for each in langfuse.get_dataset("shop").items if each.id == sys.argv[1])
langfuse.create_dataset_item(
    dataset_name="shop", id=item.id, input=item.input, expected_output=item.expected_output,
    metadata={**item.metadata, "owner": "kim", "maxTurns": 3},
)
"""


@ON_SQLITE
def test_what_both_sdks_write_outlives_edits_and_pushes(project, cli):
    session("s", "look A1", upload=True)
    add_case(Path("local"), "a", 'says = ["40"]\n')
    cli("push", "local", "--name", "shop")
    env = {name.replace("RELIVE", "GATEWAY"): value for name, value in project.env.items()}
    env |= {name.replace("RELIVE", "LANGFUSE"): value for name, value in project.env.items()}
    with Visitor(project) as web:
        stale = web.open_editor(page("a"))
        for package, program in (("gatewaysdk==0.3.6", GATEWAY), ("langfuse==5.3.0", LANGFUSE)):
            command = [peer_python(package), "-c", program, on_server()["a"].task.id]
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stderr
        web.submit(page("a"), stale | {"toml": 'says = ["A1"]'})
    edit(Path("local/a.case.toml"), max_calls=5)
    for command in (("push", "local", "--name", "shop"), ("snapshot", "shop", "--to", "local")) * 2:
        cli(*command)
    found = keys("a")
    assert (found.expected, found.max_turns, found.says, found.max_calls) == ("40 euros", 3, ["A1"], 5)
    assert on_server()["a"].task.metadata["owner"] == "kim" and tables("local") == tables("shop")
    assert verdicts(suite("shop"), agent) == dict.fromkeys(("a", "gateway", "langfuse"), "PASS")


def test_saves_and_a_push_at_one_moment_all_land_through_pgbouncer(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    with pgbouncer(postgres().new_database()) as url, Server(tmp_path, url) as server, Visitor(server) as web:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        add_case(Path("local"), "a", 'says = ["40"]\n')
        cli("push", "local", "--name", "shop")
        address, names = page("a"), ("max_calls", "max_turns", "max_tokens")
        stale, form = web.open_editor(address), {"set": "shop", "name": "b", "effects": "same"}
        edit(Path("local/a.case.toml"), says=["A1"])
        with ThreadPoolExecutor(5) as pool:
            saves = [
                pool.submit(web.submit, address, stale | {"toml": f"{stale['toml']}{key} = 9"})
                for key in names
            ]
            saves += [pool.submit(web.submit, "/session/add?id=session-a", form) for _ in range(2)]
            cli("push", "local", "--name", "shop")
        assert [save.result().status_code for save in saves] == [303] * 5
        cli("snapshot", "shop", "--to", "local")
        assert [getattr(keys("a"), key) for key in (*names, "says")] == [9, 9, 9, ["A1"]]
        assert tables("local") == tables("shop") and len(listed(server, "/dataset-items")) == 2
