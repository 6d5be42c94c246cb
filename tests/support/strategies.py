from datetime import UTC

from hypothesis import strategies as st

texts = st.text(st.characters(), max_size=12) | st.sampled_from(["\x00", "\ud800", "\ud83d\ude00", "x" * 50])
keys = texts | st.sampled_from(["$bytes", "$dict", "@same", "@messages", "@value", "content", "role"])
json_scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts
scalars = (
    json_scalars
    | st.sampled_from([23, 41, 4000]).map(lambda power: (-7) ** power)
    | st.binary(max_size=8)
    | st.decimals(allow_nan=False)
    | st.dates()
    | st.datetimes(timezones=st.sampled_from([None, UTC])).map(lambda moment: moment.replace(fold=0))
    | st.timedeltas()
    | st.uuids()
)


def nested(leaves, keys=keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )


values = nested(scalars) | st.tuples(scalars, scalars) | st.dictionaries(st.integers(), scalars, max_size=2)


def identical(left, right):
    """Equal with equal types all the way down, where NaN equals itself."""
    if type(left) is not type(right):
        return False
    if isinstance(left, dict):
        return identical(list(left.items()), list(right.items()))
    if isinstance(left, list | tuple):
        return len(left) == len(right) and all(map(identical, left, right))
    return left == right if isinstance(left, int) else repr(left) == repr(right)
