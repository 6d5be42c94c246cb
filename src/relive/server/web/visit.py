"""What a page's function is given, and the replies that it makes."""

import hmac
import shlex
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from relive.data.times import from_nanos
from relive.formats.file_names import FileNames
from relive.reports.session_steps import MARKS, is_failure
from relive.reports.templating import environment
from relive.server.errors import Unauthorized
from relive.server.store.database import Access, Database
from relive.server.store.labels import version_of
from relive.server.store.projects import Project
from relive.server.store.set_edit import SetEdit, edit_set
from relive.server.store.summaries import from_lines
from relive.server.web import excerpts, matches, turns
from relive.server.web.addresses import Fields, url
from relive.server.web.passes import Holder

_Result = TypeVar("_Result")

_PROOF = "proof"
_JINJA = environment("relive.server.web")
_JINJA.globals.update(
    MARKS=MARKS,
    url=url,
    call_excerpt=matches.call_excerpt,
    chat_of=turns.chat_of,
    has_failed=is_failure,
    label_of=turns.label_of,
    past_the_cut=matches.past_the_cut,
    pieces=matches.pieces,
    seconds_of=turns.seconds_of,
    tokens_of=turns.tokens_of,
    version_of=version_of,
)
_JINJA.filters.update(
    excerpt=excerpts.excerpt,
    glance=excerpts.glance,
    lines=from_lines,
    moment=lambda nanos: from_nanos(nanos)[:19].replace("T", " "),
    shell=shlex.quote,
)


class Visit(Access):
    def __init__(self, database: Database, request: Request, form: Fields) -> None:
        super().__init__(database)
        self.request, self.form, self.query = request, form, Fields.read(request.scope["query_string"])
        self.holder: Holder | None = None

    @property
    def project(self) -> Project:
        if self.holder is None:
            raise Unauthorized("sign in first")
        return self.holder.project

    def edit_set(self, name: str, work: Callable[[SetEdit], _Result], is_by_hand: bool = True) -> _Result:
        return edit_set(self.for_writing(), self.project, name, work, is_by_hand=is_by_hand)

    def page(self, template: str, /, *, status: int = 200, **values: Any) -> Response:
        def here(**changes: object) -> str:
            return url(self.request.scope["path"], **{**self.query, **changes})

        host = str(self.request.base_url).rstrip("/")
        given = {name: value for name, value in self.query.items() if name != _PROOF}
        proof = self._proof(self.request.scope["path"], given)
        is_true = hmac.compare_digest(proof.encode(), self.query[_PROOF].encode(errors="replace"))
        values |= {"query": self.query, "reported": self.query if is_true else Fields()}
        return render(template, status, self.holder, here=here, host=host, **values)

    def report(self, path: str, /, **query: object) -> Response:
        """Go to a page that tells what this visit did. Only such a page finds the query under `reported`."""
        query.pop(_PROOF, None)
        return redirect(url(path, **query, **{_PROOF: self._proof(path, query)}))

    def _proof(self, path: str, query: Mapping[str, object]) -> str:
        key = self.holder.form_token if self.holder else ""
        return hmac.new(key.encode(), url(path, **query).encode(), "sha256").hexdigest()[:16]


Handler = Callable[[Visit], Response]


def render(template: str, status: int, holder: Holder | None, /, **values: Any) -> Response:
    return HTMLResponse(_JINJA.get_template(template).render(holder=holder, **values), status)


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303)


def download(content: bytes, name: str, suffix: str) -> Response:
    """The file is named with the harmless part of `name`."""
    stem = FileNames().take(name.encode("ascii", "replace").decode())
    disposition = {"Content-Disposition": f'attachment; filename="{stem}{suffix}"'}
    return Response(content, headers=disposition, media_type="application/octet-stream")
