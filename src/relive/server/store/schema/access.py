"""Projects and their keys."""

from sqlalchemy import (
    BigInteger,
    Column,
    LargeBinary,
    Table,
    UniqueConstraint,
)

from relive.server.store.codec import AnyText
from relive.server.store.schema.columns import metadata, optional, owner, required, row_number

projects = Table(
    "projects",
    metadata,
    row_number(),
    *required(AnyText, "id", "name"),
    *required(LargeBinary, "mask_key"),
    *required(BigInteger, "created_at"),
    UniqueConstraint("name"),
)

keys = Table(
    "keys",
    metadata,
    Column("public_key", AnyText, primary_key=True),
    owner("project"),
    *required(LargeBinary, "salt", "digest"),
    *required(AnyText, "note"),
    *required(BigInteger, "created_at"),
    *optional(BigInteger, "revoked_at"),
    # When the last sign-in link that was opened would have expired.
    *optional(BigInteger, "spent_link"),
)
