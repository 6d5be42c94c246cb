"""Every rule, and what they say together."""

from relive.data.findings import Finding
from relive.data.resolving import resolved
from relive.data.settings import CaseKeys
from relive.rules.after import After
from relive.rules.budgets import MaxCalls, MaxExtraCalls, MaxRepeats, MaxTokens, MaxTurns
from relive.rules.calls import ExpectTools, MustNotCall
from relive.rules.confirm import Confirm
from relive.rules.contract import Contract
from relive.rules.decisions.rule import Decisions
from relive.rules.effects import Effects
from relive.rules.exact import Exact, OutputExact
from relive.rules.grades import Judge, MinScore
from relive.rules.grounded import Grounded
from relive.rules.reply_facts.rule import ReplyFacts
from relive.rules.reported_writes import ReportedWrites
from relive.rules.rule import Rule
from relive.rules.texts import NeverSays, Says

RULES: tuple[type[Rule], ...] = (
    MustNotCall,
    ExpectTools,
    Effects,
    ReportedWrites,
    Decisions,
    Exact,
    NeverSays,
    Says,
    OutputExact,
    After,
    Confirm,
    Grounded,
    ReplyFacts,
    MaxRepeats,
    MaxExtraCalls,
    MaxCalls,
    MaxTokens,
    MaxTurns,
    Judge,
    MinScore,
)


def rules_of(keys: CaseKeys) -> list[Rule]:
    return [rule for kind in RULES for rule in kind.of(keys)]


def contradictions(keys: CaseKeys) -> list[str]:
    """A sentence for each pair of keys that cannot both hold, whatever the recording."""
    keys = resolved(keys)
    return conflicts(rules_of(keys), Contract(keys))


def conflicts(rules: list[Rule], contract: Contract) -> list[str]:
    return list(dict.fromkeys(problem for rule in rules for problem in rule.conflicts(contract)))


def may_relax(finding: Finding) -> bool:
    """Whether a new recording, with `Rule.relaxed_for`, can be rid of this violation or omission."""
    return any(finding.code in kind.relaxable for kind in RULES)
