"""An attempt's model requests: answered from the recording, or passed on to the provider."""

from collections.abc import Callable, Generator
from contextvars import copy_context
from functools import partial
from http import HTTPStatus
from typing import Any, NoReturn

from relive.connect.external.endpoint import Endpoint, OutOfTurn
from relive.connect.listener import HttpError, HttpRequest
from relive.connect.model_server import answer_model, refuse_model, sent_request
from relive.connect.proxy.forwarder import Forwarding
from relive.connect.proxy.providers import Providers, Target
from relive.connect.proxy.signing import signed_region
from relive.connect.stub_calls import Wait
from relive.data.findings import Finding
from relive.data.urls import is_web_address
from relive.messages.apis import api_at
from relive.messages.apis.api import Api, Body, Wire
from relive.messages.apis.traffic import (
    ChatRequest,
    SentRequest,
    chat_request_at,
    is_providers_fault,
    offers_unread_tools,
)
from relive.messages.asked.offers import may_have_tools
from relive.run.attempt import Attempt

PROVIDER_HEADER = "relive-provider"
"""A client that was given another provider in its code names that one's origin here."""


class _Sending:
    """What `ModelTraffic.exchange` awaits to send a request. Whoever steps it does the sending."""

    def __init__(self, content: bytes | None) -> None:
        self.content = content

    def __await__(self) -> Generator["_Sending", Wire, Wire]:
        return (yield self)


class ModelEndpoint:
    def __init__(self, attempt: Attempt, endpoint: Endpoint, wait: Wait, providers: Providers) -> None:
        self._attempt, self._stubs, self._endpoint, self._wait = attempt, attempt.stubs, endpoint, wait
        self._providers = providers
        self._context = copy_context()
        self._failures: dict[bytes, Finding] = {}
        """By request, until the client has tried that one again with success."""

    def serve(self, request: HttpRequest, path: str, content: bytes) -> None:
        """`path` is the part below `modelUrl`."""
        try:
            if self._stubs.model == "recorded":
                answer_model(request, content, self._recorded_reply, self._stubs.model_traffic.held)
            else:
                self._pass_on(request, path, content)
        except HttpError as error:
            self._note_refusal(str(error).replace(self._endpoint.session, "..."))
            refuse_model(request, error)

    def report_failures(self) -> None:
        """They excuse all that the agent did not get to."""
        failures, self._failures = list(self._failures.values()), {}
        self._attempt.notes += failures[:1]

    def _note_refusal(self, problem: str) -> None:
        if self._stubs.model == "recorded":
            message = f"the recorded model refused a request: {problem}"
            fix = "make any other request to the provider inside a tool"
            return self._stubs.recorded_model.note("drift", "unsupported_model_call", message, fix=fix)
        message = f"a request to the model was refused: {problem}"
        self._stubs.note(Finding("drift", "unsupported_model_call", message, cause=message))

    def _recorded_reply(self, api: Api, body: Body) -> Wire:
        return self._exchange(ChatRequest.of(api, body), _offline, self._endpoint.run)

    def _pass_on(self, request: HttpRequest, path: str, content: bytes) -> None:
        sent = sent_request(request, content, path)
        origin = request.headers.get(PROVIDER_HEADER)
        sent.headers = {name: value for name, value in sent.headers.items() if name != PROVIDER_HEADER}
        if (asked := chat_request_at(sent)) is None:
            self._check_other(request, sent)
        if origin is None:
            target = self._providers.target(path, sent.headers)
        elif asked and is_web_address(origin):
            target = Target(origin, path)
        else:
            # Relive is no proxy to any host. The client sends such a request itself.
            return request.send(HTTPStatus.MISDIRECTED_REQUEST, {}, b"")
        forwarding = Forwarding(request, sent, target)
        if asked is None:
            forwarding.relay()
            return self._note_outcome(sent, target, forwarding)

        def send(body: bytes | None) -> Wire:
            wire = forwarding.fetch(body)
            # It may be asking again, and no call must be answered twice.
            if request.has_hung_up():
                raise ConnectionAbortedError("the agent did not wait for the reply")
            self._note_outcome(sent, target, forwarding)
            return wire

        # A call that can ask for no tool, as for a title, does no harm after the turn.
        run = self._endpoint.run if may_have_tools(asked.rest) else self._run_even_late
        wire = self._exchange(asked, send, run, bool(signed_region(sent.headers)) and not target.signer)
        request.send(wire.status, wire.headers, wire.content)

    def _check_other(self, request: HttpRequest, sent: SentRequest) -> None:
        has_stubs = self._stubs.takes_tools or self._stubs.agents_own
        is_packed = "content-encoding" in sent.headers and api_at(sent.path) is not None
        if not has_stubs and (offers_unread_tools(sent) or is_packed or request.wants_web_socket):
            problem = f"{sent.method} {sent.path} may offer tools through an API that Relive cannot read"
            raise HttpError(HTTPStatus.BAD_REQUEST, problem)

    def _note_outcome(self, sent: SentRequest, target: Target, forwarding: Forwarding) -> None:
        status, problem = forwarding.status or 0, forwarding.failure
        if problem or is_providers_fault(status):
            problem = problem or f"{target.host} answered with the status {status}"
            message = f"the agent's model gave no whole reply: {problem}"
            turn = (self._stubs.turn or 0) + 1
            self._failures[sent.content] = Finding("drift", "provider_failed", message, turn)
        else:
            self._failures.pop(sent.content, None)

    def _exchange(
        self,
        asked: ChatRequest,
        send: Callable[[bytes | None], Wire],
        run: Callable[[Callable[[], Any]], Any],
        is_signed: bool = False,
    ) -> Wire:
        """`run` takes each step to the attempt's thread. Only this thread waits for the provider."""
        context = self._context.copy()
        steps = self._stubs.model_traffic.exchange(asked, is_signed, _Sending, self._finish)
        step: Callable[[], Any] = partial(steps.send, None)
        try:
            while True:
                sending = run(partial(context.run, step))
                try:
                    step = partial(steps.send, send(sending.content))
                except ConnectionAbortedError as error:
                    # This only notes how far it got, so it needs no turn.
                    context.run(steps.throw, error)
        except StopIteration as done:
            wire: Wire = done.value
            return wire
        finally:
            context.run(steps.close)

    async def _finish(self, pending: Any) -> Any:
        return self._wait(pending)

    def _run_even_late(self, step: Callable[[], Any]) -> Any:
        try:
            return self._endpoint.run(step)
        except OutOfTurn:
            if self._stubs.closed:
                raise
            return step()


def _offline(_: bytes | None) -> NoReturn:
    raise AssertionError("the recorded model sends nothing")
