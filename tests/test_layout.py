"""Rules of the layout that the import linter cannot see."""

import ast
from collections import defaultdict
from pathlib import Path

import relive

ROOT = Path(relive.__file__).parent
# Members of a named tuple and of LangChain and aiohttp, which two packages may both use.
OF_LIBRARIES = ("_fields", "_asdict", "_stream", "_run", "_headers")


def private_members(tree):
    """Each private name that is defined, and each that is read from another object."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield "defined", node.name
        elif isinstance(node, ast.Attribute):
            is_own = isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")
            yield "defined" if is_own else "used", node.attr
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield "defined", node.id
        elif isinstance(node, ast.ImportFrom):
            yield from (("used", alias.name) for alias in node.names)


def test_no_package_uses_the_private_members_of_another():
    packages = {"defined": defaultdict(set), "used": defaultdict(set)}
    for path in ROOT.glob("*/**/*.py"):
        for how, name in private_members(ast.parse(path.read_bytes())):
            if name.startswith("_") and not name.startswith("__") and name not in OF_LIBRARIES:
                packages[how][name].add(path.relative_to(ROOT).parts[0])
    defined = packages["defined"]
    assert {
        name: by - defined[name]
        for name, by in packages["used"].items()
        if defined[name] and by - defined[name]
    } == {}
