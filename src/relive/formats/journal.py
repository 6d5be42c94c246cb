"""Until `suites.folder` imports this from `files`."""

from relive.formats.files import finish_replacing

__all__ = ["finish_replacing"]
