"""Exporters as they come by default, an old SQLite, and a pooler in front of PostgreSQL."""

import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics

from relive.data.errors import ReliveError
from relive.server.store.database import locate
from relive.server.store.migrate import open_database
from tests.support.otlp_requests import JSON, PROTOBUF, ids, ok, send, span
from tests.support.proxies import pgbouncer
from tests.support.server import ON_SQLITE, Server, postgres


@ON_SQLITE
def test_logs_are_answered_and_genai_events_get_a_hint_once(server):
    request = logs.ExportLogsServiceRequest()
    records = request.resource_logs.add().scope_logs.add().log_records
    records.add().body.string_value = "started"

    def export():
        reply = server.api.post(
            f"{server.url}/v1/logs", content=request.SerializeToString(), headers=PROTOBUF
        )
        return logs.ExportLogsServiceResponse.FromString(reply.raise_for_status().content).partial_success

    assert "OTEL_LOGS_EXPORTER=none" in export().error_message
    records.add(event_name="gen_ai.user.message")
    assert export().rejected_log_records == 2 and "SPAN_ONLY" in export().error_message
    assert server.output.count("SPAN_ONLY") == 1


@ON_SQLITE
def test_metrics_are_answered_with_what_was_dropped(server):
    request = metrics.ExportMetricsServiceRequest()
    listed = request.resource_metrics.add().scope_metrics.add().metrics
    listed.add(name="calls").sum.data_points.add(as_int=1)
    listed.add(name="tokens").histogram.data_points.add(count=3)
    reply = server.api.post(f"{server.url}/v1/metrics", content=request.SerializeToString(), headers=PROTOBUF)
    dropped = metrics.ExportMetricsServiceResponse.FromString(reply.content).partial_success
    assert dropped.rejected_data_points == 2 and "OTEL_METRICS_EXPORTER=none" in dropped.error_message
    assert ok(server.api.post("/otel/v1/metrics", content=b'{"resourceMetrics": [1]}', headers=JSON)) == {}
    assert server.api.post("/otel/v1/metrics", content=b"\xff", headers=PROTOBUF).status_code == 400


@ON_SQLITE
def test_a_grpc_exporter_is_told_which_protocol_to_use(server):
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        with connection.makefile("rb") as reply:
            assert b"http/protobuf" in reply.read()
    assert "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf" in server.output


def test_an_old_sqlite_is_refused_before_any_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ReliveError, match=r"needs SQLite 3\.35"):
        open_database(locate(tmp_path / "data", None))
    assert not (tmp_path / "data").exists()


def test_pgbouncer_in_transaction_mode_loses_no_write_and_keeps_no_setting(tmp_path):
    with pgbouncer(postgres().new_database()) as url, Server(tmp_path, url) as server:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: send(server.api, span(n, 1, session=f"s{n % 5}")), range(1, 61)))
        assert len(ids(server.api, "/traces")) == 60
        assert ids(server.api, "/sessions", search="s3") == ["s3"]
        with closing(psycopg.connect(url)) as other:
            assert other.execute("SHOW lock_timeout").fetchone() == ("0",)
