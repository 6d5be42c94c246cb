import json

import pytest
import yaml
from click.testing import CliRunner

from relive import import_sessions, load_fixture
from relive.cli import main
from relive.formats.chat_writer import to_chat
from tests.support.chat_logs import calls, conversation, write_lines
from tests.support.commands import relive

KEY = "sk-" + "a1B2c3D4" * 5


def convert(*arguments):
    return CliRunner().invoke(main, ["convert", *map(str, arguments)])


@pytest.fixture
def log(tmp_path):
    leaky = conversation("../b", f"Use {KEY} and write to ann@example.com about ORD-77.")
    return write_lines(tmp_path / "log.jsonl", [conversation("a"), leaky])


@pytest.mark.parametrize(
    ("format", "name"),
    [
        *((format, "out") for format in ("relive", "prompty", "prompty-yaml", "otlp", "chat")),
        *((format, "out.json") for format in ("prompty", "otlp", "openai")),
        *((format, "out.jsonl") for format in ("fixture", "prompty", "otlp", "openai")),
        ("prompty", "out.yaml"),
    ],
)
def test_every_writer_masks_and_keeps_the_calls(log, tmp_path, format, name):
    out = tmp_path / name
    result = convert(log, "--to", format, "-o", out, "--redact", "email", "--redact", r"ORD-\d+")

    assert result.exit_code == 0, result.output
    assert "Wrote 2 sessions" in result.output
    assert "secret (1)" in result.output
    text = "".join(path.read_text() for path in (out.iterdir() if out.is_dir() else [out]))
    assert [secret for secret in (KEY, "ann@example.com", "ORD-77") if secret in text] == []
    assert [(each.session_id, each.user_messages(), calls(each)) for each in import_sessions(out)] == [
        (session_id, ["Kiln 2?"], [("kiln_state", {"kiln": 2}, "warm")]) for session_id in ("a", "../b")
    ]


def test_prompty_to_fixture_to_prompty_is_the_same_document(shared_data, tmp_path):
    source, fixture, out = shared_data / "prompty" / "session.yaml", tmp_path / "a.json", tmp_path / "b.yaml"
    convert(source, "--to", "relive", "-o", fixture)
    convert(fixture, "--to", "prompty", "-o", out)

    assert load_fixture(fixture).session_id == "sess_shared"
    assert yaml.safe_load(out.read_text()) == yaml.safe_load(source.read_text())


def test_real_chat_logs_come_back_whole(shared_data):
    path = shared_data / "airline" / "conversations.jsonl"
    assert list(map(to_chat, import_sessions(path))) == list(map(json.loads, path.read_bytes().splitlines()))


def test_real_traces_become_chat_logs_with_the_same_calls(shared_data, tmp_path):
    def story(recording):
        return recording.user_messages(), [call[:2] for call in calls(recording)]

    sources = [shared_data / "frameworks", shared_data / "prompty" / "session.json"]
    convert(*sources, "--to", "chat", "-o", tmp_path / "out.jsonl")

    expected = {each.session_id: story(each) for source in sources for each in import_sessions(source)}
    assert {each.session_id: story(each) for each in import_sessions(tmp_path / "out.jsonl")} == expected


def test_a_bad_line_is_named_and_the_rest_is_written(log, tmp_path):
    log.write_text(log.read_text() + "{oops\n")
    result = convert(log, "--to", "chat", "-o", tmp_path / "out.jsonl")

    assert result.exit_code == 2
    assert "line 3" in result.stderr
    assert len(list(import_sessions(tmp_path / "out.jsonl"))) == 2


@pytest.mark.parametrize(
    ("format", "name", "cause"),
    [
        ("csv", "out.json", "use one of relive, prompty"),
        ("relive", "out.json", "name a folder"),
        ("chat", "out.yaml", "only Prompty"),
        ("otlp", "out.pb", "protobuf is not written"),
        ("chat", "log.jsonl", "its own source"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(log, tmp_path, format, name, cause):
    before = log.read_bytes()
    result = convert(log, "--to", format, "-o", tmp_path / name)

    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr
    assert (list(tmp_path.iterdir()), log.read_bytes()) == ([log], before)


@pytest.mark.parametrize(("source", "output"), [("a.jsonl", ""), ("", ""), ("", "a.jsonl")])
def test_no_source_is_replaced_by_way_of_its_folder(log, tmp_path, source, output):
    before = (log := log.rename(tmp_path / "a.jsonl")).read_bytes()
    result = convert(tmp_path / source, "--to", "chat", "-o", tmp_path / output)
    assert (result.exit_code, log.read_bytes()) == (2, before) and "its own source" in result.stderr


def test_a_dash_is_not_taken_for_a_folder(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (convert(log, "--to", "chat", "-o", "-").exit_code, list(tmp_path.iterdir())) == (2, [log])


PLUGIN = """
from relive import Recording, Turn

def recognises(document):
    return isinstance(document, dict) and "asked" in document

def read(document):
    return [Recording("memo", traces=[Turn("1", input=document["asked"], output=document["said"])])]

def write(recording):
    return {"asked": recording.user_messages()[0], "said": recording.final_output()}
"""


def test_another_package_adds_a_format(log, tmp_path):
    (tmp_path / "memo_format.py").write_text(PLUGIN)
    info = tmp_path / "memo_format-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: memo-format\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[relive.formats]\nmemo = memo_format\nbroken = no_such_module\n")
    memo = write_lines(tmp_path / "memo.jsonl", [{"asked": "Hi", "said": KEY}, {"asked": "and no answer"}])

    result = relive("convert", memo, log, "--to", "memo", "-o", "out.json", cwd=tmp_path)

    written = (tmp_path / "out.json").read_text()
    assert [each["asked"] for each in json.loads(written)] == ["Hi", "Kiln 2?", "Kiln 2?"]
    assert KEY not in written
    assert "line 2: the format 'memo' failed (KeyError" in result.stderr
    assert "the format 'broken' failed" in result.stderr
