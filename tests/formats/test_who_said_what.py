"""Logs in which one message is several, several are one, or the user's role holds a program's words."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from relive import FormatError, import_sessions
from tests.support import conversations as said
from tests.support.chat_logs import assistant, calls, read_one, user, write_lines
from tests.support.conversations import claude_reply, claude_user, codex_line, codex_says

REMINDER = "<system-reminder>\nIt rains.\n</system-reminder>"


def read(folder, lines):
    return list(import_sessions(write_lines(folder / "log.jsonl", lines)))


def exchanges(recording):
    return [(turn.user_message(), turn.output) for turn in recording.traces]


@pytest.mark.parametrize(
    "text",
    [
        f"{REMINDER}\nSow peas",
        f"<ide_opened_file>beds.md</ide_opened_file>{REMINDER} Sow peas",
        f"Sow peas\n\n{REMINDER}\n{REMINDER}",
    ],
)
def test_claude_codes_notes_around_a_prompt_are_no_part_of_it(tmp_path, text):
    quoting = claude_user(f"<system-reminder>a.txt has {REMINDER} in it</system-reminder>")
    lines = [
        claude_user("Hi"),
        claude_reply("a", "Hello"),
        quoting,
        claude_user(text),
        claude_reply("b", "Sown"),
    ]
    (recording,) = read(tmp_path, said.linked(lines))
    assert (exchanges(recording), recording.warnings) == ([("Hi", "Hello"), ("Sow peas", "Sown")], [])
    assert "It rains." in str(recording.generations()[-1].input[3:])


@pytest.mark.parametrize("has_events", [True, False])
def test_codexs_notices_start_no_turn_but_a_typed_warning_does(tmp_path, has_events):
    def typed(text):
        event = codex_line({"type": "user_message", "message": text}, "event_msg")
        return [codex_says("user", text), *[event] * has_events]

    lines = [
        *typed("Dig"),
        codex_line({"type": "function_call", "call_id": "c", "name": "dig", "arguments": "{}"}),
        codex_says("user", "Warning: use the spade."),
        codex_line({"type": "function_call_output", "call_id": "c", "output": "dug"}),
        *[codex_says("user", "Two shells are still open.")] * has_events,
        codex_says("assistant", "Dug."),
        *typed("Warning: frost"),
        codex_says("assistant", "Covered."),
    ]
    (recording,) = read(tmp_path, lines)
    assert exchanges(recording) == [("Dig", "Dug."), ("Warning: frost", "Covered.")]
    assert ["1 user message" in warning for warning in recording.warnings] == [True] * has_events


def content(role, *parts):
    return {"role": role, "parts": [{"text": part} if type(part) is str else part for part in parts]}


ASKING = content("model", {"function_call": {"name": "sow", "args": {"bed": 2}}})
ANSWERING = content("user", {"function_response": {"name": "sow", "response": {"rows": 3}}})


@pytest.mark.parametrize("wrap", [list, lambda contents: {"history": contents}])
def test_the_chunks_of_geminis_stream_are_one_reply(tmp_path, wrap):
    chunks = [content("model", text) for text in ("Three ro", "ws are", " sown.")]
    history = [content("user", "Sow"), ASKING, content("model", "Wait."), ANSWERING, *chunks]
    recording = read_one(tmp_path, wrap(history))
    assert (exchanges(recording), recording.warnings) == ([("Sow", "Three rows are sown.")], [])
    assert (len(recording.generations()), calls(recording)) == (2, [("sow", {"bed": 2}, {"rows": 3})])


@pytest.mark.parametrize("wrap", [dict, lambda reply: {"request": {"contents": "Sow"}, "response": reply}])
@pytest.mark.parametrize("key", ["automatic_function_calling_history", "automaticFunctionCallingHistory"])
def test_the_calls_that_geminis_client_made_itself_are_read(tmp_path, wrap, key):
    reply = {"candidates": [{"content": content("model", "Sown.")}]}
    recording = read_one(tmp_path, wrap(reply | {key: [content("user", "Sow"), ASKING, ANSWERING]}))
    assert (exchanges(recording), recording.warnings) == ([("Sow", "Sown.")], [])
    assert calls(recording) == [("sow", {"bed": 2}, {"rows": 3})]


def test_langchains_stored_messages_are_read(tmp_path):
    asking = AIMessage("", tool_calls=[{"id": "c", "name": "sow", "args": {}}])
    messages = [HumanMessage("Sow"), asking, ToolMessage("3", tool_call_id="c"), AIMessage("Sown.")]
    recording = read_one(tmp_path, messages_to_dict(messages))
    assert (calls(recording), recording.warnings) == ([("sow", {}, "3")], [])


@pytest.mark.parametrize("as_array", [True, False])
@pytest.mark.parametrize(
    "tag", [lambda n: {"session_id": n}, lambda n: {"chatId": n}, lambda n: {"metadata": {"thread_id": n}}]
)
def test_rows_are_grouped_by_their_conversation(tmp_path, tag, as_array):
    rows = [{"role": "system", "content": "Be brief."}, user("Peas?") | tag(1), user("Kale?") | tag(2)]
    rows += [assistant("June.") | tag(2), assistant("March.") | tag(1)]
    found = read(tmp_path, [rows] if as_array else rows)
    assert [(each.session_id, exchanges(each), each.warnings) for each in found] == [
        ("1", [("Peas?", "March.")], []),
        ("2", [("Kale?", "June.")], []),
    ]
    assert "put with the message before" in read(tmp_path, [*rows, assistant("Or April.")])[0].warnings[0]
    with pytest.raises(FormatError, match="message 6 has no"):
        read(tmp_path, [*rows, user("Whose?")])


def test_a_spoken_reply_is_its_transcript(tmp_path):
    spoken = {"role": "assistant", "content": None, "audio": {"id": "a", "transcript": "Sown", "data": "AA"}}
    (recording,) = read(tmp_path, [{"messages": [user("Sow peas"), spoken]}])
    assert exchanges(recording) == [("Sow peas", "Sown")]
