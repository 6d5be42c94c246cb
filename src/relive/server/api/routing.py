"""What every route shares: its key, its query and body, a worker thread, and how a refusal is worded."""

import asyncio
import base64
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

import msgspec
from anyio import to_thread
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Scope

from relive.formats.spans.span import TOO_DEEP
from relive.model.errors import FormatError
from relive.server.api import payloads
from relive.server.errors import Refusal, TooLarge, Unauthorized, Unavailable
from relive.server.store.database import WAIT_SECONDS, Database
from relive.server.store.projects import KeyPair, Project, authenticate
from relive.values.tagged import from_json, to_json

PREFIX = "/api/public"

Names = Annotated[list[str], msgspec.Meta(max_length=100)]
"""A query parameter that may be given many times."""

_Shape = TypeVar("_Shape")


class Call(Struct):
    """A request whose key is good. `data` is its body, inflated."""

    database: Database
    project: Project
    request: Request
    data: bytes

    def path(self, name: str) -> str:
        return unquote(self.request.path_params[name], errors="replace")

    def query(self, shape: type[_Shape]) -> _Shape:
        """The query's parameters. An empty one counts as absent, and the last of repeated ones wins."""
        given, values = self.request.query_params, {}
        for field in msgspec.structs.fields(shape):  # type: ignore[arg-type]
            if texts := [text for text in given.getlist(field.encode_name) if text]:
                values[field.encode_name] = texts if field.type == Names else texts[-1]
        try:
            return msgspec.convert(values, shape, strict=False)
        except msgspec.ValidationError as error:
            raise Refusal(f"the query is not valid: {error}") from None

    def json(self, allowance: int) -> Any:
        """The body as JSON data. `allowance` is how deep its own structure is."""
        document = payloads.parse_json(self.data)
        payloads.check_limits(document, len(self.data), allowance)
        return document

    def body(self, shape: type[_Shape]) -> _Shape:
        return read_shape(self.json(allowance=4), shape)


def read_shape(document: Any, shape: type[_Shape]) -> _Shape:
    # Another program's {"$date": ...} is just data.
    with suppress(FormatError):
        document = from_json(document)
    return payloads.convert(document, shape)


def refusal_reply(request: Request, refusal: Refusal) -> Response:
    return reply({"message": str(refusal)}, refusal.status)


class Operation(Struct):
    """A route. Its handler's docstring, `query` and `body` describe it in the OpenAPI document.

    The handler runs in a worker thread, and returns a `Response` or a plain value for a JSON reply.
    """

    method: str
    path: str
    handler: Callable[[Call], Any]
    query: type[Struct] | None = None
    body: Any = None
    refuse: Callable[[Request, Refusal], Response] = refusal_reply
    prefix: str = PREFIX


def reply(value: Any, status: int = 200) -> Response:
    """Strict JSON. What JSON lacks is spelled as in a fixture."""
    return strict_reply(to_json(value), status)


def strict_reply(strict_json: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(strict_json), status, media_type="application/json")


class RawPathRoute(Route):
    """Matches before the path is decoded, so that a `%2F` in an id stays inside its segment."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches({**scope, "path": scope.get("raw_path", b"").decode(errors="replace")})


def route(operation: Operation, database: Database) -> Route:
    def handle(project: Project, request: Request, sent: bytearray) -> Response:
        data = payloads.inflate(sent, request.headers.get("content-encoding", ""))
        sent.clear()
        try:
            result = operation.handler(Call(database, project, request, data))
            return result if isinstance(result, Response) else reply(result)
        except FormatError as error:
            raise (TooLarge if TOO_DEEP in str(error) else Refusal)(str(error)) from None
        except RecursionError:
            raise TooLarge(TOO_DEEP) from None
        except MemoryError:
            raise Unavailable("out of memory") from None

    def handle_without_body(request: Request) -> Response:
        return handle(_project(database, request), request, bytearray())

    async def endpoint(request: Request) -> Response:
        try:
            if operation.body is None:
                return await to_thread.run_sync(handle_without_body, request)
            # The key comes first, so that a stranger cannot make the server hold a body.
            project = await to_thread.run_sync(_project, database, request)
            sent = await payloads.receive(request)
            async with _turn(request.app.state.writing):
                return await to_thread.run_sync(handle, project, request, sent)
        except Unavailable as fault:
            response = operation.refuse(request, fault.logged())
            response.headers["Retry-After"] = "1"
        except Refusal as refusal:
            response = operation.refuse(request, refusal)
            if isinstance(refusal, Unauthorized):
                response.headers["WWW-Authenticate"] = 'Basic realm="Relive"'
        return response

    return RawPathRoute(operation.prefix + operation.path, endpoint, methods=[operation.method])


@asynccontextmanager
async def _turn(writing: asyncio.Semaphore) -> AsyncIterator[None]:
    """Bodies wait here still compressed, so an overload takes neither the memory nor the readers' threads."""
    try:
        await asyncio.wait_for(writing.acquire(), WAIT_SECONDS)
    except TimeoutError:
        raise Unavailable("too many requests are waiting to write") from None
    try:
        yield
    finally:
        writing.release()


def _project(database: Database, request: Request) -> Project:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    try:
        public, colon, secret = base64.b64decode(token).decode().partition(":")
    except ValueError:
        colon = ""
    if scheme.lower() != "basic" or not colon:
        raise Unauthorized(
            "a key is needed: Basic auth, with the public key as user and the secret as password"
        )
    with database.read() as connection:
        project = authenticate(connection, KeyPair(public, secret))
    if project is None:
        raise Unauthorized("the key pair is wrong or revoked; make another with relive keys create")
    return project
