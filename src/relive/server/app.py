"""The ASGI application."""

import asyncio

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from relive.server.api import about, observations, otlp, runs, scenario_sets, scores, sessions
from relive.server.api.routing import PREFIX, reply, route
from relive.server.store.database import Database
from relive.server.web import site

OPERATIONS = [
    operation
    for module in (otlp, sessions, observations, scenario_sets, runs, scores, about)
    for operation in module.ROUTES
]


def create_app(database: Database) -> Starlette:
    routes: list[BaseRoute] = [Route(f"{PREFIX}/health", about.health)]
    routes += [route(operation, database) for operation in OPERATIONS]
    routes += site.routes(database)
    app = Starlette(routes=routes, exception_handlers={HTTPException: _no_such_route})
    app.router.redirect_slashes = False
    app.state.database = database
    app.state.operations = OPERATIONS
    app.state.writing = asyncio.Semaphore(database.writers)
    return app


def _no_such_route(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 404
    if "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith(PREFIX):
        return site.no_such_page()
    problem = f"this route takes no {request.method}" if status == 405 else "no such route"
    return reply({"message": f"{problem}; {PREFIX}/openapi.json lists the routes"}, status)
