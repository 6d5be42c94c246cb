import socket
from contextlib import suppress
from dataclasses import replace

from tests.support.accepting import command, contents
from tests.support.loopback import Host


def test_a_refused_connection_is_never_accepted_and_an_allowed_one_is_no_obstacle(desk, folder):
    def agent(prompt, history):
        with suppress(OSError):
            socket.create_connection(("localhost", host.port)).close()
        return replace(desk, prompt="You run the desk.")(prompt, history)

    before = contents(folder)
    with Host() as host:
        for name in ("update", "accept"):
            assert "the agent tried to reach localhost" in command(name, folder, "--yes", agent=agent).output
        assert (contents(folder), host.connections) == (before, 0)
        for name in ("update", "accept"):
            done = command(name, folder, "--yes", "--allow-host", "localhost", agent=agent)
            assert done.exit_code == 0 and "tried to reach" not in done.output, done.output
    assert contents(folder) != before
