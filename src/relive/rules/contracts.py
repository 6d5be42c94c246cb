"""Finding a contract that no agent can pass."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from relive.data.calls import RecordedCall
from relive.data.settings import CallRule, CaseKeys, budget_limit
from relive.values.display import as_text
from relive.values.keys import contains
from relive.values.text.phrases import has_phrase


def contradictions(
    keys: CaseKeys, recorded: Iterable[RecordedCall] = (), renames: Mapping[str, str] | None = None
) -> list[str]:
    """A sentence for each pair of keys that cannot both hold.

    `recorded` are the calls of the turns that are replayed; without them only the keys are compared.
    """
    if not (keys.must_not_call or keys.expect_tools or keys.never_says) and keys.max_calls is None:
        return []
    names = renames or {}
    bans, expected = (_rules(entries, names) for entries in (keys.must_not_call, keys.expect_tools))
    calls = list(recorded)
    allowed = [call for call in calls if not forbids(keys, call, names)] if bans else calls
    owed = [c for c in allowed if keys.exact or (keys.effects == "same" and c.writes and not c.failed)]
    problems = [*_banned_calls(keys, bans, expected, owed), *_banned_texts(keys)]
    fewest: dict[str, int] = {}
    for rule in expected:
        fewest[rule.name] = max(fewest.get(rule.name, 0), _least(rule))
    needed = len(owed) + sum(max(n - sum(c.name == name for c in owed), 0) for name, n in fewest.items())
    limit = budget_limit(keys.max_calls, len(calls) or None)
    if limit is not None and needed > limit:
        problems.append(f"max_calls allows {int(limit)}, and the contract requires {needed}; raise max_calls")
    return problems


def impossible_orders(keys: CaseKeys, required: Iterable[str], done: Collection[str] = ()) -> list[str]:
    """A sentence for each required tool whose `after` can never be met. `done` answered before the start."""
    banned = {ban.name for ban in _rules(keys.must_not_call, {}) if not (ban.args or ban.after or ban.max)}
    steps = {
        name: [{step} if isinstance(step, str) else set(step) for step in settings.after]
        for name, settings in keys.tools.items()
    }
    for rule in _rules(keys.expect_tools, {}):
        if rule.after and not rule.args and _least(rule):
            earlier = [rule.after] if isinstance(rule.after, str) else rule.after
            steps.setdefault(rule.name, []).extend({name} for name in earlier)
    blocked = ({name for name, each in steps.items() if each} | banned) - set(done)
    while freed := {name for name in blocked - banned if all(step - blocked for step in steps[name])}:
        blocked -= freed
    wanted = {*required, *(rule.name for rule in _rules(keys.expect_tools, {}) if _least(rule))}
    return [
        f"{name} must come after {' or '.join(sorted(next(s for s in steps[name] if s <= blocked)))}, "
        "which is forbidden or cannot come first; correct after"
        for name in sorted(wanted & blocked - banned)
    ]


def forbids(keys: CaseKeys, call: RecordedCall, renames: Mapping[str, str]) -> bool:
    """Whether `must_not_call` bans this recorded call outright. If so, the call is not owed."""
    bans = _rules(keys.must_not_call, renames)
    return any(not ban.after and not ban.max and _covers(ban, call) for ban in bans)


def _banned_calls(
    keys: CaseKeys, bans: list[CallRule], expected: list[CallRule], owed: list[RecordedCall]
) -> Iterator[str]:
    for ban in bans:
        # A ban that starts after another call can be met by calling earlier.
        if ban.after:
            continue
        allowed = ban.max or 0
        if any(
            rule.name == ban.name and contains(rule.args, ban.args) and _least(rule) > allowed
            for rule in expected
        ):
            yield f"expect_tools requires {ban.name}, which must_not_call forbids; remove one of them"
        elif sum(_covers(ban, call) for call in owed) > allowed:
            key, cure = ("exact", "exact = false") if keys.exact else ('effects = "same"', 'effects = "any"')
            yield f"{key} requires the recorded {ban.name}, which must_not_call forbids; set {cure}"
    for rule in expected:
        if rule.max is not None and sum(_covers(rule, call) for call in owed) > rule.max:
            yield f"the required calls of {rule.name} exceed its max in expect_tools; raise it"


def _banned_texts(keys: CaseKeys) -> Iterator[str]:
    required = [("says", text) for text in keys.says]
    if keys.output_exact and keys.expected is not None:
        required.append(("output_exact", as_text(keys.expected)))
    for key, text in required:
        for banned in keys.never_says:
            if has_phrase(text, banned):
                yield f"{key} requires a text with {banned!r}, which never_says forbids; remove one of them"


def _rules(entries: list[str | CallRule], renames: Mapping[str, str]) -> list[CallRule]:
    rules = (CallRule(each) if isinstance(each, str) else each for each in entries)
    return [CallRule(renames.get(r.name, r.name), r.args, r.min, r.max, r.after) for r in rules]


def _least(rule: CallRule) -> int:
    return rule.min if rule.min is not None else int(rule.max != 0)


def _covers(rule: CallRule, call: RecordedCall) -> bool:
    return call.name == rule.name and contains(call.fields, rule.args)
