"""What every route shares: its key, its query and body, a worker thread, and how a refusal is worded."""

import asyncio
import base64
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qs, unquote

import msgspec
from anyio import to_thread
from msgspec import Struct
from sqlalchemy import Connection, Row, Table
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Scope

from relive.data.errors import FormatError
from relive.data.limits import TOO_DEEP, LimitError
from relive.server import payloads
from relive.server.api.replies.common import Message
from relive.server.errors import Refusal, TooLarge, Unauthorized, Unavailable
from relive.server.store.database import WAIT_SECONDS, Access, Database
from relive.server.store.projects import KeyPair, Project, authenticate
from relive.values.tagged import from_json, to_json

PREFIX = "/api/public"

Names = Annotated[list[str], msgspec.Meta(max_length=100)]
"""A query parameter that may be given many times."""

_REFUSAL_HEADERS = {401: {"WWW-Authenticate": 'Basic realm="Relive"'}, 503: {"Retry-After": "1"}}

_Shape = TypeVar("_Shape")


class Call(Access):
    """A request whose key is good. `data` is its body, inflated."""

    def __init__(self, database: Database, project: Project, request: Request, data: bytes) -> None:
        super().__init__(database)
        self.project, self.request, self.data = project, request, data

    def write(self, work: Callable[..., _Shape], *arguments: Any) -> _Shape:
        """`work(connection, project, *arguments)`, in a transaction."""
        return self.for_writing().write(lambda connection: work(connection, self.project, *arguments))

    def delete(self, table: Table, find: Callable[..., Row[Any]], *arguments: Any) -> None:
        """Remove the row that `find(connection, project, *arguments)` gives, with all that it owns."""

        def work(connection: Connection) -> None:
            row = find(connection, self.project, *arguments)
            connection.execute(table.delete().where(table.c.pk == row.pk))

        self.for_writing().write(work)

    def path(self, name: str) -> str:
        return _decoded(unquote, self.request.path_params[name])

    def query(self, shape: type[_Shape]) -> _Shape:
        """The query's parameters. An empty one counts as absent, and the last of repeated ones wins."""
        given, values = _decoded(parse_qs, self.request.scope["query_string"].decode("latin-1")), {}
        for field in msgspec.structs.fields(shape):  # type: ignore[arg-type]
            if texts := given.get(field.encode_name):
                values[field.encode_name] = texts if field.type == Names else texts[-1]
        try:
            return msgspec.convert(values, shape, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise Refusal(f"the query is not valid: {error}") from None

    def body(self, shape: type[_Shape]) -> _Shape:
        return self.read(payloads.parse_json(self.data), shape)

    def read(self, document: Any, shape: type[_Shape]) -> _Shape:
        """An object in the body, whose fields are values."""
        payloads.check_limits(document, len(self.data), allowance=1)
        # Another program's {"$date": ...} is just data.
        with suppress(FormatError):
            document = from_json(document)
        return payloads.convert(document, shape)


def _decoded(read: Callable[..., _Shape], encoded: str) -> _Shape:
    """An id that came in JSON may hold a lone surrogate, so an address can spell one too."""
    try:
        return read(encoded, errors="surrogatepass")
    except UnicodeDecodeError:
        raise Refusal("the address is not percent-encoded UTF-8") from None


def refusal_reply(request: Request, refusal: Refusal) -> Response:
    return reply({"message": str(refusal)}, refusal.status)


class Operation(Struct):
    """A route. Its handler's docstring and its shapes describe it in the OpenAPI document.

    The handler runs in a worker thread, and returns a `Response` or a plain value for a JSON reply.
    `reply` is the shape of a 200, or a dict with the shape for each status of success.
    """

    method: str
    path: str
    handler: Callable[[Call], Any]
    reply: Any
    query: type[Struct] | None = None
    body: Any = None
    refuse: Callable[[Request, Refusal], Response] = refusal_reply
    refusal: type[Struct] = Message
    prefix: str = PREFIX

    @property
    def replies(self) -> dict[int, Any]:
        return self.reply if isinstance(self.reply, dict) else {200: self.reply}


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
    def refuse(request: Request, refusal: Refusal) -> Response:
        response = operation.refuse(
            request, refusal.logged() if isinstance(refusal, Unavailable) else refusal
        )
        response.headers.update(_REFUSAL_HEADERS.get(refusal.status, {}))
        return response

    def handle(project: Project, request: Request, sent: bytearray) -> Response:
        # An exception that left this thread would be in a cycle, and hold the body until the next collection.
        try:
            return _run(operation, database, project, request, sent)
        except Refusal as refusal:
            return refuse(request, refusal)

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
        except Refusal as refusal:
            return refuse(request, refusal)

    return RawPathRoute(operation.prefix + operation.path, endpoint, methods=[operation.method])


def _run(
    operation: Operation, database: Database, project: Project, request: Request, sent: bytearray
) -> Response:
    try:
        data = payloads.inflate(sent, request.headers.get("content-encoding", ""))
        sent.clear()
        with Call(database, project, request, data) as call:
            result = operation.handler(call)
        return result if isinstance(result, Response) else reply(result)
    except FormatError as error:
        raise (TooLarge if isinstance(error, LimitError) else Refusal)(str(error)) from None
    except RecursionError:
        raise TooLarge(TOO_DEEP) from None
    except MemoryError:
        raise Unavailable("out of memory") from None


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
