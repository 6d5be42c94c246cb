import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import relive
from relive import FormatError, Observation, Recording, ReplayCase, ReplaySuite, Turn
from relive.formats import fixture, fixture_writer
from relive.formats.http_model_calls import import_document
from tests.support.agents import repeating
from tests.support.sessions import READ, WRITE, call, judge, session
from tests.support.strategies import identical, keys, texts, values


@given(values, texts, st.lists(st.dictionaries(keys | st.integers(), values, max_size=2), max_size=3))
def test_any_value_comes_back_with_its_type_from_strict_json(value, text, messages):
    def fields(recording):
        turn = recording.turn(0)
        parts = [(each.name, each.input, each.output, each.request) for each in turn.observations]
        return [turn.input, turn.output, recording.metadata, parts]

    observations = [
        Observation("a", "TOOL", text, input={"x": value}, output=value),
        Observation("b", "GENERATION", input=messages, output={"content": value}, request={"content": value}),
        Observation("c", "GENERATION", input=[*messages, {"content": value}], output=value),
    ]
    recording = Recording(
        text, metadata={text: value}, traces=[Turn("t", None, value, value, observations=observations)]
    )
    data = fixture_writer.to_bytes(recording)
    json.loads(data.decode(), parse_constant=pytest.fail)
    loaded = fixture.from_bytes(data)
    assert identical(fields(loaded), fields(recording))
    assert fixture_writer.to_bytes(loaded) == data


calls = st.builds(
    lambda name, answer, arguments: call(name, answer, **arguments),
    st.sampled_from(["read", "write", "undeclared"]),
    values,
    st.dictionaries(
        st.sampled_from(["id", "n", "password"]), st.sampled_from(["A1", "B2", 1]) | values, max_size=2
    ),
)


@given(st.lists(st.lists(calls, max_size=4), min_size=1, max_size=3), st.sampled_from(["related", "strict"]))
def test_any_recording_passes_against_itself_after_a_trip_through_a_fixture(tmp_path, turns, state):
    loaded = relive.load_fixture(session(*turns).to_fixture(tmp_path / "a.recording.json"))
    tools = {"read": READ, "write": WRITE}
    case = ReplayCase.from_recording(
        loaded, effects="same", exact=True, output_exact=True, tools=tools, state=state
    )
    report = ReplaySuite([case]).run(repeating())
    assert report.passed == 1, report.explain()


def test_an_integer_too_long_for_decimal_text_is_stored_and_matched(tmp_path):
    huge = -(7**6001)
    loaded = relive.load_fixture(session([call("f", huge, n=huge)]).to_fixture(tmp_path / "a.recording.json"))
    case = ReplayCase.from_recording(loaded)
    assert case.stubs().as_registry()["f"](n=huge) == huge
    assert case.check(huge).passed
    assert judge(case, call("f", n=huge + 1)).status == "DRIFT"


def _conversation(turns, system=lambda number: "Be brief. " * 50):
    history, built = [], []
    for number in range(turns):
        history.append({"role": "user", "content": "yes"})
        reply = {"role": "assistant", "content": f"reply {number} " * 20}
        sent = [{"role": "system", "content": system(number)}, *history]
        generation = Observation("g", "GENERATION", input=sent, output=reply, request={"tools": ["x" * 900]})
        built.append(Turn(f"t{number}", input="yes", output=reply["content"], observations=[generation]))
        history.append(reply)
    return Recording("long", traces=built)


@pytest.mark.parametrize("options", [{}, {"system": lambda number: f"It is {number} o'clock."}])
def test_size_is_linear_in_the_conversation(options):
    short, long = (fixture_writer.to_bytes(_conversation(turns, **options)) for turns in (20, 200))
    assert len(long) < 11 * len(short)
    assert long.count(b"reply 7 " * 20) == long.count(b"x" * 900) == 1
    assert fixture.from_bytes(long) == _conversation(200, **options)


def test_a_byte_order_mark_and_crlf_change_nothing():
    data = fixture_writer.to_bytes(_conversation(2))
    assert fixture.from_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")) == fixture.from_bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:200], "not whole UTF-8 JSON"),
        (lambda data: b"", "not whole UTF-8 JSON"),
        (lambda data: b"[]", "not a Relive fixture"),
        (lambda data: data.replace(b'"formatVersion": 1', b'"formatVersion": 2, "new": 1'), "upgrade Relive"),
        (lambda data: data.replace(b'"observations"', b'"obsrvations"'), "obsrvations"),
        (lambda data: data.replace(b'"0:', b'"99:'), "leads nowhere"),
        (lambda data: data.replace(b'"input": "yes"', b'"input": ' + b"[" * 300 + b"]" * 300), "200 deep"),
        (lambda data: data.replace(b'"input": "yes"', b'"input": {"$bytes": "?"}'), "damaged"),
    ],
)
def test_a_bad_fixture_is_one_line_that_names_the_file(tmp_path, damage, message):
    path = tmp_path / "a.recording.json"
    path.write_bytes(damage(fixture_writer.to_bytes(_conversation(2))))
    with pytest.raises(FormatError, match=message) as caught:
        relive.load_fixture(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


def test_an_older_version_is_upgraded_step_by_step(monkeypatch):
    data = fixture_writer.to_bytes(_conversation(1))
    monkeypatch.setattr(fixture, "FORMAT_VERSION", 3)
    monkeypatch.setitem(fixture.UPGRADES, 1, lambda document: {**document, "environment": "two"})
    monkeypatch.setitem(
        fixture.UPGRADES, 2, lambda document: {**document, "sessionId": document["environment"]}
    )
    assert fixture.from_bytes(data).session_id == "two"


def test_a_model_call_of_another_language_keeps_the_settings_that_a_replay_sees():
    server = {"type": "url", "name": "desk", "url": "https://desk.example"}
    messages = [{"role": "user", "content": "Hi"}]
    body = {
        "model": "m",
        "messages": messages,
        "mcp_servers": [server | {"authorization_token": "q7Lm2xV9pT4z"}],
    }
    exchange = {"path": "/v1/messages", "request": json.dumps(body)}
    call = {"id": "generation-1", "type": "GENERATION", "metadata": {"relive.http": exchange}}
    turn = {"id": "turn-0", "observations": [call]}
    recording = import_document({"formatVersion": 1, "hasHttpCalls": True, "sessionId": "s", "turns": [turn]})
    assert recording.generations()[0].request["mcp_servers"] == [server]
