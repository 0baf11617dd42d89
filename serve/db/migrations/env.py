"""Runs the migrations. Alembic executes this file within the transaction of `Database.open`."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
