"""What two wordings have in the same place. Likeness only ever finds a difference here, and excuses none."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby, islice, pairwise, permutations, product, takewhile

from relive.values.text.facts import Fact, same_fact, sort_of
from relive.values.text.rewording.origins import Origins
from relive.values.text.tokens import (
    TITLES,
    Run,
    Token,
    clauses_of,
    is_filler,
    may_be_name,
    stem_of,
    tokens_of,
)
from relive.values.text.words import UNITS

Change = tuple[Run, Run, bool]
"""Old words, the new ones in their place, and whether it is sure that they say something else."""
_Context = tuple[str, tuple[str, ...], tuple[str, ...]]
"""The end of the clause before, where that counts, and the words to the left and to the right."""

_CONTEXT = 2
_LONGEST_RUN = 3
_LONGEST_UNSPACED_RUN = 6
_LONGEST_GREETING = 4
_LONGEST_ABBREVIATION = 4
_MOST_RUNS = 20
_JOINERS = (",", "and", "or", "und", "oder", "et", "ou", "y", "、")
_OPPOSITE = re.compile(r"(?:un|in|im|ir|il|dis|de|mis|non)(?=\w{4})")
# Within a group, the words on one side of a bar rule out those on another. They only make a check stricter.
_CONTRASTS = [
    [set(map(stem_of, side.split())) for side in group.split("|")]
    for group in (
        "approved accepted granted confirmed | denied rejected declined refused cancelled",
        "increased raise raised | decreased reduced lowered",
        "refunded credited | charged debited",
        "add added enabled opened | removed disabled closed",
        "succeeded successful passed | failed",
        "yesterday | today tonight | tomorrow",
    )
]
_BOUNDS = dict.fromkeys(
    ("<", "≤", "at most", "up to", "below", "under", "less", "fewer", "before", "maximum", "within"), "<"
) | dict.fromkeys((">", "≥", "at least", "above", "over", "more", "after", "minimum"), ">")
_FORMER = ("from", "instead of", "rather than", "previously", "originally", "formerly", "statt", "anstatt")
_MASKS = {"fact": "#", "name": "@"}


def replaced_in_place(old_text: str, new_text: str, origins: Origins) -> Iterator[Change]:
    """Each fact, name, status or unit that has given way to another between the same words."""
    old, new = (_marked(tokens_of(text), origins) for text in (old_text, new_text))
    old_slots, new_slots = _slots(old), _slots(new)
    stems = {token.stem for token in new}
    for context, old_runs in old_slots.items():
        if (new_runs := new_slots.get(context)) and old_runs.keys() != new_runs.keys():
            gone = (run for keys, run in old_runs.items() if keys not in new_runs)
            came = (run for keys, run in new_runs.items() if keys not in old_runs)
            for one, other in product(islice(gone, _MOST_RUNS), islice(came, _MOST_RUNS)):
                if _says_otherwise(one, other, stems, origins):
                    yield one, other, True
                elif (is_sure := _is_another_name(one, other, context, origins)) is not None:
                    yield one, other, is_sure


def replaced_anywhere(old_text: str, new_text: str, origins: Origins) -> Iterator[Change]:
    """A value that a text took from the session is gone, and another of its field or an unheard name came."""
    old, new = tokens_of(old_text), tokens_of(new_text)
    gone, came = _taken_alone(old, new, origins), _taken_alone(new, old, origins)
    by_field = {field: run for run, fields in came for field in fields}
    pairs = [(run, by_field[field]) for run, fields in gone for field in fields if field in by_field]
    mine, theirs = _companions(old), _companions(new)
    for label, runs in mine.items():
        if label in theirs and runs.keys().isdisjoint(theirs[label]):
            pairs.append((next(iter(runs.values())), next(iter(theirs[label].values()))))
    yield from ((one, other, True) for one, other in pairs if not origins.is_one_name(*one, *other))
    marked = _marked(new, origins)
    if name := next(_names_gone(old, marked, origins), None):
        keys = {token.key for token in old} | origins.names.keys()
        for number, clause in enumerate(clauses_of(marked)):
            # A later clause of names alone is a signature.
            for one, other in pairwise(clause) if not number or any(t.text.islower() for t in clause) else ():
                if other.role == "name" and other.key not in keys and not origins.known.has_any(other.key):
                    yield (name,), (other,), one.key in TITLES


def _names_gone(old: Run, new: Sequence[Token], origins: Origins) -> Iterator[Token]:
    """Those from the session, whose bearer the new text calls by no other part of the name either."""
    keys = {token.key for token in new}
    runs = {tuple(run) for is_name, run in groupby(new, lambda each: each.role == "name") if is_name}
    gone = (
        each for each in old if each.role == "name" and each.key in origins.names and each.key not in keys
    )
    for token in islice(gone, _MOST_RUNS):
        if not any(origins.is_one_name(token, *run) for run in runs):
            yield token


def _companions(tokens: Run) -> dict[object, dict[str, Run]]:
    """What a text says wherever it stands: a title's name, a word's count, a fact's bound or rate."""
    found: dict[object, dict[str, Run]] = defaultdict(dict)
    tokens = tuple(each for each in tokens if each.key != "than")
    for at, (one, other) in enumerate(pairwise(tokens)):
        if one.key in TITLES:
            for name in takewhile(lambda each: each.role == "name", tokens[at + 1 : at + 1 + _LONGEST_RUN]):
                found["title", one.key][name.key] = (one, name)
        elif other.fact and one.key in _BOUNDS:
            found["bound", other.key][_BOUNDS[one.key]] = (one, other)
        elif one.key.isdigit() and other.role == "word" and not (one.fact and one.fact.symbols):
            found["count", other.stem][one.key] = (one, other)
        if other.role == "term" and other.key in UNITS:
            for each in tokens[max(0, at - 1) : at + 1]:
                if each.fact or each.key == "times":
                    found["rate", each.key][UNITS[other.key][1][0]] = (each, other)
    for token in tokens:
        if token.role == "term" and token.key[-1] in "+-":
            found["grade"][token.key] = (token,)
    return found


def traded_places(old_text: str, new_text: str, twins: Mapping[Fact, Fact]) -> Iterator[tuple[Fact, Fact]]:
    """Two facts of which each stands beside the other's words. `twins` has the old fact for a new one."""
    owners: dict[str, set[Fact]] = defaultdict(set)
    for fact, stem in _labels(old_text):
        owners[stem].add(fact)
    votes: dict[Fact, Counter[Fact]] = defaultdict(Counter)
    for fact, stem in _labels(new_text):
        if fact in twins and len(owners[stem]) == 1:
            votes[twins[fact]].update(owners[stem])
    for fact, counts in votes.items():
        for other, count in counts.items():
            is_mutual = other in votes and votes[other][fact] > votes[other][other]
            if is_mutual and count > counts[fact] and (fact.kind, fact.unit) == (other.kind, other.unit):
                yield fact, other
    was, now = (
        {fact for fact, stem in _labels(text, nearest=True) if stem == "from"}
        for text in (old_text, new_text)
    )
    now = {twins[fact] for fact in now if fact in twins}
    for fact, other in product(islice(was - now, _MOST_RUNS), islice(now - was, _MOST_RUNS)):
        if fact in twins.values() and sort_of(fact) == sort_of(other):
            yield fact, other


def reordered(old_text: str, new_text: str, twins: Mapping[Fact, Fact]) -> Iterator[tuple[Fact, Fact]]:
    """Two amounts or dates in the other order, and no word of either is left to tell which is which."""
    labels = set(_labels(old_text))
    tied = {
        twins[fact]
        for fact, stem in _labels(new_text)
        if (twins.get(fact), stem) in labels and (stem in ("from", "to") or not is_filler(stem))
    }
    now = list(dict.fromkeys(twins[fact] for fact in twins if fact.symbols or fact.kind == "date"))
    loose = [fact for fact in now if fact not in tied][:_MOST_RUNS]
    for one, other in combinations(loose, 2):
        if sort_of(one) == sort_of(other) and one.start > other.start:
            yield other, one


def _marked(tokens: Sequence[Token], origins: Origins) -> list[Token]:
    """With the words that the session gave as names and terms, and each list of names in one order."""
    marked = list(tokens)
    inside = [at for at, token in enumerate(tokens) if token.key in origins.words]
    for at in (*inside, *(at for run, _ in origins.taken(tokens) for at in run)):
        if marked[at].role == "word":
            marked[at] = marked[at]._replace(role="name" if marked[at].text[0].isupper() else "term")
    for at, (one, dot, other) in enumerate(zip(marked, marked[1:], marked[2:], strict=False)):
        # A title that no list has, as in "Mevr. Lopez".
        is_short = one.role == "name" and dot.key == "." and len(one.key) <= _LONGEST_ABBREVIATION
        if is_short and other.key in origins.names and one.key not in origins.names:
            marked[at] = one._replace(role="filler")
    return _lists_in_order(marked)


def _lists_in_order(tokens: list[Token]) -> list[Token]:
    lists: list[list[int]] = []
    for at, token in enumerate(tokens):
        if token.role == "name" or (token.fact and token.fact.kind in ("id", "email", "url")):
            last = lists[-1][-1] if lists else at
            between = tokens[last + 1 : at] if at - last <= _LONGEST_RUN else []
            if between and all(each.key in _JOINERS for each in between) and tokens[last].role == token.role:
                lists[-1].append(at)
            else:
                lists.append([at])
    for places in lists:
        for at, token in zip(
            places, sorted((tokens[at] for at in places), key=lambda each: each.key), strict=True
        ):
            tokens[at] = token
    return tokens


def _slots(tokens: Sequence[Token]) -> dict[_Context, dict[tuple[str, ...], Run]]:
    """Each short run of a clause, by the words on either side of it."""
    slots: dict[_Context, dict[tuple[str, ...], Run]] = defaultdict(dict)
    clauses, previous = clauses_of(tokens), ""
    for clause in clauses:
        masks = tuple(_MASKS.get(token.role, token.key) for token in clause)
        texts = [token.text for token in clause]
        for start in range(len(clause)):
            longest = _LONGEST_UNSPACED_RUN if texts[start] >= "\u0e00" else _LONGEST_RUN
            for end in range(start + 1, min(start + longest, len(clause)) + 1):
                left, right = masks[max(0, start - _CONTEXT) : start], masks[end : end + _CONTEXT]
                run = clause[start:end]
                if not {*left, *right} <= {"#", "@"}:
                    slots["", left, right][tuple(texts[start:end])] = run
                # With no word beside it, only a bare value has a place: after the clause before.
                elif len(run) == 1 or texts[start] >= "\u0e00" or all(each.role != "word" for each in run):
                    slots[previous, left, right][tuple(texts[start:end])] = run
        previous = masks[-1]
    if len(clauses) > 1 and len(first := clauses[0]) <= _LONGEST_GREETING and first[-1].role == "name":
        slots["a greeting", (), ()][tuple(token.text for token in first)] = first
    return slots


def _says_otherwise(old: Run, new: Run, new_stems: set[str], origins: Origins) -> bool:
    if old[0].fact and new[0].fact:
        if len(old) == len(new) == 1:
            return not same_fact(old[0].fact, new[0].fact, origins.known)
        units = [_unit_of(run, origins) for run in (old, new)]
        measured = [bool(each.symbols) for each in (old[0].fact, new[0].fact)]
        # "2 people" are "2 guests" or "2 adults", but not "2 nights".
        is_general = not any(measured) and ("people" in units or "person" in units)
        if all(units) and units[0] != units[1] and not all(measured) and not is_general:
            return True
    lost, came = _lacking(old, new), _lacking(new, old)
    if len(old) == len(new) == len(lost) == 1 and are_opposites(old[0], new[0]):
        return True
    terms = [
        token for token in lost if token.role == "term" and all(token.stem != each.stem for each in came)
    ]
    if not terms or any(token.role == "word" for token in lost):
        return False
    # A term that only moved within the text is no change, unless another took its place.
    is_gone = any(token.stem not in new_stems for token in terms)
    return any(token.role == "term" or (is_gone and token.role == "word") for token in came)


def _lacking(run: Run, other: Run) -> list[Token]:
    return [token for token in run if all(token.key != each.key for each in other)]


def _is_another_name(old: Run, new: Run, context: _Context, origins: Origins) -> bool | None:
    """None if nothing suggests it, and False if only capitals do."""
    lost, came = _lacking(old, new), _lacking(new, old)
    names, rivals = [each for each in lost if each.role == "name"], [*filter(may_be_name, came)]
    if not names or not rivals or any(origins.is_one_name(*pair) for pair in product(names, rivals)):
        return None
    titled = [any(each.key in TITLES for each in run) for run in (old, new)]
    if titled[0] != titled[1]:
        return None  # "Ann" may be "Ms Lee".
    was_given = any(each.key in origins.names for each in names)
    is_given = any(each.role == "name" and each.key in origins.names for each in rivals)
    if (was_given and is_given) or (all(titled) and old[-1] in names and new[-1] in rivals):
        return True
    _, left, right = context
    # "Hi Maria" and "Good Morning" are not one clause with two names.
    if {*left, *right} <= {"#", "@", *TITLES} and any(each.role == "word" for each in (*lost, *came)):
        return False if was_given and not origins.is_one_name(*names, *new[-1:]) else None
    # Nor has "Guten Tag" a name, as "Hi Ann" and "on Monday" do.
    before = (*left, *(each.key for each in old[: old.index(names[0])]))
    return was_given or not before or before[-1] == "@" or is_filler(before[-1])


def _unit_of(run: Run, origins: Origins) -> str | None:
    """Of a run that is a number with its unit, or with a word that may be a unit which no table has."""
    number, *words = run
    if not number.fact or number.fact.kind != "number" or origins.is_id(number.fact):
        return None
    if number.fact.symbols:
        return None if words else number.fact.symbols[0]
    return (
        words[0].key.removesuffix("s")
        if len(words) == 1 and words[0].role not in ("filler", "fact")
        else None
    )


def are_opposites(old: Token, new: Token) -> bool:
    """As `paid` and `unpaid` are, `approved` and `denied`, or the statuses `shipping` and `shipped`."""
    if old.role == "term" and old.stem == new.stem and {old.key[-2:], new.key[-2:]} == {"ng", "ed"}:
        return True
    if {old.key[:2], new.key[:2]} == {"in", "ex"} and old.key[2:] == new.key[2:]:
        return True
    for one, other in (pair for sides in _CONTRASTS for pair in permutations(sides, 2)):
        if old.stem in one and new.stem in other:
            return True
    shorter, longer = sorted((old.key, new.key), key=len)
    return bool((prefix := _OPPOSITE.match(longer)) and longer[prefix.end() :] == shorter)


def _taken_alone(tokens: Run, others: Run, origins: Origins) -> list[tuple[Run, set[tuple[str, ...]]]]:
    """The runs that one text took from the session and the other did not, with the fields that had them."""
    shared = {tuple(others[at].key for at in run) for run, _ in origins.taken(others)}
    runs = ((tokens[run.start : run.stop], fields) for run, fields in origins.taken(tokens))
    return [
        (run, fields)
        for run, fields in runs
        if any(token.role != "filler" for token in run)
        and shared.isdisjoint([tuple(token.key for token in run), *((token.key,) for token in run)])
    ]


def _labels(text: str, *, nearest: bool = False) -> Iterator[tuple[Fact, str]]:
    """Each fact with the words that lead up to it. The last of a clause also gets those that follow."""
    tokens = _lists_in_order(list(tokens_of(text)))
    for clause in clauses_of(
        [each._replace(role="break") if each.key in _JOINERS else each for each in tokens]
    ):
        stems: list[str] = []
        fact = None
        for token in clause:
            if token.fact:
                fact = token.fact
                # The nearest word counts twice.
                yield from ((fact, stem) for stem in (*stems[-1:], *(() if nearest else stems)))
                stems = []
            elif not nearest or token.key not in ("the", "on", "at"):
                stems.append("from" if token.key in _FORMER else token.stem)
        yield from ((fact, stem) for stem in stems if fact and not nearest)
