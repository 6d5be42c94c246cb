"""Real server processes on loopback, on SQLite or on a throwaway PostgreSQL cluster.

    @pytest.fixture(scope="session", params=DATABASES)
    def server(request, shared_server):
        return shared_server("api", request.param)

`server.api` is an HTTP client for the first project, and `server.project()` makes an empty one, so that
tests can share a process. Both `Server` and `Project` have `env`, `connection` and `keys`.
"""

import atexit
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from functools import cache
from pathlib import Path

import httpx
import pytest

DATABASES = ("sqlite", "postgres")
ON_SQLITE = pytest.mark.parametrize("server", ["sqlite"], indirect=True)
"""Marks a test of a shared `server` whose subject does not depend on the database."""
KEYS = ("pk-test-public", "sk-test-0123456789abcdef0123456789abcdef")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    """A cluster in a temporary folder, which lives until `remove` or the end of this process."""

    def __init__(self, *, durable=False):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if found is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's programs are not installed")
        self.programs = Path(found).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="relive-postgres-"))
        self.port = free_port()
        self._durable = durable
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        atexit.register(self.remove)
        self._run("initdb", "-D", "data", "-U", "relive", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if self._durable else 'off'}"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "-t", "120", "start")

    def stop(self):
        """As a crash would: the next start recovers from the log."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "relive", name)
        return f"postgresql://relive@127.0.0.1:{self.port}/{name}"

    def remove(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@cache
def postgres():
    """The cluster that this process's tests share."""
    return Postgres()


class Project:
    """A key pair on a server. `api` is an HTTP client whose paths start after /api/public."""

    def __init__(self, url, keys):
        self.url, self.keys = url, keys
        self.api = httpx.Client(
            base_url=f"{url}/api/public", auth=keys, timeout=120, trust_env=False, verify=False
        )

    @property
    def connection(self):
        """Keyword arguments for `load_session` and `suite`."""
        return {"host": self.url, "public_key": self.keys[0], "secret_key": self.keys[1]}

    @property
    def env(self):
        return {f"RELIVE_{name.upper()}": value for name, value in self.connection.items()}


class Server(Project):
    """`relive serve` in a process of its own. `database` is one of `DATABASES`, or a URL.

    With `keys=None` the server makes its own pair, which is then read from its output.
    """

    def __init__(self, folder, database="sqlite", *, keys=KEYS, arguments=(), program=("-m", "relive")):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self.db = {"sqlite": None}.get(database, database)
        if database == "postgres":
            self.db = postgres().new_database()
        self.database_arguments = ["--db", self.db] if self.db else ["--data", str(self.data)]
        self.keys, self.port, self.process = keys, 0, None
        self._arguments, self._program = list(arguments), program
        self._log = self.folder / f"server-{uuid.uuid4().hex[:8]}.log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        """All that the latest process has printed."""
        return self._log.read_text()

    def start(self):
        """Returns when the server is ready. A restart uses the same port."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("RELIVE_")}
        if self.keys:
            env |= {"RELIVE_PUBLIC_KEY": self.keys[0], "RELIVE_SECRET_KEY": self.keys[1]}
        command = [sys.executable, *self._program, "serve", "--port", str(self.port)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *self.database_arguments, *self._arguments], env=env, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 120
        while not (found := re.search(r" at (http://127\.0\.0\.1:(\d+))\n", self.output)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise AssertionError(f"the server did not start:\n{self.output}")
            time.sleep(0.01)
        self.port = int(found[2])
        super().__init__(found[1], self.keys)
        self.api.get("/health").raise_for_status()
        self.keys = self.api.auth = self.keys or tuple(re.findall(r"_KEY=(\S+)", self.output))
        return self

    def stop(self):
        """Returns the exit code."""
        self.api.close()
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def open_database(self):
        """The server's own store, opened in this process. Close it after use."""
        from relive.server.store.database import locate
        from relive.server.store.migrate import open_database

        return open_database(locate(self.data, self.db))

    def project(self):
        """A new, empty project."""
        from relive.server.store.projects import create_key, new_key_pair

        pair = new_key_pair()
        with closing(self.open_database()) as database:
            database.write(lambda connection: create_key(connection, uuid.uuid4().hex, pair))
        return Project(self.url, tuple(pair))
