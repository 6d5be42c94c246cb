"""Alembic runs this inside the transaction that `migrate` opened, so an upgrade is whole or absent."""

from alembic import context

from relive.server.store.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
