"""A model API over HTTP on loopback, and what `relive model` answers with."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from relive.connect.listener import HttpError, HttpRequest, Listener
from relive.data.recording import RecordingData
from relive.messages.apis import api_at, api_for_errors
from relive.messages.apis.api import MALFORMED, Api, Body, Wire
from relive.messages.apis.background import HeldResponses
from relive.messages.apis.traffic import ChatRequest, SentRequest
from relive.redaction.bindings import Bindings
from relive.stubs.models.matcher import Match, Matcher
from relive.stubs.models.replies import RecordedReplies, empty_reply
from relive.stubs.models.requests import ModelRequest, comparable, previous_reply_id

Answer = Callable[[Api, Body], Wire]

_SHOWN_DIFFERENCES = 4
_SERVED = (
    "POST /v1/chat/completions, /v1/responses, /v1/messages, /v1beta/models/MODEL:generateContent "
    "or /model/MODEL/converse"
)


def shared_matcher(recordings: Iterable[RecordingData]) -> Matcher:
    return Matcher([RecordedReplies(each, _fits) for each in recordings], is_shared=True)


def refusing_misses(matcher: Matcher, on_miss: Callable[[str], None]) -> Answer:
    """With no verdict to report drift in, a request that differs gets a 400 that says how."""
    lock = threading.Lock()

    def answer(api: Api, body: Body) -> Wire:
        messages, rest = api.read_request(body)
        asked = ModelRequest.of(body.get("model"), map(comparable, messages), {"tools": [], **rest}, api.name)
        with lock:
            match = matcher.match(asked, previous_id=previous_reply_id(body))
            served = match.reply if match.kind == "equal" else None
            if served:
                served.times_served += 1
        if served or (match.kind == "past_the_end" and not match.differences):
            call, message = (served.generation, served.message) if served else (None, None)
            return api.replay(
                call, message or empty_reply(), body, **matcher.id_field(api, body, match.reply)
            )
        on_miss(problem := _explain(match))
        return api.refuse(400, problem, "not_recorded")

    return answer


def _fits(recorded: Any, given: Any) -> bool:
    """The server outlives its clients, and each may bring other secrets, so none stays bound."""
    return Bindings().bind(recorded, given)


def _explain(match: Match) -> str:
    lines, found = ["Relive has no recorded reply to this request."], match.differences
    if match.session and match.reply:
        lines[0] += f" The nearest is in session {match.session.name}, turn {match.reply.turn + 1}:"
    for difference in found[:_SHOWN_DIFFERENCES]:
        lines += [difference.summary, *(f"  {line}" for line in difference.detail(_fits).splitlines())]
    if len(found) > _SHOWN_DIFFERENCES:
        lines.append(f"and {len(found) - _SHOWN_DIFFERENCES} more")
    return "\n".join(lines)


class ModelServer(Listener):
    def __init__(self, answer: Answer, port: int = 0) -> None:
        super().__init__(partial(_serve, answer, HeldResponses()), port)


def _serve(answer: Answer, held: HeldResponses, request: HttpRequest) -> None:
    try:
        content = request.read_body()
        request.refuse_other_hosts()
        answer_model(request, content, answer, held)
    except HttpError as error:
        refuse_model(request, error)


def answer_model(request: HttpRequest, content: bytes, answer: Answer, held: HeldResponses) -> None:
    """Raises HttpError for a request that is no model call."""
    _, _, path, query, _ = urlsplit(request.path)
    api, wire = api_at(path), held.fetch(request.command, path, query)
    if wire is None:
        if api is None or request.command != "POST":
            raise HttpError(HTTPStatus.NOT_FOUND, f"{request.command} {path} is not served; use {_SERVED}")
        try:
            # The path alone says that it is a model call here, so it need name no model.
            body = ChatRequest.read(api, SentRequest("POST", path, query, {}, content)).body
            wire = held.hold(api, body, answer(api, body))
        except MALFORMED as error:
            problem = f"not a valid {api.name} request ({type(error).__name__}: {error})"
            raise HttpError(HTTPStatus.BAD_REQUEST, problem) from None
    request.send(wire.status, wire.headers, wire.content)


def sent_request(request: HttpRequest, content: bytes, path: str) -> SentRequest:
    headers = {name.lower(): ", ".join(request.headers.get_all(name, [])) for name in request.headers}
    return SentRequest(request.command, path, urlsplit(request.path).query, headers, content)


def refuse_model(request: HttpRequest, error: HttpError) -> None:
    """In the form of the provider that the client speaks to."""
    api = api_at(urlsplit(request.path).path) or api_for_errors([name.lower() for name in request.headers])
    code = "unknown_url" if error.status == HTTPStatus.NOT_FOUND else "invalid_request"
    wire = api.refuse(error.status, str(error), code)
    request.send(wire.status, wire.headers, wire.content)
