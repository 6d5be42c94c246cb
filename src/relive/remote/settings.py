"""Where the server is, and the keys that open it."""

import os
from urllib.parse import urlsplit

from msgspec import Struct

from relive.model.errors import SessionLoadError

API = "/api/public"
_NAMES = ("HOST", "PUBLIC_KEY", "SECRET_KEY")


class NotConfiguredError(SessionLoadError):
    """The host or a key is missing."""


class Settings(Struct, frozen=True):
    """`prefix` is that of the variables which were read."""

    host: str
    public_key: str
    secret_key: str
    prefix: str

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
        raise NotConfiguredError(f"the server's credentials are missing; {cure}")
    return Settings(_base_url(values["HOST"], prefix), values["PUBLIC_KEY"], values["SECRET_KEY"], prefix)


def _variable(prefix: str, name: str) -> str:
    return os.environ.get(f"{prefix}_{name}", "").strip()


def _base_url(host: str, prefix: str) -> str:
    try:
        url = urlsplit(host)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in url.netloc or url.query or url.fragment:
        # The value is not shown, since it may hold a password or be a misplaced key.
        raise SessionLoadError(
            f"the host ({prefix}_HOST) is not a plain address; write it as http://NAME:PORT or https://NAME"
        )
    return host.rstrip("/").removesuffix(API)
