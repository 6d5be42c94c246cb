"""The recorded model gives back every field that the provider sent."""

import json
from random import Random

import anthropic
import httpx2
import openai
import pytest

import relive
from relive.messages.apis import api_at
from relive.messages.apis.api import read_events
from tests.support.sdk_samples import sample

ASKED = [{"role": "user", "content": "Hi"}]
TYPES = {
    "/v1/chat/completions": openai.types.chat.ChatCompletion,
    "/v1/responses": openai.types.responses.Response,
    "/v1/messages": anthropic.types.beta.BetaMessage,
}


def provider(*replies):
    """An HTTP client that gets these in turn: a dict as JSON, a list as events."""
    relive.capture_models()
    waiting = iter(replies)

    def answer(request):
        reply = next(waiting)
        if isinstance(reply, dict):
            return httpx2.Response(200, json=reply)
        text = "".join(
            f"event: {each.get('type', 'message')}\ndata: {json.dumps(each)}\n\n" for each in reply
        )
        return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})

    return httpx2.Client(transport=httpx2.MockTransport(answer), base_url="http://127.0.0.1")


def client_of(*replies, kind=openai.OpenAI):
    return kind(api_key="none", base_url="http://127.0.0.1", max_retries=0, http_client=provider(*replies))


def live_and_replayed(ask, folder):
    got = []

    def agent(prompt):
        got.append(ask())
        return "Done."

    with relive.record("fields") as session, session.turn("Hi") as turn:
        turn.output = agent("Hi")
    recording = relive.load_fixture(session.recording.to_fixture(folder / "a.json"))
    check = relive.ReplayCase.from_recording(recording).run(agent, model="recorded")
    assert check.passed, check.explain()
    return *got, recording


def without_nulls(value):
    """A stream cannot tell a null from a field that is left out."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("path", TYPES)
@pytest.mark.parametrize("stream", [False, True])
def test_any_reply_of_the_sdks_own_types_comes_back_whole(path, stream, tmp_path):
    api, request = api_at(path), {"model": "m", "messages": ASKED, "input": "Hi", "stream": stream}
    for seed in range(15):
        body = sample(TYPES[path], Random(seed))
        for index, choice in enumerate(body.get("choices", ())):
            choice["index"] = index
        http = provider(list(api.split(body, request)) if stream else body)

        live, replayed, recording = live_and_replayed(
            lambda http=http: http.post(path, json=request), tmp_path
        )

        assert recording.generations()[0].captured, (seed, recording.generations()[0].error)
        if stream:
            whole = [api.read_body(each.content) for each in (live, replayed)]
            assert without_nulls(whole[1]) == without_nulls(whole[0]) == without_nulls(body), seed
        else:
            assert replayed.json() == body, seed


def test_anthropics_own_reader_of_streams_gets_the_late_fields(tmp_path):
    start = {"id": "msg_9", "type": "message", "role": "assistant", "model": "m", "content": []}
    late = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": "No."}}
    events = [
        {
            "type": "message_start",
            "message": start
            | {"usage": {"input_tokens": 2, "output_tokens": 0, "cache_read_input_tokens": 70}},
        },
        {
            "type": "message_delta",
            "delta": late,
            "usage": {"output_tokens": 1},
            "context_management": {"applied_edits": []},
        },
        {"type": "message_stop"},
    ]
    client = client_of(events, kind=anthropic.Anthropic)

    def ask():
        with client.beta.messages.stream(model="m", max_tokens=5, messages=ASKED) as stream:
            return stream.get_final_message().model_dump()

    live, replayed, _ = live_and_replayed(ask, tmp_path)

    assert replayed == live
    assert (live["stop_details"]["explanation"], live["context_management"]) == ("No.", {"applied_edits": []})


def response(text, status="completed", **fields):
    part = {"type": "output_text", "text": text, "annotations": []}
    said = [{"type": "message", "id": "msg_3", "role": "assistant", "content": [part]}] if text else []
    return {"id": "resp_3", "object": "response", "created_at": 5, "status": status, "output": said, **fields}


def test_what_the_request_or_the_message_holds_is_not_stored_again(tmp_path):
    long, tools = "word " * 500, [{"type": "function", "name": "f", "description": "about " * 500}]
    echoed = {"instructions": "rule " * 500, "tools": [tools[0] | {"strict": True}]}
    body = response(long, **echoed)
    body["output"].insert(0, {"type": "reasoning", "id": "rs_1", "summary": []})
    client = client_of(body)

    live, replayed, recording = live_and_replayed(
        lambda: client.responses.create(
            model="m", input="Hi", tools=tools, instructions=echoed["instructions"]
        ),
        tmp_path,
    )

    assert replayed == live
    assert len(json.dumps(recording.generations()[0].metadata)) < 500


@pytest.mark.parametrize(
    "body",
    [response("", "failed", error={"code": "server_error", "message": "Lost"}), {"error": {"code": 502}}],
)
def test_a_failure_with_the_status_200_comes_back_as_it_came(body, tmp_path):
    client = client_of(body)

    live, replayed, recording = live_and_replayed(
        lambda: client.responses.create(model="m", input="Hi"), tmp_path
    )

    assert replayed == live
    assert recording.generations()[0].level == "ERROR"


@pytest.mark.parametrize("stream", [False, True])
def test_a_background_response_is_one_call_and_can_be_fetched_again(stream, tmp_path):
    done = response("Ready.")
    client = client_of(
        response("", "queued"), [{"type": "response.completed", "response": done}] if stream else done
    )

    def ask():
        fetched = client.responses.retrieve(
            client.responses.create(model="m", input="Hi", background=True).id, stream=stream
        )
        return (list(fetched)[-1].response if stream else fetched).output_text

    live, replayed, recording = live_and_replayed(ask, tmp_path)

    assert live == replayed == "Ready."
    assert [each.output["content"] for each in recording.generations()] == ["Ready."]


def joined(*deltas):
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    return api_at("/chat/completions").join(events)["choices"][0]["message"]


def piece(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [piece('{"a"', "f", id="1"), piece(":1}"), piece("", "f", id="2"), piece('{"a":2}')],
        [piece('{"a":1}', "f", id="1", index=0), piece('{"a":2}', "f", id="2", index=0)],
        [piece('{"a"', "f", id="1"), piece('{"a"', "f", id="2"), piece(":1}", id="1"), piece(":2}", id="2")],
        [piece('{"a":1}', "f", index=None), piece('{"a":2}', "f", index=None)],
        [
            piece('{"a"', "f", id="1", index=0),
            piece('{"a":2}', "f", id="2", index=1),
            piece(":1}", id="x", index=0),
        ],
        [
            piece('{"a"', "f", id="1", index=0),
            piece(":1}", "f", id="", index=0),
            piece('{"a":2}', "f", id="1", index=1),
        ],
    ],
    ids=["no index", "always 0", "interleaved", "no id", "new id in each chunk", "repeated name"],
)
def test_streamed_calls_stay_apart(deltas):
    assert [call["function"] for call in joined(*deltas)["tool_calls"]] == [
        {"name": "f", "arguments": '{"a":1}'},
        {"name": "f", "arguments": '{"a":2}'},
    ]


def test_a_stream_of_parts_keeps_its_thinking_beside_its_text(tmp_path):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    http = provider(
        [
            {"choices": [{"delta": {"content": each}}]}
            for each in ("", [thought], "At ", [{"type": "text", "text": "six."}])
        ]
    )
    request = {"model": "m", "messages": ASKED, "stream": True}

    _, replayed, _ = live_and_replayed(lambda: http.post("/v1/chat/completions", json=request), tmp_path)

    deltas = [event["choices"][0]["delta"] for event in read_events(replayed.content)]
    assert joined(*deltas)["content"] == [thought, {"type": "text", "text": "At six."}]
