"""Each limit is met with one line, by a process that has little memory and processor time."""

import json
import subprocess
import sys

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from relive import Recording, Turn, import_sessions, load_fixture
from relive.data.errors import FormatError
from relive.data.recording import Observation
from relive.formats.writing import write_file, writer_named
from tests.formats.spans.building import asks, document, says, tool, user
from tests.support import link_bombs

MIB = 2**20
CONFINED = """
import resource, runpy
for name, limit in {limits}.items():
    resource.setrlimit(getattr(resource, name), (limit, limit))
{setup}
runpy.run_module("relive", run_name="__main__")
"""


def pin_confined(path, setup="", **limits):
    code = CONFINED.format(limits={"RLIMIT_AS": 400 * MIB, "RLIMIT_CPU": 20, **limits}, setup=setup)
    command = [sys.executable, "-c", code, "pin", path.name, "--to", "suite"]
    return subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=False)


def protobuf(text, *, in_event=False):
    request = TracesData()
    span = request.resource_spans.add().scope_spans.add().spans.add(trace_id=b"t" * 16, span_id=b"s" * 8)
    (span.events.add() if in_event else span).attributes.add(key="content").value.string_value = text
    return request.SerializeToString()


def doubling(step):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n}: &a{n} {step.replace('*', f'*a{n - 1}')}\n" for n in range(1, 60)
    )


def large():
    return "x" * (32 * MIB + 1)


PAST_A_LIMIT = {
    "value.jsonl": (lambda: json.dumps([user(large())]), "32 MiB"),
    "value.yaml": (lambda: f"messages: [{{role: user, content: {large()}}}]", "32 MiB"),
    "accents.pb": (lambda: protobuf("é" * (16 * MIB + 1)), "32 MiB"),
    "event.pb": (lambda: protobuf(large(), in_event=True), "32 MiB"),
    "deep.json": (lambda: "[" * 5_000_000, "200 deep"),
    "deep.yaml": (lambda: "- " * 1_000_000, "200 deep"),
    "deep-attribute.json": (lambda: json.dumps(document(tool(1, "sky", "[" * 5_000_000))), "200 deep"),
    "aliases.yaml": (lambda: doubling("[*, *]"), "aliases"),
    "merges.yaml": (lambda: doubling("{<<: [*, *]}"), "aliases"),
    **{f"{bomb.__name__}.json": (lambda bomb=bomb: json.dumps(bomb()), "512 MiB") for bomb in link_bombs.ALL},
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path, name):
    make, cause = PAST_A_LIMIT[name]
    data = make()
    (tmp_path / name).write_bytes(data if type(data) is bytes else data.encode())
    done = pin_confined(tmp_path / name)
    (tmp_path / name).unlink()

    [line] = done.stderr.splitlines()
    assert (done.returncode, name in line, cause in line) == (2, True, True)


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on file size stands in for a full disk")
def test_no_room_for_waiting_spans_is_one_line(tmp_path):
    (tmp_path / "spans.json").write_text(json.dumps(document(tool(1, "sky", "{}", "rain"))))
    spool_at_once = "from relive.formats.spans import held; held._IN_MEMORY = 1"
    done = pin_confined(tmp_path / "spans.json", spool_at_once, RLIMIT_FSIZE=10)

    [line] = done.stderr.splitlines()
    assert (done.returncode, "TMPDIR" in line) == (2, True)


def session(*observations):
    return Recording("s", traces=[Turn("t", input="a", output="b", observations=list(observations))])


def test_a_value_at_the_depth_limit_comes_back_from_otlp(tmp_path):
    answer = json.loads("[" * 200 + "]" * 200)
    asking = asks(("c", "sky", {}))
    asking["tool_calls"][0]["function"]["arguments"] = "[" * 5000
    recorded = session(Observation("g", "GENERATION", output=asking), Observation("c", "TOOL", output=answer))
    write_file([recorded], writer_named("otlp"), tmp_path / "spans.json")

    [again] = import_sessions(tmp_path / "spans.json")
    assert again.turns() == recorded.turns()


def test_a_model_call_with_a_senseless_role_does_not_stop_a_chat_log(tmp_path):
    call = Observation("g", "GENERATION", input=[{"role": 10**5000}], output=says("b"))
    write_file([session(call)], writer_named("chat"), tmp_path / "log.jsonl")
    assert json.loads((tmp_path / "log.jsonl").read_text())["messages"] == [user("a"), says("b")]


@pytest.mark.parametrize("link", ["0/input", {"$int": "f" * 5000}], ids=["text", "huge number"])
def test_a_request_that_links_to_no_object_is_refused(tmp_path, link):
    fixture = session(Observation("g", "GENERATION")).to_dict()
    fixture["turns"][0]["observations"][0]["request"] = {"@same": link}
    (tmp_path / "s.recording.json").write_text(json.dumps(fixture))
    with pytest.raises(FormatError, match="leads nowhere"):
        load_fixture(tmp_path / "s.recording.json")


@pytest.mark.parametrize("start", ["0:", "{n}:{after} 1:"], ids=["one system prompt", "one for each call"])
def test_a_long_conversation_is_within_the_limit_on_links(tmp_path, start):
    ranges = (start.format(n=n, after=n + 1) + str(2 * n + 2) for n in range(link_bombs.COUNT // 2))
    (tmp_path / "long.json").write_text(json.dumps(link_bombs.with_histories(ranges)))

    [recording] = import_sessions(tmp_path / "long.json")
    assert len(recording.generations()[-1].input) == link_bombs.COUNT


def test_a_message_that_holds_itself_is_refused(tmp_path):
    fixture = link_bombs.with_histories(["0:1"])
    fixture["messages"][0]["content"] = {"@messages": "0:1"}
    (tmp_path / "s.recording.json").write_text(json.dumps(fixture))
    with pytest.raises(FormatError, match="only an input"):
        load_fixture(tmp_path / "s.recording.json")


@pytest.mark.parametrize("bomb", link_bombs.ALL)
def test_a_suites_own_fixture_has_the_limit_on_links_too(tmp_path, bomb):
    (tmp_path / "a.recording.json").write_text(json.dumps(bomb()))
    with pytest.raises(FormatError, match=r"a\.recording\.json: .*512 MiB"):
        load_fixture(tmp_path / "a.recording.json")
