import copy
import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from relive import FormatError, import_sessions, suite
from relive.cli import main
from relive.formats.reading import read_sources
from relive.messages.apis.anthropic_messages import AnthropicMessages
from relive.messages.apis.api import ModelReply
from relive.messages.apis.bedrock_converse import BedrockConverse
from relive.messages.apis.openai_chat import OpenAIChat
from tests.support import conversations as said
from tests.support.chat_logs import assistant, calls, read_one, write_lines
from tests.support.conversations import ASK, DONE, FILES, FOUND, ORDER, READ, WRITE


def read_lines(folder, lines, **options):
    (recording,) = import_sessions(write_lines(folder / "log.jsonl", lines), **options)
    return recording


def clerk(name):
    def agent(prompt, tools):
        if prompt == ASK:
            tools["get_plot"]({"plot": 7})
            return FOUND
        tools["reserve_plot"]({"plot": 7, "name": name})
        return DONE

    return agent


def assert_is_the_conversation(recording):
    got = [
        (name, given, json.loads(out) if isinstance(out, str) else out)
        for name, given, out in calls(recording)
    ]
    assert got == [READ[1:], WRITE[1:]]
    assert [(turn.user_message(), turn.output) for turn in recording.turns()] == [(ASK, FOUND), (ORDER, DONE)]
    assert recording.warnings == []


@pytest.mark.parametrize("kind", FILES)
def test_each_format_is_recognised_or_named(tmp_path, kind):
    recording = read_lines(tmp_path, FILES[kind])
    assert_is_the_conversation(recording)
    assert read_lines(tmp_path, FILES[kind], format=kind.split()[0]) == recording


@pytest.mark.parametrize("kind", [kind for kind in FILES if len(FILES[kind]) > 1])
def test_lines_may_be_gathered_in_an_array(tmp_path, kind):
    assert_is_the_conversation(read_one(tmp_path, FILES[kind]))


@pytest.mark.parametrize("kind", FILES)
def test_each_format_pins_and_replays_and_its_broken_twin_fails(tmp_path, kind):
    log = write_lines(tmp_path / "log.jsonl", FILES[kind])
    pinned = CliRunner().invoke(main, ["pin", str(log), "--to", str(tmp_path / "suite")])
    assert pinned.exit_code == 0, pinned.output
    (case,) = suite(tmp_path / "suite")

    # This clerk has no model, so nothing shows whether it hands off as ADK's agent did.
    expected = ["unseen_decision"] if kind in ("adk session", "adk events") else []
    assert [each.code for each in case.run(clerk("Ada")).findings if each.status] == expected
    assert case.run(clerk("Bob")).status == "FAIL"


@pytest.mark.parametrize("kind", ["bedrock exchange", "bedrock invocations", "gemini rest"])
def test_the_request_gives_the_prompt_the_model_and_the_schemas(tmp_path, kind):
    recording = read_lines(tmp_path, FILES[kind])
    last = recording.generations()[-1]
    assert last.input[0] == {"role": "system", "content": "Be brief."}
    assert last.model in ("nova", "flash")
    assert recording.tools["get_plot"].parameters == said.SCHEMA


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, kind):
    rng = random.Random(kind)
    for _ in range(25):
        lines = copy.deepcopy(FILES[kind])
        holder, key = rng.choice(list(places(lines)))
        holder[key] = rng.choice([None, 3, "x", "", [], {}, [[]], [3], {"a": []}, True])
        errors = []
        read = list(read_sources([write_lines(tmp_path / "log.jsonl", lines)], on_error=errors.append))
        assert read or errors


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_invocations_that_part_ways_are_two_sessions(tmp_path):
    other = copy.deepcopy(said.invocations()[1]) | {"requestId": "other"}
    other["output"]["outputBodyJson"]["output"]["message"]["content"] = [{"text": "It is taken."}]
    path = write_lines(tmp_path / "log.jsonl", [other, *said.invocations()])
    assert [(each.session_id, len(each.turns())) for each in import_sessions(path)] == [
        ("other", 1),
        ("r8", 2),
    ]


def test_bedrocks_wrapped_words_are_text(tmp_path):
    cited = {"citationsContent": {"content": [{"text": "Yes."}], "citations": [{"title": "Map"}]}}
    asked = {"role": "user", "content": [{"guardContent": {"text": {"text": ASK}}}]}
    recording = read_one(tmp_path, [asked, {"role": "assistant", "content": [cited]}])
    assert (recording.turn(0).input, recording.final_output()) == (ASK, "Yes.")
    assert "citationsContent.citations" in recording.warnings[0]


def save(path: Path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def test_strands_folders(tmp_path):
    agent = tmp_path / "session_old/agents/agent_default"
    save(tmp_path / "session_old/session.json", {"session_id": "old", "session_type": "AGENT"})
    save(agent / "agent.json", {"agent_id": "default"})
    for stored in said.strands_stored():
        save(agent / f"messages/message_{stored['message_id']}.json", stored)
    for name in ("snapshot_latest.json", "immutable_history/snapshot_1.json"):
        save(tmp_path / "session/new/scopes/agent/default/snapshots" / name, said.strands_snapshot())

    recordings = list(import_sessions(tmp_path))
    assert sorted(each.session_id for each in recordings) == ["new", "old"]
    for recording in (*recordings, *import_sessions(agent)):
        assert_is_the_conversation(recording)

    (agent / "messages/message_3.json").unlink()
    assert "gap" in next(import_sessions(agent)).warnings[-1]
    (agent / "messages/message_4.json").write_text("{")
    with pytest.raises(FormatError, match=r"message_4\.json"):
        list(import_sessions(agent))


def test_adk_hand_offs_are_steps_and_rewound_turns_are_named(tmp_path):
    session = said.adk_session()
    session["events"] += [
        said.adk_event("user", {"text": "And plot 8?"}, invocationId="j"),
        {"invocationId": "k", "author": "user", "actions": {"rewindBeforeInvocationId": "j"}},
    ]
    recording = read_one(tmp_path, session)
    assert [each.type for each in recording.select(name="transfer_to_agent")] == ["SPAN"]
    assert recording.user_messages() == [ASK, ORDER]
    assert "rewound" in recording.warnings[0]


def test_sharegpt_parallel_calls_get_their_own_answers(tmp_path):
    asked = json.dumps([{"name": "f", "arguments": {"n": 1}}, {"name": "g"}])
    tagged = "<tool_response>1</tool_response>\n<tool_response>2</tool_response>"
    for answers in (("observation", "[1, 2]"), ("human", tagged)):
        turns = [("human", "Go"), ("function_call", asked), answers]
        recording = read_one(tmp_path, [{"from": speaker, "value": value} for speaker, value in turns])
        assert (calls(recording), len(recording.turns())) == ([("f", {"n": 1}, "1"), ("g", {}, "2")], 1)


def test_claude_codes_own_messages_start_no_turn(tmp_path):
    user, reply = said.claude_user, said.claude_reply
    reminder = {"type": "text", "text": "<system-reminder>Be kind.</system-reminder>"}
    lines = said.linked(
        [
            user("<command-name>/model</command-name>\n<command-args></command-args>"),
            user("<local-command-stdout>Set the model</local-command-stdout>"),
            user([reminder, {"type": "text", "text": "Hello"}]),
            reply("m1", "Hi."),
            user([{"type": "text", "text": "[Request interrupted by user]"}]),
            {"type": "system", "subtype": "compact_boundary", "parentUuid": None, "logicalParentUuid": "u4"},
            user("The story so far.", isCompactSummary=True),
            user("<command-name>/review</command-name>\n<command-args>a < b</command-args>"),
            user("Review this.", isMeta=True),
            reply("m2", "Fine."),
        ]
    )
    recording = read_lines(tmp_path, [{"type": "summary", "summary": "Hello", "leafUuid": "u9"}, *lines])
    assert [(turn.input, turn.output) for turn in recording.turns()] == [
        ("Hello", "Hi."),
        ("/review a < b", "Fine."),
    ]
    assert recording.generations()[0].usage == {"input": 7, "output": 2, "total": 9}


def test_claude_codes_parallel_calls_are_kept_and_other_branches_named(tmp_path):
    user, reply, use, result = said.claude_user, said.claude_reply, said.tool_use, said.tool_result
    lines = [
        user("Look"),
        reply("m1", use("a", "Read", {"n": 1})),
        reply("m1", use("b", "Task", {"n": 2})),
        user(result("a", "one"), parentUuid="u1"),
        user("Search", isSidechain=True, parentUuid=None),
        reply("s1", use("c", "Grep", {}), isSidechain=True),
        user(result("b", "two"), parentUuid="u2"),
        reply("m2", "Seen."),
        user("Delete it"),
        reply("m3", use("d", "Bash", {})),
        user("Keep it", parentUuid="u7"),
        reply("m4", "Kept."),
    ]
    recording = read_lines(tmp_path, said.linked(lines))
    assert calls(recording) == [("Read", {"n": 1}, "one"), ("Task", {"n": 2}, "two")]
    assert (recording.user_messages(), len(recording.generations())) == (["Look", "Keep it"], 3)
    assert "rewound" in recording.warnings[0] and "subagents" in recording.warnings[0]


def test_a_picture_that_is_pasted_after_an_interruption_starts_a_turn(tmp_path):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    lines = [
        *said.claude_code()[:4],
        said.claude_user("[Request interrupted by user for tool use]"),
        said.claude_user([{"type": "text", "text": "This one"}, picture]),
    ]
    assert read_lines(tmp_path, said.linked(lines)).user_messages() == [ASK, "This one"]


def test_a_claude_code_project_folder(tmp_path):
    write_lines(tmp_path / "plots.jsonl", said.claude_code())
    write_lines(tmp_path / "empty.jsonl", [{"type": "file-history-snapshot", "messageId": "m"}])
    save(tmp_path / "plots/subagents/agent-a1.meta.json", {"agentType": "Explore"})
    own = [line | {"isSidechain": True, "agentId": "a1"} for line in said.claude_code()]
    write_lines(tmp_path / "plots/subagents/agent-a1.jsonl", own)

    assert sorted(each.session_id for each in import_sessions(tmp_path)) == ["plots", "plots-a1"]
    with pytest.raises(FormatError, match="holds no session"):
        list(import_sessions(tmp_path / "empty.jsonl"))


def test_codex_keeps_what_was_typed_and_names_what_was_rolled_back(tmp_path):
    typed = "<note>Plot 8</note>"
    lines = [
        *said.codex(),
        said.codex_line({"message": "The story so far."}, "compacted"),
        said.codex_says("user", "Never mind"),
        said.codex_line({"type": "thread_rolled_back", "num_turns": 1}, "event_msg"),
        said.codex_says("user", typed),
        said.codex_line({"type": "user_message", "message": typed}, "event_msg"),
        said.codex_line({"type": "reasoning", "summary": [], "content": None}),
    ]
    recording = read_lines(tmp_path, lines)
    assert recording.user_messages() == [ASK, ORDER, typed]
    assert recording.warnings[0].endswith("reasoning, turns that the user rewound")


@pytest.mark.parametrize(
    "api", [AnthropicMessages(), BedrockConverse(), OpenAIChat()], ids=lambda api: api.name
)
def test_bedrocks_log_of_a_stream_gives_the_reply_unless_it_broke_off(tmp_path, api):
    reply = assistant("One moment, I will look.", ("a", "get_plot", '{"plot": 7}'))
    request = {"model": "m", "messages": [{"role": "user", "content": ASK}]}
    events = list(api.split(api.write_reply(ModelReply(reply), request), request))
    if isinstance(api, BedrockConverse):
        events = [{event.pop("type"): event} for event in events]
    line = {"schemaType": "ModelInvocationLog", "input": {"inputBodyJson": request}}

    whole = read_lines(tmp_path, [line | {"output": {"outputBodyJson": events}}])
    assert (whole.final_output(), calls(whole)) == (reply["content"], [("get_plot", {"plot": 7}, None)])
    cut = read_lines(tmp_path, [line | {"output": {"outputBodyJson": events[:3]}}])
    assert (cut.final_output(), cut.warnings) == (None, ["the log has no whole reply to the last model call"])


@pytest.mark.parametrize(
    "answers", [["1", "2"], ["[1, 2]"], ['[{"name": "g", "content": "2"}, {"name": "f", "content": "1"}]']]
)
def test_llama_factorys_blocks_answer_each_call(tmp_path, answers):
    def blocks(role, kind, values):
        return {"role": role, "content": [{"type": kind, "value": value} for value in values]}

    asked = blocks("assistant", "tool_call", [json.dumps({"name": name, "arguments": {}}) for name in "fg"])
    log = [blocks("user", "text", ["Go"]), asked, blocks("tool", "text", answers)]
    assert calls(read_one(tmp_path, {"messages": log})) == [("f", {}, "1"), ("g", {}, "2")]
