"""One conversation as each program writes it: a turn with a read, and a turn with a write."""

import json

ASK, FOUND, ORDER, DONE = "Is plot 7 free?", "Plot 7 is free.", "Reserve it for Ada.", "It is reserved."
READ = ("c1", "get_plot", {"plot": 7}, {"plot": 7, "free": True})
WRITE = ("c2", "reserve_plot", {"plot": 7, "name": "Ada"}, {"reserved": 7})
TURNS = [(ASK, READ, FOUND), (ORDER, WRITE, DONE)]
SCHEMA = {"type": "object", "properties": {"plot": {"type": "integer"}}}


def bedrock_messages(turns=TURNS):
    return [
        {"role": role, "content": [block]}
        for asked, (call_id, name, arguments, answer), reply in turns
        for role, block in [
            ("user", {"text": asked}),
            ("assistant", {"toolUse": {"toolUseId": call_id, "name": name, "input": arguments}}),
            ("user", {"toolResult": {"toolUseId": call_id, "content": [{"json": answer}]}}),
            ("assistant", {"text": reply}),
        ]
    ]


def converse(count=8):
    *sent, reply = bedrock_messages()[:count]
    tools = [{"toolSpec": {"name": "get_plot", "inputSchema": {"json": SCHEMA}}}]
    request = {"system": [{"text": "Be brief."}], "messages": sent, "toolConfig": {"tools": tools}}
    usage = {"inputTokens": 9, "outputTokens": 2}
    return request, {"output": {"message": reply}, "stopReason": "end_turn", "usage": usage}


def invocations():
    return [
        {
            "schemaType": "ModelInvocationLog",
            "requestId": f"r{count}",
            "modelId": "nova",
            "input": {"inputBodyJson": converse(count)[0]},
            "output": {"outputBodyJson": converse(count)[1]},
        }
        for count in (2, 4, 8, 6)
    ]


def strands_stored():
    return [
        {"message": each, "message_id": n, "redact_message": None}
        for n, each in enumerate(bedrock_messages())
    ]


def strands_snapshot():
    return {"scope": "agent", "schema_version": "1.0", "data": {"messages": bedrock_messages(), "state": {}}}


def contents(call_key="functionCall", answer_key="functionResponse", turns=TURNS):
    return [
        {"role": role, "parts": [part]}
        for asked, (_, name, arguments, answer), reply in turns
        for role, part in [
            ("user", {"text": asked}),
            ("model", {call_key: {"name": name, "args": arguments}}),
            ("user", {answer_key: {"name": name, "response": answer}}),
            ("model", {"text": reply}),
        ]
    ]


def gemini_rest():
    *sent, reply = contents()
    sent[0].pop("role")
    tools = [{"functionDeclarations": [{"name": "get_plot", "parametersJsonSchema": SCHEMA}]}]
    request = {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": sent, "tools": tools}
    return {"request": request, "response": {"candidates": [{"content": reply}], "modelVersion": "flash"}}


def gemini_sdk():
    unset = dict.fromkeys(("text", "function_call", "function_response", "inline_data", "thought"))
    listed = contents("function_call", "function_response")
    dumped = [each | {"parts": [unset | each["parts"][0]]} for each in listed]
    return {"model": "flash", "contents": dumped, "config": {"system_instruction": "Be brief."}}


def adk_event(author, *parts, **fields):
    content = {"role": "user" if author == "user" else "model", "parts": list(parts)}
    return {"invocationId": "i", "author": author, "content": content, **fields}


def adk_session():
    events = [adk_event("user" if n % 4 == 0 else "clerk", *c["parts"]) for n, c in enumerate(contents())]
    events[1:1] = [
        adk_event("root", {"functionCall": {"name": "transfer_to_agent", "args": {"agent_name": "clerk"}}}),
        adk_event("root", {"functionResponse": {"name": "transfer_to_agent", "response": {"result": None}}}),
        adk_event("clerk", {"text": "Let me"}, partial=True),
    ]
    return {"id": "plots", "appName": "garden", "userId": "ada", "state": {}, "events": events}


def adk_eval_set():
    listed = contents("function_call", "function_response")
    events = {"invocation_events": [{"author": "clerk", "content": each} for each in listed[1:3]]}
    lists = {
        "tool_uses": [listed[5]["parts"][0]["function_call"]],
        "tool_responses": [listed[6]["parts"][0]["function_response"]],
    }
    turns = [
        {"user_content": listed[at], "intermediate_data": between, "final_response": listed[at + 3]}
        for at, between in ((0, events), (4, lists))
    ]
    return {"eval_set_id": "garden", "eval_cases": [{"eval_id": "plots", "conversation": turns}]}


def vercel(turn, turns=TURNS):
    return [
        message
        for asked, call, reply in turns
        for message in ({"role": "user", "parts": [{"type": "text", "text": asked}]}, *turn(*call, reply))
    ]


def model_turn(call_id, name, arguments, answer, reply):
    named = {"toolCallId": call_id, "toolName": name}
    result = {"type": "tool-result", **named, "output": {"type": "json", "value": answer}}
    return [
        {"role": "assistant", "content": [{"type": "tool-call", **named, "input": arguments}]},
        {"role": "tool", "content": [result]},
        {"role": "assistant", "content": reply},
    ]


def ui_turn(call_id, name, arguments, answer, reply):
    tool = {"toolCallId": call_id, "state": "output-available", "input": arguments, "output": answer}
    step, text = {"type": "step-start"}, {"type": "text", "text": reply, "state": "done"}
    return [{"id": "m", "role": "assistant", "parts": [step, {"type": f"tool-{name}", **tool}, step, text]}]


def version_4_turn(call_id, name, arguments, answer, reply, has_parts=False):
    tool = {"state": "result", "toolCallId": call_id, "toolName": name, "args": arguments, "result": answer}
    parts = [{"type": "tool-invocation", "toolInvocation": tool}, {"type": "text", "text": reply}]
    message = {"role": "assistant", "content": reply, "toolInvocations": [tool]}
    return [message | {"parts": parts} if has_parts else message]


def sharegpt(calling, answering, turns=TURNS):
    listed = [
        {"from": speaker, "value": value}
        for asked, (_, name, arguments, answer), reply in turns
        for speaker, value in [
            ("human", asked),
            calling(json.dumps({"name": name, "arguments": arguments})),
            answering(name, answer),
            ("gpt", reply),
        ]
    ]
    return {"conversations": listed, "tools": json.dumps([{"name": "get_plot", "parameters": SCHEMA}])}


def hermes(turns=TURNS):
    def answering(name, answer):
        return "tool", f"<tool_response>\n{json.dumps({'name': name, 'content': answer})}\n</tool_response>"

    return sharegpt(lambda call: ("gpt", f"<tool_call>\n{call}\n</tool_call>"), answering, turns)


def llama_factory_blocks(turns=TURNS):
    return [
        {"role": role, "content": [{"type": kind, "value": value}]}
        for asked, (_, name, arguments, answer), reply in turns
        for role, kind, value in [
            ("user", "text", asked),
            ("assistant", "tool_call", json.dumps({"name": name, "arguments": arguments})),
            ("tool", "text", json.dumps(answer)),
            ("assistant", "text", reply),
        ]
    ]


def claude_user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def claude_reply(reply_id, block, **fields):
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    usage = {"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 2}
    message = {"id": reply_id, "role": "assistant", "model": "sonnet", "content": [block], "usage": usage}
    return {"type": "assistant", "message": message, **fields}


def tool_use(call_id, name, arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def tool_result(call_id, text, **fields):
    return [{"type": "tool_result", "tool_use_id": call_id, "content": text, **fields}]


def linked(lines):
    """Line `n` gets the uuid `un`, and follows the one before unless it says otherwise."""
    return [
        {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "sessionId": "plots"} | line
        for n, line in enumerate(lines)
    ]


def claude_code(turns=TURNS):
    lines = []
    for asked, (call_id, name, arguments, answer), reply in turns:
        lines += [
            claude_user(asked),
            claude_reply(f"m{call_id}", "One moment."),
            claude_reply(f"m{call_id}", tool_use(call_id, name, arguments)),
            claude_user(tool_result(call_id, json.dumps(answer))),
            claude_reply(f"n{call_id}", reply),
        ]
    return linked(lines)


def codex_line(payload, kind="response_item"):
    return {"timestamp": "2026-01-05T10:00:00Z", "type": kind, "payload": payload}


def codex_says(role, text):
    part = {"type": "input_text" if role == "user" else "output_text", "text": text}
    return codex_line({"type": "message", "role": role, "content": [part]})


def codex(turns=TURNS):
    lines = [
        codex_line({"id": "plots", "base_instructions": {"text": "Be brief."}}, "session_meta"),
        codex_says("user", "# AGENTS.md instructions for /garden\n\n<INSTRUCTIONS>\nDig.\n</INSTRUCTIONS>"),
        codex_says("user", "<environment_context>\n<cwd>/garden</cwd>\n</environment_context>"),
    ]
    for asked, (call_id, name, arguments, answer), reply in turns:
        call = {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        lines += [
            codex_line({"model": "gpt"}, "turn_context"),
            codex_says("user", asked),
            codex_line({"type": "user_message", "message": asked}, "event_msg"),
            codex_line(call),
            codex_line({"type": "function_call_output", "call_id": call_id, "output": json.dumps(answer)}),
            codex_says("assistant", reply),
        ]
    return lines


def gemini_call(call_id, name, arguments, answer, **fields):
    result = [{"functionResponse": {"id": call_id, "name": name, "response": answer}}]
    return {"id": call_id, "name": name, "args": arguments, "result": result, "status": "success", **fields}


def gemini_says(record_id, content, *calls):
    return {"id": record_id, "type": "gemini", "content": content, "model": "flash", "toolCalls": list(calls)}


def gemini_records(turns=TURNS):
    return [
        record
        for n, (asked, call, reply) in enumerate(turns)
        for record in (
            {"id": f"u{n}", "type": "user", "content": [{"text": asked}]},
            gemini_says(f"c{n}", "", gemini_call(*call)),
            gemini_says(f"r{n}", reply),
        )
    ]


GEMINI_HEADER = {"sessionId": "plots", "projectHash": "ab12"}
GEMINI_OPENING = [
    {
        "role": "user",
        "parts": [{"text": "This is the Gemini CLI. We are setting up the context for our chat."}],
    },
    {"role": "model", "parts": [{"text": "Got it. Thanks for the context!"}]},
]


def gemini_log(turns=TURNS):
    """Each reply is written again when its calls have run, and their answers once more as a message."""
    opening = {"id": "env", "type": "user", "content": [{"text": "<session_context>Linux</session_context>"}]}
    lines = [GEMINI_HEADER, {"$set": {"messages": [opening]}}]
    for record in gemini_records(turns):
        if calls := record.get("toolCalls"):
            answers = {"id": f"a{record['id']}", "type": "user", "content": calls[0]["result"]}
            lines += [record | {"toolCalls": []}, record, answers]
        else:
            lines += [record, {"$set": {"lastUpdated": "2026-01-05T10:00:00Z"}}]
    return lines


def atif_step(calls, results):
    listed = [{"tool_call_id": i, "function_name": name, "arguments": given} for i, name, given in calls]
    return {"source": "agent", "message": "", "tool_calls": listed, "observation": {"results": results}}


def trajectory(steps, **fields):
    numbered = [{"step_id": n, **step} for n, step in enumerate(steps, 1)]
    agent = {"name": "clerk", "version": "1", "model_name": "flash"}
    return {"schema_version": "ATIF-v1.7", "session_id": "plots", "agent": agent, "steps": numbered, **fields}


def atif(turns=TURNS):
    return trajectory(
        step
        for asked, (*call, answer), reply in turns
        for step in (
            {"source": "user", "message": asked},
            atif_step([call], [{"source_call_id": call[0], "content": json.dumps(answer)}]),
            {"source": "agent", "message": [{"type": "text", "text": reply}]},
        )
    )


def adk_older_eval_set():
    data = [
        {
            "query": asked,
            "expected_tool_use": [{"tool_name": name, "tool_input": arguments, "mock_tool_output": answer}],
            "reference": reply,
        }
        for asked, (_, name, arguments, answer), reply in TURNS
    ]
    return [{"name": "plots", "data": data}]


# By the format's name and a word for the kind: the file's lines.
FILES = {
    "bedrock list": [bedrock_messages()],
    "bedrock exchange": [{"request": {"modelId": "nova", **converse()[0]}, "response": converse()[1]}],
    "bedrock merged": [converse()[0] | converse()[1]],
    "bedrock invocations": invocations(),
    "strands snapshot": [strands_snapshot()],
    "strands messages": strands_stored()[::-1],
    "gemini list": [contents()],
    "gemini rest": [gemini_rest()],
    "gemini sdk": [gemini_sdk()],
    "adk session": [adk_session()],
    "adk events": [adk_session()["events"]],
    "adk evals": [adk_eval_set()],
    "vercel model": [vercel(model_turn)],
    "vercel ui": [{"id": "plots", "messages": vercel(ui_turn)}],
    "vercel 4": [vercel(version_4_turn)],
    "vercel 4-parts": [vercel(lambda *turn: version_4_turn(*turn, has_parts=True))],
    "sharegpt roles": [sharegpt(lambda c: ("function_call", c), lambda _, a: ("observation", json.dumps(a)))],
    "sharegpt hermes": [hermes()],
    "sharegpt blocks": [{"messages": llama_factory_blocks()}],
    "claude-code transcript": claude_code(),
    "codex rollout": codex(),
    "adk older-evals": [adk_older_eval_set()],
    "adk test-file": [adk_older_eval_set()[0]["data"]],
    "gemini-cli session": [GEMINI_HEADER | {"messages": gemini_records()}],
    "gemini-cli log": gemini_log(),
    "gemini-cli checkpoint": [[*GEMINI_OPENING, *contents()]],
    "gemini-cli saved": [{"history": [*GEMINI_OPENING, *contents()], "authType": "oauth-personal"}],
    "gemini-cli restore": [{"history": [{"type": "user", "text": "/help"}], "clientHistory": contents()}],
    "atif trajectory": [atif()],
}
