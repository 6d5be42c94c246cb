import json
import random
from io import BufferedReader, BytesIO

import pytest

from relive import FormatError, import_sessions
from relive.formats import documents, json_arrays
from tests.support.chat_logs import conversation
from tests.support.conversations import FILES

VALUES = [
    *("123456789012345678901234567890", "-1.5e-300", "1.0", "NaN", "-Infinity", "true", "null", "[]", "{}"),
    *(r'"\ud800"', r'"\ud83d\ude00"', '"é😀 ] , "', r'"\\\""', '{"a": [1, {"b": "' + "x" * 70 + '"}]}'),
]


@pytest.fixture(autouse=True)
def every_array_is_long(monkeypatch):
    monkeypatch.setattr(documents, "LONG_ARRAY_BYTES", 8)
    monkeypatch.setattr(json_arrays, "_CHUNK_BYTES", 3)


@pytest.mark.parametrize("seed", range(20))
def test_items_are_those_of_the_whole_document(seed):
    rng = random.Random(seed)
    data = (
        "\ufeff [ " + rng.choice([",", " ,\r\n  "]).join(rng.choices(VALUES, k=seed * 3)) + "]\n"
    ).encode()
    file = BufferedReader(BytesIO(data))
    assert repr(list(json_arrays.ArrayItems(file.read(seed + 1), file))) == repr(json.loads(data))


def test_sessions_come_before_the_file_is_read_and_despite_its_end(tmp_path):
    path = tmp_path / "log.json"
    path.write_text(json.dumps([3, conversation("a"), conversation("b"), conversation("c")])[:-30])
    read, errors = [], "item 1: not a session.*also unreadable"
    with pytest.raises(FormatError, match=errors):
        read.extend(each.session_id for each in import_sessions(path))
    assert read == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'[{"a": 1}, {"a": "x', "cut off in item 2"),
        (b'[{"a": 1}, {"a": 2}', "cut off after item 2"),
        (b'[{"a": 1} {"a": 2}]', "not JSON.*after item 1"),
        (b'[{"a": 1}, "\xff"]', "UTF-8"),
        (b"[" * 100_000, "200 deep"),
        (b"[" + b"9" * 100_000 + b"]", "too many digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_array_names_its_cause(tmp_path, data, cause):
    (tmp_path / "log.json").write_bytes(data)
    with pytest.raises(FormatError, match=cause):
        list(import_sessions(tmp_path / "log.json"))


def test_lines_that_are_arrays_of_messages(tmp_path):
    lines = [*FILES["bedrock list"], *FILES["vercel model"], *FILES["gemini list"]]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert [len(each.tool_calls()) for each in import_sessions(tmp_path / "log.jsonl")] == [2, 2, 2]


def test_spans_of_one_session_are_joined(tmp_path):
    traces = [
        {"id": text, "timestamp": f"2025-01-0{day}", "sessionId": "s", "input": text, "observations": []}
        for day, text in ((2, "second"), (1, "first"))
    ]
    (tmp_path / "log.json").write_text(json.dumps(traces, indent=1))
    assert [each.user_messages() for each in import_sessions(tmp_path / "log.json")] == [["first", "second"]]
