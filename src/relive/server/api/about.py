"""What the server says of itself: its health, a key's project, and its OpenAPI document."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

import msgspec
from sqlalchemy import select
from starlette.requests import Request
from starlette.responses import Response

from relive import __version__
from relive.server.api.replies.common import Health, Message, Projects
from relive.server.api.routing import PREFIX, Call, Operation, refusal_reply, reply
from relive.server.errors import Unavailable
from relive.server.store.schema import projects

_PARAMETER = re.compile(r"\{(\w+)(?::path)?\}")
_REFUSALS = {
    "400": "The request is malformed; `message` says how",
    "401": "The key is missing, wrong or revoked",
    "404": "This key's project has no such thing",
    "409": "An id belongs to another set or session",
    "412": "The id is taken, and If-None-Match asked for a new one",
    "413": "The request is past a limit",
    "415": "The body's type or encoding is not supported",
    "503": "A passing fault; send the request again",
}


def health(request: Request) -> Response:
    try:
        with request.app.state.database.read() as connection:
            connection.execute(select(projects.c.pk).limit(1))
    except Unavailable as fault:
        return refusal_reply(request, fault.logged())
    return reply({"status": "OK", "version": __version__})


def list_projects(call: Call) -> Any:
    """The one project that the key sees."""
    organization = {"id": "relive", "name": "Relive"}
    return {
        "data": [
            {"id": call.project.id, "name": call.project.name, "organization": organization, "metadata": {}}
        ]
    }


def get_openapi(call: Call) -> Any:
    """This document."""
    return _document(call.request.app.state.operations)


def _document(operations: Sequence[Operation]) -> dict[str, Any]:
    used = (shape for op in operations for shape in (op.query, op.body, op.refusal, *op.replies.values()))
    shapes = list(dict.fromkeys(filter(None, (Health, *used))))
    references, components = msgspec.json.schema_components(
        shapes, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(shapes, references, strict=True))

    def content(shape: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[shape]}}} if shape else {}

    ready = {
        "200": {"description": "Ready", **content(Health)},
        "503": {"description": _REFUSALS["503"], **content(Message)},
    }
    paths: dict[str, dict[str, Any]] = {
        f"{PREFIX}/health": {
            "get": {"summary": "Whether the server is ready.", "security": [], "responses": ready}
        }
    }
    for operation in operations:
        parameters = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in _PARAMETER.findall(operation.path)
        ]
        if operation.query:
            fields = components[operation.query.__name__]["properties"]
            parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
        responses = {
            str(status): {"description": HTTPStatus(status).phrase, **content(shape)}
            for status, shape in operation.replies.items()
        }
        for code, text in _REFUSALS.items():
            responses[code] = {"description": text, **content(operation.refusal)}
        described: dict[str, Any] = {
            "summary": operation.handler.__doc__,
            "parameters": parameters,
            "responses": responses,
        }
        if operation.body:
            described["requestBody"] = {"required": True, **content(operation.body)}
        path = operation.prefix + _PARAMETER.sub(r"{\1}", operation.path)
        paths.setdefault(path, {})[operation.method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "Relive", "version": __version__},
        "security": [{"keyPair": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"keyPair": {"type": "http", "scheme": "basic"}},
        },
    }


ROUTES = [
    Operation("GET", "/projects", list_projects, Projects),
    Operation("GET", "/openapi.json", get_openapi, dict[str, Any]),
    Operation("GET", "/openapi.json", get_openapi, dict[str, Any], prefix=""),
]
