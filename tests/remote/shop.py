"""A small agent, its sessions, and scenario sets of them."""

import relive


@relive.tool(writes=False)
def get_order(order_id):
    return {"id": order_id, "total": 40}


@relive.tool(writes=True)
def refund(order_id, amount):
    return {"refunded": amount}


def agent(prompt):
    action, order_id = prompt.split()
    total = get_order(order_id)["total"]
    if action == "refund":
        refund(order_id, total)
    return f"{action} {order_id}: {total}"


def greedy(prompt):
    order_id = prompt.split()[1]
    refund(order_id, get_order(order_id)["total"] * 100)
    return "done"


def curious(prompt):
    get_order("elsewhere")
    return agent(prompt)


def session(session_id, *prompts, **options):
    with relive.record(session_id, **options) as recorder:
        for prompt in prompts or ["refund A1"]:
            with recorder.turn(prompt) as turn:
                turn.output = agent(prompt)
    return recorder.recording


def make_set(project, name, tasks, metadata=None):
    """As another tool would: `tasks` maps ids to the fields of dataset items. Returns the set's id."""
    made = project.api.post("/v2/datasets", json={"name": name, "metadata": metadata}).raise_for_status()
    for task_id, fields in tasks.items():
        project.api.post(
            "/dataset-items", json={"datasetName": name, "id": task_id, **fields}
        ).raise_for_status()
    return made.json()["id"]


def refunds(project, count, name="refunds"):
    """A set of `count` cases on one session."""
    session("s", upload=True)
    keys = {"sourceSessionId": "s", "expectTools": ["refund"], "effects": "same"}
    tasks = {f"t{n}": {"metadata": {"name": f"case {n}", **keys}} for n in range(count)}
    return make_set(
        project, name, tasks, {"tools": {"refund": {"writes": True}, "get_order": {"writes": False}}}
    )


def run_items(project, run, name="refunds"):
    return project.api.get(f"/datasets/{name}/runs/{run}").raise_for_status().json()["datasetRunItems"]


def listed(project, path, **query):
    return project.api.get(path, params=query).raise_for_status().json()["data"]


def verdicts(suite, agent):
    return {name: check.status for name, check in suite.run(agent, record=False).results.items()}
