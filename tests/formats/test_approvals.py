"""A call that paused for a person's decision is one call in one turn, and a rejected one is no write."""

import pytest

from relive import ReplayCase, import_sessions
from relive.data.recording import APPROVAL_KEY
from relive.formats.chat_writer import to_chat
from tests.support import conversations as said
from tests.support.chat_logs import answer, assistant, calls, read_one, user, write_lines

ASK, NAME, GIVEN, TEXT = "Cancel plot 7", "cancel_plot", {"plot": 7}, '{"plot": 7}'


def responses(approved):
    call = {"server_label": "garden", "name": NAME, "arguments": TEXT}
    ran = {"type": "mcp_call", "id": "m", "approval_request_id": "r", "output": "ok", "error": None, **call}
    decided = {"type": "mcp_approval_response", "approval_request_id": "r", "approve": approved}
    paused = [user(ASK), {"type": "mcp_approval_request", "id": "r", **call}, decided]
    return [*paused, *([ran] if approved else []), assistant("Done.")]


def vercel_model(approved):
    named = {"toolCallId": "c", "toolName": NAME}
    request = {"type": "tool-approval-request", "approvalId": "r", "toolCallId": "c"}
    output = {"type": "text", "value": "ok"} if approved else {"type": "execution-denied"}
    return [
        user(ASK),
        {"role": "assistant", "content": [{"type": "tool-call", **named, "input": GIVEN}, request]},
        {
            "role": "tool",
            "content": [{"type": "tool-approval-response", "approvalId": "r", "approved": approved}],
        },
        {"role": "tool", "content": [{"type": "tool-result", **named, "output": output}]},
        assistant("Done."),
    ]


def vercel_ui(approved):
    (message,) = said.ui_turn("c", NAME, GIVEN, "ok" if approved else None, "Done.")
    message["parts"][1] |= {"approval": {"id": "r", "approved": approved}}
    message["parts"][1] |= {} if approved else {"state": "output-denied"}
    return [user(ASK), message]


def adk(approved):
    def response(body):
        return {"functionResponse": {"id": "c", "name": NAME, "response": body}}

    call, asking = {"id": "c", "name": NAME, "args": GIVEN}, {"id": "r", "name": "adk_request_confirmation"}
    waits = {"requestedToolConfirmations": {"c": {"confirmed": False}}}
    return [
        said.adk_event("user", {"text": ASK}),
        said.adk_event("clerk", {"functionCall": call}),
        said.adk_event("clerk", {"functionCall": asking | {"args": {"originalFunctionCall": call}}}),
        said.adk_event("clerk", response({"error": "This tool call requires confirmation"}), actions=waits),
        said.adk_event("user", {"functionResponse": asking | {"response": {"confirmed": approved}}}),
        said.adk_event("clerk", response("ok" if approved else {"error": "This tool call is rejected."})),
        said.adk_event("clerk", {"text": "Done."}),
    ]


def claude_code(_):
    denied = said.tool_result("c", "The user doesn't want to proceed with this tool use.", is_error=True)
    asking = said.claude_reply("m", said.tool_use("c", NAME, GIVEN))
    return said.linked(
        [said.claude_user(ASK), asking, said.claude_user(denied), said.claude_reply("n", "Done.")]
    )


def codex(_):
    return [
        said.codex_says("user", ASK),
        said.codex_line({"type": "function_call", "call_id": "c", "name": NAME, "arguments": TEXT}),
        said.codex_line({"type": "function_call_output", "call_id": "c", "output": "patch rejected by user"}),
        said.codex_says("assistant", "Done."),
    ]


def the_call(tmp_path, lines):
    (recording,) = import_sessions(write_lines(tmp_path / "log.jsonl", lines))
    (call,) = recording.tool_calls()
    assert (recording.user_messages(), recording.final_output(), recording.warnings) == ([ASK], "Done.", [])
    assert (call.name, call.input) == (NAME, GIVEN)
    (again,) = read_one(tmp_path, to_chat(recording)).tool_calls()
    assert (again.metadata, again.level) == (call.metadata, call.level)
    case = ReplayCase.from_recording(recording, effects="same", tools={NAME: {"writes": True}})
    return call, case.run(lambda prompt: "Done.").status


@pytest.mark.parametrize("log", [responses, vercel_model, vercel_ui, adk])
def test_an_approved_call_is_one_write(tmp_path, log):
    call, without_it = the_call(tmp_path, log(True))
    assert (call.metadata, call.output, call.error) == ({APPROVAL_KEY: "approved"}, "ok", None)
    assert without_it == "FAIL"


@pytest.mark.parametrize("log", [responses, vercel_model, vercel_ui, adk, claude_code, codex])
def test_a_rejected_call_is_no_write(tmp_path, log):
    call, without_it = the_call(tmp_path, log(False))
    assert (call.metadata, call.level) == ({APPROVAL_KEY: "rejected"}, "WARNING")
    assert call.error and call.output
    assert without_it != "FAIL"


def test_an_adk_eval_case_that_has_the_decision_for_its_message(tmp_path):
    _, *events = ({"author": each["author"], "content": each["content"]} for each in adk(True))
    turn = {"user_content": events.pop(3)["content"], "intermediate_data": {"invocation_events": events}}
    recording = read_one(tmp_path, {"eval_cases": [{"eval_id": "e", "conversation": [turn]}]})
    (call,) = recording.tool_calls()
    assert (call.output, call.metadata) == ("ok", {APPROVAL_KEY: "approved"})
    assert "ADK did not save" in recording.warnings[0]


@pytest.mark.parametrize(("between", "replies"), [([], 2), ([user("Yes")], 3)])
def test_a_call_that_is_repeated_after_its_pause_counts_where_it_ran(tmp_path, between, replies):
    asking = assistant(None, ("c", NAME, TEXT))
    recording = read_one(
        tmp_path, [user(ASK), asking, *between, asking, answer("c", "ok"), assistant("Done.")]
    )
    assert (calls(recording), recording.warnings) == ([(NAME, GIVEN, "ok")], [])
    assert (len(recording.turn(-1).tool_calls), len(recording.generations())) == (1, replies)


def test_a_call_that_is_repeated_after_its_answer_is_two(tmp_path):
    made = [assistant(None, ("c", NAME, TEXT)), answer("c", "ok")]
    assert len(read_one(tmp_path, [user(ASK), *made, *made]).tool_calls()) == 2
