"""Signed passes, which stand in for a key pair in a cookie or a link.

A pass is signed with the stored hash of its key. So every process on the database can check it, it holds
no secret, and it ends when the key is revoked.
"""

import hmac
import re
import time
from typing import Literal, NamedTuple

from sqlalchemy import Connection, func, select, update

from relive.server.store.projects import Project, project_of
from relive.server.store.schema import keys

Purpose = Literal["cookie", "link"]
LIFETIME_SECONDS: dict[Purpose, int] = {"cookie": 14 * 24 * 3600, "link": 15 * 60}

_SHAPE = re.compile(r"((?:[0-9a-f]{2})+)\.([0-9]{1,12})\.[0-9a-f]{40}")


class Holder(NamedTuple):
    """`form_token` shows that a form came from a page that this holder was given."""

    public_key: str
    project: Project
    form_token: str


def issue(connection: Connection, purpose: Purpose, public_key: str) -> str:
    return _signed(connection, purpose, public_key, int(time.time()) + LIFETIME_SECONDS[purpose])


def holder_of(connection: Connection, purpose: Purpose, text: str) -> Holder | None:
    parts = _SHAPE.fullmatch(text)
    if parts is None or int(parts[2]) < time.time():
        return None
    public_key = bytes.fromhex(parts[1]).decode(errors="replace")
    project = project_of(connection, public_key)
    if project and hmac.compare_digest(text, _signed(connection, purpose, public_key, int(parts[2]))):
        return Holder(public_key, project, hmac.new(text.encode(), b"form", "sha256").hexdigest())
    return None


def spend(connection: Connection, holder: Holder, link: str) -> bool:
    """Use up the holder's link, and those from before it. Returns whether it was still unused."""
    expiry = int(link.split(".")[1])
    unused = keys.c.public_key == holder.public_key, func.coalesce(keys.c.spent_link, 0) < expiry
    return bool(connection.execute(update(keys).where(*unused).values(spent_link=expiry)).rowcount)


def _signed(connection: Connection, purpose: Purpose, public_key: str, expiry: int) -> str:
    digest = connection.execute(select(keys.c.digest).where(keys.c.public_key == public_key)).scalar_one()
    claim = f"{public_key.encode(errors='replace').hex()}.{expiry}"
    return f"{claim}.{hmac.new(digest, f'{purpose}:{claim}'.encode(), 'sha256').hexdigest()[:40]}"
