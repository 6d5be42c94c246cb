"""What the tables are made of."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Integer,
    MetaData,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers rows only in a column that is declared INTEGER.
_RowNumber = BigInteger().with_variant(Integer, "sqlite")


def row_number() -> Column[int]:
    return Column("pk", _RowNumber, primary_key=True)


def owner(table: str, *, primary_key: bool = False) -> Column[int]:
    """A row goes when its owner does."""
    link = ForeignKey(f"{table}s.pk", ondelete="CASCADE")
    return Column(table, _RowNumber, link, nullable=False, primary_key=primary_key, autoincrement=False)


def required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]
