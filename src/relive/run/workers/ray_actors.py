"""Workers as Ray actors: on the cluster at `RAY_ADDRESS`, or on a Ray of our own on this machine."""

import logging
import os
import site
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from relive.data.errors import MissingExtraError, ReliveError
from relive.run.workers.pool import Host, Worker, WorkerDiedError


class RayWorker:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._actor = ray.remote(num_cpus=1)(Host).remote()

    def kill(self) -> None:
        # Ray may have been shut down already.
        with suppress(self._ray.exceptions.RayError, RuntimeError):
            self._ray.kill(self._actor)

    def ask(self, method: str, *arguments: Any, deadline: float | None = None) -> Any:
        try:
            return self._ray.get(getattr(self._actor, method).remote(*arguments), timeout=deadline)
        except self._ray.exceptions.RayTaskError:
            raise
        except self._ray.exceptions.RuntimeEnvSetupError as error:
            raise _setup_failure(error) from None
        except self._ray.exceptions.RayError as error:
            raise WorkerDiedError(type(error).__name__) from None


@contextmanager
def ray_cluster(workers: int | None) -> Iterator[tuple[Callable[[], Worker], int]]:
    """A way to make workers, and how many to make: by default one for each CPU."""
    address = os.environ.get("RAY_ADDRESS", "local")
    with ExitStack() as stack:
        # Ray reads these as it is imported.
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_AUTO_CONNECT": "0"}
        if address == "local":
            settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this means loopback only.
            settings["RAY_AUTH_TOKEN"] = os.urandom(32).hex()  # Or Ray keeps one in the home folder.
        stack.enter_context(_environment(settings))
        try:
            import ray
        except ImportError:
            raise MissingExtraError("--executor ray", "ray") from None
        stack.callback(ray.shutdown)
        try:
            if address == "local":
                _start_local(ray, workers, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            else:
                ray.init(address, runtime_env={"working_dir": "."}, logging_level=logging.ERROR)
        except ray.exceptions.RuntimeEnvSetupError as error:
            raise _setup_failure(error) from None
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise ReliveError(f"Ray at {address} cannot be used: {error}; check RAY_ADDRESS") from None
        yield lambda: RayWorker(ray), workers or max(1, int(ray.cluster_resources().get("CPU", 1)))


def _setup_failure(error: Exception) -> ReliveError:
    reason = str(error).strip().splitlines()[-1]
    return ReliveError(
        f"Ray could not give its workers the working directory: {reason}; "
        "list large files in .gitignore or .rayignore"
    )


def _start_local(ray: Any, workers: int | None, home: Path) -> None:
    # Even with usage statistics off, Ray asks cloud metadata addresses where it runs, unless it finds this
    # file in the home folder. So its own processes get a home that has one, and the workers get the real one.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    real = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join([str(Path.cwd()), *sys.path])}
    with _environment({"HOME": str(home), "USERPROFILE": str(home), "PYTHONUSERBASE": site.getuserbase()}):
        ray.init(
            "local",
            num_cpus=workers,
            include_dashboard=False,
            object_store_memory=256 * 2**20,
            runtime_env={"env_vars": {**real, "USERPROFILE": real["HOME"]}},
            logging_level=logging.ERROR,
        )


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
