"""`relive mcp record` and `relive mcp replay`."""

import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from relive.cli.output import say, warn
from relive.cli.report_options import drift_option, exit_code
from relive.data.errors import ReliveError
from relive.data.findings import ReplayCheck
from relive.data.report import ReplayReport
from relive.values.display import count

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group("mcp")
def command() -> None:
    """Record or replay an MCP server's tools, for an agent in any language."""


@command.command(context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", type=_FILE, required=True, help="The fixture, NAME.recording.json.")
@click.option("--redact", multiple=True, metavar="KIND", help="Also mask email, phone, card, or a regex.")
@click.argument("server", nargs=-1, required=True, metavar="-- COMMAND...")
def record(output: Path, redact: tuple[str, ...], server: tuple[str, ...]) -> None:
    """Record the tools of the stdio server COMMAND.

    Give this to your MCP client in place of the server's own command. Every message is passed on unchanged.
    """
    from relive.connect.mcp import proxy

    sys.exit(proxy.record(server, output, redact, warn))


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--port", type=click.IntRange(0, 65535), help="Serve HTTP on loopback; 0 takes a free port.")
@click.option("--json", "json_path", type=_FILE, help="Write the verdicts there, as relive run does.")
@drift_option
def replay(file: Path, port: int | None, json_path: Path | None, fail_on_drift: bool) -> None:
    """Serve the tools of the fixture FILE, and judge the calls.

    It speaks stdio, or with --port streamable HTTP until it is stopped. The verdict comes when the client
    leaves. In a suite folder, FILE's case applies. With --port, FILE may be a suite folder, whose cases are
    served at /mcp/CASE.
    """
    from relive.cli.mcp_verdict import VerdictFile
    from relive.connect.mcp.replay import McpReplay

    def on_verdict(check: ReplayCheck, report: ReplayReport) -> None:
        # The client may have taken stderr with it.
        with suppress(OSError):
            click.echo(check.explain(), err=True)
        # Other sessions go on; the last write reports the error.
        with suppress(ReliveError):
            if verdict_file:
                verdict_file.write(report)

    served = McpReplay(file, on_verdict)
    verdict_file = VerdictFile(json_path, file, on_stdio=port is None) if json_path else None
    report = served.report
    with ExitStack() as ending:
        if port is None:
            from relive.connect.mcp.stdio import serve_stdio

            session = serve_stdio(served)
            if verdict_file:
                ending.enter_context(verdict_file.ending(session.stubs))
            served.judge(session)
        else:
            from relive.connect.mcp.streamable_http import serve_http

            place = "/CASE" if len(served.cases) > 1 else ""
            serve_http(served, port, lambda url: say(f"Serving {file} at {url}{place}"))
        if not report.results:
            problem = "no client began a session, so there is no verdict; connect an MCP client"
            raise ReliveError(f"{file}: {problem}")
        if verdict_file:
            verdict_file.write(report)
    if idle := [each.case.name for each in served.cases if not each.sessions]:
        warn(f"no client came for {count(len(idle), 'case')}, such as {idle[0]}")
    if len(report.results) > 1 or idle:
        click.echo(report.headline(), err=True)
    sys.exit(exit_code(report, fail_on_drift))
