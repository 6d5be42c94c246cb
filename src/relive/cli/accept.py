import sys
from pathlib import Path

import click

from relive.authoring.mend.folder import SuiteFolder
from relive.authoring.mend.plan import Named, review_suite
from relive.authoring.mend.scenario_set import ServerSet
from relive.authoring.mend.summary import describe
from relive.cli.agent_options import AgentOptions, agent_options, selected
from relive.cli.asking import confirm
from relive.cli.output import FAILED, say, warn
from relive.cli.progress import progress_bar
from relive.data.errors import SuiteError
from relive.run.options import require_llm_for_judges
from relive.suites.suite import Suite, open_suite
from relive.values.display import count


@click.command("accept")
@click.argument("source", metavar="SUITE")
@agent_options
@click.option("--sandbox", metavar="MODULE:FUNCTION", help="Opens real tools on disposable data for a case.")
@click.option("--fetch", is_flag=True, help="Run a confirmed read for real where no recording answers it.")
@click.option(
    "--case", "cases", multiple=True, metavar="NAME", help="Accept it although it fails. Repeatable."
)
@click.option(
    "--cause",
    "causes",
    multiple=True,
    metavar="TEXT",
    help="Accept the cases that fail only for causes that hold TEXT. Repeatable.",
)
@click.option("--yes", "-y", is_flag=True, help="Write the changes without asking.")
def command(
    source: str,
    given: AgentOptions,
    sandbox: str | None,
    fetch: bool,
    cases: tuple[str, ...],
    causes: tuple[str, ...],
    yes: bool,
) -> None:
    """Replay SUITE with the live model, and make each passing replay its case's recording.

    A case that fails or drifts changes only if --case or --cause names it. No real write is run.
    Exits with 1 if a failing case is left.
    """
    if not all(text.strip() for text in causes):
        raise SuiteError("--cause is empty, and would name every failure; give some of a cause's words")
    folder = SuiteFolder(Path(source)) if source and Path(source).is_dir() else None
    suite = selected(open_suite(source), given.patterns)
    named = Named({_id_of(suite, name) for name in cases}, causes)
    require_llm_for_judges(suite.cases, given.llm)
    launch = given.launch("passthrough" if fetch else "error", sandbox=sandbox)
    with launch.loaded() as loaded, progress_bar(len(suite.cases)) as advance:
        reviews = review_suite(suite, *loaded, named, advance)
    say(describe(reviews))
    failures = [cause for each in reviews if each.needs_naming for cause in each.causes]
    for text in causes:
        if not any(cause.is_named_by(text) for cause in failures):
            warn(f"--cause {text!r} names nothing that made a case fail or drift")
    accepted = [each for each in reviews if each.recording]
    if accepted and (yes or confirm(f"Accept {count(len(accepted), 'case')}?")):
        store = ServerSet(suite.scenario_set) if suite.scenario_set else folder
        assert store is not None
        store.write(accepted)
        say(f"Accepted {count(len(accepted), 'case')}.")
        reviews = [each for each in reviews if not each.recording]
    else:
        say("Nothing was changed.")
    sys.exit(FAILED if any(each.check.status == "FAIL" for each in reviews) else 0)


# Only a live model can say what the agent does today.
command.params = [each for each in command.params if each.name != "model"]


def _id_of(suite: Suite, name: str) -> str:
    if (index := suite.index_of(name)) is None:
        raise SuiteError(f"--case: no case that is run is named {name!r}; use a name that relive run prints")
    return suite.cases[index].id
