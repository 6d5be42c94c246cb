"""Each message, call and answer of an input is in the recording or named in a warning."""

import json
import random
import re

import pytest
from click.testing import CliRunner

from relive import FormatError, Recording, Turn, import_sessions
from relive.authoring.pin import pin
from relive.cli import main
from relive.values.paths import walk
from tests.support import conversations as said
from tests.support.chat_logs import answer, assistant, conversation, read_one, user, write_lines

MARK = re.compile(r"(?:asked|given|answered|replied)-\d+-end")


def generated(rng):
    """Turns in which each text, argument and answer has a mark of its own."""

    def text(kind, n):
        return " ".join(rng.sample(["the", "plot", "4", "é", "<b>", f"{kind}-{n}-end"], 6))

    return [
        (
            text("asked", n),
            (f"c{n}", rng.choice(["dig", "sow"]), {"q": text("given", n)}, {"a": text("answered", n)}),
            text("replied", n),
        )
        for n in range(rng.randint(1, 3))
    ]


def openai(turns):
    return [
        message
        for asked, (call_id, name, given, result), reply in turns
        for message in (
            user(asked),
            assistant(None, (call_id, name, json.dumps(given))),
            answer(call_id, json.dumps(result)),
            assistant(reply),
        )
    ]


def adk(turns):
    listed = said.contents(turns=turns)
    return [said.adk_event("clerk" if n % 4 else "user", *each["parts"]) for n, each in enumerate(listed)]


GENERAL = {
    "openai": lambda turns: [{"messages": openai(turns)}],
    "openai lines": openai,
    "anthropic": lambda turns: [[line["message"] for line in said.claude_code(turns)]],
    "responses": lambda turns: [
        {"input": [line["payload"] for line in said.codex(turns)[3:] if line["type"] == "response_item"]}
    ],
    "bedrock": lambda turns: [{"modelId": "nova", "messages": said.bedrock_messages(turns)}],
    "gemini": lambda turns: [{"contents": said.contents(turns=turns)}],
    "vercel model": lambda turns: [said.vercel(said.model_turn, turns)],
    "vercel ui": lambda turns: [said.vercel(said.ui_turn, turns)],
    "hermes": lambda turns: [said.hermes(turns)],
}
WRITERS = GENERAL | {
    "adk": lambda turns: [{"events": adk(turns)}],
    "claude-code": said.claude_code,
    "codex": said.codex,
    "gemini-cli session": lambda turns: [said.GEMINI_HEADER | {"messages": said.gemini_records(turns)}],
    "gemini-cli log": said.gemini_log,
    "atif": lambda turns: [said.atif(turns)],
}
WRAPPED = {"message", "messages", "content", "parts", "value", "text"}
WRAPPED |= {"tool_calls", "toolCalls", "observation", "result", "response", "output"}


def mutate(lines, rng):
    """Put a message, its content, its calls or their answers under another key, or one level down."""
    objects = [value for _, value in walk(lines) if type(value) is dict]
    holder, key = rng.choice([(each, key) for each in objects for key in each if key in WRAPPED])
    wrapper = rng.choice(["payload", "data", "body", "value", "item", "entry"])
    how = rng.choice(["rename", "nest", "item"])
    if how == "item" and type(holder[key]) is list and holder[key]:
        at = rng.randrange(len(holder[key]))
        holder[key][at] = {"type": "event", wrapper: holder[key][at]}
    else:
        value = holder.pop(key)
        holder[wrapper] = {key: value} if how == "nest" else value


def marks_in(value):
    return set(MARK.findall(json.dumps(value)))


def replayed(recording):
    """What a replay uses, and not what merely stays in an unknown field."""
    calls = [(call.input, call.output) for call in recording.tool_calls()]
    return [recording.user_messages(), calls, [turn.output for turn in recording.turns()]]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_is_read_whole_or_says_what_is_missing(tmp_path, kind):
    rng = random.Random(kind)
    for attempt in range(60):
        lines = json.loads(json.dumps(WRITERS[kind](generated(rng))))
        if is_changed := attempt > 4:
            mutate(lines, rng)
        try:
            (recording,) = import_sessions(write_lines(tmp_path / "log.jsonl", lines))
        except FormatError as error:
            assert is_changed and "log.jsonl" in str(error)
            continue
        lost = marks_in(lines) - marks_in(replayed(recording))
        # A log may really lack a call or an answer, so a general reader only warns of a lone one.
        if kind in GENERAL and not re.search("no answer to|belongs to no call", str(recording.warnings)):
            assert not lost, json.dumps(lines)
        assert recording.warnings if lost else is_changed or not recording.warnings, json.dumps(lines)


def test_a_lookalike_is_refused_with_what_was_not_read(tmp_path):
    steps = [{"tool": "dig", "args": {"plot": 7}, "result": "secret soil"}]
    with pytest.raises(
        FormatError, match=r"1 tool call, 1 tool answer of dig, the first at steps\[0\]"
    ) as caught:
        read_one(tmp_path, {"messages": [user("Dig"), assistant("Done.")], "steps": steps})
    assert "soil" not in str(caught.value)


def test_lines_of_messages_are_not_taken_without_the_calls_between_them(tmp_path):
    call = {"type": "tool_use", "tool_name": "dig", "tool_id": "a", "parameters": {"plot": 7}}
    with pytest.raises(FormatError):
        next(import_sessions(write_lines(tmp_path / "log.jsonl", [user("Dig"), call, assistant("Done.")])))


def test_what_was_expected_may_stand_beside_a_conversation(tmp_path):
    expected = {"expected": [{"name": "dig", "arguments": {}}], "rejected": assistant("No.")}
    (warning,) = read_one(tmp_path, conversation("a") | expected).warnings
    assert "1 message, 1 tool call of dig" in warning
    assert read_one(tmp_path, conversation("a") | {"metadata": expected}).warnings == []


def test_data_that_looks_like_a_conversation_is_not_counted(tmp_path):
    data = [user("An old chat"), {"name": "f", "arguments": {}}]
    call = {"type": "tool_use", "id": "a", "name": "save", "input": {"chat": data}}
    log = [user("Go"), {"role": "assistant", "content": [call]}, answer("a", data), assistant("Saved.")]
    tools = [{"name": "save", "description": "Saves.", "args": {}}]
    assert read_one(tmp_path, {"messages": log, "tools": tools}).warnings == []


def test_attachments_and_notes_are_no_messages(tmp_path):
    parts = [
        {"type": "text", "text": "Whose?"},
        {"type": "file", "mediaType": "text/plain", "data": "AAAA"},
        {"inlineData": {"data": "AAAA"}},
        {"document": {"source": {"text": "A deed"}}},
        {"type": "widget", "value": "map"},
    ]
    rated = assistant("Ada's.") | {"feedback": {"source": "user", "text": "Wrong"}}
    assert read_one(tmp_path, [user(parts), rated]).warnings == []


def test_many_texts_in_parts_are_all_found(tmp_path):
    def parts(n):
        return [{"type": "text", "text": f"part {each} of {n}"} for each in "ab"]

    log = [message for n in range(300) for message in (user(parts(n)), assistant(parts(-n)))]
    assert read_one(tmp_path, log).warnings == []


def test_too_few_answers_with_no_id_go_to_no_call(tmp_path):
    asked = assistant(None, (None, "dig", "{}"), (None, "sow", "{}"))
    recording = read_one(
        tmp_path, [user("Go"), asked, {"role": "tool", "content": "dug, sown"}, assistant("Ok")]
    )
    assert [call.captured for call in recording.tool_calls()] == [False, False]
    assert "too few answers" in recording.warnings[0]


def test_an_empty_conversation_is_refused_and_never_pins(tmp_path):
    with pytest.raises(FormatError, match=r"log\.json: the conversation has no text"):
        read_one(tmp_path, [user(""), assistant("")])
    pinned = pin([Recording("empty", traces=[Turn("t1", input=" ", output="")])], tmp_path / "suite")
    assert pinned.cases == 0 and "left out" in pinned.warnings[0]


def test_a_file_with_no_conversation_is_named_in_a_folder_too(tmp_path):
    folder = tmp_path / "project"
    (folder / "plots/tool-results").mkdir(parents=True)
    (folder / "empty.jsonl").touch()
    with pytest.raises(FormatError, match=r"empty\.jsonl: the file holds no session"):
        list(import_sessions(folder))

    write_lines(folder / "plots.jsonl", said.claude_code())
    write_lines(folder / "plots/tool-results/long.json", [{"rows": []}])
    done = CliRunner().invoke(main, ["pin", str(folder), "--to", str(tmp_path / "suite")])
    assert (done.exit_code, "empty.jsonl holds no conversation" in done.output) == (0, True)

    write_lines(
        folder / "other.jsonl", said.linked([{"type": "user", "message": user(None) | {"parts": ["Hi"]}}])
    )
    with pytest.raises(FormatError, match=r"other\.jsonl: cannot read 1 message"):
        list(import_sessions(folder))


def trace(*spans):
    listed = [
        {
            "traceId": "5e" * 16,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{1:016x}" if number > 1 else "",
            "name": name,
            "attributes": [{"key": key, "value": {"stringValue": text}} for key, text in values.items()],
        }
        for number, (name, values) in enumerate(spans, 1)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}


@pytest.mark.parametrize(
    "span",
    [
        ("execute_tool dig", {}),
        ("dig", {"acme.step_type": '"TOOL"'}),
        ("think", {"acme.reply": json.dumps(assistant(None, ("a", "dig", "{}")))}),
    ],
)
def test_a_span_that_holds_a_call_is_read_or_named(tmp_path, span):
    recording = read_one(tmp_path, trace(("desk", {"input.value": "Dig", "output.value": "Done."}), span))
    assert "dig" in str(recording.warnings)


def test_spans_with_no_conversation_are_refused(tmp_path):
    with pytest.raises(FormatError, match=r"log\.json: its spans hold no message"):
        read_one(tmp_path, trace(("GET /health", {"http.method": "GET"})))


EVENT = {"id": 1, "source": "user", "action": "message", "args": {"content": "Hi"}}


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("Cursor", [{"role": "user", "message": {"content": [{"text": "Hi"}]}}, {"type": "turn_ended"}]),
        ("OpenCode", [{"info": {"id": "s"}, "messages": [{"info": {"role": "user"}, "parts": []}]}]),
        ("OpenCode", [{"type": "text", "sessionID": "s", "part": {"text": "Hi"}}] * 2),
        ("OpenHands", [[EVENT]]),
        ("OpenHands", [{"instance_id": "a", "history": [EVENT]}] * 2),
        ("SWE-agent", [{"trajectory": [{"action": "ls", "observation": ""}], "history": [user("Hi")]}]),
        ("Inspect", [{"eval": {"task": "t", "model": "m"}, "samples": [{"messages": [user("Hi")]}]}]),
    ],
)
def test_a_log_that_is_not_supported_gets_one_error_that_says_what_it_is(tmp_path, name, lines):
    with pytest.raises(FormatError, match=f"log.jsonl: this looks like an? {name} .*not supported.*ATIF$"):
        list(import_sessions(write_lines(tmp_path / "log.jsonl", lines)))


def model_call(sent, reply, **more):
    payloads = {"input.value": json.dumps(sent), "output.value": json.dumps(reply)}
    return trace(("ask", {"gen_ai.operation.name": "chat"} | payloads | more))


FLATTENED = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Dig"}


@pytest.mark.parametrize(
    ("spans", "lost"),
    [
        (model_call([user("Dig"), {"role": "user", "message": "Deep"}], assistant("Ok")), "1 message"),
        (model_call([user("Dig"), user("Deep")], assistant("Ok"), **FLATTENED), "1 message"),
        (
            model_call([user("Dig")], assistant("Ok") | {"actions": [{"tool": "dig", "args": {}}]}),
            "1 tool call of dig",
        ),
    ],
)
def test_what_a_model_calls_span_held_and_was_not_read_is_named(tmp_path, spans, lost):
    warning = f"not read, so missing from a replay: {lost} in the span 'ask'"
    assert warning in read_one(tmp_path, spans).warnings


def test_turns_that_only_a_history_shows_are_named(tmp_path):
    history = [user("Dig"), assistant("Where?"), user("Plot 7")]
    [warning] = read_one(tmp_path, model_call(history, assistant("Ok"))).warnings
    assert "earlier turns" in warning
    assert read_one(tmp_path, model_call(history[1:], assistant("Ok"))).warnings == []


def test_a_structured_reply_is_no_lost_call(tmp_path):
    taken = answer("a", "Returning structured response: plot=7")
    messages = [user("Which?"), assistant(None, ("a", "Plot", '{"plot": 7}')), taken]
    state = json.dumps({"messages": messages, "structured_response": {"plot": 7}})
    recording = read_one(tmp_path, trace(("graph", {"input.value": "Which?", "output.value": state})))
    assert (recording.final_output(), recording.warnings) == ({"plot": 7}, [])
