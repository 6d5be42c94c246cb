"""Finding the generator that a `with` block is in.

A generator has no context of its own. It runs in the context of whoever asks for its next item, so a context
variable that it sets reaches its consumer, and is gone when another thread asks. Its frame is what stays.
"""

from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from types import FrameType

# These step a generator once to set something up for other code, which the block is meant to cover.
_SET_UP_RUNNERS = ("contextlib", "_pytest", "pytest_asyncio", "pluggy", "anyio.pytest_plugin", "behave")
_ENTERING = ("__enter__", "__aenter__")


def streaming_frame(frame: FrameType | None) -> FrameType | None:
    """The frame that holds the block which `frame` is entering, if it is a generator's."""
    while frame is not None:
        if frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR):
            if not _module(frame.f_back).startswith(_SET_UP_RUNNERS):
                return frame
        elif frame.f_code.co_name not in _ENTERING and _module(frame) != "contextlib":
            return None
        frame = frame.f_back
    return None


def _module(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")) if frame else ""
