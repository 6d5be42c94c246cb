"""`relive model`."""

import click

from relive.cli.output import say, warn
from relive.cli.session_options import format_option
from relive.connect.model_server import ModelServer, refusing_misses, shared_matcher
from relive.connect.proxy.environment import base_urls
from relive.data.errors import ReliveError
from relive.formats.reading import import_sessions
from relive.values.display import count


@click.command()
@click.argument("file")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one."
)
@click.option("--session", "session_id", metavar="ID", help="Serve only this session of the file.")
@format_option
def command(file: str, port: int, session_id: str | None, format: str | None) -> None:
    """Serve the model replies in FILE on loopback, through the APIs of OpenAI, Anthropic, Gemini and Bedrock.

    FILE is a fixture, a chat log or a trace, with one session or many. A request that is not in it gets a 400
    that says what differs.
    """
    recordings = (
        each for each in import_sessions(file, format=format) if session_id in (None, each.session_id)
    )
    matcher = shared_matcher(recordings)
    known = (reply for session in matcher.sessions for reply in session.all if reply.message is not None)
    replies = sum(reply.generation.stored_input is not None for reply in known)
    if session_id is not None and not matcher.sessions:
        raise ReliveError(f"{file}: it has no session {session_id!r}; relive show lists its sessions")
    if not replies:
        raise ReliveError(f"{file}: it has no model calls to serve; record it again, or give a chat log")
    with ModelServer(refusing_misses(matcher, warn), port) as server:
        served = f"{count(replies, 'model call')} of {count(len(matcher.sessions), 'session')}"
        say(f"Serving {served} on {server.url}")
        for name, url in base_urls(server.url).items():
            say(f"  {name}={url}")
        say("Any API key works. Stop with Ctrl-C.")
        server.serve_forever()
