"""Projects and their keys."""

import hmac
import secrets
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, Row, Select, bindparam, insert, select, update

from relive.data.errors import ReliveError
from relive.server.store.codec import check_id
from relive.server.store.database import WHOLE_DATABASE, lock
from relive.server.store.schema import keys, projects

DEFAULT_PROJECT = "default"

_KEY_AND_PROJECT = (
    select(keys.c.salt, keys.c.digest, projects.c.pk, projects.c.id, projects.c.name, projects.c.mask_key)
    .join(projects)
    .where(keys.c.public_key == bindparam("public_key"), keys.c.revoked_at.is_(None))
)


class Project(Struct, frozen=True):
    """`mask_key` numbers the placeholders of this project's secrets."""

    pk: int
    id: str
    name: str
    mask_key: bytes


class KeyPair(NamedTuple):
    public: str
    secret: str


def new_key_pair() -> KeyPair:
    return KeyPair(f"pk-rl-{secrets.token_hex(12)}", f"sk-rl-{secrets.token_hex(24)}")


def authenticate(connection: Connection, pair: KeyPair) -> Project | None:
    row = connection.execute(_KEY_AND_PROJECT, {"public_key": pair.public}).first()
    if row is None or not hmac.compare_digest(row.digest, _digest(row.salt, pair.secret)):
        return None
    return Project(*row[2:])


def project_of(connection: Connection, public_key: str) -> Project | None:
    """The project of a key that is not revoked, for a caller who has shown its secret before."""
    row = connection.execute(_KEY_AND_PROJECT, {"public_key": public_key}).first()
    return None if row is None else Project(*row[2:])


def all_projects(connection: Connection) -> list[Project]:
    columns = projects.c["pk", "id", "name", "mask_key"]
    return [Project(*row) for row in connection.execute(select(*columns).order_by(projects.c.pk))]


def create_first_key(connection: Connection, pair: KeyPair) -> bool:
    """Give a database with no project one, with this key. Returns whether it did."""
    lock(connection, WHOLE_DATABASE)
    if all_projects(connection):
        return False
    create_key(connection, DEFAULT_PROJECT, pair, "made at the first start")
    return True


def create_key(connection: Connection, project_name: str, pair: KeyPair, note: str = "") -> None:
    """The project is made if it is new."""
    check_id("the project's name", project_name)
    check_id("the public key", pair.public)
    if ":" in pair.public:
        raise ReliveError("a public key cannot hold a colon, as Basic auth splits there; choose another")
    now = time.time_ns()
    project = connection.scalar(select(projects.c.pk).where(projects.c.name == project_name))
    if project is None:
        new = {"id": secrets.token_hex(12), "name": project_name, "mask_key": secrets.token_bytes(32)}
        project = connection.scalar(insert(projects).values(**new, created_at=now).returning(projects.c.pk))
    salt = secrets.token_bytes(16)
    key = {"public_key": pair.public, "salt": salt, "digest": _digest(salt, pair.secret), "note": note}
    connection.execute(insert(keys).values(**key, project=project, created_at=now))


def list_keys(connection: Connection) -> Sequence[Row[Any]]:
    shown = keys.c.public_key, keys.c.note, keys.c.created_at, keys.c.revoked_at
    query: Select[Any] = select(*shown, projects.c.name.label("project"))
    query = query.join(projects).order_by(keys.c.created_at)
    return connection.execute(query).all()


def revoke_key(connection: Connection, public_key: str) -> None:
    revoke = update(keys).where(keys.c.public_key == public_key).values(revoked_at=time.time_ns())
    if not connection.execute(revoke).rowcount:
        raise ReliveError("no key has that public key; relive keys list shows them")


def _digest(salt: bytes, secret: str) -> bytes:
    # A made key has 192 random bits, so a slow hash would add nothing but a cost to every request.
    return hmac.digest(salt, secret.encode(errors="surrogatepass"), "sha256")
