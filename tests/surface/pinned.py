"""The lists of what is released. A line may be added to them, and is never removed or changed."""

from pathlib import Path


def assert_is_pinned(found, name):
    """Everything pinned is still there, and nothing became public by accident."""
    pinned, found = set(Path(__file__).with_name(name).read_text().splitlines()), set(found)
    assert sorted(pinned - found) == [], "released, and now gone or changed"
    assert sorted(found - pinned) == [], f"new: if it is meant to be public, add it to {name}"
