"""Signing in and out."""

import re
from ipaddress import ip_address
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from relive.server.store.database import Database
from relive.server.store.projects import KeyPair, authenticate
from relive.server.web import passes
from relive.server.web.addresses import Fields, url
from relive.server.web.visit import Visit, redirect

_OWN_PAGE = re.compile(r"/[a-z][a-z/-]*(\?[\w%&=+.~-]*)?", re.ASCII)


def sign_in_link(database: Database, address: str, public_key: str) -> str:
    """It signs in once, within a few minutes, and only from the server's own machine."""
    with database.read() as connection:
        return address + url("/sign-in", link=passes.issue(connection, "link", public_key))


def cookie_name(request: Request) -> str:
    # Browsers share a host's cookies among its ports, so two local servers would sign each other out.
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"relive-{port[1]}" if port else "relive"


def show(visit: Visit) -> Response:
    if not visit.query["link"]:
        return visit.page("sign_in.html", problem=None, public_key="")
    holder = passes.holder_of(visit.connection, "link", visit.query["link"])
    if holder and _is_local(visit.request):
        admitted = _admit(visit, holder.public_key)
        if visit.for_writing().write(
            lambda connection: passes.spend(connection, holder, visit.query["link"])
        ):
            return admitted
    problem = "That link was used already, has expired, or was opened on another machine. Use the key pair."
    return visit.page("sign_in.html", status=401, problem=problem, public_key="")


def submit(visit: Visit) -> Response:
    pair = KeyPair(visit.form["public_key"].strip(), visit.form["secret_key"].strip())
    if authenticate(visit.connection, pair):
        return _admit(visit, pair.public)
    problem = "That key pair is wrong or was revoked."
    return visit.page("sign_in.html", status=401, problem=problem, public_key=pair.public, held=_held(visit))


def hold_form(visit: Visit) -> Response:
    """A form came from a page whose cookie has ended. Nothing is saved yet, and nothing typed is lost."""
    address = url(visit.request.scope["path"], **visit.query)
    fields = {name: value for name, value in visit.form.items() if name != "token"}
    if visit.holder:
        return visit.page("send_again.html", status=403, address=address, fields=fields)
    held = address, urlencode(fields, errors="surrogatepass")
    return visit.page("sign_in.html", status=401, problem=None, public_key="", held=held)


def _held(visit: Visit) -> tuple[str, str] | None:
    """The address and the fields of a form that waits for this sign-in."""
    return (
        (visit.form["held_for"], visit.form["held"]) if _OWN_PAGE.fullmatch(visit.form["held_for"]) else None
    )


def sign_out(visit: Visit) -> Response:
    response = redirect("/sign-in")
    response.delete_cookie(cookie_name(visit.request))
    return response


def _admit(visit: Visit, public_key: str) -> Response:
    cookie = passes.issue(visit.connection, "cookie", public_key)
    if held := _held(visit):
        visit.holder = passes.holder_of(visit.connection, "cookie", cookie)
        response = visit.page(
            "send_again.html", address=held[0], fields=Fields.read(held[1].encode(errors="replace"))
        )
    else:
        response = redirect(visit.query["next"] if _OWN_PAGE.fullmatch(visit.query["next"]) else "/sessions")
    response.set_cookie(
        cookie_name(visit.request),
        cookie,
        max_age=passes.LIFETIME_SECONDS["cookie"],
        secure=visit.request.scope["scheme"] == "https"
        or visit.request.headers.get("origin", "")[:6] == "https:",
        httponly=True,
        samesite="lax",
    )
    return response


def _is_local(request: Request) -> bool:
    # Through a proxy on this machine, anyone would look local.
    if request.client is None or "x-forwarded-for" in request.headers or "forwarded" in request.headers:
        return False
    return ip_address(request.client.host).is_loopback
