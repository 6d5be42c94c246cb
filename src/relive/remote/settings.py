"""Where the server is, and the keys that open it."""

import os
from urllib.parse import urlsplit

from msgspec import Struct

from relive.data.errors import SessionLoadError
from relive.data.urls import is_web_address

API = "/api/public"
_NAMES = ("HOST", "PUBLIC_KEY", "SECRET_KEY")


class NotConfiguredError(SessionLoadError):
    """The host or a key is missing."""

    def __init__(self, problem: str, cure: str) -> None:
        super().__init__(problem, cure)
        self.cure = cure

    def __str__(self) -> str:
        return "; ".join(self.args)


class Settings(Struct, frozen=True):
    """`prefix` is that of the variables which were read."""

    host: str
    public_key: str
    secret_key: str
    prefix: str
    host_variable: str
    kind: str = "a Relive or Gateway server"

    def __repr__(self) -> str:
        return f"<Settings for {self.host}>"


def read_settings(host: str | None, public_key: str | None, secret_key: str | None) -> Settings:
    """Arguments first, then one set of variables: a key of one server must not be sent to another."""
    in_use = (each for each in ("RELIVE", "GATEWAY") if any(_variable(each, name) for name in _NAMES))
    prefix = next(in_use, "RELIVE")
    given = dict(zip(_NAMES, (host, public_key, secret_key), strict=True))
    values = {name: (value or "").strip() or _variable(prefix, name) for name, value in given.items()}
    if missing := [name for name, value in values.items() if not value]:
        cure = f"set {', '.join(f'{prefix}_{name}' for name in missing)}"
        if any(_variable("GATEWAY", name) for name in missing):
            cure += " (the GATEWAY_ variables are read only when no RELIVE_ one is set)"
        raise NotConfiguredError("the server's credentials are missing", cure)
    variable = f"{prefix}_HOST"
    return Settings(
        _base_url(values["HOST"], variable), values["PUBLIC_KEY"], values["SECRET_KEY"], prefix, variable
    )


def langfuse_settings(host: str | None) -> Settings:
    """The variables of Langfuse's own SDKs. There is no default host: keys go only where they are sent."""
    prefix = "LANGFUSE"
    name = "HOST" if _variable(prefix, "HOST") and not _variable(prefix, "BASE_URL") else "BASE_URL"
    values = {each: _variable(prefix, each) for each in (name, "PUBLIC_KEY", "SECRET_KEY")}
    values[name] = (host or "").strip() or values[name]
    if missing := [f"{prefix}_{each}" for each, value in values.items() if not value]:
        raise NotConfiguredError("Langfuse's address or keys are missing", f"set {', '.join(missing)}")
    variable = "--host" if host else f"{prefix}_{name}"
    url = _base_url(values[name], variable)
    return Settings(url, values["PUBLIC_KEY"], values["SECRET_KEY"], prefix, variable, "Langfuse")


def _variable(prefix: str, name: str) -> str:
    return os.environ.get(f"{prefix}_{name}", "").strip()


def _base_url(host: str, variable: str) -> str:
    if not is_web_address(host) or "@" in (url := urlsplit(host)).netloc or url.query or url.fragment:
        # The value is not shown, since it may hold a password or be a misplaced key.
        raise SessionLoadError(
            f"the host ({variable}) is not a plain address; write it as http://NAME:PORT or https://NAME"
        )
    return host.rstrip("/").removesuffix(API)
