"""AWS's signature covers the body, so whoever signed a request must sign each one that Relive adds.

botocore signs for other clients too, which then send the request themselves.
"""

import threading
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import Any

from relive.capture.http.handling import without_framing
from relive.capture.patches import patch_by_name
from relive.capture.scope import current

# More than can be between signing and sending at once.
_MOST_KEPT = 1024
_BODY_HASH = "x-amz-content-sha256"

_signers: dict[str, Callable[[bytes], dict[str, str]]] = {}
"""By the Authorization header that each wrote."""
_lock = threading.Lock()


def hook(_: Any) -> None:
    patch_by_name("botocore.auth:SigV4Auth.add_auth", _sign)
    patch_by_name("botocore.crt.auth:CrtSigV4Auth.add_auth", _sign)


def cannot_sign(headers: Mapping[str, str]) -> bool:
    """The names are in lower case."""
    signature = headers.get("authorization", "")
    return signature.startswith("AWS4-") and signature not in _signers


def headers_for(headers: Any, content: bytes) -> dict[str, str]:
    """A request's headers, for another body."""
    own = without_framing(headers)
    if sign := _signers.get(own.get("authorization", "")):
        own.pop(_BODY_HASH, None)
        own |= sign(content)
    return {"content-type": "application/json"} | own


def _sign(sign: Callable[..., Any], signer: Any, request: Any) -> None:
    sign(signer, request)
    if current.get().lease and (signature := request.headers.get("Authorization")):
        with _lock:
            _signers[signature] = partial(_signed_again, partial(sign, signer), copy(request))
            if len(_signers) > _MOST_KEPT:
                del _signers[next(iter(_signers))]


def _signed_again(sign: Callable[[Any], None], request: Any, content: bytes) -> dict[str, str]:
    headers = without_framing(request.headers)
    headers.pop(_BODY_HASH, None)
    again = type(request)(request.method, request.url, headers, content, request.params)
    sign(again)
    return without_framing(again.headers)
