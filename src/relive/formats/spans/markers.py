"""What tracers and their services write in place of a value that they hid, cut or moved elsewhere."""

import re
from typing import Any

from relive.values.decoding import json_text

_HIDDEN = (
    *("__REDACTED__", "[Scrubbed due to ", "<truncated due to size", "<not serializable"),
    *("<fully masked due to", "<Upload handling failed"),
)
_CUT = "[TRUNCATED: Field exceeded size limit]"
_MOVED = re.compile(
    r"@@@langfuseMedia:type=[^|\s]*\|id=[^@\s]+@@@|mlflow-attachment://[\w-]+\?content_type=[^\s\"]+"
    r"|<Upload handling failed for Langfuse"
)


def is_marker(value: Any) -> bool:
    """Whether nothing that can be used is left of the value. Its text may be in JSON's quotes."""
    if type(value) is not str:
        return False
    start = value[:30].lstrip('"')
    if start.startswith(("@@@", "mlflow-")):
        return bool(_MOVED.fullmatch(value.strip('"')))
    return start.startswith(_HIDDEN) or value.endswith((_CUT, _CUT + '"'))


def lacks_a_part(value: Any) -> bool:
    """Whether a marker stands for the value, or for a file inside it."""
    return is_marker(value) or (value is not None and bool(_MOVED.search(json_text(value))))
