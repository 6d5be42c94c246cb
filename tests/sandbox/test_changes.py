import random
import uuid

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from relive.stubs.sandbox.changes import changes_between

ROWS = st.lists(
    st.fixed_dictionaries({"who": st.sampled_from("abc"), "amount": st.integers(0, 5)}), min_size=1
)


def stored(rows, shuffle):
    """As a database with random keys would list them."""
    listed = [{"id": uuid.UUID(int=shuffle.getrandbits(128)).hex, **row} for row in rows]
    return {"rows": sorted(listed, key=lambda row: row["id"])}


@seed(1)
@settings(max_examples=60, deadline=None)
@given(ROWS, st.integers(0, 100))
def test_random_keys_hide_neither_an_equal_state_nor_a_changed_one(rows, number):
    shuffle = random.Random(number)
    first = stored(rows, shuffle)
    volatile = {change.place for change in changes_between(first, stored(rows, shuffle))}

    def real(other):
        return [each for each in changes_between(first, stored(other, shuffle)) if each.place not in volatile]

    assert real(rows) == []
    assert real([{**rows[0], "amount": 99}, *rows[1:]])
    assert real(rows[1:]) and real([*rows, rows[0]])


def test_swapped_columns_and_a_reordered_queue_are_changes():
    assert len(list(changes_between([("ann", "bob", "x1")], [("bob", "ann", "x2")]))) == 3
    assert [each.path for each in changes_between({"queue": [1, 2]}, {"queue": [2, 1]})] == [("queue",)]
