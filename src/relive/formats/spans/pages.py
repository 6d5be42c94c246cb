"""The pages of an API's reply, and the sessions that may go on in a page that was not given."""

from collections.abc import Mapping

from msgspec import Struct


class ExportPage(Struct, frozen=True):
    """`has_more` says that the API offered a next page."""

    trace_ids: frozenset[str]
    has_more: bool


UNFINISHED = (
    "it comes from a page that has a next one, and the last page was not given, so calls or turns may be "
    "missing; give every page at once"
)


def unfinished_sessions(pages: list[ExportPage], sessions: Mapping[str, str]) -> set[str]:
    """`sessions` names the session of each trace that has one.

    A cursor does not say which page follows. So a session counts as whole if it reaches a last page, or if
    there is a last page that could end its listing: an empty one, or any for a listing of many sessions.
    """
    last_pages = [page for page in pages if not page.has_more]
    empty_ends = sum(not page.trace_ids for page in last_pages)
    begun: set[str] = set()
    ended: set[str] = set()
    for page in pages:
        names = {sessions.get(trace_id, trace_id) for trace_id in page.trace_ids}
        is_mixed = (
            len({sessions[trace_id] for trace_id in page.trace_ids if trace_id in sessions} or names) > 1
        )
        (ended if not page.has_more or (is_mixed and last_pages) else begun).update(names)
    left = begun - ended
    return left if len(left) > empty_ends else set()
