import difflib
import sys
from pathlib import Path

import click

from relive.authoring.mend.update import Plan, Updater, unused_fixtures
from relive.capture.live_tool import DECLARED, LiveTool, decorated_tools
from relive.cli.agent_options import AgentOptions, agent_options, selected
from relive.cli.asking import confirm
from relive.cli.output import say
from relive.cli.report_options import exit_code
from relive.data.errors import SuiteError
from relive.data.report import ReplayReport
from relive.formats.files import write_together
from relive.formats.fixture import SUFFIX
from relive.run.launch import import_tools
from relive.suites.folder import CASE_SUFFIX, read_text
from relive.suites.suite import open_suite
from relive.values.display import count


@click.command("update")
@click.argument("folder", metavar="SUITE", type=click.Path(path_type=Path))
@agent_options
@click.option(
    "--tools",
    multiple=True,
    metavar="[TOOL=]MODULE:NAME",
    help="Real tools that are not decorated. Repeatable.",
)
@click.option("--accept", multiple=True, metavar="CASE", help="Mend this case although it fails, or would.")
@click.option("--yes", "-y", is_flag=True, help="Write the changes without asking.")
def command(
    folder: Path,
    given: AgentOptions,
    tools: tuple[str, ...],
    accept: tuple[str, ...],
    yes: bool,
) -> None:
    """Mend the drift in a suite folder: apply renames, and fetch missing reads from the real tools.

    Writes stay stubbed, only confirmed reads run, and no change is made that leaves a case worse.
    Exits with 1 if a case still fails.
    """
    suite = selected(open_suite(folder), given.patterns)
    if unknown := [name for name in accept if suite.index_of(name) is None]:
        raise SuiteError(f"--accept: {folder} has no case {unknown[0]!r}; use a name that relive run prints")
    launch = given.launch()
    with launch.loaded() as loaded:
        for name, function in import_tools(tools, "--tools").items():
            tool = getattr(function, DECLARED, None) or LiveTool.of_function(function, name, None)
            # Under no module, since the user has said that this is the one.
            decorated_tools.setdefault(name, {})[None] = tool
        plan = Updater(folder, suite.cases, *loaded, accept).plan()
    _describe(plan)
    for path in unused_fixtures(folder):
        say(f"unused fixture, which no case names: {path}")
    for case in suite.cases:
        if not (folder / (case.id + CASE_SUFFIX)).exists():
            say(f"no case file uses {folder / (case.id + SUFFIX)}, so it runs with the suite's defaults")
    checks = plan.before
    if not plan.files:
        say("Nothing to change.")
    elif yes or confirm(f"Write {count(len(plan.files), 'file')}?"):
        write_together(plan.files, folder)
        checks = plan.after
        say(f"Updated {count(len(plan.files), 'file')}.")
    else:
        say("Nothing was changed.")
    report = ReplayReport(checks)
    say(f"\n{report.explain()}")
    sys.exit(exit_code(report))


def _describe(plan: Plan) -> None:
    for path, data in plan.files.items():
        old = read_text(path).splitlines() if path.exists() else []
        say(
            "\n".join(
                difflib.unified_diff(old, data.decode().splitlines(), str(path), str(path), lineterm="")
            )
        )
    for line in plan.left:
        say(f"left as it is: {line}")
    if plan.files:
        say(f"\nnow:        {ReplayReport(plan.before).headline()}")
        say(f"afterwards: {ReplayReport(plan.after).headline()}")
