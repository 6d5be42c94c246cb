"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import relive
from relive.demo.provider import scripted_provider

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_READMES = [ROOT / "clients/typescript/README.md", *ROOT.glob("examples/*/README.md")]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.M | re.S)


def blocks(page):
    return [block for block in BLOCK.findall(page.read_text()) if block[0] == "python" or block[1]]


@pytest.fixture
def environment():
    with scripted_provider() as variables:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        yield {**os.environ, **variables, "PATH": path}


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, environment):
    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr

    script = []
    for language, title, code in [*blocks(page), ("sh", "run", "")]:
        if title == "run":
            # Consecutive Python blocks share their names, as a reader's session would.
            if script:
                (tmp_path / "example.py").write_text("\n".join(script))
                run(sys.executable, "example.py")
                script.clear()
            run("bash", "-ec", code)
        elif title:
            (tmp_path / title).write_text(code)
        elif language == "python":
            script.append(code)
    if (tmp_path / "suite.toml").exists():
        relive.suite(tmp_path)


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", prose(page)))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES + OTHER_READMES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    # A link to a heading that occurs twice may lead to the wrong one.
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1)
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert {page.resolve() for page in pages} - {target for target, _ in links(readme)} == set()
