import json
import math

import pytest

from relive import import_sessions, load_fixture
from relive.data.errors import FormatError
from tests.support.chat_logs import answer, assistant, calls, conversation, read_one, user, write_lines


def test_a_turn_for_each_user_message_and_a_generation_for_each_reply(tmp_path):
    messages = [{"role": "system", "content": "Be brief."}, *conversation("")["messages"], user("Bye")]
    recording = read_one(tmp_path, {"id": 7, "messages": messages, "metadata": {"a": 1}, "model": "m"})

    assert (recording.session_id, recording.metadata) == ("7", {"a": 1})
    assert recording.user_messages() == ["Kiln 2?", "Bye"]
    assert [turn.answered for turn in recording.turns()] == [True, False]
    assert recording.final_output() == "It is warm."
    first, second = recording.generations()
    assert (first.input, first.output, first.model) == (messages[:2], messages[2], "m")
    assert second.input == messages[:4]
    (call,) = recording.tool_calls()
    assert (call.input, call.output, call.parent_id, call.call_id) == ({"kiln": 2}, "warm", first.id, "a")


def test_a_reused_id_pairs_with_the_answer_that_follows(tmp_path):
    log = [user("Go"), assistant(None, ("a", "lost", "{}"))]
    log += [assistant(None, ("a", "f", '{"n": 1}')), answer("a", "one")]
    log += [assistant(None, ("a", "f", '{"n": 2}'), ("b", "g", "")), answer("b", "three"), answer("a", "two")]
    recording = read_one(tmp_path, log)

    assert calls(recording)[1:] == [("f", {"n": 1}, "one"), ("f", {"n": 2}, "two"), ("g", {}, "three")]
    assert not recording.tool_calls()[0].captured
    assert recording.warnings == ["turn 1: the log has no answer to lost; its stub is a miss"]


def test_only_the_outer_layer_of_arguments_is_decoded_and_answers_stay_text(tmp_path):
    log = [user("Go"), assistant(None, ("a", "f", '{"note":"[4]","bin":"12"}')), answer("a", '{"n": 1}')]
    assert calls(read_one(tmp_path, log)) == [("f", {"note": "[4]", "bin": "12"}, '{"n": 1}')]


@pytest.mark.parametrize("arguments", ['{"cut": ', "[1]", '"{}"', None])
def test_arguments_that_are_no_object_are_not_guessed(tmp_path, arguments):
    recording = read_one(tmp_path, [user("Go"), assistant(None, ("a", "f", arguments)), answer("a", "x")])
    assert recording.tool_calls()[0].input is None
    assert "arguments of f" in recording.warnings[0]


def test_an_answer_to_another_id_is_not_given_to_a_waiting_call(tmp_path):
    recording = read_one(tmp_path, [user("Go"), assistant(None, ("a", "f", "{}")), answer("z", "x")])
    assert not recording.tool_calls()[0].captured
    assert "belongs to no call" in recording.warnings[0]


def test_the_older_function_call_spelling(tmp_path):
    asking = {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": '{"n": 1}'}}
    log = [user("Go"), asking, {"role": "function", "name": "f", "content": "ok"}]
    assert calls(read_one(tmp_path, log)) == [("f", {"n": 1}, "ok")]


def test_a_logged_request_and_response(tmp_path):
    schema = {"type": "object", "properties": {"limit": {"default": 20}}}
    tools = [{"type": "function", "function": {"name": "list_bins", "parameters": schema}}]
    request = {"messages": [user("Hi")], "tools": tools, "temperature": 0}
    recording = read_one(
        tmp_path, {"request": request, "response": {"choices": [{"message": assistant("Yo")}]}}
    )

    assert recording.final_output() == "Yo"
    assert recording.tools["list_bins"].parameters == schema
    assert recording.generations()[0].request == {"tools": tools, "temperature": 0}


def test_anthropic_messages(tmp_path):
    uses = [
        {"type": "tool_use", "id": name, "name": "price", "input": {"wood": name}} for name in ("oak", "elm")
    ]
    results = [
        {"type": "tool_result", "tool_use_id": "elm", "content": "sold out", "is_error": True},
        {"type": "tool_result", "tool_use_id": "oak", "content": [{"type": "text", "text": "12"}]},
    ]
    messages = [
        user([{"type": "text", "text": "Prices?"}]),
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, *uses]},
        user(results),
        {"role": "assistant", "content": [{"type": "text", "text": "Oak is 12."}]},
    ]
    tools = [{"name": "price", "input_schema": {"type": "object"}}]
    recording = read_one(tmp_path, {"system": "Be brief.", "messages": messages, "tools": tools})

    assert (recording.user_messages(), recording.final_output()) == (["Prices?"], "Oak is 12.")
    assert calls(recording) == [("price", {"wood": "oak"}, "12"), ("price", {"wood": "elm"}, "sold out")]
    assert [call.error for call in recording.tool_calls()] == [None, "sold out"]
    roles = [message["role"] for message in recording.generations()[1].input]
    assert roles == ["system", "user", "assistant", "tool", "tool"]
    assert recording.tools["price"].parameters == {"type": "object"}


RESPONSES_ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": "Prices?"}]},
    {"type": "reasoning", "summary": [], "content": []},
    {"type": "web_search_call", "id": "ws"},
    {"type": "function_call", "id": "fc1", "call_id": "a", "name": "price", "arguments": '{"wood":"oak"}'},
    {"type": "custom_tool_call", "call_id": "b", "name": "sql", "input": "select 1"},
    {"type": "custom_tool_call_output", "call_id": "b", "output": "1"},
    {"type": "function_call_output", "call_id": "a", "output": "12"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Oak is 12."}]},
]


@pytest.mark.parametrize(
    "documents",
    [
        [RESPONSES_ITEMS],
        [{"items": RESPONSES_ITEMS}],
        [{"input": RESPONSES_ITEMS[:-1], "output": RESPONSES_ITEMS[-1:]}],
        [{"input": "Prices?", "output": RESPONSES_ITEMS[1:]}],
        RESPONSES_ITEMS,
    ],
)
def test_responses_items(tmp_path, documents):
    (recording,) = import_sessions(write_lines(tmp_path / "log.jsonl", documents))

    assert (recording.user_messages(), recording.final_output()) == (["Prices?"], "Oak is 12.")
    assert calls(recording) == [("price", {"wood": "oak"}, "12"), ("sql", {"input": "select 1"}, "1")]
    assert len(recording.generations()) == 2
    assert "web_search_call" in recording.warnings[0]


def test_a_message_with_a_picture_keeps_it(tmp_path):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    recording = read_one(
        tmp_path, [user([{"type": "text", "text": "What is it?"}, picture]), assistant("Oak")]
    )

    assert recording.user_messages() == ["What is it?"]
    assert "data:image/png;base64,AAAA" in json.dumps(recording.turn(0).input)


def test_nan_and_lone_surrogates_survive_a_fixture(tmp_path):
    log = [user("a\ud800\x00"), assistant(None, ("a", "f", '{"mean": NaN}')), answer("a", "\udc00")]
    recording = load_fixture(read_one(tmp_path, log).to_fixture(tmp_path / "a.recording.json"))

    assert recording.user_messages() == ["a\ud800\x00"]
    assert math.isnan(recording.tool_calls()[0].input["mean"])
    assert recording.tool_calls()[0].output == "\udc00"


def test_a_log_with_no_id_gets_one_from_its_file_and_content(tmp_path):
    first, again, other = (read_one(tmp_path, [user(text)]).session_id for text in ("a", "a", "b"))
    assert first == again != other
    assert first.startswith("log-")


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "no user or assistant message"),
        ("Hi", "not a list"),
        ([user("Hi"), 3], "message 2 is not an object"),
        ([user("Hi"), {"role": "narrator"}], "the role 'narrator'"),
        ([user("Hi"), {"role": "assistant", "tool_calls": [{"id": "a"}]}], "has no name"),
    ],
)
def test_a_malformed_conversation_is_refused(tmp_path, messages, cause):
    with pytest.raises(FormatError, match=cause):
        read_one(tmp_path, {"messages": messages})


def test_a_conversation_that_repeats_itself_keeps_a_linear_fixture(tmp_path):
    def size(turns):
        log = [message for number in range(turns) for message in conversation("", f"{number}")["messages"]]
        return read_one(tmp_path, log).to_fixture(tmp_path / "a.recording.json").stat().st_size

    assert size(200) < 2.1 * size(100)


def test_real_conversations_keep_every_answer_in_small_fixtures(shared_data, tmp_path):
    path = shared_data / "airline" / "conversations.jsonl"
    for line, recording in zip(path.read_bytes().splitlines(), import_sessions(path), strict=True):
        answers = [each["content"] for each in json.loads(line)["messages"] if each["role"] == "tool"]
        assert [call.output for call in recording.tool_calls()] == answers
        assert recording.to_fixture(tmp_path / "a.recording.json").stat().st_size <= 2 * len(line)


def test_a_namespace_is_part_of_the_tools_name(tmp_path):
    call = {"type": "function_call", "call_id": "a", "namespace": "shed", "name": "open", "arguments": "{}"}
    schema = {"type": "function", "name": "open", "parameters": {"type": "object"}}
    tools = [{"type": "namespace", "name": "shed", "tools": [schema]}]
    recording = read_one(tmp_path, {"input": [user("Go"), call, answer("a", "ok")], "tools": tools})
    assert (calls(recording), list(recording.tools)) == ([("shed.open", {}, "ok")], ["shed.open"])


@pytest.mark.parametrize(
    "picture",
    [{"type": "input_image", "image_url": "https://example.com/a.png"}, {"inlineData": {"data": "AAAA"}}],
)
def test_a_tools_picture_in_the_users_name_starts_no_turn(tmp_path, picture):
    log = [user("Look"), assistant(None, ("a", "photo", "{}")), answer("a", "below"), user([picture])]
    recording = read_one(tmp_path, [*log, assistant("An oak."), user([picture]), assistant("An elm.")])
    assert [turn.output for turn in recording.turns()] == ["An oak.", "An elm."]
    assert "image" in recording.warnings[0]


@pytest.mark.parametrize("spell", [str.upper, str.title, " {}\t".format])
def test_the_case_and_padding_of_a_role_do_not_matter(tmp_path, spell):
    log = conversation("a")
    spelled = log | {"messages": [each | {"role": spell(each["role"])} for each in log["messages"]]}
    assert read_one(tmp_path, spelled) == read_one(tmp_path, log)


def test_a_reply_that_is_not_used_is_kept_or_named(tmp_path):
    choices = [{"message": assistant(text)} for text in ("Oak", "Elm")]
    recording = read_one(tmp_path, {"messages": [user("Which?")], "response": {"choices": choices}})
    assert (recording.final_output(), "choices after the first" in recording.warnings[0]) == ("Oak", True)
    recording = read_one(tmp_path, {"messages": [user("Which?")], "response": {"status": 500}})
    assert recording.extras["chat"] == {"response": {"status": 500}}


@pytest.mark.parametrize(
    "reply",
    [
        {"response": "Oak"},
        {"output": "Oak"},
        {"output": assistant("Oak")},
        {"completion": [assistant("Oak")]},
        {"response": {"status_code": 200, "body": {"choices": [{"message": assistant("Oak")}]}}},
    ],
)
def test_a_reply_beside_the_request_is_read_in_any_shape(tmp_path, reply):
    request = {"messages": [user("Which?")]}
    assert read_one(tmp_path, request | reply).final_output() == "Oak"
    assert read_one(tmp_path, {"body": request} | reply).final_output() == "Oak"
    assert (
        read_one(tmp_path, {"messages": [user("Which?"), assistant("Elm")]} | reply).final_output() == "Elm"
    )


def test_answers_with_no_id_go_to_the_tools_that_they_name(tmp_path):
    asked = [{"function": {"name": name, "arguments": {}}} for name in ("fire", "cool")]
    answers = [{"role": "tool", "tool_name": name, "content": f"{name}d"} for name in ("cool", "fire")]
    recording = read_one(tmp_path, [user("Go"), {"role": "assistant", "tool_calls": asked}, *answers])
    assert calls(recording) == [("fire", {}, "fired"), ("cool", {}, "coold")]


@pytest.mark.parametrize(
    "steps",
    [
        [
            {"type": "FUNCTION_CALL", "call_id": "a", "name": "fire", "arguments": "{}"},
            {"type": "Function_Call_Output", "call_id": "a", "output": "hot"},
        ],
        [
            {"role": "assistant", "content": [{"type": "TOOL_USE", "id": "a", "name": "fire", "input": {}}]},
            user([{"type": " tool_result", "tool_use_id": "a", "content": "hot"}]),
        ],
        [
            {
                "role": "Assistant",
                "parts": [{"type": "tool-fire", "state": "output-available", "input": {}, "output": "hot"}],
            }
        ],
    ],
)
def test_a_call_is_read_whatever_the_case_of_its_type_or_role(tmp_path, steps):
    recording = read_one(tmp_path, [user("Go"), *steps])
    assert (recording.user_messages(), calls(recording)) == (["Go"], [("fire", {}, "hot")])
