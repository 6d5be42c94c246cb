"""What `accept` found, as text. Changes are grouped by cause, so that one decision covers many cases."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from textwrap import indent

from relive.authoring.mend.answers import without_secrets
from relive.authoring.mend.changes import Review
from relive.authoring.mend.engine import Plan
from relive.rules.rule import Table
from relive.values.display import count, show
from relive.values.tagged import to_json

_MOST_NAMED = 4
_MOST_GROUPS = 25
_FATES = ("unchanged", "passing but left", "failing", "drifting")


def describe(plan: Plan) -> str:
    edits, reviews = plan.edits, plan.reviews.values()
    changing = [each for each in reviews if each.id in edits.recordings]
    left = [each for each in reviews if each.id not in edits.recordings]
    unnamed = [each for each in left if each.needs_naming and not each.reason]
    sections = [
        _section("Settings that change", _lines(edits.defaults({}))),
        _section("Passing, to get a new recording", _by_cause(r for r in changing if not r.needs_naming)),
        _section("Named, to get a new recording", _by_cause(r for r in changing if r.needs_naming), None),
        _section(
            "Rules that change with them", _by_text(changing, lambda r: _lines(edits.tables.get(r.id, {})))
        ),
        _section("Answers that no real tool gave", _by_text(changing, _assumptions)),
        _section("Still not green offline", _by_text(changing, lambda each: [each.caveat or ""])),
        _tokens(changing),
        _section("Not named, so left as they are", _by_cause(unnamed, offer=True)),
        _section("Cannot be accepted", [*plan.left, *_by_text(left, _refusal)]),
    ]
    fates = Counter(["to accept"] * len(changing) + sorted(map(_fate, left), key=_FATES.index))
    tally = ", ".join(f"{number} {fate}" for fate, number in fates.items())
    return without_secrets("\n\n".join([*filter(None, sections), f"{count(len(reviews), 'case')}: {tally}"]))


def _section(title: str, groups: Iterable[str], most: int | None = _MOST_GROUPS) -> str | None:
    shown = list(groups)
    if most and len(shown) > most:
        shown[most:] = [f"and {len(shown) - most} more; narrow the run with -k to see them"]
    return f"{title}:\n" + indent("\n".join(shown), "  ") if shown else None


def _by_cause(reviews: Iterable[Review], *, offer: bool = False) -> Iterator[str]:
    """A cause that must be named is shown in every form that it takes, since naming it takes them all."""
    groups: dict[str, dict[str, Review]] = defaultdict(dict)
    forms: dict[str, dict[str, list[Review]]] = defaultdict(lambda: defaultdict(list))
    for review in reviews:
        shown = Counter((cause.text, cause.example) for cause in review.causes)
        for (text, example), times in shown.items():
            groups[text][review.id] = review
            if review.needs_naming or not forms[text]:
                forms[text][example + (f" ({times} times)" if example and times > 1 else "")].append(review)
    for text, members in sorted(groups.items(), key=lambda group: -len(group[1])):
        statuses = {
            each.check.status for each in members.values() if not each.check.passed and each.needs_naming
        }
        lines = [_cases([*members.values()])]
        for example, its_cases in sorted(forms[text].items(), key=lambda form: len(form[1])):
            lines += [example, f"  in {_cases(its_cases)}"] if example and len(forms[text]) > 1 else [example]
        lines += [f"if that is meant: --cause {shlex.quote(text)}"] if offer else []
        heading = f"{max(statuses)} {text}" if statuses else text
        yield f"{heading}\n" + indent("\n".join(filter(None, lines)), "    ")


def _by_text(reviews: list[Review], texts_of: Callable[[Review], list[str]]) -> Iterator[str]:
    groups: dict[str, list[Review]] = defaultdict(list)
    for review in reviews:
        for text in filter(None, texts_of(review)):
            groups[text].append(review)
    for text, members in sorted(groups.items(), key=lambda group: -len(group[1])):
        yield f"{text}\n    {_cases(members)}"


def _lines(table: Table) -> list[str]:
    keys = {key: value for key, value in table.items() if key != "tools"}
    keys |= {f"{key} of {tool}": own[key] for tool, own in table.get("tools", {}).items() for key in own}
    return [
        f"{key} is removed" if value is None else f"{key} becomes {show(to_json(value))}"
        for key, value in keys.items()
    ]


def _assumptions(review: Review) -> list[str]:
    return [f"an answer of {name} is assumed; --sandbox would give the real one" for name in review.assumed]


def _refusal(review: Review) -> list[str]:
    return [f"{review.check.status} {review.reason}"] if review.reason else []


def _cases(reviews: list[Review]) -> str:
    more = f" and {len(reviews) - _MOST_NAMED} more" if len(reviews) > _MOST_NAMED else ""
    return f"{count(len(reviews), 'case')}: {', '.join(each.name for each in reviews[:_MOST_NAMED])}{more}"


def _tokens(reviews: list[Review]) -> str | None:
    """A budget such as "1.5x" follows the recording, so cost could creep up unseen."""
    counted = [each.check for each in reviews if each.check.tokens and each.check.recorded_tokens]
    old, new = sum(each.recorded_tokens for each in counted), sum(each.tokens for each in counted)
    return f"Tokens in these recordings: {old:,} -> {new:,} ({new / old - 1:+.0%})" if old != new else None


def _fate(review: Review) -> str:
    if review.check.passed:
        return "passing but left" if review.reason or review.changes else "unchanged"
    return "failing" if review.check.status == "FAIL" else "drifting"
