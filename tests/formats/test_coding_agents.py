"""The transcripts of Claude Code and Gemini CLI, and ATIF trajectories."""

import json
import random

import pytest

from relive import import_sessions
from tests.support import conversations as said
from tests.support.chat_logs import calls, read_one, write_lines
from tests.support.conversations import ASK, ORDER, claude_reply, claude_user, tool_result, tool_use


def read(folder, lines):
    (recording,) = import_sessions(write_lines(folder / "log.jsonl", lines))
    return recording


def worked(n):
    return [
        claude_user(f"Task {n}"),
        claude_reply(f"m{n}", tool_use(f"c{n}", "Edit", {"n": n})),
        claude_user(tool_result(f"c{n}", f"edited {n}")),
        claude_reply(f"r{n}", f"Done {n}"),
    ]


def test_no_fork_but_a_rewind_loses_a_line(tmp_path):
    rng = random.Random(0)
    for _ in range(60):
        lines = [claude_user("Local commands follow.", isMeta=True)]
        for n in range(4):
            asked, called, answered, replied = worked(n)
            at = len(lines)
            second = claude_reply(f"m{n}", tool_use(f"p{n}", "Read", {}))
            seen = claude_user(tool_result(f"p{n}", "seen"), parentUuid=f"u{at + 2}")
            answers = [answered | {"parentUuid": f"u{at + 1}"}, seen]
            lines += [asked, called, second, *rng.sample(answers, 2), replied]
            anywhere = f"u{rng.randrange(len(lines))}"
            lines += rng.choice(
                [
                    [],
                    [claude_user("<bash-input>ls</bash-input>", parentUuid=anywhere)],
                    [claude_user("<command-name>/cost</command-name>", parentUuid=anywhere)],
                    [{"type": "progress", "parentUuid": None}],
                    [{"type": "progress", "parentUuid": "gone"}],
                    [{"type": "system", "subtype": "compact_boundary", "parentUuid": None}],
                    [claude_user("The story so far.", isCompactSummary=True, parentUuid=None)],
                    [claude_user("Stop hook feedback:\nRun the tests")],
                ]
            )
        lines = said.linked(lines)
        recording = read(tmp_path, lines + lines[: rng.choice([0, 7])])
        assert recording.user_messages() == [f"Task {n}" for n in range(4)]
        assert [call.output for call in recording.tool_calls()] == [
            text for n in range(4) for text in (f"edited {n}", "seen")
        ]
        assert "not read" not in str(recording.warnings)


def test_a_rewound_branch_is_named_with_its_calls(tmp_path):
    again, *rest = worked(2)
    lines = [*worked(0), {"type": "system"}, *worked(1), again | {"parentUuid": "u3"}, *rest]
    recording = read(tmp_path, said.linked([*lines, claude_user("Never sent", parentUuid="u3")]))
    assert recording.user_messages() == ["Task 0", "Task 2"]
    assert "rewound (3 messages, 1 tool call, 1 tool answer of Edit)" in recording.warnings[0]


def test_lines_that_a_compaction_writes_again_count_once(tmp_path):
    first = [line | {"timestamp": f"10:0{n}"} for n, line in enumerate([*worked(0), *worked(1)])]
    recording = read(tmp_path, said.linked([*first, first[1] | {"parentUuid": "u0"}, *first[2:], *worked(2)]))
    assert (len(recording.turns()), len(recording.tool_calls()), recording.warnings) == (3, 3, [])


def test_a_new_root_is_named_and_with_a_new_id_is_a_session(tmp_path):
    root, *rest = worked(1)
    lines = said.linked([*worked(0), root | {"parentUuid": None}, *rest])
    assert "cleared context" in read(tmp_path, lines).warnings[0]
    path = write_lines(tmp_path / "two.jsonl", lines[:4] + [line | {"sessionId": "b"} for line in lines[4:]])
    assert [each.session_id for each in import_sessions(path)] == ["plots", "b"]


def test_an_answer_that_is_written_before_its_call(tmp_path):
    asked, called, answered, replied = said.linked(worked(0))
    assert calls(read(tmp_path, [asked, answered, called, replied])) == [("Edit", {"n": 0}, "edited 0")]


def queued(operation, **fields):
    return {"type": "queue-operation", "sessionId": "plots", "operation": operation, **fields}


def attached(prompt, **fields):
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, **fields}}


@pytest.mark.parametrize(
    ("after", "is_sent"),
    [
        ([queued("remove")], True),
        ([queued("remove", content="Be quick"), attached("Be quick")], True),
        ([attached([{"type": "text", "text": "Be quick"}]), queued("remove")], True),
        ([queued("dequeue"), claude_user("Be quick")], True),
        ([queued("remove"), attached("Be quick", commandMode="task-notification")], False),
        ([queued("popAll", content="Be quick")], False),
        ([], False),
    ],
)
def test_a_message_typed_during_a_turn_counts_once_if_it_was_sent(tmp_path, after, is_sent):
    asked, called, answered, replied = said.linked(worked(0))
    recording = read(
        tmp_path, [asked, called, queued("enqueue", content="Be quick"), answered, *after, replied]
    )
    assert recording.user_messages() == ["Task 0", "Be quick"][: 1 + is_sent]
    assert (recording.final_output(), len(calls(recording))) == ("Done 0", 1)


@pytest.mark.parametrize(
    ("text", "is_typed"),
    [
        ("Operation stopped by hook", False),
        ("PostToolUse:Edit hook blocking error from command: lint", False),
        ("Edit operation feedback:\n- lint", False),
        ("The hook error is back", True),
        ("PreToolUse hook is broken: mend it", True),
    ],
)
def test_a_hooks_notice_starts_no_turn(tmp_path, text, is_typed):
    assert (text in read(tmp_path, said.linked([claude_user(text), *worked(0)])).user_messages()) == is_typed


def test_gemini_clis_rewritten_history_and_rewound_turns(tmp_path):
    copies = [
        {"id": f"k{n}", "type": "user" if each["role"] == "user" else "gemini", "content": each["parts"]}
        for n, each in enumerate(said.contents()[:4])
    ]
    log = said.gemini_log()
    later = [
        {"id": "x", "type": "user", "content": "Undo it"},
        said.gemini_says("y", "No."),
        {"$rewindTo": "x"},
    ]
    recording = read(tmp_path, [*log[:9], *copies, {"$set": {"messages": copies}}, *log[9:], *later])
    assert (recording.user_messages(), len(calls(recording))) == ([ASK, ORDER], 2)
    assert recording.warnings == ["left out: turns that the user rewound (2 messages)"]


def test_gemini_clis_calls_get_their_own_answers_and_the_turn_what_was_typed(tmp_path):
    first, second = (
        said.gemini_call("a", "ls", {}, {"output": "1"}),
        said.gemini_call("b", "ls", {}, {"output": "2"}),
    )
    both = {"result": first["result"] + second["result"]}
    denied = said.gemini_call("c", "rm", {}, {"error": "Reason: User denied execution."}, status="cancelled")
    records = [
        {"type": "user", "content": "/about"},
        {"type": "info", "content": "Version 1"},
        {"type": "user", "content": ["See @a.txt", "soil"], "displayContent": [{"text": "See @a.txt"}]},
        said.gemini_says("g", "", first | both, second | both, denied),
        {"type": "user", "content": "[Function Response: ls]"},
        said.gemini_says("h", "Seen."),
    ]
    recording = read_one(tmp_path, said.GEMINI_HEADER | {"messages": records})
    assert recording.user_messages() == ["See @a.txt"]
    assert [call.output for call in recording.tool_calls()[:2]] == [{"output": "1"}, {"output": "2"}]
    assert recording.tool_calls()[2].metadata == {"relive.approval": "rejected"}


def test_gemini_clis_folder(tmp_path):
    prompt = {"sessionId": "plots", "messageId": 0, "type": "user", "message": ASK, "timestamp": "10:00"}
    write_lines(tmp_path / "logs.json", [[prompt]])
    write_lines(tmp_path / "session-1.jsonl", said.gemini_log())
    write_lines(tmp_path / "session-2.jsonl", said.gemini_log([]))
    assert [each.session_id for each in import_sessions(tmp_path)] == ["plots"]


@pytest.mark.parametrize(
    ("ids", "results", "outputs", "warning"),
    [
        ("a", [{"content": "1"}, {"content": "2"}], ["1\n2"], None),
        ("ab", [{"content": "1"}, {"source_call_id": "a", "content": "2"}], ["2", "1"], None),
        ("ab", [{"content": "1"}, {"content": "2"}], ["1", "2"], "in order"),
        ("ab", [{"content": "1 and 2"}], [None, None], "no single call"),
        ("", [{"content": "1"}], [], "no single call"),
    ],
)
def test_atif_results_with_no_call_id(tmp_path, ids, results, outputs, warning):
    step = said.atif_step([(each, "sh", {"run": each}) for each in ids], results)
    steps = [{"source": "user", "message": "Go"}, step, {"source": "agent", "message": "Done."}]
    recording = read_one(tmp_path, said.trajectory(steps))
    assert [call.output for call in recording.tool_calls()] == outputs
    assert warning in recording.warnings[-1] if warning else not recording.warnings


def test_atif_subagents_and_pictures(tmp_path):
    picture = {"type": "image", "source": {"media_type": "image/png", "path": "plot.png"}}
    references = [{"trajectory_id": "helper"}, {"trajectory_path": "other.json"}]
    result = {"source_call_id": "a", "content": [picture], "subagent_trajectory_ref": references}
    steps = [
        {"source": "user", "message": [{"type": "text", "text": "Whose?"}, picture]},
        said.atif_step([("a", "delegate", {})], [result]),
    ]
    helper = said.atif() | {"session_id": None, "trajectory_id": "helper"}
    path = write_lines(tmp_path / "log.json", [said.trajectory(steps, subagent_trajectories=[helper])])
    parent, child = import_sessions(path)
    assert (parent.user_messages(), calls(parent)) == (["Whose?"], [("delegate", {}, [picture])])
    assert "other.json" in parent.warnings[1]
    assert (child.session_id, child.user_messages()) == ("plots-helper", [ASK, ORDER])
    assert "plot.png" in json.dumps(parent.turn(0).input)
