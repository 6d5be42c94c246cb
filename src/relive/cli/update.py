import difflib
import sys
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import structs

from relive.authoring.mend.answers import without_secrets
from relive.authoring.mend.changes import UPDATE
from relive.authoring.mend.engine import Mender, Plan
from relive.authoring.mend.folder import SuiteFolder
from relive.capture.framework_tools import as_function
from relive.capture.live_tool import DECLARED, LiveTool, decorated_tools
from relive.cli.accept import ids_of
from relive.cli.agent_options import run_options, selected
from relive.cli.asking import confirm
from relive.cli.output import say
from relive.cli.report_options import exit_code
from relive.data.report import ReplayReport
from relive.formats.fixture import SUFFIX
from relive.run.import_paths import import_tools
from relive.run.options import RunOptions
from relive.suites.folder import CASE_SUFFIX, read_text
from relive.values.display import count


@click.command("update")
@click.argument("folder", metavar="SUITE", type=click.Path(path_type=Path))
@run_options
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
    options: RunOptions,
    patterns: tuple[str, ...],
    tools: tuple[str, ...],
    accept: tuple[str, ...],
    yes: bool,
) -> None:
    """Mend the drift in a suite folder: apply renames, and fetch missing reads from the real tools.

    Writes stay stubbed, only confirmed reads run, and no change is made that leaves a case worse.
    Exits with 1 if a case still fails.
    """
    store = SuiteFolder(folder)
    suite = selected(store.suite, patterns)
    approval = structs.replace(UPDATE, case_ids=ids_of(suite, accept, "--accept"))
    with options.loaded() as loaded:
        for name, given in import_tools(tools, "--tools").items():
            function = as_function(given)
            tool = getattr(function, DECLARED, None) or LiveTool.of_function(function, name, None)
            # Under no module, since the user has said that this is the one.
            decorated_tools.setdefault(name, {})[None] = tool
        plan = Mender(store, *loaded, approval).plan(suite)
    files = store.files(plan.edits)
    for text in _describe(plan, files):
        say(without_secrets(text))
    for path in store.unused_fixtures():
        say(f"unused fixture, which no case names: {path}")
    for case in suite.cases:
        if not (folder / (case.id + CASE_SUFFIX)).exists():
            say(f"no case file uses {folder / (case.id + SUFFIX)}, so it runs with the suite's defaults")
    checks = plan.before
    if not files:
        say("Nothing to change.")
    elif yes or confirm(f"Write {count(len(files), 'file')}?"):
        store.write(plan.edits)
        checks = plan.after
        say(f"Updated {count(len(files), 'file')}.")
    else:
        say("Nothing was changed.")
    report = ReplayReport(checks)
    say(without_secrets(f"\n{report.explain()}"))
    sys.exit(exit_code(report, fail_on_drift=False))


def _describe(plan: Plan, files: dict[Path, bytes]) -> Iterator[str]:
    for path, data in files.items():
        old, new = read_text(path) if path.exists() else "", data.decode()
        yield "\n".join(
            difflib.unified_diff(old.splitlines(), new.splitlines(), str(path), str(path), lineterm="")
        )
    refused = [f"{each.name}: {each.reason}" for each in plan.reviews.values() if each.reason]
    yield from (f"left as it is: {line}" for line in (*plan.left, *refused))
    if files:
        yield f"\nnow:        {ReplayReport(plan.before).headline()}"
        yield f"afterwards: {ReplayReport(plan.after).headline()}"
