"""Wording the error for a path that is not there, and that may be a name on the server instead."""

from pathlib import Path

_NEAR = 0.75


class MissingPath:
    """`kind` is "file" or "folder"."""

    def __init__(self, source: str, kind: str) -> None:
        path = Path(source)
        near = _nearest(path, kind)
        self.text = f"{source}: no such {kind}" + (f" (did you mean {near}?)" if near else "")
        self.is_surely_a_path = near is not None or path.name != source

    def with_no_server(self, named: str, cure: str) -> str:
        """`named` is what else it could stand for, and `cure` what it takes to ask a server."""
        return self.text if self.is_surely_a_path else f"{self.text}; if it is {named} on a server, {cure}"


def _nearest(path: Path, kind: str) -> Path | None:
    """What a slip in any part of the path may stand for."""
    from difflib import get_close_matches

    found = Path()
    try:
        for part in path.parts:
            if not (found / part).exists():
                names = [each.name for each in found.iterdir() if kind == "file" or each.is_dir()]
                part = get_close_matches(part, names, n=1, cutoff=_NEAR)[0]
            found /= part
    except (OSError, IndexError, ValueError):
        return None
    return found if path.parts else None
