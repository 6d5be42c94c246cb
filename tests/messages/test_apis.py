"""What holds for every provider's wire format, on seeded replies."""

import json
import random

import pytest

from relive.messages.apis.api import ModelReply
from relive.messages.apis.native import NATIVE_KEY
from relive.messages.apis.traffic import ChatRequest, SentRequest, chat_request, outcome_of
from relive.messages.message import ChatMessage, ToolCall, assistant_reply, calls_in
from relive.values.decoding import opened

HELLO = [{"role": "user", "content": "Hi"}]
GEMINI = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
HOSTED = {"messages": HELLO, "anthropic_version": "1"}
STREAMS = {
    "/v1/chat/completions": {
        "model": "m",
        "messages": HELLO,
        "stream": True,
        "stream_options": {"include_usage": True},
    },
    "/v1/responses": {"model": "m", "input": "Hi", "stream": True},
    "/v1/messages": {"model": "m", "messages": HELLO, "stream": True},
    "/v1/publishers/anthropic/models/m:streamRawPredict": HOSTED | {"stream": True},
    "/model/m/invoke-with-response-stream": HOSTED,
    "/v1beta/models/m:streamGenerateContent?alt=sse": GEMINI,
    "/v1beta/models/m:streamGenerateContent": GEMINI,
    "/model/m/converse-stream": {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]},
}
# They look like the end of an event or of a stream.
WORDS = [
    "señor ",
    "😀",
    "\n\n",
    "\r\n",
    "data: [DONE]\n\n",
    '"finish_reason": "stop"',
    "}\n]",
    "\\",
    "a" * 40,
]
USAGE = {"input": 7, "output": 3, "total": 10}
every_api = pytest.mark.parametrize("url", STREAMS)


def sent(url, body):
    path, _, query = url.partition("?")
    return chat_request(SentRequest("POST", path, query, {}, json.dumps(body).encode()))


def some_text(seeded, least=0):
    return "".join(seeded.choices(WORDS, k=seeded.randint(least, 4)))


def some_reply(seeded, least_calls=0):
    values = [None, 1.5, [1, {"finishReason": "STOP"}], some_text(seeded)]
    calls = [
        ToolCall.new(f"c{place}", seeded.choice("ab"), dict.fromkeys(seeded.sample(WORDS, place), value))
        for place, value in enumerate(seeded.sample(values, seeded.randint(least_calls, 3)))
    ]
    return assistant_reply(some_text(seeded), calls)


@every_api
def test_a_reply_is_the_same_after_its_stream(url):
    asked, seeded = sent(url, STREAMS[url]), random.Random(url)
    assert asked.model == "m" and json.loads(asked.content()) == STREAMS[url]
    for _ in range(40):
        message = some_reply(seeded)
        body = asked.api.write_reply(ModelReply(message, USAGE), asked.body)
        for content in (asked.api.deliver(body, asked.body).content, json.dumps(body).encode()):
            outcome = outcome_of(asked, 200, content)
            assert (outcome.message, outcome.fields["usage"], outcome.is_whole) == (message, USAGE, True)
            assert outcome.body == body
        recorded = ModelReply(
            message, USAGE, outcome.fields["metadata"][NATIVE_KEY] if outcome.fields["metadata"] else None
        )
        assert asked.api.read_body(asked.api.respond(recorded, asked.body).content) == body


@every_api
def test_a_cut_stream_is_whole_only_with_all_of_its_reply(url):
    asked, seeded = sent(url, STREAMS[url]), random.Random(url)
    for _ in range(4):
        message = some_reply(seeded, least_calls=1)
        stream = asked.api.respond(ModelReply(message, USAGE), asked.body).content
        ends = sorted({0, len(stream), *seeded.sample(range(len(stream)), 40)})
        outcomes = [outcome_of(asked, 200, stream[:end]) for end in ends]
        whole = [each.is_whole for each in outcomes]
        assert whole == sorted(whole) == [asked.api.has_ended(stream[:end]) for end in ends]
        assert whole[-1] and not whole[0]
        assert all(each.message == message for each in outcomes if each.is_whole)


@every_api
def test_the_end_is_found_in_a_piece_that_starts_inside_an_event(url):
    asked = sent(url, STREAMS[url])
    stream = asked.api.respond(ModelReply(assistant_reply("".join(WORDS), [])), asked.body).content
    assert all(asked.api.has_ended(stream[start:]) for start in range(0, 300, 7))
    assert not any(asked.api.has_ended(stream[start:400]) for start in range(0, 300, 7))


@every_api
def test_a_continued_request_pairs_the_kept_calls_with_their_answers(url):
    asked, seeded = sent(url, STREAMS[url]), random.Random(url)
    for _ in range(40):
        message = some_reply(seeded, least_calls=1)
        body = asked.api.write_reply(ModelReply(message), asked.body)
        calls = calls_in(message)
        if seeded.random() < 0.5:
            kept = sorted(seeded.sample(range(len(calls)), seeded.randint(1, len(calls))))
            body, calls = asked.api.with_calls(body, kept), [calls[place] for place in kept]
            assert not asked.api.read_message(body).message["content"]
        values = [{"said": some_text(seeded), "to": call.id} for call in calls]
        answers = [
            ChatMessage("tool", value, tool_call_id=call.id, name=call.name)
            for call, value in zip(calls, values, strict=True)
        ]
        following = ChatRequest.of(asked.api, asked.api.continued(asked.body, body, answers))
        user, reply, *results = sent(url, json.loads(following.content())).messages
        assert (user, calls_in(reply)) == (HELLO[0], calls)
        assert [each["tool_call_id"] for each in results] == [call.id for call in calls]
        assert [opened(each["content"]) for each in results] == values
        assert asked.body == sent(url, STREAMS[url]).body


@every_api
def test_an_error_ends_a_stream_and_comes_back(url):
    asked = sent(url, STREAMS[url])
    error = {"error": {"type": "throttlingException", "message": "slow down"}}
    stream = asked.api.deliver(error, asked.body).content
    outcome = outcome_of(asked, 200, stream)
    assert asked.api.has_ended(stream)
    assert outcome.message is None and json.loads(outcome.fields["error"]) == error["error"]


@every_api
@pytest.mark.parametrize("content", [b"", b"<html>Bad gateway</html>", b"\0" * 40, b"data: [1]\n\n"])
def test_what_is_no_response_is_a_failure(url, content):
    asked = sent(url, STREAMS[url])
    outcome = outcome_of(asked, 200, content)
    assert "could not be read" in outcome.fields["error"]
    assert not outcome.is_whole and not asked.api.has_ended(content)


def test_a_chat_stream_with_no_finish_reason_ends_at_its_closing_line():
    asked = sent(url := "/v1/chat/completions", STREAMS[url])
    stream = b'data: {"choices": [{"delta": {"content": "Hi"}}]}\n\n'
    assert not outcome_of(asked, 200, stream).is_whole
    assert outcome_of(asked, 200, stream + b"data: [DONE]\n\n").is_whole


@pytest.mark.parametrize(
    ("url", "model"),
    [
        (
            "/model/arn%3Aaws%3Abedrock%3A%3A1%3Aprofile%2Fus.nova%3A0/converse",
            "arn:aws:bedrock::1:profile/us.nova:0",
        ),
        ("/model/arn:aws:bedrock:::foundation-model/nova/invoke", "arn:aws:bedrock:::foundation-model/nova"),
        ("/session/model/model/nova/converse/", "nova"),
        ("/v1/projects/p/locations/l/publishers/google/models/gemini-3:generateContent", "gemini-3"),
        ("/v1/projects/p/locations/l/endpoints/42%3AgenerateContent?key=k", "42"),
        ("/v1/publishers/anthropic/models/claude%402025:rawPredict", "claude@2025"),
        ("/v1/publishers/anthropic/models/count-tokens:rawPredict", None),
        ("/v1beta/models/gemini-3:countTokens", None),
    ],
)
def test_the_url_names_the_model(url, model):
    asked = sent(url, HOSTED | GEMINI)
    assert (asked and asked.model) == model
    assert not (asked and asked.body.get("stream"))


@pytest.mark.parametrize("url", ["/model/titan/invoke", "/v1/publishers/mistralai/models/m:rawPredict"])
def test_another_vendors_body_is_not_read_as_anthropics(url):
    assert sent(url, {"model": "m", "messages": HELLO}) is None
