"""An AWS signature covers the host and the body, so a forwarded request is signed again."""

import re
import threading
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from relive.capture.offline import AWS_KEYS
from relive.data.errors import ReliveError

_SCOPE = re.compile(r"AWS4-\S+ Credential=(?P<key>[^/]+)/\d+/(?P<region>[a-z0-9-]+)/(?P<service>[\w-]+)/")
_OF_THE_SIGNATURE = ("authorization", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256")


def signed_region(headers: Mapping[str, str]) -> str | None:
    """None if the request has no such signature."""
    return scope["region"] if (scope := _SCOPE.match(headers.get("authorization", ""))) else None


class AwsSigner:
    """It signs with the credentials that botocore finds for a program with this environment."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._found: dict[str, Any] = {}
        self._lock = threading.Lock()

    def signed(self, method: str, url: str, headers: Mapping[str, str], content: bytes) -> dict[str, str]:
        scope = _SCOPE.match(headers["authorization"])
        assert scope is not None
        kept = {name: value for name, value in headers.items() if name not in _OF_THE_SIGNATURE}
        try:
            request = import_module("botocore.awsrequest").AWSRequest(method, url, kept, content)
            credentials = self._credentials(scope["key"]).get_frozen_credentials()
            signature = import_module("botocore.auth").SigV4Auth
            signature(credentials, scope["service"], scope["region"]).add_auth(request)
        except Exception as error:
            raise ReliveError(f"the request could not be signed again: {error}") from None
        return dict(request.headers)

    def _credentials(self, key_id: str) -> Any:
        with self._lock:
            if key_id not in self._found:
                self._found[key_id] = self._find(key_id)
            return self._found[key_id]

    def _find(self, key_id: str) -> Any:
        env, new_session = self._env, import_module("botocore.session").Session
        if env.get("AWS_ACCESS_KEY_ID") == key_id:
            given = map(env.get, (*AWS_KEYS, "AWS_SESSION_TOKEN"))
            return import_module("botocore.credentials").Credentials(*given)
        # The program may have chosen a profile in its code.
        profiles = new_session().full_config["profiles"].items()
        chosen = next((name for name, each in profiles if each.get("aws_access_key_id") == key_id), None)
        if (found := new_session(profile=chosen).get_credentials()) is None:
            raise ReliveError("no AWS credentials were found; set AWS_PROFILE")
        return found
