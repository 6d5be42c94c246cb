"""`--help`, with commands and options grouped by job and the everyday ones first."""

import click

COMMANDS = {
    "From an agent to a gate": {
        "record": "Run any program, and record its conversations with a model.",
        "pull": "Or fetch sessions from Langfuse.",
        "pin": "Turn sessions, traces or chat logs into cases.",
        "update": "Mend drift. With --repeat, measure the agent's noise.",
        "run": "Replay an agent against a suite.",
        "accept": "Make today's behaviour the new recordings.",
        "init": "Write a GitHub workflow that gates merges on a suite.",
        "demo": "See all that on a small agent, offline.",
    },
    "Looking closer": {
        "show": "Print a session.",
        "diff": "Judge one recorded session against another.",
        "check": "Test a suite's contracts, with no agent or model.",
        "coverage": "Show what sessions do that no case does.",
    },
    "A team's server": {
        "serve": "Start the server.",
        "keys": "Create, list and revoke its keys.",
        "push": "Send it sessions or a suite folder.",
        "snapshot": "Write a scenario set as a suite folder.",
    },
    "Other tools": {
        "convert": "Write sessions in another format.",
        "merge": "Join the JSON reports of a run's shards.",
        "model": "Serve a recording's model replies on loopback.",
        "mcp": "Record or replay an MCP server's tools.",
    },
}
# An option that is not listed is the command's own, and comes first.
_OPTIONS = {
    "Which agent": "--agent --agent-command --agent-url --agent-model",
    "What to run": "-k --model --repeat",
    "The gate": "--fail-on-drift --no-baseline --baseline --fail-on-regression",
    "Reports": "--markdown --html --junit --json --run-name --record",
    "What runs for real": "--local --allow-host --sandbox --miss-policy --fallback --tools --fetch",
    "Users, judges and scorers": "--user --llm --llm-url --scorer --assert",
    "Speed": "--concurrency --workers --shard --executor --timeout",
    "Other agents": "--agent-header --listen --advertise",
    "A model as the agent": "--agent-model-url --system-prompt --tool-definitions",
}


class GroupedHelp(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {each.opts[0]: row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))}
        groups = {
            title: [rows.pop(flag) for flag in flags.split() if flag in rows]
            for title, flags in _OPTIONS.items()
        }
        for title, own in {"Options": list(rows.values()), **groups}.items():
            if own:
                with formatter.section(title):
                    formatter.write_dl(own)
