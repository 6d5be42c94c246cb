import re
import time
from contextlib import closing

import httpx
import pytest

from relive.data.recording import Turn
from relive.formats.recording import Recording
from relive.server.store.projects import revoke_key
from relive.server.web import passes
from relive.server.web.sign_in import sign_in_link
from tests.support.pages import Visitor
from tests.support.server import Server

ADD = "/session/add?id=s"
FORM = {"set": "bugs", "name": "one", "effects": "same"}


def fetch(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options)


def test_a_page_needs_a_cookie_and_sign_in_leads_back_to_it(site):
    reply = fetch(f"{site.url}/session?id=a%2Fb")
    assert reply.status_code == 303
    keys = {"public_key": site.keys[0], "secret_key": site.keys[1]}
    back = httpx.post(site.url + reply.headers["location"], data=keys, trust_env=False)
    assert back.headers["location"] == "/session?id=a%2Fb"


@pytest.mark.parametrize(
    "target", ["//other.invalid", "https://other.invalid", "/\\other.invalid", "/a\r\nb: c"]
)
def test_sign_in_leads_to_no_other_site(visitor, target):
    assert (
        visitor.post("/sign-in", params={"next": target}, data=visitor.keys).headers["location"]
        == "/sessions"
    )


def test_a_wrong_secret_is_refused_and_not_shown(site):
    keys = {"public_key": site.keys[0], "secret_key": "not-the-secret"}
    reply = httpx.post(f"{site.url}/sign-in", data=keys, trust_env=False)
    assert reply.status_code == 401
    assert "set-cookie" not in reply.headers
    assert "not-the-secret" not in reply.text


def test_the_cookie_is_guarded_and_ends_with_its_key(site, visitor):
    cookie, (public, secret) = visitor.signed_in.headers["set-cookie"], visitor.project.keys
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    assert secret not in cookie and secret.encode().hex() not in cookie
    with closing(site.open_database()) as database:
        database.write(lambda connection: revoke_key(connection, public))
    assert visitor.get("/sessions").status_code == 303


def test_a_changed_or_expired_cookie_is_refused(site, visitor, monkeypatch):
    ((name, good),) = visitor.cookies.items()
    key, expiry, signature = good.split(".")
    with closing(site.open_database()) as database, database.read() as connection:
        link = passes.issue(connection, "link", site.keys[0])
        monkeypatch.setitem(passes.LIFETIME_SECONDS, "cookie", -1)
        expired = passes.issue(connection, "cookie", site.keys[0])
    other_key, longer = f"{site.keys[0].encode().hex()}.{expiry}.{signature}", f"{key}.9{expiry}.{signature}"
    for value in (good, other_key, longer, link, expired, "ff.9999999999." + "0" * 40, "x"):
        reply = fetch(f"{site.url}/sessions", headers={"cookie": f"{name}={value}"})
        assert reply.status_code == (200 if value == good else 303)


def test_another_process_takes_the_cookie_and_prints_no_link(site, visitor):
    with Server(site.folder, site.db or "sqlite") as second:
        headers = {"cookie": f"relive-{second.port}={next(iter(visitor.cookies.values()))}"}
        assert fetch(f"{second.url}/sessions", headers=headers).status_code == 200
        assert "/sign-in" not in second.output


def test_the_first_link_is_local_short_lived_and_works_once(site, monkeypatch):
    expiry = re.search(r"/sign-in\?link=\w+\.(\d+)", site.output)[1]
    assert int(expiry) <= time.time() + 15 * 60
    with closing(site.open_database()) as database:
        link = sign_in_link(database, site.url, site.keys[0])
        monkeypatch.setitem(passes.LIFETIME_SECONDS, "link", -1)
        expired = sign_in_link(database, site.url, site.keys[0])
    assert fetch(link, headers={"x-forwarded-for": "127.0.0.1"}).status_code == 401
    assert fetch(expired).status_code == 401
    assert "set-cookie" in fetch(link).headers
    assert fetch(link).status_code == 401
    assert "GET /sign-in?link=... " in site.output and not re.search(r"GET /sign-in\?link=\w", site.output)


def test_a_form_from_elsewhere_changes_nothing(site, visitor):
    visitor.upload(Recording("s", traces=[Turn("t", input="hi", output="hello")]))
    with Visitor(site) as other:
        for token in ("", "é", other.token):
            assert visitor.post(ADD, data={**FORM, "token": token}).status_code == 403
    for headers in ({"sec-fetch-site": "same-site"}, {"origin": "http://other.invalid"}, {"origin": "null"}):
        for address in (ADD, "/sign-in", "/sign-out"):
            assert (
                visitor.post(address, data={**FORM, "token": visitor.token}, headers=headers).status_code
                == 403
            )
    assert visitor.submit(ADD, {**FORM, "says": "x" * 2**20}).status_code == 413
    assert visitor.project.api.get("/task-sets").json() == {"taskSets": []}
    assert visitor.submit(ADD, FORM).status_code == 303
