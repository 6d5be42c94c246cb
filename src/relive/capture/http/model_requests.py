"""Telling a model request from any other, and choosing whether it is watched, answered or refused."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from relive.capture.http.handling import Exchange, Send, Wait, is_sending, plain_headers
from relive.capture.http.signing import cannot_sign
from relive.capture.http.watch import Watch, unfinished
from relive.capture.leases import running_replays
from relive.capture.leftovers import cut_off_from
from relive.capture.model_calls import (
    begin_http_call,
    enclosing_call,
    importing_agent,
    is_watched,
    replay_of_model_call,
)
from relive.capture.network import guarded_replay
from relive.capture.open_sessions import open_sessions, warn_if_from_worker
from relive.capture.scope import RunningReplay, current
from relive.data.errors import StubMissError, UntiedCallError
from relive.data.findings import Finding
from relive.messages.apis import api_at, api_for_errors
from relive.messages.apis.api import Wire
from relive.messages.apis.background import fetched_id
from relive.messages.apis.traffic import (
    ChatRequest,
    SentRequest,
    chat_request,
    offers_unread_tools,
    other_model_request,
)
from relive.messages.asked.offers import is_in_traffic, offered_tools


def handling_of(
    method: str, target: str, headers: Any, content: Callable[[], Any]
) -> Watch | Exchange | None:
    """None leaves the request alone. `target` is its URL, or its path and query."""
    # One client may send through another.
    if is_sending.get():
        return None
    if not (is_watched() or importing_agent.get() or _replays_beside()):
        if open_sessions and api_at(urlsplit(target).path):
            warn_if_from_worker()
        return None
    url, given = urlsplit(target), content()
    body = given.encode(errors="surrogatepass") if isinstance(given, str) else given
    request = SentRequest(
        method.upper(), url.path, url.query, plain_headers(headers), body if isinstance(body, bytes) else b""
    )
    try:
        asked = chat_request(request)
        if asked:
            _refuse_if_untied(asked)
        if not is_watched():
            return None
        return _for_chat(request, asked) if asked else _for_other(request)
    except StubMissError as error:
        # The SDKs would turn an exception into a connection error, and retry it.
        api = api_at(request.path) or api_for_errors(request.headers)
        return _giving(api.refuse(400, f"Relive: {error}", "relive_refused"))


def _replays_beside() -> list[RunningReplay]:
    """The replays of Python agents that run, or that left this code behind, if it is tied to none."""
    scope = current.get()
    if scope.checking or (scope.lease is not None and scope.lease.active):
        return []
    replays = (*running_replays(), guarded_replay(scope), cut_off_from())
    return [each for each in replays if each is not None and each.allowed_hosts is not None]


def _refuse_if_untied(asked: ChatRequest) -> None:
    """A worker that reads a queue is in no case's scope, so its real tools would run."""
    offered = offered_tools(asked.rest)
    if offered and importing_agent.get():
        raise UntiedCallError(
            "the agent offers its model tools while it is imported, where they would run for real; "
            'move that call under if __name__ == "__main__"'
        )
    message = (
        "the model was offered tools by a thread or task that belongs to no running case, so it was refused"
    )
    fix = "start the worker for each case, or hand it contextvars.copy_context() with each job"
    concerned = [
        each for each in _replays_beside() if any(is_in_traffic(each.recording, name) for name in offered)
    ]
    for replay in concerned:
        replay.note(Finding("drift", "untied_call", message, fix=fix, cause=message))
    if concerned:
        raise UntiedCallError(f"{message}; {fix}")


def _for_chat(request: SentRequest, asked: ChatRequest) -> Watch | Exchange | None:
    replay = replay_of_model_call(current.get())
    if replay is not None and replay.model_traffic.takes_over():
        return partial(replay.model_traffic.exchange, asked, cannot_sign(request.headers))
    call = begin_http_call(asked)
    return Watch(asked, call, replay or current.get().recorder)


def _for_other(request: SentRequest) -> Watch | Exchange | None:
    scope = current.get()
    response_id, body = fetched_id(request.method, request.path), other_model_request(request)
    if response_id is None and body is None:
        return None
    replay = replay_of_model_call(scope)
    if response_id is not None:
        if replay and (held := replay.model_traffic.held.fetch(request.method, request.path, request.query)):
            return _giving(held)
        if begun := unfinished.get(replay or scope.recorder, {}).get(response_id):
            return Watch(*begun, None)
        return None
    if replay is None or scope.running is not None:
        return None
    if replay.model == "recorded":
        _refuse(replay, request, 'cannot be answered by model="recorded"', "make that request inside a tool")
    if offers_unread_tools(request) and not replay.takes_tools and enclosing_call.get() is None:
        why = "offers tools to a model through an API that Relive cannot read"
        _refuse(replay, request, why, "use an API that Relive reads, or pass the agent its tools")
    return Watch(None, None, None)


def _refuse(replay: RunningReplay, request: SentRequest, why: str, fix: str) -> None:
    message = f"{request.method} {request.path} {why}, so it was refused"
    replay.note(Finding("drift", "unsupported_model_call", message, fix=fix, cause=message))
    raise StubMissError(message)


def _giving(wire: Wire) -> Exchange:
    async def exchange(send: Send, wait: Wait) -> Wire:
        return wire

    return exchange
