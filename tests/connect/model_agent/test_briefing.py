"""Which system prompt and tool definitions the model gets."""

import json
from pathlib import Path

import pytest

import relive
from relive.data.recording import PROMPTS_KEY
from relive.formats.chats.chat_log import from_chat
from tests.connect.model_agent.shop import NUMBER, PROMPT, TEXT, TOOLS, answered, case, codes, log, tool, user
from tests.support.scripted_model import calls, says

FUNCTIONS = [each["function"] for each in TOOLS]


def respelled(key):
    return [{"name": f["name"], "description": f["description"], key: f["parameters"]} for f in FUNCTIONS]


def in_capitals(value):
    text = json.dumps(value)
    for kind in ("object", "string", "number"):
        text = text.replace(f'"{kind}"', f'"{kind.upper()}"')
    return json.loads(text)


SPELLINGS = {
    "chat": TOOLS,
    "responses": [{"type": "function", **each} for each in FUNCTIONS] + [{"type": "web_search"}],
    "anthropic": [*respelled("input_schema"), {"type": "web_search_20250305", "name": "web_search"}],
    "mcp": respelled("inputSchema"),
    "gemini": [{"functionDeclarations": in_capitals(FUNCTIONS)}],
    "bedrock": [
        {"toolSpec": f | {"inputSchema": {"json": f["inputSchema"]}}} for f in respelled("inputSchema")
    ],
}


def model_call(id, prompt, reply, tools=(), **more):
    messages = [{"role": "system", "content": prompt}, user("Where is A1?")]
    return relive.Observation(
        id, "GENERATION", input=messages, output=reply, request={"tools": [*tools]}, **more
    )


def session(*observations, output="It is lost.", **more):
    turn = relive.Turn("t1", input="Where is A1?", output=output, observations=[*observations])
    return relive.Recording("s", traces=[turn], **more)


def look_up():
    return relive.Observation("c1", "TOOL", "get_order", input={"id": "A1"}, output={"total": 40})


def offered(model):
    return {each["function"]["name"]: each["function"] for each in model.requests[-1].get("tools", ())}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_providers_recorded_definitions_are_sent_as_openais(model, agent, spelling):
    assert case(log(tools=SPELLINGS[spelling])).run(agent).status == "PASS"
    assert model.requests[0]["tools"] == TOOLS


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    "wrap", [list, lambda tools: {"tools": tools}, lambda tools: {"result": {"tools": tools}}]
)
def test_files_as_users_save_them_replace_the_recorded_ones(model, tmp_path, spelling, wrap):
    prompt, tools = tmp_path / "prompt.md", tmp_path / "tools.json"
    prompt.write_text("Be brief.\nBe kind.", "utf-8-sig", newline="\r\n")
    tools.write_text(json.dumps(wrap(SPELLINGS[spelling]), indent=1), "utf-8-sig", newline="\r\n")
    agent = relive.ModelAgent("small", model.openai_url, system_prompt=prompt, tool_definitions=tools)
    assert case(log(tools=TOOLS[:2])).run(agent).status == "PASS"
    first = model.requests[0]
    assert (first["messages"][0]["content"], first["tools"]) == ("Be brief.\nBe kind.", TOOLS)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "the file is empty; save the tool definitions"),
        ('[{"name": "a"},', "cut off"),
        ('["refund"]', "tool 1 is no object with a name"),
        ('{"refund": {"description": "Pays back"}}', "tool 1 is no object with a name"),
        ('[{"name": "a"}, {"name": "a"}]', "a is defined twice"),
        ('[{"name": "a", "parameters": ["id"]}]', "parameters of tool 1 are no object"),
    ],
)
def test_a_bad_file_of_definitions_is_refused(tmp_path, text, problem):
    (path := tmp_path / "tools.json").write_text(text)
    with pytest.raises(relive.SuiteError, match=rf"tools\.json: .*{problem}"):
        relive.ModelAgent("small", "http://127.0.0.1:1/v1", tool_definitions=path)


def test_other_slips_are_refused(tmp_path):
    url = "http://127.0.0.1:1/v1"
    with pytest.raises(relive.SuiteError, match="must be like"):
        relive.ModelAgent(url, "small")
    with pytest.raises(relive.SuiteError, match="cannot read"):
        relive.ModelAgent("small", url, system_prompt=tmp_path / "none.txt")
    with pytest.raises(relive.SuiteError, match="pass Path"):
        relive.ModelAgent("small", url, system_prompt=str(Path(__file__)))


def test_names_and_schemas_that_the_api_refuses_are_bent_and_bent_back(model, agent):
    ids = {"type": "ARRAY", "min_items": "1", "nullable": True, "format": None}
    tools = [tool("shop.get", type=ids), tool("shop_get"), {"name": "x" * 70}]
    messages = [user("Hi"), *answered("shop.get", {}, "lost"), says("Lost.")]

    def script(messages):
        return says("Lost.") if len(messages) > 1 else calls((next(iter(offered(model))), {}))

    model.script = script
    assert case(log(messages=messages, tools=tools)).run(agent).status == "PASS"
    bent, plain, long = offered(model).values()
    assert bent["name"].startswith("shop_get_") and (plain["name"], long["name"]) == ("shop_get", "x" * 64)
    assert bent["parameters"]["properties"] == {
        "type": {"type": ["array", "null"], "minItems": 1, "items": {}}
    }
    assert long["parameters"] == {"type": "object", "properties": {}}
    assert model.requests[-1]["messages"][1]["tool_calls"][0]["function"]["name"] == bent["name"]


def test_with_no_definitions_the_whole_suites_calls_give_them_and_it_is_said_once(model, agent, caplog):
    rows = [{"sku": "K1", "count": 2}]
    other = {"messages": [user("Order"), *answered("order", {"rows": rows}, "ok"), says("Done.")]}
    suite = relive.ReplaySuite([case(log(order, tools=None)) for order in ("A1", "B2")] + [case(other)])
    model.script, clerk = (
        (lambda asked: clerk(asked) if asked[0]["role"] == "system" else says("No.")),
        model.script,
    )
    assert suite.run(agent, concurrency=2).passed == 2
    assert {name: each["parameters"]["properties"] for name, each in offered(model).items()} == {
        "get_order": {"id": TEXT},
        "order": {
            "rows": {
                "type": "array",
                "items": {"type": "object", "properties": {"sku": TEXT, "count": NUMBER}},
            }
        },
        "refund": {"id": TEXT, "amount": NUMBER},
    }
    assert caplog.text.count("made from the suite's recorded calls") == 1


def test_the_call_that_gave_the_reply_counts_and_no_guardrail_or_call_inside_a_tool(model, agent):
    recording = session(
        model_call("g1", "Is this safe?", says("Safe."), [tool("verdict")]),
        model_call(
            "g2", "You route.", calls(("get_order", {"id": "A1"})), [TOOLS[0], tool("transfer_to_clerk")]
        ),
        look_up(),
        model_call("g3", "You search.", says("It is lost."), [tool("sql")], parent_id="c1"),
        model_call("g4", PROMPT, says("Well. It is lost."), TOOLS[1:]),
        model_call("g5", "Is this polite?", says("It is."), [tool("verdict")]),
    )
    assert case(recording).run(agent).status == "PASS"
    assert model.requests[0]["messages"][:-1] == [{"role": "system", "content": PROMPT}]
    assert sorted(offered(model)) == ["close_account", "get_order", "refund"]


def test_a_prompt_that_the_provider_held_is_found_in_the_earlier_call(model, agent):
    request = {"previous_response_id": "r1", "tools": TOOLS}
    later = relive.Observation(
        "g2", "GENERATION", input=[user("")], output=says("It is lost."), request=request
    )
    case(session(model_call("g1", PROMPT, calls(("get_order", {"id": "A1"})), TOOLS), look_up(), later)).run(
        agent
    )
    assert model.requests[0]["messages"][0]["content"] == PROMPT


@pytest.mark.parametrize(
    ("kept", "first", "warnings"),
    [
        ([PROMPT], PROMPT, []),
        (["Safe?", PROMPT], PROMPT, ["unknown_prompt"]),
        ([], "Where is A1?", ["unknown_prompt"]),
    ],
)
def test_with_no_model_calls_the_kept_prompt_is_used(model, agent, kept, first, warnings):
    check = case(session(look_up(), metadata={PROMPTS_KEY: kept})).run(agent)
    assert (check.status, codes(check), model.requests[0]["messages"][0]["content"]) == (
        "PASS",
        warnings,
        first,
    )


def test_a_frameworks_final_tool_gives_the_reply(model, agent):
    reply = {"state": "lost"}
    final = calls(("final_result", reply))
    recording = session(model_call("g1", PROMPT, final, [tool("final_result", state=TEXT)]), output=reply)
    model.script = lambda _: final
    check = case(recording, output_exact=True).run(agent)
    assert (check.status, check.calls, len(model.requests)) == ("PASS", 0, 1)


def test_a_call_under_steering_needs_no_recorded_answer(model, agent):
    model.script = lambda asked: says("It is lost.") if asked[-1]["role"] == "tool" else calls(("route", {}))
    recording = session(model_call("g1", PROMPT, says("It is lost."), [tool("route")]))
    assert case(recording).run(agent).status == "DRIFT"
    assert case(recording, steering=["route"]).run(agent).status == "PASS"
    assert case(recording, steering=["route"], must_not_call=["route"]).run(agent).status == "FAIL"


def test_a_write_of_the_agents_own_code_is_not_held_against_the_model(model, agent):
    write = relive.Observation("c2", "TOOL", "refund", input={"id": "A1"}, output="done")
    check = case(session(look_up(), model_call("g1", PROMPT, says("It is lost."), TOOLS[:1]), write)).run(
        agent
    )
    assert (check.status, codes(check)[0]) == ("DRIFT", "not_offered")


def test_recorded_definitions_work_after_a_rename(agent):
    renamed = {"writes": True, "renamed_from": "refund", "renamed_args": {"amount": "sum"}}
    tools = {"get_order": {"writes": False}, "pay_back": renamed}
    assert case(from_chat(log()), tools=tools).run(agent).status == "PASS"
