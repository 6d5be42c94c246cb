"""A step's type and level are read in any spelling. No call is dropped."""

import json

import pytest

import relive


def from_file(folder, **step):
    turn = {"id": "t", "input": "Fire it", "observations": [{"id": "c", "name": "fire", **step}]}
    (path := folder / "s.recording.json").write_text(
        json.dumps({"formatVersion": 1, "sessionId": "s", "turns": [turn]})
    )
    return relive.load_fixture(path)


def from_python(_, **step):
    call = relive.Observation("c", name="fire", **step)
    return relive.Recording("s", traces=[relive.Turn("t", input="Fire it", observations=[call])])


pytestmark = pytest.mark.parametrize("make", [from_file, from_python])


@pytest.mark.parametrize(("type", "level"), [("tool", "error"), (" Tool\n", " Error "), ("TOOL", "ERROR")])
def test_case_and_padding_do_not_matter(tmp_path, make, type, level):
    recording = make(tmp_path, type=type, level=level)
    assert [(call.type, call.level) for call in recording.tool_calls()] == [("TOOL", "ERROR")]


@pytest.mark.parametrize(
    "step",
    [
        {"type": "tool_call", "input": "2"},
        {"type": "function"},
        {"type": "", "input": {"kiln": 2}},
        {"type": "TOOL", "level": "failed"},
    ],
)
def test_what_may_be_a_call_is_read_as_one(tmp_path, make, step):
    assert [call.name for call in make(tmp_path, **step).tool_calls()] == ["fire"]


def test_another_tracers_own_type_is_kept(tmp_path, make):
    assert len(make(tmp_path, type="memory", input="kilns").select(type="MEMORY")) == 1
