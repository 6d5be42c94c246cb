import pytest

from tests.support.otlp_requests import ids, ok, send, span, trace_id


@pytest.mark.parametrize("path", ["/traces", "/sessions"])
def test_rows_with_one_timestamp_come_exactly_once(api, path):
    send(api, *(span(number, 1, session=f"s{number}") for number in range(1, 24)))
    pages = [ok(api.get(path, params={"page": page, "limit": 5})) for page in range(1, 7)]
    assert [len(page["data"]) for page in pages] == [5, 5, 5, 5, 3, 0]
    assert pages[4]["meta"] == {"page": 5, "limit": 5, "totalItems": 23, "totalPages": 5, "cursor": None}
    assert [row["id"] for page in pages for row in page["data"]] == ids(api, path)
    assert len(set(ids(api, path))) == 23


def test_a_cursor_is_not_disturbed_by_new_rows(api):
    send(api, *(span(number, 1) for number in range(1, 24)))
    expected, seen, cursor = ids(api, "/traces"), [], ""
    while cursor is not None:
        page = ok(api.get("/traces", params={"limit": 5, "cursor": cursor}))
        seen += [row["id"] for row in page["data"]]
        cursor = page["meta"]["cursor"]
        send(api, span(100 + len(seen), 1, at=50))
    assert seen == expected


def test_replays_are_hidden_until_asked_for(api):
    replay = {"gateway.environment": "gateway-replay"}
    send(
        api,
        span(1, 1, session="real", attributes={"gateway.environment": "prod"}),
        span(2, 2, 1, session="run"),
    )
    send(api, span(2, 1, attributes=replay), span(3, 1, at=9, session="real", attributes=replay))
    assert (ids(api, "/sessions"), ids(api, "/traces")) == (["real"], [trace_id(1)])
    assert ids(api, "/sessions", environment="gateway-replay") == ["run"]
    assert len(ids(api, "/traces", environment=["prod", "gateway-replay"])) == 3
    assert ok(api.get("/sessions/run"))["environment"] == "gateway-replay"


def test_filters(api):
    about = {"user.id": "ann", "gateway.trace.tags": ["vip", "beta"]}
    send(
        api,
        span(1, 1, session="first", name="refund", input="Give me 100% back", attributes=about),
        span(1, 2, 1, type="tool", name="get_order", level="ERROR"),
        span(2, 1, at=10**9, session="second", input="Hello"),
        span(3, 1, at=2 * 10**9, session="second", input="About my PARCEL", output="Bye"),
        span(3, 2, 1, at=2 * 10**9, type="tool", name="get_orders"),
    )
    assert ids(api, "/sessions") == ["second", "first"]
    for query, session, traces in [
        ({"search": "parcel"}, "second", [3]),
        ({"search": "%"}, "first", [1]),
        ({"search": "second"}, "second", [3, 2]),
        ({"tool": "get_order"}, "first", [1]),
        ({"errors": "true"}, "first", [1]),
        ({"errors": "false"}, "second", [3, 2]),
        ({"userId": "ann"}, "first", [1]),
        ({"fromTimestamp": "2025-06-15T15:06:41Z"}, "second", [3, 2]),
        ({"toTimestamp": "2025-06-15T17:06:41+02:00"}, "first", [1]),
    ]:
        assert ids(api, "/sessions", **query) == [session], query
        assert ids(api, "/traces", **query) == list(map(trace_id, traces)), query
    assert ids(api, "/sessions", tool="GET_ORDER") == []
    assert ids(api, "/traces", sessionId="second") == [trace_id(3), trace_id(2)]
    assert ids(api, "/traces", name="refund") == ids(api, "/traces", tags=["beta", "vip"]) == [trace_id(1)]


def test_search_finds_anything_that_was_said(api):
    long = "Well. " * 1000
    remark = {"role": "assistant", "content": "One moment", "tool_calls": []}
    send(api, span(1, 2, 1, type="generation", output=remark), span(2, 1, session="other", input=long))
    send(api, span(1, 1, session="s", input=f"{long}To ÜRÜMQI\0", output={"route": [long, "Hauptstraße"]}))
    for text in ("ürümqi\0", "HAUPTSTRASSE", "one moment"):
        assert (ids(api, "/sessions", search=text), ids(api, "/traces", search=text)) == (
            ["s"],
            [trace_id(1)],
        )
    assert ids(api, "/sessions", search="Paris") == []


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=1001", "page=0", "page=x", f"page={10**30}", "cursor=x", "fromTimestamp=soon"]
)
def test_a_bad_query_is_refused_with_its_cause(api, query):
    reply = api.get(f"/sessions?{query}")
    assert reply.status_code == 400
    assert any(word in reply.json()["message"] for word in query.split("="))


def test_observations_page_across_traces(api):
    kinds = {1: "agent", 2: "tool", 3: "tool"}
    send(
        api,
        *(
            span(t, n, n > 1 and 1, session="s", type=kinds[n], output="x")
            for t in range(1, 61)
            for n in kinds
        ),
    )
    seen, cursor = [], ""
    while cursor is not None:
        page = ok(
            api.get(
                "/v2/observations", params={"sessionId": "s", "type": "TOOL", "limit": 35, "cursor": cursor}
            )
        )
        seen += [(row["traceId"], row["id"], row["output"]) for row in page["data"]]
        cursor = page["meta"]["cursor"]
    assert sorted(seen) == [(trace_id(t), f"{n:016x}", None) for t in range(1, 61) for n in (2, 3)]
    whole = ok(api.get("/v2/observations", params={"traceId": trace_id(7), "fields": "core,io"}))["data"]
    assert [row["output"] for row in whole] == ["x"] * 3
