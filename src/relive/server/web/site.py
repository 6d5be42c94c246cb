"""The routes of the pages, and the guards that every one of them passes."""

import hmac
from importlib.resources import files

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from relive.data.errors import ReliveError
from relive.reports.html import shared_file
from relive.server.errors import Refusal, Unavailable
from relive.server.payloads import receive
from relive.server.store.database import Database
from relive.server.web import (
    add_best,
    cases,
    compare,
    labels,
    lists,
    new_case,
    passes,
    run_pages,
    session,
    set_settings,
    sets,
    sign_in,
)
from relive.server.web.addresses import Fields, url
from relive.server.web.visit import Handler, Visit, redirect, render

MAX_FORM_BYTES = 2**20

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_PAGES: dict[str, dict[str, Handler]] = {
    "/": {"GET": lambda visit: redirect("/sessions")},
    "/sign-in": {"GET": sign_in.show, "POST": sign_in.submit},
    "/sign-out": {"POST": sign_in.sign_out},
    "/sessions": {"GET": lists.sessions, "POST": add_best.submit},
    "/traces": {"GET": lists.traces},
    "/session": {"GET": session.conversation},
    "/session/timeline": {"GET": session.timeline},
    "/session/details": {"GET": session.details},
    "/session/fixture": {"GET": session.fixture},
    "/session/prompty": {"GET": session.prompty},
    "/trace": {"GET": session.trace},
    "/observation": {"GET": session.observation},
    "/value": {"GET": session.whole_value},
    "/sets": {"GET": sets.index},
    "/set": {"GET": sets.show},
    "/set/archived": {"GET": sets.archived_cases},
    "/case": {"GET": cases.show, "POST": cases.save},
    "/case/archive": {"POST": cases.archive},
    "/set/settings": {"GET": set_settings.show, "POST": set_settings.save},
    "/session/add": {"GET": new_case.show, "POST": new_case.submit},
    "/run": {"GET": run_pages.show},
    "/run/report": {"GET": run_pages.report},
    "/result": {"GET": run_pages.result},
    "/compare": {"GET": compare.show},
    "/session/label": {"POST": labels.label_session},
    "/result/label": {"POST": labels.label_result},
    "/judges": {"GET": labels.judges},
    "/judge": {"GET": labels.judge},
}
"""For each path, the function of each method."""


class _Forbidden(Refusal):
    status = 403

    def __init__(self) -> None:
        super().__init__("that form did not come from a current page of this server; open the page again")


def routes(database: Database) -> list[Route]:
    pages = [_route(database, path, methods) for path, methods in _PAGES.items()]
    return [*pages, _asset("css", "text/css"), _asset("js", "text/javascript")]


def no_such_page() -> Response:
    response = render("error.html", 404, None, code=404, message="there is no page at this address")
    response.headers.update(_HEADERS)
    return response


def _asset(ending: str, media_type: str) -> Route:
    """One file from the parts in `static`: what all pages share, and then each subject's own."""
    parts = [part for part in (files("relive.server.web") / "static").iterdir() if part.name.endswith(ending)]
    parts.sort(key=lambda part: (part.name != f"pages.{ending}", part.name))
    content = "\n".join(
        [shared_file(f"base.{ending}"), *(part.read_text(encoding="utf-8") for part in parts)]
    )

    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=media_type, headers=_HEADERS | {"Cache-Control": "max-age=300"})

    return Route(f"/static/pages.{ending}", endpoint)


def _route(database: Database, path: str, methods: dict[str, Handler]) -> Route:
    async def endpoint(request: Request) -> Response:
        page = methods["POST" if request.method == "POST" else "GET"]
        try:
            form = await _read_form(request) if request.method == "POST" else Fields()
            response = await run_in_threadpool(_serve, database, page, request, form)
        except Refusal as refusal:
            response = _error_page(refusal, None)
        response.headers.update(_HEADERS)
        return response

    return Route(path, endpoint, methods=list(methods))


async def _read_form(request: Request) -> Fields:
    if _is_cross_site(request):
        raise _Forbidden
    return Fields.read(
        bytes(await receive(request, MAX_FORM_BYTES, "the form is larger than 1 MiB; shorten it"))
    )


def _is_cross_site(request: Request) -> bool:
    """Browsers send `Sec-Fetch-Site` to HTTPS and loopback addresses, and `Origin` to all."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _serve(database: Database, page: Handler, request: Request, form: Fields) -> Response:
    path, cookie = request.scope["path"], request.cookies.get(sign_in.cookie_name(request), "")
    with Visit(database, request, form) as visit:
        holder = visit.holder = passes.holder_of(visit.connection, "cookie", cookie)
        try:
            if path == "/sign-in":
                return page(visit)
            if request.method == "POST":
                token = form["token"].encode(errors="replace")
                if holder and hmac.compare_digest(token, holder.form_token.encode()):
                    return page(visit)
                if holder or path != "/sign-out":
                    return sign_in.hold_form(visit)
            if holder is None:
                comes_back = request.method != "POST" and path != "/"
                return redirect(url("/sign-in", next=url(path, **visit.query) if comes_back else None))
            return page(visit)
        except ReliveError as error:
            return _error_page(error, holder)
        except (RecursionError, OverflowError):
            return _error_page(Refusal("a value is too large or nested too deep; simplify it"), holder)


def _error_page(error: ReliveError, holder: passes.Holder | None) -> Response:
    if isinstance(error, Unavailable):
        error = error.logged()
    status = error.status if isinstance(error, Refusal) else 400
    return render("error.html", status, holder, code=status, message=str(error))
