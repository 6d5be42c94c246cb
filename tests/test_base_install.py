"""`pip install relive` is small, and is all that anything but the server and the adapters needs."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src/relive"
# Each of these is loaded only by those who have its extra, or the package that it plugs into.
OPTIONAL = ("server/", "pytest/", "run/workers/ray_actors.py", "connect/openai_agents/")
OPTIONAL += ("connect/pydantic_ai/", "connect/langgraph/")
OPTIONAL += ("capture/framework_tools.py", "capture/http/for_aiohttp.py")


def installed_with(requirements):
    for each in map(Requirement, requirements):
        if each.marker is None or each.marker.evaluate({"extra": ""}):
            yield canonicalize_name(each.name)
            yield from installed_with(requires(each.name) or [])


BASE = set(installed_with(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]))


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_it_has_fewer_than_15_packages():
    assert len({"relive", *BASE}) < 15, sorted(BASE)


def test_its_modules_import_no_other_package():
    # annotationlib is in the standard library from Python 3.14.
    available = {"relive", "annotationlib", *sys.stdlib_module_names}
    available |= {
        name for name, owners in packages_distributions().items() if BASE & {*map(canonicalize_name, owners)}
    }
    missing = {
        (name, module)
        for path in SOURCE.rglob("*.py")
        if not (name := path.relative_to(SOURCE).as_posix()).startswith(OPTIONAL)
        for module in imports_of(path)
        if module not in available
    }
    assert not missing
