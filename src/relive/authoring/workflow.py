"""The GitHub workflow that `relive init` writes."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import unquote, urlsplit

import jinja2

from relive.data.errors import SuiteError
from relive.redaction.environment import environment_secrets
from relive.redaction.redactor import Redactor
from relive.suites.folder import read_text
from relive.suites.suite import Suite

LIVE_LABEL = "relive-live"
PACKAGE_VARIABLE = "RELIVE_PACKAGE"

# By the API that a recording's model calls went through.
_KEYS = {
    "chat.completions": ["OPENAI_API_KEY"],
    "responses": ["OPENAI_API_KEY"],
    "messages": ["ANTHROPIC_API_KEY"],
    "generateContent": ["GEMINI_API_KEY"],
    "converse": ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
}
_USUAL_KEYS = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"]
_KEYS_OF_FLAGS = {"--llm-url": "RELIVE_LLM_KEY", "--agent-model-url": "RELIVE_AGENT_KEY"}


class Workflow:
    """It runs in today's working directory, from which `flags` and `folder` are meant."""

    def __init__(self, suite: Suite, folder: Path, flags: Sequence[str], package: str | None) -> None:
        here = Path.cwd()
        self._root = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
        if not folder.resolve().is_relative_to(self._root.resolve()):
            raise SuiteError(f"{folder} is outside the repository, so CI would not have it; move it in")
        self._words = [_relative(folder), *flags]
        self.package = package or self._own_package()
        apis = [{each.name for each in case.recording().generations()} for case in suite.cases]
        self.has_replies = all(apis)
        keys = {key for each in apis for name in each for key in _KEYS.get(name, _USUAL_KEYS)}
        named = {key for flag, key in _KEYS_OF_FLAGS.items() if any(word.startswith(flag) for word in flags)}
        self.secrets = sorted(named if "RELIVE_AGENT_KEY" in named else named | (keys or {*_USUAL_KEYS}))

    @property
    def usual_path(self) -> Path:
        return Path(_relative(self._root / ".github/workflows/relive.yml"))

    def text(self) -> str:
        directory = Path.cwd().relative_to(self._root).as_posix()
        _refuse_unsafe([*self._words, directory, self.package or ""])
        source = resources.files(__package__).joinpath("workflow.yml.jinja").read_text(encoding="utf-8")
        # GitHub has the usual delimiters.
        template: jinja2.Template = jinja2.Template(
            source, "<%", "%>", "<<", ">>", "<#", "#>", trim_blocks=True, keep_trailing_newline=True
        )
        return template.render(
            label=LIVE_LABEL,
            variable=PACKAGE_VARIABLE,
            directory=json.dumps(directory),
            report=json.dumps(f"{directory}/relive.html".removeprefix("./")),
            python="{}.{}".format(*sys.version_info),
            has_node=Path("package.json").exists(),
            installs=list(_installs()),
            package=self.package and shlex.quote(self.package),
            arguments=shlex.join(self._words),
            secrets=self.secrets,
            mark=re.sub(r"\W+", "-", f"relive {directory} {self._words[0]}", flags=re.ASCII),
        )

    def _own_package(self) -> str | None:
        """Where this Relive came from, if CI can get it there too."""
        origin = json.loads(metadata.distribution("relive").read_text("direct_url.json") or "{}")
        url = urlsplit(origin.get("url", ""))
        if url.scheme == "file":
            path = Path(unquote(url.path)).resolve()
            return f"./{_relative(path)}" if path.is_relative_to(self._root.resolve()) else None
        address = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        if commit := origin.get("vcs_info"):
            return f"{commit['vcs']}+{address}@{commit['commit_id']}" if url.scheme == "https" else None
        return address or None


def _relative(path: Path) -> str:
    return Path(os.path.relpath(path)).as_posix()


def _installs() -> Iterator[str]:
    """Those of the application."""
    if Path("requirements.txt").exists():
        yield "pip install -r requirements.txt"
    elif Path("pyproject.toml").exists() and re.search(
        r"(?m)^\[(project|build-system)\]", read_text("pyproject.toml")
    ):
        yield "pip install ."
    if Path("package.json").exists():
        yield "npm ci" if Path("package-lock.json").exists() else "npm install"


def _refuse_unsafe(words: list[str]) -> None:
    redactor = Redactor()
    redactor.add_secrets(environment_secrets())
    if any("${{" in word or not word.isprintable() for word in words):
        raise SuiteError("a workflow cannot hold ${{ or a line break in an option; add that one by hand")
    if any(redactor.text(word) != word for word in words):
        raise SuiteError("an option holds a credential, which must not be committed; pass it as a secret")
