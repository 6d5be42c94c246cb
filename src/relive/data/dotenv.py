"""The variables that a program may load from a `.env` file."""

import os
import re
import stat
from functools import lru_cache
from pathlib import Path

Variables = tuple[tuple[str, str], ...]

_VARIABLE = (
    r"(?m)^[ \t]*+(?:export[ \t]++)?([\w.-]++)[ \t]*+=[ \t]*+"
    r"""(?:"((?>[^"\\]|\\[\s\S])*+)"|'([^']*+)'|`([^`]*+)`|((?>[^\n#]|(?<![ \t])#)*+))"""
)


def dotenv_variables(name: str = ".env") -> Variables:
    """The names and values in a file of the working folder. Until it changes, asking costs one `stat`."""
    try:
        found = os.stat(name)  # noqa: PTH116
        # It may be a pipe, which a password manager fills.
        if stat.S_ISREG(found.st_mode):
            return _read(
                name, (found.st_dev, found.st_ino, found.st_size, found.st_ctime_ns, found.st_mtime_ns)
            )
    except OSError:
        pass
    return ()


@lru_cache(maxsize=4)
def _read(name: str, _version: object) -> Variables:
    text = Path(name).read_text(encoding="utf-8-sig", errors="replace")
    return tuple(
        (variable, _unescaped(escaped) or single or backtick or bare.rstrip())
        for variable, escaped, single, backtick, bare in re.findall(_VARIABLE, text)
    )


def _unescaped(text: str) -> str:
    return re.sub(r'\\([n"\\])', lambda found: "\n" if found[1] == "n" else found[1], text)
