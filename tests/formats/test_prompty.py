import json
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

import relive
from relive import import_sessions, load_fixture
from relive.data.errors import FormatError
from relive.data.recording import Observation, Turn
from relive.formats.prompty.session import from_prompty
from relive.formats.prompty_writer import to_document
from relive.formats.recording import Recording
from relive.formats.yaml_text import parse_yaml, to_yaml
from tests.support.agents import repeating
from tests.support.chat_logs import calls, conversation, read_one, write_lines
from tests.support.peers import peer_python


@pytest.fixture(scope="session")
def validate(shared_data):
    files = (shared_data / "prompty" / "schemas").iterdir()
    schemas = {path.name: yaml.safe_load(path.read_text()) for path in files}
    registry = Registry().with_resources((name, Resource.from_contents(it)) for name, it in schemas.items())
    return Draft202012Validator(schemas["SessionTrace.yaml"], registry=registry).validate


@pytest.fixture
def sample(shared_data):
    return json.loads((shared_data / "prompty" / "session.json").read_text())


def through_fixture(recording, folder):
    return load_fixture(recording.to_fixture(folder / "trip.recording.json"))


def trace_of(*events):
    listed = [{"id": "e", "type": kind, "timestamp": "", "payload": payload} for kind, payload in events]
    return {"version": "1", "events": [], "turns": [{"version": "1", "events": listed}]}


@pytest.mark.parametrize("name", ["session.json", "session.yaml", "journal.jsonl"])
def test_each_sample_gives_its_calls_and_replays(shared_data, validate, name):
    (recording,) = import_sessions(shared_data / "prompty" / name)

    assert recording.user_messages()[0] == "Where is order 1042?"
    assert recording.final_output() == "I am not allowed to do that."
    assert [call.name for call in recording.tool_calls()] == [
        "get_order",
        "get_policy",
        "refund",
        "delete_account",
    ]
    assert calls(recording)[2] == (
        "refund",
        {"order_id": "1042", "amount": 19.9},
        {"ok": True, "refund_id": "r-1"},
    )
    assert recording.tool_calls()[3].error == "permission_denied"
    assert (recording.summary["turns"], recording.summary["checkpoints"], len(recording.checkpoints)) == (
        3,
        7,
        7,
    )
    assert (
        relive.ReplaySuite([relive.ReplayCase.from_recording(recording, exact=True)]).run(repeating()).passed
        == 1
    )
    validate(recording.to_prompty())


def test_in_and_out_gives_the_same_document_with_unknown_fields(sample, tmp_path):
    turn = sample["turns"][0]
    for holder in (sample, turn, turn["events"][0], turn["events"][6]["payload"], sample["checkpoints"][0]):
        holder["future"] = {"$date": "2025-01-01", "none": None, "@same": []}
    sample["refs"] = []
    del sample["summary"], sample["sessionId"]
    recording = through_fixture(read_one(tmp_path, sample), tmp_path)

    assert recording.to_prompty() == sample
    assert (recording.session_id, recording.summary["turns"]) == ("sess_shared", 3)


def test_the_documented_example_needs_no_events(tmp_path, validate):
    example = {"version": "1", "runtime": "typescript", "promptyVersion": "2.0.0", "sessionId": "sess_abc123"}
    exported = read_one(tmp_path, example).to_prompty()
    assert exported == {**example, "events": []}
    validate(exported)


def test_a_changed_recording_exports_what_it_holds_now(sample, tmp_path, validate):
    recording = read_one(tmp_path, sample)
    recording.tool_calls()[0].output = "lost in the post"

    validate(recording.to_prompty())
    assert read_one(tmp_path, recording.to_prompty()).turns() == recording.turns()


def test_a_secret_is_masked_in_every_event_that_repeats_it(sample, tmp_path):
    leaky = json.loads(json.dumps(sample).replace('"topic": "damage"', '"api_key": "fake-key-12345"'))
    exported = read_one(tmp_path, leaky).to_prompty()

    assert "fake-key-12345" not in json.dumps(exported)
    assert exported["redaction"]["sanitized"]
    assert [len(turn["events"]) for turn in exported["turns"]] == [len(t["events"]) for t in leaky["turns"]]


def test_a_live_recording_exports_every_part(tmp_path, validate):
    @relive.tool(writes=True)
    def weigh(box: str):
        if box == "none":
            raise KeyError(box)
        return {"img": b"\x89\x00", "fee": Decimal("2.50"), "mean": float("inf"), "h": object()}

    with relive.record("odd") as session, session.turn({"question": "Weigh it"}) as turn:
        weigh("A")
        with pytest.raises(KeyError):
            weigh("none")
        session.checkpoint("weighed", state={"fee": Decimal(1)})
        session.file("boxes.csv")
        session.ref("ticket", 88)
        session.event("note", {"at": (1, 2)})
        turn.output = "Done"
    exported = json.loads(json.dumps(session.recording.to_prompty(), allow_nan=False))
    again = read_one(tmp_path, exported)

    validate(exported)
    for part in ("traces", "tools", "checkpoints", "files", "refs", "trajectory", "summary"):
        assert getattr(again, part) == getattr(session.recording, part)
    assert [event["type"] for event in again.events] == ["session_start", "checkpoint_created", "session_end"]
    assert again.to_prompty() == exported


def test_every_real_trace_exports_and_comes_back(shared_data, validate):
    conversation = next(import_sessions(shared_data / "airline" / "conversations.jsonl"))
    for recording in [conversation, *import_sessions(shared_data / "frameworks")]:
        exported = json.loads(json.dumps(to_document(recording)))
        validate(exported)
        assert from_prompty(exported).turns() == recording.turns()


TEXTS = st.text(st.characters(exclude_categories=["Cs"]), max_size=8) | st.sampled_from(
    ["$bytes", "@same", "relive", "input", "no", "1e3", "1e+3", "08", "\x85", "\ud800 ", "x" * 50]
)


def nested(leaves):
    return st.recursive(
        leaves, lambda it: st.lists(it, max_size=3) | st.dictionaries(TEXTS, it, max_size=3), max_leaves=5
    )


JSON_LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS
VALUES = nested(JSON_LEAVES | st.binary(max_size=4) | st.dates())
OBSERVATIONS = st.builds(
    Observation,
    id=st.sampled_from("ab"),
    type=st.sampled_from(["TOOL", "GENERATION", "SPAN"]),
    name=TEXTS,
    input=st.none() | st.dictionaries(TEXTS, VALUES, max_size=2),
    output=VALUES,
    captured=st.booleans(),
    error=st.none() | TEXTS,
)
TURNS = st.builds(
    Turn, id=TEXTS, input=VALUES, output=VALUES, observations=st.lists(OBSERVATIONS, max_size=3)
)


@settings(max_examples=60)
@given(st.builds(Recording, session_id=TEXTS, traces=st.lists(TURNS, max_size=2)))
def test_any_recording_exports_to_a_valid_document_that_imports_back(validate, recording):
    exported = json.loads(json.dumps(to_document(recording), allow_nan=False))
    validate(exported)
    assert repr(from_prompty(exported).turns()) == repr(recording.turns())


@given(nested(JSON_LEAVES))
def test_yaml_gives_back_what_was_written(value):
    assert repr(parse_yaml(to_yaml([value]))) == repr([[value]])


def test_with_the_real_prompty_package(tmp_path):
    journal = tmp_path / "journal.jsonl"
    original = read_one(tmp_path, conversation("kiln"))
    trace = write_lines(tmp_path / "trace.json", [original.to_prompty()])
    script = Path(__file__).with_name("prompty_peer.py")
    subprocess.run([peer_python("prompty==2.1.0"), script, journal, trace], check=True)

    first, second = import_sessions(journal)
    assert (first.session_id, first.user_messages()) == ("a", ["Do one", "Do two"])
    assert first.final_output() == "Done with two"
    assert [call.error for call in first.turn(1).tool_calls] == ["permission_denied"] * 4
    assert calls(second) == [
        *(("price", {"wood": "oak"}, 3), ("price", {"wood": "birch"}, 5), ("rest", {}, None)),
        ("fire", {"kiln": 2}, None),
    ]
    assert second.tool_calls()[3].error == "the kiln is jammed"
    assert first.warnings == second.warnings == []
    (resaved,) = import_sessions(trace)
    assert (resaved.user_messages(), calls(resaved)) == (original.user_messages(), calls(original))


def test_events_of_the_agent_loop_which_have_no_ids():
    def ask(wood):
        return "tool_call_start", {"name": "price", "arguments": json.dumps({"wood": wood})}

    def tell(text):
        result = {"name": "price", "result": text}
        return ("tool_result", result), ("tool_call_complete", {**result, "success": True})

    usage = ("llm_complete", {"usage": {"promptTokens": 3, "completionTokens": 4}})
    end = ("done", {"response": "Done"})
    recording = from_prompty(trace_of(usage, ask("oak"), *tell("12"), ask("elm"), *tell("9"), end))
    assert calls(recording) == [("price", {"wood": "oak"}, "12"), ("price", {"wood": "elm"}, "9")]
    assert (recording.final_output(), recording.summary["usage"]["totalTokens"]) == ("Done", 7)

    overlapping = from_prompty(trace_of(ask("oak"), ask("elm"), *tell("9"), *tell("12"), end))
    assert [call.captured for call in overlapping.tool_calls()] == [False, False]
    assert "no id tells their results apart" in overlapping.warnings[0]


def test_a_cut_journal_warns_and_invents_nothing(shared_data, tmp_path):
    lines = (shared_data / "prompty" / "journal.jsonl").read_text().splitlines()[:8]
    (recording,) = import_sessions(write_lines(tmp_path / "cut.jsonl", map(json.loads, lines)))

    assert (recording.final_output(), recording.tool_calls()[0].captured) == (None, False)
    assert len(recording.warnings) == 2


def test_a_malformed_part_is_named(tmp_path):
    with pytest.raises(FormatError, match="checkpoints is not a list of objects"):
        read_one(tmp_path, {"version": "1", "events": [], "checkpoints": [1]})
