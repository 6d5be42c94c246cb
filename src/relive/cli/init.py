from pathlib import Path

import click

from relive.authoring.workflow import LIVE_LABEL, PACKAGE_VARIABLE, Workflow
from relive.cli.output import say, say_next
from relive.cli.run import command as run
from relive.data.errors import SuiteError
from relive.data.gate.baseline import ADVISED_ATTEMPTS
from relive.suites.folder import BASELINE_FILE
from relive.suites.suite import open_suite

_AGENTS = ("agent", "agent_command", "agent_url", "agent_model")
_OWN = {"model": "--model", "markdown": "--markdown", "html": "--html"}


@click.command("init", context_settings={"ignore_unknown_options": True})
@click.argument("folder", metavar="SUITE", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument(
    "flags", metavar="--agent MODULE:FUNCTION [OPTIONS OF RUN]...", nargs=-1, type=click.UNPROCESSED
)
@click.option(
    "--to", type=click.Path(path_type=Path), help="The file. The default is .github/workflows/relive.yml."
)
@click.option("--install", metavar="REQUIREMENT", help="How CI gets Relive: a Git URL, or a wheel's path.")
def command(folder: Path, flags: tuple[str, ...], to: Path | None, install: str | None) -> None:
    """Write a GitHub workflow that runs SUITE. It overwrites nothing.

    Each push runs it on the recorded model. The live gate runs nightly, by hand, and on a pull request
    with the label relive-live. A pull request gets the summary as one comment.
    """
    _check(folder, flags)
    workflow = Workflow(open_suite(folder), folder, flags, install)
    path = to or workflow.usual_path
    text = workflow.text()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        raise SuiteError(f"{path} is there already; delete it, or name another file with --to") from None
    except OSError as error:
        raise SuiteError(f"{path}: cannot write: {error.strerror}") from None
    say(f"Wrote {path}. Each push runs the suite on the recorded model.")
    say(f"The live gate runs nightly, by hand, and on a pull request with the label {LIVE_LABEL}.")
    say(f"It needs these secrets in the repository: {', '.join(workflow.secrets)}.")
    if workflow.package is None:
        say(f"Set the repository's variable {PACKAGE_VARIABLE} to Relive's Git URL or wheel.")
    if not workflow.has_replies:
        say("Some cases have no recorded model replies, so they drift offline until you run relive accept.")
    if (folder / BASELINE_FILE).exists():
        say_next("git add", folder, path)
    else:
        say_next("relive update", folder, *flags, "--repeat", ADVISED_ATTEMPTS)


def _check(folder: Path, flags: tuple[str, ...]) -> None:
    """A mistake should show now, and not in the first build."""
    context = run.make_context("init", [str(folder), *flags], click.get_current_context().parent)
    if sum(context.params[name] is not None for name in _AGENTS) != 1:
        raise click.UsageError("Name the agent as for relive run, such as with '--agent my_app:answer'.")
    for name, flag in _OWN.items():
        if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"The workflow sets '{flag}' itself.")
    if context.params["shard"]:
        raise click.UsageError("With '--shard' the workflow would test only a part. Use '--workers'.")
    if context.params["headers"]:
        raise click.UsageError("'--agent-header' may hold a secret. Add it to the workflow by hand.")
