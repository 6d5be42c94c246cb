"""Uses Langfuse's SDK as its users do, in an environment of its own. It prints what it read back."""

import json
from importlib.metadata import version

from langfuse import Evaluation, Langfuse, propagate_attributes

langfuse = Langfuse(environment="staging", timeout=60)
assert langfuse.auth_check()

with (
    langfuse.start_as_current_observation(name="turn", as_type="agent", input="Where is A1?") as turn,
    propagate_attributes(session_id="chat-1", user_id="ann", tags=["vip"], metadata={"shop": "north"}),
):
    messages = [{"role": "user", "content": "Where is A1?"}]
    with langfuse.start_as_current_observation(name="chat", as_type="generation", input=messages) as call:
        call.update(model="gpt-4o", output="Looking", usage_details={"input": 7, "output": 2})
    with langfuse.start_as_current_observation(name="get_order", as_type="tool", input={"id": "A1"}) as tool:
        tool.update(output={"state": "shipped"})
    turn.update(output="Shipped.")
    turn.score_trace(name="helpful", value=1, data_type="BOOLEAN")
langfuse.create_score(name="mood", value="calm", session_id="chat-1")

langfuse.create_dataset(name="shop/orders é", metadata={"effects": "same"})
for number in range(3):
    langfuse.create_dataset_item(
        dataset_name="shop/orders é", input=f"A{number}", expected_output=f"a{number}"
    )
dataset = langfuse.get_dataset("shop/orders é", fetch_items_page_size=2)
result = dataset.run_experiment(
    name="lower",
    run_name="nightly é",
    description="Lowers the input",
    task=lambda *, item, **_: item.input.lower(),
    evaluators=[
        lambda *, output, expected_output, **_: Evaluation(name="same", value=output == expected_output)
    ],
    run_evaluators=[lambda *, item_results, **_: Evaluation(name="count", value=len(item_results))],
)
langfuse.flush()

api = langfuse.api
if version("langfuse").startswith("5."):
    steps = api.observations.get_many(session_id="chat-1", fields="core,basic,io").data
    (run,) = api.experiments.list(from_start_time=dataset.created_at).data
    results = api.experiments.list_items(from_start_time=dataset.created_at, experiment_id=run.id).data
    scores = api.scores.get_many(trace_id=turn.trace_id).data
else:
    (listed,) = api.sessions.get("chat-1").traces
    assert [trace.id for trace in api.trace.list(session_id="chat-1").data] == [listed.id]
    trace = api.trace.get(listed.id)
    steps, scores = trace.observations, trace.scores
    results = langfuse.get_dataset_run(dataset_name=dataset.name, run_name="nightly é").dataset_run_items
read = {
    "steps": [step.name for step in steps],
    "scores": [score.name for score in scores],
    "results": len(results),
}
print(json.dumps(read))
langfuse.shutdown()
