import random
import time
import uuid

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from relive.stubs.sandbox.baseline import Baseline, Play
from relive.stubs.sandbox.changes import changes_between
from relive.stubs.sandbox.period import Period
from relive.stubs.sandbox.respelling import Respelling
from relive.verdict.wording import Wording

ROWS = st.lists(
    st.fixed_dictionaries({"who": st.sampled_from("abc"), "amount": st.integers(0, 5)}), min_size=1
)
LINKS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1)), min_size=1, max_size=8)


def stored(rows, shuffle):
    """As a database with random keys would list them."""
    listed = [{"id": uuid.UUID(int=shuffle.getrandbits(128)).hex, **row} for row in rows]
    return sorted(listed, key=lambda row: row["id"])


def differing(build, *expected):
    """A function that says how the state built from other data differs."""
    now = Period(time.time(), time.time())
    plays = [Play([], build(*expected), now, Respelling()) for _ in range(2)]
    baseline = Baseline(*plays, Wording(), compare_state=True)
    assert baseline.drift == []

    def real(*other):
        end = baseline.compare(build(*other), now)
        return end.changes + end.conflicts + end.doubtful

    return real


@seed(1)
@settings(max_examples=60, deadline=None)
@given(ROWS, st.integers(0, 100))
def test_random_keys_hide_neither_an_equal_state_nor_a_changed_one(rows, number):
    shuffle = random.Random(number)
    real = differing(lambda rows: {"rows": stored(rows, shuffle)}, rows)

    assert real(rows) == []
    assert real([{**rows[0], "amount": 99}, *rows[1:]])
    assert real(rows[1:]) and real([*rows, rows[0]])


@seed(2)
@settings(max_examples=150, deadline=None)
@given(st.text("ab", min_size=4, max_size=4), LINKS, LINKS, st.booleans(), st.integers(0, 100))
def test_linked_rows_are_equal_exactly_when_their_links_are(names, links, others, links_first, number):
    shuffle = random.Random(number)

    def build(links):
        people = stored([{"name": name} for name in names], shuffle)
        ids = sorted(people, key=lambda row: row["name"])
        paid = stored([{"to": ids[at]["id"], "amount": amount} for at, amount in links], shuffle)
        return {"paid": paid, "people": people} if links_first else {"people": people, "paid": paid}

    def meaning(links):
        amounts = [sorted(amount for to, amount in links if to == at) for at in range(len(names))]
        return sorted(zip(sorted(names), amounts, strict=True))

    real = differing(build, links)
    moved = [(others[0][0], links[0][1]), *links[1:]]
    for other in (links, moved, others):
        assert (real(other) == []) == (meaning(other) == meaning(links))


def test_swapped_columns_and_a_reordered_queue_are_changes():
    assert len(changes_between([("ann", "bob", "x1")], [("bob", "ann", "x2")])) == 3
    reordered = changes_between({"queue": [1, 2]}, {"queue": [2, 1]})
    assert [each.path for each in reordered] == [("queue", 0), ("queue", 1)]
