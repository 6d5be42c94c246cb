"""botocore signs a request's body, so it must sign each request that Relive adds."""

from collections.abc import Callable
from typing import Any

from relive.capture.http.for_urllib3 import SIGN
from relive.capture.model_calls import is_watched
from relive.capture.patches import patch


def hook(endpoint: Any) -> None:
    patch(endpoint.Endpoint, "create_request", _create)


def _create(
    create: Callable[..., Any], endpoint: Any, params: dict[str, Any], *rest: Any, **named: Any
) -> Any:
    request = create(endpoint, params, *rest, **named)
    if is_watched():
        setattr(
            request.headers,
            SIGN,
            lambda body: create(endpoint, params | {"body": body}, *rest, **named).headers,
        )
    return request
