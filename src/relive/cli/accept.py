import sys
from pathlib import Path

import click
from msgspec import structs

from relive.authoring.baseline_upkeep import measure_again
from relive.authoring.mend.changes import Approval
from relive.authoring.mend.engine import Mender
from relive.authoring.mend.folder import SuiteFolder
from relive.authoring.mend.scenario_set import ServerSet
from relive.authoring.mend.summary import describe
from relive.cli.agent_options import run_options, same_agent, sandbox_flag, say_which, selected
from relive.cli.asking import confirm
from relive.cli.help import GroupedHelp
from relive.cli.output import FAILED, say, say_next, warn
from relive.cli.progress import progress_bar
from relive.data.errors import SuiteError
from relive.run.options import RunOptions, require_llm_for_judges
from relive.suites.suite import Suite, open_suite
from relive.values.display import count


@click.command("accept", cls=GroupedHelp)
@click.argument("source", metavar="SUITE")
@run_options
@sandbox_flag
@click.option("--fetch", is_flag=True, help="Run a confirmed read for real where no recording answers it.")
@click.option(
    "--case", "cases", multiple=True, metavar="NAME", help="Accept it although it fails. Repeatable."
)
@click.option(
    "--cause",
    "causes",
    multiple=True,
    metavar="TEXT",
    help="Accept the cases that fail only for the cause that TEXT names. Repeatable.",
)
@click.option("--yes", "-y", is_flag=True, help="Write the changes without asking.")
def command(
    source: str,
    options: RunOptions,
    patterns: tuple[str, ...],
    fetch: bool,
    cases: tuple[str, ...],
    causes: tuple[str, ...],
    yes: bool,
) -> None:
    """Replay SUITE with the live model, and make each passing replay its case's recording.

    A case that fails, drifts or would check less changes only if --case or --cause names it.
    Renames are mended too. No real write is run. Exits with 1 if a failing case is left.
    """
    if not all(text.strip() for text in causes):
        raise SuiteError("--cause is empty, and would name every failure; give some of a cause's words")
    say_which(source)
    store = SuiteFolder(Path(source)) if source and Path(source).is_dir() else ServerSet(open_suite(source))
    suite = selected(store.suite, patterns)
    approval = Approval(renews=True, case_ids=ids_of(suite, cases, "--case"), causes=causes)
    require_llm_for_judges(suite.cases, options.llm)
    options = structs.replace(options, miss_policy="passthrough" if fetch else "error")
    with options.loaded() as loaded, progress_bar(len(suite.cases)) as advance:
        plan = Mender(store, *loaded, approval).plan(suite, advance)
    say(describe(plan))
    for warning in plan.warnings:
        warn(warning)
    edits, checks = plan.edits, plan.before
    what = count(len(edits.recordings), "case")
    what += f" and the settings of {count(len(edits.tools), 'tool')}" if edits.tools else ""
    if (edits.recordings or edits.tools) and (yes or confirm(f"Accept {what}?")):
        store.write(edits)
        say(f"Accepted {what}.")
        if (names := store.unmeasured()) and isinstance(store, SuiteFolder):
            say(measure_again(Path(source), names))
        elif names:
            say(f"{measure_again(Path('FOLDER'), names)}\nFOLDER is a snapshot of the set; then push it.")
        checks = plan.after
    else:
        say("Nothing was changed.")
    say_next("relive run", source, *same_agent(options))
    sys.exit(FAILED if any(check.status == "FAIL" for check in checks.values()) else 0)


# Only a live model can say what the agent does today.
command.params = [each for each in command.params if each.name != "model"]


def ids_of(suite: Suite, names: tuple[str, ...], flag: str) -> set[str]:
    ids = set()
    for name in names:
        if (index := suite.index_of(name)) is None:
            raise SuiteError(
                f"{flag}: no case that is run is named {name!r}; use a name that relive run prints"
            )
        ids.add(suite.cases[index].id)
    return ids
