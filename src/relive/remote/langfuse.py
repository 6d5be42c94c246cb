"""Fetching whole sessions from Langfuse, through `GET /api/public/v2/observations`."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from relive.data.errors import FormatError
from relive.formats import langfuse
from relive.formats.recording import Recording
from relive.formats.spans import assemble
from relive.remote.connection import Connection, ServerError
from relive.remote.retries import Retries
from relive.remote.settings import API, langfuse_settings
from relive.values.decoding import label, table

_PATH = "/v2/observations"
_LISTING = {"fields": "core,basic", "limit": 1000}
_CONTENT = {"fields": "core,basic,io,metadata,model,usage,prompt,trace_context", "limit": 100}
_TIMEOUT_SECONDS = 120
# Langfuse counts requests by the minute, so these outlast one.
_PAUSES = (1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0)
_LONGEST_PAUSE = 900.0
# It answers 422 when its database runs out of time or memory. Cloudflare has statuses up to 530.
_PASSING = frozenset({408, 422, 429, 500, 502, 503, 504, *range(520, 531)})
# Both lists travel in the address, of which servers take about 8,000 bytes.
_TRACES_AT_ONCE = 40
_EXPANDED_CHARACTERS = 3000
# Langfuse keeps the environments that begin so for its own runs, such as those of its evaluators.
_INTERNAL = "langfuse-"

Row = dict[str, Any]


class Found(Struct, frozen=True):
    """A session, or a trace that has none and so is a session of its own."""

    id: str
    is_trace: bool = False


class Langfuse:
    """Only traces of the `environments` count, or with none given, all but Langfuse's own.

    `on_pause` is told why a request is tried again, and after how many seconds.
    """

    def __init__(
        self, host: str | None, environments: Sequence[str], on_pause: Callable[[ServerError, float], None]
    ) -> None:
        self._environments = environments
        self._connection = Connection(
            settings=langfuse_settings(host),
            timeout_seconds=_TIMEOUT_SECONDS,
            retries=Retries(_PAUSES, patience=_LONGEST_PAUSE),
            passing=_PASSING,
            on_pause=on_pause,
        )

    def search(self, since: str | None, until: str | None, tags: Sequence[str]) -> Iterator[Found]:
        """Each session that has an observation in the time range with all the tags, the newest first."""
        query = {"fromStartTime": since, "toStartTime": until}
        conditions = [_condition("arrayOptions", "traceTags", "all of", tags)] if tags else []
        if self._environments:
            conditions.append(_condition("stringOptions", "environment", "any of", self._environments))
        query["filter"] = json.dumps(conditions) if conditions else None
        traces: set[str] = set()
        seen: set[Found] = set()
        for rows, _ in self._pages(_LISTING | {key: value for key, value in query.items() if value}):
            named = _sessions_by_trace(rows)
            for trace_id in (trace_id for trace_id in self._trace_ids(rows) if trace_id not in traces):
                traces.add(trace_id)
                # The session's id may be on some of a trace's observations only.
                session_id = named.get(trace_id) or self._session_of(trace_id)
                if (found := Found(session_id or trace_id, is_trace=not session_id)) not in seen:
                    seen.add(found)
                    yield found

    def fetch(self, found: Found) -> Recording:
        """The whole session, not redacted. `FormatError` if Langfuse lacks it, or a part cannot be read."""
        trace_ids = [found.id] if found.is_trace else self._trace_ids(self._rows(sessionId=found.id))
        spans = []
        for start in range(0, len(trace_ids), _TRACES_AT_ONCE):
            batch = trace_ids[start : start + _TRACES_AT_ONCE]
            wanted = json.dumps([_condition("stringOptions", "traceId", "any of", batch)])
            for rows, expanded in self._pages(_CONTENT | {"filter": wanted}):
                spans += langfuse.read_spans({"data": rows}, whole_keys=expanded.split(","))
        if not spans:
            others = ", the environment" if self._environments else ""
            raise FormatError(f"Langfuse has no such session; check the id{others} and the project's keys")
        if lost := set(trace_ids) - {span.trace_id for span in spans}:
            raise FormatError(f"Langfuse lists trace {min(lost)} but gave none of it; pull it again")
        for span in spans:
            span.session_id = found.id
        [recording] = assemble.recordings(spans)
        return recording

    def _trace_ids(self, rows: list[Row]) -> list[str]:
        ids = (label(row.get("traceId")) for row in rows if self._counts(str(row.get("environment"))))
        return list(dict.fromkeys(filter(None, ids)))

    def _counts(self, environment: str) -> bool:
        if self._environments:
            return environment in self._environments
        return not environment.startswith(_INTERNAL)

    def _session_of(self, trace_id: str) -> str | None:
        return _sessions_by_trace(self._rows(traceId=trace_id)).get(trace_id)

    def _rows(self, **query: str) -> list[Row]:
        return [row for rows, _ in self._pages(_LISTING | query) for row in rows]

    def _pages(self, query: dict[str, Any]) -> Iterator[tuple[list[Row], str]]:
        """Each with the keys of its metadata that were asked for whole.

        A page may be empty and still have a next one. Only the lack of a cursor ends them.
        """
        cursors: set[str] = set()
        while True:
            rows, cursor = self._page(query)
            if cut := _keys_to_expand(rows):
                rows, cursor = self._page(query | {"expandMetadata": cut})
            yield rows, cut
            if not cursor:
                return
            if cursor in cursors:
                raise ServerError(f"{self._connection.host} gave the same page twice; pull again later", 200)
            cursors.add(cursor)
            query = query | {"cursor": cursor}

    def _page(self, query: dict[str, Any]) -> tuple[list[Row], str | None]:
        page = self._connection.find(_PATH, **query)
        if page is None:
            raise ServerError(
                f"{self._connection.host} has no {API}{_PATH}; check the host, or on a Langfuse before "
                "version 4 download the traces and pin the files",
                404,
            )
        rows = page.get("data")
        if (
            type(rows) is not list
            or type(page.get("meta")) is not dict
            or not all(type(it) is dict for it in rows)
        ):
            raise self._connection.strange_reply(_PATH)
        return rows, label(table(page["meta"]).get("cursor"))


def _condition(kind: str, column: str, operator: str, values: Sequence[str]) -> dict[str, Any]:
    return {"type": kind, "column": column, "operator": operator, "value": list(values)}


def _sessions_by_trace(rows: list[Row]) -> dict[str, str]:
    return {str(row.get("traceId")): name for row in rows if (name := label(row.get("sessionId")))}


def _keys_to_expand(rows: list[Row]) -> str:
    """Langfuse cuts long metadata, where a tool's answer may be, unless its key is asked for by name."""
    keys = sorted({key for row in rows for key in langfuse.cut_keys(row)}, key=lambda key: (len(key), key))
    listed = ",".join(keys)
    return listed if len(listed) <= _EXPANDED_CHARACTERS else listed[:_EXPANDED_CHARACTERS].rpartition(",")[0]
