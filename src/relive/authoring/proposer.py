"""What `pin` would make of some sessions, with no folder: for `relive diff` and the server's pages."""

from collections.abc import Mapping, Sequence

from relive.authoring.case_file import checks_nothing, exemptions, learned_keys, own_problems
from relive.authoring.learn.proposal import Proposals, values_of
from relive.authoring.learn.rules import RuleSurvey
from relive.authoring.learn.session import Session
from relive.authoring.learn.tools import ToolSurvey
from relive.authoring.validation import tamed
from relive.data.findings import Finding
from relive.data.settings import BUDGET_KEYS
from relive.formats.recording import Recording
from relive.rules.rule import Table
from relive.suites.keys import merge, read_case_keys

_PATTERNS = ("redact", "ignore_in_prompt")


class Proposer:
    """For a suite with these defaults. `writes` holds the user's choice for some tools.

    A regular expression can take any time, so none of the user's is run.
    """

    def __init__(self, recordings: Sequence[Recording], defaults: Table, writes: Mapping[str, bool]) -> None:
        survey, self._rules, self._writes = ToolSurvey(), RuleSurvey(), writes
        for recording in recordings:
            survey.add(recording)
        self.tools = {name: values_of(each) for name, each in survey.proposals().items() if name}
        self._learned: dict[str, Proposals] = {}
        settings = read_case_keys(_tamed(self.onto(defaults)), "the settings").tools
        self.sessions = [Session(recording, settings) for recording in recordings]
        for session in self.sessions:
            self._rules.add(session)
        self._learned = self._rules.for_tools()
        self.defaults = self.onto(defaults)

    def onto(self, defaults: Table) -> Table:
        """A tool that the suite knows gains only `writes`: the rest may have been deleted on purpose."""
        tools = {name: dict(settings) for name, settings in defaults.get("tools", {}).items()}
        # A renamed tool's settings stand under its new name.
        renamed = {each["renamed_from"]: name for name, each in tools.items() if "renamed_from" in each}
        for recorded, settings in self.tools.items():
            if (name := renamed.get(recorded, recorded)) not in tools:
                tools[name] = settings | values_of(self._learned.get(name, {}))
            elif "writes" not in tools[name]:
                tools[name] |= {key: settings[key] for key in ("writes", "guessed") if key in settings}
            if recorded in self._writes:
                # The choice is for every call of the tool.
                kept = {
                    key: each for key, each in tools[name].items() if key not in ("guessed", "sql", "shell")
                }
                tools[name] = kept | {"writes": self._writes[recorded]}
        return {**defaults, "tools": tools}

    def keys_for(self, session: Session) -> Proposals:
        suggested = {key: each for key, each in self._rules.for_suite().items() if key not in self.defaults}
        own = learned_keys(self._rules, session, self.defaults, suggested)
        return own | {key: suggested[key] for key in suggested.keys() & {"steering"} if "decisions" in own}

    def exemptions(self, recording: Recording, table: Table) -> Table:
        return exemptions(recording, _tamed(self.defaults), _tamed(table))

    def problems(self, recording: Recording, table: Table) -> list[Finding]:
        return own_problems(recording, _tamed(self.defaults), _tamed(table))

    def checks_nothing(self, recording: Recording, table: Table) -> bool:
        return checks_nothing(recording, _tamed(self.defaults), _tamed(table))


def _tamed(table: Table) -> Table:
    tools = table.get("tools", {})
    patterns = {
        name: {"error_when": tamed(each.get("error_when"))}
        for name, each in tools.items()
        if "error_when" in each
    }
    return merge({key: value for key, value in table.items() if key not in _PATTERNS}, {"tools": patterns})


def propose_keys(*recordings: Recording) -> Table:
    """Case keys for the first recording, with the settings of the tools in all of them."""
    proposer = Proposer(recordings, {}, {})
    keys = values_of(proposer.keys_for(proposer.sessions[0]))
    kept = {key: each for key, each in keys.items() if key not in (*BUDGET_KEYS, "grounded")}
    return kept | {"tools": proposer.tools}
