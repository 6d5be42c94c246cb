import gzip
import json
import re

import pytest
import yaml
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from relive import import_sessions
from relive.data.errors import FormatError
from relive.formats.reading import read_sources
from tests.support.chat_logs import answer, assistant, conversation, read_one, user, write_lines

TWO = [conversation("a"), conversation("b")]
LINES = "".join(json.dumps(each) + "\n" for each in TWO)


def ids(recordings):
    return [recording.session_id for recording in recordings]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.jsonl", LINES),
        ("log.json", LINES),
        ("log", LINES.rstrip()),
        ("log.jsonl", "\ufeff\r\n" + LINES.replace("\n", "\r\n \r\n")),
        ("log.json", json.dumps(TWO)),
        ("log.json", json.dumps([{**each, "role": "support"} for each in TWO])),
        ("log.json", "[\n" + ",\n".join(map(json.dumps, TWO)) + "\n]"),
        ("log.json", "[" + "\n,".join(map(json.dumps, TWO)) + "]"),
        ("log.jsonl", "\ufeff" + json.dumps(TWO, indent=2)),
        ("log.yml", yaml.safe_dump(TWO)),
        ("log.txt", yaml.safe_dump_all(TWO)),
    ],
)
def test_the_layout_is_recognised(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert ids(import_sessions(tmp_path / name)) == ["a", "b"]


def test_good_lines_are_kept_and_bad_ones_named(tmp_path):
    good = [json.dumps(each).encode() for each in TWO]
    path = tmp_path / "log.jsonl"
    path.write_bytes(b"\n".join([b'{"id": "cu', good[0], b"", b'"\xff"', b"{}", good[1]]))
    read, errors = [], []

    with pytest.raises(FormatError, match=r"log.jsonl, line 1: the JSON is cut off.*line 4, line 5"):
        for recording in import_sessions(path):
            read.append(recording)

    assert ids(read) == ids(read_sources([path], on_error=errors.append)) == ["a", "b"]
    assert [re.search(r"line (\d)", str(error))[1] for error in errors] == ["1", "4", "5"]


def test_lines_are_streamed(tmp_path):
    path = write_lines(tmp_path / "log.jsonl", TWO)
    sessions = import_sessions(path)
    assert next(sessions).session_id == "a"
    with path.open("a") as file:
        file.write(json.dumps(conversation("late")))
    assert ids(sessions) == ["b", "late"]


def test_a_folder_is_read_in_order_past_a_bad_file(tmp_path):
    (tmp_path / "sub").mkdir()
    write_lines(tmp_path / "sub" / "b.json", TWO[1:])
    first = write_lines(tmp_path / "a.json", TWO[:1])
    for name in ("bad.json", "README.md", ".hidden.json"):
        (tmp_path / name).write_text("{")
    errors = []

    assert ids(read_sources([first, tmp_path], on_error=errors.append)) == ["a", "b"]
    assert ["bad.json" in str(error) for error in errors] == [True]


def test_traces_of_one_session_are_joined_across_files_and_formats(tmp_path):
    request = TracesData()
    span = request.resource_spans.add().scope_spans.add().spans.add()
    span.trace_id, span.span_id, span.start_time_unix_nano = b"t" * 16, b"s" * 8, 10**18
    for key, text in {"session.id": "s", "input.value": "first"}.items():
        span.attributes.add(key=key).value.string_value = text
    (tmp_path / "b.pb").write_bytes(request.SerializeToString())
    trace = {"id": "t", "timestamp": "2025-01-01", "sessionId": "s", "input": "second", "observations": []}
    write_lines(tmp_path / "a.json", [trace])

    (recording,) = import_sessions(tmp_path)
    assert recording.user_messages() == ["first", "second"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.json", b" \n", "empty"),
        ("a.json", b"[]", "no session"),
        ("a.json", b'{\n"messages": [', "cut off at line 2"),
        ("a.csv", b"id,input\n1,hi", "not JSON.*one of relive, gateway"),
        ("a.json", b'// a note\n{\n"messages": []\n}', "not JSON.*line 1, column 1"),
        ("a.json", b'{"x": 1}', "relive, gateway, otlp, .*claude-code, codex, openai"),
        ("a.json", b'{"formatVersion": 99}', "upgrade Relive"),
        ("a.json", rb'{"formatVersion": 1, "\ud800": 1}', "not a valid fixture"),
        ("a.jsonl", LINES.encode("utf-16"), "UTF-16"),
        ("a.jsonl.gz", gzip.compress(LINES.encode()), "unpack"),
        ("a.json", b"[" * 100_000, "200 deep"),
        (
            "a.jsonl",
            b'{"x": 1}\n' * 2000,
            "none of its 2000 lines can be read .line 1: not a session.*one of relive",
        ),
        ("a.jsonl", b"id,input\n1,hi\n2,ho", "none of its 3 lines"),
        ("a.jsonl", b'{"type": "click", "sessionId": "s"}\n' * 3, "no known format"),
        ("a.jsonl", b'{"type": "click", "timestamp": 1, "payload": {}}\n' * 3, "no known format"),
        ("a.jsonl", LINES.replace("\n", "\r").encode(), "CR alone"),
        ("a.json", b"9" * 100_000, "too many digits"),
        ("a.yaml", b"[" * 300 + b"]" * 300, "200 deep"),
        ("a.yaml", b"[" * 100_000, "nest"),
        ("a.yaml", BOMB.encode(), "aliases"),
        ("a.yaml", b"a: &a [*a]", "contains itself"),
        ("a.yaml", b"a: !!python/name:len ''", "not plain YAML"),
        ("a.yaml", rb'a: "\ud800 \U99999999"', "not plain YAML"),
        ("a.yaml", b"a: [\nb: }", "at line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_one_line_with_its_name_and_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(FormatError, match=f"^[^\n]*{name}: [^\n]*{cause}[^\n]*$"):
        list(import_sessions(tmp_path / name))


def test_a_missing_file_and_an_empty_folder_are_errors(tmp_path):
    with pytest.raises(FormatError, match="cannot read"):
        list(import_sessions(tmp_path / "gone.json"))
    with pytest.raises(FormatError, match="holds no"):
        list(import_sessions(tmp_path))


def test_the_limits_on_values(tmp_path):
    def nested(depth):
        return [user("Go"), assistant(None, ("a", "f", '{"a":' * depth + "1" + "}" * depth)), answer("a", "")]

    assert read_one(tmp_path, nested(200)).to_fixture(tmp_path / "deep.recording.json").exists()
    with pytest.raises(FormatError, match="200 deep"):
        read_one(tmp_path, nested(201))
    with pytest.raises(FormatError, match="32 MiB"):
        read_one(tmp_path, [user("x" * (32 * 2**20 + 1))])


def test_yaml_words_and_times_stay_text(tmp_path):
    path = tmp_path / "log.yaml"
    path.write_text(
        "messages: [{role: user, content: no}]\n"
        "metadata: {a: &x 12:30, b: *x, c: 007, d: 2025-01-01T00:00:00.123456789Z, e: 1.5, f: true, g: }\n"
    )
    (recording,) = import_sessions(path)

    assert recording.user_messages() == ["no"]
    assert list(recording.metadata.values()) == [
        *("12:30", "12:30", "007", "2025-01-01T00:00:00.123456789Z", 1.5, True, None)
    ]


def test_yaml_keys_are_text(tmp_path):
    path = tmp_path / "log.yaml"
    path.write_text("messages: [{role: user, content: a}]\nmetadata: {<<: {1: a}, true: b, null: c}\n")
    (recording,) = import_sessions(path)
    assert recording.metadata == {"1": "a", "true": "b", "null": "c"}


def test_a_named_format(tmp_path):
    assert read_one(tmp_path, TWO[0], format="chat").session_id == "a"
    with pytest.raises(FormatError, match="not in the prompty format"):
        read_one(tmp_path, TWO[0], format="prompty")
    with pytest.raises(FormatError, match=r"unknown format 'csv'; use one of relive, .*anthropic"):
        import_sessions(tmp_path, format="csv")
