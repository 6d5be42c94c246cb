import json
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import certifi
import pytest

import relive
from framework_tests import application
from framework_tests.desk_model import desk_model
from framework_tests.provider import Provider

# No framework may call home, or look for cloud credentials.
_QUIET = {
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NO_GCE_CHECK": "true",
    "OTEL_SDK_DISABLED": "true",
}


@pytest.fixture(scope="session")
def provider(tmp_path_factory):
    """The processes that tests start get only this environment, so no key of the machine's."""
    home = tmp_path_factory.mktemp("home")
    # Loopback needs no certificate, and reading them all is most of what each new HTTP client costs.
    (home / "one.pem").write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2]))
    own = {"HOME": home, "SSL_CERT_FILE": home / "one.pem", "TOOLS_RUN": home / "tools-run"}
    with Provider() as server, pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - {"PATH", "PYTHONPATH", "PYTEST_CURRENT_TEST"}:
            patch.delenv(name)
        for name, value in (_QUIET | server.env | own).items():
            patch.setenv(name, str(value))
        server.tools_run = own["TOOLS_RUN"]
        yield server


@pytest.fixture(scope="module")
def processes(provider):
    """One records and one replays, as for a user. A framework's threads and clients live on in each."""
    with (
        ProcessPoolExecutor(1, get_context("spawn"), application.prepare) as recorder,
        ProcessPoolExecutor(1, get_context("spawn"), application.prepare) as runner,
    ):
        yield recorder, runner


@pytest.fixture
def desk(provider, processes, tmp_path):
    return Desk(provider, *processes, tmp_path)


class Desk:
    """Takes an agent through record, pin and run."""

    def __init__(self, provider, recorder, runner, folder):
        self.provider, self.recorder, self.runner, self.folder = provider, recorder, runner, folder

    def record(self, agent):
        self.provider.start_over(desk_model())
        assert self.recorder.submit(application.record, agent, self.folder).result() == []
        self.pin("--agent", agent)

    def pin(self, *agent):
        """Pin what has been recorded. `agent` is how a run finds the agent."""
        files = sorted(self.folder.glob("*.recording.json"))
        assert self.provider.refused == []
        assert "refund" in self.provider.tools_run.read_text()
        self.provider.tools_run.unlink()
        self.agent, self.recorded_requests = agent, self.provider.requests
        self.recordings = list(map(relive.load_fixture, files))
        assert self._relive("pin", *files, "--to", self.folder / "suite") == 0

    def run(self, *options, factor=1):
        """Gives each case's status and the codes of its findings."""
        self.provider.start_over(desk_model(factor))
        report = self.folder / "report.json"
        self._relive("run", self.folder / "suite", *self.agent, "--json", report, "--timeout", 30, *options)
        assert self.provider.refused == []
        assert not self.provider.tools_run.exists(), "a real tool ran"
        results = json.loads(report.read_text())["results"].values()
        return [(each["status"], *(one["code"] for one in each.get("findings", ()))) for each in results]

    def check(self, *options):
        """What must hold of every agent."""
        for recording in self.recordings:
            assert recording.warnings == []
            assert {call.name for call in recording.tool_calls()} == {"find_locker", "refund"}
        assert self.run(*options) == [("PASS",)] * 2
        # A model that had lost a call which Relive answered would ask for it again.
        assert len(self.provider.requests) <= len(self.recorded_requests)
        assert self.run("--model", "recorded", *options) == [("PASS",)] * 2
        assert (self.provider.connections, self.provider.requests) == (0, [])
        assert [each[:2] for each in self.run(*options, factor=100)] == [("FAIL", "changed_write")] * 2

    def check_needs_stubs(self):
        assert all("@relive.tool" in recording.warnings[0] for recording in self.recordings)
        for model in ("live", "recorded"):
            assert [each[:2] for each in self.run("--model", model)] == [("DRIFT", "needs_stub")] * 2

    def _relive(self, *arguments):
        status, hosts_tried = self.runner.submit(application.command, *arguments).result()
        assert hosts_tried == []
        return status
