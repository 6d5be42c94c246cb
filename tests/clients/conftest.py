"""A Node project outside the checkout, with the packed client and what the examples need."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import MACHINE_ENV, ROOT

CLIENT = ROOT / "clients" / "typescript"
EXAMPLES = ("vercel_ai", "plain_node")


def run(*command, cwd, env=None):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **(env or {})}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder):
    command = ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", "--ignore-scripts"]
    subprocess.run(command, cwd=folder, env=MACHINE_ENV, check=True, timeout=600)


@pytest.fixture(scope="session")
def client():
    """The client's folder, with its development tools."""
    found = shutil.which("node") and shutil.which("npm")
    if not found or int(run("node", "-p", "parseInt(process.versions.node)", cwd=ROOT)) < 20:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Node 20 or later, with npm, is not on PATH")
    if not (CLIENT / "node_modules" / ".package-lock.json").exists():
        install(CLIENT)
    return CLIENT


@pytest.fixture(scope="session")
def project(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    run("npm", "pack", "--pack-destination", folder, cwd=client)
    needs = {"relive-client": f"file:{next(folder.glob('*.tgz')).name}"}
    for name in EXAMPLES:
        shutil.copytree(
            ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns("node_modules")
        )
        manifest = json.loads((folder / name / "package.json").read_text())
        needs |= manifest["dependencies"] | manifest.get("devDependencies", {})
    (folder / "package.json").write_text(json.dumps({"type": "module", "dependencies": needs}))
    install(folder)
    return folder
