"""What is kept of a model request beside its messages, however it was captured."""

from typing import Any

from relive.redaction.secret_names import is_secret_name
from relive.values.plain import freeze


def kept_request(request: dict[str, Any]) -> dict[str, Any]:
    # An empty list says that there were none, where an imported trace just does not know.
    kept: dict[str, Any] = without_credentials(freeze({**request, "tools": request.get("tools") or []}))
    return kept


def without_credentials(value: Any) -> Any:
    if type(value) is list:
        return list(map(without_credentials, value))
    if type(value) is not dict:
        return value
    return {
        # A tool's definition is masked with the recording, and a schema only names its fields.
        name: item if name in ("tools", "properties") else without_credentials(item)
        for name, item in value.items()
        if not str(name).endswith("headers") and not (type(item) is str and is_secret_name(str(name)))
    }
